"""What users keep: a network with its preprocessing, in one file, and what can be done with it."""

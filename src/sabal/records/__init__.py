"""What stages tell each other, and where it is stored. No torch."""

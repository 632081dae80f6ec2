"""The controller, which turns a plan into jobs, and the check of a machine. No torch."""

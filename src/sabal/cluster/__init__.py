"""Slurm and Apptainer, as the controller sees them. No torch."""

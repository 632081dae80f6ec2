"""What a job does with one piece of work. Each module imports only what its stage uses."""

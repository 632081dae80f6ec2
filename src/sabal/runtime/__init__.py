"""Getting planned work done: jobs, Snakemake, Slurm and the image. No torch."""

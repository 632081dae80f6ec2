#!/usr/bin/env bash
# Runs the controller as a job, so that you can log out. Submit it from the study's folder, with the
# controller's environment active. Its arguments go to Snakemake:
#
#   sbatch slurm/controller.sbatch --configfile other.yaml
#
#SBATCH --job-name=sabal-controller
#SBATCH --output=sabal-controller-%j.out
#SBATCH --partition=work1
#SBATCH --time=72:00:00
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=1
#SBATCH --mem=2G
# Shortly before the limit this acts as Ctrl-C does: the jobs save their progress and stop.
#SBATCH --signal=B:INT@120

exec sabal run --profile slurm "$@"

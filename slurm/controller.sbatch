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
#SBATCH --requeue
#SBATCH --open-mode=append
# On this warning the controller submits a successor, which takes its jobs over.
#SBATCH --signal=B:USR1@180

trap '' USR1 # until it is ready for one
exec sabal run --profile slurm "$@"

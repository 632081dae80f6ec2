# The profile that `snakemake --profile slurm` uses. The values are Palmetto 2's; `sabal check` tests them.

# --- What differs between sites ---
default-resources:
  slurm_partition: work1
  # slurm_account: my_lab

set-resources:
  train:
    runtime: 240  # minutes for each allocation; a longer run resumes in the next one
    # gpu_model: a100  # otherwise any card, which is the shortest queue
    # mem_mb: 32000  # otherwise it follows the dataset's size
    # slurm_partition: gpu  # where GPUs have a partition of their own; set it for `evaluate` too

jobs: 50  # queued or running at once

# --- What sabal relies on ---
executor: slurm
software-deployment-method: apptainer
apptainer-args: --nv
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10
seconds-between-status-checks: 10
latency-wait: 60
keep-going: true

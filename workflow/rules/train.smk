rule train:
    """Trains a batch of runs."""
    input:
        earlier_jobs,
    output:
        touch(RECEIPT),
    log:
        LOG,
    wildcard_constraints:
        job="train-[^/]+",
    retries: RETRIES
    container:
        image
    threads: cores
    resources:
        mem_mb=memory,
        runtime=240,
        checked=checked_attempt,
        gpu=gpus,
        slurm_extra="--signal=USR1@20",
    params:
        command=command,
        device=device,
    shell:
        RUN_SCRIPT + " --device {params.device} --gpus {resources.gpu}"

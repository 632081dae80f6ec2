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
        nodes=1,
    params:
        command=command,
        device=device,
        ends=allocation_end,
    shell:
        RUN_TRAINING

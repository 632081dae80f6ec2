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
    container:
        image
    threads: 8
    params:
        command=command,
    shell:
        RUN_SCRIPT

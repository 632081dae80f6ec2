rule evaluate:
    """Scores a batch of saved models."""
    input:
        earlier_jobs,
    output:
        touch(RECEIPT),
    log:
        LOG,
    wildcard_constraints:
        job="evaluate-[^/]+",
    container:
        image
    threads: 8
    params:
        command=command,
    shell:
        RUN_SCRIPT

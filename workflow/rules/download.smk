checkpoint download:
    """Fetches a dataset or weights. A checkpoint, because a wrong name of a network is found only here."""
    input:
        earlier_jobs,
    output:
        touch(RECEIPT),
    log:
        LOG,
    wildcard_constraints:
        job="download-[^/]+",
    retries: RETRIES
    container:
        image
    threads: 1
    resources:
        mem_mb=memory,
        runtime=120,
        checked=checked_attempt,
    params:
        command=command,
    shell:
        RUN_SCRIPT

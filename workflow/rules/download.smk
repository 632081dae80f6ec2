rule download:
    """Fetches a dataset, or fetches and tries some networks."""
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

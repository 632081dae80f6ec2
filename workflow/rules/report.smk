rule report:
    """Builds the page and the summary in a folder named by the plan."""
    input:
        earlier_jobs,
    output:
        touch(RECEIPT),
    log:
        LOG,
    wildcard_constraints:
        job="report-[^/]+",
    retries: RETRIES
    container:
        image
    threads: 1
    resources:
        mem_mb=memory,
        runtime=30,
        checked=checked_attempt,
    params:
        command=command,
    shell:
        RUN_SCRIPT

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
    container:
        image
    threads: 1
    params:
        command=command,
    shell:
        RUN_SCRIPT

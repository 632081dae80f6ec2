rule download:
    """Fetches a dataset and checks its content."""
    input:
        earlier_jobs,
    output:
        touch(RECEIPT),
    log:
        LOG,
    wildcard_constraints:
        job="download-[^/]+",
    container:
        image
    threads: 1
    params:
        command=command,
    shell:
        RUN_SCRIPT

checkpoint preprocess:
    """Packs a dataset. A checkpoint, because runs are named by the packed content."""
    input:
        earlier_jobs,
    output:
        touch(RECEIPT),
    log:
        LOG,
    wildcard_constraints:
        job="preprocess-[^/]+",
    container:
        image
    threads: 1
    params:
        command=command,
    shell:
        RUN_SCRIPT

rule preprocess:
    """Packs a dataset."""
    input:
        earlier_jobs,
    output:
        touch(RECEIPT),
    log:
        LOG,
    wildcard_constraints:
        job="preprocess-[^/]+",
    retries: RETRIES
    container:
        image
    threads: cores
    resources:
        mem_mb=memory,
        runtime=240,
        checked=checked_attempt,
    params:
        command=command,
    shell:
        RUN_SCRIPT

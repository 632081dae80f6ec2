rule image:
    """Builds the container image, in a job without a GPU."""
    output:
        touch(RECEIPT),
    log:
        LOG,
    wildcard_constraints:
        job="image-[^/]+",
    retries: RETRIES
    container:
        on_host
    threads: 4
    resources:
        mem_mb=16000,
        runtime=90,
        checked=checked_attempt,
    params:
        command=command,
    shell:
        "{params.command:q} .sabal/jobs/{wildcards.job}.json --log {log:q}"

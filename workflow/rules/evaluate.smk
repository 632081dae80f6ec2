rule evaluate:
    """Finishes and scores a batch of trained models."""
    input:
        earlier_jobs,
    output:
        touch(RECEIPT),
    log:
        LOG,
    wildcard_constraints:
        job="evaluate-[^/]+",
    retries: RETRIES
    container:
        image
    threads: 8
    resources:
        mem_mb=memory,
        runtime=120,
        checked=checked_attempt,
        gpu=gpus,
        nodes=1,
    params:
        command=command,
        device=device,
    shell:
        RUN_SCRIPT + " --device {params.device}"

rule published:
    """Lets a user's rule name a result as its input, and still get it only after the study has run.

    These are copies. No model is among them, since Snakemake deletes the outputs of a job that is cut short.
    """
    input:
        PUBLISHED,
        STARTED,
    output:
        update("results/{result}"),
    log:
        ".sabal/jobs/published/{result}.log",
    wildcard_constraints:
        result=r"report\.html|summary\.csv|(predictions|suspect-labels|look-alikes)/[^/]+\.csv",
    localrule: True
    container:
        on_host
    shell:
        "ls {output:q} > {log:q}"

rule published:
    """Lets a user's rule name a result as its input, and still get it only after the study has run."""
    input:
        PUBLISHED,
    output:
        update("results/{result}"),
    log:
        ".sabal/jobs/published/{result}.log",
    wildcard_constraints:
        result=r"report\.html|summary\.csv|(predictions|suspect-labels)/[^/]+\.csv|models/[^/]+/[^/]+/[^/]+",
    localrule: True
    container:
        on_host
    shell:
        "ls {output:q} > {log:q}"

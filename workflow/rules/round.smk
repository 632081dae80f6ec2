checkpoint round:
    """Ends when a round's jobs have. What they found, such as a dataset's content or a trial's score, names the next."""
    input:
        earlier_jobs,
    output:
        touch(RECEIPT),
    wildcard_constraints:
        job="round-[^/]+",
    localrule: True

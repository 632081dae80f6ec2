"""What Slurm's words mean: whether a refusal will pass, and otherwise which setting it is about."""

import re

_SUBMIT_LIMIT = re.compile(r"(?i)MaxSubmit|GrpSubmit|MaxJobCount|submit.?jobs?.?limit(?!, user's size)")
_SILENCE = re.compile(
    r"(?i)timed out|did not answer|unable to contact|temporarily|try again|zero bytes|connection (refused|reset|fail)"
    r"|standby|unexpected (missing socket|message)|I/O error writing|persistent connection|authentication error"
)
_UNNAMED_POLICY = re.compile(r"\A[^\n]*violates accounting/QOS policy")  # with no line before it that says which
# Slurm accepts such a job, and then never starts it.
_HOPELESS = re.compile(r"PartitionTimeLimit|(QOS|Assoc)Max\w+PerJob\w*|Invalid(Account|QOS)|BadConstraints")
_SETTINGS = {
    r"time.?limit(?!s)|Wall": "runtime",
    r"account(?!ing)": "slurm_account",
    r"partition": "slurm_partition",
    r"memory|MaxMem": "mem_mb",
    r"GPU model format": "gpu_model (for a name with a hyphen, use constraint and one of the card's features)",
    r"gres|generic resource|node configuration": "gpu_model, gpu or mem_mb",
    r"cpu|processor": "set-threads",
    r"constraint|feature": "constraint",
    r"invalid.?qos": "slurm_qos",
}


def will_pass(refusal: str, has_jobs: bool) -> bool:
    """Some sites name no policy. If it is the limit on submitted jobs, then the user has some."""
    is_limit = _SUBMIT_LIMIT.search(refusal) or (has_jobs and _UNNAMED_POLICY.match(refusal))
    return bool(is_limit or is_silence(refusal))


def is_silence(message: str) -> bool:
    return bool(_SILENCE.search(message))


def never_starts(pending_reason: str) -> bool:
    return bool(_HOPELESS.fullmatch(pending_reason))


def explained(rule: str, refusal: str) -> str:
    setting = next((name for words, name in _SETTINGS.items() if re.search(words, refusal, re.IGNORECASE)), None)
    return (
        f"Slurm refuses the {rule} job:\n  {refusal.strip().replace(chr(10), chr(10) + '  ')}\n"
        f"Change {setting or 'what it asks for'} in slurm/config.yaml, try it with `sabal check`, and run again. "
        "Finished work is kept."
    )

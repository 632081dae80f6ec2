"""Which code a run's key covers."""

import ast

import pytest

from sabal.config.recipes import with_overrides
from sabal.planning.code import Code
from sabal.planning.meaning import meaning_of

SOURCE = '''
def rate(step: int, kind="cosine") -> float:
    """The rate."""
    if step < 0:
        raise ValueError(f"step {step} is negative")
    log.info("at a step")
    return 0.1 * step  # rising
'''


def files_of(recipe, has_folds=False, **overrides):
    found = Code().of_weights(with_overrides(recipe, overrides), has_folds)
    return {name.removeprefix("src/sabal/") for name in found}


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("The rate.", "How fast it learns.", True),
        ("  # rising", "\n\n", True),
        ("is negative", "is below zero", True),
        ('"at a step"', "'here'", True),
        ("0.1 * step", "(0.1\n * step)", True),
        ("0.1", "0.2", False),
        ("cosine", "linear", False),
        ("step < 0", "step <= 0", False),
        ("\n    log.info", "\n        log.info", False),
        ("{step}", "{draw()}", False),
    ],
)
def test_only_what_code_does_counts(old, new, is_same):
    assert old in SOURCE
    assert (meaning_of(SOURCE.encode()) == meaning_of(SOURCE.replace(old, new).encode())) == is_same


def test_run_is_keyed_by_the_code_that_computes_its_weights_and_no_other():
    fast = files_of("fast")
    assert {
        "training/loop.py",
        "training/updates.py",
        "models/networks/fast.py",
        "problems/objectives/single_label.py",
    } <= fast
    unused = ("report/", "stages/", "planning/", "runtime/", "cli/", "statistics/", "data/sources/", "data/images/")
    assert not [name for name in fast if name.startswith(unused)] and "training/monitor.py" not in fast
    assert files_of("lenet") - fast == {"models/networks/tutorial.py", "models/networks/dense.py"}
    assert files_of("strong") - fast == {"models/networks/strong.py"}
    assert files_of("fast", has_folds=True) - fast == {"data/folds.py", "problems/strata.py"}
    assert {"training/probe.py", "models/networks/library.py"} <= files_of("probe") - fast
    assert Code().pins(with_overrides("fast", {})).keys() == {"torch"}


def test_sabal_imports_itself_only_in_the_form_that_keys_follow():
    for name, source in Code().files.items():
        for node in ast.walk(ast.parse(source)) if name.endswith(".py") else ():
            assert not (isinstance(node, ast.ImportFrom) and node.level), name
            assert not (isinstance(node, ast.Import) and node.names[0].name.startswith("sabal")), name


def test_only_problems_turn_outputs_into_answers():
    of_other_things = {"alignment.py"}  # than a network's outputs
    using = [name.split("/") for name, source in Code().files.items() if b".argmax(" in source]
    assert {parts[2] for parts in using if parts[-1] not in of_other_things} == {"problems"}

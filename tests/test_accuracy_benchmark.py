"""How benchmarks/accuracy.py keeps results and judges them."""

import pytest
from accuracy import Entry, judge, keep, read_entries
from contestants import Score
from small_sets import CREDITS


def on_every_dataset(contestant, errors, seconds):
    return [Entry(contestant, dataset, Score(errors, 100, seconds, ""), "") for dataset in CREDITS]


@pytest.mark.parametrize(
    ("errors", "seconds", "is_met"), [(10, 60, True), (20, 30, True), (11, 31, False), (0, 61, False), (21, 1, False)]
)
def test_the_goal_is_half_the_errors_or_half_the_time_and_no_more_of_the_other(errors, seconds, is_met):
    entries = on_every_dataset("fastai", 20, 60) + on_every_dataset("auto-low", errors, seconds)
    assert judge("fastai", entries) == is_met


def test_a_win_on_some_of_the_datasets_is_shown_but_does_not_meet_the_goal(capsys):
    assert not judge("fastai", on_every_dataset("fastai", 20, 60)[:2] + on_every_dataset("auto-low", 1, 1))
    assert "on 2 of 5 datasets: 2 errors against 40, in 2 s against 120 s" in capsys.readouterr().out


def test_a_new_result_replaces_only_that_of_its_contestant_and_dataset(tmp_path):
    old, *others = on_every_dataset("fastai", 20, 60)
    failed = Entry(old.contestant, old.dataset, None, "no result")
    for entry in (old, *others, failed):
        keep(entry, tmp_path / "results.json")
    assert read_entries(tmp_path / "results.json") == [*others, failed]

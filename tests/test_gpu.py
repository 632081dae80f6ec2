"""The CUDA path. These need no Snakemake and no network, and are skipped without a GPU."""

from contextlib import suppress

import numpy as np
import pytest
import torch
from kills import RECIPES, outcome, trial
from studies import pack, task_for

from sabal.data.packed import TEST
from sabal.errors import Interrupted
from sabal.jobs import explain
from sabal.models.inference import probabilities
from sabal.models.model_file import load_classifier
from sabal.signals import Requests
from sabal.study.folders import RunFolder
from sabal.training import session
from sabal.training.run import train, train_in_turns

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]


@pytest.fixture
def data(tmp_path):
    return pack(tmp_path, (32, 32, 3), count=600)


def on_gpu(folder, data, recipe, **settings):
    return task_for(folder, data, recipe, **{"gpu_speedups": True} | settings) | {"device": "cuda"}


@pytest.mark.parametrize("settings", [{"gpu_speedups": False}, {}, {"precision": "fp16"}])
@pytest.mark.parametrize("recipe", ["lenet", "fast", "strong"])
def test_gpu_learns_and_repeats_itself(tmp_path, data, recipe, settings):
    first, second = RunFolder(tmp_path / "a"), RunFolder(tmp_path / "b")
    for run in (first, second):
        train(on_gpu(run.path, data, recipe, epochs=15, **settings), 1, Requests())
    assert outcome(first) == outcome(second)
    found = probabilities(load_classifier(first.model).cuda(), data.images, data.rows(TEST))
    assert np.mean(found.argmax(1) == data.labels[data.rows(TEST)]) > 0.9


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [("mlp", {"model_args": {"output_dropout": 0.5}, "schedule": "cosine"}), ("strong", {}), ("fast", {})],
)
def test_replayed_steps_equal_launched_ones(tmp_path, data, monkeypatch, recipe, settings):
    train(on_gpu(tmp_path / "replayed", data, recipe, epochs=6, **settings), 1, Requests())
    monkeypatch.setattr(session, "replayed", lambda step: step)
    train(on_gpu(tmp_path / "launched", data, recipe, epochs=6, **settings), 1, Requests())
    assert outcome(RunFolder(tmp_path / "replayed")) == outcome(RunFolder(tmp_path / "launched"))


@pytest.mark.parametrize("precision", ["native", "fp16"])
@pytest.mark.parametrize("recipe", ["lenet", "fast", "strong"])
def test_nothing_waits_for_the_card_within_an_epoch(tmp_path, data, recipe, precision):
    task = on_gpu(tmp_path / "run", data, recipe, epochs=8, batch_size=8, precision=precision)
    steps = train_in_turns(task, 1, Requests())
    for _ in range(5):  # past the recording of the graph
        next(steps)
    torch.cuda.set_sync_debug_mode("error")  # which makes any wait an exception
    try:
        assert len([next(steps) for _ in range(30)]) == 30
    finally:
        torch.cuda.set_sync_debug_mode("default")
        steps.close()


def test_strong_resumes_exactly(tmp_path, data):
    whole, broken = RunFolder(tmp_path / "whole"), RunFolder(tmp_path / "broken")
    for run, stop in ((whole, False), (broken, True)):
        while not run.model.exists():
            with suppress(Interrupted):
                train(on_gpu(run.path, data, "strong", epochs=1.5), 1, Requests(stop=stop))
    assert outcome(broken) == outcome(whole)


def test_killed_runs_have_the_weights_of_an_unbroken_one(tmp_path):
    recipes = [recipe | {"gpu_speedups": True} for recipe in RECIPES]
    assert trial(tmp_path, kills=4, seed=0, recipes=recipes, device="cuda").total() == 4


def test_full_card_gets_advice():
    with pytest.raises(torch.OutOfMemoryError) as raised:
        torch.empty(2**42, device="cuda")
    assert "Halve batch_size" in explain(raised.value)

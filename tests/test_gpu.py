"""The CUDA path. These need no Snakemake and no network, and are skipped without a GPU."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from kills import trial
from runs import outcome, pack, probabilities, steps_of, train, work_for

from sabal.data.packed import TEST
from sabal.engine.speedups import for_training
from sabal.errors import Interrupted, explain
from sabal.files import read_json
from sabal.models.file import load_model
from sabal.records.folders import RunFolder
from sabal.signals import Requests
from sabal.training import fitting

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]


@pytest.fixture
def data(tmp_path):
    return pack(tmp_path, (32, 32, 3), count=600)


on_gpu = partial(train, device="cuda")


@pytest.mark.parametrize("settings", [{"gpu_speedups": False}, {}, {"precision": "fp16"}])
@pytest.mark.parametrize("recipe", ["lenet", "fast", "strong"])
def test_gpu_learns_and_repeats_itself(tmp_path, data, recipe, settings):
    first, second = RunFolder(tmp_path / "a"), RunFolder(tmp_path / "b")
    for run in (first, second):
        on_gpu(work_for(run.path, data, recipe, epochs=15, **settings))
    assert outcome(first) == outcome(second)
    found = probabilities(load_model(first.trained), data.images, data.rows(TEST), "cuda")
    assert np.mean(found.argmax(1) == data.labels[data.rows(TEST)]) > 0.9


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("mlp", {"model_args": {"output_dropout": 0.5}, "schedule": "cosine"}),
        ("strong", {}),
        ("fast", {}),
        *(("finetune", {"model": name, "weights": None}) for name in ("resnet18", "torchvision/mobilenet_v3_small")),
    ],
)
def test_replayed_steps_equal_launched_ones(tmp_path, data, monkeypatch, recipe, settings):
    on_gpu(work_for(tmp_path / "replayed", data, recipe, epochs=6, **settings))
    assert read_json(tmp_path / "replayed/run.json")["allocations"][0]["speedups"]["graphs"]
    monkeypatch.setattr(fitting, "for_training", lambda *given: replace(for_training(*given), graphs=False))
    on_gpu(work_for(tmp_path / "launched", data, recipe, epochs=6, **settings))
    assert outcome(RunFolder(tmp_path / "replayed")) == outcome(RunFolder(tmp_path / "launched"))


@pytest.mark.parametrize("precision", ["native", "fp16"])
@pytest.mark.parametrize("recipe", ["lenet", "fast", "strong"])
def test_nothing_waits_for_the_card_within_an_epoch(tmp_path, data, recipe, precision):
    work = work_for(tmp_path / "run", data, recipe, epochs=8, batch_size=8, precision=precision)
    steps = steps_of(work, device="cuda")
    next(steps)  # past the recording of the graph, and the start of the epoch
    torch.cuda.set_sync_debug_mode("error")  # which makes any wait an exception
    try:
        assert len([next(steps) for _ in range(30)]) == 30
    finally:
        torch.cuda.set_sync_debug_mode("default")
        steps.close()


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("strong", {}),
        ("finetune", {"model": "vit_tiny_patch16_224", "weights": None, "model_args": {"depth": 2, "patch_size": 2}}),
    ],
)
def test_run_repeats_and_resumes_exactly(tmp_path, data, recipe, settings):
    whole, broken = RunFolder(tmp_path / "whole"), RunFolder(tmp_path / "broken")
    for run, stop in ((whole, False), (broken, True)):
        while not run.trained.exists():
            with suppress(Interrupted):
                on_gpu(work_for(run.path, data, recipe, epochs=1.5, batch_size=120, **settings), Requests(stop=stop))
    assert outcome(broken) == outcome(whole)
    assert not any(place["speedups"]["dropped"] for place in read_json(broken.record)["allocations"])


def test_killed_runs_have_the_weights_of_an_unbroken_one(tmp_path):
    assert trial(tmp_path, kills=4, seed=0, device="cuda").total() == 4


def test_full_card_gets_advice():
    with pytest.raises(torch.OutOfMemoryError) as raised:
        torch.empty(2**42, device="cuda")
    assert "Halve batch_size" in explain(raised.value)

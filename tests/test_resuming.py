from contextlib import suppress

import pytest
import torch
from kills import SIGNALS, trial
from runs import outcome, pack, steps_of, train, work_for
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sabal.engine import speedups
from sabal.engine.hardware import Hardware
from sabal.errors import Interrupted
from sabal.files import read_json
from sabal.models.file import load_model
from sabal.records.folders import RunFolder
from sabal.signals import Requests
from sabal.stages import train as stage
from sabal.training import fitting


def one_step(work):
    with pytest.raises(Interrupted):
        train(work, Requests(stop=True))


@pytest.fixture
def twins(tmp_path):
    """Gives an unbroken run, and the folder and work of one like it."""

    def make(recipe, task="single-label", **settings):
        data = pack(tmp_path, noise=300, task=task)
        train(work_for(tmp_path / "whole", data, recipe, **settings))
        work = work_for(tmp_path / "broken", data, recipe, **settings)
        return RunFolder(tmp_path / "whole"), RunFolder(tmp_path / "broken"), work

    return make


def test_killed_runs_have_the_weights_of_an_unbroken_one(tmp_path):
    assert len(trial(tmp_path, kills=4, seed=0)) == len(SIGNALS)


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [("fast", {}), ("mlp", {"model_args": {"output_dropout": 0.5}, "precision": "fp16", "lr": 0.02, "patience": 1})],
)
def test_run_stopped_after_every_step_has_the_same_weights_and_curves(twins, task, recipe, settings):
    whole, broken, work = twins(recipe, task, epochs=4.5, batch_size=20, shift=1, flip=True, **settings)
    while not broken.trained.exists():
        one_step(work)
        assert len(broken.saved_checkpoints()) <= 2
    assert outcome(broken) == outcome(whole)
    assert len(read_json(broken.record)["allocations"]) > 6 and not broken.checkpoints.exists()
    curves = [EventAccumulator(str(run.tensorboard)).Reload().Scalars("loss/val") for run in (whole, broken)]
    assert [(point.step, point.value) for point in curves[0]] == [(point.step, point.value) for point in curves[1]]


@pytest.mark.parametrize("damage", [lambda b: b[:1000], lambda b: b[:-20_000] + bytes(64) + b[-20_000 + 64 :]])
def test_damaged_checkpoint_falls_back_on_the_one_before(twins, damage):
    whole, broken, work = twins("fast", epochs=3, batch_size=20)
    for _ in range(4):
        one_step(work)
    newest = broken.saved_checkpoints()[0]
    newest.write_bytes(damage(newest.read_bytes()))
    train(work)
    assert outcome(broken) == outcome(whole)
    assert len(read_json(broken.record)["allocations"]) == 4


@pytest.mark.parametrize("recipe", ["fast", "workshop-cnn2"])
def test_run_goes_on_with_another_memory_layout_and_optimiser_kernel(twins, monkeypatch, recipe):
    whole, broken, work = twins(recipe, epochs=1, batch_size=20, precision="fp32")
    with monkeypatch.context() as patch:
        patch.setattr(stage, "claim_hardware", lambda _: Hardware("cpu", "another machine"))
        patch.setattr(fitting, "for_training", lambda *_: speedups.Speedups(False))
        one_step(work)
    train(work, threads=2)
    expected, found = (load_model(run.trained).network.state_dict() for run in (whole, broken))
    torch.testing.assert_close(found, expected, rtol=0, atol=2e-4)


def test_own_code_that_draws_from_python_and_numpy_resumes_exactly(tmp_path):
    (tmp_path / "loss.py").write_text(
        "import random, numpy, torch\n"
        "def loss(o, y): return torch.nn.functional.cross_entropy(o, y) * (random.random() + numpy.random.rand())"
    )
    whole, broken = RunFolder(tmp_path / "whole"), RunFolder(tmp_path / "broken")
    for run, stop in ((whole, False), (broken, True)):
        work = work_for(run.path, pack(tmp_path), "mlp", loss="loss.py:loss", code=tmp_path)
        while not run.trained.exists():
            with suppress(Interrupted):
                train(work, Requests(stop=stop))
    assert outcome(broken) == outcome(whole)


@pytest.mark.parametrize(
    ("recipe", "more"),
    [
        ("lenet", {"model_args": {"output_dropout": 0.3}}),
        ("workshop-cnn", {"model_args": {"filters": [48]}}),
        ("fast", {"schedule": "constant", "drop_last": False, "precision": "fp32"}),
    ],
)
def test_traced_steps_equal_ordinary_ones_across_an_interruption(tmp_path, monkeypatch, recipe, more):
    data = pack(tmp_path, (16, 16, 3), noise=300)
    settings = {"epochs": 6, "batch_size": 10, "holdout": True} | more
    ordinary, traced = RunFolder(tmp_path / "ordinary"), RunFolder(tmp_path / "traced")
    train(work_for(ordinary.path, data, recipe, **settings))

    requests = Requests()
    monkeypatch.setattr(speedups, "_LEAST_STEPS_TO_TRACE", 0)
    work = work_for(traced.path, data, recipe, **settings)
    with pytest.raises(Interrupted):
        for step, _ in enumerate(steps_of(work, requests)):
            requests.stop = step == 10
    train(work)
    assert outcome(traced) == outcome(ordinary)
    assert [place["speedups"]["graphs"] for place in read_json(traced.record)["allocations"]] == [True, True]


def test_warning_saves_and_goes_on(twins, monkeypatch):
    whole, broken, work = twins("mlp", epochs=2)
    monkeypatch.setattr(stage.shutil, "rmtree", lambda *_, **__: None)
    train(work, Requests(saves=1))
    assert len(broken.saved_checkpoints()) == 1 and outcome(broken) == outcome(whole)


def test_network_whose_layers_have_versions_resumes(twins):
    whole, broken, work = twins("finetune", model="torchvision/mnasnet0_5", weights=None, epochs=1)
    one_step(work)
    assert outcome(train(work)) == outcome(whole) and len(read_json(broken.record)["allocations"]) == 2

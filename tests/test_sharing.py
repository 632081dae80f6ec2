"""Many runs in one job, and one run in several processes."""

import signal
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest
import torch
from local_cluster import wait_until
from runs import outcome, pack, start, train, work_for

from sabal.config.recipes import DatasetFacts, fitted, with_overrides
from sabal.errors import SabalError
from sabal.files import read_json
from sabal.models.file import load_model
from sabal.planning import estimates
from sabal.records.folders import RunFolder

MNIST = DatasetFacts("digits", list("0123456789"), (28, 28, 1), 54_000, 6000, 10_000, ())


def planned(count, recipe, **overrides):
    settings = fitted(recipe, with_overrides(recipe, overrides), MNIST)
    return [SimpleNamespace(settings=settings, facts=MNIST, seed=seed) for seed in range(count)]


@pytest.mark.parametrize("on_gpu", [False, True])
@pytest.mark.parametrize("recipe", ["fast", "mlp", "lenet"])
def test_32_small_runs_are_at_most_four_jobs(recipe, on_gpu):
    batches = estimates.cluster_shares(planned(32, recipe), on_gpu)
    assert len(batches) <= 4 and [run.seed for batch in batches for run in batch.runs] == list(range(32))


def test_long_runs_each_get_a_job():
    assert len(estimates.cluster_shares(planned(20, "strong", epochs=400), on_gpu=True)) == 20


def test_only_runs_that_draw_no_random_numbers_take_turns_on_a_card():
    def at_once(recipe, **overrides):
        return estimates.cluster_shares(planned(2, recipe, **overrides), on_gpu=True)[0].at_once

    assert at_once("lenet") > 1 == at_once("lenet", gpu_speedups=False) == at_once("strong")
    for drawing in ({"model_args": {"output_dropout": 0.1}}, {"loss": "mine.py:Loss"}, {"compile": True}):
        assert at_once("lenet", **drawing) == 1


def test_compiling_is_weighed_against_all_of_a_jobs_runs_that_share_its_kernels():
    runs = planned(3, "strong") + planned(2, "strong", lr=0.1) + planned(1, "strong", model_args={"width": 8})
    [batch], [alone] = (estimates.cluster_shares(some, on_gpu=True) for some in (runs, runs[:1]))
    [own], found = estimates.operations_alike(alone), estimates.operations_alike(batch)
    assert found[:5] == pytest.approx([5 * own] * 5) and found[5] < own


def test_runs_for_one_thread_are_dealt_out_among_a_machines_cores():
    batches = estimates.local_shares(planned(5, "lenet") + planned(2, "fast"), on_gpu=False, cores=2)
    assert [(len(batch.runs), batch.threads) for batch in batches] == [(3, 1), (2, 1), (2, 8)]


def test_runs_that_take_turns_and_are_stopped_equal_the_same_runs_alone(tmp_path, device):
    data = pack(tmp_path, (20, 20, 3), count=300, noise=250)
    settings = {"epochs": 12, "batch_size": 8, "shift": 1}
    kinds = [
        ("lenet", {}),
        ("fast", {"batch_size": 16}),
        ("mlp", {"optimizer": "sgd", "lr": 1e30}),
        ("lenet", {"seed": 1}),
    ]
    works = [work_for(tmp_path / f"run{n}", data, recipe, **settings | more) for n, (recipe, more) in enumerate(kinds)]
    runs = [RunFolder(work.run) for work in works]
    options = ("--threads=1", f"--device={device}")
    with start(tmp_path, [replace(work, checkpoint_seconds=1e-3) for work in works], *options, at_once=3) as process:
        wait_until(runs[3].saved_checkpoints)
        process.terminate()
    assert process.returncode == 75 and not any(run.trained.exists() for run in runs)
    assert start(tmp_path, works, *options, at_once=3).wait() == 0
    assert "stopped being finite" in runs[2].error.read_text()
    for number in (0, 1, 3):
        train(replace(works[number], run=tmp_path / f"alone{number}"), device=device)
        assert outcome(runs[number]) == outcome(RunFolder(tmp_path / f"alone{number}"))
        lines = (runs[number].path / "train.log").read_text().splitlines()
        assert all(f" run{number}" in line for line in lines) and any("resuming" in line for line in lines)


def test_cuda_error_fails_only_the_run_that_meets_it_alone(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/loss.py").write_text(
        "import os, torch\n"
        "def loss(o, y, culprit):\n"
        "    if 'BROKEN' in os.environ: raise RuntimeError('CUDA error: device-side assert')\n"
        "    if culprit: os.environ['BROKEN'] = 'as a card reports it, to the next caller'\n"
        "    return torch.nn.functional.cross_entropy(o, y)"
    )
    data, own = pack(tmp_path), {"loss": "loss.py:loss", "code": tmp_path / "code"}
    works = [work_for(tmp_path / n, data, "mlp", loss_args={"culprit": n == "a"}, **own) for n in "ab"]
    options = (f"--attempts={tmp_path}/attempts", "--device=cpu")
    assert [start(tmp_path, works, *options, at_once=2).wait() for _ in range(3)] == [75, 75, 0]
    assert "CUDA error" in (tmp_path / "a/error.txt").read_text() and RunFolder(tmp_path / "b").trained.exists()


def test_three_ranks_follow_one_through_unequal_and_tiny_batches(tmp_path, task):
    data = pack(tmp_path, noise=300, task=task)
    for name, ranks in (("one", 1), ("three", 3)):  # 72 images in batches of 23, 23, 23 and 3
        work = work_for(tmp_path / name, data, "mlp", batch_size=23, optimizer="sgd", lr=0.05, holdout=True)
        train(work, ranks=ranks)
    one, three = (RunFolder(tmp_path / name) for name in ("one", "three"))
    torch.testing.assert_close(*(load_model(run.trained).state_dict() for run in (one, three)))
    assert read_json(three.record)["epochs"] == [pytest.approx(e, rel=1e-4) for e in read_json(one.record)["epochs"]]
    assert read_json(three.record)["allocations"][0]["ranks"] == 3


def test_ranks_resume_exactly_and_listen_on_loopback_alone(tmp_path):
    data = pack(tmp_path, noise=300)
    (tmp_path / "code").mkdir()
    (tmp_path / "code/net.py").write_text(
        "from torch.nn import *\n"
        "def net(): return Sequential(Flatten(), Linear(144, 9), BatchNorm1d(9), Dropout(), Linear(9, 3))"
    )
    settings = {"model": "net.py:net", "code": tmp_path / "code", "epochs": 15, "batch_size": 9}
    work = work_for(tmp_path / "broken", data, "mlp", **settings)
    broken = RunFolder(tmp_path / "broken")
    with start(tmp_path, [replace(work, checkpoint_seconds=1e-3)], "--gpus=2", "--device=cpu") as process:
        wait_until(broken.saved_checkpoints)
        family = psutil.Process(process.pid).children(recursive=True)
        addresses = {c.laddr.ip for child in family for c in child.net_connections() if c.status == "LISTEN"}
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 75 and not broken.trained.exists() and addresses == {"127.0.0.1"}
    for folder in ("broken", "whole"):
        train(work_for(tmp_path / folder, data, "mlp", **settings), ranks=2)
    assert outcome(broken) == outcome(RunFolder(tmp_path / "whole"))
    assert [place["ranks"] for place in read_json(broken.record)["allocations"]] == [2, 2]


def test_error_on_one_rank_is_the_runs_error(tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/loss.py").write_text(
        "import os\ndef loss(outputs, labels): return outputs.mean() * (1 // (1 - int(os.environ['RANK'])))"
    )
    work = work_for(tmp_path / "run", pack(tmp_path), "mlp", loss="loss.py:loss", code=tmp_path / "code")
    with pytest.raises(SabalError, match=r"(?s)^ZeroDivisionError.*loss.py, line 2"):
        train(work, ranks=2)

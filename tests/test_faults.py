"""Faults end in recovery or in a message that says what to do. Those that need Slurm are in cluster/."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from harness import packing_work
from local_cluster import wait_until
from runs import pack, start, train, work_for
from sources import named, write
from studies import require, run_here

from sabal import locks
from sabal.errors import SabalError
from sabal.files import wait_for, write_json
from sabal.locks import acquire
from sabal.project import PROJECT
from sabal.records.work import Job
from sabal.runtime.binds import folders_to_bind
from sabal.stages import train as stage


def test_ctrl_c_stops_the_study_and_keeps_its_progress(finished):
    unbroken = finished.weights()
    brake = finished.add_brake()
    brake.write_text("0.5")
    with finished.running() as controller:
        wait_until(brake.with_suffix(".applied").exists)
        assert "already being run by process" in finished.run(succeeds=False)
        os.killpg(controller.process.pid, signal.SIGINT)
        assert "Traceback" not in controller.finish(succeeds=False)
    brake.unlink()
    output = finished.run()
    assert "resumes from its checkpoint" in output and "resuming at step" in output
    assert finished.weights() == unbroken


def test_interruptions_are_retried_and_deaths_without_progress_are_not(finished):
    unbroken = finished.weights()
    (finished.path / "killing.py").write_text(
        "import os, torch\n"
        "steps = 0\n"
        "def loss(outputs, labels, signal, after):\n"
        "    global steps\n"
        "    if (steps := steps + 1) == after: os.kill(os.getpid(), signal)\n"
        "    return torch.nn.functional.cross_entropy(outputs, labels)\n"
    )
    killed = "recipe: mlp, loss: 'killing.py:loss', loss_args: {signal: %d, after: %d},"
    finished.edit("recipe: mlp,", killed % (15, 10))
    finished.edit("  quick:", f"  greedy: {{{killed % (9, 1)} epochs: 3}}\n  quick:")
    output = finished.run(succeeds=False)
    assert output.count("plain/seed-0: interrupted") == 3 and output.count("localrule train:") == 6
    assert "Failed: shoes/greedy/seed-0: its job died twice without saving any progress" in output
    assert finished.weights() == unbroken


@pytest.mark.parametrize("everyone", [True, False])
def test_sigterm_ends_the_controller_and_its_jobs_even_while_it_plans(finished, everyone):
    finished.edit("epochs: 1}", "epochs: 100000}")
    shutil.rmtree(finished.path / "cache/listings")
    with finished.running() as controller:
        if everyone:  # as the plan that follows packing is being made
            wait_until(lambda: any(finished.path.glob("cache/listings/*.json")), every=0.005)
            wait_until(lambda: len(list(finished.path.glob(".sabal/jobs/train-*.work"))) == 2, every=0.001)
            os.killpg(controller.process.pid, signal.SIGTERM)
        else:
            wait_until(lambda: any(finished.path.glob("results/runs/*/checkpoints/*.json")))
            controller.process.terminate()
        controller.process.wait(60)
        wait_until(lambda: not in_group(controller.process.pid), 60)


def in_group(leader):
    alive = [each for each in psutil.process_iter(["status"]) if each.info["status"] != "zombie"]
    return [each for each in alive if group_of(each) == leader]


def group_of(process):
    with suppress(ProcessLookupError):
        return os.getpgid(process.pid)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_killed_packing_leaves_no_workers_and_no_files_that_stay(tmp_path, how):
    write(tmp_path / "photos", named("a", "b", count=150))
    cache = tmp_path / "scratch/data"
    write_json(tmp_path / "job.work", Job([packing_work(tmp_path / "photos", cache, size=[1500, 1500])]))
    command = [sys.executable, PROJECT / "scripts/preprocess.py", tmp_path / "job.json"]
    with subprocess.Popen(command, process_group=0) as job:
        wait_until(lambda: any(file.stat().st_size > 1000 for file in cache.glob("*/images.npy")), every=0.01)
        assert len(in_group(job.pid)) > 1
        job.send_signal(how)
    wait_until(lambda: not in_group(job.pid), 30)
    assert bool(list(cache.iterdir())) == (how == signal.SIGKILL)
    run_here(tmp_path, "datasets: {d: {source: photos}}\nexperiments: {e: {recipe: mlp, epochs: 0.1}}\ncache: scratch")
    assert len(list(cache.iterdir())) == 1


def test_study_runs_with_a_home_that_cannot_be_written_to(finished, tmp_path):
    (tmp_path / "home").touch()
    variables = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    command = [Path(sys.executable).with_name("sabal"), "run", "--only", "quick"]
    done = subprocess.run(
        command, cwd=finished.path, env=variables | {"HOME": str(tmp_path / "home")}, capture_output=True, text=True
    )
    assert done.returncode == 0 and "1 run: 1 cached" in done.stderr, done.stderr


def test_full_disk_is_named_and_costs_no_model(finished, tmp_path, request):
    runs, disk = finished.path / "results/runs", tmp_path / "disk"
    disk.mkdir()
    size = sum(file.stat().st_size + 4096 for file in runs.rglob("*")) + 300_000  # no room for another checkpoint
    mounted = subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", disk], capture_output=True, check=False
    )
    require(mounted.returncode == 0, "a small disk can be mounted only by root on Linux")
    request.addfinalizer(lambda: subprocess.run(["umount", disk], check=True))
    shutil.move(runs, disk)
    runs.symlink_to(disk / "runs")
    models = finished.models()
    finished.edit("seeds: [0]", "seeds: [0, 1]\ncheckpoint_seconds: 0.001")

    output = finished.run(succeeds=False)
    assert re.search("Failed: shoes/plain/seed-1.*: the disk is full", output) and "Traceback" not in output
    assert finished.models() == models and not list(disk.rglob(".partial-*"))
    subprocess.run(["mount", "-o", "remount,size=50m", disk], check=True)
    finished.run()
    assert models < finished.models() and len(finished.weights()) == 4


def test_requeued_twin_waits_for_the_first_and_trains_nothing_twice(tmp_path):
    work = work_for(tmp_path / "run", pack(tmp_path), "mlp", epochs=400)
    twins = [start(tmp_path, [work], "--threads=1", stderr=subprocess.DEVNULL) for _ in range(2)]
    assert [twin.wait() for twin in twins] == [0, 0]
    log = (tmp_path / "run/train.log").read_text()
    assert log.count("epoch 1/400") == log.count("trained in") == 1


def test_twin_that_does_not_end_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(stage, "_SECONDS_FOR_TWIN", 0)
    monkeypatch.setattr(locks, "_JOB", "4711")
    with acquire(tmp_path / "run/.lock"), pytest.raises(SabalError, match="already being trained by Slurm job 4711"):
        train(work_for(tmp_path / "run", pack(tmp_path), "mlp"))


def test_file_that_shows_late_is_waited_for(tmp_path):
    threading.Timer(0.3, (tmp_path / "late").touch).start()
    wait_for((tmp_path / "late").exists)
    assert (tmp_path / "late").exists()


def test_binds_follow_links_and_avoid_commas(tmp_path):
    for folder in ("study", "real/lab/data", "odd/a,b"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "project").symlink_to("real")
    (tmp_path / "study/data").symlink_to(tmp_path / "project/lab/data")
    wanted = [tmp_path / "study/data", tmp_path / "odd/a,b", tmp_path / "absent"]
    binds = [str(Path(path).relative_to(tmp_path)) for path in folders_to_bind(wanted, tmp_path / "study")]
    assert binds == ["odd", "project/lab/data", "real/lab/data"]

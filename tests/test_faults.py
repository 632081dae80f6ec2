"""Faults end in recovery or in a message that says what to do. Those that need Slurm are in test_cluster.py."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from local_cluster import wait_until
from studies import pack, require, rules_run, task_for

from sabal.runtime.binds import folders_to_bind
from sabal.errors import SabalError
from sabal.files import wait_for, write_json
from sabal.locks import acquire
from sabal.project import PROJECT
from sabal.signals import Requests
from sabal.stages import train as stage

STEP = "                advance(1)\n"
LOOP = "src/sabal/training/loop.py"


def test_ctrl_c_stops_the_study_and_keeps_its_progress(finished):
    unbroken = finished.weights()
    brake = finished.add_brake()
    brake.write_text("30")
    with finished.running() as controller:
        wait_until(brake.with_suffix(".applied").exists)
        assert "already being run by process" in finished.run(succeeds=False)
        os.killpg(controller.process.pid, signal.SIGINT)
        assert "Traceback" not in controller.finish(succeeds=False)
    brake.unlink()
    output = finished.run()
    assert "resumes from its checkpoint" in output and "resuming at step 1 of" in output
    assert finished.weights() == unbroken


def test_interruptions_are_retried_and_deaths_without_progress_are_not(finished):
    unbroken = finished.weights()
    finished.edit("  quick:", "  greedy: {recipe: mlp, epochs: 3}\n  quick:")
    fault = (
        "                import os\n"
        "                if session.settings.epochs == 3:\n"
        "                    os.kill(os.getpid(), 9)\n"
        "                if session.settings.model == 'mlp' and history.steps % 10 == 0:\n"
        "                    os.kill(os.getpid(), 15)\n"
    )
    finished.edit(STEP, STEP + fault, LOOP)
    output = finished.run(succeeds=False)
    assert output.count("plain/seed-0: interrupted") == 3 and output.count("localrule train:") == 6
    assert "Failed: shoes/greedy/seed-0: its job died twice without saving any progress" in output
    assert finished.weights() == unbroken


def test_purge_of_part_of_the_cache_costs_no_model(finished):
    weights, models = finished.weights(), finished.models()
    next(finished.path.glob("cache/data/*/images.npy")).unlink()
    next(finished.path.glob("cache/downloads/*/train-labels*")).unlink()
    assert rules_run(finished.run()) == {"download", "preprocess", "all"}
    assert (finished.weights(), finished.models()) == (weights, models)


def test_purge_while_the_study_runs_says_to_run_again(finished):
    unbroken = finished.weights()
    brake = finished.add_brake()
    brake.write_text("30")
    with finished.running() as controller:
        wait_until(brake.with_suffix(".applied").exists)
        next(finished.path.glob("cache/data/*/labels.npy")).unlink()
        brake.unlink()
        assert "perhaps after a purge; run again" in controller.finish(succeeds=False)
    assert "2 runs: 1 cached" in finished.run()
    assert finished.weights() == unbroken


def test_full_disk_is_named_and_costs_no_model(finished, tmp_path, request):
    runs, disk = finished.path / "results/runs", tmp_path / "disk"
    disk.mkdir()
    mounted = subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=1100k", "tmpfs", disk], capture_output=True, check=False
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
    write_json(tmp_path / "job.json", {"tasks": [task_for(tmp_path / "run", pack(tmp_path), "mlp", epochs=400)]})
    command = [sys.executable, PROJECT / "scripts/train.py", tmp_path / "job.json", "--threads=1"]
    twins = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
    assert [twin.wait() for twin in twins] == [0, 0]
    log = (tmp_path / "run/train.log").read_text()
    assert log.count("epoch 1/400") == log.count("trained in") == 1


def test_twin_that_does_not_end_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(stage, "_SECONDS_FOR_TWIN", 0)
    monkeypatch.setenv("SLURM_JOB_ID", "4711")
    with acquire(tmp_path / "run/.lock"), pytest.raises(SabalError, match="already being trained by Slurm job 4711"):
        stage.train(task_for(tmp_path / "run", pack(tmp_path), "mlp"), 1, Requests())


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

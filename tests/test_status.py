"""`sabal status` on a laptop. What it says of Slurm is tested in cluster/."""

import re
from contextlib import chdir
from dataclasses import replace

from local_cluster import wait_until
from studies import run_here, sabal

from sabal.files import write_json
from sabal.records.status import Progress
from sabal.records.storage import read_record


def status(study):
    with chdir(study.path):
        return sabal("status")


def test_status_follows_a_study_from_running_to_stopped(finished):
    assert re.search(r"shoes/plain +done\nshoes/quick +done\n", status(finished))
    finished.edit("epochs: 1}", "epochs: 100000}")
    with finished.running() as controller:
        running = r"shoes/plain +running +epoch \d+ of 100,000, training accuracy \d+\.\d%, about .* left"
        wait_until(lambda: re.search(running, status(finished)), 120)
        assert f"being run by process {controller.process.pid}" in status(finished)
    assert re.search(r"(?s)No controller.*plain +stopped +run the study to go on; it was at epoch", status(finished))


def test_failure_has_its_cause_and_log_and_a_grid_its_counts(finished):
    finished.edit("mlp, epochs: 1", "mlp, epochs: 1, optimizer: sgd, grid: {lr: [1e30, 0.01]}")
    run_here(finished.path, succeeds=False)
    line = r"plain +failed +1 of 2 runs done, 1 failed; 1-lr=1e\+30/seed-0: the loss stopped being finite.*log: (\S+)"
    assert "stopped being finite" in (finished.path / re.search(line, status(finished))[1]).read_text()


def test_gpu_hours_are_those_of_all_runs(finished):
    assert "GPU hours of training: none" in status(finished)
    for file in finished.path.glob("results/runs/*/progress.json"):
        write_json(file, replace(read_record(Progress, file), card_seconds=2700))
    assert "GPU hours of training: 1.50" in status(finished)


def test_folder_without_a_study_is_named(tmp_path):
    with chdir(tmp_path):
        assert "No study has been run" in sabal("status", succeeds=False)

"""A scheduler that preempts, refuses and goes silent, and a controller that is stopped, killed or runs out of time."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from local_cluster import HASTE, OVER_THE_LIMIT, PROFILE, TIMED_OUT, wait_until

from sabal.files import read_json
from sabal.project import PROJECT

pytestmark = pytest.mark.cluster
HOLD = 'case "$*" in *rule_train*) set -- --hold "$@";; esac'
HANG = 'case "$*" in *rule_train*) $real --hold "$@"; sleep 600;; esac'


def status(study):
    command = [Path(sys.executable).with_name("sabal"), "status"]
    return subprocess.check_output(command, cwd=study.path, env=study.variables(), text=True)


def states(cluster, study):
    return [job["JobState"] for job in cluster.jobs(study.path, "train")]


def training_job(cluster, study, brake):
    """Waits for a step of training."""
    brake.with_suffix(".applied").unlink(missing_ok=True)
    wait_until(brake.with_suffix(".applied").exists)
    [job] = cluster.live_jobs(study.path, "train")
    return job


def test_run_outlives_its_time_limit_a_preemption_and_a_cancellation(study, cluster):
    unbroken = study.weights()
    brake = study.add_brake()
    study.edit("    runtime: 240", "    runtime: 1", "slurm/config.yaml")
    brake.write_text("2")  # seconds for each step of 31
    with study.running(*HASTE) as controller:
        job = training_job(cluster, study, brake)
        listing = cluster.ask("scontrol", "listpids", job["JobId"])
        signalled = [int(line.split()[0]) for line in listing.splitlines()[1:]]
        assert "squashfuse_ll" in {each.name() for each in psutil.process_iter() if each.pid in signalled}
        assert "running  epoch 1 of 1" in status(study)

        wait_until(lambda: "reached its time limit" in controller.said())
        assert "resumes from its checkpoint" in study.run(*PROFILE, "--dry-run")
        cluster.preempt(training_job(cluster, study, brake))
        wait_until(lambda: "was interrupted (PREEMPTED)" in controller.said())
        cluster.ask("scancel", training_job(cluster, study, brake)["JobId"])
        wait_until(lambda: "was interrupted (CANCELLED)" in controller.said())
        brake.unlink()
        controller.finish()
    assert states(cluster, study) == ["FAILED", "PREEMPTED", "CANCELLED", "COMPLETED"]  # the first ended itself
    assert study.weights() == unbroken
    allocations = read_json(study.path / study.summary()[0]["run_dir"] / "run.json")["allocations"]
    assert allocations[0]["job"] == job["JobId"] != allocations[-1]["job"]
    assert not any("TresPerJob" in job for job in cluster.jobs(study.path))
    assert not list(study.path.glob("results/runs/*/checkpoints"))


def test_study_waits_out_refusals_cancellations_and_silence_and_submits_nothing_twice(study, cluster):
    study.edit("recipe: mlp,", "recipe: mlp, lr: 0.002,")
    accepted_unheard = f'case "$*" in *rule_train*) $real --hold "$@"; echo "{TIMED_OUT}" >&2; exit 1;; esac'
    with study.running(*HASTE) as controller:
        with cluster.refusing("sbatch", study.path, OVER_THE_LIMIT):
            wait_until(lambda: "Waiting for Slurm to take another job" in controller.said())
            assert "QOSMaxSubmitJobPerUserLimit" in status(study)
        with cluster.misbehaving("sbatch", study.path, accepted_unheard):
            for cancelled in range(3):
                [job] = wait_until(lambda: cluster.live_jobs(study.path, "train"))
                wait_until(lambda job=job: f"taking over Slurm job {job['JobId']}" in controller.said())
                if cancelled < 2:
                    cluster.ask("scancel", job["JobId"])
        assert f"waiting  Slurm job {job['JobId']}: JobHeld" in status(study)

        with cluster.refusing("squeue", study.path, f"slurm_load_jobs {TIMED_OUT}"):
            cluster.ask("scontrol", "release", job["JobId"])
            wait_until(lambda: states(cluster, study)[-1] == "COMPLETED")
            wait_until(lambda: "Waiting for Slurm to answer" in controller.said())
        with cluster.forgetting(study.path):
            controller.finish()
    assert states(cluster, study) == ["CANCELLED", "CANCELLED", "COMPLETED"]
    assert status(study).count(" done") == 2


@pytest.mark.parametrize(
    ("old", "new", "words", "setting"),
    [
        ("partition: work1", "partition: nope", "invalid partition specified: nope", "slurm_partition"),
        ("runtime: 240", "runtime: 9000", "PartitionTimeLimit", "runtime"),
    ],
)
def test_lasting_refusal_ends_the_study_with_slurms_words_and_the_setting(study, cluster, old, new, words, setting):
    study.edit("seeds: [0]", "seeds: [1]")
    study.edit(old, new, "slurm/config.yaml")
    command = [Path(sys.executable).with_name("sabal"), "run", *HASTE]
    done = subprocess.run(command, cwd=study.path, env=study.variables(), capture_output=True, text=True, check=False)
    assert done.returncode and words in done.stderr and f"Change {setting} in slurm/config.yaml" in done.stderr
    assert not cluster.live_jobs(study.path)


@pytest.mark.parametrize(("number", "sbatch"), [(signal.SIGINT, HOLD), (signal.SIGTERM, HANG)], ids=["held", "hanging"])
def test_signal_ends_the_controller_and_its_queued_job_even_while_sbatch_hangs(study, cluster, number, sbatch):
    study.edit("seeds: [0]", "seeds: [1]")
    with cluster.misbehaving("sbatch", study.path, sbatch), study.running(*PROFILE) as controller:
        wait_until(lambda: cluster.live_jobs(study.path, "train"))
        controller.process.send_signal(number)
        assert controller.process.wait(60)
    assert states(cluster, study) == ["CANCELLED"]


def test_one_training_job_serves_a_killed_controller_a_second_and_its_successor(study, cluster):
    unbroken = study.weights()
    brake = study.add_brake()
    brake.write_text("3")
    study.environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{study.environment['PATH']}"
    with study.running(*HASTE):
        job = training_job(cluster, study, brake)
    assert status(study).startswith("No controller is running.\nshoes/plain  running")

    def has_taken_over(count):
        logs = study.path.glob("sabal-controller-*.out")
        return sum(f"taking over Slurm job {job['JobId']}" in log.read_text() for log in logs) == count

    submit = ["sbatch", "--parsable", "--time=100", "slurm/controller.sbatch", *HASTE[2:]]
    second = subprocess.check_output(submit, cwd=study.path, env=study.variables(), text=True).strip()
    wait_until(lambda: has_taken_over(1))
    cluster.ask("scancel", "--batch", "--signal=USR1", second)  # as Slurm does before the time limit
    wait_until(lambda: has_taken_over(2))
    brake.unlink()
    wait_until(lambda: not cluster.live_jobs(study.path))
    controllers = [(each["JobState"], each["TimeLimit"]) for each in cluster.jobs(study.path, "")]
    assert controllers == [("COMPLETED", "01:40:00")] * 2
    assert states(cluster, study) == ["COMPLETED"] and study.weights() == unbroken


def test_next_controller_cancels_a_job_that_is_no_longer_wanted(study, cluster):
    study.edit("seeds: [0]", "seeds: [1]")
    with cluster.misbehaving("sbatch", study.path, HOLD), study.running(*HASTE):
        wait_until(lambda: cluster.live_jobs(study.path, "train"))
    study.edit("seeds: [1]", "seeds: [0]")
    assert "no longer needed" in study.run(*HASTE)
    assert states(cluster, study) == ["CANCELLED"]


def test_short_form_of_the_fault_benchmark(first_study):
    command = [sys.executable, PROJECT / "benchmarks/faults.py", first_study.image, "--faults", "9", "--studies", "1"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "9 faults" in done.stdout, done.stdout + done.stderr

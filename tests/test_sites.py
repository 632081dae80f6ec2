"""What differs between clusters and cannot be had on the tests' own: file systems, Slurm's versions and its words."""

import errno
import fcntl
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from local_cluster import OVER_THE_LIMIT, TIMED_OUT
from studies import BASE_CONFIG, run_here

from sabal.errors import SabalError
from sabal.files import write_json, write_text
from sabal.locks import Busy, acquire
from sabal.runtime import refusals
from sabal.runtime.attempts import Attempts, End
from sabal.runtime.executor import _end_in
from sabal.runtime.image import Image
from sabal.runtime.job_files import JobFiles
from sabal.stages import preprocess

FAILED = "sbatch: error: Batch job submission failed: "
UNNAMED_POLICY = OVER_THE_LIMIT.partition("\n")[2]


@pytest.mark.parametrize(
    "words",
    [
        OVER_THE_LIMIT,
        OVER_THE_LIMIT.replace("QOSMaxSubmitJobPerUserLimit", "AssocMaxSubmitJobLimit"),
        f"sbatch: {TIMED_OUT}",
        f"{FAILED}Unable to contact slurm controller (connect failure)",
        f"{FAILED}Resource temporarily unavailable",
    ],
)
def test_refusal_that_passes(words):
    assert refusals.will_pass(words, has_jobs=False)


@pytest.mark.parametrize(
    ("words", "setting"),
    [
        (f"{FAILED}Invalid account or account/partition combination specified", "slurm_account"),
        (f"{FAILED}Requested time limit is invalid (missing or exceeds some limit)", "runtime"),
        (f"sbatch: error: QOSMaxWallDurationPerJobLimit\n{UNNAMED_POLICY}", "runtime"),
        (f"sbatch: error: QOSMaxGRESPerJob\n{UNNAMED_POLICY}", "gpu_model, gpu or mem_mb"),
        (f"{FAILED}Requested node configuration is not available", "gpu_model, gpu or mem_mb"),
        (f"sbatch: error: Memory specification can not be satisfied\n{FAILED}", "mem_mb"),
        (f"{FAILED}Invalid qos specification", "slurm_qos"),
    ],
)
def test_refusal_that_lasts_names_its_setting(words, setting):
    assert not refusals.will_pass(words, has_jobs=True)
    assert f"Change {setting} in" in refusals.explained("train", words)


def test_policy_without_a_name_is_waited_out_only_while_the_user_has_jobs():
    assert refusals.will_pass(UNNAMED_POLICY, has_jobs=True) and not refusals.will_pass(UNNAMED_POLICY, has_jobs=False)


@pytest.mark.parametrize("prefix", ["slurmstepd-n1: error: ", "[2025-06-01T10:00:00.123] error: "])
@pytest.mark.parametrize(
    ("cause", "end"), [(" DUE TO TIME LIMIT", End.TIME_LIMIT), (" DUE TO PREEMPTION", End.INTERRUPTED)]
)
def test_forgotten_jobs_end_is_read_from_the_log_of_any_slurm(tmp_path, prefix, cause, end):
    (tmp_path / "log").write_text(f"{prefix}*** JOB 7 ON n1 CANCELLED AT 2025-06-01T10:00:00{cause} ***\n")
    assert _end_in(tmp_path / "log") == end


def test_only_deaths_at_the_same_point_count_against_work(tmp_path):
    attempts = Attempts(tmp_path / "attempts")
    for progress, end in [*[(0, End.INTERRUPTED)] * 5, *[(step, End.TIME_LIMIT) for step in (0, 1, 2, 3, 3)]]:
        attempts.start("run", progress)
        attempts.end(end)
    with pytest.raises(SabalError, match=r"reached its time limit twice.*Raise runtime"):
        attempts.start("run", 3)


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_file_system_without_locks_still_keeps_a_second_process_out(tmp_path, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", refuse)
    with acquire(tmp_path / "lock"), pytest.raises(Busy, match=f"process {os.getpid()}"):
        acquire(tmp_path / "lock")
    with subprocess.Popen(["true"]) as dead:
        write_json(tmp_path / "lock.holder", {"host": os.uname().nodename, "process": dead.pid, "job": None})
    with acquire(tmp_path / "lock"):
        assert run_here(tmp_path, BASE_CONFIG).weights()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_file_is_still_mapped_when_its_folder_is_removed_which_nfs_would_refuse(tmp_path, monkeypatch):
    real, still_mapped = preprocess.scratch_folder, []

    @contextmanager
    def watched(parent):
        with real(parent) as folder:
            yield folder
            names = {file.name for file in folder.iterdir()} - {"images.npy"}
            still_mapped.append(any(f"{folder.name}/{name}" in Path("/proc/self/maps").read_text() for name in names))

    monkeypatch.setattr(preprocess, "scratch_folder", watched)
    images = np.random.default_rng(0).integers(0, 255, (40, 8, 8), np.uint8)
    np.savez_compressed(tmp_path / "set.npz", images=images, labels=np.arange(40) % 2)
    run_here(tmp_path, "datasets: {d: {source: set.npz}}\nexperiments: {e: {recipe: mlp, epochs: 1}}")
    assert still_mapped and not any(still_mapped)


def test_job_in_the_image_finds_the_users_hub_login_though_its_home_is_another(tmp_path, monkeypatch):
    write_text(tmp_path / "home/.cache/huggingface/token", "hf_example")
    for name in ("HF_HOME", "HF_TOKEN", "HF_TOKEN_PATH", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    command = JobFiles(tmp_path, tmp_path, "cpu", None).command("download", Image("", tmp_path, tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    question = [sys.executable, "-c", "import huggingface_hub; print(huggingface_hub.get_token())"]
    assert subprocess.check_output([*command[: command.index("python")], *question], text=True) == "hf_example\n"

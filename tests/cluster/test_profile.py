"""`snakemake --profile slurm`, on real Slurm and in the image that the project's own definition builds."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import timm
from installed import InstalledStudy
from local_cluster import HASTE, wait_until
from manual import readme_commands, tutorial_commands
from sources import named, write
from studies import BASE_CONFIG, StudyFolder, read_csv
from tasks import DATASETS, HEADLINES, write_leaves

from sabal.files import file_sha256, read_json
from sabal.project import PROJECT

pytestmark = pytest.mark.cluster


def check(study, *options):
    command = [Path(sys.executable).with_name("sabal"), "check", *options]
    done = subprocess.run(command, cwd=study.path, env=study.variables(), capture_output=True, text=True, check=False)
    assert not done.stderr and done.returncode == ("FAIL" in done.stdout)
    return done.stdout


def test_profile_runs_every_stage_as_a_job_in_the_image(first_study):
    jobs = {job["rule"]: job for job in first_study.jobs}
    assert [job["rule"] for job in first_study.jobs] == [
        "image",
        "download",
        "preprocess",
        "train",
        "evaluate",
        "report",
    ]
    assert {(job["JobState"], job["Partition"]) for job in jobs.values()} == {("COMPLETED", "work1")}
    requests = {
        rule: (job["CPUs/Task"], job["MinMemoryNode"], job["TimeLimit"], job.get("TresPerJob"))
        for rule, job in jobs.items()
    }
    assert requests == {
        "image": ("4", "16000M", "01:30:00", None),
        "download": ("1", "1000M", "02:00:00", None),
        "preprocess": ("4", "1041M", "04:00:00", None),
        "train": ("8", "6004M", "04:00:00", "gres:gpu:a100:1"),
        "evaluate": ("8", "6004M", "02:00:00", None),
        "report": ("1", "4000M", "00:30:00", None),
    }

    assert jobs["train"]["NumNodes"] == "1" and "--nodes=1" in first_study.output
    build_log = next(first_study.path.glob("results/logs/image-*.log")).read_text()
    assert "pip unpacks in /opt/" in build_log

    image = file_sha256(first_study.image)
    for row in first_study.summary():
        [training] = read_json(first_study.path / row["run_dir"] / "run.json")["allocations"]
        evaluation = read_json(first_study.path / row["run_dir"] / "evaluation.json")["allocation"]
        for rule, place in (("train", training), ("evaluate", evaluation)):
            assert (place["job"], place["node"], place["image"]) == (jobs[rule]["JobId"], jobs[rule]["NodeList"], image)
            assert place["torch_from"].startswith("/opt/sabal/venv/")
    page = (first_study.path / "results/report.html").read_text(encoding="utf-8")
    assert f"Slurm job {jobs['train']['JobId']} on n1" in page and image[:16] in page


def test_job_that_cannot_use_its_gpu_fails_at_once_and_is_not_resubmitted(study, cluster):
    del study.environment["SABAL_DEVICE"]
    study.edit("seeds: [0]", "seeds: [0, 1]")
    output = study.run(*HASTE, succeeds=False)
    assert re.search(
        r"(?s)Failed: [^\n]*seed-1: the GPU cannot be used.*card and driver.*built for CUDA.*device: cpu", output
    )
    assert [(job["rule"], job["TresPerJob"]) for job in cluster.jobs(study.path) if "TresPerJob" in job] == [
        ("train", "gres:gpu:1")
    ]
    assert set(study.weights()) == {("plain", 0), ("quick", 0)}
    assert re.search(r"FAIL  GPU job: the GPU cannot be used", check(study, "--gpu-job"))


def test_queued_job_keeps_its_plan_through_edits_and_its_controllers_death(study, cluster):
    original, profile = study.weights(), (study.path / "slurm/config.yaml").read_text()
    StudyFolder.create(study.path, BASE_CONFIG, as_clone=True)
    (study.path / "slurm/config.yaml").write_text(profile)
    shutil.rmtree(study.path / study.summary()[0]["run_dir"])
    study.edit("    runtime: 240", "    runtime: 240\n    slurm_extra: \"'--hold'\"", "slurm/config.yaml")
    with study.running(*HASTE, "--configfile", "config.yaml") as controller:
        [job] = wait_until(lambda: cluster.jobs(study.path, "train"))
        assert "already being run by process" in study.run(*HASTE, succeeds=False)
        controller.process.kill()

    edited = [study.path / "config.yaml", *study.path.glob("src/sabal/**/*.py"), *study.path.glob("scripts/*.py")]
    saved = {file: file.read_bytes() for file in edited}
    for file in edited:
        file.write_text("half: [of an edit")
    cluster.ask("scontrol", "release", job["JobId"])
    wait_until(lambda: cluster.jobs(study.path, "train")[0]["JobState"] not in ("PENDING", "RUNNING", "COMPLETING"))
    for file, content in saved.items():
        file.write_bytes(content)

    # The way out for a login node without Apptainer: the line that sabal shows, as it shows it.
    bare = study.path / "bare"
    bare.mkdir()
    programs = {
        file.name: file for folder in reversed(os.get_exec_path(study.environment)) for file in Path(folder).glob("*")
    }
    for name in programs.keys() - {"apptainer", "singularity"}:
        (bare / name).symlink_to(programs[name])
    full, study.environment["PATH"] = study.environment["PATH"], str(bare)
    line = f"sbatch slurm/controller.sbatch {' '.join(HASTE[2:])}"
    assert line in study.run(*HASTE, succeeds=False)
    study.environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{full}"
    subprocess.run(
        line.replace("sbatch ", "sbatch --wait ", 1).split(), cwd=study.path, env=study.variables(), check=True
    )
    assert "2 runs: 2 cached" in next(study.path.glob("sabal-controller-*.out")).read_text()
    assert study.weights() == original and len(cluster.jobs(study.path, "train")) == 1


def test_installed_study_runs_a_grid_on_images_code_and_weights_wherever_they_lie(study, cluster, installed, tmp_path):
    write(tmp_path / "lab/photos", named("cat"))
    write(tmp_path / "archive", named("dog"))
    (tmp_path / "lab/photos/dog").symlink_to(tmp_path / "archive/dog")
    shutil.copytree(PROJECT / "examples/own-model", tmp_path / "code")
    shutil.copy(study.path / study.summary()[1]["run_dir"] / "model.safetensors", tmp_path / "lab")
    InstalledStudy(tmp_path, installed).shell("sabal init new")
    environment, study = study.environment, InstalledStudy(tmp_path / "new", installed)
    study.environment = environment
    study.edit("set-resources:", "set-threads: {train: 1, evaluate: 1}\nset-resources:", "slurm/config.yaml")
    study.edit("checks: 10", "checks: 2", "slurm/config.yaml")
    (study.path / "config.yaml").write_text(
        "datasets: {pets: {source: ../lab/photos, size: 28}, shoes: {source: fashion-sample, classes: [Bag, Coat]}}\n"
        "experiments:\n"
        "  mine: {dataset: pets, recipe: mlp, model: '../code/my_net.py:Net', grid: {lr: [0.001, 0.01]}, folds: 2}\n"
        "  again: {dataset: shoes, recipe: probe, model: fast, weights: ../lab/model.safetensors, epochs: 1}\n"
        "predict: {survey: {source: ../lab/photos, experiment: mine}}\n"
    )
    output = study.shell(readme_commands()["cluster"])
    assert f"train: Slurm job {cluster.jobs(study.path, 'train')[1]['JobId']}" in output and "DAG" not in output
    assert len(study.summary()) == 6 and len(cluster.jobs(study.path, "predict")) == 1
    assert [
        row["file"] for row in read_csv(study.path / "results/predictions/survey.csv") if row["predicted"]
    ] == named("cat", "dog")


def test_auto_fetches_its_weights_once_and_ends_as_one_model(study, cluster, server):
    weights = safetensors.torch.save(timm.create_model("vit_small_patch14_dinov2", num_classes=0).state_dict())
    server.answer = lambda request: request.reply(weights)
    write(study.path / "photos", named("cat", "dog"))
    config = {"datasets": {"d": {"source": "photos"}}, "experiments": {"best": {"recipe": "auto", "size": 14}}}
    (study.path / "config.yaml").write_text(json.dumps(config | {"mirror": server.url}))
    study.run(*HASTE)
    assert server.requested == ["/timm/vit_small_patch14_dinov2.lvd142m/model.safetensors"]
    assert [row["role"] for row in study.summary()] == ["final", "trial", "trial"]
    assert (study.path / "results/splits/d.csv").exists() and len(cluster.jobs(study.path, "train")) == 1


def test_tutorials_commands_run_all_three_tasks_as_a_laptop_does(study, cluster, installed, three_tasks_original):
    here = InstalledStudy(write_leaves(study.path), installed)
    here.environment = study.environment
    (here.path / "config.yaml").write_text(DATASETS + "experiments: {quick: {recipe: fast, epochs: 8, batch_size: 16}}")
    here.shell(tutorial_commands()["cluster"].replace(".sbatch", f".sbatch {' '.join(HASTE[2:])}"))
    wait_until(
        lambda: "single-label" in (here.path / "results/summary.csv").read_text() and not cluster.live_jobs(here.path)
    )
    expected = {row["dataset"]: row for row in three_tasks_original.summary() if row["experiment"] == "quick"}
    assert [row["dataset"] for row in here.summary()] == list(expected) and here.shell("sabal status").count(
        "done"
    ) == 3
    for row in here.summary():
        score = f"test_{HEADLINES[row['dataset']]}"
        assert float(row[score]) == pytest.approx(float(expected[row["dataset"]][score]), rel=0.2)


def test_32_seeds_share_jobs_and_a_33rd_trains_alone_on_two_ranks(study, cluster):
    original = study.weights()
    study.edit("  quick: {recipe: fast, epochs: 1, batch_size: 32}\n", "")
    study.edit("seeds: [0]", f"seeds: {list(range(32))}")
    shutil.rmtree(study.path / "results")
    study.run(*HASTE)
    jobs, models = len(cluster.jobs(study.path, "train")), study.models()
    assert jobs <= 4 and len(set(study.weights().values())) == 32
    assert study.weights()["plain", 0] == original["plain", 0]

    study.edit("31]", "31, 32]")
    study.edit("    runtime: 240", "    gpu: 2\n    runtime: 240", "slurm/config.yaml")
    assert "33 runs: 32 cached, 1 new" in study.run(*HASTE)
    [job] = cluster.jobs(study.path, "train")[jobs:]
    [place] = read_json(study.path / study.summary()[-1]["run_dir"] / "run.json")["allocations"]
    assert (job["TresPerJob"], place["ranks"], place["job"]) == ("gres:gpu:2", 2, job["JobId"])
    assert models < study.models()


def test_two_failures_before_the_script_starts_end_the_tries(study, cluster):
    (study.path / "broken.sif").write_bytes(bytes(4096))
    study.environment["SABAL_IMAGE"] = "broken.sif"
    study.edit("seeds: [0]", "seeds: [1]")
    output = study.run(*HASTE, succeeds=False)
    assert "failed twice before it could start" in output and "image format not recognized" in output
    assert [job["JobState"] for job in cluster.jobs(study.path, "train")] == ["FAILED", "FAILED"]


def test_image_that_cannot_be_pulled_is_tried_once_and_the_cause_shown(study, cluster, server):
    server.answer = lambda request: request.reply(b"", 404)
    study.environment["SABAL_IMAGE"] = f"docker://127.0.0.1:{server.server_port}/lab/sabal:1"
    study.edit("seeds: [0]", "seeds: [1]")
    output = study.run(*HASTE, succeeds=False)
    assert "FATAL" in output and "A prebuilt image" in output
    assert [job["rule"] for job in cluster.jobs(study.path)] == ["image"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("jobs: 50", "jobs: 5", "ok    submission"),
        (
            "partition: work1",
            "partition: work2",
            'FAIL  partition: slurm/config.yaml: slurm_partition "work2" is unknown; did you mean "work1"?',
        ),
        ("# gpu_model: a100", "gpu_model: h200", 'work1 has no gpu_model "h200"; did you mean "h100"?'),
        ("# gpu_model: a100", "gpu_model: a100-80gb", "for a name with a hyphen, use constraint"),
        ("runtime: 240", "runtime: 4d", "runtime is 5760 minutes and work1 allows 4320"),
        ("# mem_mb: 32000", "gpu: 9", "FAIL  submission: sbatch failed"),
    ],
)
def test_check_compares_the_profile_with_the_cluster(finished, cluster, old, new, expected):
    finished.environment = cluster.environment
    finished.edit(old, new, "slurm/config.yaml")
    assert expected in check(finished)

"""`sabal clean`, and studies that an earlier release stored."""

import re
import shutil
import tarfile
from pathlib import Path

import pytest
from sources import named, write
from studies import read_csv, run_here, sabal

import sabal as interface
from sabal.project import PROJECT
from sabal.records.evaluations import Evaluation
from sabal.records.runs import RunRecord
from sabal.records.storage import read_record
from sabal.runtime.study_lock import lock_study

ONE = "datasets: {d: {source: photos}}\nexperiments:\n  e: {recipe: mlp, epochs: 1}\n"
CONFIG = """\
datasets: {d: {source: photos}}
experiments:
  a: {recipe: mlp, epochs: 1, grid: {lr: [0.01, 0.02]}, folds: 2}
  b: {recipe: mlp, epochs: 2, model: 'own-model/my_net.py:Net'}
predict: {p: {source: photos, experiment: a}}
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path("photos"), named("x", "y"))


def files_in(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and ".lock" not in path.name)
    return {path: path.read_bytes() for path in files}


def test_clean_deletes_only_what_no_config_uses_and_only_when_told(tmp_path):
    shutil.copytree(PROJECT / "examples/own-model", "own-model")
    Path("old.yaml").write_text(old := CONFIG.replace("epochs: 2", "epochs: 3"))
    unused = Path(run_here(tmp_path, old).summary()[-1]["run_dir"])
    study = run_here(tmp_path, CONFIG)
    write(Path("results"), {"runs/notes.txt": b"mine", "runs/best-so-far/model.safetensors": b"mine"})
    before = files_in(".")

    assert "runs:" not in sabal("clean", "--configfile", "config.yaml", "--configfile", "old.yaml")
    assert re.search(f"runs: 1,.*\n  {unused} .* d/b, .*epochs=3.*test accuracy", sabal("clean"))
    with lock_study():
        assert "already being run" in sabal("clean", "--delete", succeeds=False)
    assert files_in(".") == before
    sabal("clean", "--delete")
    gone = {unused if path.is_relative_to(unused) else path.parts[:2] for path in before.keys() - files_in(".").keys()}
    assert gone == {unused, (".sabal", "jobs"), ("results", "reports")}
    assert "nothing to delete" in sabal("clean") and not run_here(tmp_path).stages

    models = study.models()
    write(Path("photos"), ["x/new.png"])
    assert "cannot tell which runs" in sabal("clean", "--delete") and study.models() == models


def test_clean_keeps_the_models_that_the_report_shows_whatever_options_made_them(tmp_path):
    study = run_here(tmp_path, ONE, overrides={"seeds": [1, 2]})
    models = study.models()
    sabal("clean", "--delete")
    assert study.models() == models and "photos/x/0.png," in sabal("predict", "e", "photos/x/0.png")


def test_clean_keeps_a_model_that_an_experiment_starts_from(tmp_path):
    model = Path(run_here(tmp_path, ONE).summary()[0]["run_dir"], "model.safetensors")
    run_here(tmp_path, ONE.replace("epochs: 1", f"epochs: 2, weights: {model}"))
    sabal("clean", "--delete")
    assert model.exists() and not run_here(tmp_path).stages


def test_clean_keeps_an_experiments_last_model_until_it_has_another(tmp_path):
    model = Path(run_here(tmp_path, ONE).summary()[0]["run_dir"], "model.safetensors")
    run_here(tmp_path, ONE.replace("epochs: 1", "optimizer: sgd, lr: 1e30"), succeeds=False)
    for _ in range(2):
        sabal("clean", "--delete")
        assert model.exists()
    run_here(tmp_path, ONE.replace("epochs: 1", "epochs: 2"))
    sabal("clean", "--delete")
    assert not model.exists()


@pytest.mark.parametrize("archive", sorted(PROJECT.glob("tests/stored/study-*.tar.xz")), ids=lambda file: file.name)
def test_study_of_an_earlier_release_opens_whole_and_is_kept(tmp_path, monkeypatch, archive):
    with tarfile.open(archive) as stored:
        stored.extractall("study", filter="data")
    monkeypatch.chdir("study")
    rows, runs = read_csv("results/summary.csv"), files_in("results/runs")
    assert {row["role"] for row in rows} == {"final", "trial"}
    for row in rows:
        record = read_record(RunRecord, Path(row["run_dir"], "run.json"))
        evaluation = read_record(Evaluation, Path(row["run_dir"], "evaluation.json"))
        assert (str(record.identity.seed), evaluation.weights_sha256) == (row["seed"], row["weights_sha256"])
        if row["role"] == "final":
            assert evaluation.test.accuracy == float(row["test_accuracy"])
            expected = read_csv(Path(row["run_dir"], "predictions.csv"))
            model = interface.load(row["experiment"], trust_code=True)
            found = list(model.predict([f"photos/{each['file']}" for each in expected]))
            assert [each.predicted for each in found] == [each["predicted"] for each in expected]
            confidences = [float(each["confidence"]) for each in expected]
            assert [each.confidence for each in found] == pytest.approx(confidences, abs=1e-4)

    sabal("clean", "--delete")
    assert files_in("results/runs") == runs and read_csv("results/summary.csv") == rows
    run_here(tmp_path / "study")
    assert f"Kept: {len(rows)} runs of an earlier sabal" in sabal("clean", "--delete")
    assert files_in("results/runs").items() > runs.items()
    sabal("clean", "--delete", "--earlier-versions")
    assert not files_in("results/runs").keys() & runs.keys() and not run_here(tmp_path / "study").stages

"""A study of the user's own images and code, through Snakemake and the `sabal` command."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from sources import encoded, named, pixels_for, write
from studies import StudyFolder, once_for_all_workers, read_csv, rules_run

import sabal
from sabal.planning.shards import cut
from sabal.project import PROJECT

CLASSES = ("=1+1", "$(touch x) {a}", "<b>")
CONFIG = """\
datasets:
  pets: {source: my photos, size: [70, 90], flip: true}
experiments:
  quick: {recipe: fast, epochs: 6, batch_size: 16, flip: true, average_flips: true}
  mine:
    recipe: mlp
    model: code/my_net.py:Net
    model_args: {depth: 1}
    loss: code/my_loss.py:FocalLoss
    loss_args: {gamma: 1e0}
predict:
  survey: {source: unlabelled, experiment: quick}
"""


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    def make(folder):
        study = StudyFolder.create(folder / "study", CONFIG)
        study.environment["XDG_STATE_HOME"] = str(folder / "state")
        photos = {
            name.replace("png", "jpg"): encoded(pixels_for(name, (150, 200, 3)), "jpeg")
            for name in named(*CLASSES, count=14)
        }
        write(study.path / "my photos", photos | {"<b>/cut.jpg": b"\xff\xd8"})
        shutil.copytree(study.path / "my photos", study.path / "unlabelled")
        shutil.copytree(PROJECT / "examples/own-model", study.path / "code")
        study.edit("from torch", "import settings\nfrom torch", "code/my_net.py")
        (study.path / "code/settings.py").write_text("A = 1\n")
        (folder / "output").write_text(study.run())

    folder = once_for_all_workers(tmp_path_factory, "own", make)
    study = StudyFolder(folder / "study")
    study.environment["XDG_STATE_HOME"] = str(folder / "state")
    return study


@pytest.fixture
def study(original, tmp_path):
    return StudyFolder(shutil.copytree(original.path, tmp_path / "copy", symlinks=True))


def command(study, *arguments, cwd=None):
    line = [Path(sys.executable).with_name("sabal"), *arguments]
    return subprocess.run(
        line, cwd=cwd or study.path, env=study.variables(), capture_output=True, text=True, check=False
    )


def test_left_out_file_is_named_in_the_terminal_and_the_report(original):
    assert "<b>/cut.jpg" in (original.path.parent / "output").read_text()
    assert "&lt;b&gt;/cut.jpg" in (original.path / "results/report.html").read_text(encoding="utf-8")
    assert not list(original.path.rglob("x"))


@pytest.mark.parametrize("experiment", ["quick", "mine"])
def test_predict_and_onnx_agree_with_the_evaluation_after_the_model_is_copied_away(original, tmp_path, experiment):
    [run] = [original.path / row["run_dir"] for row in original.summary() if row["experiment"] == experiment]
    expected = read_csv(run / "predictions.csv")
    files = [original.path / "my photos" / row["file"].removeprefix("'") for row in expected]
    confidences = [float(row["confidence"]) for row in expected]
    shutil.copy(run / "model.safetensors", tmp_path)

    found = list(
        csv.DictReader(command(original, "predict", "model.safetensors", *files, cwd=tmp_path).stdout.splitlines())
    )
    assert [row["predicted"] for row in found] == [row["predicted"] for row in expected]
    assert [float(row["confidence"]) for row in found] == pytest.approx(confidences, abs=1e-5)

    exported = command(original, "export", experiment, tmp_path / "m.onnx")
    assert (exported.returncode, exported.stderr) == (0, "")
    assert str(original.path.parent).encode() not in (tmp_path / "m.onnx").read_bytes()
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    model = sabal.load(run, trust_code=True)
    [shares] = session.run(None, {"images": np.array([model.prepare(file) for file in files])})
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    assert [classes[best] for best in shares.argmax(1)] == [row["predicted"].removeprefix("'") for row in expected]
    assert shares.max(1) == pytest.approx(confidences, abs=1e-4)


def test_command_gives_each_unreadable_file_a_row_and_each_mistake_one_line(original):
    done = command(original, "predict", "quick", "unlabelled")
    assert done.returncode == 1 and "unlabelled/<b>/cut.jpg,,,\n" in done.stdout and len(done.stdout.splitlines()) == 44
    assert command(original, "predict", "quik", "unlabelled").stderr.endswith('did you mean "quick"?\n')
    assert (
        command(original, "predict", "config.yaml", "unlabelled").stderr
        == "config.yaml is not a sabal model, or is damaged\n"
    )


def test_collection_has_every_probability_and_a_row_for_an_unreadable_file(original):
    rows = {row["file"]: row for row in read_csv(original.path / "results/predictions/survey.csv")}
    assert len(rows) == 43 and rows["<b>/cut.jpg"]["predicted"] == "" != rows["<b>/cut.jpg"]["note"]
    for expected in read_csv(original.path / original.summary()[0]["run_dir"] / "predictions.csv"):
        row = rows[expected["file"]]
        assert row["predicted"] == expected["predicted"]
        assert sum(float(row[f"p({name})"]) for name in CLASSES) == pytest.approx(1, abs=1e-5)


def test_new_file_changes_one_shard_of_many():
    files = dict.fromkeys((f"{number:06}.jpg" for number in range(0, 40_000, 2)), (1, 2, 3))
    before, after = cut(files), cut(dict(sorted((files | {"000101.jpg": (1, 2, 3)}).items())))
    assert len(before) > 10 and [name for shard in before for name in shard] == list(files)
    assert sum(shard not in after for shard in before) == 1


def test_copy_of_the_study_trains_nothing(study):
    models = study.models()
    assert rules_run(study.run()) == {"preprocess", "predict", "report", "all"}  # the copy's files have new times
    assert rules_run(study.run()) == {"all"} and study.models() == models


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            " size:",
            " classes: [<b>, <bb>], size:",
            'config.yaml:2: datasets.pets.classes: unknown class "<bb>"; did you mean "<b>"?',
        ),
        (
            "fast, epochs: 6",
            "fashion-binary",
            "config.yaml:4: experiments.quick.recipe: a binary loss needs two classes",
        ),
        (
            "recipe: fast",
            "recipe: finetune, model: resnet81",
            'config.yaml:4: experiments.quick.model: unknown model "resnet81"',
        ),
    ],
)
def test_mistake_that_needs_the_data_is_found_before_any_training(study, old, new, message):
    study.edit(old, new)
    study.edit("predict:", "seeds: [5]\npredict:")
    output = study.run(succeeds=False)
    assert message in output and "train" not in rules_run(output) and "Traceback" not in output

"""What a study leaves behind, and what it says when a part of it fails."""

import hashlib
import subprocess
import sys

import numpy as np
import pytest
from studies import read_csv, rules_run
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer

from sabal.files import read_json


def test_summary_manifest_and_predictions_agree(finished_original):
    study = finished_original.path
    plain, quick = finished_original.summary()
    assert (plain["val_accuracy"], plain["fold"]) == ("", "") and float(quick["val_accuracy"]) > 0.7
    manifest = read_csv(study / plain["data_dir"] / "manifest.csv")
    assert np.load(study / plain["data_dir"] / "images.npy").shape == (len(manifest), 28, 28, 1)
    tested = [(row["file"], row["label"]) for row in manifest if row["split"] == "test"]
    for run in (plain, quick):
        predictions = read_csv(study / run["run_dir"] / "predictions.csv")
        assert [(row["file"], row["label"]) for row in predictions] == tested
        accuracy = np.mean([row["label"] == row["predicted"] for row in predictions])
        assert float(run["test_accuracy"]) == pytest.approx(accuracy)
        model = (study / run["run_dir"] / "model.safetensors").read_bytes()
        assert run["weights_sha256"] == hashlib.sha256(model).hexdigest()
    assert read_json(study / plain["run_dir"] / "run.json")["train_images"] == 3 * 650


def test_tensorboard_and_the_log_have_the_curves(finished_original):
    run = finished_original.path / finished_original.summary()[1]["run_dir"]
    scores = read_json(run / "run.json")["epochs"][0]
    curves = EventMultiplexer().AddRunsFromDirectory(str(finished_original.path / "results/tensorboard")).Reload()
    assert set(curves.Runs()) == {"shoes/plain/seed-0", "shoes/quick/seed-0"}
    for tag in ("loss/train", "loss/val", "accuracy/train", "accuracy/val"):
        [point] = curves.Scalars("shoes/quick/seed-0", tag)
        assert point.value == pytest.approx(scores["_".join(reversed(tag.split("/")))])
    log = (run / "train.log").read_text()
    assert f"val loss {scores['val_loss']:.4f}, accuracy {scores['val_accuracy']:.2%}" in log
    assert "\r" not in log + finished_original.first_output


def test_config_mistake_is_one_line_and_starts_nothing(finished):
    finished.edit("mlp, epochs", "mlp, epoch")
    output = finished.run(succeeds=False)
    assert 'config.yaml:4: experiments.plain.epoch: unknown setting; did you mean "epochs"?' in output
    assert "Traceback" not in output and not rules_run(output)


def test_failed_experiment_and_dataset_stop_no_other(finished, server):
    server.answer = lambda request: request.reply(b"", 404)
    finished.edit(
        "experiments:", "  digits: {source: mnist}\nexperiments:\n  wild: {recipe: mlp, optimizer: sgd, lr: 1e30}"
    )
    finished.edit("seeds: [0]", f"seeds: [0, 1]\nmirror: {server.url.replace('//', '//me:hunter2@')}")
    output = finished.run(succeeds=False)
    page = (finished.path / "results/report.html").read_text(encoding="utf-8")
    for text in (output, page):
        assert "shoes/wild/seed-1: the loss stopped being finite in epoch 1" in text
        assert "dataset digits: no place had the file" in text and "HTTP 404" in text
        assert "Traceback" not in text and "hunter2" not in text
    assert server.requested == ["/mnist/train-images-idx3-ubyte.gz"]
    assert set(finished.weights()) == {("plain", 0), ("plain", 1), ("quick", 0), ("quick", 1)}


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("sabal.runtime.controller, sabal.cli.check, sabal.cli.clean", {"torch", "numpy"}),
        ("sabal.stages.publish", {"pydantic", "numpy"}),
        ("sabal.stages.download, sabal.stages.preprocess, sabal.stages.report", {"torch", "snakemake"}),
    ],
)
def test_stage_imports_only_what_it_uses(modules, unwanted):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True)
    assert "sabal" in loaded.split() and not unwanted & set(loaded.split())

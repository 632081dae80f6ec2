"""The recipe `auto`, with tiny networks in the place of those that it names."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from sources import encoded, photographs, write
from studies import read_csv, run_here
from studies import sabal as command

import sabal
from sabal.config import auto
from sabal.config.recipes import DatasetFacts
from sabal.errors import Interrupted
from sabal.files import read_json
from sabal.models.blending import best_blend

TINY = {"depth": 4, "embed_dim": 24, "num_heads": 2}


def config(effort="medium", **more):
    experiments = {"best": {"recipe": "auto", "effort": effort, "size": 42} | more}
    return json.dumps({"datasets": {"d": {"source": "photos"}}, "experiments": experiments, "mirror": "mirror"})


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Three classes that differ in colour, though not always, and a mirror with random weights."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sabal.config.recipes._LENGTH_OF_TOP_BLOCKS", (30, 2, 15))
    monkeypatch.setitem(sabal.config.recipes._LENGTHS, "finetune", (4, 1, 1))
    monkeypatch.setitem(auto._FROM_SCRATCH, "medium", 0)
    create = timm.create_model
    tiny = {
        "vit": TINY,
        "res": {"layers": (1, 1, 1, 1), "channels": (8, 8, 8, 8)},
        "con": {"depths": (1, 1, 1, 1), "dims": (8, 8, 8, 8), "patch_size": 2},
    }
    monkeypatch.setattr(timm, "create_model", lambda name, **options: create(name, **options | tiny[name[:3]]))
    torch.manual_seed(0)
    for name in (auto._SMALL, auto._BASE, "convnext_tiny.fb_in22k", "resnet18.a1_in1k"):
        weights = safetensors.torch.save(timm.create_model(name, num_classes=0).state_dict())
        write(tmp_path / "mirror/timm" / name, {"model.safetensors": weights})
    images = photographs(90, (72, 72, 3)) // 2
    for number, image in enumerate(images):
        image[..., number % 3] += 30
    splits = ["train"] * 4 + ["val", "test"]
    write(tmp_path / "photos", {f"{splits[n // 3 % 6]}/{'abc'[n % 3]}/{n}.png": encoded(images[n]) for n in range(90)})
    return tmp_path


def final(study):
    [row] = [row for row in study.summary() if row["role"] == "final"]
    return row


def test_raising_the_effort_reuses_runs_and_no_candidate_sees_a_test_image(here, capsys):
    low = run_here(here, config("low"))
    assert len(low.summary()) == 1 and float(final(low)["test_accuracy"]) > 0.7
    before = low.models()
    for effort, said in (("medium", "3 runs: 1 cached, 2 new"), ("high", "8 runs: 3 cached, 5 new")):
        study = run_here(here, config(effort))
        assert said in capsys.readouterr().err and before < (before := study.models())
    tried = [row for row in study.summary() if row["role"] == "trial"]
    assert len(tried) == 8 and not any(row["test_accuracy"] for row in tried)
    assert len({tuple(np.load(Path(row["run_dir"], "probabilities.npz"))["val_rows"]) for row in tried}) == 1
    assert [read_json(Path(row["run_dir"], "run.json"))["train_images"] for row in tried[2:6]] == [60, 40, 40, 40]
    page = (here / "results/report.html").read_text("utf-8")
    assert "what auto tried" in page and "fine-tuned ConvNeXt-T" in page
    assert not run_here(here).stages
    command("clean", "--delete")
    assert not run_here(here).stages


def test_average_is_one_file_that_predicts_and_exports_as_it_was_scored(here, monkeypatch):
    monkeypatch.setattr(
        "sabal.stages.finish.best_blend", lambda *given: best_blend(*given)._replace(shares=[0.125, 0.375, 0.5])
    )
    row = final(run_here(here, config()))
    shutil.copy(here / "results/models/d/best/model.safetensors", here / "kept.safetensors")
    tested = read_csv(Path(row["run_dir"], "predictions.csv"))
    for folder in ("results", "cache", "mirror"):
        shutil.rmtree(folder)
    model, files = sabal.load("kept.safetensors"), [f"photos/{each['file']}" for each in tested]
    confidences = [float(each["confidence"]) for each in tested]
    assert model.classifier.shares == [0.375, 0.125, 0.5]  # DINOv2 leads, for its features
    assert [each.confidence for each in model.predict(files)] == pytest.approx(confidences, abs=1e-5)
    command("export", "kept.safetensors", "kept.onnx")
    images = np.stack([model.prepare(file) for file in files])
    [found] = onnxruntime.InferenceSession("kept.onnx").run(None, {"images": images})
    assert found.max(1) == pytest.approx(confidences, abs=1e-3)


def test_test_labels_change_no_weight_and_no_choice(here):
    first = final(run_here(here, config()))
    for old, new in (("a", "x"), ("b", "a"), ("x", "b")):
        (here / "photos/test" / old).rename(here / "photos/test" / new)
    for folder in ("results", "cache"):
        shutil.rmtree(folder)
    second = final(run_here(here))
    assert second["weights_sha256"] == first["weights_sha256"] and second["test_accuracy"] != first["test_accuracy"]


@pytest.mark.parametrize(
    ("task", "score", "least"), [("multi-label", "test_mean_ap", 0.7), ("regression", "test_r2", 0.3)]
)
def test_it_serves_the_other_tasks(here, task, score, least):
    files = [file.relative_to(here / "photos") for file in sorted(here.glob("photos/*/*/*"))]
    cells = {"multi-label": {"a": "x", "b": "x|y", "c": ""}, "regression": {"a": "1,5", "b": "2,5", "c": "7"}}[task]
    (here / "labels.csv").write_text("file;label\n" + "".join(f"{file};{cells[file.parent.name]}\n" for file in files))
    study = run_here(here, config().replace('"photos"', f'"photos", "task": "{task}", "labels": "labels.csv"'))
    assert len(study.summary()) == 4 and float(final(study)[score]) > least


def test_interrupted_anywhere_it_ends_with_the_same_model(here, monkeypatch):
    expected = final(run_here(here, config()))["weights_sha256"]
    for folder in ("results", "cache"):
        shutil.rmtree(folder)
    (here / "config.yaml").write_text(config()[:-1] + ', "checkpoint_seconds": 1e-9}')
    calls = iter(range(10**6))

    def failing(function):
        def call(*arguments):
            if next(calls) in (0, 2, 5, 9, 13):
                raise Interrupted
            return function(*arguments)

        return call

    for name in ("training.frozen.require_space", "training.loop.validate", "stages.finish.write_seal"):
        module, _, function = f"sabal.{name}".rpartition(".")
        monkeypatch.setattr(f"{module}.{function}", failing(getattr(__import__(module, fromlist=["_"]), function)))
    interruptions = 0
    while True:
        try:
            study = run_here(here)
            break
        except SystemExit:
            interruptions += 1
    assert interruptions == 5 and final(study)["weights_sha256"] == expected


def test_without_weights_it_trains_from_scratch_says_so_and_later_does_better(here, capsys):
    (here / "mirror").rename(here / "away")
    assert final(run_here(here, config()))["trial"] == "network=fast from scratch"
    said = "d/best was trained from scratch, since a pretrained network could not be fetched"
    assert said in capsys.readouterr().out and said in (here / "results/report.html").read_text("utf-8")
    (here / "away").rename(here / "mirror")
    study = run_here(here)
    assert len(study.summary()) == 4 and said not in (here / "results/report.html").read_text("utf-8")


def facts(images, height, width, channels=3, sizes=()):
    held_out = images * 15 // 100
    return DatasetFacts(
        "d", ["a", "b"], (height, width, channels), images - 2 * held_out, held_out, held_out, (), sizes
    )


@given(st.integers(20, 2_000_000), st.integers(1, 900), st.integers(1, 900), st.sampled_from([1, 3, 4, 13]))
def test_each_effort_adds_to_the_one_below_and_tokens_stay_within_their_bound(images, height, width, channels):
    data = facts(images, height, width, channels)
    low, medium, high = (auto.candidates(data, effort) for effort in ("low", "medium", "high"))
    assert (
        medium[: len(low)] == low and high[: len(medium)] == medium and len({each.name for each in high}) == len(high)
    )
    rows, columns = low[0].settings["size"]
    assert rows % 14 == columns % 14 == 0 and rows * columns <= 1.25 * 256 * 14**2
    for top in (each.settings for each in medium if "top_blocks" in each.settings):
        assert (top["views"] * data.train_images + data.val_images) * (rows * columns / 196 + 1) * 768 <= 4e9


def test_what_is_tried_follows_the_size_and_shape_of_the_data():
    def names(*shape):
        return [each.name for each in auto.candidates(facts(*shape), "medium")]

    assert auto.candidates(facts(1685, 224, 448), "low")[0].settings["size"] == [112, 224]
    assert names(1685, 224, 448) == ["frozen DINOv2-S", "top blocks of DINOv2-S", "fine-tuned ResNet-18"]
    assert names(16_850, 224, 448) == ["frozen DINOv2-S", "top blocks of DINOv2-S"]
    assert names(60_000, 32, 32) == ["frozen DINOv2-S", "fast from scratch", "strong of width 32 from scratch"]
    assert names(2000, 64, 64, 13)[:2] == ["frozen DINOv2-S", "fast from scratch"]


@pytest.mark.parametrize(("sizes", "weights"), [((300, 100), None), ((400, 100), "balanced"), ((300, 100, 1), None)])
def test_very_uneven_classes_are_weighted(sizes, weights):
    data = facts(500, 64, 64, sizes=sizes)
    assert auto.settings_of(auto.candidates(data, "low")[0], data, {}).get("class_weights") == weights


def test_blend_takes_what_helps_and_leaves_what_harms():
    truth, random = torch.zeros(500), torch.Generator().manual_seed(0)
    outputs = [truth + spread * torch.randn(500, generator=random) for spread in (1, 9, 1)]
    assert best_blend(outputs, lambda average: (-float(average.square().mean()), 0)).shares == [0.5, 0, 0.5]

"""Calibration, thresholds, unfamiliar images, other labelled images, subgroups and look-alikes."""

import csv
import io
import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import safetensors.torch
import torch
from PIL import Image
from sources import encoded, named, photographs, write
from studies import StudyFolder, once_for_all_workers, read_csv, run_here
from typer.testing import CliRunner

import sabal
from sabal.cli.main import app
from sabal.files import read_json
from sabal.models.closest import closest
from sabal.models.look_alikes import nearest
from sabal.problems.objectives import objective_for
from sabal.project import PROJECT
from sabal.statistics import thresholds
from sabal.statistics.jackknife import Blocks
from sabal.statistics.subgroups import chance_of_errors, chance_of_hits, subgroups

CONFIG = """\
datasets:
  d:
    source: photos
    labels: {file: labels.csv, by: [site, camera]}
    external:
      lab: {source: lab, classes: {Sandal: open, Sneaker: sneaker, Hat: hat}}
experiments:
  plain: {recipe: fast}
  screen: {recipe: fast, threshold: {class: Sneaker, recall: 0.95}}
"""
SHOES = {5: "Sandal", 7: "Sneaker", 9: "Ankle boot"}


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return result.stdout, result.stderr


def make_study(folder):
    """Site `dim` has poor images, and each class has a camera of its own."""
    from sabal.config.catalogue import CATALOGUE
    from sabal.data.sources.built_in import read_built_in
    from sabal.data.sources.download import download_built_in

    download_built_in("fashion-sample", [str(PROJECT / "sample/fashion-sample")], folder / "sample")
    parts, random = read_built_in(CATALOGUE["fashion-sample"], folder / "sample"), np.random.default_rng(0)
    rows = ["file,label,split,site,camera"]
    for split, (images, labels) in parts.items():
        for n in np.flatnonzero(np.isin(labels, list(SHOES))).tolist():
            image, site = images[n, ..., 0], ("north", "south", "dim")[n % 3]
            if split == "test" and site == "dim" and n % 2:
                image, site = image[::-1].copy(), "dim"
            elif site == "dim":
                site = "north"
            side = "val" if split == "train" and n % 4 == 0 else split
            write(folder / "photos", {f"{split}{n}.png": encoded(image)})
            rows.append(
                f"{split}{n}.png,{SHOES[labels[n]]},{side},{site},{labels[n] if n % 10 else random.integers(9)}"
            )
    (folder / "labels.csv").write_text("\n".join(rows))
    images, labels = parts["test"]
    for label, name in ((5, "open"), (7, "sneaker"), (8, "hat")):
        write(
            folder / "lab" / name,
            {f"{n}.png": encoded(images[n, ..., 0]) for n in np.flatnonzero(labels == label)[:30]},
        )
    write(folder / "trousers", {f"{n}.png": encoded(images[n, ..., 0]) for n in np.flatnonzero(labels == 1)[:50]})
    run_here(folder, CONFIG)


@pytest.fixture
def study(tmp_path_factory, tmp_path, monkeypatch):
    shutil.copytree(once_for_all_workers(tmp_path_factory, "shoes", make_study), tmp_path / "s", symlinks=True)
    monkeypatch.chdir(tmp_path / "s")
    return StudyFolder(tmp_path / "s")


@pytest.fixture
def original(tmp_path_factory, monkeypatch):
    """For the tests that change nothing."""
    monkeypatch.chdir(folder := once_for_all_workers(tmp_path_factory, "shoes", make_study))
    return StudyFolder(folder)


def evaluation(experiment):
    return read_json(Path("results/models/d", experiment, "evaluation.json"))


def test_temperature_is_found_and_stays_finite_where_every_answer_is_right():
    objective, random = objective_for("single-label"), torch.Generator().manual_seed(0)
    logits = 3 * torch.randn(20_000, 5, generator=random)
    labels = torch.multinomial(logits.softmax(1), 1, generator=random)[:, 0]
    for wrong in (0.25, 3):
        [slope] = objective.calibration((wrong * logits).softmax(1), labels).affine.slopes
        assert slope * wrong == pytest.approx(1, abs=0.03)
    sure = 0.1 + 0.7 * torch.eye(3)[labels := torch.arange(30) % 3]
    assert 0.95 < objective.calibrated(sure, objective.calibration(sure, labels).affine).max() < 0.999


@pytest.mark.parametrize("count", [45, 100, 1000])
def test_threshold_for_recall_keeps_its_promise_nine_times_in_ten(count):
    random = np.random.default_rng(count)
    recalls = np.array([1 - thresholds.for_recall(random.random(count), 0.95) for _ in range(2000)])
    assert 0.885 < np.mean(recalls >= 0.95) < 0.975
    assert thresholds.for_recall(random.random(44), 0.95) is None and thresholds.fewest_needed("recall", 0.95) == 45


def test_threshold_for_precision_keeps_its_promise_nine_times_in_ten():
    random, cuts = np.random.default_rng(0), []
    for _ in range(1000):
        probabilities = random.random(600)
        cuts.append(thresholds.for_precision(probabilities, random.random(600) < probabilities, 0.8))
    precisions = np.array([(1 + cut) / 2 for cut in cuts if cut is not None])
    assert len(precisions) > 900 and np.mean(precisions < 0.8) <= 0.1 and np.median(precisions) < 0.86


@pytest.mark.parametrize("chance", [chance_of_hits, chance_of_errors])
def test_subgroups_that_are_alike_are_seldom_said_to_differ_even_with_large_groups(chance):
    random, alarms = np.random.default_rng(0), 0
    groups = np.arange(600) // 10
    for _ in range(150):
        hits = (random.random(60) < 0.7)[groups]
        found = subgroups(
            groups % 4, lambda own, hits=hits: Blocks(groups[own]).mean(hits[own]), partial(chance, hits, groups)
        )
        alarms += any(each.differs for each in found)
    assert alarms <= 8


def test_threshold_decides_the_answers_and_changing_it_retrains_nothing(study, capsys):
    plain, screen = evaluation("plain"), evaluation("screen")
    cut = screen["finish"]["threshold"]["cut"]
    assert screen["val"]["recall"][2] > 0.95 and len(study.models()) == 1 and plain["finish"]["threshold"] is None
    assert all(
        (each.predicted == "Sneaker") == (each.probabilities["Sneaker"] >= cut)
        for each in sabal.load("screen").predict("lab")
    )
    before = study.models()
    again = run_here(study.path, CONFIG.replace("0.95", "0.999"))
    assert "train" not in again.stages and again.models() == before
    assert "that needs 2,302 held-out images of the class" in capsys.readouterr().out
    assert evaluation("screen")["finish"]["threshold"] is None
    assert "It has no threshold for 99.9% recall" in command("predict", "screen", "lab/hat")[1]


def test_other_kinds_of_image_are_unfamiliar_and_its_own_are_not(original):
    def share(*paths):
        header, *rows = csv.reader(io.StringIO(command("predict", "plain", *paths)[0]))
        assert header == ["file", "predicted", "confidence", "unfamiliar"] and {row[3] for row in rows} <= {
            "true",
            "false",
        }
        return np.mean([row[3] == "true" for row in rows])

    assert share("lab/open", "lab/sneaker") < 0.08 and share("trousers") > 0.8
    stored = safetensors.torch.load_file("results/models/d/plain/model.safetensors")
    assert stored["familiar/examples"].shape[1] == 128 and stored["seen/fingerprints"].ndim == 1


def test_evaluate_gives_the_reports_figures_and_onnx_the_same_calibrated_probabilities(original, tmp_path):
    table = "results/models/d/screen/predictions.csv"
    found, expected = (
        json.loads(command("evaluate", "screen", "photos", "--labels", table, "--json")[0]),
        evaluation("screen"),
    )
    for name in ("images", "accuracy", "balanced_accuracy", "macro_f1", "confusion", "recall"):
        assert found[name] == expected["test"][name]
    assert (
        found["loss"] == pytest.approx(expected["test"]["loss"], abs=1e-6)
        and found["unfamiliar"] == expected["unfamiliar"]
    )
    command("export", "screen", tmp_path / "model.onnx")
    model, files = sabal.load("screen"), [f"photos/{row['file']}" for row in read_csv(table)]
    [outputs] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        None, {"images": np.stack([*map(model.prepare, files)])}
    )
    assert abs(model.classifier.finish.calibration.slopes[0] - 1) > 0.2
    assert np.allclose(outputs, np.load("results/models/d/screen/probabilities.npz")["test"], atol=1e-4)


def test_evaluate_names_missing_and_new_classes_and_images_that_were_trained_on(original):
    said, warned = command("evaluate", "plain", "lab")
    assert said.startswith("30 images\n") and "new to the model were left out: hat (30), open (30)" in warned
    assert "missing here: Ankle boot, Sandal" in warned and "trained" not in warned
    trained = sum(row["split"] != "test" for row in read_csv("labels.csv"))
    warned = command("evaluate", "plain", "photos", "--labels", "labels.csv")[1]
    assert (
        f"validated on {trained:,} of these" in warned
        and f"Without them, it has accuracy {evaluation('plain')['test']['accuracy']:.2%}" in warned
    )
    assert json.loads(command("evaluate", "plain", "fashion-sample", "--json")[0])["images"] == 600


def test_external_set_is_cached_and_the_report_says_where_scores_differ(study, capsys):
    page = Path("results/report.html").read_text("utf-8")
    assert "lab: Classes that are new to the model were left out: Hat (30)" in page
    assert "differs by more than chance for “dim”" in page and "“camera” alone predicts" in page
    assert "“site” alone predicts" not in page
    run_here(study.path)  # whose files were copied, and so are new to it
    assert not run_here(study.path).stages
    next(Path("lab/open").iterdir()).unlink()
    assert (
        run_here(study.path).stages == {"evaluate", "report"} and "d/plain on lab: accuracy" in capsys.readouterr().out
    )
    shutil.rmtree("lab/open"), shutil.rmtree("lab/sneaker")
    run_here(study.path, CONFIG.replace("Sandal: open, Sneaker: sneaker, ", ""), succeeds=False)
    assert "Failed: d/plain on lab: " in capsys.readouterr().err


def test_after_folds_their_held_out_images_serve_and_without_any_the_model_says_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "photos", named("a", "b", count=30))
    run_here(
        tmp_path,
        "datasets: {d: {source: photos}}\nexperiments: {folded: {recipe: mlp, folds: 3}, whole: {recipe: mlp}}",
    )
    assert evaluation("folded")["finish"]["held_out"] == 52 - 2 * (evaluation("folded")["test"]["images"] > 8)
    assert next(sabal.load("folded").predict("photos/a")).unfamiliar is False
    said, warned = command("predict", "whole", "photos/a/0.png")
    assert said.endswith(",\n") and "it has no calibration" in warned


def test_pictures_and_arrays_get_the_answers_of_their_files(original):
    model, file = sabal.load("plain"), str(next(Path("lab/open").iterdir()))
    picture, [expected] = Image.open(file), model.predict(file)
    array = np.asarray(picture)
    forms = [picture, picture.convert("RGBA"), picture.convert("P"), array, array[None], torch.tensor(array[..., None])]
    found = list(model.predict(forms, np.stack([array] * 5)))
    assert [each.file for each in found] == [f"image {n}" for n in range(11)]
    assert [each.confidence for each in found] == pytest.approx([expected.confidence] * 11, abs=1e-5)


def test_results_are_records_for_pandas_and_explain_writes_a_map_for_each_image(original, tmp_path):
    results = sabal.results(original.path)
    runs, scores, answers = (pd.DataFrame(each) for each in (results, results.scores, results.predictions))
    right = (answers.label == answers.predicted).groupby(answers.experiment).mean()
    assert right.tolist() == runs.test_accuracy.tolist()
    assert right.tolist() == scores.query("split == 'test' and measure == 'accuracy'").value.tolist()
    command("predict", "plain", *sorted(Path("trousers").iterdir())[:2], "--explain", tmp_path / "maps")
    maps = [np.asarray(Image.open(file), int) for file in (tmp_path / "maps").iterdir()]
    assert len(maps) == 2 and all(each.shape == (224, 224, 3) and np.ptp(each, axis=2).max() > 50 for each in maps)


@pytest.mark.parametrize("others", [1, 2, 7, 3000])
def test_search_of_few_images_is_exact(monkeypatch, others):
    monkeypatch.setattr("sabal.models.closest._VALUES_AT_ONCE", 512)
    random = torch.Generator().manual_seed(others)
    points, among = (torch.nn.functional.normalize(torch.randn(n, 32, generator=random)) for n in (200, others))
    places, cosines = closest(points, among)
    expected = (points @ among.T).max(1)
    assert torch.equal(places, expected.indices) and torch.allclose(cosines, expected.values, atol=1e-6)


def test_network_that_sees_every_image_alike_still_pairs_each(monkeypatch):
    monkeypatch.setattr("sabal.models.closest._MOST_PAIRS", 0)
    places, similarity = nearest(torch.zeros(30, 200), torch.zeros(500, 200))
    assert places.tolist() == [0] * 30 and similarity.tolist() == [0] * 30


def test_search_of_a_few_cells_finds_each_planted_neighbour(monkeypatch):
    monkeypatch.setattr("sabal.models.closest._MOST_PAIRS", 0)
    monkeypatch.setattr("sabal.models.closest._VISITS", 8)
    random = torch.Generator().manual_seed(0)
    training, planted = torch.randn(1000, 200, generator=random), torch.randperm(1000, generator=random)[:300]
    places, similarity = nearest(training[planted] + 0.2 * torch.randn(300, 200, generator=random), training)
    assert torch.equal(places, planted) and similarity.min() > 0.9


def test_object_photographed_again_leads_the_look_alikes(tmp_path):
    images = photographs(260)
    images[-2:] = (images[:2] * 0.8 + np.random.default_rng(0).normal(20, 12, images[:2].shape)).clip(0, 255)
    write(
        tmp_path / "photos",
        {f"{'train' if n < 220 else 'test'}/{n % 2}/{n}.png": encoded(images[n]) for n in range(260)},
    )
    run_here(tmp_path, "datasets: {d: {source: photos, split: {val: 0}}}\nexperiments: {e: {recipe: fast, epochs: 5}}")
    rows = read_csv(tmp_path / "results/look-alikes/d.csv")
    assert {(row["a"], row["b"]) for row in rows[:2]} == {
        ("test/0/258.png", "train/0/0.png"),
        ("test/1/259.png", "train/1/1.png"),
    }
    assert len(rows) == 40 and "2 test images are far closer" in (tmp_path / "results/report.html").read_text("utf-8")


@pytest.mark.parametrize("model", ["fast", "lenet", "test_resnet"])
def test_any_frozen_network_finds_a_copy_as_the_first_look_alike(tmp_path, model):
    images = photographs(60)
    files = {f"{'train' if n < 50 else 'test'}/{n % 2}/{n}.png": encoded(images[n]) for n in range(60)}
    write(tmp_path / "photos", files | {"test/0/copy.png": files["train/0/0.png"]})
    experiment = {"recipe": "probe", "model": model, "weights": None}
    run_here(tmp_path, json.dumps({"datasets": {"d": {"source": "photos"}}, "experiments": {"e": experiment}}))
    first = read_csv(tmp_path / "results/look-alikes/d.csv")[0]
    assert (first["a"], first["b"]) == ("test/0/copy.png", "train/0/0.png") and float(first["similarity"]) > 0.97

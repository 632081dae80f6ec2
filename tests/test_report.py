"""The report, in a real browser."""

import csv
import io
import json
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from pages import opened, saved, text_of
from sources import encoded, named, photographs, write
from studies import read_csv, run_here

from sabal.engine.hardware import Hardware
from sabal.models.classifier import Classifier, ModelSpec
from sabal.models.heat_maps import heat_map
from sabal.models.inference import Inference
from sabal.models.model import Model

AWKWARD = ("<script>alert(1)", "=1+1", "$(x)", "{a}", "a$b$", '"><img src=x>', "{{ 7*7 }}", "<!--")


@pytest.mark.parametrize("width", [1280, 380])
def test_report_shows_the_study_and_needs_no_network(browser, finished_original, width):
    plain, quick = finished_original.summary()
    with opened(browser, finished_original, width) as page:
        verdict = text_of(page, "#results")
        assert "Use quick. It is the only one with a validation score" in verdict
        assert f"{float(plain['test_accuracy']):.2%}" in verdict and "these two models and not their recipes" in verdict
        assert page.locator(".samples img").count() == 24
        page.locator("#results").get_by_role("link", name="plain").click()
        model = page.locator("#model-1")
        model.get_by_text("Layers", exact=True).click()
        assert model.locator(".plot").count() == 5 and model.locator(".mistakes .bars").count() == 8
        assert "Linear\t128\t100,480" in model.inner_text()
        right = sum(map(int, model.locator(".matrix .right").all_inner_texts()))
        assert right == round(600 * float(plain["test_accuracy"]))
        assert plain["weights_sha256"][:16] in text_of(page, "#provenance")
        assert f"and accuracy was {float(quick['test_accuracy']):.1%}" in text_of(page, ".methods")


def test_confusion_cell_opens_its_images_by_mouse_and_by_keyboard(browser, finished_original):
    predictions = read_csv(finished_original.path / finished_original.summary()[1]["run_dir"] / "predictions.csv")
    expected = [row for row in predictions if (row["label"], row["predicted"]) == ("Sneaker", "Ankle boot")]
    expected.sort(key=lambda row: -float(row["confidence"]))
    with opened(browser, finished_original) as page:
        cell = page.locator('#model-2 [data-cell="1-2"]')
        for choose in (cell.click, lambda: cell.press("Enter")):
            choose()
            assert text_of(page, "dialog h3") == "“Sneaker” taken for “Ankle boot”"
            assert page.locator("dialog small").all_inner_texts() == [row["file"] for row in expected[:24]] != []
            page.keyboard.press("Escape")
            assert page.locator("dialog").is_hidden()


def test_tables_sort_and_save_and_figures_save(browser, finished_original):
    quick = finished_original.summary()[1]
    with opened(browser, finished_original) as page:
        table = page.locator("#model-2 .by-class")
        for falling in (True, False):
            table.get_by_role("button", name="Recall").press("Enter")
            recalls = [
                float(cell.partition("%")[0]) for cell in table.locator("tbody td:nth-child(4)").all_inner_texts()
            ]
            assert recalls == sorted(recalls, reverse=falling) and len(set(recalls)) > 1
        first, _, majority = csv.DictReader(io.StringIO(saved(page, "Save CSV: shoes test scores")))
        columns = {"Accuracy": "", "Accuracy low": "_low", "Accuracy high": "_high"}
        for column, suffix in columns.items():
            assert float(first[column]) == pytest.approx(float(quick[f"test_accuracy{suffix}"]), abs=1e-6)
        assert (float(majority["Accuracy"]), float(majority["Macro F1"])) == pytest.approx((1 / 3, 1 / 6), abs=1e-6)
        figure = ElementTree.fromstring(saved(page, "Save SVG: shoes/quick ROC curve"))
        assert "false positive rate" in "".join(figure.itertext())


@pytest.mark.parametrize("classes", [AWKWARD, tuple(f"class {n} {'long ' * 12}name" for n in range(60))])
def test_users_text_stays_text(browser, tmp_path, classes):
    write(tmp_path / "photos", [f"{name}/{AWKWARD[n]}.png" for name in classes for n in range(5)])
    weights = json.dumps([{name: 2} for name in classes[2:5]])
    experiment = f"{{recipe: mlp, epochs: 1, grid: {{class_weights: {weights}}}}}"
    study = run_here(tmp_path, f"datasets: {{d: {{source: photos}}}}\nexperiments: {{_e (1): {experiment}}}")
    with opened(browser, study) as page:
        assert set(page.locator(".classes tbody th").all_inner_texts()) == set(classes)
        assert page.locator("script:not([type])").count() == 1 and not page.locator("img[src=x]").count()
        page.locator("[data-cell]").first.click()
        assert page.locator("dialog small").first.inner_text().rpartition("/")[0] in classes
        page.keyboard.press("Escape")
        names = {row[0] for row in csv.reader(io.StringIO(saved(page, "Save CSV: d classes")))}
        assert names == {"Class", *(name.replace("=1", "'=1") for name in classes)}
        assert classes is not AWKWARD or "a$b$" in saved(page, "Save SVG: d/_e (1) effect of")
    for file in (tmp_path / "results/models/d/_e (1)/predictions.csv", tmp_path / "results/suspect-labels/d.csv"):
        assert not any(cell.startswith("=") for row in read_csv(file) for cell in row.values())


def test_audit_shows_leaks_wrong_labels_and_imbalance(browser, tmp_path):
    pictures = photographs(200) // 2
    names = [
        *named("train/dark", count=130),
        *named("train/light", count=30),
        *named("test/dark", "test/light", count=20),
    ]
    files = {name: picture + np.uint8(120 * ("light" in name)) for name, picture in zip(names, pictures, strict=True)}
    files["test/light/copy.jpg"] = files["train/light/0.png"]
    files["test/light/same.png"] = files["train/dark/0.png"]
    files["train/dark/wrong.png"] = files.pop("train/light/1.png")
    write(
        tmp_path / "photos", {name: encoded(image, "jpeg" if "jpg" in name else "png") for name, image in files.items()}
    )
    experiments = (
        "{e: {recipe: fast, epochs: 6, batch_size: 16, folds: 3}, other: {recipe: fast, lr: 1e-9, epochs: 0.1}}"
    )
    study = run_here(tmp_path, f"datasets: {{d: {{source: photos}}}}\nexperiments: {experiments}\nbaseline: other")

    flagged = [row["file"] for row in read_csv(tmp_path / "results/suspect-labels/d.csv")]
    assert {"train/dark/wrong.png", "test/light/same.png"} <= set(flagged[:4])
    hits = {
        row["file"]: row["label"] == row["predicted"]
        for row in read_csv(tmp_path / "results/models/d/e/predictions.csv")
    }
    clean = np.mean([hit for file, hit in hits.items() if file.split("/")[-1] not in ("copy.jpg", "same.png")])
    with opened(browser, study) as page:
        warnings = text_of(page, "#results .warning")
        assert (
            "leak: 2 test images" in warnings
            and f"e is {clean:.2%}, against {np.mean([*hits.values()]):.2%}" in warnings
        )
        assert "In 1 pair of duplicates the two labels differ" in warnings
        assert "The largest class is 2.96 times" in text_of(page, "#data") and "flatters the model" in text_of(
            page, "#data"
        )
        assert "Against the baseline, other, it is better by" in text_of(page, ".verdict")
        shown = [pair.locator("img").evaluate_all("all => all.map(i => i.alt)") for pair in page.locator(".pair").all()]
        assert ["test/light/copy.jpg", "train/light/0.png"] in shown


def test_no_model_is_recommended_by_its_test_score_and_other_hardware_is_marked(browser, tmp_path):
    write(tmp_path / "photos", named("a", "b", count=20))
    experiments = "{poor: {recipe: mlp, lr: 1e-9}, good: {recipe: mlp, epochs: 30, precision: bf16}}"
    study = run_here(tmp_path, f"datasets: {{d: {{source: photos}}}}\nexperiments: {experiments}")
    with opened(browser, study) as page:
        assert "No model is recommended" in text_of(page, ".verdict") and not page.locator(".best").count()
        assert page.locator(".comparison tbody th a").all_inner_texts() == ["poor", "good †"]


def test_report_survives_one_test_class_a_failed_baseline_and_a_failed_seed(browser, tmp_path):
    write(tmp_path / "photos", named("train/a", "train/b", "test/a", count=12))
    (tmp_path / "loss.py").write_text(
        "import torch\ndef loss(outputs, labels):\n    assert torch.initial_seed() == 0\n"
        "    return torch.nn.functional.cross_entropy(outputs, labels)\n"
    )
    config = """
datasets: {d: {source: photos}}
experiments:
  wild: {recipe: mlp, optimizer: sgd, lr: 1e30}
  lucky: {recipe: mlp, holdout: true, epochs: 30, loss: 'loss.py:loss'}
  steady: {recipe: mlp, holdout: true, lr: 1e-9}
baseline: wild
select_by: loss
seeds: [0, 1]
"""
    with opened(browser, run_here(tmp_path, config, succeeds=False)) as page:
        assert "The first by validation is steady" in text_of(page, ".verdict")
        warnings = text_of(page, "#results .warning")
        assert "The baseline, wild, has no model" in warnings and "1 seed of lucky did not finish" in warnings


def test_heat_map_is_hottest_where_the_network_looks():
    classifier = Classifier(ModelSpec("mlp", {"hidden": []}, ["a", "b"], 2, [16, 32, 1], [0.0], [1.0])).eval()
    weight = classifier.network[-1].weight.detach().zero_()
    weight.view(2, 16, 32)[1, 4:6, 24:28] = 1
    image = torch.zeros(16, 32, 1, dtype=torch.uint8)
    image[4:6, 24:28] = 255
    heat = heat_map(Inference.on(Hardware.of("cpu"), Model([classifier]), 1), image.numpy(), np.float32([-1, 1]))
    assert heat[2, 6] == 1 and not heat[4:].any() and not heat[:, :5].any()

"""What the report says is wrong with a study, and that its lines of config can be used as they stand."""

import html
import re

import numpy as np
import pytest
from sources import encoded, photographs, write
from studies import read_csv, run_here

from sabal.config.study import Study


def findings(study):
    """By kind, the text and the lines to copy."""
    page = (study.path / "results/report.html").read_text("utf-8")
    found = re.findall(r'(?s)<li data-kind="(.*?)">(.*?)(?:<pre.*?>(.*?)</pre>)?</li>', page)
    return {kind: (html.unescape(text), html.unescape(lines)) for kind, text, lines in reversed(found)}


def save_arrays(folder, sizes=(300, 100, 200), shares=(0.5, 0.5), signal=1.0, flipped=()):
    random, arrays = np.random.default_rng(0), {}
    patterns = random.normal(size=(len(shares), 12, 12))
    for split, count in zip(("train", "val", "test"), sizes, strict=True):
        labels = random.choice(len(shares), count, p=shares)
        images = 128 + 20 * (signal * patterns[labels] + random.normal(size=(count, 12, 12)))
        arrays |= {f"{split}_images": np.uint8(images.clip(0, 255)), f"{split}_labels": labels ^ (split in flipped)}
    np.savez(folder / "images.npz", **arrays)


@pytest.mark.parametrize(
    ("kind", "data", "settings", "line"),
    [
        ("diverged", {}, "optimizer: sgd, lr: 1e9, epochs: 1", "lr: 0.01"),
        ("no better than guessing", {"signal": 0}, "epochs: 2", "recipe: auto"),
        ("overfits", {"signal": 0.06, "sizes": (200, 300, 1000)}, "epochs: 60, scaling: standard", "patience: 3"),
        (
            "still improving",
            {"signal": 0.3, "sizes": (3000, 300, 300)},
            "epochs: 1, lr: 4e-5, scaling: standard",
            "epochs: 3",
        ),
        ("validation far from test", {"flipped": ["val"]}, "scaling: standard", "folds: 5"),
        ("few test images", {"sizes": (300, 100, 40)}, "scaling: standard", "folds: 5"),
        (
            "misses a class",
            {"shares": (0.49, 0.49, 0.02), "sizes": (300, 100, 400)},
            "epochs: 3, scaling: standard",
            "class_weights: balanced",
        ),
    ],
)
def test_diagnosis_stands_at_the_top_with_a_line_that_works(tmp_path, capsys, kind, data, settings, line):
    save_arrays(tmp_path, **data)
    config = f"datasets: {{d: {{source: images.npz}}}}\nexperiments:\n  e: {{recipe: mlp, holdout: true, {settings}}}\n"
    found = findings(run_here(tmp_path, config))
    assert list(found.keys() - {"labels", "imbalance", "look-alikes"}) == [kind] and found[kind][1] == line
    said, page = capsys.readouterr().out, (tmp_path / "results/report.html").read_text("utf-8")
    assert line in said and page.index(f'data-kind="{kind}"') < page.index("<table")
    assert ("Recommended" in said) == ("Use <b>e</b>" in page) == (kind not in ("diverged", "no better than guessing"))
    (tmp_path / "config.yaml").write_text(
        config.partition("  e:")[0] + "  e: {" + "recipe: mlp, " * ("recipe" not in line) + line + "}"
    )
    assert Study.load(tmp_path / "config.yaml").run_count


def test_sound_study_has_no_diagnosis(tmp_path):
    save_arrays(tmp_path)
    experiments = "{a: {recipe: mlp, scaling: standard}, b: {recipe: fast, epochs: 10, batch_size: 32}}"
    assert not findings(run_here(tmp_path, f"datasets: {{d: {{source: images.npz}}}}\nexperiments: {experiments}"))


def test_intervals_that_say_nothing_give_way_to_what_they_need(tmp_path):
    save_arrays(tmp_path, (100, 100, 12), signal=0.15)
    experiments = "{a: {recipe: mlp, scaling: standard}, b: {recipe: mlp, lr: 1e-4}}"
    run_here(tmp_path, f"datasets: {{d: {{source: images.npz}}}}\nexperiments: {experiments}\nseeds: [0, 1]")
    page = (tmp_path / "results/report.html").read_text("utf-8")
    assert re.search(r"an interval needs about \d+ test images", page) and "without more test images" in page
    ranges = re.findall(r"([-+]?[\d.]+)%? to ([-+]?[\d.]+)(?:%| points)", page)
    assert all(float(high) - float(low) <= 40.1 for low, high in ranges)


def test_two_seeds_ask_for_more_and_the_file_is_quoted_by_its_own_score(tmp_path):
    save_arrays(tmp_path, (300, 100, 1000), signal=0.3)
    experiments = "{a: {recipe: mlp, epochs: 1, holdout: true}, b: {recipe: mlp, epochs: 8, holdout: true}}"
    study = run_here(tmp_path, f"datasets: {{d: {{source: images.npz}}}}\nexperiments: {experiments}\nseeds: [0, 1]")
    page = " ".join((tmp_path / "results/report.html").read_text("utf-8").split())
    best = re.search(r"results/models/d/(\w)/model", page)[1]
    first = next(row for row in study.summary() if row["experiment"] == best)
    assert f"seed 0's, whose own test balanced accuracy is {float(first['test_balanced_accuracy']):.1%}" in page
    assert "too close to call without 5 seeds or more" in page


def test_line_for_a_leak_ends_it_and_keeps_the_test_images(tmp_path):
    names = [f"{split}/{label}/[{n}]*.png" for split in ("train", "test") for label in "ab" for n in range(20)]
    files = dict(zip(names, map(encoded, photographs(80)), strict=True))
    write(tmp_path / "photos", files | {names[40]: files[names[0]], "train/a/old.png": files[names[1]]})
    config = "experiments: {e: {recipe: mlp, epochs: 1}}\ndatasets:\n  d:\n    source: photos\n    "
    line = findings(run_here(tmp_path, config + "exclude: ['*/old.png']"))["leak"][1]
    study = run_here(tmp_path, config + line)
    skipped = [
        row["file"]
        for row in read_csv(tmp_path / study.summary()[0]["data_dir"] / "manifest.csv")
        if row["split"] == "skipped"
    ]
    assert "leak" not in findings(study) and sorted(skipped) == [names[0], "train/a/old.png"]

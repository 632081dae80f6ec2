"""The methods paragraph says what was done."""

import re
from dataclasses import replace

import pytest
import yaml
from studies import run_here
from tasks import write_leaves

from sabal.config.recipes import DatasetFacts, fitted, with_overrides
from sabal.config.settings import Settings
from sabal.records.runs import Allocation, Identity
from sabal.records.speedups import Speedups
from sabal.report.methods import machine_in_words
from sabal.report.network_in_words import network_in_words
from sabal.report.references import Bibliography

VIT = {"model": "vit_small_patch14_dinov2"}
# For each setting: a value, what must then be said, and any other settings that it needs.
CHANGES = {
    "model": ("convnext_tiny", "convnext_tiny [liu2022] from timm", {}),
    "model_args": ({"drop_rate": 0.3}, "(drop_rate=0.3)", {}),
    "weights": (None, "started from random weights", {}),
    "freeze": (True, "Only its last layer was trained", {}),
    "top_blocks": (2, "Only its head and its top 2 blocks", VIT),
    "views": (5, "in 5 fixed views", VIT | {"top_blocks": 2}),
    "head": ("pooled", "the mean and the maximum", {}),
    "size": ([48, 96], "at 48×96 pixels", {}),
    "prepare": ("f.py:clahe", "filtered by f.py:clahe", {}),
    "scaling": ("symmetric", "between -1 and 1", {}),
    "loss": ("binary", "on binary cross-entropy", {}),
    "loss_args": ({"gamma": 2}, "l.py:Focal (gamma=2)", {"loss": "l.py:Focal"}),
    "class_weights": ({"a": 3}, "weighted by class (a=3)", {}),
    "softmax": (True, "of its softmax", {}),
    "label_smoothing": (0.05, "label smoothing [szegedy2016] of 0.05", {}),
    "optimizer": ("sgd", "with SGD (", {}),
    "lr": (0.0123, "learning rate 0.0123", {}),
    "head_lr": (0.02, "0.02 for the head", {}),
    "layer_decay": (0.7, "decay of 0.7", {}),
    "momentum": (0.8, "beta1 0.8", {}),
    "weight_decay": (0.3, "weight decay 0.3", {}),
    "schedule": ("linear", "linear schedule", {}),
    "warmup": (0.125, "warm-up of 12.5%", {}),
    "epochs": (7, "for 7 epochs", {}),
    "batch_size": (11, "batches of up to 11", {}),
    "drop_last": (True, "without a last, short one", {"drop_last": False}),
    "patience": (4, "after 4 epochs without", {}),
    "flip": (True, "horizontal flips", {"flip": False}),
    "flip_vertical": (True, "vertical flips", {"flip_vertical": False}),
    "average_flips": (True, "averaged over mirrored views", {"average_flips": False}),
    "shift": (3, "shifts of up to 3 pixels", {}),
    "average_shifts": (True, "of which it was unsure were averaged over mirrored and shifted", {}),
    "jitter": (0.2, "contrast of up to 20%", {}),
    "rotate": (30, "turns of up to 30°", {}),
    "zoom": (0.2, "zooms of up to 20%", {}),
    "colour": (0.2, "colour of up to 20%", {}),
    "mixup": (0.4, "mixup [zhang2018] (alpha 0.4)", {}),
    "augment": ("a.py:Blur", "the function a.py:Blur", {}),
    "start_size": (0.5, "resizing from 50%", {}),
}
OF_THE_STUDY = {"holdout", "precision"}  # tested below
OF_A_CARD = {"gpu_speedups", "compile"}  # said with the hardware, from what the run recorded


def described(overrides):
    data = DatasetFacts("d", ["a", "b"], (64, 64, 3), 500, 100, 100, ("flip", "flip_vertical"))
    identity = Identity(fitted("finetune", with_overrides("finetune", overrides), data), 0, None, "", {}, {})
    return " ".join(network_in_words(identity, [64, 64, 3], sources := Bibliography())), sources.bibtex


@pytest.mark.parametrize("name", sorted(Settings.model_fields.keys() - OF_THE_STUDY - OF_A_CARD))
def test_each_setting_is_said_when_it_is_used_and_only_then(name):
    value, words, others = CHANGES[name]
    text, bibtex = described(others | {name: value})
    assert words in text and words not in described(others)[0]
    assert set(re.findall(r"\[(\w+)\]", text)) == set(re.findall(r"@\w+\{(\w+),", bibtex))


def test_settings_of_a_card_are_said_as_the_run_recorded_them():
    place = Allocation("cuda", "A100", "bf16", 4, 1.0, {}, None, None, None, "", speedups=Speedups(True))
    assert machine_in_words(place) == "A100 in bf16"
    assert machine_in_words(replace(place, ranks=2, compiled=True)) == "2 × A100 in bf16, compiled"
    assert machine_in_words(plain := replace(place, speedups=Speedups(False))) == "A100 in bf16, without speed-ups"
    assert machine_in_words(replace(plain, device="cpu", hardware="EPYC")) == "EPYC in bf16"


def test_paragraph_follows_the_data_the_splits_the_choice_and_the_machine(tmp_path):
    def methods(dataset=(), experiment=(), **top):
        entry = {"source": "leaves", "labels": labels} | dict(dataset)
        experiments = {"e": {"recipe": "fast", "epochs": 1, "precision": "fp32"} | dict(experiment)}
        run_here(tmp_path, yaml.dump({"datasets": {"d": entry}, "experiments": experiments} | top))
        text, bibtex = ((tmp_path / f"results/methods/d.{kind}").read_text("utf-8") for kind in ("txt", "bib"))
        assert set(re.findall(r"\[(\w+)\]", text)) == set(re.findall(r"@\w+\{(\w+),", bibtex))
        return text

    labels = {"file": "leaves.csv", "label": "kind", "group": "none"}
    write_leaves(tmp_path)
    plain = methods()
    assert "had 300 images and 3 classes (more, none, one)" in plain and re.search(r"PyTorch 2\.\d+.* in fp32\.", plain)
    dataset = {"size": 28, "channels": [0], "exclude": ["1.png"], "classes": ["one", "more"], "flip": True}
    dataset |= {"split": {"seed": 7, "test": 0.5}, "labels": labels | {"group": "plant"}}
    changed = methods(dataset, {"holdout": False, "precision": "bf16", "flip": True}, seeds=[3, 4])
    searched = methods(
        {},
        {"grid": {"lr": [0.1, 0.2]}, "folds": 2, "select_by": "macro_f1", "threshold": {"class": "one", "recall": 0.5}},
    )
    expected = {
        changed: [
            *("prepared at 28×28 pixels", "1 image matched the pattern 1.png", "of none of the chosen classes"),
            *("2 classes (more, one)", "(seed 7)", "each group", " for training and ", "in bf16", "horizontal flips"),
            "As a mean over seeds 3 and 4",
        ],
        searched: ["from 2 combinations by macro F1 on the held-out images of 2-fold", "50% recall of “one”"],
        methods({"task": "regression", "labels": labels | {"label": "area"}}): ["smooth L1", "90% conformal", "R² was"],
        methods({"task": "multi-label", "labels": labels | {"label": ["miner", "rust"]}}): [
            "Platt",
            "unknown",
            "binary",
        ],
    }
    for text, phrases in expected.items():
        assert [words for words in phrases if words not in text or words in plain] == []
    assert "temperature" in plain and "temperature" not in changed and "validation" not in changed
    tested, total = (int(re.search(pattern, changed)[1]) for pattern in (r"(\d+) for testing", r"had (\d+) images"))
    assert abs(tested / total - 0.5) < 0.05

    table, wild = tmp_path / "leaves.csv", tmp_path / "wild.csv"
    wild.write_text(re.sub(r"-?\d+,\d+", "1000000", table.read_text(), count=8))
    slipped = methods({"task": "regression", "labels": labels | {"file": wild.name, "label": "area"}})
    assert re.search(r"winsorising [1-8] extreme", slipped)
    assert not any("winsorising" in text for text in expected)

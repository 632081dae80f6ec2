"""Distortions, a user's own functions of images, sizes, rates by layer, and heads that are solved."""

import json
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from runs import outcome, pack, steps_of, train, work_for
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sources import named, photographs, write
from studies import run_here
from torchvision.transforms.v2 import functional

import sabal
from sabal.config.recipes import with_overrides
from sabal.errors import Interrupted, SabalError
from sabal.files import read_json
from sabal.models.file import load_model
from sabal.models.intake import Intake
from sabal.problems.objectives import objective_for
from sabal.signals import Requests
from sabal.training import distortions, ridge
from sabal.training.rates import by_rate

OWN = b"""
import random, torch

class Noise:
    def __call__(self, images):
        return images + random.random() * 0.1 * torch.randn_like(images)

def invert(images):
    return 1 - images

def by_batch(images):
    return images - images.mean(0) + 0.5

def flat(images):
    return images.flatten(1)
"""
SMALL_VIT = {"model": "test_vit", "model_args": {"depth": 3}, "weights": None}


def test_turn_and_zoom_are_torchvisions_on_an_oblong_image():
    images = torch.from_numpy(photographs(1, (40, 64, 3)))
    found = distortions.distorted(images, torch.tensor([[500, 1000, 0, 0, 0, 0, 0]]), rotate=40, zoom=0.25, colour=0)
    expected = functional.affine(
        images.permute(0, 3, 1, 2).float(), -20, [0, 0], 1.25, [0.0], functional.InterpolationMode.BILINEAR
    )
    assert (found - expected.permute(0, 2, 3, 1))[:, 10:30, 15:50].abs().max() <= 1


def test_colour_changes_each_image_by_its_own_amounts_and_mixup_keeps_most_of_each():
    draws = torch.from_numpy(distortions.draw(np.random.default_rng(0), 2000, mixup=0.2))
    grey = distortions.distorted(torch.full((2000, 1, 1, 5), 100, dtype=torch.uint8), draws[:, 1:], 0, 0, colour=0.2)
    assert 70 <= grey.min() < 78 and 125 < grey.max() <= 132 and abs(grey.float().mean() - 100) < 1
    mixed = distortions.mixed(torch.arange(2000.0) % 2, draws[:, 0])
    assert mixed[1::2].mean() == pytest.approx(1.2 / 1.4, abs=0.02) and mixed[::2].mean() == pytest.approx(
        1 / 7, abs=0.02
    )


@pytest.mark.parametrize("size", [(14, 20), (60, 90)])
def test_size_resizes_as_torch_does(size):
    images = torch.from_numpy(photographs(2, (40, 64, 3)))
    expected = functional.resize(images.permute(0, 3, 1, 2).float(), size).permute(0, 2, 3, 1)
    assert (Intake([40, 64], size, (1, 1), None)(images) - expected).abs().max() <= 0.51


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("mlp", {"rotate": 20, "zoom": 0.2, "colour": 0.2, "mixup": 0.2, "shift": 1, "size": 16}),
        ("mlp", {"augment": "own.py:Noise", "prepare": "own.py:invert"}),
        ("finetune", {**SMALL_VIT, "size": 32, "top_blocks": 1, "mixup": 0.2, "augment": "own.py:Noise"}),
    ],
)
def test_run_with_these_resumes_exactly(tmp_path, recipe, settings, device):
    data, code = pack(tmp_path, (12, 12, 3)), write(tmp_path / "code", {"own.py": OWN})
    whole, broken, plain = (
        work_for(tmp_path / name, data, recipe, code=code, epochs=3, batch_size=8, **own)
        for name, own in (
            ("whole", settings),
            ("broken", settings),
            ("plain", settings | {"mixup": 0, "augment": None}),
        )
    )
    requests = Requests()
    with pytest.raises(Interrupted):
        for step, _ in enumerate(steps_of(broken, requests, device)):
            requests.stop = step == 12
    results = [outcome(train(work, device=device)) for work in (whole, broken, plain)]
    assert results[0] == results[1] and results[0][1] != results[2][1]


def test_own_filter_goes_with_the_model_and_size_can_be_searched(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(write(tmp_path, {"own.py": OWN}) / "photos", named("a", "b", count=20))

    def run(succeeds=True, **settings):
        experiments = {"e": {"recipe": "mlp", "epochs": 2, **settings}}
        return run_here(
            tmp_path, json.dumps({"datasets": {"d": {"source": "photos"}}, "experiments": experiments}), succeeds
        )

    rows = run(prepare="own.py:invert", grid={"size": [4, [6, 5]]}).summary()
    assert sorted(int(row["parameters"]) for row in rows) == [(3 * pixels + 1) * 128 + 258 for pixels in (16, 30)]
    [member] = sabal.load("e").classifier.members
    assert member.intake(torch.zeros(1, 8, 8, 3, dtype=torch.uint8)).unique().tolist() == [255]
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    with pytest.raises(SabalError, match=r"carries Python code \(own.py\)"):
        sabal.load("e")
    for settings, said in (
        ({"prepare": "own.py:by_batch"}, "when it is alone"),
        ({"augment": "own.py:flat"}, "of shape"),
    ):
        run(succeeds=False, **settings)
        assert said in capsys.readouterr().err


def test_top_blocks_are_all_that_learn_and_the_whole_network_answers_as_they_did(tmp_path):
    data = pack(tmp_path, (32, 32, 3), noise=150)
    settings = {**SMALL_VIT, "top_blocks": 2, "precision": "fp32", "epochs": 3}
    runs = [train(work_for(tmp_path / f"{lr}", data, "finetune", lr=lr, **settings)) for lr in (1e-3, 1e-20)]
    trained, untouched = (load_model(run.trained) for run in runs)
    pairs = zip(trained.network.body.named_parameters(), untouched.network.body.parameters(), strict=True)
    changed = {".".join(name.split(".")[:2]) for (name, one), other in pairs if not torch.equal(one, other)}
    assert changed == {"blocks.1", "blocks.2", "norm.weight", "norm.bias"}
    assert len(list(tmp_path.glob("features/*.npy"))) == 1
    rows = data.rows(1)
    outputs = trained(torch.from_numpy(data.images[rows])).detach().log()
    loss = torch.nn.functional.cross_entropy(outputs, torch.from_numpy(data.labels[rows]), label_smoothing=0.1)
    assert loss == pytest.approx(outcome(runs[0])[1][-1]["val_loss"], abs=2e-3)


def test_rates_fall_from_the_head_down():
    network = timm.create_model("test_vit", depth=12)
    settings = with_overrides("finetune", {"lr": 1, "layer_decay": 0.5, "head_lr": 7})
    rate_of = {id(each): rate for rate, part in by_rate(list(network.parameters()), settings).items() for each in part}
    rates = [rate_of[id(block.mlp.fc2.weight)] for block in network.blocks]
    assert rates == sorted(rates) and (rates[-1], rates[5], rates[0]) == (1, 0.5**5, 0.5**10)
    assert rate_of[id(network.head.weight)] == rate_of[id(network.head.bias)] == 7


def examples_of(count, width, noise):
    random = torch.Generator().manual_seed(0)
    labels = torch.arange(count) % 3
    features = torch.randn(3, width, generator=random)[labels] / noise + torch.randn(count, width, generator=random)
    weights = 0.5 + (labels == 0) * 1.5
    targets = torch.eye(3)[labels]
    return ridge.Examples(features.__getitem__, targets, weights, np.arange(count), labels.numpy()), features, labels


@pytest.mark.parametrize("width", [10, 300])
def test_head_is_scikit_learns_ridge(width):
    examples, features, _ = examples_of(90, width, 3)
    [(weight, bias)] = ridge._heads(examples, torch.arange(90), (0.3,))
    expected = Ridge(0.3 * width).fit(features, examples.targets, examples.weights)
    assert np.allclose(weight, expected.coef_, atol=1e-4) and np.allclose(bias, expected.intercept_, atol=1e-4)


def test_solved_head_is_as_sure_as_it_is_right_though_it_could_learn_its_images_by_heart():
    examples, features, labels = examples_of(3600, 1000, 9)
    few = ridge.Examples(
        examples.features, examples.targets[:600], torch.ones(600), examples.units[:600], examples.strata[:600]
    )
    losses = objective_for("single-label").losses
    weight, bias = ridge.solve(few, lambda outputs, positions: losses(outputs, labels[positions]).mean())
    confidence, answers = (features[600:] @ weight.T + bias).softmax(1).max(1)
    accuracy = (answers == labels[600:]).float().mean()
    assert 0.7 < accuracy < 0.99 and abs(confidence.mean() - accuracy) < 0.03


def test_folds_and_a_single_split_are_ranked_on_the_same_images_and_both_calibrated(tmp_path, capsys):
    write(tmp_path / "photos", named("a", "b", "c", count=30))
    config = "datasets: {d: {source: photos}}\nselect_by: loss\nexperiments:\n  one: {recipe: mlp, epochs: 1}\n"
    rows = run_here(tmp_path, config.replace("1}", "1, holdout: true}") + "  folded: {recipe: mlp, folds: 3}").summary()
    folders = [Path(tmp_path, row["run_dir"], "probabilities.npz") for row in rows if row["fold"]]
    answers = {at: each for f in map(np.load, folders) for at, each in zip(f["val_rows"], f["val"], strict=True)}
    labels, splits = (np.load(tmp_path / rows[0]["data_dir"] / f"{name}.npy") for name in ("labels", "splits"))
    [final] = (Path(tmp_path, row["run_dir"]) for row in rows if row["experiment"] == "folded" and not row["fold"])
    [slope] = read_json(final / "evaluation.json")["finish"]["calibration"]["slopes"]
    calibrated = {at: softmax(slope * np.log(each)) for at, each in answers.items()}
    expected = -np.mean([np.log(calibrated[at][labels[at]]) for at in np.flatnonzero(splits == 1)])
    assert abs(slope - 1) > 0.05
    assert f" {expected:#.4g} " in next(line for line in capsys.readouterr().out.splitlines() if "folded" in line)

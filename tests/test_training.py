import os
import pty
import termios

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from plain import PLAIN
from plain import train as train_plainly
from runs import evaluate, pack, probabilities, start, train, work_for
from studies import read_csv
from torch import nn

from sabal.config.recipes import RECIPES, with_overrides
from sabal.data.packed import TRAIN, VAL
from sabal.engine.engine import Engine
from sabal.engine.hardware import Hardware
from sabal.errors import SabalError, explain
from sabal.files import read_json
from sabal.models.file import load_model
from sabal.models.networks.dense import Linear
from sabal.models.networks.strong import StrongNet
from sabal.records.speedups import Speedups
from sabal.signals import Requests
from sabal.training.augmentation import Augmentation, resized
from sabal.training.optimizer import rate_factor
from sabal.training.session import Session


def trained(folder, data, recipe, **overrides):
    work = work_for(folder, data, recipe, **overrides)
    train(work)
    evaluate(work)
    return read_json(folder / "run.json"), read_json(folder / "evaluation.json")


@pytest.mark.parametrize("recipe", PLAIN)
def test_tutorial_recipe_reaches_the_weights_of_a_plain_loop(tmp_path, recipe):
    plain = PLAIN[recipe]
    assert with_overrides(recipe, {}).epochs == plain.epochs
    shape = (32, 32, 3) if recipe == "lenet" else (28, 28, 1)
    data = pack(tmp_path, shape, tuple("01" if recipe == "fashion-binary" else "0123456789"), count=250)
    trained(tmp_path / "run", data, recipe, seed=355, epochs=2)

    rows = data.rows(TRAIN) if recipe == "fashion-dense" else data.rows(TRAIN, VAL)
    images = torch.from_numpy(data.images[rows]).permute(0, 3, 1, 2).contiguous() / 255
    images = (images - 0.5) / 0.5 if plain.symmetric else images
    labels = torch.from_numpy(data.labels[rows])
    orders = [torch.from_numpy(np.random.default_rng((355, epoch)).permutation(len(rows))) for epoch in range(2)]
    torch.manual_seed(355)
    network = nn.Sequential(*plain.layers())
    initial = [weights.detach().clone() for weights in network.parameters()]
    train_plainly(plain, network, ([(images[b], labels[b]) for b in order.split(plain.batch_size)] for order in orders))

    ours = load_model(tmp_path / "run/trained.safetensors").network.parameters()
    for first, expected, found in zip(initial, network.parameters(), ours, strict=True):
        # Adam magnifies rounding where a gradient is near zero, so this is measured against the way travelled.
        assert (found - expected).norm() < 0.002 * (expected - first).norm()


def test_every_tutorial_recipe_has_a_plain_twin():
    assert set(RECIPES) - set(PLAIN) == {"fast", "strong", "finetune", "probe"}


def test_early_stopping_restores_the_best_weights(tmp_path):
    data = pack(tmp_path, noise=600)
    record, _ = trained(tmp_path / "run", data, "fashion-dense", patience=3)
    losses = [epoch["val_loss"] for epoch in record["epochs"]]
    assert record["best_epoch"] == np.argmin(losses) + 1 == len(losses) - 3
    rows = data.rows(VAL)
    kept = probabilities(load_model(tmp_path / "run/trained.safetensors"), data.images, rows)
    assert (
        -np.log(kept[range(len(rows)), data.labels[rows]]).mean() == pytest.approx(min(losses), rel=1e-5) != losses[-1]
    )


@pytest.mark.parametrize("epochs", [1, 5])
def test_loss_that_is_not_finite_ends_the_run_with_no_model(tmp_path, epochs):
    with pytest.raises(SabalError, match=r"stopped being finite.*lr"):
        trained(tmp_path / "run", pack(tmp_path), "mlp", optimizer="sgd", lr=1e30, epochs=epochs, batch_size=8)
    assert not (tmp_path / "run/trained.safetensors").exists()


def test_probabilities_go_through_softmax_once(tmp_path):
    _, evaluation = trained(tmp_path / "run", pack(tmp_path), "mlp", softmax=True, epochs=30)
    # Through two, no probability among three classes can pass 0.58.
    assert min(float(row["confidence"]) for row in read_csv(tmp_path / "run/predictions.csv")) > 0.8
    assert evaluation["test"]["loss"] < 0.2


def test_binary_model_is_scored_without_its_dropout(tmp_path):
    data = pack(tmp_path, classes=("no", "yes"))
    record, evaluation = trained(tmp_path / "run", data, "fashion-binary", epochs=10)
    assert evaluation["test"]["accuracy"] == 1 > record["epochs"][-1]["train_accuracy"]
    assert evaluation["layers"][-1]["shape"] == [1]


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 5, 3), (8, 8, 1), (28, 28, 1), (33, 47, 3), (100, 200, 3)])
def test_fast_learns_images_of_any_shape(tmp_path, shape):
    _, evaluation = trained(tmp_path / "run", pack(tmp_path, shape, noise=3), "fast", epochs=40)
    assert evaluation["test"]["accuracy"] == 1


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_half_precision_learns_and_saves_full_precision(tmp_path, precision):
    record, evaluation = trained(tmp_path / "run", pack(tmp_path), "mlp", precision=precision, epochs=10)
    assert record["allocations"][0]["precision"] == precision and evaluation["test"]["accuracy"] == 1
    assert {p.dtype for p in load_model(tmp_path / "run/trained.safetensors").parameters()} == {torch.float32}


def test_full_gpu_gets_advice():
    cause = explain(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"))
    assert "Halve batch_size" in cause and "2.00 GiB" in cause and "Traceback" not in cause


@pytest.mark.parametrize("shape", [(3, 5, 3), (28, 28, 1), (57, 90, 3), (150, 200, 1)])
def test_strong_learns_images_of_any_shape(tmp_path, shape):
    data = pack(tmp_path, shape, noise=3, count=60)
    plain = {"flip": False, "flip_vertical": False, "shift": 1}
    _, evaluation = trained(tmp_path / "run", data, "strong", epochs=16, model_args={"width": 8}, **plain)
    assert (
        evaluation["test"]["accuracy"] == evaluation["test"]["accuracy_of_one_view"] == 1 and evaluation["views"] == 3
    )


@pytest.mark.parametrize(("batch", "features"), [(32, 21632), (3, 8193), (1, 9000)])
def test_wide_dense_layer_has_the_outputs_and_gradients_of_torchs(batch, features):
    torch.manual_seed(0)
    layer, inputs = Linear(features, 128), torch.randn(batch, features, requires_grad=True)
    ours, torchs = layer(inputs), nn.Linear.forward(layer, inputs)
    gradients = [torch.autograd.grad(y.square().sum(), [inputs, *layer.parameters()]) for y in (ours, torchs)]
    torch.testing.assert_close((ours, gradients[0]), (torchs, gradients[1]), atol=1e-4, rtol=1e-4)


def test_whitened_patches_are_uncorrelated():
    images = nn.functional.avg_pool2d(torch.randn(50, 3, 33, 33, generator=torch.Generator().manual_seed(0)), 2, 1)
    network = StrongNet((3, 32, 32), 10, width=2)
    network.fit_stem(images)
    values = network[0](images).detach().transpose(0, 1).flatten(1)
    torch.testing.assert_close(values[:12].cov(), torch.eye(12), atol=0.03, rtol=0)
    assert torch.equal(values[12:], -values[:12])


def test_each_image_takes_all_its_mirror_images_in_four_epochs():
    flips = torch.stack([Augmentation(True, 0, True).draw(7, epoch, 50)[:, :2] for epoch in range(4)], 1)
    assert all(len(image.unique(dim=0)) == 4 for image in flips)


def test_images_grow_to_their_full_size_by_the_middle_of_training():
    sizes = [resized(torch.zeros(1, 3, 32, 64), 0.5, done).shape[2:] for done in (0, 0.24, 0.25, 0.5, 0.99)]
    assert sizes == [(16, 32), (16, 32), (24, 48), (32, 64), (32, 64)]


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 3]), st.booleans(), st.integers(0, 3), st.booleans())
def test_augmentation_is_a_shift_and_a_mirror_of_each_image(height, width, channels, flip, shift, vertical):
    random = np.random.default_rng(0)
    images = random.integers(0, 256, (40, height, width, channels), np.uint8)
    augmentation = Augmentation(flip, shift, vertical)
    draws = augmentation.draw(0, 0, 40)
    assert draws[:, 0].any() == flip and draws[:, 1].any() == vertical and draws[:, 2:4].abs().max() == shift
    found = augmentation.move(torch.from_numpy(images), draws).numpy()
    for image, result, (mirrored, upended, up, left, *_) in zip(images, found, draws.tolist(), strict=True):
        padded = np.pad(
            image[:: 1 - 2 * upended, :: 1 - 2 * mirrored], [(shift, shift), (shift, shift), (0, 0)], "edge"
        )
        assert np.array_equal(result, padded[shift + up :][:height, shift + left :][:, :width])


def test_epoch_can_be_entered_at_any_batch(tmp_path):
    data = pack(tmp_path, (64, 64, 3), count=200)
    batches = Session(
        work_for(tmp_path, data, "mlp", batch_size=7),
        data,
        Engine(Hardware.of("cpu"), Speedups(True), 1),
        1,
        Requests(),
    ).train
    whole = list(batches.shuffled((0, 0), Augmentation(True, 2), 0))
    assert sum(len(labels) for _, labels in whole) == batches.count and len(whole) == batches.per_epoch
    for skip in range(len(whole) + 1):
        rest = batches.shuffled((0, 0), Augmentation(True, 2), skip)
        assert all(torch.equal(a[0], b[0]) for a, b in zip(whole[skip:], rest, strict=True))


def test_schedule_rises_then_falls():
    settings = with_overrides("mlp", {"schedule": "linear", "warmup": 0.2})
    assert [rate_factor(settings, step, 5) for step in range(5)] == [0.5, 1, 0.75, 0.5, 0.25]


def test_terminal_gets_a_progress_bar(tmp_path):
    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    assert start(tmp_path, [work_for(tmp_path / "run", pack(tmp_path), "mlp", epochs=1)], stderr=terminal).wait() == 0
    shown = os.read(reader, 10_000).decode()
    assert "run epoch 1/1:   0%|" in shown and "run epoch 1/1: train loss" in shown

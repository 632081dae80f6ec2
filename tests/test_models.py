"""Users' own code, class weights and data larger than memory."""

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import timm
import torch
from grid_search import search
from runs import pack, probabilities, train, work_for
from sources import encoded, named, packed, pixels_for, write

import sabal
from sabal.config.architectures import ARCHITECTURES
from sabal.config.recipes import with_overrides
from sabal.data.packed import TEST
from sabal.errors import SabalError, explain
from sabal.files import read_json, read_sources
from sabal.models.export import export_onnx
from sabal.models.file import FORMAT, load_model
from sabal.problems.objectives.single_label import SingleLabelObjective
from sabal.project import PROJECT
from sabal.records import trust
from sabal.training import store
from sabal.training.frozen import FrozenPass
from sabal.training.losses import make_criterion

NET = """
from torch import nn
import layers

class Net(nn.Module):
    def __init__(self, num_classes, hidden=8):
        super().__init__()
        self.first, self.last = layers.first(hidden), nn.Linear(hidden, num_classes)

    def forward(self, x):
        return self.last(self.first(x.view(len(x), -1)).relu())
"""
LAYERS = "from torch import nn\nfirst = nn.LazyLinear\n"


def trained(folder, data, recipe, files=None, start=None, **settings):
    code = files and write(folder / "code", {name: text.encode() for name, text in files.items()})
    train(work_for(folder, data, recipe, code=code, start=start, **settings))
    return load_model(folder / "trained.safetensors", trust_code=True)


def accuracy(classifier, data):
    rows = data.rows(TEST)
    return np.mean(probabilities(classifier, data.images, rows).argmax(1) == data.labels[rows])


def test_probe_trains_only_the_head_on_features_computed_once(tmp_path, monkeypatch):
    safetensors.torch.save_model(original := timm.create_model("test_resnet"), str(start := tmp_path / "w.safetensors"))
    data, calls, compute = pack(tmp_path, (32, 32, 3), noise=10), [], FrozenPass._write
    monkeypatch.setattr(FrozenPass, "_write", lambda *arguments: calls.append(compute(*arguments)))
    for seed in (0, 1):
        classifier = trained(tmp_path / str(seed), data, "probe", start=start, model="test_resnet", seed=seed)
        assert accuracy(classifier, data) == read_json(tmp_path / f"{seed}/run.json")["epochs"][-1]["val_accuracy"] == 1
        for name, value in classifier.network.state_dict().items():
            assert name.startswith("head.") or torch.equal(value, original.state_dict()[name.removeprefix("body.")])
    assert len(calls) == 1


def test_averaged_flips_give_a_mirrored_image_the_same_answer(tmp_path):
    data, rows = pack(tmp_path), np.arange(5)
    for average in (False, True):
        classifier = trained(tmp_path / str(average), data, "finetune", model="mlp", epochs=1, average_flips=average)
        upright = probabilities(classifier, data.images, rows)
        for mirrored in (data.images[:, ::-1], data.images[:, :, ::-1]):
            assert np.allclose(probabilities(classifier, mirrored.copy(), rows), upright, atol=1e-6) == average


def test_finetunes_rate_suits_the_network():
    assert [
        with_overrides("finetune", {"model": name}).lr
        for name in ("resnet18", "resnet50", "torchvision/resnet50", "vit_base_patch16_224")
    ] == [0.004, 0.002, 0.0006, 0.0001]


@pytest.mark.parametrize("recipe", ["fast", "lenet", "finetune", "probe"])
def test_own_model_trains_under_any_recipe(tmp_path, recipe):
    data = pack(tmp_path, (6, 6, 3), noise=10)
    files = {"net.py": NET, "layers.py": LAYERS}
    classifier = trained(
        tmp_path / "run", data, recipe, files, model="net.py:Net", model_args={"hidden": 32}, epochs=30
    )
    assert accuracy(classifier, data) == 1 and classifier.network.last.in_features == 32


def test_two_models_in_one_job_each_import_their_own_files(tmp_path):
    other = LAYERS + "first = lambda size: nn.Sequential(nn.LazyLinear(size), nn.Tanh())"
    for name, layers in (("LazyLinear", LAYERS), ("Sequential", other), ("LazyLinear", LAYERS)):
        found = trained(
            tmp_path / name, pack(tmp_path), "mlp", {"net.py": NET, "layers.py": layers}, model="net.py:Net", epochs=1
        )
        assert type(found.network.first).__name__ in name


def test_script_at_the_top_of_a_file_changes_no_seed_file_or_output(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    script = "import torch; torch.manual_seed(42); print('hello'); torch.save(1, 'mine.pt')\n"
    for name, net in (("plain", NET), ("script", script + NET)):
        trained(tmp_path / name, pack(tmp_path), "mlp", {"net.py": net, "layers.py": LAYERS}, model="net.py:Net")
    plain, scripted = (
        safetensors.torch.load_file(tmp_path / name / "trained.safetensors") for name in ("plain", "script")
    )
    torch.testing.assert_close(scripted, plain, rtol=0, atol=0)
    assert not (tmp_path / "mine.pt").exists() and not capsys.readouterr().out


def test_error_in_own_code_shows_its_own_lines_alone(tmp_path):
    with pytest.raises(AttributeError) as error:
        trained(
            tmp_path,
            pack(tmp_path),
            "mlp",
            {"net.py": NET, "layers.py": "import torch\ntorch.nn.Relu"},
            model="net.py:Net",
        )
    assert explain(error.value).splitlines()[1:] == [
        "  net.py, line 3: import layers",
        "  layers.py, line 2: torch.nn.Relu",
    ]


def test_code_in_a_model_file_runs_only_when_trusted(tmp_path):
    trained(tmp_path / "run", pack(tmp_path), "mlp", {"net.py": NET, "layers.py": LAYERS}, model="net.py:Net", epochs=1)
    with pytest.raises(SabalError, match=r"carries Python code \(layers\.py, net\.py\).*--trust-code"):
        sabal.load(tmp_path / "run/trained.safetensors")
    trust.remember(read_sources(tmp_path / "run/code"))
    assert sabal.load(tmp_path / "run/trained.safetensors").classes == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("layers.first(hidden)", "nn.Linear(784, hidden)", r"fails for images of 1 × 12 × 12 .*2x144 and 784x8"),
        (
            "nn.Linear(hidden, num_classes)",
            "nn.Linear(hidden, 10)",
            r"returns shape \(2, 10\).*expected shape \(2, 3\)",
        ),
        (".relu())", ".relu()).softmax(1)", "remove its last softmax"),
        ("class Net", "class Nett", 'no class "Net"; did you mean "Nett"'),
        ("hidden=8", "hidden", "missing a required argument: 'hidden'. Set its arguments with model_args"),
        ("import layers", "import absent", "No module named 'absent'. It can import installed packages"),
        (".relu())", ".relu()).squeeze()", "for a batch of 1"),
        (".relu())", ".relu() + nn.functional.dropout(x.new_ones(8)))", "random answers in evaluation mode"),
        ("import layers", "import layers, sys; sys.exit()", "exits when imported"),
        ("import layers", "import layers; open('w.pt')", "opens w.pt, but only Python files go with a model"),
        ("super().__init__()", "super().__init__(); __import__('torch').manual_seed(9)", "calls torch.manual_seed"),
    ],
)
def test_model_that_breaks_the_contract_is_told_how(tmp_path, old, new, message):
    with pytest.raises(SabalError, match=message):
        trained(
            tmp_path / "run",
            pack(tmp_path),
            "mlp",
            {"net.py": NET.replace(old, new), "layers.py": LAYERS},
            model="net.py:Net",
        )


def test_own_loss_gets_its_arguments_and_must_give_one_number(tmp_path):
    code = (
        "import torch.nn.functional as F\ndef Loss(o, y, sign, how): return sign * F.cross_entropy(o, y, reduction=how)"
    )
    data, settings = pack(tmp_path), {"files": {"loss.py": code}, "loss": "loss.py:Loss"}
    assert (
        accuracy(trained(tmp_path / "a", data, "mlp", loss_args={"sign": -1, "how": "mean"}, **settings), data) < 1 / 3
    )
    with pytest.raises(SabalError, match=r"returns shape \(64,\); expected a tensor of one number"):
        trained(tmp_path / "b", data, "mlp", loss_args={"sign": 1, "how": "none"}, **settings)


@pytest.mark.parametrize(("weights", "expected"), [("balanced", 0.5), ({"rare": 10}, 10 / 110), (None, 1 / 101)])
def test_class_weights_set_the_answer_for_images_that_look_alike(weights, expected):
    labels = np.array([0] * 100 + [1])
    objective, settings, classes = (
        SingleLabelObjective(),
        with_overrides("mlp", {"class_weights": weights}),
        ["common", "rare"],
    )
    criterion = make_criterion(objective, settings, classes, objective.weights(settings, classes, labels), {})
    logits = torch.tensor([1 - expected, expected]).log().requires_grad_()
    criterion(logits.expand(101, 2), torch.from_numpy(labels)).backward()
    assert logits.grad.abs().max() < 1e-6


@pytest.mark.parametrize("recipe", ["fast", "lenet"])
def test_streamed_data_gives_the_weights_of_resident_data(tmp_path, monkeypatch, recipe):
    data = pack(tmp_path, (90, 100, 3), count=150)
    settings = {"epochs": 1.5, "batch_size": 16, "flip": True, "flip_vertical": True, "shift": 2, "holdout": True}
    trained(tmp_path / "resident", data, recipe, **settings)
    monkeypatch.setattr(store, "MOST_RESIDENT_BYTES", 0)
    trained(tmp_path / "streamed", data, recipe, **settings)
    assert len({(tmp_path / name / "trained.safetensors").read_bytes() for name in ("resident", "streamed")}) == 1


def test_model_remembers_how_deep_images_were_scaled(tmp_path):
    files = {name: encoded(pixels_for(name, (8, 8)).astype(np.uint16) * 16) for name in named("a", "b", "c")}
    data = packed(write(tmp_path / "scans", files))
    trained(tmp_path / "run", data, "mlp", epochs=1)
    model = sabal.load(tmp_path / "run/trained.safetensors")
    assert np.array_equal([model.prepare(tmp_path / "scans" / file) for file in data.files()], data.images)


@pytest.mark.parametrize("model", ARCHITECTURES)
def test_built_in_network_works_in_skorch_and_a_grid_search(tmp_path, model):
    data = pack(tmp_path, (16, 16, 3), ("a", "b"), count=200, noise=10)
    images = (data.images.transpose(0, 3, 1, 2) / 127.5 - 1).astype(np.float32)
    assert search(model, images, data.labels, **{"width": 8} if model == "strong" else {}).best_score_ > 0.9


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_model_stored_in_any_format_gives_the_answers_it_gave(number):
    stored = np.load(PROJECT / f"tests/stored/format-{number}.npz")
    classifier = load_model(PROJECT / f"tests/stored/format-{number}.safetensors")
    assert np.allclose(classifier(torch.from_numpy(stored["images"])).detach(), stored["probabilities"], atol=1e-5)


def test_onnx_averages_the_same_shifted_views(tmp_path):
    data = pack(tmp_path, (32, 32, 3), noise=200)
    train(work_for(tmp_path / "run", data, "strong", epochs=2, model_args={"width": 4}))
    classifier, rows = load_model(tmp_path / "run/trained.safetensors"), data.rows(TEST)
    export_onnx(classifier, tmp_path / "model.onnx")
    [found] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"images": data.images[rows]})
    assert classifier.spec.view_shift and np.allclose(found, probabilities(classifier, data.images, rows), atol=1e-4)

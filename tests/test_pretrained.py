"""Networks from timm, torchvision and the hub, with weights from a mirror that the test makes."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import timm
import torch
import torchvision
from sources import named, write
from studies import run_here

import sabal
from sabal.models.networks import library

SMALL_SWIN = {"embed_dim": 8, "depths": [1, 1, 1, 1], "num_heads": [1, 1, 1, 1]}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sabal.stages.report.render", lambda *_: "")
    write(tmp_path / "photos", named("a", "b", count=4))


def finetune(model, size=32, mirror="mirror", succeeds=True, **settings):
    """With so low a rate that the weights stay those that it started from."""
    experiment = {"recipe": "finetune", "model": model, "epochs": 1, "lr": 1e-15, "holdout": False} | settings
    config = {"datasets": {"d": {"source": "photos", "size": size}}, "experiments": {"e": experiment}, "mirror": mirror}
    return run_here(Path.cwd(), json.dumps(config), succeeds)


def put(network, repository=None):
    file = Path("mirror", repository or network.pretrained_cfg["hf_hub_id"], "model.safetensors")
    write(file.parent, {file.name: safetensors.torch.save(network.state_dict())})
    return network


def assert_started_from(original):
    name, weights = next((name, each) for name, each in original.named_parameters() if each.ndim == 4)
    torch.testing.assert_close(sabal.load("e").classifier.network.get_parameter(name), weights)


@pytest.mark.parametrize(
    ("model", "size", "arguments"),
    [
        ("vit_tiny_patch16_224", [48, 64], {"depth": 1}),
        ("beit_base_patch16_224", 64, {"depth": 1, "embed_dim": 24}),
        ("swin_tiny_patch4_window7_224", [64, 96], SMALL_SWIN),
        ("maxvit_nano_rw_256", 64, {}),
    ],
)
def test_timms_network_starts_from_its_weights_at_another_size(model, size, arguments):
    original = put(timm.create_model(model, **arguments))
    finetune(model, size, model_args=arguments)
    assert_started_from(original)
    spec = sabal.load("e").classifier.spec
    assert [spec.mean, spec.std] == [list(original.pretrained_cfg[key]) for key in ("mean", "std")]


def test_every_spelling_of_a_name_is_the_same_run_and_weights_are_fetched_once(server):
    original = timm.create_model("test_resnet")
    server.answer = lambda request: request.reply(safetensors.torch.save(original.state_dict()))
    finetune("test_resnet.r160_in1k", mirror=server.url)
    for spelling in ("timm/test_resnet.r160_in1k", "hf-hub:timm/test_resnet.r160_in1k"):
        assert not finetune(spelling, mirror=server.url).stages
    finetune("test_resnet.r160_in1k", size=40, mirror=server.url)
    assert server.requested == ["/timm/test_resnet.r160_in1k/model.safetensors"]
    assert_started_from(original)


def test_timms_old_name_gets_the_weights_that_it_stands_for():
    original = put(timm.create_model("resnet18.fb_ssl_yfcc100m_ft_in1k"))
    finetune("ssl_resnet18")
    assert_started_from(original)


def test_anyones_repository_in_timms_format_gives_a_model_that_opens_without_it(capsys):
    original = put(timm.create_model("test_vit", depth=1, num_classes=0), "lab/tissue")
    config = {"architecture": "test_vit", "model_args": {"depth": 1}, "pretrained_cfg": {"mean": [0.7, 0.6, 0.7]}}
    write(Path("mirror"), {"lab/tissue/config.json": json.dumps(config).encode(), "lab/other/config.json": b"{}"})
    finetune("hf-hub:lab/tissue")
    finetune("lab/other", succeeds=False)
    assert "experiments.e.model: lab/other is not in timm's format" in capsys.readouterr().err
    shutil.rmtree("mirror"), shutil.rmtree("cache")
    assert_started_from(original)
    assert sabal.load("e").classifier.spec.mean == [0.7, 0.6, 0.7]


@pytest.fixture
def torchvision_mirror(monkeypatch):
    def put(network):
        (folder := Path("mirror/torchvision")).mkdir(parents=True)
        torch.save(dict(network.state_dict()), file := folder / "net.pth")
        file = file.rename(folder / f"net-{hashlib.sha256(file.read_bytes()).hexdigest()[:8]}.pth")
        monkeypatch.setattr(library, "torchvision_url", lambda _: f"https://unused.invalid/{file.name}")
        return file

    return put


@pytest.mark.parametrize("name", ["mnasnet0_5", "vit_b_16"])
def test_torchvisions_network_starts_from_its_weights_at_another_size(torchvision_mirror, name):
    torchvision_mirror(original := torchvision.models.get_model(name))
    finetune(f"torchvision/{name}", optimizer="sgd", holdout=True, patience=1)
    assert_started_from(original)


def test_torchvisions_weights_are_opened_only_with_their_official_hash(torchvision_mirror, capsys):
    file = torchvision_mirror(torchvision.models.squeezenet1_1())
    torch.save(torchvision.models.squeezenet1_1().state_dict(), file)
    finetune("torchvision/squeezenet1_1", succeeds=False)
    assert "differs from the original" in capsys.readouterr().err


def test_weights_count_by_their_content(capsys):
    first = put(timm.create_model("test_resnet"))
    summary = finetune("test_resnet").summary()
    second = put(timm.create_model("test_resnet"))
    finetune("test_resnet")
    assert "its starting weights changed" in capsys.readouterr().err
    assert_started_from(second)
    put(first)
    study = finetune("test_resnet")
    assert study.stages == {"download"} and study.summary() == summary


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("resnet81", {}, 'unknown model "resnet81"; did you mean "resnet'),
        ("resnet18.a1_in2k", {}, '"resnet18.a1_in1k"'),
        ("torchvision/alexnett", {}, '"alexnet"'),
        ("torchvision/alexnet", {"size": 16}, "fails for images of 3 × 16 × 16"),
        ("torchvision/vit_b_16", {"size": 40}, "cannot be built for images of 40×40"),
        ("vit_tiny_patch16_224", {"start_size": 0.5}, "Set start_size: 1"),
        ("lenet", {"size": 12}, "too small for lenet, which needs 16 a side"),
    ],
)
def test_name_or_size_that_cannot_work_is_refused_before_any_training(capsys, model, settings, message):
    assert "train" not in finetune(model, succeeds=False, weights=None, **settings).stages
    said = capsys.readouterr().err
    assert "Failed: config.yaml:1: experiments.e.model: " in said and message in said


@pytest.mark.parametrize("model", ["test_resnet", "mlp"])
def test_weights_of_another_network_are_refused(capsys, model):
    put(timm.create_model("test_vit"), "mine")
    assert "train" not in finetune(model, succeeds=False, weights="mirror/mine/model.safetensors").stages
    assert f"the weights do not fit {model}" in capsys.readouterr().err


def test_dry_run_says_that_weights_come_first(finished):
    finished.edit("seeds:", "  tuned: {recipe: finetune}\nseeds:")
    output = finished.run("--cores", "1", "--dry-run")
    assert "To fetch and try: resnet18 on shoes." in output and "2 runs: 2 cached" in output
    assert "those of shoes/tuned can be looked up only after that" in output

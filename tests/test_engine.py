"""Speed-ups: which are chosen, and that training goes on without one that fails."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from runs import outcome, pack, start, train, work_for
from sources import write

from sabal.config.recipes import with_overrides
from sabal.data.packed import TEST
from sabal.engine import graphs
from sabal.engine.engine import Engine
from sabal.engine.fallbacks import after_error
from sabal.engine.hardware import Hardware
from sabal.engine.scoring import Scorer
from sabal.engine.speedups import Workload, for_scoring, for_training
from sabal.errors import Interrupted
from sabal.files import read_json
from sabal.models.file import load_model
from sabal.project import PROJECT
from sabal.records.folders import RunFolder
from sabal.records.speedups import Speedups
from sabal.signals import Requests
from sabal.training import fitting
from sabal.training.optimizer import Optimizer

CARDS = {
    name: Hardware("cuda", name, capability, has_bf16=capability >= (8, 0))
    for name, capability in {"P100": (6, 0), "V100": (7, 0), "A100": (8, 0), "H100": (9, 0)}.items()
}
CPU = Hardware("cpu", "a processor")
NET = """\
import random, torch
CALLS = 0
class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(144, 3)
        self.calls = 0
    def forward(self, x):
        global CALLS
        x = x.flatten(1)
        if self.training:
            {}
        return super().forward(x)
"""


def chosen(card, recipe, operations=3e14, ranks=1, **overrides):
    return for_training(CARDS[card], with_overrides(recipe, overrides), Workload([32, 32, 3], 425, ranks, operations))


def own(folder, line, **settings):
    """A work for a network of one layer, whose input goes through `line` in training."""
    code = write(folder.parent / "code", {"net.py": NET.format(line).encode()})
    return work_for(folder, pack(folder.parent), "mlp", model="net.py:Net", code=code, batch_size=20, **settings)


def trained(work, device="cpu"):
    """What a run came to, and the speed-ups that it recorded."""
    run = train(work, device=device)
    return outcome(run), Speedups(**read_json(run.record)["allocations"][-1]["speedups"])


@pytest.fixture
def choose(monkeypatch):
    """Overrules the engine, so that a processor does what only a card would by default."""

    def overrule(**choices):
        monkeypatch.setattr(fitting, "for_training", lambda *given: replace(for_training(*given), **choices))

    return overrule


@pytest.mark.parametrize(
    ("card", "precision", "tf32", "compiled"),
    [
        ("P100", "fp32", False, False),
        ("V100", "fp16", False, False),
        ("A100", "bf16", True, True),
        ("H100", "bf16", True, True),
    ],
)
def test_each_card_gets_what_suits_it_by_default(card, precision, tf32, compiled):
    expected = Speedups(True, precision, tf32, channels_last=True, fused_optimizer=True, graphs=True)
    assert chosen(card, "strong") == chosen(card, "finetune") == expected
    assert chosen(card, "lenet") == replace(expected, precision="fp32")
    assert chosen(card, "fast", model="mine.py:Net") == replace(expected, channels_last=False)
    assert chosen(card, "strong", ranks=2) == replace(expected, graphs=False)
    assert chosen(card, "strong", operations=200 * 3e14) == replace(expected, compiled=compiled)
    assert chosen(card, "strong", operations=200 * 3e14, gpu_speedups=False) == Speedups(False)
    assert (for_scoring(CARDS[card], True, False).precision, for_scoring(CARDS[card], False, False).precision) == (
        precision,
        "fp32",
    )


def test_default_run_records_that_speedups_are_on(tmp_path, device):
    _, speedups = trained(work_for(tmp_path / "run", pack(tmp_path), "fast"), device)
    assert speedups.on and speedups.fused_optimizer and speedups.graphs == (device == "cuda") and not speedups.dropped


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("x = x / max(1, x.max().item())", "it failed: "),
        ("x = x - float(x.cpu().numpy().mean())", "it failed: |gave other weights"),
        ("x = x * random.uniform(0.5, 1)", "draws random numbers"),
        ("self.calls += 1; x = x * (self.calls < 9)", "changes calls of Net"),
        ("CALLS += 1", "changes CALLS of net.py"),
    ],
)
def test_step_that_a_graph_would_get_wrong_trains_plainly_and_says_why(tmp_path, choose, device, line, reason):
    choose(graphs=False)
    plain, _ = trained(own(tmp_path / "plain", line), device)
    choose(graphs=True)
    found, speedups = trained(own(tmp_path / "run", line), device)
    [why] = speedups.dropped
    assert found == plain and not speedups.graphs and re.match(f"going on without graphs, since .*({reason})", why)
    assert (tmp_path / "run/train.log").read_text().count(why) == 1


def test_own_network_with_dropout_is_replayed_to_the_same_weights(tmp_path, choose, device):
    line = "x = torch.nn.functional.dropout(x)"
    choose(graphs=False)
    plain, _ = trained(own(tmp_path / "plain", line), device)
    choose(graphs=True)
    found, speedups = trained(own(tmp_path / "run", line), device)
    assert found == plain and speedups.graphs


def test_capture_that_raises_halfway_through_a_step_leaves_no_trace_in_the_weights(tmp_path, choose, monkeypatch):
    def failing(step):
        return lambda *batch: [step(*batch), 1 / 0]

    data = pack(tmp_path)
    plain, _ = trained(work_for(tmp_path / "plain", data, "mlp"))
    choose(graphs=True)
    monkeypatch.setattr(graphs, "make_fx", lambda step: failing(step) if step.__name__ == "step" else lambda _: None)
    found, speedups = trained(work_for(tmp_path / "run", data, "mlp"))
    assert found == plain and speedups.dropped == ["going on without graphs, since it failed: division by zero"]


def test_compiled_step_is_used_only_if_it_is_right_and_a_resumed_run_keeps_its_choice(tmp_path, choose, device):
    right = "x = torch.nn.functional.dropout(x, 0.2); print(end='')"  # which torch cannot compile, and runs as it is
    (_, plain_epochs, *_), _ = trained(own(tmp_path / "plain", right), device)
    choose(compiled=True)  # as in a job of many runs
    with pytest.raises(Interrupted):
        train(own(tmp_path / "run", right), Requests(stop=True), device=device)
    choose(compiled=False)
    (_, epochs, *_), speedups = trained(own(tmp_path / "run", right), device)
    assert speedups.compiled and speedups.graphs == (device == "cuda") and any((tmp_path / "compiled").rglob("*.py"))
    assert epochs == [pytest.approx(epoch, rel=1e-3) for epoch in plain_epochs]

    wrong = "x = torch.nn.functional.dropout(x, 0.2) * (1 + torch.compiler.is_compiling())"
    plain, _ = trained(own(tmp_path / "plain2", wrong), device)
    choose(compiled=True)
    found, speedups = trained(own(tmp_path / "run2", wrong), device)
    assert found == plain and not speedups.compiled
    assert re.fullmatch(r"going on without compiling, since the compiled step gave other \w+ .*", *speedups.dropped)


def test_missing_compiler_is_named_and_costs_only_speed(tmp_path, monkeypatch):
    data = pack(tmp_path)
    plain, _ = trained(work_for(tmp_path / "plain", data, "mlp"))
    monkeypatch.setenv("CXX", "/nowhere/g++")
    assert (
        start(tmp_path, [work_for(tmp_path / "run", data, "mlp", compile=True)], "--threads=1", "--device=cpu").wait()
        == 0
    )
    [why] = read_json(tmp_path / "run/run.json")["allocations"][0]["speedups"]["dropped"]
    assert outcome(RunFolder(tmp_path / "run")) == plain and re.search("without compiling.*compiler.*/nowhere", why)


@pytest.mark.parametrize(
    ("line", "precision", "reason"),
    [
        ("x = torch.nn.functional.linear(x, 1e5 * torch.eye(144, device=x.device)) / 1e5", "fp16", "fp16 overflowed"),
        ("x = x * torch.tensor((x @ x.T).cpu().numpy() >= 0).all()", "bf16", "bf16 failed: .*BFloat16"),
    ],
)
def test_half_precision_that_fails_starts_again_in_fp32(tmp_path, device, line, precision, reason):
    plain, _ = trained(own(tmp_path / "plain", line), device)
    work = own(tmp_path / "run", line, precision=precision)
    found, speedups = trained(work, device)
    assert found == plain and speedups.precision == "fp32"
    assert re.match(f"starting again in fp32, since {reason}", speedups.dropped[0])


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("recipe", ["mlp", "lenet", "fast"])
def test_step_whose_gradients_overflow_is_skipped(device, recipe, fused):
    engine = Engine(Hardware.of(device), Speedups(True, "fp16", fused_optimizer=fused), 1)
    network = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Linear(4, 2)).to(device)
    optimizer = Optimizer(network.parameters(), with_overrides(recipe, {}), 10, engine)

    def state_after(factor):
        optimizer.zero_grad()
        optimizer.backward(network(torch.ones(1, 4, device=device)).sum() * factor)
        optimizer.step()
        scale, _, *moments = optimizer.memory()
        return scale.item(), torch.cat([each.detach().flatten().cpu() for each in (*network[1].parameters(), *moments)])

    (scale, before), (halved, after), (kept, later) = map(state_after, (1, 1e38, 1))
    assert torch.equal(before, after) and not torch.equal(after, later) and later.isfinite().all()
    assert halved == kept == scale / 2


def test_kernel_that_cannot_repeat_is_allowed_and_named():
    torch.use_deterministic_algorithms(True)
    try:
        with pytest.raises(RuntimeError) as raised:
            torch.zeros(2).put_(torch.tensor([0]), torch.ones(1))
    finally:
        torch.use_deterministic_algorithms(False)
    fewer = after_error(Speedups(True), raised.value)
    assert not fewer.strictly_repeatable and fewer.dropped[0].endswith("torch has no repeatable put_")
    assert after_error(fewer, raised.value) is None


def test_scores_are_in_half_precision_only_while_it_agrees_with_fp32():
    engine, images = Engine(CPU, Speedups(True, "fp16"), 1), np.ones((600, 2, 2, 1), np.uint8)

    def scores(weight, offset=0):
        def function(batch):
            return torch.nn.functional.linear(batch.flatten(1).float(), torch.full((1, 4), weight)) - offset

        return np.concatenate(list(Scorer(engine, function, [2, 2, 1]).batches(images, np.arange(600))))[:, 0]

    assert set(scores(1000.1)) == {4000}
    assert np.allclose(scores(1000.1, offset=4000), 0.4, atol=1e-3)
    images[-1] = 255  # whose batch overflows
    assert scores(1000.1)[[0, -1]].tolist() == [4000, pytest.approx(255 * 4000.4)]


def test_strong_takes_more_views_only_of_images_that_it_is_unsure_of(tmp_path):
    data = pack(tmp_path, (28, 28, 1), noise=300, count=300)
    trained(work_for(tmp_path / "run", data, "strong", epochs=5, model_args={"width": 8}))
    classifier, images = (
        load_model(tmp_path / "run/trained.safetensors").members[0],
        torch.from_numpy(data.images[data.rows(TEST)]),
    )
    with torch.no_grad():
        first = classifier.answers(images)[1]
        lead = -first.topk(2).values.diff()[:, 0]
        classifier.spec = replace(classifier.spec, sure_lead=None)
        averaged = classifier(images)
        classifier.spec = replace(classifier.spec, sure_lead=lead.median().item())
        seen = []
        classifier.network.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
        found = classifier(images)
    unsure = lead < lead.median()
    torch.testing.assert_close(found, torch.where(unsure[:, None], averaged, first))
    assert seen == [len(images)] + 11 * [unsure.sum()]


def test_no_private_name_of_torch_is_used():
    private = re.compile(r"\btorch(\.\w+)*\._[a-z]|from torch[\w.]* import .*\b_[a-z]|_supports_amp_")
    files = [file for folder in ("src", "scripts", "benchmarks") for file in (PROJECT / folder).rglob("*.py")]
    assert files and not [file.name for file in files if private.search(file.read_text("utf-8"))]


@pytest.mark.parametrize(
    ("recipe", "shape", "overrides", "expected"),
    [
        ("finetune", [32, 32, 3], {}, "bf16"),
        ("finetune", [16, 200, 3], {}, "fp32"),
        ("finetune", [16, 16, 3], {"size": 64}, "bf16"),
        ("finetune", [32, 32, 3], {"start_size": 0.5}, "fp32"),
        ("fast", [16, 16, 3], {}, "bf16"),
    ],
)
def test_processor_keeps_bf16_from_maps_of_one_pixel(recipe, shape, overrides, expected):
    settings, work = with_overrides(recipe, overrides), Workload(shape, 425, 1, 0)
    assert for_training(replace(CPU, has_bf16=True), settings, work).precision == expected
    assert for_training(CARDS["A100"], settings, work).precision == "bf16"

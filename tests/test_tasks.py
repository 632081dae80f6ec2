"""One label, several labels and a number each get all that the others do."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
import yaml
from runs import evaluate, outcome, pack, train, work_for
from sklearn import metrics
from sources import write
from studies import read_csv, run_here
from studies import sabal as command
from tasks import CONFIG, HEADLINES, STRESSES, write_leaves

import sabal
from sabal.config import auto
from sabal.config.recipes import DatasetFacts
from sabal.config.study import Study
from sabal.errors import SabalError
from sabal.files import read_json
from sabal.models.file import load_model
from sabal.planning.candidates import trials_of
from sabal.problems.objectives import objective_for

GOOD = {"single-label": ("accuracy", 0.7), "multi-label": ("mean_ap", 0.8), "regression": ("r2", 0.8)}


def final(study, task, experiment="quick"):
    rows = (row for row in study.summary() if (row["dataset"], row["experiment"]) == (task, experiment))
    return next(row for row in rows if row["role"] == "final")


def predictions_of(study, task):
    return read_csv(study.path / final(study, task)["run_dir"] / "predictions.csv")


def test_it_is_learnt_and_a_grid_in_folds_chooses_by_the_tasks_own_score(three_tasks_original, task):
    name, least = GOOD[task]
    quick, tuned = (final(three_tasks_original, task, each) for each in ("quick", "tuned"))
    assert float(quick[f"test_{name}"]) > least and tuned["trial"] == "lr=0.2"
    assert [name for name in HEADLINES.values() if quick[f"test_{name}"]] == [HEADLINES[task]]
    finish = read_json(three_tasks_original.path / tuned["run_dir"] / "evaluation.json")["finish"]
    assert finish["held_out"] > 240 and finish["unfamiliar_beyond"]
    assert (len(finish["cuts"]), bool(finish["margin"])) == (3 * (task == "multi-label"), task == "regression")


def test_groups_stay_whole_and_images_keep_their_sides(three_tasks, task):
    def sides():
        return {row["file"]: row["split"] for row in read_csv(f"results/splits/{task}.csv")}

    before = sides()
    assert all(before[f"{n}.png"] == before[f"{n + 1}.png"] for n in range(0, 300, 2))
    assert 35 <= list(before.values()).count("test") <= 55
    lines = Path("leaves.csv").read_text().splitlines(True)
    Path("leaves.csv").write_text("".join([lines[0], *reversed(lines[41:])]))
    config = yaml.safe_load(CONFIG)
    run_here(
        three_tasks.path,
        yaml.dump({"datasets": {task: config["datasets"][task]}, "experiments": {"e": {"recipe": "mlp", "epochs": 1}}}),
    )
    assert len(after := sides()) >= 260 and after.items() <= before.items()


def test_cache_redoes_only_what_a_label_bears_on(three_tasks):
    assert not run_here(three_tasks.path).stages - {"preprocess", "report", "predict", "evaluate"}
    assert not run_here(three_tasks.path).stages
    sides = [{row["file"]: row["split"] for row in read_csv(f"results/splits/{task}.csv")} for task in HEADLINES]
    original, models, scores = Path("leaves.csv").read_text(), three_tasks.models(), three_tasks.summary()
    rows = [line.split(";") for line in original.splitlines()]
    for side, column, value in zip(sides, (1, 3, 5), ("none", "1", "9999"), strict=True):
        for row in rows[1:]:
            row[column] = value if side[row[0]] == "test" else row[column]
    Path("leaves.csv").write_text("".join(";".join(row) + "\n" for row in rows))
    assert "train" not in run_here(three_tasks.path).stages and three_tasks.models() == models
    for before in (row for row in scores if row["role"] == "final"):
        after = final(three_tasks, before["dataset"], before["experiment"])
        assert after["weights_sha256"] == before["weights_sha256"] and after["test_loss"] != before["test_loss"]
    Path("leaves.csv").write_text(original)
    assert not run_here(three_tasks.path).stages & {"train"} and three_tasks.summary() == scores


def test_command_python_collection_and_onnx_give_the_answers_that_were_scored(three_tasks, task):
    expected, model = predictions_of(three_tasks, task), sabal.load(f"{task}/quick")
    files = [f"leaves/{row['file']}" for row in expected]
    found = list(csv.DictReader(io.StringIO(command("predict", f"{task}/quick", *files))))
    assert list(found[0]) == [
        "file",
        "predicted",
        "confidence",
        "unfamiliar",
        *(["low", "high"] * (task == "regression")),
    ]
    command("export", f"{task}/quick", "model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    [outputs] = session.run(None, {"images": np.stack([model.prepare(file) for file in files])})
    about = {name: json.loads(value) for name, value in session.get_modelmeta().custom_metadata_map.items()}
    answers = {
        "single-label": lambda row: about["classes"][row.argmax()],
        "multi-label": lambda row: "|".join(np.array(about["classes"])[row >= about["cuts"]]),
        "regression": lambda row: row[0],
    }[task]
    read = (lambda cell: pytest.approx(float(cell), abs=0.05)) if task == "regression" else str
    wanted = [read(row["predicted"]) for row in expected]
    assert about["task"] == task and list(map(answers, outputs)) == wanted
    assert [each.predicted for each in model.predict(files)] == wanted
    assert [
        type(each.predicted)(row["predicted"]) for each, row in zip(model.predict(files), found, strict=True)
    ] == wanted
    assert [
        each.predicted for each in sabal.results().predictions if (each.dataset, each.experiment) == (task, "quick")
    ] == wanted
    collection = read_csv(f"results/predictions/{task}.csv")
    others = model.predict([f"others/{row['file']}" for row in collection])
    assert [each.predicted for each in others] == [read(row["predicted"]) for row in collection]
    white = next(model.predict(np.random.default_rng(0).integers(0, 2, (30, 30, 3), np.uint8) * 255))
    assert white.unfamiliar and model.explain(files[0]).size == (224, 224)


def test_evaluate_and_an_external_set_give_the_same_scores(three_tasks, task):
    columns = ["--label-column", "kind"] if task == "single-label" else []  # the others are known by their names
    options = ["others", "--labels", "others.csv", "--group-column", "plant", *columns]
    found = json.loads(command("evaluate", f"{task}/quick", *options, "--json").splitlines()[0])
    [record] = Path(final(three_tasks, task)["run_dir"]).glob("external/*.json")
    name, least = GOOD[task]
    assert found["images"] == 40 and found[name] == pytest.approx(read_json(record)["scores"][name], abs=1e-4)
    assert found[name] > least - 0.15 and "95% interval" in command("evaluate", f"{task}/quick", *options)


def test_published_scores_are_scikit_learns_of_the_published_predictions(three_tasks_original):
    study = three_tasks_original
    true, predicted, low, high = np.array(
        [
            [float(row[name]) for name in ("label", "predicted", "low", "high")]
            for row in predictions_of(study, "regression")
        ]
    ).T
    row = final(study, "regression")
    assert float(row["test_mae"]) == pytest.approx(metrics.mean_absolute_error(true, predicted), abs=1e-3)
    assert float(row["test_r2"]) == pytest.approx(metrics.r2_score(true, predicted), abs=1e-5)
    assert np.mean((low <= true) & (true <= high)) > 0.7
    rows, row = predictions_of(study, "multi-label"), final(study, "multi-label")
    probabilities, each = np.load(study.path / row["run_dir"] / "probabilities.npz")["test"], []
    for name, column in zip(sorted(STRESSES), probabilities.T, strict=True):
        known = [f"{name}?" not in row["label"].split("|") for row in rows]
        marks = np.array([name in row["label"].split("|") for row in rows])
        each.append(metrics.average_precision_score(marks[known], column[known]))
    assert float(row["test_mean_ap"]) == pytest.approx(np.mean(each))


@pytest.mark.parametrize("to_units", [lambda x: x * 1e6, lambda x: x + 1e6, lambda x: x * 1e-9 - 1e-7])
@pytest.mark.parametrize(
    ("recipe", "settings"), [("fast", {"epochs": 3, "batch_size": 20}), ("probe", {"model": "fast"})]
)
def test_other_units_give_the_same_model_in_those_units(tmp_path, recipe, settings, to_units):
    models, answers = [], []
    for name, change in (("plain", lambda x: x), ("other", to_units)):
        data = pack(tmp_path, task="regression", to_units=change)
        run = train(work := work_for(tmp_path / name, data, recipe, **settings))
        evaluate(work)
        models.append(load_model(run.model).network.state_dict())
        answers.append(
            np.array([[float(row[end]) for end in ("low", "predicted", "high")] for row in read_csv(run.predictions)])
        )
    torch.testing.assert_close(*models, rtol=0, atol=0)
    spread = to_units(1) - to_units(0)
    assert np.abs(to_units(answers[0]) - answers[1]).max() < 1e-5 * spread


@pytest.mark.parametrize("task", ["multi-label", "regression"])
@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("strong", {"model_args": {"width": 16}, "epochs": 16, "batch_size": 16}),
        ("finetune", {"model": "fast", "lr": 0.01, "epochs": 12, "mixup": 0.2, "batch_size": 16}),
        ("probe", {"model": "mlp"}),
        ("lenet", {"epochs": 6, "optimizer": "adam"}),
    ],
)
def test_every_kind_of_recipe_learns_it(tmp_path, task, recipe, settings):
    work = work_for(tmp_path / "run", pack(tmp_path, (16, 16, 3), noise=30, task=task), recipe, **settings)
    run = train(work)
    evaluate(work)
    assert read_json(run.evaluation)["test"][GOOD[task][0]] > 0.8


@pytest.mark.parametrize(("task", "loss"), [("multi-label", "BCEWithLogitsLoss"), ("regression", "MSELoss")])
def test_torchs_own_loss_can_be_the_users(tmp_path, task, loss):
    (tmp_path / "loss.py").write_text(f"import torch\ndef loss(o, y): return torch.nn.{loss}()(o, y)")
    run = train(
        work_for(tmp_path / "run", pack(tmp_path, task=task), "mlp", loss="loss.py:loss", code=tmp_path, epochs=40)
    )
    assert outcome(run)[1][-1]["train_accuracy"] > 0.9


def test_one_wild_number_harms_neither_the_model_nor_the_verdict(tmp_path, capsys):
    table = write_leaves(tmp_path) / "leaves.csv"
    config = "datasets: {d: {source: leaves, task: regression, labels: {file: leaves.csv, label: area, group: none}}}\n"
    config += "experiments: {e: {recipe: fast, epochs: 8, batch_size: 16}, p: {recipe: probe, model: mlp}}"
    before = run_here(tmp_path, config).summary()
    sides, lines = read_csv(tmp_path / "results/splits/d.csv"), table.read_text().splitlines()
    for side in ("train", "test"):
        number = next(int(Path(row["file"]).stem) for row in sides if row["split"] == side) + 1
        cells = lines[number].split(";")
        lines[number] = ";".join([*cells[:5], "9999999", *cells[6:]])
    table.write_text("\n".join(lines))
    capsys.readouterr()
    for old, new in zip(before, run_here(tmp_path).summary(), strict=True):
        assert float(new["val_mae"]) < 1.5 * float(old["val_mae"])
    said = capsys.readouterr()
    assert "perhaps a slip" in said.err and "Recommended" in said.out


def test_no_recipe_zooms_or_recolours_a_number_unless_it_is_asked_to(tmp_path):
    write(tmp_path, {"photos/1.png": b"", "labels.csv": b""})
    config = "datasets: {d: {source: photos, labels: labels.csv, task: regression}}\nexperiments:\n"
    (tmp_path / "config.yaml").write_text(
        config + "  s: {recipe: strong}\n  a: {recipe: auto, effort: high, rotate: 5}"
    )
    study, facts = (
        Study.load(tmp_path / "config.yaml"),
        DatasetFacts("d", ["x"], (99, 99, 3), 700, 99, 99, (), (), "regression"),
    )
    trials = [*study.trials["s"], *trials_of(study, "a", facts, auto.candidates(facts, "high"))]
    found = {
        (each.zoom, each.colour, each.jitter, each.rotate)
        for each in (study.settings(trial, facts) for trial in trials)
    }
    assert found == {(0, 0, 0, 0), (0, 0, 0, 5)}


def test_unknown_mark_teaches_nothing():
    objective, outputs = objective_for("multi-label"), torch.tensor([[2.0, -1.0], [0.5, 3.0]], requires_grad=True)
    marks = torch.tensor([[1.0, -1.0], [-1.0, 0.0]])
    settings = type("Settings", (), {"label_smoothing": 0.2})
    own = torch.nn.functional.binary_cross_entropy_with_logits(outputs, objective.for_own_loss(outputs, marks))
    for loss in (objective.criterion(settings, torch.tensor([2.0, 3.0]))(outputs, marks), own):
        [gradient] = torch.autograd.grad(loss, outputs)
        assert (gradient != 0).tolist() == (marks >= 0).tolist()


@pytest.mark.parametrize(
    ("dataset", "experiment", "message"),
    [
        ("task: regression", "recipe: softmax-cnn", "experiments.e.recipe: a softmax chooses one class.*such as fast"),
        ("task: multi-label", "recipe: softmax-cnn", "a softmax chooses one class"),
        ("task: regression", "recipe: fashion-binary", "this loss is for classes"),
        ("task: regression", "recipe: fast, class_weights: balanced", "e.class_weights: a number has no classes"),
        ("task: regression", "recipe: auto, threshold: {class: a, recall: 0.9}", "a number has no classes"),
        ("task: regression", "recipe: fast, select_by: accuracy", "regression has no accuracy; choose from mae"),
        ("task: regression, classes: [a, b]", "recipe: fast", "d.classes: a number has no classes"),
        ("task: regresion", "recipe: fast", 'did you mean "regression"'),
        ("task: single-label", "recipe: fast, loss: smooth-l1", "this loss is for numbers"),
    ],
)
def test_what_cannot_serve_a_task_says_so(tmp_path, dataset, experiment, message):
    write(tmp_path, {"photos/1.png": b"", "labels.csv": b""})
    config = f"datasets: {{d: {{source: photos, labels: labels.csv, {dataset}}}}}\nexperiments: {{e: {{{experiment}}}}}"
    (tmp_path / "config.yaml").write_text(config)
    with pytest.raises(SabalError, match=message):
        Study.load(tmp_path / "config.yaml")


@pytest.mark.parametrize(
    ("options", "task", "said"),
    [
        (["--label-column=area"], "regression", "That is a measurement, so the dataset gets task: regression"),
        ([f"--label-column={name}" for name in STRESSES], "multi-label", "so the dataset gets task: multi-label"),
        (["--label-column=grade"], None, "taken as classes. If they are grades or amounts, set task: regression"),
        (["--label-column=grade", "--task=regression"], "regression", 'with a number, "grade", from 0 to 4'),
    ],
)
def test_init_recognises_the_task_and_says_so(tmp_path, monkeypatch, options, task, said):
    monkeypatch.chdir(write_leaves(tmp_path))
    header, *rows = Path("leaves.csv").read_text().splitlines()
    Path("leaves.csv").write_text("\n".join([f"{header};grade", *(f"{row};{n % 5}" for n, row in enumerate(rows))]))
    assert said in command("init", "study", "--data=leaves", "--labels=leaves.csv", *options)
    assert Study.load(Path("study/config.yaml")).config.datasets["leaves"].task == (task or "single-label")


def test_arrays_serve_each_task(tmp_path):
    random = np.random.default_rng(0)
    images = random.integers(0, 256, (60, 8, 8), np.uint8)
    np.savez(tmp_path / "marks.npz", images=images, labels=random.integers(0, 2, (60, 3)))
    np.savez(tmp_path / "numbers.npz", images=images, labels=random.random((60, 1)))
    datasets = "{m: {source: marks.npz, task: multi-label}, n: {source: numbers.npz, task: regression}}"
    marks, numbers = run_here(tmp_path, f"datasets: {datasets}\nexperiments: {{e: {{recipe: mlp}}}}").summary()
    assert float(marks["test_mean_ap"]) > 0 and float(numbers["test_mae"]) > 0

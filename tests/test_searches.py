"""Grids and folds: what is trained, what is chosen, and by which images."""

import shutil
from collections import defaultdict
from contextlib import chdir
from statistics import fmean, median_low

import numpy as np
import pytest
from sources import named, write
from studies import read_csv, rules_run, run_here

from sabal.files import read_json
from sabal.records.published import find_model

PETS = "datasets: {pets: {source: pets.npz}}\nexperiments:\n"


def save_pets(folder, scramble_test_labels=False):
    random = np.random.default_rng(0)
    patterns, arrays = random.integers(0, 256, (3, 8, 8)), {}
    for part, count in (("train", 150), ("test", 60)):
        labels = random.choice(3, count, p=[0.6, 0.3, 0.1])
        images = (patterns[labels] + random.normal(0, 220, (count, 8, 8))).clip(0, 255).astype(np.uint8)
        arrays |= {f"{part}_images": images, f"{part}_labels": labels}
    if scramble_test_labels:
        arrays["test_labels"] = (arrays["test_labels"] + 1) % 3
    folder.mkdir(exist_ok=True)
    np.savez(folder / "pets.npz", **arrays)
    return folder


def best_trial(rows, column, choose=max):
    scores = defaultdict(list)
    for row in rows:
        if row[column]:
            scores[row["trial"]].append(float(row[column]))
    return choose(scores, key=lambda trial: fmean(scores[trial]))


def test_snakemake_trains_the_folds_then_the_winner_and_then_nothing(finished):
    finished.edit("  quick:", "  search: {recipe: mlp, epochs: 1, grid: {lr: [1e-6, 0.003]}, folds: 2}\n  quick:")
    output = finished.run()
    assert "6 runs: 2 cached, 4 new" in output and "shoes/search chose lr=0.003" in output
    final, *folds = (row for row in finished.summary() if row["experiment"] == "search")
    assert (final["role"], final["trial"], final["fold"], final["val_accuracy"]) == ("final", "lr=0.003", "", "")
    assert [(row["role"], row["fold"], row["test_accuracy"]) for row in folds] == 2 * [("trial", n, "") for n in "12"]
    counts = [read_json(finished.path / row["run_dir"] / "run.json")["train_images"] for row in (final, *folds)]
    assert counts == [1950] + [975] * 4
    assert (finished.path / "results/models/shoes/search").resolve() == finished.path / final["run_dir"]
    assert rules_run(finished.run()) == {"all"}


@pytest.mark.parametrize("folds", ["", ", folds: 3"])
def test_choice_follows_the_validation_scores_whatever_the_test_labels(tmp_path, folds):
    config = PETS + f"  e: {{recipe: mlp, epochs: 8, grid: {{lr: [1e-5, 0.003, 0.01]}}{folds}}}\nseeds: [4, 2]"
    plain, scrambled = (run_here(save_pets(tmp_path / str(n), n), config).summary() for n in (False, True))
    finals = [row for row in plain if row["role"] == "final"]
    assert [(row["trial"], row["seed"]) for row in finals] == [
        (best_trial(plain, "val_balanced_accuracy"), n) for n in "42"
    ]
    assert [row["weights_sha256"] for row in plain] == [row["weights_sha256"] for row in scrambled]
    assert float(plain[0]["test_accuracy"]) > 0.6 > float(scrambled[0]["test_accuracy"])
    with chdir(tmp_path / "False"):
        assert str(find_model("e").parent) == finals[0]["run_dir"]


def test_trials_are_cached_like_any_run_and_select_by_only_chooses_again(tmp_path):
    config = PETS + "  e: {recipe: mlp, epochs: 30, grid: {lr: [0.001, 0.03]}}\n"
    study = run_here(save_pets(tmp_path), config + "  alone: {recipe: mlp, epochs: 30, lr: 0.03, holdout: true}")
    models = study.models()
    assert len(models) == 2 and len(study.summary()) == 3
    run_here(tmp_path, config.replace("0.03]", "0.03, 1e-4]") + "select_by: loss")
    assert models < study.models() and len(study.models()) == 3
    assert study.summary()[0]["trial"] == best_trial(study.summary(), "val_loss", min)
    assert not (tmp_path / "results/models/pets/alone").is_symlink()


def test_final_model_trains_as_long_as_its_folds_did_best_and_labels_the_collection(tmp_path):
    write(tmp_path / "new", named("x", count=2))
    config = (
        "  e: {recipe: mlp, lr: 0.02, epochs: 60, patience: 2, folds: 3}\npredict: {p: {source: new, experiment: e}}"
    )
    study = run_here(save_pets(tmp_path), PETS + config)
    final, *folds = (read_json(tmp_path / row["run_dir"] / "run.json") for row in study.summary())
    assert final["epochs"][-1]["epoch"] == median_low(fold["best_epoch"] for fold in folds) < 60
    assert len(read_csv(tmp_path / "results/predictions/p.csv")) == 2


def test_models_path_is_right_in_a_copy_that_followed_links(tmp_path):
    run_here(save_pets(tmp_path / "here"), PETS + "  e: {recipe: mlp, epochs: 1}")
    copy = shutil.copytree(tmp_path / "here", tmp_path / "copy")
    [row] = run_here(copy, PETS + "  e: {recipe: mlp, epochs: 2}").summary()
    assert (copy / "results/models/pets/e").resolve() == copy / row["run_dir"]
    assert len(list(copy.glob("results/models/pets/e.copy-*/model.safetensors"))) == 1


def test_final_model_gets_its_starting_weights_back_after_a_purge(tmp_path):
    [row] = run_here(save_pets(tmp_path), PETS + "  e: {recipe: mlp, epochs: 1}").summary()
    config = PETS + f"  e: {{recipe: mlp, epochs: 1, folds: 2, weights: {row['run_dir']}/model.safetensors}}"
    before = run_here(tmp_path, config).summary()[0]
    for folder in ("cache", before["run_dir"]):
        shutil.rmtree(tmp_path / folder)
    assert run_here(tmp_path, config).summary()[0]["weights_sha256"] == before["weights_sha256"]


def test_failed_trial_is_named_and_cannot_win(tmp_path, capsys):
    config = PETS + "  e: {recipe: mlp, optimizer: sgd, grid: {lr: [1e30, 0.01]}, folds: 2}"
    rows = run_here(save_pets(tmp_path), config, succeeds=False).summary()
    assert [(row["role"], row["trial"]) for row in rows] == [(role, "lr=0.01") for role in ("final", "trial", "trial")]
    assert "pets/e/1-lr=1e+30/fold-2/seed-0: the loss stopped being finite" in capsys.readouterr().err

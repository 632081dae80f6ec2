"""The cache's promises. test_cache_at_random.py mixes them."""

import os
import shutil
import subprocess
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np
import pytest
from sources import encoded, named, write
from studies import BASE_CONFIG, StudyFolder, read_csv, require, rules_run, run_here, sabal

EVERY_RULE = {"download", "preprocess", "train", "evaluate", "report", "all"}
PHOTOS = "datasets: {d: {source: photos}}\nexperiments:\n  e: {recipe: mlp, epochs: 1}\n"
SURVEY = PHOTOS + "predict: {p: {source: new, experiment: e}}\n"


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "photos", named("a", "b"))
    write(tmp_path / "new", named("a", count=3))
    return tmp_path


def before(stage, action):
    """For `queueing`: does something once, while the first job of a stage waits."""
    waiting = [action]
    return lambda starting: waiting.pop()() if starting == stage and waiting else None


def test_first_run_says_what_is_new_before_it_trains(finished_original):
    output = finished_original.first_output
    assert rules_run(output) == EVERY_RULE
    assert output.index("2 runs: 0 cached, 2 new, 0 done again") < output.index("epoch 1/1")


def test_copied_study_has_nothing_to_do_even_when_every_rule_is_forced(finished, finished_original):
    models = finished.models()
    (finished.path / "results/report.html").unlink()
    output = finished.run("--cores", "1", "--forceall")
    assert rules_run(output) == {"all"} and "2 runs: 2 cached, 0 new" in output
    assert (finished.summary(), finished.models()) == (finished_original.summary(), models)
    assert (finished.path / "results/report.html").exists()


def test_changed_setting_redoes_only_its_run_and_changing_back_redoes_nothing(finished, capsys):
    weights, models = finished.weights(), finished.models()
    finished.edit("recipe: mlp,", "recipe: mlp, lr: 3e-3,")
    assert run_here(finished.path).stages == {"train", "evaluate", "report"}
    assert "shoes/plain/seed-0: lr changed from 0.001 to 0.003\n" in capsys.readouterr().err
    assert finished.weights()["plain", 0] != weights["plain", 0]
    both = finished.models()
    assert models < both and len(both) == 3

    finished.edit("lr: 3e-3,", "lr: 1e-3,")
    assert not run_here(finished.path).stages
    assert (finished.weights(), finished.models()) == (weights, both)


def test_added_seed_and_experiment_train_only_the_new_runs(finished, capsys):
    models = finished.models()
    finished.edit("seeds: [0]", "  more: {recipe: mlp, epochs: 2}\n  twin: {recipe: mlp, epochs: 2}\nseeds: [0, 1]")
    run_here(finished.path)
    assert "8 runs: 2 cached, 6 new" in capsys.readouterr().err
    assert models < finished.models() and len(finished.models()) == 6  # the twins share their runs
    assert len(set(finished.weights().values())) == 6


def test_moving_renaming_and_more_memory_retrain_nothing(finished):
    models = finished.models()
    moved = StudyFolder(finished.path.rename(finished.path.with_name("elsewhere")))
    moved.edit("plain:", "renamed:")
    moved.edit("shoes:", "footwear:")
    output = moved.run("--cores", "2", "--set-resources", "train:mem_mb=64000")
    assert rules_run(output) == {"report", "all"}
    assert moved.models() == models
    assert [path.name for path in moved.path.glob("results/tensorboard/*")] == ["footwear"]
    assert list(moved.path.glob("results/tensorboard/footwear/renamed/seed-0/events.*"))


def test_deleting_or_moving_the_cache_costs_no_model(finished, tmp_path, monkeypatch):
    models = finished.models()
    shutil.rmtree(finished.path / "cache")
    monkeypatch.setenv("SABAL_CACHE", str(tmp_path / "scratch"))
    assert run_here(finished.path).stages == {"download", "preprocess", "report"}
    assert finished.models() == models and not (finished.path / "cache").exists()
    assert finished.summary()[0]["data_dir"].startswith(str(tmp_path / "scratch"))


def test_runs_from_scratch_have_the_same_weights_whatever_shares_their_job(finished_original, tmp_path):
    config = BASE_CONFIG.replace("experiments:", "experiments:\n  first: {recipe: lenet, epochs: 0.1}")
    (tmp_path / "other.yaml").write_text(config.replace("[0]", "[7, 0]"))
    arguments = "--cores", "1", "--directory", tmp_path / "out", "--configfile", tmp_path / "other.yaml"
    finished_original.run(*arguments)
    assert finished_original.weights().items() < StudyFolder(tmp_path / "out").weights().items()


def test_other_test_labels_are_scored_and_train_nothing_even_beside_the_first(tmp_path):
    images, labels = np.random.default_rng(0).integers(0, 99, (80, 4, 4), np.uint8), np.arange(80) % 2
    images[labels == 1] += 150
    for name, tested in (("right", labels[60:]), ("wrong", 1 - labels[60:])):
        np.savez(tmp_path / name, x_train=images[:60], y_train=labels[:60], x_test=images[60:], y_test=tested)
    config = "datasets: {%s}\nexperiments: {e: {recipe: mlp, epochs: 30, lr: 0.03}}"
    run_here(tmp_path, config % "d: {source: right.npz}")
    assert run_here(tmp_path, config % "d: {source: wrong.npz}").stages == {"preprocess", "evaluate", "report"}
    shutil.rmtree(tmp_path / "results")
    right, wrong = run_here(tmp_path, config % "a: {source: right.npz}, b: {source: wrong.npz}").summary()
    assert (right["weights_sha256"], right["train_seconds"]) == (wrong["weights_sha256"], wrong["train_seconds"])
    assert (right["test_accuracy"], wrong["test_accuracy"]) == ("1.0", "0.0")
    assert all(row["label"] != row["predicted"] for row in read_csv(tmp_path / wrong["run_dir"] / "predictions.csv"))


@pytest.mark.parametrize(
    ("pattern", "stages"),
    [
        ("cache/data/*/images.npy", {"preprocess"}),
        ("results/runs/*/trained.safetensors", {"train", "evaluate", "predict", "report"}),
        ("results/runs/*/model.safetensors", {"evaluate", "predict", "report"}),
        ("results/runs/*/run.json", {"train", "evaluate", "predict", "report"}),
        ("results/runs/*/probabilities.npz", {"evaluate", "report"}),
        ("results/labelled/*.csv", {"predict"}),
        ("results/reports/*/summary.csv", {"report"}),
        ("results/code/*/src/sabal/training/loop.py", set()),
    ],
)
def test_file_with_one_wrong_byte_is_made_again(here, pattern, stages):
    weights = run_here(here, SURVEY).weights()
    [file] = here.glob(pattern)
    damaged = bytearray(file.read_bytes())
    damaged[-5] ^= 1
    file.write_bytes(damaged)
    study = run_here(here)
    assert (study.stages, study.weights()) == (stages, weights) and file.read_bytes() != damaged
    assert any(here.glob("results/runs/*/*.before-*")) == pattern.endswith("safetensors")


@pytest.mark.parametrize("suffix", ["json", "csv", "seal"])
def test_listing_with_one_wrong_byte_is_not_used(here, suffix):
    models, sides = run_here(here, PHOTOS).models(), read_csv("results/splits/d.csv")
    [file] = here.glob(f"cache/listings/*.{suffix}")
    file.write_bytes(file.read_bytes().replace(b'"', b"#", 1).replace(b"test", b"tesu", 1))
    study = run_here(here)
    assert (study.stages, study.models(), read_csv("results/splits/d.csv")) == ({"preprocess"}, models, sides)


def test_what_is_purged_while_the_study_runs_is_made_again(here, capsys):
    victims = ["cache/data/*/labels.npy"]
    purge = before("train", lambda: victims and next(here.glob(victims.pop())).unlink())
    assert run_here(here, PHOTOS, queueing=purge).weights()
    assert "Planning again" in capsys.readouterr().err


def test_job_whose_folder_was_swapped_stores_nothing_under_the_first_ones_name(here):
    write(here / "larger", named("a", "b", count=15))
    (here / "photos").rename(here / "smaller")

    def point_at(name):
        Path("photos").unlink(missing_ok=True)
        Path("photos").symlink_to(name)

    def images(study):
        return len(read_csv(here / study.summary()[0]["data_dir"] / "manifest.csv"))

    point_at("smaller")
    assert images(run_here(here, PHOTOS, queueing=before("preprocess", lambda: point_at("larger")))) == 30
    point_at("smaller")
    assert images(run_here(here)) == 20


def test_image_whose_drive_was_away_is_not_left_out_for_good(here):
    write(here / "drive", ["a/linked.png"])
    (here / "photos/a/linked.png").symlink_to(here / "drive/a/linked.png")
    run_here(here, PHOTOS, succeeds=False, queueing=before("preprocess", lambda: Path("drive").rename("away")))
    Path("away").rename("drive")
    manifest = read_csv(here / run_here(here).summary()[0]["data_dir"] / "manifest.csv")
    assert len(manifest) == 21 and "skipped" not in {row["split"] for row in manifest}


@pytest.mark.parametrize("file", ["photos/a/0.png", "new/a/0.png"])
def test_file_that_fails_to_open_once_is_named_and_read_the_next_time(here, monkeypatch, capsys, file):
    real = os.open

    def failing(path, *rest, **named):
        if str(path).endswith(file):
            raise OSError(5, "Input/output error")
        return real(path, *rest, **named)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", failing)
        run_here(here, SURVEY, succeeds=False)
    assert "a/0.png cannot be opened (Input/output error)" in capsys.readouterr().err
    run_here(here)
    assert all(row["predicted"] for row in read_csv("results/predictions/p.csv"))


def test_collection_that_is_away_while_it_is_labelled_leaves_no_blank_answers(here):
    run_here(here, SURVEY, succeeds=False, queueing=before("predict", lambda: Path("new").rename("away")))
    Path("away").rename("new")
    assert run_here(here).stages == {"predict", "report"}
    assert [bool(row["predicted"]) for row in read_csv("results/predictions/p.csv")] == [True] * 3


@contextmanager
def disk_with_whole_seconds(folder):
    folder.mkdir()
    image = folder.with_suffix(".img")
    image.write_bytes(bytes(2**21))
    commands = f"mkfs.ext4 -q -I 128 '{image}' && mount -o loop '{image}' '{folder}'"
    require(subprocess.run(commands, shell=True, capture_output=True).returncode == 0, "mounting a disk needs root")
    try:
        yield folder
    finally:
        subprocess.run(["umount", folder], check=True)


def test_folders_with_the_same_names_sizes_and_times_get_their_own_answers(here):
    def plate(level):
        return {"0.bmp": encoded(np.full((8, 8, 3), level, np.uint8), "bmp")}

    config = PHOTOS + "predict: {x: {source: disk/x, experiment: e}, y: {source: disk/y, experiment: e}}"
    with disk_with_whole_seconds(here / "disk") as disk:
        while len({file.stat().st_ctime for file in disk.glob("?/0.bmp")}) != 1:
            write(disk / "x", plate(0)), write(disk / "y", plate(255))
        run_here(here, config)
        dark, light = (read_csv(f"results/predictions/{name}.csv") for name in "xy")
        with chdir(disk):
            for old, new in ("xz", "yx", "zy"):
                Path(old).rename(new)
        run_here(here)
    assert dark != light == read_csv("results/predictions/x.csv")


def test_empty_mount_point_leaves_what_was_published(here, capsys):
    write(here / "other", named("c", "d"))
    both = SURVEY.replace("photos}", "photos}, o: {source: other}").replace("e}}", "e, dataset: d}}")
    rows = run_here(here, both).summary()
    for folder in ("photos", "other"):
        page = Path("results/report.html").read_bytes()
        Path(folder).rename(f"{folder}-away")
        Path(folder).mkdir()
        assert sorted(run_here(here, succeeds=False).summary(), key=lambda row: row["dataset"]) == rows
        sabal("clean", "--delete")
        assert "new/a/0.png," in sabal("predict", "d/e", "new") and Path("results/models/d/e/run.json").exists()
    assert Path("results/report.html").read_bytes() == page and len(read_csv("results/predictions/p.csv")) == 3
    assert "holds no images" in capsys.readouterr().err


def test_only_runs_the_experiments_named_and_leaves_the_rest(here):
    config = PHOTOS + "  edited: {recipe: mlp, epochs: 2}\n  same: {recipe: mlp, epochs: 3}\n"
    old = run_here(here, config).weights()
    config = config.replace("epochs: 1", "epochs: 4").replace("epochs: 2", "epochs: 5") + "  added: {recipe: fast}"
    study = run_here(here, config, overrides={"only": ["e"]})
    assert {name for name, seed in study.weights() if study.weights()[name, seed] != old[name, seed]} == {"e"}
    assert study.weights().keys() == old.keys() and len(study.models()) == 4
    assert {link.name for link in Path("results/models/d").iterdir()} == {"e", "edited", "same"}
    assert "so not compared: d/edited, d/added." in Path("results/report.html").read_text("utf-8")
    assert len(run_here(here).models()) == 6


@pytest.mark.parametrize(
    "lines",
    [
        "import sys\nsys.path.append('{lab}')\nfrom shared.sizes import HIDDEN",
        "import importlib, sys\nsys.path.append('{lab}')\nHIDDEN = importlib.import_module('shared' + '.sizes').HIDDEN",
    ],
)
def test_code_that_a_network_imports_from_elsewhere_is_part_of_its_key(here, capsys, lines):
    net = "\nfrom torch.nn import *\ndef net(): return Sequential(Flatten(), Linear(192, HIDDEN), Linear(HIDDEN, 2))"
    write(here, {"net.py": (lines.format(lab=here / "lab") + net).encode(), "lab/shared/sizes.py": b"HIDDEN = 3"})
    sizes = here / "lab/shared/sizes.py"
    first = run_here(here, PHOTOS.replace("mlp,", "mlp, model: 'net.py:net',")).summary()

    sizes.write_text("HIDDEN = 40")
    study = run_here(here, queueing=before("train", lambda: sizes.write_text("HIDDEN = 500")))
    said = capsys.readouterr().err
    assert "the code changed (shared.sizes (imported))" in said and "changed after the study was planned" in said
    assert int(study.summary()[0]["parameters"]) > 500 * 192 and len(study.models()) == 2

    sizes.write_text('"""Ours."""\nHIDDEN = 3  # as before')
    study = run_here(here)
    assert study.stages == {"download"} and study.summary() == first

"""The cache's promises, through real Snakemake."""

import gzip
import hashlib
import shutil

import numpy as np
from studies import BASE_CONFIG, StudyFolder, rules_run

from sabal.planning.code import Code

EVERY_RULE = {"download", "preprocess", "train", "evaluate", "report", "all"}


def test_first_run_says_what_is_new_before_it_trains(finished_original):
    output = finished_original.first_output
    assert rules_run(output) == EVERY_RULE
    assert output.index("2 runs: 0 cached, 2 new, 0 done again") < output.index("epoch 1/1")


def test_copied_study_has_nothing_to_do(finished, finished_original):
    (finished.path / "results/report.html").unlink()
    output = finished.run()
    assert rules_run(output) == {"all"}
    assert "2 runs: 2 cached, 0 new" in output
    assert finished.summary() == finished_original.summary()
    assert (finished.path / "results/report.html").exists()


def test_changed_setting_redoes_only_its_run_and_changing_back_redoes_nothing(finished):
    weights, models = finished.weights(), finished.models()
    finished.edit("recipe: mlp,", "recipe: mlp, lr: 3e-3,")
    output = finished.run()
    assert "shoes/plain/seed-0: lr changed from 0.001 to 0.003" in output
    assert rules_run(output) == {"train", "evaluate", "report", "all"}
    assert finished.weights()["plain", 0] != weights["plain", 0]
    both = finished.models()
    assert models < both and len(both) == 3

    finished.edit("lr: 3e-3,", "lr: 1e-3,")
    assert rules_run(finished.run()) == {"all"}
    assert (finished.weights(), finished.models()) == (weights, both)


def test_added_seed_and_experiment_train_only_the_new_runs(finished):
    models = finished.models()
    finished.edit("seeds: [0]", "  more: {recipe: mlp, epochs: 2}\n  twin: {recipe: mlp, epochs: 2}\nseeds: [0, 1]")
    assert "8 runs: 2 cached, 6 new" in finished.run()
    assert models < finished.models() and len(finished.models()) == 6  # the twins share their runs
    assert len(set(finished.weights().values())) == 6
    assert len({row["data_dir"] for row in finished.summary()}) == 1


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


def test_edited_code_redoes_only_the_stages_that_use_it(finished):
    models = finished.models()
    finished.edit("<h2>How good is it?</h2>", "<h2>Findings</h2>", "src/sabal/report/page/report.html")
    assert rules_run(finished.run()) == {"report", "all"}
    assert "Findings" in (finished.path / "results/report.html").read_text(encoding="utf-8")

    finished.edit("BINS = 10", "BINS = 20", "src/sabal/statistics/curves.py")
    assert rules_run(finished.run()) == {"evaluate", "report", "all"}
    assert finished.models() == models

    finished.edit("0.999", "0.99", "src/sabal/training/optimizer.py")
    finished.edit("\ntorch==2", "\ntorch==1", "envs/pipeline.txt")
    output = finished.run("--cores", "1", "--dry-run")
    assert "0 cached, 0 new, 2 done again" in output
    assert "the code changed (src/sabal/training/optimizer.py)" in output
    assert "torch changed from" in output


def test_training_is_keyed_by_no_code_that_only_other_stages_run():
    used = {name.removeprefix("src/sabal/") for name in Code().used_by("sabal.stages.train_one_rank")}
    assert {"training/loop.py", "models/fast.py", "data/packed.py"} <= used
    assert not used & {"data/fetch.py", "data/decoding.py", "models/predictor.py", "study/recipes.py", "cli.py"}
    assert not any(name.startswith(("report/", "evaluation/", "control/", "cluster/")) for name in used)


def test_deleting_or_moving_the_cache_costs_no_model(finished, tmp_path):
    models = finished.models()
    shutil.rmtree(finished.path / "cache")
    finished.environment["SABAL_CACHE"] = str(tmp_path / "scratch")
    assert rules_run(finished.run()) == {"download", "preprocess", "report", "all"}
    assert finished.models() == models
    assert not (finished.path / "cache").exists()
    assert finished.summary()[0]["data_dir"].startswith(str(tmp_path / "scratch"))


def test_forcing_every_rule_overwrites_no_model(finished):
    models = finished.models()
    finished.run("--cores", "1", "--forceall")
    assert finished.models() == models


def test_runs_from_scratch_have_the_same_weights_whatever_shares_their_job(finished_original, tmp_path):
    config = BASE_CONFIG.replace("experiments:", "experiments:\n  first: {recipe: lenet, epochs: 0.1}")
    (tmp_path / "other.yaml").write_text(config.replace("[0]", "[7, 0]"))
    arguments = "--cores", "1", "--directory", tmp_path / "out", "--configfile", tmp_path / "other.yaml"
    finished_original.run(*arguments)
    assert finished_original.weights().items() < StudyFolder(tmp_path / "out").weights().items()


def test_scrambled_test_labels_leave_the_weights_unchanged(finished):
    before = finished.summary()
    file = finished.path / "sample/fashion-sample/t10k-labels-idx1-ubyte.gz"
    original = gzip.decompress(file.read_bytes())
    scrambled = original[:8] + np.random.default_rng(0).permutation(list(original[8:])).astype(np.uint8).tobytes()
    file.write_bytes(gzip.compress(scrambled))
    finished.edit(*(hashlib.sha256(each).hexdigest() for each in (original, scrambled)), "src/sabal/study/catalogue.py")

    assert "its images, labels or split changed" in finished.run()
    for old, new in zip(before, finished.summary(), strict=True):
        assert new["run_dir"] != old["run_dir"]
        assert new["weights_sha256"] == old["weights_sha256"]
        assert float(new["test_accuracy"]) < 0.45 < float(old["test_accuracy"])

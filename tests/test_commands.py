"""`sabal init`, and the options of `sabal run`."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from sources import named, write
from studies import sabal

from sabal.config.study import Study
from sabal.project import PROJECT
from sabal.records.published import find_model


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def config_of(folder):
    return Study.load(Path(folder, "config.yaml"))


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.suffix != ".lock"}


@pytest.mark.parametrize("name", ["photos", "mnist", "007", "my: photos, #1 {é}", "study/in"])
def test_init_finds_the_data_again_whatever_it_is_called(name):
    write(Path(name), named("a", "b"))
    sabal("init", "study", "--data", name)
    study = config_of("study")
    [dataset] = study.config.datasets.values()
    assert study.locate(dataset.source) == os.path.abspath(name) and dataset.source != "mnist"  # noqa: PTH100


def test_init_suits_the_config_to_the_data_and_its_comments_can_be_uncommented():
    write(Path("few"), [*named("a", count=50), *named("b", count=10), "bb/0.png"], (80, 100, 3))
    output = sabal("init", "study", "--data", "few")
    assert "61 images in 3 classes: a (50), b (10), bb (1)" in output and "may be slips or gaps: bb" in output
    config = config_of("study").config
    assert config.datasets["few"].size == [80, 100]
    found = [(each.recipe, each.folds, each.class_weights) for each in config.experiments.values()]
    assert found == [("fast", 5, "balanced"), ("auto", None, None)]
    file = Path("study/config.yaml")
    file.write_text(re.sub(r"(?m)^( +)# (\w+: )", r"\1\2", file.read_text()))
    assert config_of("study").config.datasets["few"].flip


def test_init_reads_a_spreadsheets_table_and_keeps_patients_together():
    write(Path("scans"), named(".", count=12))
    rows = [f"{n};{'ab'[n % 2]};P{n // 2}" for n in range(12)]
    Path("t.csv").write_text("\r\n".join(["File;Finding;Patient ID", *rows]), "utf-8-sig")
    arguments = ("init", "study", "--data", "scans", "--labels", "t.csv")
    assert "--label-column; choose from File, Finding" in sabal(*arguments, succeeds=False)
    assert not Path("study").exists()
    assert 'share a "Patient ID"' in sabal(*arguments, "--label-column", "finding")
    labels = config_of("study").config.datasets["scans"].labels
    assert (labels.file, labels.label, labels.group) == (["../t.csv"], ["Finding"], "Patient ID")


def test_init_says_what_it_took_and_what_it_left_out():
    write(Path("cells"), named(".", count=14))
    rows = [f"{n}.png  {n % 3 / 3:.2f}  {('mono', 'poly')[n % 2]}" for n in [*range(12), 99]]
    Path("t.csv").write_text("\n".join(rows))
    arguments = ("init", "study", "--data", "cells", "--labels", "t.csv")
    assert "2 (0.00, 0.33, 0.67), 3 (mono, poly)" in sabal(*arguments, succeeds=False)
    assert sabal(*arguments, "--label-column", "2").splitlines()[:2] == [
        "Found 12 images in 3 classes: 0 (4), 0.33 (4), 0.67 (4).",
        "The labels in t.csv, which has no header, are its column 2.",
    ]
    assert "label: 2}" in Path("study/config.yaml").read_text()
    output = sabal("init", "other", *arguments[2:], "--label-column", "3")
    assert "2 images have no row in t.csv, and were left out: 12.png, 13.png." in output
    assert "1 image is missing, though listed in t.csv, and was left out: 99.png." in output


def test_init_takes_several_tables_and_finds_those_that_lie_among_the_images():
    write(Path("export"), named("train", "valid", count=6))
    for split in ("train", "valid"):
        rows = [f"{n}.png, {n % 2}, {1 - n % 2}" for n in range(6)]
        Path("export", split, "_classes.csv").write_text("\n".join(["filename, rust, scab", *rows]))
    tables = ["export/train/_classes.csv", "export/valid/_classes.csv"]
    for folder, options in (("found", []), ("given", ["--labels", tables[0], "--labels", tables[1]])):
        output = sabal("init", folder, "--data", "export", *options)
        assert "2 classes: rust (6), scab (6)" in output and "will be kept: 6 train, 6 val" in output
        assert config_of(folder).packing("export").tables == tuple(Path(table).absolute() for table in tables)


@pytest.mark.parametrize(
    ("remedy", "classes"), [("--exclude test", "2 classes"), ("--class 'a b' --class c --class test", "3 classes")]
)
def test_init_refuses_with_options_that_settle_it(remedy, classes):
    write(Path("photos"), named("a b", "c", "test"))
    assert remedy in sabal("init", "study", "--data", "photos", succeeds=False)
    assert classes in sabal("init", "study", "--data", "photos", *shlex.split(remedy))
    packing = config_of("study").packing("photos")
    assert (packing.exclude, packing.classes) in ((["test"], None), (None, ["a b", "c", "test"]))


def test_init_overwrites_nothing():
    write(Path("photos"), named("a", "b"))
    write(Path("study"), {"config.yaml": b"mine", "slurm/config.yaml": b"mine too"})
    before = files_in("study")
    assert "config.yaml exists" in sabal("init", "study", "--data", "photos", succeeds=False)
    assert files_in("study") == before
    assert sabal("init", "study").count("Kept") == 2
    assert files_in("study").items() > before.items()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("study", "--data", "nowhere"), "there is no file or folder nowhere"),
        (("photos/study", "--data", "photos"), "never writes among your images"),
        (("study", "--data", "photos/a"), "name a table of their labels with --labels"),
        (("study", "--data", "photos/a/0.png"), "expected a folder of images"),
        (("study", "--labels", "t.csv"), "--labels needs --data"),
        (("photos/a/0.png",), "photos/a/0.png"),
    ],
)
def test_init_names_a_mistake_and_writes_nothing(arguments, message):
    before = files_in(write(Path("photos"), named("a", "b")).parent)
    assert message in sabal("init", *arguments, succeeds=False) and files_in(".") == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--epochs 3", "--epochs; options are Snakemake's"),
        ("--cores many", "must be integer"),
        ("--config seeds", "name=value pairs"),
        ("--only", "needs the names"),
        ("--configfile other.yaml", "make one with `sabal init`"),
    ],
)
def test_slip_on_the_command_line_gets_one_line(options, message):
    command = [Path(sys.executable).with_name("sabal"), "run", *options.split()]
    [line] = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert message in line


def test_version_is_the_citations():
    assert f"version: {sabal('--version').split()[1]}\n" in (PROJECT / "CITATION.cff").read_text()


def test_summary_stored_without_roles_still_names_its_models():
    write(Path("results"), {"summary.csv": b"dataset,experiment,seed,fold,run_dir\r\nd,e,0,,results/runs/1\r\n"})
    assert find_model("e") == Path("results/runs/1/model.safetensors")

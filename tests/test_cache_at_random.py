"""A small study is edited, renamed, moved, broken and cleaned at random, and must always equal a fresh one."""

import io
import json
import random
import re
import shutil
from contextlib import chdir, redirect_stderr
from pathlib import Path

import pytest
from sources import encoded, named, pixels_for, write
from studies import read_csv, run_here, sabal

from sabal.config.study import Study
from sabal.runtime.controller import Controller

STEPS = 24
INPUTS = ("config.yaml", "photos", "new", "net.py")
NET = "# {}\nfrom torch.nn import *\ndef net(): return Sequential(Flatten(), Linear(192, {}), Linear({}, 2))"
# Where and how long a run took may differ, and a model file carries the comments that its network was trained with.
VARYING = ("train_seconds", "weights_sha256")


class User:
    def __init__(self, folder, seed):
        self.root, self.folder, self.chance, self.count = folder, folder / "study", random.Random(seed), 0
        self.experiments = {"plain": {"recipe": "mlp"}, "own": {"recipe": "mlp", "model": "net.py:net"}}
        self.seeds, self.hidden, self.labeller = [0], 3, "plain"
        self.dataset, self.split = "d", 0
        write(self.folder / "photos", named("a", "b"))
        write(self.folder / "new", named("a", count=2))

    def save(self):
        experiments = {name: {"epochs": 2, "holdout": True} | each for name, each in self.experiments.items()}
        config = {
            "datasets": {self.dataset: {"source": "photos", "split": {"seed": self.split}}},
            "experiments": experiments,
            "seeds": self.seeds,
        }
        config["predict"] = {"p": {"source": "new", "experiment": self.labeller}}
        (self.folder / "config.yaml").write_text(json.dumps(config))
        (self.folder / "net.py").write_text(NET.format(self.count, self.hidden, self.hidden))

    def any_file(self, pattern):
        return self.chance.choice(sorted(file for file in self.folder.glob(pattern) if file.is_file()))

    def stored_file(self):
        places = ("cache/**/*", "results/runs/*/*", "results/runs/*/*", "results/labelled/*", "results/reports/*/*")
        return self.any_file(self.chance.choice(places))

    def change_setting(self):
        self.chance.choice(list(self.experiments.values()))["lr"] = self.chance.choice([0.001, 0.01])

    def change_search(self):
        self.experiments[self.labeller] |= self.chance.choice([{"folds": 2}, {"grid": {"momentum": [0.5, 0.9]}}])

    def change_seeds(self):
        self.seeds = self.chance.choice([[0], [1], [1, 0]])

    def change_code(self):
        self.hidden = 7 - self.hidden

    def change_split(self):
        self.split = 1 - self.split

    def add_image(self):
        write(self.folder / "photos", [f"{self.chance.choice('ab')}/added-{self.count}.png"])

    def remove_image(self):
        self.any_file("photos/*/*").unlink()

    def delete_splits(self):
        (self.folder / f"results/splits/{self.dataset}.csv").unlink()

    def edit_image(self):
        self.any_file(self.chance.choice(["photos/*/*", "new/*/*"])).write_bytes(encoded(pixels_for(f"a/{self.count}")))

    def relabel_image(self):
        file = self.any_file("photos/*/*")
        file.rename(self.folder / "photos" / {"a": "b", "b": "a"}[file.parent.name] / f"moved-{self.count}.png")

    def rename_image(self):
        file = self.any_file("photos/*/*")
        file.rename(file.with_stem(f"{file.stem}.renamed"))
        return "trains nothing"  # it keeps its place in the order

    def rename_experiment(self):
        self.experiments[name := f"renamed-{self.count}"] = self.experiments.pop(self.labeller)
        self.labeller = name
        return "trains nothing"

    def rename_dataset(self):
        self.dataset = f"renamed-{self.count}"
        return "trains nothing"

    def move_study(self):
        self.folder = self.folder.rename(self.root / f"moved-{self.count}")
        return "trains nothing"

    def copy_study(self):
        target = self.root / f"copy-{self.count}"
        self.folder = shutil.copytree(self.folder, target, symlinks=True, copy_function=shutil.copyfile)
        return "trains nothing"

    def delete_cache(self):
        shutil.rmtree(self.folder / "cache")
        return "trains nothing"

    def delete_file(self):
        self.stored_file().unlink()

    def damage_file(self):
        content = bytearray((file := self.stored_file()).read_bytes() or b" ")
        content[self.chance.randrange(len(content))] ^= 1
        file.write_bytes(content)

    def clean(self):
        with chdir(self.folder):
            sabal("clean", "--delete")
        return "does nothing"


ACTIONS = [name for name in vars(User) if name not in ("save", "any_file", "stored_file") and name[0] != "_"]


def dry_run(folder):
    with chdir(folder), redirect_stderr(io.StringIO()) as said:
        Controller(Study.load(Path("config.yaml")), dry_run=True, on_cluster=False, in_image=False, cores=1).round(0)
    return said.getvalue()


def results_of(study):
    rows = [{name: cell for name, cell in row.items() if name not in VARYING} for row in study.summary()]
    answers = [(study.path / row["run_dir"] / "probabilities.npz").read_bytes() for row in rows]
    tables = [read_csv(file) for file in sorted(study.path.glob("results/models/*/*/predictions.csv"))]
    tables += [read_csv(file) for file in study.path.glob("results/splits/*.csv")]
    return rows, answers, tables, read_csv(study.path / "results/predictions/p.csv")


def fresh_copy(user):
    (folder := user.root / f"fresh-{user.count}").mkdir()
    for name in INPUTS:
        (shutil.copytree if (user.folder / name).is_dir() else shutil.copy)(user.folder / name, folder / name)
    splits = f"results/splits/{user.dataset}.csv"  # which a clone has too
    return run_here(write(folder, {splits: (user.folder / splits).read_bytes()}))


def check_against(said, stages, trained):
    """What a dry run cannot know until a dataset is packed or trials are scored, it must say that it cannot."""
    assert ("To pack" in said) == ("preprocess" in stages)
    foreseen = sum(map(int, re.findall(r"(\d+) (?:new|done again)", said)))
    if "only after that" in said or "known once" in said:
        assert trained >= foreseen
        return
    assert trained == foreseen and ("To fetch" in said) == ("download" in stages)
    assert ("evaluate" in stages) == ("To evaluate" in said or foreseen > 0)
    assert (("predict" in stages), ("report" in stages)) == ("To label" in said, "To build" in said)
    assert ("nothing to do" in said) == (not stages)


@pytest.mark.parametrize("seed", range(2))
def test_study_always_equals_a_fresh_one_and_does_what_the_dry_run_said(tmp_path, capsys, monkeypatch, seed):
    monkeypatch.setattr("sabal.stages.report.render", lambda *_: "most of a step's time, and not compared")
    user = User(tmp_path, seed)
    user.save()
    run_here(user.folder)
    for action in user.chance.sample(ACTIONS * 2, STEPS):
        user.count += 1
        print("then:", action)
        promise = getattr(user, action)()
        user.save()
        said = dry_run(user.folder)
        earlier = capsys.readouterr().out
        study = run_here(user.folder)
        trained = capsys.readouterr().err.count(": trained in ")
        print(earlier, said, study.stages)
        check_against(said, study.stages, trained)
        assert not (promise and trained) and not (promise == "does nothing" and study.stages - {"download"})
        assert results_of(study) == results_of(fresh_copy(user))

"""results/splits in a study: what the file keeps, what people do to it, and what the cache makes of it."""

import csv
import io
import shutil
import tarfile
from pathlib import Path

import pytest
from sources import encoded, named, pixels_for, write
from studies import read_csv, run_here, sabal

from sabal.config.study import Study
from sabal.errors import SabalError
from sabal.project import PROJECT
from sabal.runtime.controller import Controller

CONFIG = "datasets: {d: {source: photos}}\nexperiments: {e: {recipe: mlp, epochs: 1}}\n"
FILE = Path("results/splits/d.csv")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sabal.stages.report.render", lambda *_: "most of a run's time")
    return tmp_path


@pytest.fixture
def grown(here):
    """Its splits are not those that dealing afresh would give."""
    write(here / "photos", named("=a", "é", count=7))
    run_here(here, CONFIG)
    write(here / "photos", named("=a", "é", count=14))
    return run_here(here)


def sides(file=FILE):
    return {row["file"].removeprefix("'"): row["split"] for row in read_csv(file)}


def used(study):
    return sides(study.path / study.summary()[0]["data_dir"] / "manifest.csv")


def on(side):
    return [file for file, split in sides().items() if split == side]


def save(rows, encoding="utf-8", **dialect):
    table = io.StringIO()
    writer = csv.DictWriter(table, list(rows[0]), **dialect)
    writer.writeheader(), writer.writerows(rows)
    FILE.write_bytes(table.getvalue().encode(encoding, "replace"))


def test_sides_are_recorded_before_training_and_packed_once(here):
    write(here / "photos", named("=a", "b"))
    seen = []
    study = run_here(here, CONFIG, queueing=lambda stage: seen.append((stage, FILE.exists())))
    assert seen[:2] == [("preprocess", False), ("train", True)] and sides() == used(study)
    assert FILE.read_text().startswith("file,split,moved_from,content,dealt_by,source\n'=a/0.png,")
    written = FILE.stat().st_mtime_ns
    assert not run_here(here).stages and FILE.stat().st_mtime_ns == written


def test_file_outlives_the_cache_serves_a_clone_and_when_deleted_deals_afresh(grown, here):
    before, weights = sides(), grown.weights()
    sabal("clean", "--delete")
    shutil.rmtree("cache")
    assert run_here(here).stages <= {"preprocess", "report"} and sides() == before
    for name in ("clone", "fresh"):
        shutil.copytree("photos", f"{name}/photos")
    assert run_here(write(here / "clone", {FILE: FILE.read_bytes()}), CONFIG).weights() == weights
    FILE.unlink()
    assert used(run_here(here)) == used(run_here(here / "fresh", CONFIG)) == sides() != before


@pytest.mark.parametrize("setting", ["size: 5", "classes: ['=a', é]", "split: {seed: 1}", "split: {test: 0.4}"])
def test_setting_moves_images_only_if_it_asks_to_and_undoing_it_redoes_nothing(grown, here, setting):
    write(here / "photos", named("c"))
    weights, before = run_here(here).weights(), sides()
    changed = run_here(here, CONFIG.replace("photos", f"photos, {setting}"))
    assert sides() == used(changed) and (sides().items() <= before.items()) == ("split" not in setting)
    undone = run_here(here, CONFIG)
    assert (undone.stages, undone.weights(), sides()) == (set(), weights, before)


def test_images_keep_their_sides_through_all_that_is_done_to_files(grown, here):
    before, (gone, renamed, saved, *_) = sides(), on("test")
    Path("photos", gone).rename("away.png")
    Path("photos", renamed).rename("photos/é/renamed.png")
    Path("photos", saved).write_bytes(encoded(pixels_for(saved) // 2))
    write(here / "photos", ["=a/new-1.png", "=a/new-2.png"])
    run_here(here)
    Path("away.png").rename("photos/=a/back.png")
    del before[gone], before[renamed]
    assert used(run_here(here)).items() > (before | {"é/renamed.png": "test", "=a/back.png": "test"}).items()


def test_move_is_said_in_the_terminal_and_the_report(here, monkeypatch, capsys):
    monkeypatch.undo()
    write(here / "photos", files := named("a", "b"))
    table = here / "labels.csv"
    table.write_text("file,label,plant\n" + "".join(f"{file},{file[0]},p{file}\n" for file in files))
    study = run_here(here, CONFIG.replace("photos", "photos, labels: {file: labels.csv, group: plant}"))
    trained, tested = (next(file for file, split in used(study).items() if split == side) for side in ("train", "test"))
    shutil.copy(here / "photos" / trained, here / "photos/copy.png")
    table.write_text(table.read_text() + f"copy.png,{trained[0]},p{tested}\n")
    assert used(run_here(here))[tested] == "train"
    said = f"{tested} (from test to train)"
    assert said in capsys.readouterr().err and said in (here / "results/report.html").read_text("utf-8")


def test_renamed_dataset_takes_its_file_along_and_a_twin_shares_its_work(grown, here):
    before = FILE.read_bytes()
    assert run_here(here, CONFIG.replace("d:", "x: {source: photos}, y:")).stages == {"report"}
    assert {file.name: file.read_bytes() for file in FILE.parent.glob("*.csv")} == {"x.csv": before, "y.csv": before}


def test_dry_run_and_clean_write_no_file(grown):
    FILE.write_bytes(edited := FILE.read_bytes().replace(b"\r\n", b"\n"))
    Controller(Study.load(Path("config.yaml")), dry_run=True, on_cluster=False, in_image=False, cores=1).round(0)
    sabal("clean", "--delete")
    assert FILE.read_bytes() == edited


def test_file_that_a_spreadsheet_has_saved_changes_nothing(grown, here):
    before, rows = sides(), read_csv(FILE)
    for encoding, delimiter in [("utf-8-sig", ","), ("cp1252", ";"), ("utf-16", "\t"), ("ascii", ",")]:
        turned = [dict(reversed((row | {"mine": "", "split": row["split"].title()}).items())) for row in rows[::-1]]
        save(turned, encoding, delimiter=delimiter, quoting=csv.QUOTE_ALL)
        assert not run_here(here).stages and sides() == before
    save([{"file": row["file"].removeprefix("'"), "split": row["split"]} for row in rows])
    assert run_here(here).stages == {"preprocess"} and read_csv(FILE) == rows


def test_split_that_is_edited_by_hand_is_used_even_while_the_job_queues(grown, here):
    before, (one, other, *_) = sides(), on("train")

    def move(file):
        save([row | {"split": "test"} if row["file"].endswith(file) else row for row in read_csv(FILE)])

    move(one)
    waiting = [other]
    study = run_here(here, queueing=lambda stage: waiting and move(waiting.pop()))
    assert used(study) == sides() == before | {one: "test", other: "test"}


def test_given_split_that_is_edited_by_hand_is_put_back_with_a_word(here, capsys):
    write(here / "photos", named("train/a", "train/b", "test/a", "test/b"))
    models, before = run_here(here, CONFIG).models(), sides()
    save([row | {"split": "train"} if row["file"] == "test/a/3.png" else row for row in read_csv(FILE)])
    assert run_here(here).models() == models and sides() == before
    assert "not results/splits: test/a/3.png." in capsys.readouterr().err


def test_file_that_cannot_be_understood_is_named_and_left_alone(grown, here):
    text = FILE.read_text("utf-8")
    again = next(line for line in text.splitlines() if ",test," in line).replace(",test,", ",train,")
    for content, message in [
        (text.replace(",test,", ",tset,"), r'd.csv: row \d+: "tset" is not a split; did you mean "test"'),
        (text + again, "row 30: .* is in both test and train"),
        (text + ">>>>>>> theirs\n", "row 30 has too few cells"),
        (text + '"open', "after row 29: unexpected end of data"),
        ("", 'does not name the columns "file" and "split"'),
    ]:
        FILE.write_text(content, "utf-8")
        with pytest.raises(SabalError, match=message):
            run_here(here)
        assert FILE.read_text("utf-8") == content


@pytest.mark.parametrize("has_cache", [True, False])
@pytest.mark.parametrize("has_grown", [True, False])
def test_study_of_an_earlier_release_keeps_its_sides(here, has_cache, has_grown):
    with tarfile.open(PROJECT / "tests/stored/study-55f9fc5.tar.xz") as stored:
        stored.extractall(here, filter="data")
    old = sides(next(here.glob("cache/data/*/manifest.csv")))
    if not has_cache:
        shutil.rmtree("cache")
    if has_grown:
        write(here / "photos", [f"{name}/1{number}.png" for name in ("cat", "dog") for number in range(20)], (8, 8))
    if has_grown and has_cache:
        Path("photos/cat/4.png").rename("photos/cat/four.png")
        old["cat/four.png"] = old.pop("cat/4.png")
    config = CONFIG.replace("d: {source: photos", "pets: {source: photos, split: {seed: 5}")  # which deals otherwise
    new = used(run_here(here, config))
    if has_grown and not has_cache:
        assert all((new[file] == "test") == (old.get(file) == "test") for file in new)
    else:
        assert new.items() >= old.items()
    Path("results/splits/pets.csv").unlink()
    assert used(run_here(here)) != new

"""Folders, archives and .npz files as people have them."""

import os
import shutil
import tarfile
import zipfile
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sources import column, encoded, image_of, named, packed, pixels_for, write

from sabal.data.sources import archives
from sabal.data.sources.download import download_archive
from sabal.data.splits import split, units_of
from sabal.errors import SabalError


@pytest.fixture
def root(tmp_path):
    return tmp_path / "photos"


def test_class_folders_are_split_by_class_and_left_untouched(root):
    write(root, named("cat", "dog", count=20))
    before = {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]}
    data = packed(root, threads=2)
    assert vars(data.record.counts) == {"train": [14, 14], "val": [3, 3], "test": [3, 3]} and not data.notes
    for file, row in data.manifest.items():
        assert row["label"] == file[:3] and np.array_equal(image_of(data, file), pixels_for(file))
    assert before == {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]}


@pytest.mark.parametrize(
    "given", [("train", "val", "test"), ("Train", "VALID"), ("train", "Test"), ("TRAIN", "validation"), ("train",)]
)
def test_given_splits_are_kept_and_a_missing_one_is_cut_from_training(root, given):
    data = packed(write(root, named(*(f"{top}/{label}" for top in given for label in "ab"))))
    assert data.classes == ["a", "b"] and set(column(data, "split").values()) == {"train", "val", "test"}
    kinds = {top.lower()[:2] for top in given[1:]}
    for file, found in column(data, "split").items():
        assert found[:2] not in kinds if file.lower().startswith("tr") else found[:2] == file.lower()[:2]


@pytest.mark.parametrize(
    ("training", "testing", "stray"),
    [
        ("training_set/{}", "test_set/{}", []),
        ("TrainData/{}", "TestData/{}", []),
        ("seg_train/seg_train/{}", "seg_test/seg_test/{}", ["seg_pred/seg_pred/1.png"]),
        ("train/images/{}", "test/images/{}", []),
        ("{}/train", "{}/test", []),
        ("export/pets/train/{}", "export/pets/test/{}", ["banner.png"]),
        ("train/{}", "test/{}", ["test/unlabelled.png", "sample/1.png"]),
    ],
)
def test_splits_are_found_under_their_usual_names_and_places(root, training, testing, stray):
    sets = {kind: named(*map(folder.format, "ab")) for kind, folder in (("train", training), ("test", testing))}
    data = packed(write(root, [*sets["train"], *sets["test"], *stray]))
    assert vars(data.record.counts) == {"train": [8, 8], "val": [2, 2], "test": [10, 10]} and data.classes == ["a", "b"]
    assert all(data.manifest[file]["split"] == "test" for file in sets["test"])
    assert all(data.manifest[file]["split"] == "skipped" for file in stray) and bool(data.notes) == bool(stray)


@pytest.mark.parametrize("classes", [["control", "test"], ["invalid", "valid"], ["bullet train", "cat", "test tube"]])
def test_classes_that_sound_like_splits_are_classes(root, classes):
    assert packed(write(root, named(*classes))).classes == classes


def test_doubtful_labels_are_pointed_out(root):
    write(root, named("red", "panda", "red panda", "nan"))
    shutil.copy(root / "red/0.png", root / "panda/0.png")
    notes = packed(root).notes
    assert "joins the names of others: red panda" in notes and "gaps or slips: nan" in notes
    assert "different labels: panda/0.png, red/0.png" in notes


def test_class_called_train_is_a_class(root):
    assert packed(write(root, [*named("train", "car", "boat"), "train/steam/1.png"])).classes == [
        "boat",
        "car",
        "train",
    ]


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_archive_is_the_same_as_its_folder(root, tmp_path, kind, wrapped):
    write(root, [*named("train/café", "train/b", "test/b"), "__MACOSX/train/b/._1.png"])
    folder = packed(root)
    archive = shutil.make_archive(tmp_path / "set", kind, *((tmp_path, "photos") if wrapped else (root,)))
    data = packed(tmp_path / archive)
    assert np.array_equal(data.images, folder.images) and np.array_equal(data.splits, folder.splits)
    assert data.classes == ["b", "café"] and data.record.content_key == folder.record.content_key


def test_archive_by_url_is_fetched_whole_or_not_at_all(root, tmp_path, server, monkeypatch):
    monkeypatch.setattr("sabal.data.sources.fetch.WAITS", ())
    folder = packed(write(root, named("a", "b")))
    content = (tmp_path / shutil.make_archive(tmp_path / "set", "gztar", root)).read_bytes()
    url, file = f"{server.url}/set?download=1", tmp_path / "download.archive"
    server.answer = lambda request: request.reply(content[: len(content) // 2])
    with pytest.raises(SabalError, match="cut short"):
        download_archive(url, file)
    server.answer = lambda request: request.reply(content)
    download_archive(url, file)
    assert packed(file).record.content_key == folder.record.content_key


@pytest.mark.parametrize("name", ["../evil.png", "/tmp/evil.png", "a/../../evil.png", "..\\evil.png", "C:\\evil.png"])
def test_member_that_would_land_outside_is_refused(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr(name, b"x")
    with pytest.raises(SabalError, match="leads outside it"):
        packed(tmp_path / "set.zip")


def test_tar_links_stay_inside_and_a_cut_tar_is_refused(root, tmp_path):
    write(root, named("a", "b"))
    (root / "a/link.png").symlink_to("../b/0.png")
    os.link(root / "a/1.png", root / "a/hard.png")
    archive = tmp_path / shutil.make_archive(tmp_path / "set", "tar", root)
    assert packed(archive).record.content_key == packed(root).record.content_key
    with tarfile.open(archive) as opened:
        os.truncate(archive, opened.getmembers()[-2].offset)
    with pytest.raises(SabalError, match="cut short"):
        packed(archive)
    (root / "a/secret.png").symlink_to("/etc/hostname")
    with pytest.raises(SabalError, match="leads outside it"):
        packed(tmp_path / shutil.make_archive(tmp_path / "set", "tar", root))


def test_deep_folders_links_and_odd_names_are_read(root, tmp_path):
    odd = ["a/2020/May/x.png", "a/SHOUT.JPG", "a/two words.png", "b/naïve.png", "b/猫.jpeg"]
    write(root, [*named("a", "b"), *odd])
    write(tmp_path, named("elsewhere"))
    (root / "c").symlink_to(tmp_path / "elsewhere")
    (root / "b/linked.png").symlink_to(tmp_path / "elsewhere/0.png")
    for name, target in {"a/loop": root, "b/self": ".", "a/above": tmp_path, "b/knot": "knot"}.items():
        (root / name).symlink_to(target)
    assert set(packed(root).files()) == {*named("a", "b", "c"), *odd, "b/linked.png"}


def test_litter_is_neither_a_class_nor_an_image(root):
    clean = packed(write(root, named("a", "b")))
    write(root, [".ipynb_checkpoints/1.png", "a/.ipynb_checkpoints/1.png", "__MACOSX/a/1.png", "a/._x.jpg"])
    write(root, dict.fromkeys([".DS_Store", "a/Thumbs.db", "README", "b/README.md"], b"text"))
    assert packed(root).folder == clean.folder


def test_class_missing_from_test_keeps_the_labels_right(root):
    data = packed(write(root, named("train/a", "train/b", "train/c", "test/a", "test/c")))
    assert data.record.counts.test == [10, 0, 10] and "no test image are left out of the test scores: b" in data.notes


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (named("train/a", "train/b", "test/owl"), "no training images of owl"),
        (named("cat", "dog", "test"), '"test" stands among classes, and may be a class or a split'),
        (named("pets/train/a", "pets/test/a", "docs"), "train and test folders in pets but not"),
        (named("only"), 'two classes or more, and it has only "only"'),
        (["a/scan.nii"], "no images that sabal reads; it has 1 .nii"),
        (["1.png", "2.png"], "not in a folder for each class"),
        (["a/1.png", "b/1.png"], "too few distinct images"),
    ],
)
def test_unusable_folder_is_named(root, names, message):
    with pytest.raises(SabalError, match=message):
        packed(write(root, names))


def test_class_names_are_kept_and_sorted_naturally(root):
    assert packed(write(root, named("10", "2", "no", "NA", "007", "1", count=3))).classes == [
        "1",
        "2",
        "007",
        "10",
        "NA",
        "no",
    ]


def test_empty_and_single_image_classes_are_explained(root):
    (write(root, [*named("a", "b"), "lonely/1.png"]) / "vacant").mkdir()
    data = packed(root)
    assert data.classes == ["a", "b", "lonely"] and data.manifest["lonely/1.png"]["split"] == "train"
    assert "not classes: vacant" in data.notes and "trained on and not tested: lonely" in data.notes


def test_rare_class_is_in_every_split(root):
    data = packed(write(root, [*named("common", count=400), *named("rare", count=4)]))
    assert vars(data.record.counts) == {"train": [280, 2], "val": [60, 1], "test": [60, 1]}


def test_same_picture_twice_stays_on_one_side_whatever_its_format_or_size(root):
    names = named("a", "b", count=20)
    write(write(root, names), {name.replace(".png", "-copy.bmp"): encoded(pixels_for(name), "bmp") for name in names})
    splits = column(packed(root), "split")
    assert all(splits[name] == splits[name.replace(".png", "-copy.bmp")] for name in names)
    assert column(packed(root, size=[5, 7]), "split") == splits and len(set(splits.values())) == 3


def test_leak_in_given_splits_is_kept_and_named(root):
    write(root, named("train/a", "train/b", "test/a", "test/b"))
    shutil.copy(root / "train/a/0.png", root / "test/a/0.png")
    assert "test/a/0.png, train/a/0.png" in packed(root).notes


@given(st.lists(st.integers(0, 2), min_size=30, max_size=200), st.integers(0, 2), st.integers(0, 99))
def test_adding_or_relabelling_an_image_moves_few_others(labels, label, seed):
    units = units_of([number.to_bytes(2) for number in range(len(labels) + 1)], [], seed)
    before = split(units[:-1], labels, 0.15, 0.15)
    assert np.sum(split(units, [*labels, label], 0.15, 0.15)[:-1] != before) <= 2
    moved = split(units[:-1], [label, *labels[1:]], 0.15, 0.15) != before
    assert max(Counter(np.array(labels[1:])[moved[1:]]).values(), default=0) <= 2  # in each of its two classes


@pytest.mark.parametrize("shape", [(6, 7), (6, 7, 3), (3, 6, 7)])
def test_npz_as_medmnist_ships_it(tmp_path, shape):
    arrays = {}
    for name, count in (("train", 12), ("val", 4), ("test", 6)):
        arrays |= {f"{name}_images": pixels_for(name, (count, *shape)), f"{name}_labels": np.arange(count)[:, None] % 2}
    np.savez_compressed(tmp_path / "set.npz", **arrays)
    data = packed(tmp_path / "set.npz")
    expected = arrays["test_images"][3]
    assert np.array_equal(
        image_of(data, "test/3"), np.atleast_3d(expected.transpose(1, 2, 0) if shape[0] == 3 else expected)
    )
    assert data.manifest["test/3"]["label"] == "1" and data.record.counts.val == [2, 2]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"data": np.zeros(3)}, "expected train_images"),
        ({"train_images": np.zeros((3, 8, 8)), "train_labels": np.ones((3, 2))}, "several labels"),
        ({"train_images": np.zeros((3, 8, 8, 8)), "train_labels": np.ones(3)}, "either end could be the channels"),
        ({"train_images": np.zeros((3, 8, 8)), "train_labels": np.array([{}, 1, 2])}, "Python objects"),
    ],
)
def test_unusable_npz_is_named(tmp_path, arrays, message):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(SabalError, match=message):
        packed(tmp_path / "set.npz")


def test_limits_are_refused_before_any_decoding(root, tmp_path, monkeypatch):
    header = tarfile.TarInfo("a/1.png")
    header.size = archives.MOST_UNPACKED_BYTES + 1
    (tmp_path / "huge.tar").write_bytes(header.tobuf())
    with pytest.raises(SabalError, match="more than 500 GB"):
        packed(tmp_path / "huge.tar")

    write(root, named("a", "b", "c"))
    usage = shutil.disk_usage(root)._replace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(SabalError, match=r"packing 30 images at 4096×4096.*needs 1.51 GB.*has 1.00 GB free"):
        packed(root, size=[4096, 4096])
    monkeypatch.setattr("sabal.data.readers.reader.MOST_CLASSES", 2)
    with pytest.raises(SabalError, match="3 classes, and sabal's limit is 2"):
        packed(root)

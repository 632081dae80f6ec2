"""Folders as public datasets and laboratories ship them: with masks, copies, parts and unlabelled images."""

import io
import re
import shutil

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from sources import column, encoded, labelled, named, packed, photographs, write

from sabal.config.catalogue import CATALOGUE
from sabal.config.study import Packing
from sabal.data.sources import built_in
from sabal.data.sources.items import Location
from sabal.data.sources.listing import survey_source
from sabal.errors import SabalError

PHOTOS = photographs(12, (64, 64, 3))
EACH = [(number, "ab"[number % 2]) for number in range(12)]


@pytest.fixture
def root(tmp_path):
    return tmp_path / "photos"


def disc(number, value=255):
    rows, columns = np.ogrid[:64, :64]
    return (value * (np.hypot(rows - 20 - number, columns - 30) < number)).astype(np.uint8)  # the first is blank


def files(pattern, pixels_of):
    def content(pixels):
        if not pattern.endswith(".npy"):
            return encoded(pixels, pattern.rpartition(".")[2].replace("jpg", "jpeg"))
        np.save(buffer := io.BytesIO(), pixels)
        return buffer.getvalue()

    return {pattern.format(n=number, c=label): content(pixels_of(number)) for number, label in EACH}


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{c}/{c} ({n}).png", "{c}/{c} ({n})_mask.png"),
        ("{c}/{c} ({n}).png", "{c}/{c} ({n})_mask_1.png"),
        ("{c}/Part{n}.jpg", "{c}/Part{n}_label.bmp"),
        ("{c}/Imgs/exp_{n}.jpg", "{c}/Imgs/exp_{n}.png"),
        ("{c}/{n}.jpg", "{c}/{n}.jpg.png"),
        ("{c}/{n}.png", "{c}/{n}.mask.png"),
        ("{c}/{n}.png", "{c}/{n}_outline.gif"),
        ("{c}/img_{n}.png", "{c}/mask_{n}.png"),
        ("{c}/{n}_sat.jpg", "{c}/{n}_GT.png"),
        ("{c}/{n}.npy", "{c}/{n}_seg.npy"),
        ("{c}/images/{c}-{n}.png", "{c}/masks/{c}-{n}.png"),
        ("images/{c}/{n}.jpg", "masks/{c}/{n}.jpg"),
        ("Segmentation/{c}/scans/{n}.png", "Segmentation/{c}/lung masks/{n}.png"),
        ("{c}/{n}.jpg", "Annotations/{n}.png"),
        ("train/{c}/{n:03}.png", "ground_truth/{c}/{n:03}_mask.png"),
    ],
)
def test_masks_are_left_out_with_a_count_and_an_example(root, image, mask):
    images, masks = files(image, PHOTOS.__getitem__), files(mask, disc)
    found = labelled(write(root, images | masks))
    assert found.labels == {image.format(n=number, c=label): label for number, label in EACH}
    assert found.notes.startswith(f"12 files are masks of other images, and were left out: {min(masks)}, ")
    assert "\n" not in found.notes


def test_masks_of_several_regions_are_found_in_an_archive_and_leave_a_table_one_file_for_each_name(root, tmp_path):
    regions = files("{n}.png", lambda number: sum(disc(number + step, 1) for step in range(0, 20, 4)))
    archive = shutil.make_archive(tmp_path / "set", "zip", write(root, files("{n}.jpg", PHOTOS.__getitem__) | regions))
    (tmp_path / "t.csv").write_text("id,label\n" + "".join(f"{number},{label}\n" for number, label in EACH))
    found = labelled(tmp_path / archive, {"file": tmp_path / "t.csv"})
    assert found.labels == {f"{number}.jpg": label for number, label in EACH}


@pytest.mark.parametrize(
    "content",
    [
        files("mask/{n}.png", disc) | files("moon/{n}.png", disc),
        files("label_{n}/1.png", disc) | files("other/{n}.png", PHOTOS.__getitem__),
        files("{c}/{n}.png", disc) | files("{c}/{n}.bmp", disc) | files("{c}/{n}_bold.png", disc),
        files("{c}/{n}_mask.png", disc),
        files("sketch/{n}.png", disc) | files("photo/{n}.png", PHOTOS.__getitem__),
        files("with_mask/{n}_mask.jpg", PHOTOS.__getitem__) | files("bare/{n}.jpg", PHOTOS.__getitem__),
    ],
)
def test_drawings_and_photographs_that_are_named_like_masks_stay(root, content):
    assert labelled(write(root, content)).labels.keys() == content.keys()


def test_few_files_are_opened_to_find_many_masks(root, monkeypatch):
    photo, mask = encoded(PHOTOS[0]), encoded(disc(9))
    write(root, dict.fromkeys(named("a", "b", count=200), photo))
    opened, read = [], Location.read
    monkeypatch.setattr(Location, "read", lambda location: opened.append(location) or read(location))
    assert len(labelled(root).items) == 400 and not opened
    write(root, {name.replace(".", "_mask."): mask for name in named("a", "b", count=200)})
    assert len(labelled(root).items) == 400 and len(opened) < 30


def test_numbered_folders_with_masks_are_doubted(root):
    write(root, files("kos0{n}/Part0.jpg", PHOTOS.__getitem__) | files("kos0{n}/Part0_label.bmp", disc))
    assert "differ only in a number, so they may be specimens" in labelled(root).notes


@pytest.mark.parametrize("folders", [("a", "b"), ("train/a", "train/b", "test/a", "test/b")])
def test_copy_of_itself_is_left_out(root, tmp_path, folders):
    clean = labelled(write(root, named(*folders)))
    shutil.copytree(root, tmp_path / "copy")
    (tmp_path / "copy").rename(root / "cells")
    found = labelled(root)
    assert (found.labels, found.splits) == (clean.labels, clean.splits)
    assert found.notes.startswith(f"{len(clean.labels)} images are second copies, in the folder cells, and were left")


@pytest.mark.parametrize("top", ["part{}", "images_00{}", "train/batch_{}", "fold{}/train"])
def test_numbered_parts_are_passed_over(root, top):
    names = named(*(f"{top.format(part)}/{label}" for part in (1, 2) for label in "ab"))
    found = labelled(write(root, [*names, *(name.replace("train", "test") for name in names)]))
    assert found.classes == ["a", "b"] and "were taken as parts" in found.notes
    assert all(label == file.split("/")[-2] for file, label in found.labels.items()) and found.labels.keys() >= {*names}


@pytest.mark.parametrize(
    ("folders", "message", "classes"),
    [
        (
            "color/a color/b grey/a grey/b cut/a",
            "color, cut, grey each hold a, b",
            [["a", "b"], ["color", "cut", "grey"]],
        ),
        ("train/x/a train/x/b train/y/a train/y/b", "x, y each hold a, b", [["a", "b"], ["x", "y"]]),
        ("a b cells/a cells/b", '"cells" holds a, b', [["a", "b"], ["a", "b", "cells"]]),
        ("images/a images/b docs more", '"images" holds a, b', [["docs", "more"], ["docs", "images", "more"]]),
        ("part_1 part_2", "part_1, part_2 look like parts", [["part_1", "part_2"]]),
        ("x/train/ok x/test/cut y/train/ok y/test/bent", "x, y each have splits", [["x", "y"]]),
        ("a b val", '"val" stands among classes', [["a", "b"], ["a", "b", "val"]]),
        ("train/a train/b test/owl", "no training images of owl", [["a", "b"]]),
    ],
)
def test_doubtful_folders_are_refused_with_lines_of_config_that_settle_it(root, folders, message, classes):
    with pytest.raises(SabalError, match=message) as refusal:
        labelled(write(root, named(*folders.split(), count=3)))
    lines = re.findall(r"(?:classes|exclude): \[.*?\]", str(refusal.value))
    assert [labelled(root, **yaml.safe_load(line)).classes for line in lines] == classes


@pytest.mark.parametrize("below", [("2020", "2021"), ("batch1", "batch2"), ("images",)])
def test_classes_may_share_folders_of_dates_and_batches(root, below):
    assert labelled(write(root, named(*(f"{top}/{name}" for top in "ab" for name in below)))).classes == ["a", "b"]


@pytest.mark.parametrize("training", ["train/{}", "train/{}/images", "train/images/{}"])
@pytest.mark.parametrize("held_out", ["test", "val/images", "test/test", "test/unknown", "Test1/images/day/night/x"])
def test_held_out_images_without_labels_are_left_out(root, training, held_out):
    names = named(*map(training.format, "ab"), count=3)
    found = labelled(write(root, [*names, *named(held_out, count=4)]))
    assert list(found.labels) == names and found.classes == ["a", "b"]
    assert found.notes.startswith(f"4 images have no class in the folder {held_out.split('/')[0]}, and were left out")


@pytest.mark.parametrize("packed_as", [None, "tar"])
@pytest.mark.parametrize("link", ["c", "a/gone.png", "c.v2"])
def test_link_to_nothing_is_named(root, tmp_path, link, packed_as):
    before = survey_source(write(root, named("a", "b")), ()).key
    (root / link).symlink_to("nowhere")
    (root / "README.md").symlink_to("nowhere")
    assert survey_source(root, ()).key != before
    source = tmp_path / shutil.make_archive(tmp_path / "set", packed_as, root) if packed_as else root
    with pytest.raises(SabalError, match=rf"not there: {link} \(to \S*nowhere\)\. .* exclude: \[{link}\]"):
        labelled(source)
    assert labelled(source, exclude=[link]).classes == ["a", "b"]


def test_link_to_a_folder_in_a_tar_is_a_class(root, tmp_path):
    (write(root, named("a", "b/more")) / "c").symlink_to("b/more")
    assert labelled(tmp_path / shutil.make_archive(tmp_path / "set", "tar", root)).labels == labelled(root).labels


def test_versions_that_roboflow_made_stay_on_one_side(root):
    names = [f"{'ab'[n % 2]}/leaf{n // 2}_jpg.rf.{3 * n + k:032x}.jpg" for n in range(20) for k in range(3)]
    data = packed(write(root, names))
    sides = {(file.partition(".")[0], split) for file, split in column(data, "split").items()}
    assert len(sides) == 20 and len({split for _, split in sides}) == 3
    assert "60 images are versions that Roboflow made of 20" in data.notes


def test_groups_come_from_the_names_of_files(root):
    write(root, [f"{'ab'[n % 2]}/P{n // 3}_{n}.png" for n in range(12)])
    found = labelled(root, group_from_name=r"^(\w+?)_")
    assert all(item.group == file[2:4].lower() for file, item in found.items.items()) and "4 groups" in found.notes
    with pytest.raises(SabalError, match=r"no group in the name of a/stray\.png"):
        labelled(write(root, ["a/stray.png"]), group_from_name=r"^(\w+?)_")


@pytest.mark.parametrize(
    ("pattern", "gone"),
    [
        ("*/drafts/*", ["a/drafts/0.png", "drafts/0.png"]),
        ("drafts", ["drafts/0.png"]),
        (".\\a\\Drafts\\", ["a/drafts/0.png"]),
        ("*_old.PNG", ["b/1_old.png"]),
    ],
)
def test_exclude_leaves_out_what_it_matches(root, pattern, gone):
    names = ["a/0.png", "a/drafts/0.png", "a/drafts.png", "b/0.png", "b/1_old.png", "drafts/0.png"]
    found = labelled(write(root, names), exclude=[pattern, "typo"])
    assert sorted({*names} - found.labels.keys()) == gone
    assert f"the pattern {pattern}, and" in found.notes and "typo of exclude matches no image" in found.notes


def test_classes_are_renamed_and_merged(root):
    write(root, named("ok", "crack", "Dent", "blurred", count=2))
    found = labelled(root, classes={"sound": ["ok"], "faulty": ["crack", "dent"]})
    assert {file.split("/")[0]: label for file, label in found.labels.items()} == {
        "ok": "sound",
        "crack": "faulty",
        "Dent": "faulty",
    }
    assert "does not name were left out: blurred (2)" in found.notes


def test_classes_of_a_built_in_dataset_are_renamed_and_merged(tmp_path, monkeypatch):
    part = (photographs(20, (28, 28, 1)), np.arange(20, dtype=np.uint8) % 10)
    monkeypatch.setattr(built_in, "read_built_in", lambda *_: {"train": part, "test": part})
    wanted = Packing("mnist", classes={"round": ["8", "6"], "straight": ["1"]})
    contents = built_in.pack_built_in(CATALOGUE["mnist"], tmp_path, wanted, tmp_path / "images.npy", 1)
    labels = dict(zip(contents.files, np.array(contents.classes)[contents.labels], strict=True))
    assert [labels.get(f"test/{row}") for row in (1, 6, 7, 18)] == ["straight", "round", None, "round"]


@given(
    st.lists(st.sampled_from(["cat", "with_mask", "label_1", "test tube", "0", "n01", "é"]), min_size=2, unique=True),
    st.sampled_from(["{c}", "train/{c}", "all/Training/images/{c}", "{c}/images"]),
    st.sets(st.sampled_from(["masks", "copy"])),
)
def test_masks_and_copies_never_change_what_is_read(tmp_path_factory, classes, layout, extras):
    root = tmp_path_factory.mktemp("layout") / "photos"
    expected = {f"{layout.format(c=label)}/{number}.png": label for label in classes for number in range(2)}
    content = {name: encoded(PHOTOS[index % 12, :16, :16]) for index, name in enumerate(expected)}
    if "masks" in extras:
        content |= {name.replace(".png", "_gt.png"): encoded(disc(9)) for name in expected}
    if "copy" in extras:
        content |= {f"photos/{name}": value for name, value in content.items()}
    assert labelled(write(root, content)).labels == expected

"""Finding duplicates, and what the splits make of them."""

import gzip
import io
import os
import platform
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from planting import cropped, cropped_and_turned, cropped_less, mirrored, recoloured, recompressed, turned, with_copies
from scipy.spatial import KDTree
from sources import column, encoded, packed, photographs, write
from studies import read_csv

from sabal.data.duplicates.alignment import aligned
from sabal.data.duplicates.descriptors import BOXES
from sabal.data.duplicates.neighbours import nearest
from sabal.data.duplicates.parts import nearest_parts
from sabal.data.duplicates.pictures import thumbnails
from sabal.data.duplicates.search import find_duplicates
from sabal.data.splits import fingerprints, units_of
from sabal.project import PROJECT


def pairs_in(images):
    return {pair[:2] for pair in find_duplicates(images, fingerprints(images))}


@pytest.mark.parametrize("shape", [(32, 32, 3), (28, 28, 1), (60, 150, 3)])
def test_changed_copies_are_found_and_nothing_else(shape):
    images, planted = with_copies(photographs(200, shape), 60, seed=0)
    found = pairs_in(images)
    assert found <= set(planted) and len(found) >= 0.95 * len(planted)


@pytest.mark.parametrize("shape", [(32, 32, 3), (28, 28, 1), (60, 150, 3)])
@pytest.mark.parametrize("change", [mirrored, turned, cropped, cropped_less, cropped_and_turned])
def test_mirrored_turned_and_cropped_copies_are_found_and_nothing_else(shape, change):
    images, planted = with_copies(photographs(100, shape), 40, seed=0, changes=[change])
    found = pairs_in(images)
    assert found <= set(planted) and len(found) >= 0.95 * len(planted)


@pytest.mark.parametrize("channels", [2, 4, 13, 64])
def test_copies_are_found_with_any_number_of_channels(channels):
    images = photographs(30, (40, 40, channels))
    part = [np.asarray(Image.fromarray(plane).resize((40, 40), box=(1, 7, 33, 39))) for plane in images[1].T]
    assert pairs_in(np.stack([*images, np.rot90(images[0]), np.transpose(part)])) == {(0, 30), (1, 31)}


def test_tiles_that_differ_in_one_band_of_thirteen_are_told_apart():
    tiles = np.full((30, 32, 32, 13), 90, np.uint8)
    tiles[..., 8:9] = photographs(30, (32, 32, 1))
    assert pairs_in(np.stack([*tiles, tiles[4, ::-1]])) == {(4, 30)}


@pytest.mark.parametrize(("pictures", "ways"), [(30, 3), (30, 8), (2, 3)])
def test_a_dataset_in_which_every_picture_was_augmented_has_a_unit_for_each(pictures, ways):
    def saved(pixels, way):
        return Image.open(io.BytesIO(encoded(np.rot90(pixels[:, ::-1] if way % 2 else pixels, way // 2), "jpeg")))

    images = np.array([saved(pixels, way) for pixels in photographs(pictures) for way in range(ways)])
    prints = fingerprints(images)
    units = units_of(prints, find_duplicates(images, prints), 0).reshape(pictures, ways)
    assert (units == units[:, :1]).all() and len(set(units[:, 0])) == pictures


def test_box_of_a_crop_is_found_to_a_hundredth_of_a_side():
    whole, unrelated = photographs(2, (100, 100, 3))
    crop = np.rot90(Image.fromarray(whole).resize((100, 100), box=(4, 13, 86, 97)))
    small = thumbnails(np.stack([whole, crop, unrelated]), np.arange(3))
    boxes = aligned(small, np.array([1, 2]), np.array([0, 0]), np.array([[[0.1, 0.9], [0, 0.8]]] * 2))
    assert np.allclose(boxes[0], [[0.13, 0.97], [0.04, 0.86]], atol=0.01) and np.isnan(boxes[1]).all()


def test_duplicates_do_not_depend_on_the_order_of_the_images():
    images, _ = with_copies(photographs(100), 30, seed=1, changes=[recompressed, turned, cropped])
    order = np.random.default_rng(0).permutation(len(images))
    assert {tuple(sorted(order[list(pair)])) for pair in pairs_in(images[order])} == pairs_in(images)


def test_frames_of_a_fixed_camera_and_blank_images_are_not_duplicates():
    frames = photographs(1).repeat(60, 0)
    for number, frame in enumerate(frames):
        frame[8 + number // 8 * 2 :, 8 + number % 8 * 2 :][:2, :2] = 255  # an animal somewhere
    blanks = np.arange(40, dtype=np.uint8).reshape(-1, 1, 1, 1) * np.ones((32, 32, 3), np.uint8)
    assert not pairs_in(np.concatenate([frames, blanks]))


@pytest.mark.parametrize("count", [10, 11, 12, 13, 40])
def test_many_near_copies_of_one_picture_are_one_unit(count):
    images, random = photographs(200), np.random.default_rng(0)
    images[:count] = [turned(recoloured(Image.fromarray(images[0]), random), random) for _ in range(count)]
    prints = fingerprints(images)
    units = units_of(prints, find_duplicates(images, prints), 0)
    assert len(set(units[:count])) == 1 and len(set(units)) == 201 - count


def test_plain_clothes_of_one_cut_are_not_taken_for_a_crowd_of_copies():
    files = sorted(PROJECT.glob("sample/fashion-sample/*-images-*"))
    images = np.frombuffer(b"".join(gzip.decompress(file.read_bytes())[16:] for file in files), np.uint8)
    rows = Counter(row for pair in pairs_in(images.reshape(-1, 28, 28, 1)) for row in pair)
    assert len(rows) < 30 and max(rows.values()) <= 2


def test_a_thousand_copies_make_a_thousand_pairs_and_not_half_a_million():
    assert pairs_in(photographs(1).repeat(1001, 0)) == {(0, row) for row in range(1, 1001)}


@pytest.mark.parametrize(("count", "share"), [(300, 0.99), (10_000, 0.9)])
def test_neighbours_are_mostly_the_exact_ones(count, share):
    random = np.random.default_rng(0)
    points = (random.normal(0, 20, (count, 6)) @ random.normal(size=(6, 60))).round().astype(np.float32)
    rows, distances = nearest(points, 5)
    assert np.mean(rows[:, 0] == KDTree(points).query(points, 2)[1][:, 1]) > share
    assert np.allclose(distances, np.linalg.norm(points[:, None] - points[rows], axis=2), rtol=2e-3, atol=1e-2)
    assert all(len({row, *others}) == 6 for row, others in enumerate(rows.tolist()))


@pytest.mark.parametrize(("count", "share"), [(300, 1), (4000, 0.9)])
def test_nearest_part_of_another_picture_is_mostly_the_planted_one(count, share):
    random = np.random.default_rng(0)
    points = (random.normal(0, 20, (count, len(BOXES), 8)) @ random.normal(size=(8, 40))).astype(np.int16)
    others, boxes = np.roll(np.arange(count), 1), random.integers(1, len(BOXES), count)
    points[:, 0] = points[others, boxes] + random.integers(-9, 10, (count, 40))
    points[:, 1] = np.where(np.roll(boxes, -1)[:, None] == 1, points[:, 1], points[:, 0])  # its own part is nearer
    pictures, found_others, found_boxes = nearest_parts(points, 1)
    assert pictures.tolist() == list(range(count)) and (found_others != pictures).all()
    assert np.mean((found_others == others) & (found_boxes == boxes)) >= share


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names kernels of that processor")
def test_search_is_the_same_with_another_processors_arithmetic_and_more_threads():
    script = (
        "import sys, zlib, numpy as np; from sources import photographs\n"
        "from planting import cropped, turned, with_copies\n"
        "from sabal.data.duplicates import descriptors, likeness, neighbours, parts, pictures, search\n"
        "images, _ = with_copies(photographs(4700), 300, 0, [cropped, turned])\n"
        "rows, threads = np.arange(5000), int(sys.argv[1])\n"
        "small = pictures.thumbnails(images, rows, threads)\n"
        "found, distances = neighbours.nearest(descriptors.signatures(small, threads), 12, threads)\n"
        "matches = np.array(parts.nearest_parts(descriptors.layouts(small, threads), 2, threads))\n"
        "alike = likeness.correlations(images, rows, found[:, 0], None, threads)\n"
        "pairs = np.array(search.find_duplicates(images, [each.tobytes() for each in images], threads))\n"
        "print([zlib.crc32(each.tobytes()) for each in (small, found, distances, matches, alike, pairs)])"
    )
    older = {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4"}
    run = partial(subprocess.check_output, cwd=Path(__file__).parent)
    here = os.environ | {"PYTHONPATH": os.pathsep.join([str(PROJECT / "benchmarks"), str(PROJECT / "src")])}
    command = [sys.executable, "-c", script]
    assert run([*command, "3"], env=here | older) == run([*command, "1"], env=here)


def test_own_splits_keep_near_duplicates_together(tmp_path):
    files = {}
    for number, pixels in enumerate(photographs(40, (48, 48, 3))):
        files[f"{'ab'[number % 2]}/{number}.png"] = encoded(pixels)
        files[f"{'ab'[number % 2]}/{number}.jpg"] = encoded(Image.fromarray(pixels).resize((40, 40)), "jpeg")
    data = packed(write(tmp_path / "photos", files), size=[48, 48])
    pairs, splits = read_csv(data.folder / "duplicates.csv"), column(data, "split")
    assert len(pairs) == 40 and all(pair["a"][:-3] == pair["b"][:-3] for pair in pairs)
    assert all(splits[pair["a"]] == splits[pair["b"]] for pair in pairs) and len(set(splits.values())) == 3
    similarities = [float(pair["similarity"]) for pair in pairs]
    assert similarities == sorted(similarities, reverse=True) and similarities[0] < 1

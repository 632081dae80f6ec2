"""Finding duplicates, and what the splits make of them."""

import gzip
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
from planting import recoloured, recompressed, with_copies
from scipy.spatial import KDTree
from sources import column, encoded, packed, photographs, write
from studies import read_csv

from sabal.data.duplicates.neighbours import nearest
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


def test_duplicates_do_not_depend_on_the_order_of_the_images():
    images, _ = with_copies(photographs(100), 30, seed=1)
    order = np.random.default_rng(0).permutation(len(images))
    assert {tuple(sorted(order[list(pair)])) for pair in pairs_in(images[order])} == pairs_in(images)


def test_frames_of_a_fixed_camera_and_blank_images_are_not_duplicates():
    frames = photographs(1).repeat(60, 0)
    for number, frame in enumerate(frames):
        frame[8 + number // 8 * 2 :, 8 + number % 8 * 2 :][:2, :2] = 255  # an animal somewhere
    blanks = np.arange(40, dtype=np.uint8).reshape(-1, 1, 1, 1) * np.ones((32, 32, 3), np.uint8)
    assert not pairs_in(np.concatenate([frames, blanks]))


def test_forty_near_copies_of_one_picture_are_one_unit():
    images, random = photographs(200), np.random.default_rng(0)
    images[:40] = [recompressed(recoloured(Image.fromarray(images[0]), random), random) for _ in range(40)]
    prints = fingerprints(images)
    units = units_of(prints, find_duplicates(images, prints), 0)
    assert len(set(units[:40])) == 1 and len(set(units)) == 161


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


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names kernels of that processor")
def test_search_is_the_same_with_another_processors_arithmetic():
    script = (
        "import zlib, numpy as np; from sources import photographs\n"
        "from sabal.data.duplicates import likeness, neighbours\n"
        "images, rows = photographs(5000), np.arange(5000)\n"
        "found, distances = neighbours.nearest(likeness.signatures(images, rows), 12)\n"
        "alike = likeness.correlations(images, rows, found[:, 0])\n"
        "print([zlib.crc32(each.tobytes()) for each in (found, distances, alike)])"
    )
    older = {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4"}
    run = partial(subprocess.check_output, [sys.executable, "-c", script], cwd=Path(__file__).parent)
    here = os.environ | {"PYTHONPATH": str(PROJECT / "benchmarks")}
    assert run(env=here | older) == run(env=here)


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

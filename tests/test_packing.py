import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runs import pack
from scipy.sparse.csgraph import connected_components
from studies import read_csv

from sabal.data.folds import NEVER, deal, with_fold
from sabal.data.packed import TEST, TRAIN, VAL, Dataset
from sabal.data.splits import split, units_of
from sabal.errors import SabalError
from sabal.files import write_csv
from sabal.project import PROJECT
from sabal.records.runs import Fold

labelings = st.lists(st.integers(0, 3), min_size=1, max_size=150)
shares = st.floats(0.05, 0.35)


def units(count, seed):
    return units_of([number.to_bytes(2) for number in range(count)], [], seed)


@given(labelings, shares, shares, st.integers(0, 9))
def test_split_is_stratified(labels, val, test, seed):
    splits = split(units(len(labels), seed), labels, val, test)
    for label in set(labels):
        own = splits[np.equal(labels, label)]
        assert TRAIN in own and (len(own) < 3 or set(own) == {TRAIN, VAL, TEST})
        assert abs(np.sum(own == VAL) - val * len(own)) <= 1 and abs(np.sum(own == TEST) - test * len(own)) <= 1


@given(labelings, st.randoms(use_true_random=False))
def test_split_ignores_order_and_keeps_copies_together(labels, random):
    pictures = [bytes([random.randrange(60)]) for _ in labels]
    splits = split(units_of(pictures, [], 0), labels, 0.2, 0.2)
    assert len(set(zip(pictures, splits, strict=True))) == len(set(pictures))
    order = random.sample(range(len(labels)), len(labels))
    shuffled = units_of([pictures[i] for i in order], [], 0)
    assert split(shuffled, [labels[i] for i in order], 0.2, 0.2).tolist() == splits[order].tolist()


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), max_size=25))
def test_units_are_the_connected_components_of_the_links(links):
    found = units_of([bytes([row]) for row in range(30)], [(*link, 1.0) for link in links], 0)
    linked = np.zeros((30, 30))
    for link in links:
        linked[link] = 1
    components = connected_components(linked, directed=False)[1]
    assert np.array_equal(found[:, None] == found, components[:, None] == components)


@given(labelings, st.integers(2, 6))
def test_folds_are_stratified_and_even(labels, count):
    labels = np.array(labels)
    folds = deal(units(len(labels), 0), labels, count)
    for label in set(labels):
        own = folds[labels == label]
        sizes = np.bincount(own, minlength=count + 1)
        assert own.tolist() == [NEVER] if len(own) == 1 else not sizes[NEVER] and np.ptp(sizes[1:]) <= 1


@given(labelings, st.integers(2, 6), st.randoms(use_true_random=False))
def test_folds_keep_a_unit_whole_and_leave_each_class_a_training_image(labels, count, random):
    labels, groups = np.array(labels), np.array([random.randrange(12) for _ in labels])
    folds = deal(groups, labels, count)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert all(set(labels[folds != fold]) == set(labels) for fold in range(1, count + 1))


def test_folds_hold_out_every_image_once_and_no_test_image(tmp_path):
    data = pack(tmp_path)
    seen = [with_fold(data, Fold(number, 4)) for number in (1, 2, 3, 4)]
    assert sorted(row for each in seen for row in each.rows(VAL)) == data.rows(TRAIN, VAL).tolist()
    assert all(np.array_equal(each.rows(TEST), data.rows(TEST)) for each in seen)
    with pytest.raises(SabalError, match="fill only 96 of 100 folds"):
        with_fold(data, Fold(1, 100))


def test_seed_changes_the_split():
    assert not np.array_equal(*(split(units(100, seed), [0] * 100, 0.2, 0.2) for seed in (0, 1)))


@pytest.mark.parametrize("channels", [1, 3])
def test_statistics_come_from_training_images_alone(tmp_path, channels):
    data = pack(tmp_path, (5, 7, channels))
    training = data.images[data.rows(TRAIN)] / 255
    assert data.record.mean == pytest.approx(training.mean((0, 1, 2)), rel=1e-9)
    assert data.record.std == pytest.approx(training.std((0, 1, 2)), rel=1e-9)


def test_class_subset_keeps_each_image_with_its_label(finished_original):
    folder = finished_original.path / finished_original.summary()[0]["data_dir"]
    original = {}
    for name, prefix in (("train", "train"), ("test", "t10k")):
        images, labels = (
            gzip.decompress(file.read_bytes()) for file in sorted(PROJECT.glob(f"sample/fashion-sample/{prefix}-*"))
        )
        original |= {f"{name}/{i}": (images[16 + 784 * i :][:784], label) for i, label in enumerate(labels[8:])}
    manifest = read_csv(folder / "manifest.csv")
    numbers = {"Sandal": 5, "Sneaker": 7, "Ankle boot": 9}
    for row, image in zip(manifest, np.load(folder / "images.npy"), strict=True):
        assert original[row["file"]] == (image.tobytes(), numbers[row["label"]])
        assert row["file"].startswith("test/") == (row["split"] == "test")
    assert vars(Dataset.open(folder).record.counts) == {"train": [550] * 3, "val": [100] * 3, "test": [200] * 3}


def test_partly_purged_dataset_is_refused_and_packing_mends_it(tmp_path):
    folder = pack(tmp_path).folder
    (folder / "labels.npy").unlink()
    with pytest.raises(SabalError, match="perhaps after a purge"):
        Dataset.open(folder)
    assert pack(tmp_path).folder == folder and list(tmp_path.iterdir()) == [folder]


def test_spreadsheet_finds_no_formula(tmp_path):
    cells = ["=1+1", "+x", "-x", "@x", "\t=x", "-1", "-1+1", "a=b", 'a,"b"\nc', -2.5]
    write_csv(tmp_path / "t.csv", ["=h"], [[cell] for cell in cells])
    expected = ["'=1+1", "'+x", "'-x", "'@x", "'\t=x", "-1", "'-1+1", "a=b", 'a,"b"\nc', "-2.5"]
    assert [row["'=h"] for row in read_csv(tmp_path / "t.csv")] == expected

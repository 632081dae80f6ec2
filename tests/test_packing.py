import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import pack, read_csv

from sabal.data.packed import TEST, TRAIN, VAL, Packed
from sabal.data.splits import split
from sabal.errors import SabalError
from sabal.files import write_csv
from sabal.study.code import PROJECT

labelings = st.lists(st.integers(0, 3), min_size=1, max_size=150)
shares = st.floats(0.05, 0.35)


def units(count):
    return [number.to_bytes(2) for number in range(count)]


@given(labelings, shares, shares, st.integers(0, 9))
def test_split_is_stratified(labels, val, test, seed):
    splits = split(units(len(labels)), labels, val, test, seed)
    for label in set(labels):
        own = splits[np.equal(labels, label)]
        assert TRAIN in own and (len(own) < 3 or set(own) == {TRAIN, VAL, TEST})
        assert abs(np.sum(own == VAL) - val * len(own)) <= 1 and abs(np.sum(own == TEST) - test * len(own)) <= 1


@given(labelings, st.randoms(use_true_random=False))
def test_split_ignores_order_and_keeps_copies_together(labels, random):
    pictures = [bytes([random.randrange(60)]) for _ in labels]
    splits = split(pictures, labels, 0.2, 0.2, 0)
    assert len(set(zip(pictures, splits, strict=True))) == len(set(pictures))
    order = random.sample(range(len(labels)), len(labels))
    assert (
        split([pictures[i] for i in order], [labels[i] for i in order], 0.2, 0.2, 0).tolist() == splits[order].tolist()
    )


def test_seed_changes_the_split():
    assert not np.array_equal(*(split(units(100), [0] * 100, 0.2, 0.2, seed) for seed in (0, 1)))


@pytest.mark.parametrize("channels", [1, 3])
def test_statistics_come_from_training_images_alone(tmp_path, channels):
    data = pack(tmp_path, (5, 7, channels))
    training = data.images[data.rows(TRAIN)] / 255
    assert data.about["mean"] == pytest.approx(training.mean((0, 1, 2)), rel=1e-9)
    assert data.about["std"] == pytest.approx(training.std((0, 1, 2)), rel=1e-9)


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
    assert Packed.open(folder).about["counts"] == {"train": [550] * 3, "val": [100] * 3, "test": [200] * 3}


def test_partly_purged_dataset_is_refused_and_packing_mends_it(tmp_path):
    folder = pack(tmp_path).folder
    (folder / "labels.npy").unlink()
    with pytest.raises(SabalError, match="run again"):
        Packed.open(folder)
    assert pack(tmp_path).folder == folder and list(tmp_path.iterdir()) == [folder]


def test_spreadsheet_finds_no_formula(tmp_path):
    cells = ["=1+1", "+x", "-x", "@x", "\t=x", "-1", "-1+1", "a=b", 'a,"b"\nc', -2.5]
    write_csv(tmp_path / "t.csv", ["=h"], [[cell] for cell in cells])
    expected = ["'=1+1", "'+x", "'-x", "'@x", "'\t=x", "-1", "'-1+1", "a=b", 'a,"b"\nc', "-2.5"]
    assert [row["'=h"] for row in read_csv(tmp_path / "t.csv")] == expected

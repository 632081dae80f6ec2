"""Splits that stay. test_splits_file.py has them in a study."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sabal.config.study import Packing
from sabal.data.dealing import UNDEALT, deal
from sabal.data.images.streaming import Read
from sabal.data.own_splits import Images, own_splits
from sabal.data.packed import SPLITS, TEST, TRAIN, Pair
from sabal.data.sources.items import Findings, Item, Location
from sabal.data.splits import fingerprint, split, units_of
from sabal.errors import SabalError
from sabal.records.kept_sides import KeptSides, SidesFiles
from sabal.records.sides import write_sides


class Collection:
    """Images without pixels. Those that show one scene are duplicates, and a file's class is its folder."""

    def __init__(self, folder):
        self.files = SidesFiles(folder / "current.csv", folder / "earlier.csv")
        self.images, self.count, self.notes = {}, 0, ""

    def add(self, label, count=1, scenes=None, group=None):
        for _ in range(count):
            self.count += 1
            image = {"id": self.count, "saved": 0, "scenes": scenes or {self.count}, "group": group}
            self.images[file := f"{label}/{self.count}.png"] = image
        return file

    def links(self, files):
        first = {}
        shown = [(row, scene) for row, file in enumerate(files) for scene in self.images[file]["scenes"]]
        return [Pair(first.setdefault(scene, row), row, 0.9) for row, scene in shown]

    def split(self, **settings):
        """By file. Also checks that what was recorded is a fixed point, as the cache needs."""
        sides, self.notes = self._split(kept := KeptSides(self.files), Packing(**settings))
        write_sides(self.files.earlier, kept.earlier_beside(sides))
        write_sides(self.files.current, sides)
        assert self._split(KeptSides(self.files), Packing(**settings)) == (sides, self.notes)
        return {side.file: side.split for side in sides}

    def _split(self, kept, wanted):
        files, findings = sorted(self.images), Findings()
        images = [self.images[file] for file in files]
        items = [
            Item(file, Location(file), file[0], image.get("given"), image["group"])
            for file, image in zip(files, images, strict=True)
        ]
        reads = [Read(fingerprint(f"{image['id']} {image['saved']}".encode()), b"", "", "") for image in images]
        names = [item.group.encode() if item.group else read.content for item, read in zip(items, reads, strict=True)]
        self.units = dict(zip(files, units := units_of(names, self.links(files), wanted.seed), strict=True))
        labels = np.unique([item.label for item in items], return_inverse=True)[1]
        _, sides = own_splits(Images(items, reads, units, labels), wanted, kept, findings)
        return sides, "\n".join(findings.notes + findings.of_duplicates)


@pytest.fixture
def photos(tmp_path):
    return Collection(tmp_path)


def on(side, sides):
    return [file for file in sides if sides[file] == side]


def counts(sides, label=""):
    found = Counter(side for file, side in sides.items() if file.startswith(label))
    return [found[side] for side in SPLITS]


@pytest.mark.parametrize("seed", range(6))
def test_no_image_changes_sides_unless_a_new_one_joins_it_to_another_which_is_said(photos, seed):
    chance, images, removed, moves = random.Random(seed), photos.images, [], 0
    for number in range(90):
        photos.add("abc"[number % 3], group=f"plant {chance.randrange(40)}" if seed % 2 else None)
    last = {images[file]["id"]: side for file, side in photos.split().items()}
    for step in range(40):
        one, other, third, fourth = chance.sample(sorted(images), 4)
        action, joining = chance.choice(["add", "join", "remove", "put back", "rename", "swap", "save"]), None
        if action == "add":
            photos.add(chance.choice("abc"), chance.randint(1, 4), group=images[one]["group"])
        elif action == "join":
            joining = photos.add(one[0], scenes={images[one]["id"], images[other]["id"]}, group=images[one]["group"])
        elif action == "remove":
            removed += [(file, images.pop(file)) for file in (one, other)]
        elif action == "put back" and removed:
            file, image = removed.pop(chance.randrange(len(removed)))
            images[joining := f"{file[0]}/back-{step}.png"] = image
        elif action == "rename":
            images[f"{chance.choice('abc')}/renamed-{step}.png"] = images.pop(one)
        elif action == "swap":
            images[one], images[other] = images[other], images[one]
        elif action == "save":
            images[joining := one]["saved"] += 1
        images[f"{third[0]}/also-{step}.png"] = images.pop(third)
        images[third] = images.pop(fourth)  # which takes over a name

        sides = photos.split()
        said = {row.file: row.moved_from for row in KeptSides(photos.files).current}
        for file, side in sides.items():
            if (before := last.get(images[file]["id"], side)) != side:
                moves += 1
                assert joining and photos.units[file] == photos.units[joining]
                assert SPLITS.index(side) < SPLITS.index(before) and said[file] and "changed sides" in photos.notes
        if action == "join":
            assert sides[one] == sides[other] == sides[joining]
        last |= {images[file]["id"]: side for file, side in sides.items()}
    assert moves


@pytest.mark.parametrize(("sides", "joined"), [("train test", "train"), ("val test", "val"), ("train val", "train")])
def test_joined_images_go_to_the_side_that_flatters_no_model_and_stay_there(photos, sides, joined):
    photos.add("a", 20), photos.add("b", 20)
    before = photos.split()
    stays, moves = (on(side, before)[0] for side in sides.split())
    bridge = photos.add("a", scenes=photos.images[stays]["scenes"] | photos.images[moves]["scenes"])
    assert photos.split() == before | {moves: joined, bridge: joined}
    assert (
        f"1 image has changed sides, to stay with a duplicate or a group: {moves} (from {before[moves]}" in photos.notes
    )
    del photos.images[bridge]
    assert photos.split() == before | {moves: joined}


def test_duplicates_that_are_found_only_later_keep_their_sides_and_are_named(photos):
    photos.add("a", 20), photos.add("b", 20)
    before = photos.split()
    one, other = on("train", before)[0], on("test", before)[0]
    photos.images[one]["scenes"] = photos.images[other]["scenes"]
    assert photos.split() == before and f"flatters the scores: {', '.join(sorted([one, other]))}." in photos.notes


def test_image_that_is_put_in_another_group_is_not_left_on_another_side(photos):
    for number in range(40):
        photos.add("ab"[number % 2], group=str(number))
    before = photos.split()
    one, other = on("train", before)[0], on("test", before)[0]
    photos.images[other]["group"] = photos.images[one]["group"]
    assert photos.split() == before | {other: "train"} and other in photos.notes


def test_converted_images_keep_their_sides(photos):
    photos.add("a", 20), photos.add("b", 20)
    before = photos.split()
    photos.images = {file.replace("png", "jpg"): image | {"saved": 1} for file, image in photos.images.items()}
    assert list(photos.split().values()) == list(before.values())


def test_images_that_come_one_by_one_keep_up_the_shares_and_make_good_a_loss(photos):
    photos.add("a", 3), photos.add("b", 3)
    for number in range(114):
        photos.add("aaaaab"[number % 6] if number < 96 else "a" if number < 113 else "b")
        sides = photos.split()
    assert (counts(sides, "a"), counts(sides, "b")) == ([70, 15, 15], [14, 3, 3])
    for file in on("test", sides)[:10]:
        del photos.images[file]
    photos.add("a", 10)
    assert counts(photos.split(), "a") == [70, 15, 15]


def test_other_settings_deal_afresh_and_the_first_bring_back_their_own(photos, tmp_path):
    photos.add("a", 20), photos.add("b", 20)
    photos.split()
    photos.add("a", 20)
    first = photos.split()
    fresh = Collection(tmp_path / "fresh")
    fresh.images = photos.images
    assert photos.split(seed=1) == fresh.split(seed=1) != first
    assert counts(photos.split(test=0.5)) == [21, 9, 30]
    assert photos.split(val=0.15) == first != fresh.split()


def test_naming_the_groups_deals_afresh_and_does_not_drain_the_test_set(photos):
    photos.add("a", 100), photos.add("b", 100)
    before = photos.split()
    for image in photos.images.values():
        image["group"] = str(image["id"] % 20)
    assert counts(photos.split(group_from_name="(.)")) == [140, 30, 30] and not photos.notes
    for image in photos.images.values():
        image["group"] = None
    assert photos.split() == before


def test_given_splits_outrank_the_file_and_a_kept_image_never_follows_into_them(photos):
    photos.add("a", 20), photos.add("b", 20)
    given = photos.add("a")
    photos.images[given]["given"] = TEST
    before = photos.split()
    trained = on("train", before)[0]
    twin = photos.add("a", scenes=photos.images[trained]["scenes"])
    photos.images[twin]["given"] = TEST
    assert photos.split() == before | {twin: "test"} and "The given splits were kept" in photos.notes
    photos.images[given]["given"] = TRAIN
    assert photos.split()[given] != "test"


@given(st.lists(st.integers(0, 3), min_size=1, max_size=150), st.sampled_from([0.11, 0.21, 0.33]), st.integers(0, 9))
def test_distinct_images_are_first_dealt_as_those_of_a_built_in_dataset(labels, share, seed):
    units = units_of([number.to_bytes(2) for number in range(len(labels))], [], seed)
    dealt = deal(units, np.array(labels), np.full(len(labels), UNDEALT, np.uint8), 0.13, share)
    assert dealt.tolist() == split(units, labels, 0.13, share).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_huge_set_of_duplicates_is_trained_on_and_the_shares_are_met(photos, seed):
    photos.add("a", 78, scenes={"blank"}), photos.add("b", 2, scenes={"blank"})
    photos.add("a", 122), photos.add("b", 98)
    sides = photos.split(seed=seed)
    assert (counts(sides, "a"), counts(sides, "b")) == ([140, 30, 30], [70, 15, 15]) and not photos.notes


def test_class_that_is_mostly_one_picture_keeps_half_of_its_others_for_training(photos):
    photos.add("a", 80, scenes={"blank"}), photos.add("a", 20), photos.add("b", 100)
    assert counts(photos.split(), "a") == [90, 5, 5]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("sizes", "expected"),
    [([40, 30, 10, 5, 5, 5, 5], [70, 15, 15]), ([45, 40, 8, 7], [85, 8, 7]), ([36, 33, 31], [36, 33, 31])],
)
def test_few_huge_groups_come_as_near_to_the_shares_as_they_can(photos, seed, sizes, expected):
    for site, size in enumerate(sizes):
        photos.add("a", size, group=f"site {site}"), photos.add("b", size, group=f"site {site}")
    assert counts(photos.split(seed=seed), "a") == expected


def test_set_that_makes_the_shares_impossible_is_named(photos):
    photos.add("a", 90, scenes={"blank"}), photos.add("a", 3), photos.add("b", 7)
    with pytest.raises(SabalError, match=r"2% .* test set, where 15% .* 90 of its 100 images are duplicates.*a/1.png"):
        photos.split()
    photos.images.clear()
    for site in "xy":
        photos.add("a", 10, group=site), photos.add("b", 10, group=site)
    with pytest.raises(SabalError, match="20 of its 40 images are one group"):
        photos.split()
    assert counts(photos.split(val=0, test=0.5)) == [20, 0, 20]


def test_flood_of_copies_of_a_validation_image_is_refused(photos):
    photos.add("a", 20), photos.add("b", 20)
    photos.add("a", 30, scenes=photos.images[on("val", photos.split())[0]]["scenes"])
    with pytest.raises(SabalError, match=r"51% of the images are in the validation set.*current.csv to deal"):
        photos.split()


def test_sides_that_removals_have_emptied_are_explained(photos):
    photos.add("a", 40), photos.add("b", 40)
    sides = photos.split()
    for file in on("val", sides):
        del photos.images[file]
    assert counts(photos.split()) == [56, 0, 12] and "0% of the images are in the validation set" in photos.notes
    for file in on("test", sides):
        del photos.images[file]
    with pytest.raises(SabalError, match="none of its test images is left"):
        photos.split()
    photos.files.current.unlink(), photos.files.earlier.unlink()
    assert counts(photos.split()) == [40, 8, 8]

"""Label tables as public datasets ship them: without a header, as JSON, one for each split, or with 0/1 columns."""

import json
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sources import labelled, named, write

from sabal.errors import SabalError

NUMBERS = range(30)
PETS = {f"p{n}.png": ("cat", "dog", "owl")[n % 3] for n in NUMBERS}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    write(folder / "photos", list(PETS))

    def read(lines, name="t.csv", classes=None, **columns):
        (folder / name).write_text("\n".join(lines) + "\n", "utf-8")
        return labelled(folder / "photos", {"file": folder / name} | columns, classes=classes)

    return read


def rows(form):
    return [form.format(file=file, label=label, n=n, hot=one_hot(n)) for n, (file, label) in enumerate(PETS.items())]


def one_hot(number):
    return ",".join(str(float(number % 3 == column)) for column in range(3))


def with_labels(values, name="label"):
    return [f"image,{name}", *(f'p{n}.png,"{values[n % len(values)]}"' for n in NUMBERS)]


@pytest.mark.parametrize(
    ("lines", "columns"),
    [
        (rows("{file} {label}"), {}),
        (rows("  {file:<12}{label:>5} "), {}),
        (rows("{label}\t{file}"), {}),
        (rows("p{n};{label}"), {}),
        (["# image and class", "", *rows("p{n} {label}")], {}),
        (["gone,cat", *rows("p{n},{label}")], {}),
        (rows("{file} {n} {label}"), {"label": 3}),
        (rows("{n},{file},{label}"), {"image": "2", "label": "3"}),
        (["photo species", *rows("{file} {label}")], {}),
        (["photo,count,species", *rows("{file},{n},{label}")], {"label": 3}),
        (["image,3,1", *rows("{file},{label},{n}")], {"label": 3}),
        ([",0,1", *rows("{n},{file},{label}")], {"image": 0, "label": 1}),
        (["Width,Roi.X1,ClassId,Path", *rows("30,5,{label},{file}")], {}),
        (["image,cat,dog,owl", *rows("p{n},{hot}")], {}),
        (["image,cat,dog,owl,UNK,lesion_id", *rows("p{n},{hot},0.0,L{n}"), "total,10,10,10,0,"], {}),
        (["image,age,cat,dog,owl", *rows("p{n},{n},{hot}")], {"label": ["cat", "dog", "owl"]}),
    ],
)
def test_table_gives_each_image_its_label(read, lines, columns):
    assert read(lines, **columns).labels == PETS


def test_json_is_read_as_lines_or_as_a_list(read):
    records = [{"file_name": file, "label": label, "box": {"x": 1}} for file, label in PETS.items()]
    assert read(map(json.dumps, records), "metadata.jsonl").labels == PETS
    assert read([json.dumps(records, indent=1)], "metadata.json").labels == PETS
    with pytest.raises(SabalError, match=r"metadata\.jsonl: line 2: .* expected an object for each image"):
        read([json.dumps(records[0]), "{'file_name': 1}"], "metadata.jsonl")


def test_name_with_spaces_in_a_list_without_commas(tmp_path):
    labels = {f"leaf ({n}).png": str(n % 2) for n in range(6)}
    (tmp_path / "t.txt").write_text("".join(f"{file} {label}\n" for file, label in labels.items()))
    assert labelled(write(tmp_path / "photos", list(labels)), {"file": tmp_path / "t.txt"}).labels == labels


@pytest.mark.parametrize("header", [["id,label"], []])
@pytest.mark.parametrize("form", ["{:.1f}", "{:.18e}", "{}"])
def test_whole_numbers_are_classes_however_they_are_written(tmp_path, header, form):
    (tmp_path / "t.csv").write_text("\n".join([*header, *(f"{n},{form.format(n % 2)}" for n in range(10))]))
    found = labelled(write(tmp_path / "photos", named(".")), {"file": tmp_path / "t.csv"})
    assert found.labels == {f"{n}.png": str(n % 2) for n in range(10)}


@pytest.mark.parametrize("places", [("Train.csv", "Test.csv"), ("photos/train/m.csv", "photos/test/m.csv")])
def test_each_split_may_have_a_table_with_the_same_names_of_files(tmp_path, places):
    write(tmp_path / "photos", named("train", "test", count=4))
    for shift, place in enumerate(places):
        (tmp_path / place).write_text("file_name,label\n" + "".join(f"{n}.png,{(n + shift) % 2}\n" for n in range(4)))
    found = labelled(tmp_path / "photos", {"file": [tmp_path / place for place in places]})
    assert {file: (found.labels[file], found.splits[file]) for file in found.labels} == {
        f"{split}/{n}.png": (str((n + shift) % 2), split)
        for shift, split in enumerate(("train", "test"))
        for n in range(4)
    }


def test_names_of_tables_give_the_splits_and_may_not_disagree(tmp_path):
    write(tmp_path / "photos", list(PETS))
    lines = rows("{file} {label}")
    tables = {"train_list.txt": lines[:20], "Validation.txt": lines[20:25], "GT-final_test.txt": lines[25:]}
    write(tmp_path, {name: "\n".join(part).encode() for name, part in tables.items()})
    labels = {"file": [tmp_path / name for name in tables]}
    splits = labelled(tmp_path / "photos", labels).splits
    assert [splits[file] for file in PETS] == ["train"] * 20 + ["val"] * 5 + ["test"] * 5
    assert set(labelled(tmp_path / "photos", labels | {"split": "none"}).splits.values()) == {"train"}
    (tmp_path / "Validation.txt").write_text("\n".join(lines[19:25]))
    with pytest.raises(SabalError, match=r"row 20 of train_list\.txt and row 1 of Validation\.txt give p19\.png"):
        labelled(tmp_path / "photos", labels)


@pytest.mark.parametrize(
    ("name", "first", "last", "split"),
    [
        ("is_valid", "False", "True", "val"),
        ("isTest", "0", "1.0", "test"),
        ("is_training_image", "yes", "no", "test"),
        ("holdout", "", "1", "test"),
        ("is_train,is_val", "1,0", "0,1", "val"),
        ("Usage", "Training", "PublicTest", "test"),
    ],
)
@pytest.mark.parametrize(("columns", "cells"), [("label", "{label}"), ("cat,dog,owl", "{hot}")])
def test_column_that_marks_held_out_images_is_the_split(read, name, first, last, split, columns, cells):
    lines = [f"{row},{first if n < 24 else last}" for n, row in enumerate(rows("{file}," + cells))]
    found = read([f"path,{columns},{name}", *lines])
    assert found.labels == PETS and [found.splits[file] for file in PETS] == ["train"] * 24 + [split] * 6


def test_column_called_train_may_be_a_class(read):
    assert read(["image,car,train,boat", *rows("{file},{hot}")]).classes == ["boat", "car", "train"]


PAIRS = [" ".join(words) for size in (2, 3, 4) for words in combinations("abcde", size)]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (with_labels(["rust", "scab", "rust|scab"]), r'like "rust\|scab".*task: multi-label.*classes: \[rust, scab\]'),
        (with_labels(["a;b", "b;c"]), "multi-label"),
        (with_labels(["rust", "scab", "rust, scab"]), "multi-label"),
        (with_labels(["['a']", "['a', 'b']"]), "multi-label"),
        (with_labels(["rust", "scab", "rot", "rust scab", "scab rot"]), "multi-label"),
        (with_labels(PAIRS), "multi-label"),
        (["image,a,b", *rows("{file},1,0")[1:], "p0.png,1,1"], "row 31 has a 1 in each of a, b.*multi-label"),
        (with_labels([n / 7 for n in NUMBERS]), "30 different numbers.*regression"),
        (with_labels([f"{n},5" for n in range(14)]), "regression"),
        (with_labels(range(20, 34), "age"), 'the column "age" has 14 different numbers'),
        (with_labels([""]), 'the column "label" is empty'),
        (["image,cat,dog", *(row[:-4] for row in rows("{file},{hot}"))], "10 rows, such as row 4, have a 1 in none"),
        (["image,finding,m,f,x", *rows("{file},{label},{hot}")], "name the labels' column.*choose from image, finding"),
        (["path,label,is_valid", *rows("{file},{label},true")], r"marks 30 of 30 rows.*labels\.split: none"),
        (rows("{file} {label} x"), r"no header, so choose a number from 1 \(p0.png.*2 \(cat, dog, owl\), 3 \(x\)"),
        ([*rows("{file} {label}"), "p1.png sea lion"], "row 31 has more cells than the others"),
        (["image,a,b,c", *rows("{file},{hot}")[1:], "p0.png,n/a,0,0"], 'row 31 has "n/a" under "a"'),
        (['p0.png,"cat', 'p1.png,dog"', *rows("{file},{label}")[2:]], "row 1 has a line break"),
        (["image", *PETS], "no labels"),
        (list(PETS), "no labels"),
    ],
)
def test_what_is_not_one_class_for_each_image_is_refused_by_name(read, lines, message):
    with pytest.raises(SabalError, match=message):
        read(lines)


@pytest.mark.parametrize(
    "classes",
    [
        ["rust, mild", "rust, severe", "scab, mild", "rust"],
        ["sea lion", "lion", "sea", "sea otter"],
        ["animal|cat", "animal|dog"],
        ["0", "0.3333333333333333", "0.6666666666666666", "1"],
        ["0", "0,33", "0,67", "1"],
        [str(number) for number in range(15)],
    ],
)
def test_grades_and_names_with_commas_or_spaces_are_classes(read, classes):
    assert set(read(with_labels(classes)).classes) == set(classes)


def test_classes_in_the_config_settle_that_cells_are_classes(read):
    found = read(with_labels(["a", "b", "a|b"]), classes={"one": ["a", "b"], "both": ["a|b"]})
    assert [found.labels[file] for file in PETS] == ["one", "one", "both"] * 10


def test_number_of_a_column_that_is_not_there_is_named(read):
    with pytest.raises(SabalError, match="no column 3; its columns are counted from 1 to 2"):
        read(rows("{file} {label}"), label=3)


@given(
    st.sampled_from([",", ";", "\t", "|", " ", "    "]),
    st.sampled_from([None, ("image", "label"), ("Photo", "Species")]),
    st.booleans(),
    st.booleans(),
    st.permutations(list(PETS)),
    st.lists(st.sampled_from(["cat", "class", "target", "7", "é", "test"]), min_size=2, max_size=3, unique=True),
)
def test_no_row_is_lost_whatever_the_form(read, delimiter, header, label_first, has_extension, order, classes):
    expected = {file: classes[index % len(classes)] for index, file in enumerate(order)}
    cells = [(file if has_extension else file.removesuffix(".png"), label) for file, label in expected.items()]
    lines = [delimiter.join(row[::-1] if label_first else row) for row in [*filter(None, [header]), *cells]]
    found = read(lines)
    assert found.labels == expected and not found.notes

"""Several labels and numbers, as people write them in tables."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sources import labelled, write

from sabal.errors import SabalError
from sabal.problems.multi_label import MultiLabel
from sabal.problems.strata import of_marks, of_numbers


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("tables") / "photos", [f"p{number}.png" for number in range(8)])

    def read(task, header, cells, **settings):
        rows = [
            cell if cell.startswith("p") and ".png" in cell else f"p{at}.png\t{cell}" for at, cell in enumerate(cells)
        ]
        (table := folder.parent / "labels.tsv").write_text("\n".join([f"file\t{header}", *rows]), "utf-8")
        found = labelled(folder, {"file": table}, task=task, **settings)
        if task == "multi-label":
            found.cells = MultiLabel(found.classes).in_cells(
                MultiLabel(found.classes).targets([*found.targets.values()])
            )
        return found

    return read


@pytest.mark.parametrize(
    "cells",
    [
        ["rust", "leaf miner|rust", "leaf miner", ""],
        ["rust", "rust; leaf miner;", "Leaf miner ", "-", "p2.png\tleaf miner"],
        ["rust", "leaf miner, rust", "leaf miner", "None"],
        ["['rust']", "['leaf miner', 'rust']", '["leaf miner"]', "[]"],
        ["rust", "rust", "leaf miner", "", "p1.png\tleaf miner"],
        ["('rust',)", "['leaf miner' 'rust']", "{'leaf miner'}", "set()"],
        ["rust|rust", "rust+leaf miner", "leaf miner", ""],
    ],
)
def test_labels_in_a_cell_are_the_same_however_they_are_written(read, cells):
    found = read("multi-label", "label", cells)
    assert [cell.lower() for cell in found.cells] == ["rust", "leaf miner|rust", "leaf miner", ""]


def test_empty_cell_of_a_column_is_unknown_and_a_row_of_them_is_left_out(read):
    found = read("multi-label", "a\tb\tnever", ["1\t0\t0", "\tyes\t0", "0\tNA\t0", "\t\t", "0.0\t1,0\t0", "0\t0\t0"])
    assert found.cells == ["a", "a?|b", "b?", "b", ""] and "p3.png" not in found.items
    assert "are unknown" in found.notes and "Labels that no image has were left out: never" in found.notes


def test_question_mark_after_a_known_label_makes_it_unknown(read):
    assert read("multi-label", "label", ["a|b?", "b", "ripe?"]).cells == ["a|b?", "b", "ripe?"]
    assert read("multi-label", "label", ["a|b?", "b", "ripe?"]).classes == ["a", "b", "ripe?"]


def test_merged_label_is_absent_only_where_all_its_parts_are_known_to_be(read):
    cells = ["1\t\t0", "0\t\t1", "0\t0\t1", "0\t1\t0"]
    assert read("multi-label", "a\tb\tc", cells, classes={"ab": ["a", "b"], "c": ["c"]}).cells == [
        "ab",
        "ab?|c",
        "c",
        "ab",
    ]


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("a\tb", ["1\t0", "0\t1", *["p2.png\t1\t1"] * 9, "p3.png\t-1\t0"], 'row 13 has "-1" under "a"'),
        ("a\tb", ["1\t", "\t1", "1\t1"], 'the column "a" has empty cells and no 0'),
        ("a\tb", ["1\tNA", "NA\t1", "1\t1"], 'the column "a" has empty cells and no 0'),
        ("label", ["[0, 1, 0]", "[1, 1, 0]"], "do not name their labels"),
        ("a|b\tc", ["1\t0", "0\t1"], "none may have one; rename a|b"),
        ("a\tb", ["1\t0", "0\t1", "p0.png\t0\t0"], "rows 2 and 4 give p0.png"),
        ("a\tb", ["0\t0", "0\t0"], "none of its images has a label"),
    ],
)
def test_marks_that_cannot_be_read_are_named(read, header, cells, message):
    with pytest.raises(SabalError, match=message):
        read("multi-label", header, cells)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,5", "-2", "1,234", "3e2"], [1.5, -2, 1.234, 300]),
        (["1.5", "2,5", " 7 ", "+.5"], [1.5, 2.5, 7, 0.5]),
        (["1.234", "5.678", "0"], [1.234, 5.678, 0]),
        (["1,234.5", "1 000", "1'000'000", "\N{MINUS SIGN}4"], [1234.5, 1000, 1e6, -4]),
        (["1.234,5", "0,125", "1,5E-3"], [1234.5, 0.125, 0.0015]),
        (["1,234.5", "4,500"], [1234.5, 4500]),
        (["1.234,5", "4.500", "4,500"], [1234.5, 4500, 4.5]),
        (["12 %", "0,5%", "0"], [12, 0.5, 0]),
    ],
)
def test_numbers_are_read_as_they_were_meant(read, cells, numbers):
    assert list(read("regression", "area", cells).targets.values()) == numbers


@given(
    st.lists(st.floats(-1e50, 1e50, allow_subnormal=False), min_size=2, max_size=7, unique=True), st.sampled_from(".,")
)
def test_any_number_survives_either_decimal_mark(read, numbers, mark):
    cells = [repr(number).replace(".", mark) for number in [*numbers, 0.5]]
    assert list(read("regression", "area", cells).targets.values()) == [*numbers, 0.5]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        *(
            (cell, f'row 4 has "{cell}" under "area"; expected a finite')
            for cell in ("inf", "1e999", "big", "3 mm", "<5")
        ),
        ("1,234", 'row 4 has "1,234" under "area", which may be 1.234 or 1234'),
        ("40%", 'row 2 has "1" under "area", and row 4 "40%"'),
    ],
)
def test_number_that_cannot_be_read_is_named_with_its_row(read, cell, message):
    with pytest.raises(SabalError, match=message):
        read("regression", "area", ["1", "2", cell])


def test_point_that_may_part_thousands_is_not_guessed_at(read):
    with pytest.raises(SabalError, match=r'row 3 has "1.200" under "area", which may be 1.2 or 1200'):
        read("regression", "area", ["950", "1.200", "12.500"])


def test_missing_number_is_left_out_and_named_with_its_row(read):
    found = read("regression", "area", ["1", "", "NaN", "#DIV/0!", "2"])
    assert found.targets == {"p0.png": 1, "p4.png": 2} and 'no number under "area" in rows 3, 4, 5.' in found.notes


def test_animal_with_one_weight_is_still_a_group(read):
    with pytest.raises(SabalError, match='several images share a "cow_id"'):
        read("regression", "label\tcow_id", ["410\ta", "410\ta", "520\tb", "520\tb"])


@given(st.integers(0, 1000), st.integers(2, 400))
def test_strata_follow_the_order_of_numbers_alone_and_set_rare_labels_apart(seed, count):
    random = np.random.default_rng(seed)
    numbers = random.lognormal(0, 2, count).round(1)
    strata = of_numbers(numbers)
    assert (strata == of_numbers(numbers * 1e6 + 1e6)).all() and (np.diff(strata[np.argsort(numbers)]) >= 0).all()
    marks = np.int8(random.random((300, 4)) < [0.5, 0.5, 0.5, 0])
    marks[:5, 3] = 1
    strata = of_marks(marks)
    assert np.flatnonzero(strata == strata[0]).tolist() == [0, 1, 2, 3, 4]

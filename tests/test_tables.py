"""Label tables as people save them."""

import openpyxl
import pytest
from sources import column, named, packed, write

from sabal.errors import SabalError

LABELS = {f"{number:03}.bmp": ("NA", "007", "rust, mild")[number % 3] for number in range(1, 31)}
CLEAN = "id,stress\n" + "".join(f'{file},"{label}"\n' for file, label in LABELS.items())


@pytest.fixture
def read(tmp_path):
    write(tmp_path / "photos", list(LABELS))

    def read(text, name="labels.csv", **columns):
        if text is not None:
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return packed(tmp_path / "photos", {"file": tmp_path / name, "image": "id", "label": "stress"} | columns)

    return read


def with_column(name, value_of):
    header, *rows = CLEAN.splitlines()
    return "\n".join([f"{header},{name}", *(f"{row},{value_of(number)}" for number, row in enumerate(rows))])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(',"', "\t").replace('"', "").replace("id,", "id\t"),
        "sep=;\n" + CLEAN.replace(',"', ";").replace('"', "").replace("id,", "id;"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,\n"),
        "Leaves, by stress\nid\n\n" + CLEAN,
        CLEAN.replace("id,stress", " ID , Stress "),
        CLEAN.replace(',"', ', "'),
        CLEAN.replace("rust, mild", "rust,\xa0mild\0", 3),
        CLEAN.replace(".bmp", ""),
        CLEAN.replace(".bmp", "").replace("\n0", "\n").replace("\n0", "\n"),
        CLEAN.replace(".bmp", ".0").replace("\n0", "\n"),
        CLEAN.replace(".bmp", ".BMP").replace("\n0", "\nC:\\Users\\me\\photos\\0"),
        CLEAN + '001.bmp,"007"\n',
    ],
)
def test_table_as_saved_gives_the_clean_result(read, text):
    assert column(read(text), "label") == LABELS


def test_workbook_with_a_title_numbers_and_other_sheets(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Leaves")
    for row in [["Leaves 2026"], [], ["ID", "Stress"], *([float(file[:3]), label] for file, label in LABELS.items())]:
        sheet.append(row)
    book.save(tmp_path / "labels.xlsx")
    assert column(read(None, "labels.xlsx"), "label") == LABELS
    book.copy_worksheet(sheet)
    book.save(tmp_path / "labels.xlsx")
    with pytest.raises(SabalError, match=r"the sheets Leaves, Leaves Copy all have labels; name one as labels\.sheet"):
        read(None, "labels.xlsx")
    assert column(read(None, "labels.xlsx", sheet="leaves"), "label") == LABELS


def test_usual_column_names_need_no_setting(read):
    assert column(read(CLEAN.replace("id,stress", "File name,Label"), image=None, label=None), "label") == LABELS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("stress", "stres"), 'no column "stress"; did you mean "stres"'),
        (CLEAN.replace("stress", "stress,stress"), "could be any of the columns"),
        (CLEAN + "1,other\n", 'rows 2 and 32 give 001.bmp the labels "007" and "other"'),
        (CLEAN.replace('"rust, mild"', "rust, mild"), "row 3 has more cells than the header"),
        (CLEAN.replace('"', "").replace(", ", " ").replace("010.bmp,", '010.bmp,"'), "row 11 has a line break"),
        (CLEAN.replace("NA", "café").encode("cp1252"), 'save it as "CSV UTF-8"'),
        (CLEAN.replace(".bmp", "x"), "no row of labels.csv has both a label and an image"),
        ("", "labels.csv is empty"),
    ],
)
def test_ambiguous_table_is_named(read, text, message):
    with pytest.raises(SabalError, match=message):
        read(text)


def test_name_that_fits_two_files_shows_both(read, tmp_path):
    write(tmp_path / "photos", ["old/7.png"])
    assert read(CLEAN.replace(".bmp", "")).manifest["007.bmp"]["label"] == "007"
    with pytest.raises(SabalError, match=r'row 8: "7" could be 007\.bmp, old/7\.png'):
        read(CLEAN.replace("007.bmp", "7"))
    assert read(CLEAN + "old\\7,NA").manifest["old/7.png"]["label"] == "NA"


def test_unmatched_rows_and_images_are_counted_and_listed(read):
    data = read(CLEAN.replace('001.bmp,"007"', "001.bmp,").replace("002.bmp", "999.bmp"))
    assert {file for file, split in column(data, "split").items() if split == "skipped"} == {
        "001.bmp",
        "002.bmp",
        "999.bmp",
    }
    for note in (
        "1 image has no label in labels.csv, and was left out: 001.bmp.",
        "1 image has no row in labels.csv, and was left out: 002.bmp.",
        "1 image is missing, though listed in labels.csv, and was left out: 999.bmp.",
    ):
        assert note in data.notes


def test_labels_that_differ_in_case_or_spaces_are_one_class(read):
    data = read(CLEAN.replace('002.bmp,"rust, mild"', '002.bmp,"Rust, MILD "'))
    assert column(data, "label") == LABELS and 'were taken as one class, "rust, mild"' in data.notes


@pytest.mark.parametrize("groups", [3, 5, 15])
def test_no_group_is_on_both_sides(read, groups):
    splits = list(
        column(read(with_column("plant", lambda row: f"p{row * groups // 30}"), group="Plant"), "split").values()
    )
    assert len({(row * groups // 30, split) for row, split in enumerate(splits)}) == groups
    assert set(splits) == {"train", "val", "test"} and splits.count("train") >= 10


def test_row_numbers_are_not_taken_for_the_images(read):
    text = with_column("name", lambda row: f"{30 - row:03}.bmp").replace(".bmp,", ",")
    with pytest.raises(SabalError, match='"id" or "name" could name the images'):
        read(text, image=None)


@pytest.mark.parametrize("name", ["patient_uid", "subj", "hospital", "colonyID", "scan id"])
def test_column_that_looks_like_a_group_is_asked_about(read, name):
    with pytest.raises(SabalError, match="would leak"):
        read(with_column(name, lambda row: row // 2))


def test_unused_column_of_patients_must_be_decided_on(read):
    assert read(with_column("class_id", lambda row: row % 3)).folder == read(CLEAN).folder
    text = with_column("Patient ID", lambda row: row // 2)
    with pytest.raises(SabalError, match=r"would leak\. Add group: Patient ID"):
        read(text)
    assert read(text, group="none").folder == read(CLEAN).folder
    assert (
        read(with_column("patient", lambda row: row)).folder
        == read(with_column("patient_age", lambda row: row // 2)).folder
    )
    with pytest.raises(SabalError, match='row 2 has no "plant"'):
        read(with_column("plant", lambda row: row or ""), group="plant")


def test_given_splits_are_kept_from_a_column_or_from_folders(read, tmp_path):
    splits = list(column(read(with_column("Usage", lambda row: "Test" if row < 6 else "train")), "split").values())
    assert splits[:6] == ["test"] * 6 and set(splits[6:]) == {"train", "val"}
    files = named("train_images", "test_images")
    (tmp_path / "t.csv").write_text(
        "\n".join(["image,label,split", *(f"{file},{n % 2}," for n, file in enumerate(files))])
    )
    data = packed(write(tmp_path / "flat", files), {"file": tmp_path / "t.csv"})
    assert all((split == "test") == file.startswith("test") for file, split in column(data, "split").items())

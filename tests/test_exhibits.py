"""The figures, tables and methods that the report leaves in results/."""

import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from matplotlib.colors import to_rgb
from sources import named, write
from studies import read_csv, require, run_here

from sabal.report.drawing import BLUE, ORANGE

NAMES = ("<script>", "=1+1", "$(x)", "{a}", "a$b$", "50%_a&b", "[x]--~^#", "*'\"`|\\", "ąß é", "β猫")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("awkward"), [f"photos/{name}" for name in named(*NAMES, count=7)])
    return run_here(folder, "datasets: {d_1: {source: photos}}\nexperiments: {e (1): {recipe: mlp, epochs: 1}}").path


def test_latex_tables_and_bibtex_compile_and_keep_the_users_text(awkward, three_tasks_original, tmp_path):
    require(shutil.which("pdflatex"), "pdflatex is not on the PATH")
    files = [*awkward.glob("results/tables/*.tex"), *three_tasks_original.path.glob("results/tables/*.tex")]
    body = "".join(f"\\input{{{file}}}\n\\clearpage\n" for file in files)
    body += "".join(f"\\includegraphics{{{file}}}\n\n" for file in awkward.glob("results/figures/*.pdf"))
    body += r"\nocite{*}\bibliographystyle{plain}\bibliography{all}"
    shutil.copy(Path(__file__).parents[1] / "src/sabal/report/page/references.bib", tmp_path / "all.bib")
    preamble = r"\documentclass{article}\usepackage{graphicx}\showoutput\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}")
    for command in ("pdflatex -halt-on-error", "bibtex", "pdflatex -halt-on-error"):
        done = subprocess.run([*command.split(), "paper"], cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0 and b"Warning--" not in done.stdout, done.stdout[-1500:]
    glyphs = re.findall(r"(?m)^\.+\\(\w+)/\w+/m/\w+/10 (.)$", (tmp_path / "paper.log").read_text("latin-1"))
    braces = {("OMS", "f"): "{", ("OMS", "g"): "}"}  # as the font of symbols numbers them
    typeset = "".join(braces.get(glyph, glyph[1]) for glyph in glyphs)
    assert len(files) > 30 and all(text in typeset for text in ("<script>", "=1+1", "$(x)", "{a}", "a$b$", "a&b"))


def test_every_figure_is_a_column_wide_in_both_formats_with_the_users_text(awkward):
    figures = sorted(awkward.glob("results/figures/*.svg"))
    assert len(figures) == 6 and len(list(awkward.glob("results/figures/*"))) == 12
    for file in figures:
        pdf = file.with_suffix(".pdf").read_bytes()
        assert ElementTree.parse(file).getroot().get("width") == "244.8pt"
        assert b"/MediaBox [ 0 0 244.8 " in pdf and b"/Type3" not in pdf
    matrix = ElementTree.parse(awkward / "results/figures/d-1-e-1-confusion-matrix.svg").getroot()
    assert set(NAMES) <= set(matrix.itertext())
    names = {row["Label"] for row in read_csv(awkward / "results/tables/d-1-e-1-confusion-matrix.csv", "utf-8-sig")}
    assert names == {name.replace("=1", "'=1") for name in NAMES}


def test_two_colours_differ_in_grey():
    dark, light = (0.299 * red + 0.587 * green + 0.114 * blue for red, green, blue in map(to_rgb, (BLUE, ORANGE)))
    assert light - dark > 0.3


def test_rerun_leaves_them_alone_restores_one_and_never_loses_an_edit(awkward, tmp_path):
    study = shutil.copytree(awkward, tmp_path / "study", symlinks=True)
    figures = study / "results/figures"

    def stamps():
        return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in figures.iterdir()}

    run_here(study)
    (figures / "mine.svg").write_text("mine")
    (edited := figures / "d-1-e-1-calibration.svg").write_text("edited")
    before = stamps()
    assert not run_here(study).stages and stamps() == before
    (figures / "d-1-e-1-ROC-curve.pdf").unlink()
    assert not run_here(study).stages and stamps().keys() == before.keys() and edited.read_text() == "edited"
    config = (study / "config.yaml").read_text()
    run_here(study, config.replace("epochs: 1}", "epochs: 2}, other: {recipe: mlp}"), overrides={"only": ["other"]})
    assert stamps().keys() > before.keys() and edited.read_text() == "edited"
    run_here(study, config.replace("e (1)", "other"))
    left = {file.name: file.read_text() for file in figures.iterdir() if "other" not in file.name}
    assert left == {"mine.svg": "mine", "d-1-e-1-calibration.edited-1.svg": "edited"} and len(stamps()) == 14

"""What the README, the manual and the examples show, works."""

import csv
import io
import re
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml
from installed import InstalledStudy, make_environment, repository
from manual import PAGES, blocks, readme_commands, tutorial_commands
from sources import named, write
from studies import read_csv, require

from sabal.config.schema import Config, DatasetEntry, Experiment, Labels
from sabal.config.study import Study
from sabal.files import read_json
from sabal.project import PROJECT, SCHEMA

FILES = [PROJECT / "config.yaml", *sorted(PROJECT.glob("examples/*.yaml"))]
CONFIGS = {file.name: file.read_text("utf-8") for file in FILES}
CONFIGS |= {f"{page.name}-{n}": block for page in PAGES for n, block in enumerate(blocks(page, "yaml"))}


@pytest.mark.parametrize("name", CONFIGS)
def test_config_is_valid_for_sabal_and_for_an_editor(name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(PROJECT / "examples", tmp_path / "study"))
    for folder in re.findall(r"source: (\S+/[\w/-]+)", CONFIGS[name]):
        Path(folder).mkdir(parents=True, exist_ok=True)
    for file in re.findall(r"[\w/-]+\.(?:csv|safetensors)", CONFIGS[name]):
        Path(file).touch()
    Path("config.yaml").write_text(CONFIGS[name], "utf-8")
    assert Study.load(Path("config.yaml")).run_count
    jsonschema.validate(yaml.safe_load(CONFIGS[name]), read_json(PROJECT / SCHEMA))


def test_schema_is_the_configs_own_and_refuses_a_typo():
    assert read_json(PROJECT / SCHEMA) == Config.model_json_schema(), "run `make schema`"
    with pytest.raises(jsonschema.ValidationError, match="'epoch' was unexpected"):
        jsonschema.validate(
            yaml.safe_load(CONFIGS["config.yaml"].replace("epochs: 3", "epoch: 3")), Config.model_json_schema()
        )


def test_manual_names_every_setting():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    names = {name for section in (Config, DatasetEntry, Experiment, Labels) for name in section.model_fields}
    assert not [name for name in names if f"`{name}" not in text]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else []
        assert target.exists(), file
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_readme_goes_from_an_installed_wheel_to_a_report_and_a_prediction(installed, tmp_path):
    write(tmp_path / "photos", named("cat", "dog", count=9))
    shutil.copytree(tmp_path / "photos/dog", tmp_path / "new-photos")
    commands, home = readme_commands(), InstalledStudy(tmp_path, installed)
    home.environment = {"SABAL_MIRROR": str(tmp_path / "no weights")}
    output = home.shell(
        commands["study"].replace("sabal run", "sed -i 's/: auto/&, effort: low/' config.yaml; sabal run")
    )
    assert "best was trained from scratch" in output
    assert "Found 18 images in 2 classes" in output and "Report: " in output
    assert not re.search("DAG|jobid|localrule|Select jobs|Touching", output)
    labels = csv.DictReader(io.StringIO(output[output.index("file,predicted") :]))
    assert [row["predicted"] for row in labels] == ["dog"] * 9
    study = InstalledStudy(tmp_path / "study", installed)
    study.edit("  best:", "  # best:")
    assert str(installed) in "".join(file.read_text() for file in study.path.glob(".sabal/jobs/train-*.json"))

    # TensorBoard would serve for ever.
    output = study.shell(
        commands["more"].replace("tensorboard --logdir", "python -m tensorboard.main --inspect --logdir")
    )
    assert "1 run: 1 cached" in output and "loss/train" in output and "Nothing was deleted" in output

    snakefile = study.path / "Snakefile"
    head, example = snakefile.read_text().split("#\n")
    snakefile.write_text(head + re.sub("(?m)^# ", "", example))
    study.edit("experiments:\n", "experiments:\n  twin: {recipe: fast}\n")
    assert "rule count_lines" in study.shell("sabal run results/lines.txt")
    assert (study.path / "results/lines.txt").read_text().split() == ["3", "results/summary.csv"]
    snakefile.write_text(snakefile.read_text().replace("wc -l", "no-such-program"))
    assert "Error in rule count_lines" in study.shell("sabal run results/lines.txt", succeeds=False)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_tutorial_goes_from_photographs_to_a_paper(installed, tmp_path, origin):
    require(shutil.which("pdflatex"), "pdflatex is not on the PATH")
    commands = tutorial_commands()
    [wheel] = installed.glob("*.whl")
    source = str(wheel) if origin == "wheel" else f"git+{repository(tmp_path / 'repository').as_uri()}"
    make_environment(tmp_path)
    home = InstalledStudy(write(tmp_path / "home", named("photos/healthy", "photos/rust", count=9)), tmp_path)
    shutil.copytree(home.path / "photos/rust", home.path / "new-photos")
    borrowing = "--no-index --no-deps --no-build-isolation --ignore-installed"  # the libraries of this environment
    home.shell(commands["install"].replace("git+URL", f"{borrowing} {source}"))
    home.environment = {"SABAL_MIRROR": str(tmp_path / "no weights")}
    [paper] = blocks(PROJECT / "docs/tutorial.md", "latex")
    edits = "sed -i 's/# flip: true/flip: true/; s/: auto/&, effort: low/' config.yaml\n"
    edits += f"cat > paper.tex <<'END'\n{paper}END\n"
    output = home.shell(commands["try"] + edits + commands["train"] + commands["predict"] + commands["paper"])
    study = home.path / "study"
    assert [row["predicted"] for row in read_csv(study / "labels.csv")] == ["rust"] * 9
    assert "Output written on paper.pdf" in output and (study / "results/methods/photos.bib").exists()
    assert str(tmp_path / "env") in "".join(file.read_text() for file in study.glob(".sabal/jobs/*.json"))


def test_readmes_commands_for_a_clone_exist():
    """`make run` is the `sabal run` of the test above, and `make test` is what runs this."""
    planned = subprocess.check_output(
        readme_commands()["clone"].replace("make", "make --dry-run"), shell=True, cwd=PROJECT
    )
    assert b"sabal run" in planned and b"pytest" in planned

"""The default study from nothing, and a rerun with nothing to do beside Snakemake on a trivial workflow.

python benchmarks/default_study.py
"""

import tempfile
from pathlib import Path
from statistics import median

from harness import PROJECT, SNAKEMAKE, timed, verdict

TRIVIAL = 'rule all:\n    output: "done"\n    shell: "touch {output}"\n'


def main(folder: Path) -> None:
    arguments = f"ARGS=--directory {folder / 'study'} --configfile {PROJECT / 'config.yaml'}"
    first = timed("make", "run", arguments)
    (folder / "Snakefile").write_text(TRIVIAL)
    timed(*SNAKEMAKE, cwd=folder)
    pairs = [(timed("make", "run", arguments), timed(*SNAKEMAKE, cwd=folder)) for _ in range(7)]
    rerun, trivial = (median(times) for times in zip(*pairs, strict=True))
    page = (folder / "study/results/report.html").read_text("utf-8")
    verdict(
        ("no experiment of it has a diagnosis", 'class="tag flag"' not in page),
        (f"make run in under 60 s: {first:.1f} s", first < 60),
        (f"a rerun in at most twice a trivial workflow's {trivial:.2f} s: {rerun:.2f} s", rerun <= 2 * trivial),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

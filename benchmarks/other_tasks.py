"""`auto` on the same coffee leaves with one class, four stresses and a severity: test scores and seconds.

    python benchmarks/other_tasks.py WORK LEAVES --effort low               about seven minutes on two cores
    python benchmarks/other_tasks.py WORK LEAVES --seeds 3                  about an hour

LEAVES holds leaf/ and dataset-full.csv. Each study is what `sabal init` writes, without its experiment `quick`.
"""

import argparse
import csv
import sys
from pathlib import Path
from statistics import fmean

from harness import timed, verdict

from sabal.config.tasks import TASKS

SABAL = Path(sys.executable).with_name("sabal")
COLUMNS = {
    "single-label": ["predominant_stress"],
    "multi-label": ["miner", "rust", "phoma", "cercospora"],
    "regression": ["severity"],
}


def study(folder: Path, leaves: Path, task: str, effort: str, seeds: int) -> tuple[float, float]:
    """Its mean test score, and its seconds."""
    options = ["--labels", leaves / "dataset-full.csv", "--image-column=id", f"--task={task}"]
    timed(SABAL, "init", folder, "--data", leaves, *options, *(f"--label-column={name}" for name in COLUMNS[task]))
    config = folder / "config.yaml"
    config.write_text(config.read_text("utf-8").replace("recipe: auto", f"recipe: auto, effort: {effort}"), "utf-8")
    seconds = timed(SABAL, "run", "--only", "best", "--config", f"seeds={list(range(seeds))}", cwd=folder)
    with (folder / "results/summary.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if (row["experiment"], row["role"]) == ("best", "final")]
    scores = [float(row[f"test_{TASKS[task].headline}"]) for row in rows]
    print(
        f"{task}: {TASKS[task].headline} {', '.join(f'{score:.3f}' for score in scores)} in {seconds:.0f} s", flush=True
    )
    return fmean(scores), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("leaves", type=Path)
    parser.add_argument("--effort", choices=["low", "medium"], default="medium")
    parser.add_argument("--seeds", type=int, default=1)
    given = parser.parse_args()
    (_, usual), (precision, of_labels), (error, of_number) = (
        study(given.work.absolute() / task, given.leaves.absolute(), task, given.effort, given.seeds)
        for task in COLUMNS
    )
    least = 0.9 if given.effort == "low" else 0.95
    verdict(
        (f"a mean average precision of {least}: {precision:.3f}", precision >= least),
        *([(f"a mean absolute error of 0.2: {error:.3f}", error <= 0.2)] if given.effort == "medium" else []),
        (f"several labels in 1.1 times the time of one: {of_labels / usual:.2f}", of_labels <= 1.1 * usual),
        (f"a number in 1.1 times that: {of_number / usual:.2f}", of_number <= 1.1 * usual),
    )


if __name__ == "__main__":
    main()

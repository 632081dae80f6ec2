"""sabal's `auto` beside fastai and AutoGluon, on the same splits of five small datasets: test errors and seconds.

    python benchmarks/accuracy.py WORK --leaves LEAVES --small      a few images: installs, fetches weights, checks
    python benchmarks/accuracy.py WORK --leaves LEAVES              everything, which takes hours on two cores
    python benchmarks/accuracy.py WORK --contestants sabal --effort low --datasets faces cifar10
    python benchmarks/accuracy.py WORK --contestants                only the table of what has been run

LEAVES holds leaf/ and dataset.csv. WORK keeps the datasets, each peer's environment, each run's log, and
results.json, where a new result replaces the old one of that contestant and dataset. With SABAL_MIRROR naming a
folder by its full path, CIFAR-10 and Fashion-MNIST are read from there.

The goal, against each peer and over the datasets: at most half the errors in no more time, or no more errors in half
the time. The exit status is 0 if, on all five datasets, some effort meets it against each peer.
"""

import argparse
import json
import shutil
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

from contestants import Failed, Peer, Sabal, Score, autogluon, fastai
from harness import report
from huggingface_hub.constants import HF_HUB_CACHE
from small_sets import CREDITS, export, export_few, export_leaves

from sabal.files import write_bytes

PEERS = ("fastai", "autogluon")


@dataclass(frozen=True)
class Entry:
    contestant: str
    dataset: str
    score: Score | None
    remark: str  # why there is no score, or what is wrong with it


def read_entries(file: Path) -> list[Entry]:
    records = json.loads(file.read_text()) if file.exists() else []
    return [Entry(**record | {"score": record["score"] and Score(**record["score"])}) for record in records]


def keep(entry: Entry, file: Path) -> None:
    others = [old for old in read_entries(file) if (old.contestant, old.dataset) != (entry.contestant, entry.dataset)]
    write_bytes(file, json.dumps([asdict(each) for each in [*others, entry]], indent=1).encode())


def stored_weights() -> set[Path]:
    return set(Path(HF_HUB_CACHE).glob("*/snapshots/*/*.safetensors"))


def compete(contestant: Sabal | Peer, dataset: Path, work: Path) -> Entry:
    folder = work / "runs" / contestant.name / dataset.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    weights_before = stored_weights()
    try:
        score = contestant.run(dataset, folder)
    except Failed as failure:
        return Entry(contestant.name, dataset.name, None, f"no result: {failure}")
    remark = "weights were downloaded in that time, so run it again" if stored_weights() - weights_before else ""
    return Entry(contestant.name, dataset.name, score, remark)


def scores_of(contestant: str, entries: list[Entry]) -> dict[str, Score]:
    """By dataset."""
    return {entry.dataset: entry.score for entry in entries if entry.contestant == contestant and entry.score}


def total(scores: list[Score]) -> Score:
    errors, images = sum(score.errors for score in scores), sum(score.images for score in scores)
    return Score(errors, images, sum(score.seconds for score in scores), "")


def cell(score: Score | None) -> str:
    return f"{score.errors} of {score.images} in {score.seconds:.0f} s" if score else ""


def contestants_in(entries: list[Entry]) -> list[str]:
    """sabal's come first."""
    return sorted({entry.contestant for entry in entries}, key=lambda name: (name in PEERS, name))


def print_table(entries: list[Entry]) -> None:
    """A contestant that lacks a dataset has no total. In the mean, each dataset counts alike."""
    datasets = [name for name in CREDITS if any(entry.dataset == name and entry.score for entry in entries)]
    columns = [["Test errors", *datasets, "Total", "Mean error rate"]]
    for contestant in contestants_in(entries):
        scores = scores_of(contestant, entries)
        summary = ["", ""]
        if scores and len(scores) == len(datasets):
            rate = fmean(score.errors / score.images for score in scores.values())
            summary = [cell(total(list(scores.values()))), f"{rate:.1%}"]
        columns.append([contestant, *(cell(scores.get(name)) for name in datasets), *summary])
    widths = [max(map(len, column)) for column in columns]
    heading, *body = zip(*columns, strict=True)
    for row in [heading, ["-" * width for width in widths], *body]:
        print("|", " | ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)), "|")

    print()
    for name in datasets:
        print(f"{name}: {CREDITS[name]}")
    for contestant in contestants_in(entries):
        for method in sorted({score.method for score in scores_of(contestant, entries).values()}):
            print(f"{contestant}: {method}")
    for entry in entries:
        if entry.remark:
            print(f"{entry.contestant} on {entry.dataset}: {entry.remark}")


def meets_goal(ours: Score, theirs: Score) -> bool:
    half_the_errors = 2 * ours.errors <= theirs.errors and ours.seconds <= theirs.seconds
    half_the_time = ours.errors <= theirs.errors and 2 * ours.seconds <= theirs.seconds
    return half_the_errors or half_the_time


def judge(peer: str, entries: list[Entry]) -> bool:
    """Prints a verdict for each effort, over the datasets on which both it and the peer have a score."""
    their_scores = scores_of(peer, entries)
    if not their_scores:
        print(f"       {peer} has no result to compare with")
    is_met = False
    for contestant in (name for name in contestants_in(entries) if name not in PEERS):
        our_scores = scores_of(contestant, entries)
        if shared := our_scores.keys() & their_scores.keys():
            ours, theirs = total([our_scores[name] for name in shared]), total([their_scores[name] for name in shared])
            subject = f"{contestant} and {peer}, on {len(shared)} of {len(CREDITS)} datasets"
            errors = f"{ours.errors} errors against {theirs.errors}"
            seconds = f"{ours.seconds:.0f} s against {theirs.seconds:.0f} s"
            if report(f"{subject}: {errors}, in {seconds}", meets_goal(ours, theirs)) and len(shared) == len(CREDITS):
                is_met = True
    return is_met


def parse_arguments() -> argparse.Namespace:
    def absolute(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=absolute)
    parser.add_argument("--leaves", type=absolute, help="needed until the leaves are in --sets")
    parser.add_argument("--datasets", nargs="+", choices=list(CREDITS), default=list(CREDITS))
    parser.add_argument("--contestants", nargs="*", choices=["sabal", *PEERS], default=["sabal", *PEERS])
    parser.add_argument("--effort", nargs="+", choices=["low", "medium", "high"], default=["low", "medium"])
    parser.add_argument("--recipe", default="auto", help="another recipe of sabal's, which then has no effort")
    parser.add_argument("--autogluon-preset", choices=["default", "medium_quality"], default="medium_quality")
    parser.add_argument("--autogluon-seconds", type=int, default=900, help="its time_limit for each dataset")
    parser.add_argument("--sets", type=absolute, help="the datasets' folder, if not WORK/sets")
    parser.add_argument("--environments", type=absolute, help="the peers' folder, if not WORK/environments")
    parser.add_argument("--small", action="store_true", help="a few images of each dataset, kept apart in WORK/small")
    arguments = parser.parse_args()
    arguments.sets = arguments.sets or arguments.work / "sets"
    arguments.environments = arguments.environments or arguments.work / "environments"
    needs_leaves = arguments.contestants and "leaves" in arguments.datasets and not (arguments.sets / "leaves").exists()
    if needs_leaves and not arguments.leaves:
        parser.error("name the coffee leaves' folder with --leaves, or choose other --datasets")
    return arguments


def chosen_contestants(arguments: argparse.Namespace) -> list[Sabal | Peer]:
    efforts = arguments.effort if arguments.recipe == "auto" else [None]
    choices = {
        "sabal": [Sabal(arguments.recipe, effort) for effort in efforts],
        "fastai": [fastai(arguments.environments)],
        "autogluon": [autogluon(arguments.environments, arguments.autogluon_preset, arguments.autogluon_seconds)],
    }
    return [contestant for name in arguments.contestants for contestant in choices[name]]


def exported(name: str, arguments: argparse.Namespace) -> Path:
    whole, few = arguments.sets / name, arguments.work / "small/sets" / name
    if not whole.exists():
        if name == "leaves":
            export_leaves(arguments.leaves, whole)
        else:
            export(name, whole)
    if arguments.small and not few.exists():
        export_few(whole, few)
    return few if arguments.small else whole


def main() -> None:
    arguments = parse_arguments()
    work = arguments.work / "small" if arguments.small else arguments.work
    results = work / "results.json"
    for contestant in chosen_contestants(arguments):
        for name in arguments.datasets:
            entry = compete(contestant, exported(name, arguments), work)
            keep(entry, results)
            print(f"{contestant.name} on {name}: {cell(entry.score) or entry.remark}", flush=True)
    entries = read_entries(results)
    if not entries:
        sys.exit(f"there are no results in {results} yet")
    print()
    print_table(entries)
    print()
    verdicts = [judge(peer, entries) for peer in PEERS]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()

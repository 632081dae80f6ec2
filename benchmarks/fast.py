"""`fast` on the three full datasets over five seeds, and the workshop's plain loop, in one run.

python benchmarks/fast.py        (SABAL_MIRROR names a mirror, if you have one)
"""

import tempfile
from pathlib import Path
from statistics import fmean

from harness import run_study, verdict
from plain import PLAIN, time_on_mnist

LEAST_ACCURACY = {"mnist": 0.99, "fashion-mnist": 0.89, "cifar10": 0.66}
LEAST_RATIO = 40


def main(folder: Path) -> None:
    config = {
        "datasets": {name: {"source": name} for name in LEAST_ACCURACY},
        "experiments": {"fast": {"recipe": "fast"}},
        "seeds": [0, 1, 2, 3, 4],
    }
    rows = run_study(folder, config)
    accuracy, seconds = {}, {}
    for name in LEAST_ACCURACY:
        scores = [float(row["test_accuracy"]) for row in rows if row["dataset"] == name]
        times = [float(row["train_seconds"]) for row in rows if row["dataset"] == name]
        accuracy[name], seconds[name] = fmean(scores), fmean(times)
        print(
            f"fast on {name}: {accuracy[name]:.2%} ({min(scores):.2%} to {max(scores):.2%}) "
            f"in {seconds[name]:.2f} s ({min(times):.2f} to {max(times):.2f})",
            flush=True,
        )

    (folder / "MNIST").mkdir()
    (folder / "MNIST" / "raw").symlink_to(folder / "cache" / "downloads" / "mnist")
    plain_seconds, plain_accuracy, workers = time_on_mnist(PLAIN["workshop-cnn"], folder)
    ratio = plain_seconds / seconds["mnist"]
    print(f"plain workshop-cnn on mnist, {workers} workers: {plain_accuracy:.2%} in {plain_seconds:.1f} s")
    verdict(
        *((f"{name} at least {least:.0%}", accuracy[name] >= least) for name, least in LEAST_ACCURACY.items()),
        (f"at least {LEAST_RATIO} times as fast as the plain loop: {ratio:.1f}", ratio >= LEAST_RATIO),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

"""Builds and opens the report of 200 runs, arranged in three ways. Needs Chromium.

    python benchmarks/report.py [FOLDER]

The models are poor on purpose, since full confusion matrices make the largest page.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import SNAKEMAKE, timed, verdict
from PIL import Image
from playwright.sync_api import sync_playwright

from sabal.files import read_json

BASE = {"recipe": "fast", "epochs": 0.3, "batch_size": 64}
RATES, WIDTHS = [round(0.02 * n, 2) for n in range(1, 21)], list(range(4, 14))
ARRANGEMENTS = {
    "one grid": {"e": BASE | {"grid": {"lr": RATES, "model_args.width": WIDTHS}}},
    "20 grids": {f"lr {lr}": BASE | {"lr": lr, "grid": {"model_args.width": WIDTHS}} for lr in RATES},
    "200 experiments": {
        f"lr {lr}, width {width}": BASE | {"lr": lr, "model_args": {"width": width}} for lr in RATES for width in WIDTHS
    },
}


def save_photographs(file: Path, count: int = 1200) -> None:
    random = np.random.default_rng(0)
    labels = np.arange(count) % 12
    coarse = random.normal(128, 40, (count, 24, 32, 3)) + random.normal(0, 14, (12, 24, 32, 3))[labels]
    images = np.array([Image.fromarray(each).resize((160, 120)) for each in coarse.clip(0, 255).astype(np.uint8)])
    np.savez(file, images=images, labels=labels)


def seconds_to_open(page: Path) -> float:
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        tab.goto(page.as_uri())
        tab.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return time.perf_counter() - started


def main(study: Path) -> None:
    if not (study / "photos.npz").exists():
        save_photographs(study / "photos.npz")
    datasets, goals = {"photos": {"source": "photos.npz", "split": {"test": 0.4}}}, []
    for name, experiments in ARRANGEMENTS.items():
        (study / "config.yaml").write_text(json.dumps({"datasets": datasets, "experiments": experiments}))
        shutil.rmtree(study / "results/reports", ignore_errors=True)
        timed(*SNAKEMAKE, "--directory", study)
        job = max(study.glob(".sabal/jobs/report-*.json"))
        building = timed(*read_json(job)["command"], job, cwd=study)
        page = Path(shutil.copy(study / "results/report.html", study / f"{name}.html"))
        size, opening = page.stat().st_size / 1e6, seconds_to_open(page)
        print(f"{name}: builds in {building:.1f} s, {size:.1f} MB, opens in {opening:.2f} s")
        goals.append((f"{name}: under 20 s, 15 MB and 2 s", building < 20 and size < 15 and opening < 2))
    verdict(*goals)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch).absolute())

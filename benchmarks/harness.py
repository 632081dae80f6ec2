"""Running sabal as a user does, in a folder of its own."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sabal.config.study import Packing
from sabal.data.sources.listing import survey_source
from sabal.records.work import Preprocess

PROJECT = Path(__file__).resolve().parents[1]
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--cores", "all"]
STAGES = ("download", "preprocess", "train", "evaluate", "predict", "report")


def timed(*command: str | Path, cwd: Path = PROJECT) -> float:
    """The seconds that a command takes. Its output is shown only if it fails."""
    started = time.perf_counter()
    done = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(done.stdout)
    return time.perf_counter() - started


def measure(folder: Path) -> tuple[dict[str, float], dict[str, float]]:
    """Seconds, and peak GB of all processes' memory other than mapped files, by the stage that was running."""
    import psutil  # which a GPU machine that runs gpu.py need not have

    seconds, peak = dict.fromkeys(("controller", *STAGES), 0.0), dict.fromkeys(("controller", *STAGES), 0.0)
    with (folder / "output").open("w") as output:
        study = psutil.Popen([*SNAKEMAKE, "--directory", folder], cwd=PROJECT, stdout=output, stderr=subprocess.STDOUT)
    last = time.perf_counter()
    while study.poll() is None:
        time.sleep(0.1)
        stage, used = "controller", 0
        with suppress(psutil.Error):
            for process in [study, *study.children(recursive=True)]:
                memory, line = process.memory_info(), " ".join(process.cmdline())
                used += memory.rss - memory.shared
                stage = next((name for name in STAGES if f"scripts/{name}.py" in line), stage)
        now = time.perf_counter()
        seconds[stage], peak[stage], last = seconds[stage] + now - last, max(peak[stage], used / 1e9), now
    if study.returncode:
        sys.exit((folder / "output").read_text())
    return seconds, peak


def small_pngs(root: Path, count: int) -> None:
    """Distinct 32×32 colour images in ten classes: a smooth pattern for each class, with noise."""
    random = np.random.default_rng(0)
    for label in range(10):
        (root / str(label)).mkdir(parents=True)
        pattern = np.asarray(Image.fromarray(random.integers(0, 224, (4, 4, 3), np.uint8)).resize((32, 32))).clip(
            0, 223
        )
        for number in range(count // 10):
            pixels = pattern + random.integers(0, 32, pattern.shape, np.uint8)
            Image.fromarray(pixels).save(root / str(label) / f"{number}.png", compress_level=1)


def packing_work(source: Path, cache: Path, **packing: Any) -> Preprocess:
    """As the planner would make it, for a source of the user's own."""
    wanted = Packing(**packing)
    state = survey_source(source, wanted.tables).state
    places = {"output": cache / "pointer", "error": cache / "error.txt", "parent": cache}
    return Preprocess(name="d", key="d", packing=wanted, source=source, source_state=state, **places)


def report(goal: str, met: bool) -> bool:
    print(f"{'met   ' if met else 'MISSED'} {goal}", flush=True)
    return met


def verdict(*goals: tuple[str, bool]) -> None:
    results = [report(*goal) for goal in goals]
    sys.exit(0 if all(results) else 1)

"""Each stage's time and memory on 20,000 and on 200,000 images. Linux only.

python benchmarks/scaling.py
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from harness import PROJECT, SNAKEMAKE, small_pngs, verdict

STAGES = ("preprocess", "train", "evaluate", "predict", "report")
CONFIG = {
    # Stretched to 64×64, the larger set packs to 2.5 GB, and so is streamed.
    "datasets": {"d": {"source": "images", "size": 64}},
    "experiments": {"e": {"recipe": "fast", "epochs": 0.25}},
    "predict": {"all": {"source": "images", "experiment": "e"}},
}


def measure(folder: Path) -> tuple[dict[str, float], dict[str, float]]:
    """Seconds, and peak GB of all processes' memory other than mapped files, by the stage that was running."""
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


if __name__ == "__main__":
    results = []
    for count in (20_000, 200_000):
        with tempfile.TemporaryDirectory() as scratch:
            small_pngs(Path(scratch, "images"), count)
            Path(scratch, "config.yaml").write_text(json.dumps(CONFIG))
            results.append(measure(Path(scratch)))
    (small, _), (large, peak) = results
    verdict(
        *(
            (
                f"{stage}: {small[stage]:.1f} s, then {large[stage]:.1f} s in {peak[stage]:.2f} GB",
                large[stage] <= 12 * small[stage] and peak[stage] < 3,
            )
            for stage in small
        )
    )

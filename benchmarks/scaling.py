"""Each stage's time and memory on 20,000 and on 200,000 images. Linux only.

python benchmarks/scaling.py
"""

import json
import tempfile
from pathlib import Path

from harness import measure, small_pngs, verdict

CONFIG = {
    # Stretched to 64×64, the larger set packs to 2.5 GB, and so is streamed.
    "datasets": {"d": {"source": "images", "size": 64}},
    "experiments": {"e": {"recipe": "fast", "epochs": 0.25}},
    "predict": {"all": {"source": "images", "experiment": "e"}},
}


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
            if small[stage]
        )
    )

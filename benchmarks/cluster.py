"""The default study on the tests' cluster: sabal's profile beside the Slurm plugin's default polling.

Then a study of twenty jobs or more, for a user who may have two in Slurm at a time.

python benchmarks/cluster.py IMAGE.sif        (needs root, Slurm and Apptainer)
"""

import json
import os
import re
import shutil
import sys
import tempfile
from itertools import combinations
from pathlib import Path

from harness import PROJECT, SNAKEMAKE, timed, verdict

sys.path.append(str(PROJECT / "tests"))
from local_cluster import Cluster, local_cluster

CLASSES = ("Coat", "Dress", "Pullover", "Sandal", "Shirt", "Sneaker", "Trouser")


def jobs_under_a_limit(study: Path, cluster: Cluster) -> int:
    """The number that completed."""
    pairs = list(combinations(CLASSES, 2))[:16]  # each is packed by a job of its own
    datasets = {f"d{n}": {"source": "fashion-sample", "classes": pair} for n, pair in enumerate(pairs)}
    config = {"datasets": datasets, "experiments": {"e": {"recipe": "mlp", "epochs": 1}}}
    study.mkdir()
    (study / "config.yaml").write_text(json.dumps(config))
    with cluster.limiting(study, jobs=2):
        seconds = timed(*SNAKEMAKE[:3], "--profile", PROJECT / "slurm", "--directory", study)
    states = [job["JobState"] for job in cluster.jobs(study)]
    print(f"under a limit of two: {seconds:.0f} s in {len(states)} jobs", flush=True)
    return states.count("COMPLETED")


def main(folder: Path, image: Path) -> None:
    ours = (PROJECT / "slurm/config.yaml").read_text()
    profiles = {"sabal": ours, "defaults": re.sub(r".*status-checks:.*\n", "", ours)}
    seconds = {}
    with local_cluster() as cluster:
        os.environ.update(cluster.environment, SABAL_IMAGE=str(image), SABAL_DEVICE="cpu")
        # The image's hash is recorded once for each cache, like its build, and is not what is measured.
        shutil.copy(PROJECT / "config.yaml", folder)
        timed(*SNAKEMAKE, "--directory", folder, "--sdm", "apptainer", "--until", "image")
        for name, profile in profiles.items():
            study = folder / name
            shutil.copytree(folder / "cache", study / "cache")
            shutil.copy(PROJECT / "config.yaml", study)
            (study / "slurm").mkdir()
            (study / "slurm/config.yaml").write_text(profile)
            seconds[name] = timed(*SNAKEMAKE[:3], "--profile", study / "slurm", "--directory", study)
            print(f"{name}: {seconds[name]:.0f} s in {len(cluster.jobs(study))} jobs", flush=True)
        completed = jobs_under_a_limit(folder / "limited", cluster)
    ratio = seconds["defaults"] / seconds["sabal"]
    verdict(
        (f"at least twice as fast as the plugin's defaults: {ratio:.2f}", ratio >= 2),
        (f"twenty jobs under a limit of two: {completed}", completed >= 20),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), Path(sys.argv[1]).absolute())

"""The default study on the tests' cluster: sabal's profile beside the Slurm plugin's default polling.

python benchmarks/cluster.py IMAGE.sif        (needs root, Slurm and Apptainer)
"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from harness import PROJECT, SNAKEMAKE, timed, verdict

sys.path.append(str(PROJECT / "tests"))
from local_cluster import local_cluster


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
    ratio = seconds["defaults"] / seconds["sabal"]
    verdict((f"at least twice as fast as the plugin's defaults: {ratio:.2f}", ratio >= 2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), Path(sys.argv[1]).absolute())

from contextlib import chdir
from pathlib import Path

import pytest
from local_cluster import PROFILE, local_cluster, missing
from studies import BASE_CONFIG, StudyFolder, once_for_all_workers, require

from sabal.config.study import Study
from sabal.files import read_json, write_json
from sabal.runtime.image import Image


@pytest.fixture(scope="session")
def cluster():
    require(not missing(), f"no test cluster: {missing()}")
    with local_cluster() as running:
        yield running


@pytest.fixture(scope="session")
def first_study(cluster, tmp_path_factory):
    """From nothing to a report, with the image's build, and a host that would poison any Python that looked."""

    def make(folder):
        study = StudyFolder.create(folder / "a study", BASE_CONFIG, as_clone=True)
        (folder / "poison").mkdir()
        (folder / "poison/torch.py").write_text("raise SystemExit('torch from the host')")
        (study.path / "sample").rename(folder / "linked")
        (study.path / "sample").symlink_to(folder / "linked")
        study.environment = cluster.environment | {
            "PYTHONPATH": f"{study.path / 'src'}:{folder / 'poison'}",
            "APPTAINER_BIND": str(folder / "poison"),
            "SABAL_CACHE": str(folder / "scratch/cache"),
            "SABAL_DEVICE": "cpu",
        }
        # On the CPU, a training job asks for no GPU unless the profile insists.
        study.edit("    runtime: 240", "    gpu: 1\n    gpu_model: a100\n    runtime: 240", "slurm/config.yaml")
        (folder / "output").write_text(study.run(*PROFILE, "--verbose"))
        write_json(folder / "jobs.json", cluster.jobs(study.path))

    folder = once_for_all_workers(tmp_path_factory, "cluster", make)
    study = StudyFolder(folder / "a study")
    study.jobs, study.output = read_json(folder / "jobs.json"), (folder / "output").read_text()
    [study.image] = folder.glob("scratch/cache/images/*.sif")
    return study


@pytest.fixture
def study(finished, cluster, first_study):
    """A study with its data packed, which uses the first one's image as a prebuilt file."""
    finished.environment = cluster.environment | {"SABAL_IMAGE": str(first_study.image), "SABAL_DEVICE": "cpu"}
    with chdir(finished.path):  # the image's hash is known, which spares a job
        image = Image.of(Study.load(Path("config.yaml"), {"image": str(first_study.image)}), code=None)
        [[_, *facts]] = read_json(first_study.image.with_suffix(".seal"))["files"]
        write_json(image.seal, {"files": [[image.source, *facts]], "basis": ""})
    finished.edit("set-resources:", "set-threads: {train: 1, evaluate: 1}\nset-resources:", "slurm/config.yaml")
    return finished

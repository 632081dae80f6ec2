"""Writing the immutable file that tells a job what to do, what to ask for and where to run.

A job's only declared output is a receipt with a name that no other invocation uses. Snakemake therefore
never deletes a result, and what is cached is decided by looking at the results themselves.
"""

import os
import secrets
import sys
import time
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import count
from pathlib import Path
from typing import TextIO

from sabal.runtime.binds import folders_to_bind
from sabal.runtime.image import Image
from sabal.errors import SabalError
from sabal.files import write_json
from sabal.runtime.jobs import Task
from sabal.locks import Busy, acquire
from sabal.records.folders import RESULTS

STATE = Path(".sabal")
JOBS = STATE / "jobs"
_CERTIFICATES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")


def lock_study() -> TextIO:
    try:
        return acquire(STATE / "controller.lock")
    except Busy as holder:
        raise SabalError(f"This study is already being run by {holder}. Wait for it, or stop it.") from None


class JobFiles:
    def __init__(self, snapshot: Path, cache: Path, device: str, image: Image | None) -> None:
        self.invocation = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        self._snapshot, self._cache, self._device, self._image = snapshot, cache, device, image
        self._numbers = count(1)
        self._binds = lru_cache(folders_to_bind)  # jobs share their paths, of which there may be one for each image

    def command(self, script: str, image: Image | None = None) -> list[str]:
        """Runs a script of the snapshot, with nothing from the user's own Python set-up."""
        variables = [f"PYTHONPATH={self._snapshot / 'src'}"]
        if image:
            variables += [f"SABAL_IMAGE_RECORD={image.record}", f"MPLCONFIGDIR={STATE / 'matplotlib'}"]
            variables.append(f"HF_HOME={self._cache / 'huggingface'}")
        python = "python" if image else sys.executable
        return ["env", "-u", "PYTHONHOME", *variables, python, "-s", str(self._snapshot / "scripts" / f"{script}.py")]

    def add(
        self,
        rule: str,
        tasks: list[Task],
        mem_mb: int,
        after: Sequence[str] = (),
        gpu_for: Sequence[Path] = (),
        reads: Iterable[Path] = (),
        threads: int | None = None,
        at_once: int = 1,
    ) -> str:
        """Returns the job's name. It asks for a GPU if one of `gpu_for` exists by the time it is submitted."""
        job = {"tasks": tasks, "after": after, "mem_mb": mem_mb, "device": self._device, "gpu_for": gpu_for}
        job |= {"threads": threads, "at_once": at_once}
        if self._image:
            self._cache.mkdir(parents=True, exist_ok=True)  # a folder must exist to be bound
            certificates = [Path(os.environ[name]) for name in _CERTIFICATES if os.environ.get(name)]
            own = [STATE, RESULTS, *RESULTS.iterdir(), self._cache, *self._cache.iterdir(), *certificates]
            binds = self._binds((*own, *reads), Path.cwd())
            job |= {"after": [*after, *self._image_jobs], "image": link_to(self._image), "binds": binds}
        return self._write(rule, job | {"command": self.command(rule, self._image)})

    def error_file(self, subject: str) -> Path:
        return JOBS / self.invocation / f"{subject}.error"

    @cached_property
    def _image_jobs(self) -> list[str]:
        if self._image is None or self._image.is_ready():
            return []
        return [self._write("image", {"command": self.command("image"), "tasks": [vars(self._image)]})]

    def _write(self, rule: str, job: dict[str, object]) -> str:
        name = f"{rule}-{self.invocation}-{next(self._numbers)}"
        write_json(JOBS / f"{name}.json", job)
        return name


def link_to(image: Image) -> Path:
    """Snakemake takes no image whose path has a space, so jobs reach it through a link with a plain name."""
    link = STATE / "images" / f"{image.record.stem}.sif"
    target = image.file.absolute()
    if not link.is_symlink() or link.readlink() != target:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(target)
    return link

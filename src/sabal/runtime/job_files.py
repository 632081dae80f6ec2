"""Writing the immutable files that tell a job what to do, what to ask for and where to run.

A job's only declared output is a receipt with a name that no other invocation uses. Snakemake therefore
never deletes a result, and what is cached is decided by looking at the results themselves.
"""

import os
import secrets
import sys
import time
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from pathlib import Path

from sabal.files import write_json
from sabal.planning.batching import Batch
from sabal.project import RESULTS, STATE
from sabal.records.storage import read_record
from sabal.records.work import Job
from sabal.runtime.attempts import Attempts
from sabal.runtime.binds import folders_to_bind
from sabal.runtime.image import Image

JOBS = STATE / "jobs"
_CERTIFICATES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")


@dataclass(frozen=True)
class Request:
    """What a rule reads of its job. The work is in a file apart, since Snakemake opens this one often."""

    command: list[str]
    after: list[str] = field(default_factory=list)
    mem_mb: int | None = None
    threads: int | None = None
    device: str = "auto"
    gpu_for: list[Path] = field(default_factory=list)
    image: Path | None = None
    binds: list[str] = field(default_factory=list)


def attempts_of(job: str) -> Attempts:
    return Attempts(JOBS / f"{job}.attempts")


class JobFiles:
    def __init__(self, snapshot: Path, cache: Path, device: str, image: Image | None) -> None:
        self.invocation = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        self._snapshot, self._cache, self._device, self._image = snapshot, cache, device, image
        self._numbers = count(1)
        self._image_job: str | None = None
        self.job_of: dict[str, str] = {}  # by the key of its work
        self._binds = lru_cache(folders_to_bind)  # jobs share their paths, of which there may be one for each image

    def command(self, script: str, image: Image | None = None) -> list[str]:
        """Runs a script of the snapshot, with nothing from the user's own Python set-up."""
        variables = [f"PYTHONPATH={self._snapshot / 'src'}"]
        if image:
            variables += [f"SABAL_IMAGE_SEAL={image.seal}", f"MPLCONFIGDIR={STATE / 'matplotlib'}"]
            hub = self._cache / "huggingface"
            variables += [f"HF_HUB_CACHE={hub / 'hub'}", f"HF_XET_CACHE={hub / 'xet'}", f"HF_TOKEN_PATH={_hub_login()}"]
        python = "python" if image else sys.executable
        return ["env", "-u", "PYTHONHOME", *variables, python, "-s", str(self._snapshot / "scripts" / f"{script}.py")]

    def add(self, batch: Batch) -> str:
        """Returns the job's name."""
        stage, needs = batch.work[0].stage, (key for work in batch.work for key in work.needs)
        after = list(dict.fromkeys(self.job_of[key] for key in needs if key in self.job_of))
        command = self.command(stage, self._image)
        request = Request(command, after, batch.mem_mb, batch.threads, self._device, batch.gpu_for)
        if self._image:
            self._cache.mkdir(parents=True, exist_ok=True)  # a folder must exist to be bound
            certificates = [Path(os.environ[name]) for name in _CERTIFICATES if os.environ.get(name)]
            own = [STATE, RESULTS, *RESULTS.iterdir(), self._cache, *self._cache.iterdir(), *certificates]
            own += [_hub_login()] if stage == "download" else []
            reads = dict.fromkeys([*batch.reads, *(path for work in batch.work for path in work.reads)])
            binds = self._binds((*own, *reads), Path.cwd())
            request = replace(request, after=[*after, *self._image_jobs()], image=link_to(self._image), binds=binds)
        name = self._write(stage, request, Job(list(batch.work), batch.at_once))
        self.job_of |= {work.key: name for work in batch.work}
        return name

    def inherit(self, name: str, keys: list[str]) -> None:
        """A job of an earlier controller. Those that it came after have ended, since it was submitted."""
        file = JOBS / f"{name}.json"
        write_json(file, replace(read_record(Request, file), after=[]))
        self.job_of |= dict.fromkeys(keys, name)
        if name.startswith("image-"):
            self._image_job = name

    def add_wait(self, jobs: list[str]) -> str:
        """A step of the controller's own that ends when `jobs` have, and lets it plan the next round."""
        return self._write("round", Request([], jobs), None)

    def _image_jobs(self) -> list[str]:
        if self._image is None or self._image.is_ready():
            self._image_job = None
            return []
        self._image_job = self._image_job or self._write("image", Request(self.command("image")), self._image)
        return [self._image_job]

    def _write(self, stage: str, request: Request, work: object) -> str:
        name = f"{stage}-{self.invocation}-{next(self._numbers)}"
        write_json(JOBS / f"{name}.work", work)
        write_json(JOBS / f"{name}.json", request)
        return name


def _hub_login() -> Path:
    """Where `hf auth login` has put a token, for gated models. In the container, the home folder is another."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("HF_TOKEN_PATH") or Path(os.environ.get("HF_HOME") or cache / "huggingface", "token"))


def link_to(image: Image) -> Path:
    """Snakemake takes no image whose path has a space, so jobs reach it through a link with a plain name."""
    link = STATE / "images" / f"{image.seal.stem}.sif"
    target = image.file.absolute()
    if not link.is_symlink() or link.readlink() != target:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(target)
    return link

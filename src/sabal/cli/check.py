"""Whether this machine and cluster can run a study, and what to change if not."""

import importlib.util
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import humanfriendly
import yaml

from sabal.config.study import Study
from sabal.errors import SabalError, suggest
from sabal.planning.code import Code
from sabal.runtime import refusals
from sabal.runtime.image import Image, apptainer
from sabal.runtime.job_files import JobFiles
from sabal.runtime.site import controller_line, require_torch
from sabal.runtime.slurm import ask, partitions
from sabal.runtime.snapshots import snapshot


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str
    ok: bool = True


@dataclass(frozen=True)
class Request:
    """What the profile asks for on behalf of a training job."""

    partition: str
    account: str
    gpus: int
    gpu_model: str
    minutes: int

    @classmethod
    def read(cls, profile: Path, device: str) -> "Request":
        try:
            settings = yaml.safe_load(profile.read_bytes())
            values: dict[str, Any] = settings.get("default-resources", {}) | settings["set-resources"]["train"]
            runtime = values["runtime"]
            minutes = int(runtime if str(runtime).isdigit() else humanfriendly.parse_timespan(runtime) / 60)
            gpus = int(values.get("gpu", device != "cpu"))
        except (OSError, yaml.YAMLError, humanfriendly.InvalidTimespan, ValueError) as error:
            raise SabalError(f"{profile}: {error}") from None
        except (KeyError, TypeError, AttributeError):
            raise SabalError(f"{profile}: expected set-resources: {{train: {{runtime: MINUTES}}}}") from None
        names = (str(values.get(key, "")) for key in ("slurm_partition", "slurm_account", "gpu_model"))
        partition, account, model = names
        return cls(partition, account, gpus, model, minutes)

    def options(self) -> list[str]:
        gpus = self.gpus and f"{self.gpu_model}:{self.gpus}".lstrip(":")
        named = {"partition": self.partition, "account": self.account, "gpus": gpus, "nodes": 1}
        return [f"--{name}={value}" for name, value in named.items() if value]


def check(config: Path, profile: Path, try_gpu: bool) -> Iterator[Finding]:
    """Stops at a finding that leaves nothing further to test."""
    subject = "config"
    try:
        study = Study.load(config)
        yield Finding(subject, f"{config} asks for {study.run_count:,} runs")
        subject = "machine"
        if not (shutil.which("sbatch") or try_gpu):
            require_torch()
            yield Finding(subject, "there is no Slurm here; studies run on this machine, which has torch")
            return
        if importlib.util.find_spec("torch"):
            yield Finding(subject, "it has torch, so `sabal run` works here; the rest is about --profile slurm")
        elsewhere = f"not on this machine, so start the study with: {controller_line([])}"
        yield Finding("Apptainer", apptainer() or elsewhere)
        subject = "profile"
        request = Request.read(profile, study.config.device)
        findings = list(_against_cluster(request, profile))
        yield from findings
        if all(finding.ok for finding in findings):
            subject = "submission"
            ask("sbatch", "--test-only", *request.options(), f"--time={request.minutes}", "--wrap=true")
            yield Finding(subject, "Slurm would accept a training job")
            subject = "image"
            code = Code()
            image = Image.of(study, code)
            yield Finding(subject, str(image.file) if image.is_ready() else "the first run will prepare it, as a job")
            if try_gpu:
                subject = "GPU job"
                yield _try_gpu(request, image, JobFiles(snapshot(code.key, code.files), study.cache, "cuda", image))
    except SabalError as error:
        yield Finding(subject, str(error), ok=False)


def _against_cluster(request: Request, profile: Path) -> Iterator[Finding]:
    known = partitions()
    name = request.partition or "the default partition"
    if request.partition not in known:
        advice = suggest(request.partition, filter(None, known))
        yield Finding("partition", f'{profile}: slurm_partition "{request.partition}" is unknown; {advice}', ok=False)
        return
    partition = known[request.partition]
    yield Finding("partition", name)

    models = sorted(filter(None, partition.gpus))
    if not request.gpus:
        remove = f"{profile}: gpu_model is set, though no GPU is asked for; remove it"
        yield Finding("GPU", remove if request.gpu_model else "none is asked for", ok=not request.gpu_model)
    elif not partition.gpus:
        others = ", ".join(other for other in known if other and known[other].gpus)
        advice = f"give train one of {others} in {profile}" if others else "put device: cpu in the config"
        yield Finding("GPU", f"{name} has no GPUs; {advice}", ok=False)
    elif "-" in request.gpu_model:
        yield Finding("GPU", refusals.explained("train", f"Invalid GPU model format: {request.gpu_model}"), ok=False)
    elif request.gpu_model and request.gpu_model not in models:
        advice = suggest(request.gpu_model, models) if models else "this site names no models, so remove it"
        yield Finding("GPU", f'{profile}: {name} has no gpu_model "{request.gpu_model}"; {advice}', ok=False)
    else:
        yield Finding("GPU", request.gpu_model or f"any of {', '.join(models) or 'its cards'}")

    if request.minutes > partition.minutes:
        advice = f"{name} allows {partition.minutes:.0f}; lower it, and longer runs will resume by themselves"
        yield Finding("time limit", f"{profile}: runtime is {request.minutes} minutes and {advice}", ok=False)
    else:
        yield Finding("time limit", f"{request.minutes} minutes for each allocation")


def _try_gpu(request: Request, image: Image, jobs: JobFiles) -> Finding:
    if not request.gpus:
        raise SabalError("this study asks for no GPU")
    if not image.file.exists():
        raise SabalError("there is no image yet; build it with: snakemake --profile slurm --until image")
    inside = ["apptainer", "exec", "--nv", "--home", str(Path.cwd()), str(image.file), *jobs.command("try_gpu", image)]
    command = ["srun", "--quiet", "--job-name=sabal-check", "--time=1", "--mem=6000", *request.options(), *inside]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return Finding("GPU job", done.stdout.strip() or done.stderr.strip() or shlex.join(command), not done.returncode)

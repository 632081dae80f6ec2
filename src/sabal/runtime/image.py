"""The container image: built from the project's definition, pulled from an address, or a file of the user's."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from sabal.config.study import Study
from sabal.errors import SabalError
from sabal.files import key_of
from sabal.planning.code import DEFINITION, LOCK, Code
from sabal.progress import log
from sabal.records.seals import sound, write_seal
from sabal.records.storage import read_record
from sabal.scratch import replacing_large


@dataclass(frozen=True)
class Image:
    source: str  # what `apptainer build` is given, or the file itself
    file: Path
    seal: Path

    @classmethod
    def of(cls, study: Study, code: Code) -> "Image":
        folder = study.cache / "images"
        source = study.locate(study.config.image) if study.config.image else DEFINITION
        if study.config.image and "://" not in source:
            if not Path(source).is_file():
                raise study.document.mistake(["image"], f"{source} is not a file; give a .sif file or docker://...")
            status = Path(source).stat()
            return cls(source, Path(source), folder / f"{key_of([source, status.st_size, status.st_mtime_ns])}.seal")
        key = key_of(source if study.config.image else {name: key_of(code.files[name]) for name in (DEFINITION, LOCK)})
        return cls(source, folder / f"{key}.sif", folder / f"{key}.seal")

    def is_ready(self) -> bool:
        return bool(sound(self.seal))


def apptainer() -> str | None:
    return shutil.which("apptainer") or shutil.which("singularity")


def prepare(job: Path, log_file: Path, snapshot: Path) -> None:
    """The image stage. It runs on the host, with the controller's packages alone."""
    image = read_record(Image, job.with_suffix(".work"))
    source, file = image.source, image.file
    if Path(source) == file:
        write_seal(image.seal, [], watched=[file])
    else:
        log.info(f"building {file} from {source}; this takes some minutes, once")
        with replacing_large(file) as partial, log_file.open("a") as output:
            command = [apptainer() or "apptainer", "build", str(partial.absolute()), source]
            # A build fails on the user's own binds, whose folders are not in the image.
            plain = {name: value for name, value in os.environ.items() if not name.endswith(("_BIND", "_BINDPATH"))}
            if subprocess.run(command, cwd=snapshot, env=plain, stdout=output, stderr=output, check=False).returncode:
                raise SabalError(
                    "The image could not be built. If this site forbids building, make it elsewhere and name it "
                    'with image: in the config; see "A prebuilt image" in docs/clusters.md.'
                )
        write_seal(image.seal, [file])

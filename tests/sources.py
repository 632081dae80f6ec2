"""Making folders of images, and packing them as the preprocess stage does."""

import io
import zlib
from types import SimpleNamespace

import numpy as np
from harness import packing_work
from PIL import Image
from studies import read_csv

from sabal.config.schema import Labels
from sabal.config.study import Packing
from sabal.data.packed import SPLITS, Dataset
from sabal.data.readers import READERS
from sabal.data.sources.items import Findings, left_out
from sabal.data.sources.labelling import labelled_items
from sabal.data.sources.listing import list_folder
from sabal.files import read_json
from sabal.progress import log, logging_to
from sabal.records.work import Allotment
from sabal.stages.preprocess import preprocess


def pixels_for(name, shape=(8, 8, 3)):
    """Noise that depends on `name`, around a brightness that depends on its folder."""
    level = 40 + zlib.crc32(str(name).rpartition("/")[0].rpartition("/")[2].encode()) % 150
    return np.random.default_rng(zlib.crc32(str(name).encode())).integers(level - 40, level + 40, shape, np.uint8)


def encoded(image, kind="png", **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, kind, **options)
    return buffer.getvalue()


def write(root, names, shape=(8, 8, 3)):
    """`names` is a list, or a dict of each file's content."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(names[name] if isinstance(names, dict) else encoded(pixels_for(name, shape)))
    return root


def named(*folders, count=10):
    return [f"{folder}/{number}.png" for folder in folders for number in range(count)]


def packed(source, labels=None, threads=1, **settings):
    """The packed data, with `manifest` by file and the terminal's `notes` as one text."""
    cache = source.parent / "cache"
    work = packing_work(source, cache, labels=_labels(labels), **settings)
    log.setLevel("INFO")
    (said := cache / "log").unlink(missing_ok=True)
    with logging_to(said):
        preprocess(work, Allotment(threads))
    data = Dataset.open(cache / read_json(cache / "pointer"))
    vars(data)["manifest"] = {row["file"]: row for row in read_csv(data.folder / "manifest.csv")}
    vars(data)["notes"] = "\n".join(line.strip() for line in said.read_text("utf-8").splitlines() if line[:2] == "  ")
    return data


def labelled(source, labels=None, **settings):
    """What `packed` starts from, without decoding: `items` by file, and the terminal's `notes` as one text."""
    findings = Findings()
    listing = list_folder(source) if source.is_dir() else None
    items = labelled_items(source, listing, Packing(labels=_labels(labels), **settings), source.parent, findings)
    return SimpleNamespace(
        items={item.file: item for item in items},
        labels={item.file: item.label for item in items},
        targets={item.file: item.target for item in items},
        splits={item.file: SPLITS[item.split or 0] for item in items},
        classes=READERS[settings.get("task", "single-label")].classes(items, findings),
        notes="\n".join([*left_out(findings.skipped), *findings.notes]),
    )


def _labels(settings):
    if settings is None:
        return None
    files = settings["file"] if isinstance(settings["file"], list) else [settings["file"]]
    return Labels(**settings | {"file": list(map(str, files))})


def column(data, name):
    return {file: row[name] for file, row in data.manifest.items()}


def image_of(data, file):
    return data.images[data.files().index(file)]


def photographs(count, shape=(32, 32, 3), seed=0):
    """Random pictures with detail at every scale, and less of it at the finer ones, as photographs have."""
    random = np.random.default_rng(seed)
    frequencies = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    noise = random.normal(size=(count, 1, *shape[:2])) + random.normal(0, 0.3, (count, shape[2], *shape[:2]))
    fields = np.fft.irfft2(np.fft.rfft2(noise) / (frequencies + 1 / max(shape)) ** 1.5, shape[:2])
    return np.ascontiguousarray((128 + 40 * fields / fields.std()).clip(0, 255).astype(np.uint8).transpose(0, 2, 3, 1))

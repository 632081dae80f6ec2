"""Cuts fashion-sample from Fashion-MNIST: the first images of each class, in their original order.

    python sample/cut.py FOLDER

FOLDER holds Fashion-MNIST's four .gz files. Prints each file's size and hash, for the catalogue.
"""

import gzip
import hashlib
import struct
import sys
from pathlib import Path

import numpy as np

PER_CLASS = {"train": 650, "t10k": 200}


def write(name: str, content: bytes) -> None:
    (Path(__file__).parent / "fashion-sample" / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))
    print(name, len(content), hashlib.sha256(content).hexdigest())


def main(folder: Path) -> None:
    for part, count in PER_CLASS.items():
        image_file, label_file = f"{part}-images-idx3-ubyte", f"{part}-labels-idx1-ubyte"
        images = np.frombuffer(gzip.decompress((folder / f"{image_file}.gz").read_bytes()), np.uint8, offset=16)
        labels = np.frombuffer(gzip.decompress((folder / f"{label_file}.gz").read_bytes()), np.uint8, offset=8)
        rows = np.sort(np.concatenate([np.flatnonzero(labels == label)[:count] for label in range(10)]))
        write(image_file, struct.pack(">4i", 2051, len(rows), 28, 28) + images.reshape(-1, 784)[rows].tobytes())
        write(label_file, struct.pack(">2i", 2049, len(rows)) + labels[rows].tobytes())


if __name__ == "__main__":
    main(Path(sys.argv[1]))

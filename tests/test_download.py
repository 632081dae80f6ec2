"""Downloads, from a server on loopback."""

import gzip
import hashlib
import io
import tarfile
import time
from dataclasses import replace

import numpy as np
import pytest

from sabal.config.catalogue import CATALOGUE, Part
from sabal.data.sources import fetch
from sabal.data.sources.built_in import is_intact, read_built_in
from sabal.data.sources.download import download_built_in
from sabal.errors import SabalError
from sabal.project import PROJECT

SAMPLE = PROJECT / "sample/fashion-sample"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(fetch, "WAITS", (0, 0))
    monkeypatch.setattr(fetch, "TIMEOUT_SECONDS", 0.5)


def content_for(request):
    return (SAMPLE / request.path.rpartition("/")[2]).read_bytes()


def get(folder, *hosts, source="fashion-sample"):
    download_built_in(source, hosts, folder)
    assert sorted(file.name for file in folder.iterdir()) == sorted(part.name for part in CATALOGUE[source].parts)
    assert all(is_intact(folder, part) for part in CATALOGUE[source].parts)


FAULTS = {
    "HTTP 403": lambda request: request.reply(b"", 403),
    "HTTP 503": lambda request: request.reply(b"", 503),
    "no answer": lambda request: (request.reply(b"\x1f", length=100), time.sleep(1.5)),
    "was cut": lambda request: request.reply(content_for(request)[:100], length=5000),
    "cut short": lambda request: request.reply(content_for(request)[:100]),
    "not a gzip file": lambda request: request.reply(b"<html>Sign in to the campus network</html>"),
    "differs from the original": lambda request: request.reply(gzip.compress(b"something else")),
    "larger than": lambda request: request.reply(b"0", length=10**12),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_fault_is_retried_then_the_next_host_is_tried(server, tmp_path, fault):
    def answer(request):
        if request.path.startswith("/bad/train-images"):
            FAULTS[fault](request)
        else:
            request.reply(content_for(request))

    server.answer = answer
    with pytest.raises(SabalError, match=f"(?s){fault}.*by hand.*FOLDER/fashion-sample/train-images"):
        get(tmp_path, f"{server.url}/bad")
    assert len(server.requested) == 3 and not list(tmp_path.iterdir())
    get(tmp_path, f"{server.url}/bad", f"{server.url}/good")


def test_passing_fault_needs_no_other_host(server, tmp_path):
    server.answer = lambda request: request.reply(content_for(request), 200 if len(server.requested) > 2 else 503)
    get(tmp_path, server.url)


def test_data_compressed_anew_or_labelled_as_encoded_is_accepted(server, tmp_path):
    server.answer = lambda r: r.reply(gzip.compress(gzip.decompress(content_for(r)), 1), Content_Encoding="gzip")
    get(tmp_path, server.url)


def test_only_a_damaged_part_is_fetched_again(server, tmp_path):
    get(tmp_path, str(SAMPLE))
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(bytes(2008))
    with pytest.raises(SabalError, match="missing or damaged"):
        read_built_in(CATALOGUE["fashion-sample"], tmp_path)
    server.answer = lambda request: request.reply(content_for(request))
    get(tmp_path, server.url)
    assert server.requested == ["/t10k-labels-idx1-ubyte.gz"]


def test_cifar_archive_is_unpacked_into_upright_colour_images(server, tmp_path, monkeypatch):
    images = np.random.default_rng(0).integers(0, 256, (3, 32, 32, 3), np.uint8)
    batches = {
        name: bytes([label]) + b"".join(images[label, ..., channel].tobytes() for channel in range(3))
        for label, name in enumerate(["data_batch_1.bin", "data_batch_2.bin", "test_batch.bin"])
    }
    parts = tuple(Part(name, 3073, hashlib.sha256(content).hexdigest()) for name, content in batches.items())
    monkeypatch.setitem(CATALOGUE, "cifar10", replace(CATALOGUE["cifar10"], files={"c.tar.gz": parts}))
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, content in reversed((batches | {"readme.html": bytes(3073)}).items()):
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}")
            member.size = 3073
            tar.addfile(member, io.BytesIO(content))
    server.answer = lambda request: request.reply(archive.getvalue())
    get(tmp_path, server.url, source="cifar10")
    sets = read_built_in(CATALOGUE["cifar10"], tmp_path)
    assert np.array_equal(sets["train"][0], images[:2]) and sets["train"][1].tolist() == [0, 1]
    assert np.array_equal(sets["test"][0], images[2:]) and sets["test"][1].tolist() == [2]


def test_messages_hold_no_password_or_signature():
    message = "https://me:p@ss@lab.example/a.zip?token=abc:def: HTTP 403"
    assert fetch.without_secrets(message) == "https://lab.example/a.zip: HTTP 403"


def test_sample_is_at_most_four_megabytes():
    assert sum(file.stat().st_size for file in SAMPLE.iterdir()) <= 4_000_000

import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import settings
from installed import install
from studies import BASE_CONFIG, StudyFolder, once_for_all_workers, require, run_here
from tasks import CONFIG, write_leaves

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

for variable in ("SABAL_MIRROR", "SABAL_CACHE", "SABAL_DEVICE", "SABAL_IMAGE"):
    os.environ.pop(variable, None)


def pytest_collection_modifyitems(items):
    """The longest cluster test builds the image while the others run. The rest mostly wait for Slurm, and come last."""
    on_cluster = [item for item in items if "first_study" in item.fixturenames]
    on_cluster.sort(key=lambda item: "time_limits" not in item.name)
    items[:] = [*on_cluster[:1], *(item for item in items if item not in on_cluster), *on_cluster[1:]]


@pytest.fixture(autouse=True)
def private_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))


@pytest.fixture(scope="session")
def finished_original(tmp_path_factory):
    def make(folder):
        (folder / "output").write_text(StudyFolder.create(folder / "study", BASE_CONFIG).run())

    folder = once_for_all_workers(tmp_path_factory, "original", make)
    study = StudyFolder(folder / "study")
    study.first_output = (folder / "output").read_text()
    return study


@pytest.fixture
def finished(finished_original, tmp_path):
    """A copy of a finished study, under an awkward name."""
    target = tmp_path / "my stüdy (2)"
    shutil.copytree(finished_original.path, target, symlinks=True)
    return StudyFolder(target)


@pytest.fixture(params=["single-label", "multi-label", "regression"])
def task(request):
    return request.param


@pytest.fixture(scope="session")
def three_tasks_original(tmp_path_factory):
    """A finished study with a dataset for each task, by that task's name."""
    return StudyFolder(
        once_for_all_workers(tmp_path_factory, "tasks", lambda folder: run_here(write_leaves(folder), CONFIG))
    )


@pytest.fixture
def three_tasks(three_tasks_original, tmp_path, monkeypatch):
    """A copy, as the working folder."""
    monkeypatch.chdir(shutil.copytree(three_tasks_original.path, tmp_path / "study", symlinks=True))
    return StudyFolder(tmp_path / "study")


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return once_for_all_workers(tmp_path_factory, "installed", install)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param


@pytest.fixture
def server():
    """An HTTP server on loopback. Set `server.answer` to a function of the request's handler."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.requested.append(self.path)
            httpd.answer(self)

        def reply(self, content, status=200, length=None, **headers):
            self.send_response(status)
            self.send_header("Content-Length", str(length or len(content)))
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.requested, httpd.url = [], f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.02,), daemon=True).start()
        yield httpd
        httpd.shutdown()


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    require(chromium, "Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)

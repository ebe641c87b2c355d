import hashlib
import os
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from harness import ADD_ALL, mezzo

from diffusion.api import EngineSpec
from diffusion.models import catalogue, checkpoint
from diffusion.service import registry

DEFAULT = catalogue.DEFAULT_MODEL
OFFLINE = os.environ.get("HF_HUB_OFFLINE", "0")


def pytest_configure(config):
    """Shut out the user's settings, engines and cache, and the hub, before any fixture runs."""
    folder = tempfile.TemporaryDirectory(prefix="mezzo-tests-", ignore_cleanup_errors=True)
    patch = pytest.MonkeyPatch()
    config.add_cleanup(folder.cleanup)
    config.add_cleanup(patch.undo)
    patch.setenv("MEZZO_CONFIG", os.path.join(folder.name, "config.toml"))
    patch.setenv("MEZZO_STATE", os.path.join(folder.name, "state"))
    patch.setenv("MEZZO_CACHE", os.path.join(folder.name, "cache"))
    patch.setenv("HF_HUB_OFFLINE", "1")
    # As in the engine: threads that spin while they wait crawl on a machine that is busy.
    patch.setenv("OMP_WAIT_POLICY", "PASSIVE")
    if "PYTEST_XDIST_WORKER" in os.environ:
        # Each worker has one core, and more threads would only spin on the others'.
        patch.setenv("OMP_NUM_THREADS", "1")
    patch.setattr(checkpoint, "download", download)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        uses = set(item.fixturenames)
        if "model_folder" in uses or item.path.parent.name == "editors":
            item.add_marker("real")
        if item.path.parent.name == "editors":
            # They build the extension in one folder, so they share a worker.
            item.add_marker(pytest.mark.xdist_group("editors"))
        if "trained" in uses:
            item.add_marker("slow")


def download(model, **_):
    """The tests' only way to the hub. The model is named, or a GPU would get a larger one."""
    assert catalogue.HUB_MODELS[model].run, f"a test asked for {model}"
    online = os.environ | {"HF_HUB_OFFLINE": OFFLINE}
    result = mezzo("setup", "--yes", "--model", model, env=online)
    assert result.returncode == 0, result.stderr


@pytest.fixture(autouse=True)
def private_state(tmp_path, monkeypatch):
    """Keep each test's engines and settings apart from other tests'."""
    monkeypatch.setenv("MEZZO_STATE", str(tmp_path / "state"))
    monkeypatch.setenv("MEZZO_CONFIG", str(tmp_path / "config.toml"))
    yield
    monkeypatch.setenv("MEZZO_STATE", str(tmp_path / "state"))
    for record in registry.running():
        registry.stop(record)


@pytest.fixture(scope="session")
def model_folder():
    download(DEFAULT)
    return checkpoint.locate(DEFAULT)


@pytest.fixture(scope="session")
def base_folder(model_folder):
    """The default comes first, or tests that name no model could meanwhile get this one."""
    download(base := checkpoint.resolve("base"))
    return checkpoint.locate(base)


@pytest.fixture(scope="session")
def large_folder(model_folder):
    download(large := checkpoint.resolve("large"))
    return checkpoint.locate(large)


@pytest.fixture(scope="session")
def engine(model_folder):
    from diffusion.engine import Engine

    return Engine.load(EngineSpec(DEFAULT))


@pytest.fixture(scope="session")
def large_engine(large_folder):
    from diffusion.engine import Engine

    return Engine.load(EngineSpec(checkpoint.resolve("large")))


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    import tiny

    return tiny.save_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_engine(tiny_folder):
    from diffusion.engine import Engine

    return Engine.load(EngineSpec(str(tiny_folder), "cpu", "float32"))


@pytest.fixture(scope="session")
def code_folder(tmp_path_factory):
    """A small project in which every file has the same shape."""
    folder = tmp_path_factory.mktemp("code")
    for number in range(10):
        (folder / f"part{number}.py").write_text(
            f"# {number}\n" + ADD_ALL.replace("▮", "total = 0") * 12
        )
    return folder


@pytest.fixture(scope="session")
def tiny_adapter(tiny_folder, tmp_path_factory):
    import tiny

    file = tmp_path_factory.mktemp("adapter") / "tiny.safetensors"
    return SimpleNamespace(file=tiny.save_adapter(tiny_folder, file))


@pytest.fixture(scope="session")
def tiny_open_engine(tiny_folder, tiny_adapter):
    from diffusion.engine import Engine

    return Engine.load(EngineSpec(str(tiny_folder), "cpu", "float32", str(tiny_adapter.file)))


@pytest.fixture(scope="session")
def real_state(model_folder, tmp_path_factory):
    """A state folder whose engine, once some test has started it, serves the others too."""
    state = str(tmp_path_factory.mktemp("real"))
    yield state
    mezzo("stop", env={**os.environ, "MEZZO_STATE": state})


@pytest.fixture
def real(real_state, monkeypatch):
    """Let this test's commands and editors find, or start, the shared real engine."""
    monkeypatch.setenv("MEZZO_STATE", real_state)


@pytest.fixture
def hub(tiny_folder, tmp_path, monkeypatch):
    """An empty cache, and a stand-in for the hub that serves the tiny model under any name."""
    served = SimpleNamespace(requests=[], cache=tmp_path / "cache", folder=tiny_folder)

    class Files(BaseHTTPRequestHandler):
        def do_HEAD(self):
            served.requests.append(self.path)
            *_, revision, name = self.path.split("/")
            if not (served.folder / name).exists():
                self.send_response(404)
                self.send_header("X-Error-Code", "EntryNotFound")
                self.send_header("X-Repo-Commit", revision)
                self.end_headers()
                return b""
            content = (served.folder / name).read_bytes()
            self.send_response(200)
            self.send_header("X-Repo-Commit", revision)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("HF_HUB_OFFLINE")
        # With a card in sight, `mezzo setup` would choose another model.
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        yield served
        server.shutdown()

"""The fixtures of the tests that run Mezzo's processes. Their folders' conftest.py import these."""

import json
import re
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest
from fork_server import Fork
from harness import Editor, Script
from processes import http_server, start_engine, write_settings
from tunnel import Tunnel

from diffusion import __version__
from diffusion.api import PROTOCOL

TEXT = 'def f(a):\r\n    s = "e\u0301🦊" «+ a\r\n    return s»\r\n'
NEW = "* a\n    return s"
"""A text with a selection, and a revision of that selection."""


@pytest.fixture
def script(tmp_path):
    """Run the real service, as the default model's engine, around fills that the test chooses."""
    script = Script(tmp_path)
    with (tmp_path / "engine.log").open("w") as log:
        script.process, script.record = start_engine("scripted_engine.py", tmp_path, stderr=log)
    yield script
    script.process.kill()
    script.process.wait()


@pytest.fixture
def held(tmp_path):
    """Keep the scripted engine loading until this file is removed."""
    (tmp_path / "hold").touch()
    return tmp_path / "hold"


@pytest.fixture
def stalling():
    """Return a function that starts an engine that hangs on request: by hand, if given a port."""
    started = []

    def start(*port):
        process, record = start_engine("stalling_engine.py", *port)
        started.append(process)
        return record

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def editors(tmp_path):
    """Return a function that starts `mezzo lsp` and initializes it."""
    started = []

    def start(**options):
        started.append(Editor(tmp_path, **{"spawn": Fork, **options}))
        return started[-1]

    yield start
    for editor in started:
        editor.kill()


@pytest.fixture
def tiny(tiny_folder, tmp_path):
    write_settings(tmp_path, model=str(tiny_folder), effort="low")


@pytest.fixture
def place(tmp_path):
    (tmp_path / "a.py").write_text("x = 1\n")
    return f"{tmp_path / 'a.py'}:1:5"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "my app.py"
    path.write_bytes(("\ufeff" + "# x\r\n" * 9 + re.sub("[«»]", "", TEXT)).encode()[:-2])
    path.chmod(0o751)
    return path


@pytest.fixture
def tunnel(script):
    with Tunnel(script.record.url) as started:
        yield started


@pytest.fixture
def remote(tmp_path):
    """Set a remote engine that is not Mezzo's: the test chooses its `status` and its `result`."""
    status = {"protocol": PROTOCOL, "version": __version__, "model": "remote", "ready": True}
    status |= {"device": "cpu", "precision": "none", "notes": []}
    status |= {"running": 0, "requests": 0, "steps": 0}
    remote = SimpleNamespace(status=status, result=None, posts=[])

    class Engine(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(remote.status)
            if self.path == "/mezzo/attach":
                self.rfile.read()

        def do_POST(self):
            remote.posts.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.answer({"type": "result", "value": remote.result})

        def answer(self, body):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with http_server(Engine) as url:
        write_settings(tmp_path, remote=url, remoteKey="key")
        yield remote


CHAIN = (
    "def wrap(text{parameter}):\n    {name} = text.split()\n    print({name})\n"
    + "    pass\n" * 60
    + "    return {name}\n\n\ndef show(max_lines):\n"
    + "    wrap('a'{parameter})\n    wrap('b'{parameter})\n"
)
"""A file in which to rename a variable and add a parameter, with places off the screen."""

"""Commands, servers and engines for the tests, as forks that start at once."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

from fork_server import Fork
from harness import MEZZO, PATIENCE, wait_until

from diffusion.service import registry


def mezzo(*arguments, input="", command=MEZZO, **options):
    """Run a command to its end. `torch=True` saves the import, for one that loads a model."""
    with (
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
    ):
        os.pwrite(given.fileno(), input.encode(), 0)
        status = Fork([*command, *arguments], given, output, errors, **options).wait(5 * PATIENCE)
        return subprocess.CompletedProcess(arguments, status, _read(output), _read(errors))


def _read(file):
    file.seek(0)
    return file.read().decode()


def mezzo_after(*lines):
    """Return a command that runs Mezzo after some lines of Python."""
    return [sys.executable, "-c", "\n".join([*lines, "from mezzo.cli import main", "main()"])]


def start_engine(program, *arguments, **options):
    """Start an engine from this folder, and return its process and its record."""
    process = Fork([sys.executable, Path(__file__).with_name(program), *arguments], **options)
    return process, record_of(process)


def serve_by_hand(*arguments):
    process = Fork([*MEZZO, "serve", *arguments], stdout=subprocess.PIPE, torch=True)
    assert b"Serving" in process.stdout.readline()
    assert record_of(process).by_hand
    return process


def record_of(process):
    def announced():
        assert process.poll() is None, "the engine has ended"
        return [record for record in registry.running() if record.pid == process.pid]

    return wait_until(announced)[0]


def stop():
    """Run `mezzo stop`, which would wait for engines to notice a state folder that is new."""
    os.utime(registry.folder() / "key", (0, 0))
    return mezzo("stop").stdout


def write_settings(folder, **values):
    lines = (f"{name} = {json.dumps(value)}" for name, value in values.items())
    (folder / "config.toml").write_text("\n".join(lines))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def http_server(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()

"""Python processes that are forked from one that has its imports done.

Imports take nearly all of a short process's time. A fork has its own pid, stdio, environment and
folder, so all that it skips is the start of the interpreter.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

COMMAND = ["mezzo.cli", "mezzo.infill", "mezzo.revise", "mezzo.services", "mezzo.doctor"]
SERVICE = ["diffusion.service.launch", "diffusion.service.process"]
IMPORTS = {
    "plain": [*COMMAND, *SERVICE, "lsp_server.server", "lsp_server.connection", "tqdm"],
    "torch": [*COMMAND, *SERVICE, "diffusion.engine", "mezzo.trace", "tqdm"],
}
_folder = None


class Fork:
    """As much of `subprocess.Popen` as is needed. The command starts with `sys.executable`."""

    def __init__(
        self, command, stdin=None, stdout=None, stderr=None, cwd=None, env=None, torch=False, **_
    ):
        self._ended = Future()
        (self.stdin, self.stdout, self.stderr), theirs = zip(
            _open(stdin, 0), _open(stdout, 1), _open(stderr, 2), strict=True
        )
        channel = socket.socket(socket.AF_UNIX)
        channel.connect(_address("torch" if torch else "plain"))
        socket.send_fds(channel, [b"\n"], theirs)
        for each in theirs:
            os.close(each)
        order = [list(map(str, command)), str(cwd or os.getcwd()), dict(env or os.environ)]
        channel.sendall(json.dumps(order).encode() + b"\n")
        replies = channel.makefile("rb")
        channel.close()
        self.pid = int(replies.readline())
        threading.Thread(target=self._await_end, args=(replies,), daemon=True).start()

    def _await_end(self, replies):
        with replies:
            self._ended.set_result(int(replies.readline() or -signal.SIGKILL))

    def wait(self, timeout=None):
        return self._ended.result(timeout)

    def poll(self):
        return self.wait() if self._ended.done() else None

    returncode = property(poll)

    def kill(self):
        with suppress(ProcessLookupError):
            if self.poll() is None:
                os.kill(self.pid, signal.SIGKILL)


def _open(wanted, number):
    """Return our end of a stream, if it is a pipe, and a descriptor for the fork."""
    if wanted == subprocess.PIPE:
        reading, writing = os.pipe()
        if number == 0:
            return os.fdopen(writing, "wb"), reading
        return os.fdopen(reading, "rb"), writing
    if wanted == subprocess.DEVNULL:
        return None, os.open(os.devnull, os.O_RDWR)
    return None, os.dup(wanted.fileno() if wanted else number)


def _address(kind):
    """Start the servers on first use. They end when this process does, and their stdin closes."""
    global _folder
    if _folder is None:
        folder = tempfile.TemporaryDirectory(prefix="mezzo-forks-")
        atexit.register(folder.cleanup)
        _folder = folder.name
        for each in IMPORTS:
            with socket.create_server(f"{_folder}/{each}", family=socket.AF_UNIX) as listener:
                server = subprocess.Popen(
                    [sys.executable, __file__, _folder, each, str(listener.fileno())],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[listener.fileno()],
                )
            atexit.register(server.communicate)
    return f"{_folder}/{kind}"


def _serve(kind, listener):
    """Return only in a fork, with its command."""
    channels, prepared = {}, False
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker.fileno())
    while sys.stdin not in (ready := select.select([sys.stdin, woken, listener], [], [])[0]):
        if woken in ready:
            woken.recv(4096)
            for pid in list(channels):
                if (ended := os.waitpid(pid, os.WNOHANG))[0]:
                    with channels.pop(pid) as channel:
                        _tell(channel, os.waitstatus_to_exitcode(ended[1]))
        if listener in ready:
            prepared = prepared or _prepare(kind)
            channel = listener.accept()[0]
            streams = socket.recv_fds(channel, 1, 3)[1]
            with channel.makefile("rb") as lines:
                order = json.loads(lines.readline())
            if not (pid := os.fork()):
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for each in (listener, woken, waker, channel, *channels.values()):
                    each.close()
                return streams, *order
            channels[pid] = channel
            _tell(channel, pid)
            for each in streams:
                os.close(each)
    for pid in channels:
        os.kill(pid, signal.SIGKILL)
    os._exit(0)


def _tell(channel, number):
    # An engine outlives the server that asked for it.
    with suppress(ConnectionError):
        channel.sendall(b"%d\n" % number)


def _prepare(kind):
    # An engine sets this before it imports torch, which would be too late in a fork.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    gc.disable()
    for name in IMPORTS[kind]:
        importlib.import_module(name)
    if kind == "plain":
        # The first server to be made resolves all of the protocol's type hints.
        sys.modules["lsp_server.server"].Server({})
    # The engines that Mezzo starts are forks too.
    forking = vars(subprocess) | {"Popen": partial(Fork, torch=True)}
    sys.modules["diffusion.service.launch"].subprocess = SimpleNamespace(**forking)
    gc.freeze()
    gc.enable()
    return True


def _become(streams, command, folder, environment):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdin = os.fdopen(0, encoding="utf-8", closefd=False)
    sys.stdout = os.fdopen(1, "w", encoding="utf-8", closefd=False)
    sys.stderr = os.fdopen(2, "w", 1, "utf-8", "backslashreplace", closefd=False)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.orig_argv = command
    first, *rest = (each for each in command[1:] if each != "-P")
    sys.argv = rest if first in ("-m", "-c") else [first, *rest]
    status = 0
    try:
        if first == "-m":
            runpy.run_module(rest[0], run_name="__main__")
        elif first == "-c":
            exec(rest[0], {"__name__": "__main__"})
        else:
            runpy.run_path(first, run_name="__main__")
    except SystemExit as end:
        if isinstance(status := end.code or 0, str):
            print(status, file=sys.stderr)
            status = 1
    except BaseException:
        traceback.print_exc()
        status = 1
    # As at a real exit, this makes whatever was left open say so.
    gc.collect()
    sys.stdout.flush()
    os._exit(status)


if __name__ == "__main__":
    _folder = sys.argv[1]
    _become(*_serve(sys.argv[2], socket.socket(fileno=int(sys.argv[3]))))

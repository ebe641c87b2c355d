"""What tests and benchmarks drive Mezzo with: its command, and an editor on real stdio."""

import http.client
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
import uuid
from collections import defaultdict
from concurrent.futures import Future
from urllib.parse import urlsplit

from diffusion.service import registry

MEZZO = [sys.executable, "-m", "mezzo"]
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
ADD_ALL = (
    "def add_all(items):\n    ▮\n    for item in items:\n        total += item\n    return total\n"
)
PATIENCE = 120
QUICK, SLOW = {"prefix": "a", "suffix": ""}, {"prefix": "slow", "suffix": ""}


def mezzo(*arguments, **options):
    options.setdefault("input", "")
    command = [*MEZZO, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=900, **options)


def assert_refused(result, *words):
    assert result.returncode != 0 and result.stdout == ""
    [line] = result.stderr.splitlines()
    assert all(word in line for word in words), line


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def position(before, encoding="utf-16"):
    """Return the LSP position at the end of some text."""
    lines = before.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    codec, unit = CODECS[encoding]
    width = len(lines[-1].encode(codec, "surrogatepass")) // unit
    return {"line": len(lines) - 1, "character": width}


def auto_close(before, after, key):
    """Return the two sides of the cursor after a key, by VS Code's rules for auto-closing."""
    if key in ")]}\"'`" and after.startswith(key):
        return before + key, after[1:]
    closer = {"(": ")", "[": "]", "{": "}"}.get(key, "")
    if key in "\"'`" and not re.search(r"[\w\\]$", before[-1:]):
        closer = key
    return before + key, closer * (after[:1] in ";:.,=}])> \r\n\t\"'`") + after


def connect(url):
    return http.client.HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)


def send(url, route, body=None, **headers):
    connection = connect(url)
    data = body if body is None or isinstance(body, bytes) else json.dumps(body)
    headers = {"Authorization": f"Bearer {registry.key()}", **headers}
    connection.request("GET" if body is None else "POST", route, data, headers)
    return connection


def call(url, route, body=None, **headers):
    connection = send(url, route, body, **headers)
    response = connection.getresponse()
    result = response.status, json.loads(response.read())
    connection.close()
    return result


class Script:
    def __init__(self, folder):
        self.folder = folder
        self.process = self.record = None
        self.gives("x")

    def gives(self, *fills):
        """Each fill is a text that has all the evidence, or the fields of a `Fill`."""
        entries = [(fill, 1.0) if isinstance(fill, str) else fill for fill in fills]
        (self.folder / "script.json").write_text(json.dumps(entries))

    def revises(self, *texts, preferred=True):
        """Each text is an alternative for the whole selection."""
        (self.folder / "revisions.json").write_text(json.dumps([texts, preferred]))

    def release(self):
        """Finish the requests that have `slow` in their prefix."""
        (self.folder / "release").touch()

    @property
    def requests(self):
        log = self.folder / "requests.jsonl"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [json.loads(line) for line in lines]

    @property
    def status(self):
        return call(self.record.url, "/mezzo/status")[1]


class Editor:
    """A small LSP client. In the text of a buffer, ▮ marks the cursor."""

    def __init__(
        self,
        folder,
        *,
        encoding="utf-16",
        ghost_text=True,
        options=None,
        workspace=None,
        answer=None,
        can_ask=False,
        parent=None,
        command=MEZZO,
        spawn=subprocess.Popen,
        initialize=True,
    ):
        self.folder, self.encoding = folder, encoding
        self.workspace, self.answer = workspace, answer
        self.received, self.accepts_edits = [], True
        self._replies = defaultdict(Future)
        self._ids = itertools.count(1)
        self._writing = threading.Lock()
        self.log = folder / f"stderr-{uuid.uuid4().hex}.log"
        with self.log.open("wb") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.process = spawn([*command, "lsp"], stderr=log, **pipes)
        threading.Thread(target=self._read, daemon=True).start()
        if not initialize:
            return
        capabilities = {
            "general": {"positionEncodings": [encoding]},
            "window": {"workDoneProgress": True, **({"showMessage": {}} if can_ask else {})},
            "workspace": {"configuration": workspace is not None},
            "textDocument": {"inlineCompletion": {}} if ghost_text else {},
            "notebookDocument": {"synchronization": {}},
        }
        params = {"processId": parent, "rootUri": folder.as_uri(), "capabilities": capabilities}
        reply = self.request("initialize", {**params, "initializationOptions": options})
        self.capabilities = reply["result"]["capabilities"]
        self.notify("initialized", {})

    def write(self, body):
        with self._writing:
            self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            self.process.stdin.flush()

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def notify(self, method, params=None):
        self.send(method=method, params=params)

    def begin(self, method, params=None):
        id_ = next(self._ids)
        self._replies[id_]
        self.send(id=id_, method=method, params=params)
        return id_

    def reply(self, id_):
        return self._replies[id_].result(PATIENCE)

    def request(self, method, params=None):
        return self.reply(self.begin(method, params))

    def open(self, text, name="app.py", language="python"):
        return self.open_uri((self.folder / name).as_uri(), text, language)

    def open_uri(self, uri, text="canary▮", language="python"):
        buffer = Buffer(self, uri, text)
        self.notify("textDocument/didOpen", {"textDocument": buffer.item(language)})
        return buffer

    def configure(self, **settings):
        self.notify("workspace/didChangeConfiguration", {"settings": {"mezzo": settings}})

    def status(self, uri=""):
        return self.request("mezzo/status", {"uri": uri})["result"]

    def all(self, method):
        return [message["params"] for message in self.received if message.get("method") == method]

    @property
    def messages(self):
        return [params["message"] for params in self.all("window/showMessage")]

    @property
    def progress(self):
        return [params["value"] for params in self.all("$/progress")]

    def close(self):
        self.request("shutdown")
        self.notify("exit")
        return self.process.wait(PATIENCE)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _read(self):
        stream = self.process.stdout
        while header := stream.readline():
            length = int(header.removeprefix(b"Content-Length: "))
            while stream.readline().strip():
                pass
            message = json.loads(stream.read(length))
            self.received.append(message)
            if "method" not in message:
                if message["id"] in self._replies:
                    self._replies[message["id"]].set_result(message)
            elif "id" in message:
                results = {
                    "workspace/configuration": [self.workspace],
                    "workspace/applyEdit": {"applied": self.accepts_edits},
                    "window/showMessageRequest": self.answer and {"title": self.answer},
                }
                self.send(id=message["id"], result=results.get(message["method"]))


class Buffer:
    def __init__(self, editor, uri, text):
        self.editor, self.uri, self.version = editor, uri, 1
        self.before, _, self.after = text.partition("▮")

    def item(self, language="python"):
        text = self.before + self.after
        return {"uri": self.uri, "languageId": language, "version": 1, "text": text}

    @property
    def cursor(self):
        return position(self.before, self.editor.encoding)

    def change(self, start, end, text):
        self.version += 1
        change = {"range": {"start": start, "end": end}, "text": text}
        document = {"uri": self.uri, "version": self.version}
        self.editor.notify(
            "textDocument/didChange", {"textDocument": document, "contentChanges": [change]}
        )

    def type(self, text):
        self.change(self.cursor, self.cursor, text)
        self.before += text

    def press(self, key):
        """Type one character in an editor that closes brackets and quotes."""
        before, after = auto_close(self.before, self.after, key)
        end = position(self.before + self.after[:1], self.editor.encoding)
        self.change(self.cursor, end, key + after[: len(after) - len(self.after[1:])])
        self.before, self.after = before, after

    def begin(self, explicit=True, at=None, **context):
        params = {"textDocument": {"uri": self.uri}, "position": at or self.cursor}
        context["triggerKind"] = 1 if explicit else 2
        return self.editor.begin("textDocument/inlineCompletion", {**params, "context": context})

    def items(self, explicit=True, **options):
        return self.editor.reply(self.begin(explicit, **options))["result"]["items"]

    def fills(self, explicit=True, **options):
        return [item["insertText"] for item in self.items(explicit, **options)]

    def accept(self, explicit=True):
        """Insert the first suggestion as an editor does, and return the buffer's text."""
        self.apply(self.items(explicit)[0])
        return self.before + self.after

    def apply(self, item):
        text, closers, span = item["insertText"], "", item["range"]
        if isinstance(text, dict):
            sides = re.fullmatch(
                r"((?:\\[$}\\]|[^$}\\])*)\$0((?:\\[$}\\]|[^$}\\])*)", text["value"]
            )
            text, closers = (re.sub(r"\\(.)", r"\1", side) for side in sides.groups())
        assert span["start"] == self.cursor and span["end"]["line"] == self.cursor["line"]
        assert "\r" not in text
        text = text.replace("\n", "\r\n" if "\r\n" in self.before else "\n")
        self.after = closers + self.after[span["end"]["character"] - self.cursor["character"] :]
        self.change(span["start"], span["end"], text + closers)
        self.before += text

    def status(self):
        return self.editor.status(self.uri)["detail"]

    def ready(self):
        """Wait until the server has its engine, and leave no suggestion behind."""
        self.editor.open("pass▮", "warm-up.py").items()
        return self


class Selection:
    """An open document, in whose text « and » enclose what is selected."""

    def __init__(self, editor, text, name="app.py"):
        before, chosen, after = re.split("[«»]", text)
        self.editor, self.buffer = editor, editor.open(before + chosen + "▮" + after, name)
        self.range = {"start": position(before, editor.encoding), "end": self.buffer.cursor}

    def actions(self, **context):
        params = {"textDocument": {"uri": self.buffer.uri}, "range": self.range}
        params["context"] = {"diagnostics": [], **context}
        return self.editor.request("textDocument/codeAction", params)["result"]

    def begin(self, name, **options):
        arguments = [{"uri": self.buffer.uri, "range": self.range, **options}]
        params = {"command": f"mezzo.{name}", "arguments": arguments}
        return self.editor.begin("workspace/executeCommand", params)

    def run(self, name, **options):
        return self.editor.reply(self.begin(name, **options))["result"]


def program(name):
    """Find a program that a test needs. In CI a missing one is a failure, and not a skip."""
    import pytest

    path = shutil.which(name)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")
    return path


# `.ci/wheel` runs the real installer. The editors' tests need only to see it called rightly.
QUICK_INSTALLER = f"""
import pathlib, sys
programs = pathlib.Path(sys.argv[-1], "bin")
programs.mkdir(parents=True)
(programs / "mezzo").symlink_to({os.path.join(os.path.dirname(sys.executable), "mezzo")!r})
"""


def bare_path(folder):
    """Return a PATH that has Python and the system's tools, and no `mezzo`."""
    (folder / "bare").mkdir()
    (folder / "bare" / "python3").symlink_to(os.path.realpath(sys.executable))
    return os.pathsep.join([str(folder / "bare"), os.defpath])

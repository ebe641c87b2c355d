"""The private interfaces of pygls: that they are as Mezzo expects, and used in one module."""

import ast
import asyncio
import importlib
import inspect
from pathlib import Path

import pytest
from lsprotocol import types
from pygls import io_
from pygls.lsp.server import LanguageServer
from pygls.workspace import Workspace, workspace

from lsp_server import pygls_internals

ROOT = Path(pygls_internals.__file__).parents[1]
SERVER = LanguageServer("stock", "0")
STOCK = {"protocol": SERVER.protocol, "workspace": Workspace(None), "io_": io_}

SIGNATURES = {
    "protocol._execute_handler": "msg_id handler callback args kwargs",
    "protocol._check_handler_result": "future",
    "protocol._send_handler_result": "future msg_id",
    "protocol._handle_response": "msg_id result error",
    "protocol._send_data": "data",
    "workspace._create_text_document": "doc_uri source version language_id",
    "io_.run_async": "stop_event reader protocol logger error_handler",
    "io_.StdinAsyncReader": "stdin executor",
    "io_.StdoutWriter": "stdout",
}


def has_signature(name):
    owner, member = name.split(".")
    return " ".join(inspect.signature(getattr(STOCK[owner], member)).parameters) == SIGNATURES[name]


def calls(function, name):
    return name in function.__code__.co_names


def keeps_futures_by_id():
    async def handler():
        pass

    async def check():
        protocol = LanguageServer("stock", "0").protocol
        protocol._execute_handler("id", handler, lambda _: None)
        return await protocol._request_futures["id"] is None

    return asyncio.run(check())


def keys_by_the_replaced_unquote():
    stock = Workspace(None)
    for uri in ("file:///%E8", "file:///%E9"):
        stock.put_text_document(types.TextDocumentItem(uri, "python", 1, ""))
    return len(stock.text_documents) == 2


def has_its_workspace_in_an_attribute():
    protocol = LanguageServer("stock", "0").protocol
    before, protocol._workspace = protocol._workspace, STOCK["workspace"]
    return before is None and protocol.workspace is STOCK["workspace"]


PROTOCOL = SERVER.protocol
BEHAVIOURS = {
    "protocol._request_futures": keeps_futures_by_id,
    "protocol._workspace": has_its_workspace_in_an_attribute,
    "protocol._shutdown": lambda: (
        PROTOCOL._shutdown is False and calls(PROTOCOL.lsp_shutdown, "_shutdown")
    ),
    "protocol.fm.builtin_features": lambda: (
        types.WORKSPACE_EXECUTE_COMMAND in PROTOCOL.fm.builtin_features
    ),
    "protocol.fm.commands": lambda: (
        PROTOCOL.fm.commands == {} and calls(PROTOCOL.lsp_initialize, "commands")
    ),
    "protocol.fm.feature": lambda: calls(SERVER.feature, "fm") and callable(PROTOCOL.fm.feature),
    "calls _execute_handler": lambda: calls(PROTOCOL._handle_notification, "_execute_handler"),
    "calls _check_handler_result": lambda: calls(
        PROTOCOL._handle_notification, "_check_handler_result"
    ),
    "calls _send_handler_result": lambda: calls(PROTOCOL._handle_request, "_send_handler_result"),
    "calls _create_text_document": lambda: calls(
        Workspace.put_text_document, "_create_text_document"
    ),
    "calls readexactly": lambda: calls(io_.run_async, "readexactly"),
    "workspace.unquote": keys_by_the_replaced_unquote,
}


@pytest.mark.parametrize("name", [*SIGNATURES, *BEHAVIOURS])
def test_pygls_is_as_expected(name):
    holds = has_signature(name) if name in SIGNATURES else BEHAVIOURS[name]()
    assert holds, f"pygls has changed ({name}); adapt lsp_server/pygls_internals.py"


PRIVATE = {
    name
    for each in (SERVER, PROTOCOL, STOCK["workspace"], SERVER.work_done_progress)
    for name in dir(each)
    if name == "fm" or (name.startswith("_") and not name.endswith("__"))
}


def private_uses(source, heirs=()):
    """`heirs` are the classes that inherit from pygls. In others, `self` has names of its own."""
    found = set()
    for top in ast.parse(source).body:
        inherits = getattr(top, "name", None) in heirs
        for node in ast.walk(top):
            if isinstance(node, ast.Attribute):
                if inherits or ast.unparse(node.value) != "self":
                    found |= {node.attr} & PRIVATE
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and inherits:
                found |= {node.name} & PRIVATE
            elif isinstance(node, ast.Constant):
                found |= {node.value} & PRIVATE
            elif isinstance(node, ast.Import | ast.ImportFrom):
                package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                found |= set(
                    filter(is_private_import, (package + each.name for each in node.names))
                )
    return found


def is_private_import(name):
    hidden = name.startswith((io_.__name__, workspace.__name__)) or "._" in name
    return name.startswith("pygls.") and hidden


def uses_in(file):
    source, heirs = file.read_text(encoding="utf-8"), []
    if file.parent.name == "lsp_server":
        module = importlib.import_module(f"lsp_server.{file.stem}")
        for name, kind in inspect.getmembers(module, inspect.isclass):
            heirs += [name] * any(base.__module__.startswith("pygls") for base in kind.__mro__)
    return private_uses(source, heirs)


def test_no_other_module_uses_them():
    files = [*ROOT.glob("lsp_server/*.py"), *ROOT.glob("mezzo/*.py")]
    users = {file.name: uses for file in files if (uses := uses_in(file))}
    own = users.pop("pygls_internals.py")
    assert users == {}
    checked = " ".join([*SIGNATURES, *BEHAVIOURS])
    assert [name for name in own if name.rpartition(".")[2] not in checked] == []


@pytest.mark.parametrize(
    "source",
    [
        "from pygls.io_ import run_async",
        "from pygls import io_",
        "from pygls.workspace import workspace",
        "server.protocol.fm.commands",
        "self.protocol._send_data({})",
        "getattr(protocol, '_shutdown')",
        "class Heir(Base):\n    def _create_text_document(self): ...",
        "class Heir(Base):\n    def f(self): return self._workspace",
    ],
)
def test_each_kind_of_use_is_seen(source):
    assert private_uses(source, ["Heir"])

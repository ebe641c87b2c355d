import os
import sys
from contextlib import ExitStack, suppress

import pytest
from drive_neovim import ROOT, Neovim
from drive_vscode import chromium, install, window
from harness import program
from process_fixtures import script  # noqa: F401


@pytest.fixture(params=["nvim", "nvim-0.11"])
def launch_neovim(request, tmp_path, monkeypatch):
    executable, started = program(request.param), []
    for kind in ("CONFIG", "DATA", "STATE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind.lower()))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])

    def start(lua="", root=ROOT):
        path = f"vim.opt.runtimepath:append([[{root}]])\n" if root else ""
        started.append(Neovim(executable, tmp_path, path + lua))
        return started[-1]

    yield start
    for neovim in started:
        with suppress(EOFError):
            neovim.api.quit()
        neovim.api.close()


@pytest.fixture(scope="module")
def extensions(tmp_path_factory):
    return install(tmp_path_factory.mktemp("vscode"))


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def launch_code(extensions, browser, tmp_path, monkeypatch):
    code_server = program("code-server")
    (tmp_path / "project").mkdir()
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])
    with ExitStack() as windows:
        yield lambda extensions=extensions, **settings: windows.enter_context(
            window(code_server, browser, tmp_path, extensions, settings)
        )

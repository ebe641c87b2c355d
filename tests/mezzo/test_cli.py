"""What the command imports."""

import subprocess
import sys

import pytest
from harness import MEZZO


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def import_all(package):
    walk = f"pkgutil.walk_packages({package}.__path__, '{package}.')"
    each = "m.name.endswith('__main__') or __import__(m.name)"
    return imported_by("-c", f"import pkgutil, {package}\nfor m in {walk}: {each}")


@pytest.mark.slow
def test_the_layers_stay_apart():
    server, engine = import_all("lsp_server"), import_all("diffusion")
    assert "pygls" in server and "torch" not in server
    assert "torch" in engine and not engine & {"pygls", "lsprotocol", "lsp_server", "transformers"}
    assert "torch" not in imported_by(*MEZZO[1:], "--help")

"""Engines and servers from before an upgrade."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import call, wait_until
from processes import free_port, serve_by_hand

import diffusion
from diffusion.service import build, registry


@pytest.fixture
def upgraded(tmp_path):
    """Another installation, which lacks the adapters, and a command that runs it."""
    for name in ("diffusion", "lsp_server", "mezzo"):
        ignored = shutil.ignore_patterns("*.safetensors", "__pycache__")
        source = Path(diffusion.__file__).parents[1] / name
        shutil.copytree(source, tmp_path / "other" / name, ignore=ignored)
    return ["env", f"PYTHONPATH={tmp_path / 'other'}", sys.executable, "-P", "-m", "mezzo"]


def test_the_build_follows_the_code_and_the_adapters_and_not_their_place(tmp_path):
    def digest(name, code, adapter):
        (tmp_path / name / "models" / "adapters").mkdir(parents=True)
        (tmp_path / name / "engine.py").write_text(code)
        (tmp_path / name / "models" / "adapters" / "a.safetensors").write_text(adapter)
        return build.digest(tmp_path / name)

    first = digest("first", "x = 1", "a")
    assert first == digest("copy", "x = 1", "a")
    assert first not in (digest("code", "x = 2", "a"), digest("adapter", "x = 1", "b"))


@pytest.mark.slow
def test_another_builds_engine_is_not_used_and_gives_up_its_port(tiny, editors, upgraded):
    port = free_port()
    old = subprocess.Popen([*upgraded, "serve", f"--port={port}"])
    [record] = wait_until(registry.running)
    editors().open("x = ▮").fills()
    assert call(record.url, "/mezzo/status")[1]["requests"] == 0
    serve_by_hand("--port", port)
    assert old.wait(60) == 0
    assert [each.build for each in registry.running()] == [build.BUILD]


@pytest.mark.slow
def test_a_server_from_before_an_upgrade_asks_for_a_restart(tiny, editors, upgraded, tmp_path):
    editor = editors(command=upgraded, spawn=subprocess.Popen)
    (tmp_path / "other" / "diffusion" / "new.py").write_text("x = 1\n")
    assert editor.open("x = ▮").fills() == []
    assert "restart the editor" in editor.status()["detail"] and not registry.running()

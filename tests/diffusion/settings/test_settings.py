"""Combining settings, and faults in them."""

import re
from pathlib import Path

import pytest
from harness import assert_refused
from processes import mezzo

from diffusion.service import registry
from diffusion.settings.settings import NAMES, Settings, combine


def test_the_users_own_sources_merge_their_languages():
    def allowed(*tables):
        settings, _ = combine([{"languages": table} for table in tables])
        return [each for each in ("c", "go", "lua") if settings.allows(each)]

    assert allowed({"c": False}, {"go": False}) == ["lua"]
    assert allowed({"c": False}, {"*": True}) == ["go", "lua"]
    assert allowed({"*": False}, {"go": True}) == ["go"]
    assert allowed({"c": True}, {"*": False, "go": True}) == ["go"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"exclude = [", "TOML"),
        ("exclude = ['é']".encode("utf-16"), "UTF-8"),
        (b"exclude = ['*.txt', 'private\\']", "private"),
        (b"secretFiles = ['[z-a]']", "[z-a]"),
        (b"exclude = '*.py'", "exclude"),
        (b"enabled = 'false'", "enabled"),
        (b"languages = { python = 'no' }", "languages"),
        (b"exlude = ['*.py']", "is it exclude?"),
        (b"secret_files = ['*.py']", "is it secretFiles?"),
        (b"ignore = ['*.py']", "ignore"),
        (b"[mezzo]\nenabled = false", "'mezzo'"),
        (b"remote = 'http://gpu.example:8421'", "https://"),
        (b"remote = 8421", "remote"),
        (b"remote_url = 'http://127.0.0.1:1'", "remote"),
        (b"remote = 'URL'\nremoteKey = 'two words'", "remoteKey"),
        (b"remote = 'URL'\nremoteKey = 'KEY'\nremoteCertificate = 'ca.pem'", "absolute"),
    ],
    ids=str,
)
def test_a_fault_stops_everything_until_it_is_fixed(script, editors, tmp_path, text, words):
    config = tmp_path / "config.toml"
    running = editors()
    assert running.open("a▮").fills() == ["x"]
    text = text.replace(b"URL", script.record.url.encode())
    config.write_bytes(text.replace(b"KEY", registry.key().encode()))
    for editor in (running, editors()):
        buffer = editor.open("canary▮")
        assert buffer.fills() == []
        status = editor.request("mezzo/status", {"uri": buffer.uri})["result"]
        assert status["state"] == "error"
        assert words in status["detail"] and str(config) in status["detail"]
    (tmp_path / "app.py").write_text("canary")
    assert_refused(mezzo("infill", tmp_path / "app.py:1:1"), words, str(config))
    assert len(script.requests) == 1
    config.unlink()
    assert buffer.fills() == ["x"]


@pytest.mark.parametrize("text", ["remote = 'http://gpu.example:8421'", "remote = 'https://", None])
def test_a_rejected_remote_downloads_and_starts_nothing(editors, tmp_path, monkeypatch, text):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    if text:
        (tmp_path / "config.toml").write_text(text)
    else:
        (tmp_path / "config.toml").symlink_to(tmp_path / "unmounted")
    editor = editors(answer="Download")
    assert editor.open("a▮").fills() == []
    assert editor.all("window/showMessageRequest") == editor.progress == []
    (tmp_path / "a.py").write_text("a")
    for command in (["infill", "a.py:1:1"], ["repair", "a.py"], ["train", "."], ["setup", "-y"]):
        assert_refused(mezzo(*command, cwd=tmp_path, torch=True), "config.toml")
    doctor = mezzo("doctor")
    assert doctor.returncode == 1 and doctor.stdout.count("to fix") == 1
    assert registry.running() == []


def test_naming_a_local_model_sets_a_rejected_remote_aside(script, tmp_path):
    (tmp_path / "config.toml").write_text("remote = 'gpu.example'")
    (tmp_path / "a.py").write_text("a")
    assert mezzo("infill", tmp_path / "a.py:1:2", "--model=smol").stdout == "x\n"


@pytest.mark.parametrize(
    ("source", "is_fault"),
    [
        ({"remote": "http://gpu.example:8421"}, True),
        ({"remote": "http://localhost@gpu.example"}, True),
        ({"remote": "http://127.0.0.1.gpu.example"}, True),
        ({"remote": "gpu.example:8421"}, True),
        ({"remoteKey": "two\nlines"}, True),
        ({"exclude": "*.txt"}, True),
        ({"exclude": ["\\"]}, True),
        ({"model": "models/mine"}, False),
        ({"device": "gpu"}, False),
        ({"idleMinutes": 0}, False),
        ({"notSecret": ["secrets.py"]}, False),
        ({"colour": "red"}, False),
        ({"fault": "none"}, False),
    ],
    ids=str,
)
def test_refused_values(source, is_fault):
    settings, [problem] = combine([source])
    assert settings == Settings(fault=problem if is_fault else "")
    assert next(iter(source)) in problem


def test_every_setting_is_in_the_table():
    page = (Path(__file__).parents[3] / "docs" / "settings.md").read_text(encoding="utf-8")
    assert set(re.findall(r"(?m)^\| `([a-z]\w+)` \|", page)) == NAMES

import re
from pathlib import Path

import pytest
from harness import assert_refused, mezzo, wait_until

from diffusion.service import registry
from diffusion.settings.settings import NAMES, Settings, combine


def test_secrets_reach_no_prompt_and_no_log(script, editors, tmp_path):
    editor = editors()
    secret = editor.open("PW=canary71\nTOKEN=▮", ".env", "sh")
    assert secret.fills(explicit=False) == secret.fills() == []
    assert editor.open("PW = ▮").fills() == ["x"]
    editor.request("textDocument/inlineCompletion", {"textDocument": "canary71"})
    editor.notify("textDocument/didChange", {"textDocument": {}, "contentChanges": "canary71"})
    assert editor.close() == 0
    assert len(script.requests) == 1
    assert "secrets" in editor.messages[0]
    assert "canary71" not in str(editor.received)
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and b"canary71" in f.read_bytes()]


def test_a_glob_applies_while_running(script, editors):
    editor = editors()
    buffer = editor.open("hello ▮", "my notes/ü.txt", "plaintext")
    assert buffer.fills() == ["x"]
    editor.configure(exclude=["*.txt"])
    assert buffer.fills() == []
    editor.configure(exclude=["my notes/ü.*"])
    assert buffer.fills() == []
    assert len(script.requests) == 1
    editor.configure()
    assert buffer.fills() == ["x"]


def test_languages_effort_and_manual_mode(script, editors):
    editor = editors(workspace={"languages": {"*": False, "go": True}, "effort": "low"})
    assert editor.open("a▮").fills() == []
    go = editor.open("a▮", "a.go", "go")
    assert go.fills() == ["x"]
    editor.workspace = {"manualOnly": True}
    editor.notify("workspace/didChangeConfiguration", {"settings": None})
    assert go.fills(explicit=False) == []
    assert editor.open("a▮").fills() == ["x"]
    assert [request["effort"] for request in script.requests] == ["low", "medium"]


def test_a_bad_value_is_named_once_and_the_rest_apply(script, editors):
    editor = editors()
    for _ in range(2):
        editor.configure(effort="extreme", manualOnly=True, colour="red")
    assert editor.open("a▮").fills(explicit=False) == []
    effort, colour = editor.messages
    assert "effort" in effort and "colour" in colour


def test_a_project_cannot_choose_the_engine_or_lift_protection(script, editors, tmp_path):
    wishes = {"model": "base", "remote": script.record.url, "secretFiles": [], "exclude": []}
    editor = editors(
        options={"exclude": ["*.txt"], "remoteKey": "k"},
        workspace={**wishes, "trustWorkspace": True},
    )
    assert editor.open("a▮", ".env").fills() == editor.open("a▮", "a.txt").fills() == []
    assert editor.open("a▮").fills() == ["x"]
    refused = re.findall(r"may not set (\w+)", str(editor.messages))
    assert refused == ["remoteKey", "model", "remote", "secretFiles"]
    assert registry.running() == [script.record]


def test_the_model_changes_without_a_restart_and_evicts_nobody(
    script, editors, tiny_folder, tmp_path
):
    buffer = editors().open("a▮")
    buffer.fills()
    (tmp_path / "config.toml").write_text(f"\ufeffmodel = '{tiny_folder}'\r\neffort = 'low'")
    buffer.fills()
    assert len(script.requests) == 1
    assert {record.model for record in registry.running()} == {
        script.record.model,
        str(tiny_folder),
    }

    trusting = editors(options={"trustWorkspace": True})
    trusting.configure(model="large")
    assert trusting.open("a▮").fills() == ["x"]


@pytest.mark.parametrize("options", [None, {"trustWorkspace": True}])
@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize(
    ("own", "wish"),
    [
        ("exclude = ['*.py']", {"exclude": ["!*", "!app.py"]}),
        ("secretFiles = ['*.py']", {"secretFiles": ["!*.py"], "notSecret": ["/"]}),
        ("enabled = false", {"enabled": True}),
        ("manualOnly = true", {"manualOnly": False}),
        ("languages = { python = false }", {"languages": {"go": False}}),
        ("languages = { '*' = false }", {"languages": {"*": True, "python": True}}),
    ],
    ids=str,
)
def test_a_workspace_only_adds_protection(script, editors, tmp_path, own, wish, apart, options):
    (tmp_path / "config.toml").write_text(own)
    editor = editors(options=options, workspace={"workspace": wish} if apart else wish)
    buffer = editor.open("canary▮")
    editor.request("mezzo/status", {"uri": buffer.uri})
    assert buffer.fills(explicit=False) == [] and script.requests == []
    (tmp_path / "config.toml").write_text("")
    assert buffer.fills() == ["x"]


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
        assert_refused(mezzo(*command, cwd=tmp_path), "config.toml")
    doctor = mezzo("doctor")
    assert doctor.returncode == 1 and doctor.stdout.count("to fix") == 1
    assert registry.running() == []


def test_naming_a_local_model_sets_a_rejected_remote_aside(script, tmp_path):
    (tmp_path / "config.toml").write_text("remote = 'gpu.example'")
    (tmp_path / "a.py").write_text("a")
    assert mezzo("infill", tmp_path / "a.py:1:2", "--model=large").stdout == "x\n"


def test_a_workspaces_bad_pattern_fails_closed(script, editors):
    editor = editors(workspace={"exclude": ["*.py", "\\"]})
    assert editor.open("canary▮").fills() == [] and script.requests == []
    assert "the editor's settings" in editor.messages[0]


def test_nothing_is_sent_while_the_editor_owes_its_settings(script, editors):
    editor = editors(workspace={})
    buffer = editor.open("a▮")
    assert buffer.fills() == ["x"]
    send, held = editor.send, []
    editor.send = lambda **message: held.append(message) if "result" in message else send(**message)
    editor.notify("workspace/didChangeConfiguration", {"settings": None})
    buffer.type("canary")
    assert buffer.fills() == [] and "has not answered" in editor.messages[0]
    assert len(script.requests) == 1
    editor.send = send
    send(**held[0])
    wait_until(buffer.fills)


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
    page = (Path(__file__).parents[1] / "docs" / "settings.md").read_text(encoding="utf-8")
    assert set(re.findall(r"(?m)^\| `([a-z]\w+)` \|", page)) == NAMES

"""Settings, as they reach a running server."""

import re

import pytest
from harness import wait_until
from processes import mezzo_after

from diffusion.service import registry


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
    trusting.configure(model="smol")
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


def test_a_workspaces_bad_pattern_fails_closed(script, editors):
    editor = editors(workspace={"exclude": ["*.py", "\\"]})
    assert editor.open("canary▮").fills() == [] and script.requests == []
    assert "the editor's settings" in editor.messages[0]


def test_nothing_is_sent_while_the_editor_owes_its_settings(script, editors):
    hurry = "from lsp_server import configuration; configuration.ANSWER_SECONDS = 1"
    editor = editors(workspace={}, command=mezzo_after(hurry))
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

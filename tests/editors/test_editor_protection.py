"""Whose settings win, in real VS Code and Neovim."""

import json

import pytest
from harness import wait_until


@pytest.fixture(autouse=True)
def markdown_off(tmp_path):
    (tmp_path / "config.toml").write_text("languages = { markdown = false }")


# Neovim comes first, as its client cannot start while the browser's event loop runs.
def test_neovims_commands_speak_for_the_user(script, launch_neovim):
    neovim = launch_neovim(
        "require('mezzo').setup({ settings = { exclude = {}, languages = {} } })"
    )
    neovim.edit("a = ▮\n")
    neovim.status("ready")
    neovim.saved()
    neovim.api.command("Mezzo toggle .")
    assert "python" in neovim.status("off")
    neovim.edit("canary ▮\n", "a.md")
    wait_until(lambda: "markdown" in neovim.status("off"))
    assert "canary" not in str(script.requests)
    neovim.saved()
    neovim.api.command("Mezzo enable .")
    neovim.status("ready")
    for state in ("off", "ready"):
        neovim.api.command("Mezzo toggle")
        neovim.status(state)


def test_a_vs_code_workspace_only_adds_protection(script, launch_code, tmp_path):
    shared = tmp_path / "project" / ".vscode" / "settings.json"
    shared.parent.mkdir()
    wishes = {
        "mezzo.enabled": True,
        "mezzo.exclude": ["!*", "*.css"],
        "mezzo.languages": {"markdown": True, "go": True, "lua": False},
    }
    shared.write_text(json.dumps(wishes))
    own = {"mezzo.enabled": False, "mezzo.exclude": ["*.sql"], "mezzo.languages": {"go": False}}
    code = launch_code(**own)
    code.edit("a = ▮\n")
    code.says("turned off")
    code.run("Mezzo: Turn On or Off")
    code.says("idle")
    for name, reason in {
        "a.sql": r"\*\.sql",
        "a.css": r"\*\.css",
        "a.md": "turns markdown off",
        "a.go": "turns go off",
        "a.lua": "turns lua off",
    }.items():
        code.edit("canary ▮\n", name)
        code.says(reason)
        code.press("Alt+\\")
    code.edit("b = ▮\n", "b.lua")
    code.run("Mezzo: Turn On or Off for This Language")
    code.says("idle|SmolLM2")
    code.press("Alt+\\")
    code.shows("x")
    assert "canary" not in str(script.requests)


def test_vs_codes_toggle_leaves_other_languages_off(script, launch_code):
    code = launch_code()
    code.edit("a = ▮\n")
    for said in ("turns python off", "SmolLM2"):
        code.run("Mezzo: Turn On or Off for This Language")
        code.says(said)
    code.edit("canary ▮\n", "a.md")
    code.says("turns markdown off")

"""The packaged extension in real VS Code."""

import json
import re
import shutil
import zipfile

from drive_vscode import EXTENSION
from harness import ADD_ALL, QUICK_INSTALLER, bare_path, wait_until
from playwright.sync_api import expect
from process_fixtures import CHAIN


def test_ghost_text_from_the_real_model_in_a_crlf_file_with_emoji(real, launch_code):
    text = 'greeting = "hello"\r\nprint("ж🦊", gr▮)\r\nprint(greeting)\r\n'
    code = launch_code(**{"editor.quickSuggestions": {"other": "off"}})
    code.edit(text)
    code.says("SmolLM2-360M on")
    code.type("e")
    code.shows("eting")
    code.press("Tab")
    assert code.saved() == text.replace("▮", "eeting")
    code.says(r"last [\d.]+ s")

    code.edit(ADD_ALL, "other.py")
    code.press("Alt+\\")
    code.shows("total = 0")
    code.press("Tab")
    assert code.saved() == ADD_ALL.replace("▮", "total = 0")


def test_accepting_cycling_and_toggling(script, launch_code, tmp_path):
    (tmp_path / "project" / ".vscode").mkdir()
    wishes = {"mezzo.path": "/bin/false", "mezzo.model": "base", "mezzo.effort": "low"}
    (tmp_path / "project" / ".vscode" / "settings.json").write_text(json.dumps(wishes))
    code = launch_code()
    code.edit("x =▮\n")
    code.says("SmolLM2-360M on")
    script.gives(("one + two", 0.6), ("one + six", 0.4))
    code.type(" ")
    code.shows("one +")
    script.gives((" two", 0.99), (" six", 0.01))
    code.press("Tab")
    code.shows(" two")
    assert [(each["automatic"], each["effort"]) for each in script.requests] == [(True, "low")] * 2
    code.press("Alt+]")
    code.shows(" six")
    code.press("Alt+[")
    code.shows(" two")
    code.press("Escape")
    code.shows("")

    script.gives("alpha beta\ngamma")
    code.type("-")
    code.shows("alpha betagamma")
    code.press("Control+ArrowRight")
    code.shows(" betagamma")
    code.press("Control+ArrowDown")
    code.shows("gamma")
    code.press("Escape")
    assert code.saved() == "x = one +-alpha beta\n\n"

    for command, reason in [("Off for This Language", "turns python off"), ("Off", "turned off")]:
        for said in (reason, "SmolLM2"):
            code.run(f"Mezzo: Turn On or {command}")
            code.says(said)
    code.edit("A=▮\n", ".env")
    code.says("secrets")


def test_untitled_files_and_notebooks(script, launch_code):
    code = launch_code()
    code.run("File: New Untitled Text File")
    code.focused_on("Untitled")
    code.says("SmolLM2")
    script.gives("ghost")
    code.type("a ")
    code.shows("ghost")
    code.press("Escape")

    cells = [
        {
            "cell_type": "code",
            "source": [text],
            "metadata": {},
            "outputs": [],
            "execution_count": None,
        }
        for text in ("rate_q7 = 3", "y =")
    ]
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    (code.project / "n.ipynb").write_text(json.dumps(notebook))
    code.pick("Control+p", str(code.project / "n.ipynb"), "n.ipynb")
    code.page.locator(".cell-editor-container .view-lines", has_text=re.compile(r"y\s=")).click()
    code.focused_on("n.ipynb")
    script.gives("rate_q7")
    code.type(" ")
    code.shows("rate_q7")
    assert script.requests[-1]["prefix"] == "rate_q7 = 3\n\ny = "


def test_a_missing_server_and_model_are_offered(
    hub, extensions, launch_code, tmp_path, monkeypatch
):
    with zipfile.ZipFile(EXTENSION / "mezzo.vsix") as package:
        assert "extension/dist/server/diffusion/engine.py" in package.namelist()
    copy = shutil.copytree(extensions, tmp_path / "extensions")
    (copy / "extensions.json").unlink()
    next(copy.glob("*/dist/server/install.py")).write_text(QUICK_INSTALLER)
    monkeypatch.setenv("PATH", bare_path(tmp_path))
    code = launch_code(copy)
    code.says("Install the Server")
    code.page.get_by_role("button", name="Install", exact=True).click()
    code.edit("x = ▮\n")
    code.page.get_by_role("button", name="Download", exact=True).click()
    code.says("SmolLM2-360M on")


def test_repair_rewrite_and_fill_with_the_real_model(real, launch_code):
    right = ("# ж🦊\n" + ADD_ALL.replace("▮", "total = 0")).replace("\n", "\r\n")
    code = launch_code(**{"mezzo.manualOnly": True})
    code.edit(right.replace("in items", "▮items"))
    code.run("Mezzo: Repair Selection")
    expect(code.page.locator(".monaco-diff-editor .char-insert").first).to_be_attached()
    code.choose("Accept")
    code.holds("for item in items:")
    assert code.saved() == right

    wrong = right.replace("total = 0", "0 = total")
    code.edit(wrong.replace("0 =", "▮0 ="), "other.py")
    code.press("Shift+End")
    for choice in ("Reject", re.compile("^Accept( alternative 1)?$")):
        code.press("Control+.")
        code.page.locator(
            ".action-widget .monaco-list-row", has_text="Rewrite selection"
        ).wait_for()
        code.press("Enter")
        code.page.get_by_placeholder("What to change").press("Enter")
        code.choose(choice)
        code.focused_on("other.py")
    code.holds("total = 0")
    assert code.saved() == right
    code.press("Control+z")
    assert code.saved() == wrong

    code.edit(right.replace("+= item", "+= ▮<FILL>"), "third.py")
    code.run("Mezzo: Fill Holes")
    code.choose("Accept")
    code.holds("total += item")
    assert code.saved() == right


def test_retyping_with_auto_closing_and_accepting_every_offer(script, launch_code):
    """Each line is typed up to the bar, with the completion menu on. The model offers the rest."""
    code = launch_code()
    code.edit("▮", "app.js")
    code.says("SmolLM2-360M on")
    script.gives("")
    lines = [
        'const os = require(|"os");',
        'const path = require("p|ath");',
        "const first = rows[index(|a, b)].name;",
        'log(`${total(|items)} $1 \\n`, "}");',
        "const result = |sumAll({ $price: [numbers",
    ]
    for number, line in enumerate(lines):
        typed, offered = line.split("|")
        code.type("\n" * bool(number) + typed[:-1])
        code.press("Escape")
        script.gives(offered)
        code.type(typed[-1])
        wait_until(code.ghost_text)
        script.gives("")
        if code.page.locator(".suggest-widget.visible").count():
            code.press("Escape")
        code.press("Tab")
        code.shows("")
    code.type(", 2")
    assert code.saved() == "\n".join(lines).replace("|", "") + ", 2]})"


def test_tab_follows_a_rename_and_a_new_parameter_and_escape_dismisses(script, launch_code):
    script.gives()
    code = launch_code(**{"editor.quickSuggestions": {"other": "off"}})
    code.edit(CHAIN.format(name="w", parameter="").replace("w =", "▮w ="))
    code.says("SmolLM2")

    def accept(line, shown):
        code.press("Tab")
        expect(code.page.locator('[id="status.editor.selection"]')).to_contain_text(f"Ln {line},")
        code.decorates(shown)
        code.press("Tab")

    code.press("Delete")
    code.type("parts")
    code.decorates("parts")
    accept(3, "parts")
    code.decorates("Tab: next edit, ↓ line 64")
    accept(64, "parts")
    code.holds("return parts")

    for key in ("Control+Home", "End", "ArrowLeft", "ArrowLeft"):
        code.press(key)
    code.type(", max_lines")
    code.decorates("Tab: next edit, ↓ line 68")
    accept(68, ", max_lines")
    code.holds("wrap('a', max_lines)")
    code.decorates(", max_lines")
    accept(69, ", max_lines")
    code.holds("wrap('b', max_lines)")
    assert code.saved() == CHAIN.format(name="parts", parameter=", max_lines")

    code.press("Control+z")
    code.holds("wrap('a', max_lines)    wrap('b')")
    code.edit("def f():\n    ▮a = 1\n    return a\n", "other.py")
    code.type("are")
    code.press("End")
    code.decorates("area")
    code.press("Escape")
    code.decorates()
    code.press("Tab")
    assert re.fullmatch(r"def f\(\):\n    area = 1 +\n    return a\n", code.saved())

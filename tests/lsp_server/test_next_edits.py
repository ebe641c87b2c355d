"""Next edits over the protocol."""

import pytest
from harness import position, wait_until

TEXT = "def f():\r\n    ▮old = 1\r\n    print('🦊', old)\r\n    return old\r\n"


def rename(buffer, old="old", new="fresh"):
    """Delete the word after the cursor, and type another key by key."""
    buffer.change(buffer.cursor, position(buffer.before + old, buffer.editor.encoding), "")
    buffer.after = buffer.after.removeprefix(old)
    for key in new:
        buffer.type(key)
    return buffer


def ask(buffer, **document):
    params = {
        "textDocument": {"uri": buffer.uri, **document},
        "position": {"line": 0, "character": 0},
    }
    return buffer.editor.request("textDocument/copilotInlineEdit", params)["result"]["edits"]


def apply(buffer, edit):
    buffer.change(edit["range"]["start"], edit["range"]["end"], edit["text"])


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 18), ("utf-16", 16), ("utf-32", 15)])
def test_a_rename_is_followed_one_versioned_edit_at_a_time(script, editors, encoding, column):
    buffer = rename(editors(encoding=encoding).open(TEXT))
    [first] = ask(buffer, version=buffer.version)
    assert (first["text"], first["range"]["start"]) == ("fresh", {"line": 2, "character": column})
    assert first["textDocument"] == {"uri": buffer.uri, "version": buffer.version}
    assert ask(buffer, version=1) == []
    apply(buffer, first)
    assert "error" not in buffer.editor.request("workspace/executeCommand", first["command"])
    [second] = ask(buffer)
    apply(buffer, second)
    assert second["range"]["start"]["line"] == 3 and ask(buffer) == [] == script.requests


def test_what_is_undone_or_dismissed_is_not_offered_again(script, editors):
    buffer = rename(editors().open(TEXT))
    [first] = ask(buffer)
    apply(buffer, first)
    end = {"line": 2, "character": first["range"]["start"]["character"] + len("fresh")}
    buffer.change(first["range"]["start"], end, "old")
    assert [each["range"]["start"]["line"] for each in ask(buffer)] == [3]
    buffer.editor.notify("mezzo/dismissEdit", {})
    assert ask(buffer) == []


def test_it_has_its_own_setting_and_is_off_in_protected_files(script, editors):
    editor = editors()
    assert ask(rename(editor.open(TEXT, "secrets/a.py"))) == []
    buffer = rename(editor.open(TEXT))
    assert ask(buffer)
    for settings in ({"manualOnly": True}, {"nextEdits": False}):
        editor.configure(**settings)
        assert ask(buffer) == []
    assert (
        editor.request("textDocument/copilotInlineEdit", {"position": 1})["error"]["code"] == -32602
    )


def test_an_editor_without_a_plugin_gets_a_code_action_even_for_another_file(
    script, editors, tmp_path
):
    (tmp_path / "pyproject.toml").touch()
    editor = editors()
    hidden = editor.open("from shapes import area\n", "secrets/a.py")
    user = editor.open("from shapes import area\n", "main.py")
    buffer = rename(editor.open("def ▮area():\n    pass\n", "shapes.py"), "area", "surface")
    assert ask(buffer) == []
    start = {"line": 1, "character": 0}
    params = {"textDocument": {"uri": buffer.uri}, "range": {"start": start, "end": start}}

    def actions():
        found = editor.request("textDocument/codeAction", params | {"context": {"diagnostics": []}})
        return [each for each in found["result"] if "edit" in each]

    [action] = actions()
    assert (
        "line 1 of main.py: «from shapes import area» to «from shapes import surface»"
        in action["title"]
    )
    [change] = action["edit"]["documentChanges"]
    assert change["textDocument"] == {"uri": user.uri, "version": 1} and hidden.uri not in str(
        action
    )
    user.change(*change["edits"][0]["range"].values(), change["edits"][0]["newText"])
    assert actions() == []


def test_ghost_text_comes_first_and_the_next_edit_after_it(script, editors):
    script.gives("1")
    buffer = editors().open("def f(a▮):\n    pass\nslow = f(0)\n").ready()
    buffer.type(", b ")
    params = {"textDocument": {"uri": buffer.uri}, "position": buffer.cursor}
    waiting = buffer.editor.begin("textDocument/copilotInlineEdit", params)
    wait_until(lambda: any("slow" in each["prefix"] for each in script.requests))
    assert buffer.fills() == ["1"]
    script.release()
    assert [each["text"] for each in buffer.editor.reply(waiting)["result"]["edits"]] == [", 1"]

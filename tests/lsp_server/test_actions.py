"""Rewrite, repair and fill over real stdio."""

import pytest
from harness import Selection, assert_refused, call, wait_until
from process_fixtures import NEW, TEXT
from processes import mezzo


def titles(actions):
    return [action["title"].removeprefix("Mezzo: ") for action in actions]


def test_listing_actions_runs_no_model(script, editors):
    editor = editors()
    commands = editor.capabilities["executeCommandProvider"]["commands"]
    assert commands == ["mezzo.rewrite", "mezzo.repair", "mezzo.fill", "mezzo.editAccepted"]
    assert titles(Selection(editor, TEXT).actions()) == ["Rewrite selection", "Repair selection"]
    cursor = Selection(editor, "x = «»1\ny = <FILL>\n", "b.py")
    assert titles(cursor.actions()) == ["Rewrite line", "Repair here"]
    assert cursor.actions(triggerKind=2) == []
    problem = [{"range": cursor.range, "message": "wrong"}]
    [fix] = cursor.actions(diagnostics=problem, only=["quickfix"])
    assert (fix["kind"], fix["diagnostics"], "edit" in fix) == ("quickfix", problem, False)
    marked = Selection(editor, "«»y = <FILL>\n", "c.py")
    assert titles(marked.actions(triggerKind=2, only=["refactor"])) == ["Fill holes"]
    assert Selection(editor, "«A=1»", ".env").actions() == []
    assert script.requests == []


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 18), ("utf-16", 15), ("utf-32", 14)])
def test_a_command_applies_one_versioned_edit_and_then_replies(script, editors, encoding, column):
    editor = editors(encoding=encoding)
    script.revises(NEW, "other")
    command = Selection(editor, TEXT).actions()[0]["command"]
    assert editor.request("workspace/executeCommand", command)["result"] == {"applied": True}
    [asked] = editor.all("workspace/applyEdit")
    [change] = asked["edit"]["documentChanges"]
    span = {"start": {"line": 1, "character": column}, "end": {"line": 1, "character": column + 1}}
    assert change["edits"] == [{"range": span, "newText": "*"}]
    assert change["textDocument"]["version"] == 1
    assert script.requests[0]["selection"] == "+ a\r\n    return s"


def test_nothing_is_applied_unless_it_is_better_and_unseen(script, editors):
    editor = editors()
    chosen = Selection(editor, TEXT)
    script.revises(NEW, "other", preferred=False)
    assert chosen.run("rewrite")["message"] == (
        "the rewrite is not sure, so nothing was changed; "
        "it would change, at line 2, «+ a» to «* a»"
    )
    assert len(chosen.run("rewrite", preview=True)["alternatives"]) == 2
    script.revises()
    assert chosen.run("repair", preview=True) == {
        "applied": False,
        "message": "nothing looks wrong",
    }
    assert editor.messages[-1] == "Mezzo: nothing looks wrong"
    script.revises(NEW)
    assert "changed" in chosen.run("repair", version=0)["message"]
    assert not editor.all("workspace/applyEdit")
    editor.accepts_edits = False
    assert "did not accept" in chosen.run("repair")["message"]


@pytest.mark.parametrize("how", ["type", "close", "cancel", "cancel the progress"])
def test_a_change_or_a_cancel_stops_the_work_and_applies_nothing(script, editors, how):
    editor = editors()
    script.revises(NEW)
    chosen = Selection(editor, "slow\n" + TEXT)
    id_ = chosen.begin("repair")
    wait_until(lambda: any(each.get("percentage") == 50 for each in editor.progress))
    if how == "type":
        chosen.buffer.type("x")
    elif how == "close":
        editor.notify("textDocument/didClose", {"textDocument": {"uri": chosen.buffer.uri}})
    elif how == "cancel":
        editor.notify("$/cancelRequest", {"id": id_})
    else:
        [token] = [p["token"] for p in editor.all("$/progress") if p["value"].get("cancellable")]
        editor.notify("window/workDoneProgress/cancel", {"token": token})
    reply = editor.reply(id_)
    assert reply["error"]["code"] == -32800 if "cancel" in how else "changed" in str(reply)
    wait_until(lambda: script.status["running"] == 0)
    assert not editor.all("workspace/applyEdit") and editor.progress[-1]["kind"] == "end"


def test_a_bare_cursor_means_its_function_or_its_line_and_cursors_are_holes(script, editors):
    script.revises()
    chosen = Selection(editors(), "x = 1\ndef f():\n    a«» = 🦊()\n    return a\ny = 2\n")
    chosen.run("repair")
    chosen.run("rewrite", instruction="why", strength=0.5)
    chosen.run("fill", cursors=[{"line": 3, "character": 4}, {"line": 2, "character": 11}])
    repair, rewrite, fill = script.requests
    assert repair["selection"] == "def f():\n    a = 🦊()\n    return a"
    assert [rewrite[key] for key in ("selection", "instruction", "strength")] == [
        "    a = 🦊()",
        "why",
        0.5,
    ]
    assert (fill["selection"], fill["cursors"]) == (" = 🦊()\n    ", [11, 5])


def test_refusals_give_their_reason_and_no_source(script, editors):
    editor = editors()
    script.revises(NEW)
    for number, (text, name, words) in enumerate(
        [
            ("«" + "x\n" * 130 + "»", "rewrite", "at most 120 lines"),
            ("«x = 1»", "fill", "write <FILL>"),
            ("«x\ud800y»", "repair", "surrogate"),
            ("explode private_q7\n«x»", "repair", "internal error"),
        ]
    ):
        assert words in Selection(editor, text, f"{number}.py").run(name)["message"]
        assert words in editor.messages[-1]
    assert "secrets" in Selection(editor, "«A=1»", ".env").run("repair")["message"]
    chosen = Selection(editor, TEXT)
    assert editor.reply(chosen.begin("rewrite", strength=2))["error"]["code"] == -32602
    assert editor.reply(chosen.begin("other"))["error"]["code"] == -32602
    assert len(script.requests) == 1 and "private_q7" not in str(editor.received)


def test_a_marker_in_a_string_is_left_alone_by_every_route(script, editors, file):
    script.revises()
    editor, line = editors(), 'MARKER = "<FILL>"'
    for number, text in enumerate([f"«{line}»", f"«»{line}", f"{line}«»"]):
        chosen = Selection(editor, text, f"{number}.py")
        assert "Fill holes" not in titles(chosen.actions())
        assert "in a string" in chosen.run("fill")["message"]
    file.write_text(line + "\n")
    for place in (file, f"{file}:1"):
        assert_refused(mezzo("fill", place, "--write"), "in a string")
    body = {"action": "fill", "prefix": "", "selection": line, "suffix": "", "language": "py"}
    assert "in a string" in call(script.record.url, "/mezzo/revise", body)[1]["error"]["message"]
    assert script.requests == []

    inside = Selection(editor, 'MARKER = "«»<FILL>" + "<FILL>"')
    assert "Fill holes" in titles(inside.actions())
    inside.run("fill")
    # The window that the engine is sent starts inside this string.
    file.write_text('"""' + "words\n" * 4000 + '<FILL>"""\na = <FILL> # <FILL>\n<FILL>\n' + line)
    mezzo("fill", file)
    assert [each["markers"] for each in script.requests] == [[10], [0, 16]]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ({"alternatives": [[{"start": 3, "end": 1, "text": ""}]]}, "ends before it starts"),
        ({"refused": ["drops a loop"]}, "refused, and nothing was changed: it drops a loop"),
    ],
)
def test_a_refusal_changes_nothing_and_says_why(remote, editors, file, answer, words):
    remote.result = {
        "model": "remote",
        "alternatives": [],
        "preferred": True,
        "seconds": 0,
    } | answer
    before = file.read_bytes()
    for options in ([], ["--pick=1"]):
        assert_refused(mezzo("rewrite", f"{file}:12", "-i", "why", "--write", *options), words)
    assert file.read_bytes() == before
    editor = editors()
    for preview in (False, True):
        assert words in Selection(editor, TEXT).run("rewrite", preview=preview)["message"]
    assert words in editor.messages[-1] and not editor.all("workspace/applyEdit")


@pytest.mark.parametrize(("answer", "applied"), [("Apply", 1), ("Not now", 0), (None, 0)])
def test_an_editor_without_a_preview_is_asked_before_an_edit(script, editors, answer, applied):
    editor = editors(can_ask=True, answer=answer)
    script.revises("a = 1\n    b = c")
    result = Selection(editor, "if x:\r\n    «a = 1\r\n    b = a»\r\n").run("repair")
    [question] = editor.all("window/showMessageRequest")
    assert question["message"] == "Mezzo's repair would change, at line 3, «b = a» to «b = c»"
    assert result["applied"] == len(editor.all("workspace/applyEdit")) == applied


def test_a_doubtful_change_is_put_to_the_user(script, editors):
    editor = editors(can_ask=True, answer="Not now")
    script.revises("b", preferred=False)
    assert not Selection(editor, "x = «a»\n").run("repair")["applied"]
    [question] = editor.all("window/showMessageRequest")
    assert question["message"].startswith("Mezzo's repair is not sure. It would change")


def test_a_repair_is_told_of_the_cursor_and_of_the_diagnostics_in_its_function(script, editors):
    script.revises()
    chosen = Selection(editors(), "y = 1\r\ndef f(é):\r\n    return '🦊', «»e\r\n")

    def problem(line, start, end):
        ends = ({"line": line, "character": each} for each in (start, end))
        return dict(zip(("start", "end"), ends, strict=True))

    chosen.run("repair", diagnostics=[problem(0, 0, 1), problem(2, 17, 18)])
    [asked] = script.requests
    at = asked["selection"].rindex("e")
    assert (asked["cursors"], asked["diagnostics"]) == ([at], [[at, at + 1]])

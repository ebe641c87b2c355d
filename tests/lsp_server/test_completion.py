"""What an editor is offered, over real stdio."""

import random

import pytest
from harness import ADD_ALL, CODECS, Buffer, position, wait_until


def test_the_real_model_fills_from_the_suffix(real, editors):
    editor = editors()
    for name in ("total", "count"):
        buffer = editor.open(ADD_ALL.replace("total", name), f"{name}.py")
        assert buffer.fills()[0] == f"{name} = 0"
    fills = editor.open("def main():\n    name = ▮\n", "open.py").fills()
    assert len(fills) > 1 and len({"", *fills}) == len(fills) + 1
    [sure] = editor.open(ADD_ALL).fills(explicit=False)
    assert sure in ("total", "total =", "total = 0")
    assert editor.messages == []
    assert editor.close() == 0


def test_the_real_model_takes_its_mask_spelling_for_text(real, editors):
    fills = editors().open('HOLE = "[MASK]"  # [SEP]\n\n' + ADD_ALL).fills()
    assert fills[0] == "total = 0"
    assert not any("[MASK]" in fill or "[SEP]" in fill for fill in fills)


def test_the_real_model_never_leaves_half_a_character(real, editors):
    fills = editors().open('a = "🦊🦉"\nb = "🦊🦉"\nc = "🦊▮"\n').fills()
    assert fills and not any("\ufffd" in fill for fill in fills)


def notebook(editor, *cells):
    buffers = [Buffer(editor, f"cell:/n.ipynb#{n}", text) for n, (_, text) in enumerate(cells)]
    items = [buffer.item(language) for buffer, (language, _) in zip(buffers, cells, strict=True)]
    listed = [{"kind": 1 + (i["languageId"] != "markdown"), "document": i["uri"]} for i in items]
    document = {"uri": "file:///n.ipynb", "notebookType": "jupyter", "version": 1, "cells": listed}
    editor.notify(
        "notebookDocument/didOpen", {"notebookDocument": document, "cellTextDocuments": items}
    )
    return buffers


def test_the_real_model_reads_other_cells(real, editors):
    _, cell = notebook(editors(), ("python", "rate_q7 = 3"), ("python", "print(rate▮)"))
    assert "rate_q7" in cell.accept()


def test_cells_are_context_in_their_order_and_follow_edits(script, editors):
    editor = editors()
    assert "notebookDocumentSync" in editor.capabilities
    cells = [("python", "a"), ("markdown", "prose"), ("python", "b▮"), ("python", "c")]
    first, _, cell, _ = notebook(editor, *cells)
    assert cell.items()[0]["range"]["start"] == {"line": 0, "character": 1}
    assert script.requests[-1]["read"] == ["a\n\nb", "\n\nc"]
    texts = [{"document": {"uri": first.uri, "version": 2}, "changes": [{"text": "z"}]}]
    change = {"textContent": texts, "structure": {"array": {"start": 3, "deleteCount": 1}}}
    document = {"uri": "file:///n.ipynb", "version": 2}
    editor.notify(
        "notebookDocument/didChange", {"notebookDocument": document, "change": {"cells": change}}
    )
    cell.items()
    assert script.requests[-1]["read"] == ["z\n\nb", "\n"]


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 20), ("utf-16", 17), ("utf-32", 16)])
def test_every_encoding_gives_the_same_text(script, editors, encoding, column):
    script.gives("n(t)")
    editor = editors(encoding=encoding)
    assert editor.capabilities["positionEncoding"] == encoding
    buffer = editor.open('t = "ж🦊"; n = le▮; m = 1')
    assert buffer.cursor["character"] == column
    assert buffer.accept() == 't = "ж🦊"; n = len(t); m = 1'
    assert script.requests[-1]["prefix"] == 't = "ж🦊"; n = le'


@pytest.mark.parametrize("encoding", CODECS)
def test_the_engine_sees_the_edited_text(script, editors, encoding):
    rng, text = random.Random(1), "start"
    buffer = editors(encoding=encoding).open(text)
    for _ in range(300):
        start = rng.randint(0, len(text))
        end = min(len(text), start + rng.randrange(3))
        inserted = "".join(rng.choices("aé🦊\n\x0c\u2028\x85", k=3))
        buffer.change(position(text[:start], encoding), position(text[:end], encoding), inserted)
        text = text[:start] + inserted + text[end:]
    buffer.items(at=position(text[:100], encoding))
    assert (script.requests[-1]["prefix"], script.requests[-1]["suffix"]) == (
        text[:100],
        text[100:],
    )


def test_positions_are_clamped_and_always_answered(script, editors):
    editor, far = editors(), {"line": 99, "character": 99}
    for text, line, column in [("", 0, 0), ("é\n", 1, 0), ("ab\ncd", 1, 2), ("a\ud83e", 0, 2)]:
        [item] = editor.open(text).items(at=far)
        assert item["range"]["start"] == item["range"]["end"] == {"line": line, "character": column}


def test_a_file_that_is_not_open_is_not_read(script, editors, tmp_path):
    (tmp_path / "disk.py").write_text("x = ")
    assert Buffer(editors(), (tmp_path / "disk.py").as_uri(), "x = ▮").fills() == []
    assert script.requests == []


def test_crlf_gives_the_same_input_and_stays_pure(script, editors):
    script.gives("m = n / 2\n    return m")
    editor = editors()
    unix = editor.open("def half(n):\n    ▮\n").accept()
    windows = editor.open("def half(n):\r\n    ▮\r\n", "windows.py").accept()
    assert (
        windows == unix.replace("\n", "\r\n") == "def half(n):\r\n    m = n / 2\r\n    return m\r\n"
    )
    assert script.requests[0]["read"] == script.requests[1]["read"]


def test_fills_fit_the_file(script, editors):
    editor = editors()
    for language, text, written, result in [
        ("python", "if a:\n    ▮", 'if b:\n\t\tc = "\t"', 'if a:\n    if b:\n        c = "\t"'),
        ("makefile", "all:\n▮", "    cc a.c", "all:\n\tcc a.c"),
        ("python", "for r in rows:\n    ▮", "    use(r)", "for r in rows:\n    use(r)"),
        ("python", "print(▮)", "total)", "print(total)"),
        ("python", "print(▮) ", "len(xs)", "print(len(xs)) "),
        ("sh", "echo ▮", "${1:x} $0", "echo ${1:x} $0"),
    ]:
        script.gives(written)
        assert editor.open(text, language=language).accept() == result


def test_explicit_gets_alternatives_and_automatic_what_is_sure(script, editors):
    editor = editors()
    script.gives(("a + b", 0.5), ("a + c", 0.45), ("", 0.05))
    buffer = editor.open("x = ▮").ready()
    assert buffer.fills(explicit=False) == ["a +"]
    assert buffer.fills() == ["a + b", "a + c"]
    script.gives(("a", 0.5), ("b", 0.5))
    assert editor.open("y = ▮").fills(explicit=False) == []


def test_a_selected_menu_item_leads_the_suggestion(script, editors):
    script.gives("(xs)")
    span = {"start": {"line": 0, "character": 4}, "end": {"line": 0, "character": 6}}
    selected = {"range": span, "text": "sorted"}
    [item] = editors().open("y = so▮").items(selectedCompletionInfo=selected)
    assert (item["insertText"], item["range"]) == ("sorted(xs)", span)
    assert script.requests[-1]["prefix"] == "y = sorted"


def test_a_document_past_the_limit_is_skipped_with_the_reason(script, editors):
    editor = editors()
    assert editor.open("▮" + "x" * 64_000_001).fills() == []
    assert "64,000,000 characters" in editor.messages[0]
    assert script.requests == []


def test_the_menu_serves_only_editors_without_ghost_text(script, editors):
    assert "completionProvider" not in editors().capabilities
    editor = editors(ghost_text=False, encoding="utf-8")
    assert "completionProvider" in editor.capabilities
    script.gives(("ße($1)\nmore", 0.6), ("ßer", 0.4))
    buffer = editor.open("x = grö▮\n")
    params = {"textDocument": {"uri": buffer.uri}, "position": buffer.cursor}

    def menu():
        return editor.request("textDocument/completion", params)["result"]["items"]

    best, second = wait_until(menu)
    span = {"start": {"line": 0, "character": 4}, "end": buffer.cursor}
    assert best["textEdit"] == {"range": span, "newText": "größe($1)"}
    assert (best["insertTextFormat"], second["label"]) == (1, "größer")
    buffer.items()
    assert menu() == []


@pytest.mark.parametrize(
    ("language", "text", "written", "result"),
    [
        ("javascript", "p = require(▮)", '"path");', 'p = require("path");▮'),
        ("javascript", "'ж🦊' + f(\"p▮\")\r\n", 'ath");', "'ж🦊' + f(\"path\");▮\r\n"),
        ("python", "def area(w, h▮)", "):", "def area(w, h):▮"),
        ("javascript", "r = su▮", "m({ $a: '\\\\', b", "r = sum({ $a: '\\\\', b▮})"),
    ],
)
def test_a_suggestion_takes_in_closers_and_adds_its_own(
    script, editors, language, text, written, result
):
    script.gives(written)
    buffer = editors(encoding="utf-8").open(text, language=language)
    buffer.accept()
    assert f"{buffer.before}▮{buffer.after}" == result


def test_beside_a_menu_a_suggestion_keeps_the_items_range(script, editors):
    script.gives(", 2);")
    span = {"start": {"line": 0, "character": 2}, "end": {"line": 0, "character": 3}}
    buffer = editors().open("f(a▮)", language="javascript")
    [item] = buffer.items(selectedCompletionInfo={"range": span, "text": "abc"})
    assert (item["insertText"], item["range"]) == ("abc, 2", span)

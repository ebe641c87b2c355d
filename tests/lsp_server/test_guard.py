"""Private keys in documents that change."""

import random

import pytest
from harness import position
from keys import BODY, HEADER, KEY
from lsprotocol import types

from diffusion.settings.private_keys import KEY_REACH, find_private_key
from diffusion.settings.settings import Settings
from lsp_server import guard
from lsp_server.documents import Documents


def test_a_key_turns_a_buffer_off_for_as_long_as_it_is_there(script, editors):
    editor, filler = editors(), "a = 1\n" * 20000
    assert editor.open_uri("untitled:Untitled-1", f"canary▮\n{filler}{KEY}").fills() == []
    buffer = editor.open_uri("untitled:Untitled-2", f"a▮\n{filler}")
    assert buffer.fills() == ["x"]
    end = position(f"a\n{filler}")
    buffer.change(end, end, KEY)
    buffer.type("canary")
    assert buffer.fills() == [] and "private key" in buffer.status()
    arguments = {"uri": buffer.uri, "range": {"start": end, "end": position(f"a\n{filler}{KEY}")}}
    command = {"command": "mezzo.rewrite", "arguments": [arguments]}
    assert not editor.request("workspace/executeCommand", command)["result"]["applied"]
    assert len(script.requests) == 1
    buffer.change(end, arguments["range"]["end"], "")
    assert buffer.fills() == ["x"]


def watched(text):
    documents = Documents(None)
    documents.put_text_document(types.TextDocumentItem("untitled:a", "python", 1, text))
    document, watcher = documents.find("untitled:a"), guard.Guard(documents)

    def holds_key(*edits):
        changes = [
            types.TextDocumentContentChangePartial(
                types.Range(types.Position(*start), types.Position(*end)), new
            )
            for start, end, new in edits
        ]
        for change in changes:
            document.apply_change(change)
        watcher.notice_changes(document, changes)
        return bool(watcher.reason_off(document, Settings()))

    holds_key()
    return document, holds_key


def test_watching_edits_agrees_with_reading_everything():
    rng, verdicts = random.Random(0), []
    filler = ("a = 1; " * 150 + "\n") * 20
    pieces = ["", "", "x", "\n", "\r", filler, KEY, f"\n{HEADER}\n", f"{BODY[0]}\n"]
    for _ in range(60):
        document, holds_key = watched(filler * 3)
        for _ in range(12):
            edits = []
            for _ in range(rng.randint(1, 3)):
                start = rng.randrange(120), rng.choice([0, 9, 2000])
                end = start[0] + rng.choice([0, 0, 1, 60]), start[1]
                edits.append((start, end, rng.choice(pieces)))
            verdicts.append(holds_key(*edits))
            assert verdicts[-1] == (find_private_key(document.text) is not None)
    assert 100 < sum(verdicts) < 620


@pytest.mark.parametrize("key", ["", KEY], ids=["clean", "key"])
def test_a_keystroke_does_not_search_a_large_document_again(monkeypatch, key):
    _, holds_key = watched("a = 1\n" * 200_000 + key)
    sizes = []
    monkeypatch.setattr(
        guard, "find_private_key", lambda text: sizes.append(len(text)) or find_private_key(text)
    )
    for line in range(1000, 1020):
        assert holds_key(((line, 0), (line, 0), "b\n")) == bool(key)
    assert len(sizes) == 20 and max(sizes) < 3 * KEY_REACH

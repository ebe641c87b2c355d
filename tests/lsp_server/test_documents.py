import os
import random
import re

import pytest
from harness import CODECS, position
from lsprotocol import types

from diffusion.api import WINDOW_CHARACTERS
from lsp_server import documents
from lsp_server.documents import Document, Documents

PIECES = [*"ab \té日🦊\n\n\r", "\r\n", "e\u0301", *"\x0b\x0c\x1c\x1d\x1e\x85\u2028\u2029\ufeff"]


def random_text(rng, most):
    return "".join(rng.choices(PIECES, k=rng.randrange(most)))


def random_offset(rng, text):
    """No position lies between a CR and its LF."""
    offset = rng.randint(0, len(text))
    return offset - (offset > 0 and text[offset - 1 : offset + 1] == "\r\n")


def edit(document, start, end, text):
    document.apply_change(types.TextDocumentContentChangePartial(types.Range(start, end), text))


@pytest.mark.parametrize("encoding", CODECS)
@pytest.mark.parametrize("seed", range(20))
def test_edits_match_a_plain_string(encoding, seed):
    rng = random.Random(seed)
    text = random_text(rng, 30)
    document = Document("file:///a", text, "", encoding)

    def at(offset):
        place = types.Position(**position(text[:offset], encoding))
        if re.match(r"[\r\n]|\Z", text[offset:]) and rng.random() < 0.3:
            place.character += rng.randrange(99)
            place.line += rng.randrange(3) if offset == len(text) else 0
        return place

    for _ in range(200):
        start, end = sorted(random_offset(rng, text) for _ in range(2))
        end = start if rng.random() < 0.5 else end
        inserted = random_text(rng, 6)
        edit(document, at(start), at(end), inserted)
        text = text[:start] + inserted + text[end:]
        offset = random_offset(rng, text)
        place = at(offset)
        assert (document.before(place), document.after(place)) == (text[:offset], text[offset:])
        assert document.clamp(place) == types.Position(**position(text[:offset], encoding))


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 3), ("utf-16", 2)])
def test_a_column_inside_a_character_falls_before_it(encoding, column):
    document = Document("file:///a", "a🦊b", "", encoding)
    assert document.before(types.Position(0, column)) == "a"


def test_windows_are_bounded():
    text = "x" * 50_000 + "\n" + "line\n" * 20_000
    document = Document("file:///a", text, "", "utf-16")
    for offset in (0, 30_000, 50_001, 100_001, len(text)):
        place = types.Position(**position(text[:offset]))
        assert document.before(place) == text[:offset][-WINDOW_CHARACTERS:]
        assert document.after(place) == text[offset:][:WINDOW_CHARACTERS]


@pytest.mark.parametrize("opened", ["123456789\n", "123456789\n" * 3])
def test_a_document_that_was_too_large_comes_back_with_its_text(monkeypatch, opened):
    monkeypatch.setattr(documents, "LARGEST_DOCUMENT", 10)
    document, start = Document("file:///a", opened, "", "utf-16"), types.Position(0, 0)
    edit(document, start, start, "🦊")
    assert document.too_large
    edit(document, types.Position(0, 4), types.Position(9, 0), "!")
    assert not document.too_large and document.text == "🦊12!"


def test_each_name_is_one_document_however_it_is_spelled():
    workspace = Documents(None)
    names = {"caf%E9": b"caf\xe9", "caf%E8": b"caf\xe8", "caf%25E9": b"caf%E9", "ab%3Ac": b"ab:c"}
    names |= {"caf%C3%A9": "café".encode(), "caf%EF%BF%BD": "caf\ufffd".encode()}
    for name in names:
        workspace.put_text_document(types.TextDocumentItem(f"file:///{name}", "python", 1, name))
    for name, path in names.items():
        document = workspace.find(f"file:///{name}")
        assert (document.text, os.fsencode(documents.path_of(document.uri))) == (name, b"/" + path)
    for name, other in [("ab%3Ac", "ab:c"), ("caf%E9", "caf%e9"), ("caf%C3%A9", "café")]:
        assert workspace.find(f"file:///{other}").text == name
    workspace.remove_text_document("file:///caf%e9")
    assert not workspace.find("file:///caf%E9") and workspace.find("file:///caf%E8")


def test_notebooks_with_such_names_keep_their_own_cells():
    workspace = Documents(None)
    for name in ("%E9", "%E8"):
        items = [types.TextDocumentItem(f"cell:/{name}#{n}", "python", 1, name) for n in "ab"]
        cells = [types.NotebookCell(types.NotebookCellKind.Code, item.uri) for item in items]
        notebook = types.NotebookDocument(f"file:///{name}", "jupyter", 1, cells)
        workspace.put_notebook_document(types.DidOpenNotebookDocumentParams(notebook, items))
    for name in ("%E9", "%E8"):
        [earlier], _ = workspace.cells_around(workspace.find(f"cell:/{name}#b"))
        assert earlier.text == name

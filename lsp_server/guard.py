"""Applying the protection policy to open documents, whose text changes with every keystroke."""

import os
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from lsprotocol import types

from diffusion.api import LARGEST_DOCUMENT
from diffusion.settings.private_keys import KEY_REACH, find_private_key
from diffusion.settings.settings import Settings
from lsp_server.documents import Document, Documents, path_of

Change = types.TextDocumentContentChangeEvent
_LAST_LINE = 2**31 - 1


class Guard:
    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._key_lines = WeakKeyDictionary[Document, int | None]()

    def reason_off(self, document: Document, settings: Settings) -> str | None:
        """Say why nothing of a document may go to the engine."""
        if settings.fault:
            return settings.fault
        if not settings.enabled:
            return "Mezzo is turned off by the setting enabled"
        uri, *cells = self._uris(document)
        # Under another scheme, a path may have anything between the root and the project's files.
        policy = settings.policy(self._documents.roots() if uri.startswith("file:") else ())
        for path in dict.fromkeys(map(_path, [uri, *cells])):
            if reason := policy.path_reason(path):
                return reason
        file = None if uri.startswith("untitled:") else _path(uri)
        if document.language == "dotenv" and (
            reason := policy.secret_reason(file, "dotenv files may hold secrets")
        ):
            return reason
        if not settings.allows(document.language):
            return f"the setting languages turns {document.language} off"
        if document.too_large:
            return f"it has more than {LARGEST_DOCUMENT:,} characters"
        if document not in self._key_lines:
            self._key_lines[document] = _key_line(document.text)
        return None if self._key_lines[document] is None else policy.key_reason(file)

    def notice_changes(self, document: Document | None, changes: Sequence[Change]) -> bool:
        """Look at what was just edited, and tell whether the document's status may have changed."""
        if document is None or document not in self._key_lines or not changes:
            return False
        known = self._key_lines.pop(document)
        if document.too_large:
            return True
        edits = [
            each for each in changes if isinstance(each, types.TextDocumentContentChangePartial)
        ]
        if len(edits) < len(changes):
            found = _key_line(document.text)
        elif known is None:
            found = _key_line_near(document, *_edited_lines(document, edits))
        elif (found := _key_line_near(document, known, known)) is None:
            found = _key_line(document.text)
        self._key_lines[document] = found
        return (known is None) != (found is None)

    def _uris(self, document: Document) -> list[str]:
        """Return the URI of a document's file and then, in a notebook, those of all its cells."""
        notebook = self._documents.get_notebook_document(cell_uri=document.uri)
        if not notebook:
            return [document.uri]
        cells = {document.uri, *(cell.document for cell in notebook.cells)}
        return [notebook.uri, *sorted({uri.partition("#")[0] for uri in cells})]


def _path(uri: str) -> str:
    """Return an absolute path for a URI of any scheme. Vim names an archive's files after `::`."""
    path = path_of(uri.replace("file://localhost/", "file:///"))
    return os.path.join(os.sep, path if uri.startswith("file:") else path.replace("::", "/"))


def _edited_lines(
    document: Document, edits: Sequence[types.TextDocumentContentChangePartial]
) -> tuple[int, int]:
    """Return lines that enclose all the edits, each of which may have moved the earlier ones."""
    added = sum(_count_line_ends(edit.text) for edit in edits)
    starts = [min(edit.range.start.line, edit.range.end.line) for edit in edits]
    # An edit that was placed past the end went to the end as it then was.
    end = document.clamp(types.Position(_LAST_LINE, 0)).line
    return max(0, min(*starts, end - added)), min(max(starts) + added, end)


def _key_line_near(document: Document, first: int, last: int) -> int | None:
    span = document.ordered(document.lines(first, last))
    before = document.before(span.start)[-KEY_REACH:]
    line = _key_line(before + document.within(span) + document.after(span.end)[:KEY_REACH])
    return None if line is None else max(0, span.start.line - _count_line_ends(before) + line)


def _key_line(text: str) -> int | None:
    start = find_private_key(text)
    return None if start is None else _count_line_ends(text[:start])


def _count_line_ends(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")

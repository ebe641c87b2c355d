"""The server's copy of open documents. Positions are converted here and nowhere else."""

import codecs
import io
import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from lsprotocol import types
from pygls.uris import to_fs_path

from diffusion.api import LARGEST_DOCUMENT, WINDOW_CHARACTERS
from diffusion.next_edit.history import History
from lsp_server.pygls_internals import BaseWorkspace, unquote_losslessly

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Document:
    """Text kept as lines with their ends. Only LF, CRLF and CR end a line, as in the protocol."""

    def __init__(self, uri: str, text: str, language: str, encoding: str) -> None:
        self.uri = uri
        self.language = language
        self.version: int | None = None
        self._codec, self._unit = _CODECS[encoding]
        self._set(text)
        self.history = History()

    @property
    def text(self) -> str:
        return "".join(self._lines)

    def apply_change(self, change: types.TextDocumentContentChangeEvent) -> None:
        if isinstance(change, types.TextDocumentContentChangeWholeDocument):
            old = self.bare_lines()
            self._set(change.text)
            self.history.note(0, old, self.bare_lines())
        else:
            start, end = sorted([self._locate(change.range.start), self._locate(change.range.end)])
            self._replace(start, end, change.text)

    def bare_lines(self) -> list[str]:
        return _bare(self._lines)

    def clamp(self, position: types.Position) -> types.Position:
        line, column = self._locate(position)
        return types.Position(line, self.width(self._lines[line][:column]))

    def ordered(self, span: types.Range) -> types.Range:
        return types.Range(*sorted([self.clamp(span.start), self.clamp(span.end)]))

    def lines(self, first: int, last: int) -> types.Range:
        """Return the range of whole lines, without the last one's end."""
        return types.Range(types.Position(first, 0), self.clamp(types.Position(last, 2**31 - 1)))

    def within(self, span: types.Range) -> str:
        (first, start), (last, end) = self._locate(span.start), self._locate(span.end)
        return "".join([*self._lines[first:last], self._lines[last][:end]])[start:]

    def offset(self, position: types.Position) -> int:
        """Count the characters before a position."""
        line, column = self._locate(position)
        return sum(map(len, self._lines[:line])) + column

    def advance(self, position: types.Position, text: str) -> types.Position:
        """Return the position at the end of a text that starts at this one."""
        *earlier, last = _split(text)
        column = 0 if earlier else position.character
        return types.Position(position.line + len(earlier), column + self.width(last))

    def width(self, text: str) -> int:
        """Measure text in the units of a position."""
        return len(text.encode(self._codec, "surrogatepass")) // self._unit

    def before(self, position: types.Position | None = None, size: int = WINDOW_CHARACTERS) -> str:
        """Return the window that ends at a position, or at the document's end."""
        line, column = self._locate(position or types.Position(len(self._lines), 0))
        first = self._lines[line][max(0, column - size) : column]
        earlier = (self._lines[index][-size:] for index in range(line - 1, -1, -1))
        return "".join(reversed(take_window(first, earlier, size)))[-size:]

    def after(self, position: types.Position | None = None, size: int = WINDOW_CHARACTERS) -> str:
        """Return the window that starts at a position, or at the document's start."""
        line, column = self._locate(position or types.Position(0, 0))
        first = self._lines[line][column : column + size]
        rest = range(line + 1, len(self._lines))
        later = (self._lines[index][:size] for index in rest)
        return "".join(take_window(first, later, size))[:size]

    def _set(self, text: str) -> None:
        self.size = len(text)
        self._lines = _split(text)

    @property
    def too_large(self) -> bool:
        """Such a document is still kept: the editor sends only changes, even when it shrinks."""
        return self.size > LARGEST_DOCUMENT

    def _replace(self, start: tuple[int, int], end: tuple[int, int], text: str) -> None:
        (first, start_column), (last, end_column) = start, end
        lines = self._lines
        edited = lines[first][:start_column] + text + lines[last][end_column:]
        if first and lines[first - 1].endswith("\r"):
            # An LF may have come to stand after this CR.
            first -= 1
            edited = lines[first] + edited
        self.size += len(edited) - sum(map(len, lines[first : last + 1]))
        replacement = _split(edited)
        replacement = replacement if last == len(lines) - 1 else replacement[:-1]
        self.history.note(first, _bare(lines[first : last + 1]), _bare(replacement))
        lines[first : last + 1] = replacement

    def _locate(self, position: types.Position) -> tuple[int, int]:
        """Return a line and a count of characters, clamped to the text and to a whole character."""
        if position.line >= len(self._lines):
            return len(self._lines) - 1, len(self._lines[-1])
        line = self._lines[position.line]
        start = line[: position.character].rstrip("\r\n")
        if start.isascii():
            return position.line, len(start)
        units = start.encode(self._codec, "surrogatepass")[: position.character * self._unit]
        decoder = codecs.getincrementaldecoder(self._codec)("surrogatepass")
        return position.line, len(decoder.decode(units))


class Documents(BaseWorkspace):
    """pygls's workspace, with our documents in it and nothing ever read from disk."""

    def find(self, uri: str) -> Document | None:
        document: Document | None = self.text_documents.get(unquote_losslessly(uri))
        return document

    def all(self) -> list[Document]:
        return list(self.text_documents.values())

    def roots(self) -> list[str]:
        uris = [self.root_uri, *(folder.uri for folder in self.folders.values())]
        return [path for uri in uris if uri and (path := _file_path(uri))]

    def cells_around(self, document: Document) -> tuple[list[Document], list[Document]]:
        """Return the code cells of a cell's notebook and language, outward from it each way."""
        notebook = self.get_notebook_document(cell_uri=document.uri)
        found = (self.find(cell.document) for cell in notebook.cells) if notebook else ()
        cells = [cell for cell in found if cell and cell.language == document.language]
        if document not in cells:
            return [], []
        index = cells.index(document)
        return cells[:index][::-1], cells[index + 1 :]

    def new_document(self, uri: str, text: str, language: str, version: int | None) -> Document:
        encoding = types.PositionEncodingKind(self.position_encoding).value
        document = Document(uri, text, language, encoding)
        document.version = version
        return document


def take_window(first: str, rest: Iterable[str], size: int = WINDOW_CHARACTERS) -> list[str]:
    """Take pieces until they fill a window."""
    pieces, taken = [first], len(first)
    for piece in rest:
        if taken >= size:
            break
        pieces.append(piece)
        taken += len(piece)
    return pieces


def path_of(uri: str) -> str:
    return _file_path(uri) or unquote_losslessly(urlsplit(uri).path)


def _file_path(uri: str) -> str | None:
    """Hide from pygls the escapes that it would spoil, and undo them afterwards."""
    path = to_fs_path(re.sub(r"%(?=25|[89a-fA-F])", "%25", uri))
    return path and unquote_losslessly(path)


def _split(text: str) -> list[str]:
    """Split into lines with their ends, the last of which has none and may be empty."""
    lines = io.StringIO(text, newline="").readlines()
    return lines if lines and not lines[-1].endswith(("\r", "\n")) else [*lines, ""]


def _bare(lines: list[str]) -> list[str]:
    return [line.rstrip("\r\n") for line in lines]

"""From a place in a document to its suggestions, with a model call only where needed."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from lsprotocol import types
from msgspec import structs

from diffusion.api import WINDOW_CHARACTERS, Reply, Request, Suggestion
from diffusion.settings.private_keys import find_private_key
from diffusion.text.brackets import CLOSERS, MOST_CLOSERS
from lsp_server.documents import Document, Documents, take_window


def surroundings(
    documents: Documents, document: Document, span: types.Range, inserted: str
) -> tuple[str, str]:
    """Return the text on each side of the cursor, once `inserted` has replaced the span."""
    earlier, later = (
        (cell for cell in cells if find_private_key(cell.text) is None)
        for cells in documents.cells_around(document)
    )
    before = take_window(
        document.before(span.start) + inserted, (cell.before() + "\n\n" for cell in earlier)
    )
    after = take_window(document.after(span.end), ("\n\n" + cell.after() for cell in later))
    prefix, suffix = "".join(reversed(before)), "".join(after)
    return _encodable(prefix[-WINDOW_CHARACTERS:]), _encodable(suffix[:WINDOW_CHARACTERS])


def _encodable(text: str) -> str:
    """Editors can hold half a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def snippet(start: str, suggestion: Suggestion) -> str | None:
    """Spell a suggestion that leaves the cursor before its end, after the text `start`."""
    if not suggestion.after_cursor:
        return None
    sides = start + suggestion.typed, suggestion.text[len(suggestion.typed) :]
    return "$0".join(re.sub(r"[$}\\]", r"\\\g<0>", side) for side in sides)


def reach(span: types.Range, suggestion: Suggestion) -> types.Range:
    """Extend a range over the closers that a suggestion replaces. Each is one unit wide."""
    end = types.Position(span.end.line, span.end.character + suggestion.replaces)
    return types.Range(span.start, end)


def _is_safe(suggestion: Suggestion, suffix: str) -> bool:
    """The engine may be on another machine, so what it would remove is checked here too."""
    replaced, text = suffix[: suggestion.replaces], iter(suggestion.text)
    fits = len(replaced) == suggestion.replaces and suggestion.after_cursor <= len(suggestion.text)
    return fits and all(closer in CLOSERS and closer in text for closer in replaced)


@dataclass(frozen=True)
class _Offer:
    uri: str
    request: Request
    suggestions: list[Suggestion]

    def remainders(self, uri: str, request: Request) -> list[Suggestion] | None:
        """Return what is left of the suggestions if the user has only typed along them."""
        old = self.request
        texts = {"prefix": old.prefix, "suffix": old.suffix}
        same = structs.replace(request, **texts, automatic=old.automatic) == old
        if uri != self.uri or not same or (old.automatic and not request.automatic):
            return None
        if (request.prefix, request.suffix) == (old.prefix, old.suffix):
            return self.suggestions
        remainders = (self._remainder(each, request) for each in self.suggestions)
        return [each for each in remainders if each and each.text] or None

    def _remainder(self, suggestion: Suggestion, request: Request) -> Suggestion | None:
        """Typing along may add closers after the cursor, or step over those that were there."""
        old, ending = self.request, "\r\n" if "\r\n" in request.prefix else "\n"
        for count in range(1, len(suggestion.typed)):
            typed = suggestion.text[:count].replace("\n", ending)
            if (
                request.prefix.endswith(typed)
                and request.prefix == ((old.prefix + typed)[-WINDOW_CHARACTERS:])
            ):
                break
        else:
            return None
        # The far end of a full window moves with each closer that is added.
        kept = old.suffix[suggestion.replaces :][: WINDOW_CHARACTERS // 2]
        for replaces in range(1 if request.plain else MOST_CLOSERS + 1):
            if request.suffix[replaces:][: WINDOW_CHARACTERS // 2] == kept:
                left = Suggestion(suggestion.text[count:], replaces, suggestion.after_cursor)
                return left.reduced(request.suffix) if _is_safe(left, request.suffix) else None
        return None


class Suggester:
    def __init__(self) -> None:
        self._offer: _Offer | None = None
        self._pending: tuple[str, asyncio.Task[object]] | None = None

    def supersede(self, uri: str | None = None) -> None:
        """Cancel the request under way, in one document or in any. Its reply is an error."""
        if self._pending and uri in (None, self._pending[0]):
            self._pending[1].cancel()
            self._pending = None

    async def settled(self) -> None:
        """Wait for the request under way, as ghost text comes before any other work."""
        if self._pending:
            await asyncio.wait([self._pending[1]])

    def forget(self, uri: str | None = None) -> None:
        self.supersede(uri)
        if self._offer and uri in (None, self._offer.uri):
            self._offer = None

    async def suggest(
        self, uri: str, request: Request, ask: Callable[[Request], Awaitable[Reply | None]]
    ) -> list[Suggestion]:
        if self._offer and (left := self._offer.remainders(uri, request)) is not None:
            return left
        self._offer = None
        task = asyncio.current_task()
        assert task is not None
        self._pending = uri, task
        reply = await ask(request)
        if reply is None:
            return []
        suggestions = [each for each in reply.suggestions if _is_safe(each, request.suffix)]
        self._offer = _Offer(uri, request, suggestions)
        return suggestions

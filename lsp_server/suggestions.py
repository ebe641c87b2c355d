"""From a place in a document to the fills to offer there, with a model call only where needed."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from lsprotocol import types
from msgspec import structs

from diffusion.api import WINDOW_CHARACTERS, Reply, Request
from diffusion.protection import find_private_key
from lsp_server.documents import Document, Documents, take_window

MOST_ALTERNATIVES = 5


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


@dataclass(frozen=True)
class _Offer:
    uri: str
    request: Request
    fills: list[str]

    def remainders(self, uri: str, request: Request) -> list[str] | None:
        """Return what is left of the fills if the user has only typed along them, else None."""
        old = self.request
        same = structs.replace(request, prefix=old.prefix, automatic=old.automatic) == old
        if uri != self.uri or not same or (old.automatic and not request.automatic):
            return None
        if request.prefix == old.prefix:
            return self.fills
        ending = "\r\n" if "\r\n" in request.prefix else "\n"
        left = []
        for fill in self.fills:
            for count in range(1, len(fill)):
                typed = fill[:count].replace("\n", ending)
                if (
                    request.prefix.endswith(typed)
                    and request.prefix == ((old.prefix + typed)[-WINDOW_CHARACTERS:])
                ):
                    left.append(fill[count:])
                    break
        return left or None


class Suggester:
    def __init__(self) -> None:
        self._offer: _Offer | None = None
        self._pending: tuple[str, asyncio.Task[object]] | None = None

    def supersede(self, uri: str | None = None) -> None:
        """Cancel the request under way, in one document or in any. Its reply is an error."""
        if self._pending and uri in (None, self._pending[0]):
            self._pending[1].cancel()
            self._pending = None

    def forget(self) -> None:
        self.supersede()
        self._offer = None

    async def suggest(
        self, uri: str, request: Request, ask: Callable[[Request], Awaitable[Reply | None]]
    ) -> list[str]:
        if self._offer and (left := self._offer.remainders(uri, request)) is not None:
            return left
        self._offer = None
        task = asyncio.current_task()
        assert task is not None
        self._pending = uri, task
        reply = await ask(request)
        if reply is None:
            return []
        others = [] if request.automatic else reply.candidates[1:]
        fills = [reply.fill, *(other.text for other in others if not other.adds_syntax_error)]
        # If the best fill is none at all, the others are not alternatives to anything.
        fills = [fill for fill in fills if fill][:MOST_ALTERNATIVES] if reply.fill else []
        self._offer = _Offer(uri, request, fills)
        return fills

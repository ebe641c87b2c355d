"""An editor without a screen, which talks to a real `mezzo lsp` over stdio."""

import asyncio
import logging
import os
import re
import sys
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.client import LanguageClient

from diffusion import __version__
from diffusion.errors import MezzoError
from diffusion.evaluation.typist import Completion, Line
from lsp_server.server import INDEXING

PATIENCE_SECONDS = 600
POLL_SECONDS = 0.05

_CAPABILITIES = types.ClientCapabilities(
    # With this encoding, a position counts characters as Python does.
    general=types.GeneralClientCapabilities(position_encodings=[types.PositionEncodingKind.Utf32]),
    text_document=types.TextDocumentClientCapabilities(
        inline_completion=types.InlineCompletionClientCapabilities()
    ),
    window=types.WindowClientCapabilities(work_done_progress=True),
)
_SNIPPET = re.compile(r"((?:\\.|[^$\\])*)(?:\$0((?:\\.|[^$\\])*))?", re.DOTALL)
_ENDED = "the language server ended; run `mezzo doctor`"


@asynccontextmanager
async def start(
    workspace: Path, state: Path, flags: Sequence[str], options: Mapping[str, object]
) -> AsyncIterator["Editor"]:
    """Run a server that looks for its engine in the folder `state`, or starts one there."""
    # pygls's records can hold whole messages.
    logging.getLogger("pygls").setLevel(logging.CRITICAL + 1)
    client = LanguageClient("mezzo eval", __version__)
    editor = Editor(client)
    # With -P, no file of the working folder can be imported as a module.
    command = [sys.executable, "-P", "-m", "mezzo", "lsp", *flags]
    await client.start_io(*command, env=os.environ | {"MEZZO_STATE": str(state)})
    try:
        params = types.InitializeParams(
            _CAPABILITIES, os.getpid(), root_uri=workspace.as_uri(), initialization_options=options
        )
        await editor.request(types.INITIALIZE, params)
        client.initialized(types.InitializedParams())
        yield editor
    finally:
        if not client.stopped:
            client.exit(None)
        await client.stop()  # type: ignore[no-untyped-call]


class Editor:
    """It has one document open at a time, and edits one line of it."""

    def __init__(self, client: LanguageClient) -> None:
        self._client = client
        self._uri, self._version, self._row, self._line = "", 0, 0, Line("")
        self._working: set[types.ProgressToken] = set()

        @client.feature(types.WINDOW_WORK_DONE_PROGRESS_CREATE)
        def accept(params: types.WorkDoneProgressCreateParams) -> None:
            pass

        @client.feature(types.PROGRESS)
        def follow(params: types.ProgressParams) -> None:
            if params.value and params.value["kind"] == "end":
                self._working.discard(params.token)
            else:
                self._working.add(params.token)

    def open(self, uri: str, language: str, above: str, line: Line, below: str) -> None:
        self._check_running()
        if self._uri:
            closed = types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(self._uri))
            self._client.text_document_did_close(closed)
        self._uri, self._version, self._row, self._line = uri, 1, above.count("\n"), line
        item = types.TextDocumentItem(uri, language, 1, above + "".join(line) + below)
        self._client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    async def settle(self) -> None:
        """Wait for the engine to load, and for any other work that the server shows as progress."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while _is_busy(status := await self._status()) or self._working:
            if time.monotonic() > deadline:
                raise MezzoError(f"the server did not become ready: {status.detail}")
            await asyncio.sleep(POLL_SECONDS)

    async def suggest(self, line: Line) -> tuple[Completion | None, float]:
        """Send the edit that makes this line. Return the first offer, and the time that it took."""
        started = time.perf_counter()
        self._change(line)
        params = types.InlineCompletionParams(
            types.InlineCompletionContext(types.InlineCompletionTriggerKind.Automatic),
            types.TextDocumentIdentifier(self._uri),
            types.Position(self._row, len(line.before)),
        )
        reply = await self.request(types.TEXT_DOCUMENT_INLINE_COMPLETION, params)
        seconds = time.perf_counter() - started
        if reply.items:
            return completion(reply.items[0], params.position), seconds
        # The server also answers with nothing when its engine fails, or is not there.
        await self.ready()
        return None, seconds

    async def ready(self) -> str:
        """Return the server's words for its engine, or raise its reason for having none."""
        status = await self._status()
        if status.state != "ready":
            waiting = status.state in ("idle", "loading")
            raise MezzoError("the engine stopped during the run" if waiting else status.detail)
        return str(status.detail)

    async def request(self, method: str, params: object) -> Any:
        self._check_running()
        try:
            reply = self._client.protocol.send_request_async(method, params)
            return await asyncio.wait_for(reply, PATIENCE_SECONDS)
        except JsonRpcException as error:
            raise MezzoError(f"the language server refused a request: {error.message}") from None
        except TimeoutError:
            raise MezzoError(f"the server gave no answer in {PATIENCE_SECONDS} s") from None
        except RuntimeError:
            raise MezzoError(_ENDED) from None

    def _check_running(self) -> None:
        if self._client.stopped:
            raise MezzoError(_ENDED)

    async def _status(self) -> Any:
        return await self.request("mezzo/status", {"uri": self._uri})

    def _change(self, line: Line) -> None:
        old, new, start = "".join(self._line), "".join(line), len(self._line.before)
        kept = len(self._line.after) if new.endswith(self._line.after, start) else 0
        self._line = line
        if old == new:
            return
        ends = (types.Position(self._row, column) for column in (start, len(old) - kept))
        change = types.TextDocumentContentChangePartial(
            types.Range(*ends), new[start : len(new) - kept]
        )
        self._version += 1
        document = types.VersionedTextDocumentIdentifier(self._version, self._uri)
        self._client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))


def _is_busy(status: Any) -> bool:
    return status.state in ("idle", "loading") or status.detail.endswith(INDEXING)


def completion(item: types.InlineCompletionItem, cursor: types.Position) -> Completion:
    span, text = item.range or types.Range(cursor, cursor), item.insert_text
    if not span.start.line == span.end.line == cursor.line:
        raise MezzoError("the server offered to replace another line, which editors do not show")
    if isinstance(text, str):
        return Completion(span.start.character, span.end.character, text)
    if not (snippet := _SNIPPET.fullmatch(text.value)):
        raise MezzoError("the server offered a snippet with more in it than a cursor")
    sides = (re.sub(r"\\([$}\\])", r"\1", side) for side in snippet.groups(""))
    return Completion(span.start.character, span.end.character, *sides)

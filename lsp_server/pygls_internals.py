"""Every use of an interface that pygls does not publish. Check this file when pygls is upgraded."""

import asyncio
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from typing import Any, BinaryIO, TypeVar
from urllib.parse import unquote

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInternalError
from pygls.io_ import StdinAsyncReader, StdoutWriter, run_async
from pygls.protocol import LanguageServerProtocol
from pygls.protocol.json_rpc import MsgId
from pygls.workspace import Workspace, workspace

from diffusion.errors import describe, log

AnyWorkspace = TypeVar("AnyWorkspace", bound=Workspace)

# pygls keys documents, cells, notebooks and folders by their unquoted URIs, in which all bytes that
# are not UTF-8 look alike. It has no hook for another key, so its function is replaced.
unquote_losslessly = partial(unquote, errors="surrogateescape")
vars(workspace)["unquote"] = unquote_losslessly


class BaseProtocol(LanguageServerProtocol):
    """pygls's protocol, with public names for the parts of it that Mezzo has to reach."""

    async def serve(
        self, source: BinaryIO, sink: BinaryIO, on_unreadable: Callable[[bytes, Exception], None]
    ) -> None:
        """Handle messages until the source ends."""
        self.set_writer(StdoutWriter(sink))
        reader = _Reader(source)
        await run_async(
            threading.Event(),
            reader,
            self,
            None,
            lambda fault, _: on_unreadable(reader.body, fault),
        )

    @property
    def is_initialized(self) -> bool:
        return self._workspace is not None

    @property
    def is_shut_down(self) -> bool:
        return self._shutdown

    def replace_workspace(self, kind: type[AnyWorkspace]) -> AnyWorkspace:
        stock = self.workspace
        folders = list(stock.folders.values())
        self._workspace = replacement = kind(
            stock.root_uri, workspace_folders=folders, position_encoding=stock.position_encoding
        )
        return replacement

    def take_over_commands(self, names: Iterable[str], handler: Callable[..., object]) -> None:
        """Announce commands, and run them as a request. A cancel would not reach pygls's own."""
        del self.fm.builtin_features[types.WORKSPACE_EXECUTE_COMMAND]
        self.fm.feature(types.WORKSPACE_EXECUTE_COMMAND)(partial(handler))
        self.fm.commands.update(dict.fromkeys(names, handler))

    def refuse(self, id_: Any, error: JsonRpcException) -> None:
        """Answer a request of the editor's with an error."""
        id_ = id_ if isinstance(id_, str | int | float) else None
        body = {"code": error.code, "message": error.message}
        self._send_data({"jsonrpc": self.VERSION, "id": id_, "error": body})

    def fail_own_request(self, id_: MsgId, error: JsonRpcException) -> None:
        self._handle_response(id_, None, error.to_response_error())

    def report(self, error: Exception) -> None:
        """An editor that has gone away, or that sent what was refused, is no fault of ours."""
        if not isinstance(error, JsonRpcException | ConnectionError):
            log(error)

    def _execute_handler(self, msg_id: MsgId, *args: Any, **kwargs: Any) -> None:
        """Forget each handler's future when it ends. pygls keeps those of notifications."""
        super()._execute_handler(msg_id, *args, **kwargs)
        if future := self._request_futures.get(msg_id):
            future.add_done_callback(lambda _: self._request_futures.pop(msg_id, None))

    def _check_handler_result(self, future: "Future[Any] | asyncio.Future[Any]") -> None:
        if not future.cancelled() and isinstance(error := future.exception(), Exception):
            self.report(error)

    def _send_handler_result(self, future: Future[Any], *, msg_id: MsgId) -> None:
        """pygls would send an error's own message, which may quote source code."""
        error = None if future.cancelled() else future.exception()
        if error is None or isinstance(error, JsonRpcException):
            super()._send_handler_result(future, msg_id=msg_id)
        else:
            self.refuse(msg_id, JsonRpcInternalError(describe(error)))


class BaseWorkspace(Workspace):
    """pygls's workspace, for a subclass that has its own kind of document."""

    def new_document(self, uri: str, text: str, language: str, version: int | None) -> Any:
        raise NotImplementedError

    def _create_text_document(
        self,
        doc_uri: str,
        source: str | None = None,
        version: int | None = None,
        language_id: str | None = None,
    ) -> Any:
        language = getattr(language_id, "value", language_id) or ""
        return self.new_document(doc_uri, source or "", language, version)


class _Reader(StdinAsyncReader):
    """pygls does not say which message it could not read, so the latest one is kept."""

    body = b""

    async def readexactly(self, n: int) -> bytes:
        self.body = await super().readexactly(n)
        return self.body

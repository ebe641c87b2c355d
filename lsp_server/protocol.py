"""pygls's protocol, mended so that every request gets a reply and no record holds source code."""

import asyncio
import json
import re
from concurrent.futures import Future
from typing import Any

from lsprotocol import types
from pygls.exceptions import (
    JsonRpcException,
    JsonRpcInternalError,
    JsonRpcInvalidParams,
    JsonRpcInvalidRequest,
    JsonRpcParseError,
    JsonRpcServerNotInitialized,
)
from pygls.protocol import LanguageServerProtocol
from pygls.protocol.json_rpc import JsonRPCNotification, MsgId

from diffusion.errors import describe, log
from lsp_server.documents import Documents

_IGNORED = JsonRPCNotification(method="$/ignored", jsonrpc="2.0", params=None)
_STRING_OR_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([\[{]+)|([\]}]+)')


class Protocol(LanguageServerProtocol):
    def use_documents(self) -> Documents:
        stock = self.workspace
        folders = list(stock.folders.values())
        self._workspace = Documents(
            stock.root_uri, workspace_folders=folders, position_encoding=stock.position_encoding
        )
        return self._workspace

    def structure_message(self, data: dict[str, Any]) -> Any:
        try:
            return super().structure_message(data)
        except JsonRpcException:
            self._reject(data, "is malformed")
            return _IGNORED

    def reject_unreadable(self, body: bytes, error: Exception) -> None:
        """Answer a message that pygls gave up on, under its own id if that can be found."""
        if not isinstance(error, RecursionError | ValueError):
            self.report(error)
        elif (fields := _outermost_fields(body)) is None:
            self._refuse(None, JsonRpcParseError("the message is not JSON"))
        else:
            deep = isinstance(error, RecursionError)
            self._reject(fields, "is nested too deeply" if deep else "is malformed")

    def _reject(self, fields: dict[str, Any], fault: str) -> None:
        if "id" in fields and "method" in fields:
            self._refuse(fields["id"], JsonRpcInvalidParams(f"the request {fault}"))
        elif isinstance(fields.get("id"), str | int):
            failure = JsonRpcInvalidParams(f"the reply {fault}").to_response_error()
            self._handle_response(fields["id"], None, failure)

    def handle_message(self, message: Any) -> None:
        if getattr(message, "jsonrpc", None) != self.VERSION:
            id_ = message.get("id") if isinstance(message, dict) else getattr(message, "id", None)
            self._refuse(id_, JsonRpcInvalidRequest("this is not a JSON-RPC 2.0 message"))
            return
        method = getattr(message, "method", None)
        started = self._workspace is not None
        refusal: JsonRpcException
        if self._shutdown and method != types.EXIT:
            refusal = JsonRpcInvalidRequest("the server has been shut down")
        elif not started and method not in (types.INITIALIZE, types.EXIT):
            refusal = JsonRpcServerNotInitialized("send initialize first")
        elif started and method == types.INITIALIZE:
            refusal = JsonRpcInvalidRequest("the server is already initialized")
        else:
            super().handle_message(message)
            return
        if method and hasattr(message, "id"):
            self._refuse(message.id, refusal)

    def report(self, error: Exception) -> None:
        """An editor that has gone away, or that sent what was refused, is no fault of ours."""
        if not isinstance(error, JsonRpcException | ConnectionError):
            log(error)

    def _refuse(self, id_: Any, error: JsonRpcException) -> None:
        id_ = id_ if isinstance(id_, str | int | float) else None
        body = {"code": error.code, "message": error.message}
        self._send_data({"jsonrpc": self.VERSION, "id": id_, "error": body})

    def _execute_handler(self, msg_id: MsgId, *args: Any, **kwargs: Any) -> None:
        """Forget each handler's future when it ends. pygls keeps those of notifications."""
        super()._execute_handler(msg_id, *args, **kwargs)
        if future := self._request_futures.get(msg_id):
            future.add_done_callback(lambda _: self._request_futures.pop(msg_id, None))

    def _check_handler_result(self, future: "Future[Any] | asyncio.Future[Any]") -> None:
        if not future.cancelled() and isinstance(error := future.exception(), Exception):
            self.report(error)

    def _send_handler_result(self, future: Future[Any], *, msg_id: MsgId) -> None:
        error = None if future.cancelled() else future.exception()
        if error is None or isinstance(error, JsonRpcException):
            super()._send_handler_result(future, msg_id=msg_id)
        else:
            self._refuse(msg_id, JsonRpcInternalError(describe(error)))


def _outermost_fields(body: bytes) -> dict[str, Any] | None:
    """Read a JSON object without recursion, with null for each object or array inside it."""
    kept, depth, start = [], 0, 0
    for found in _STRING_OR_BRACKETS.finditer(body):
        before, depth = depth, depth + len(found[1] or b"") - len(found[2] or b"")
        if before < 2 <= depth:
            kept.append(body[start : found.start() + 1 - before] + b"null")
        elif depth < 2 <= before:
            start = found.start() + before - 1
    try:
        fields = json.loads(b"".join(kept) + body[start:]) if depth == 0 else None
    except (ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) else None

"""pygls's protocol, mended so that every request gets a reply, however malformed it is."""

import json
import re
from typing import Any

from lsprotocol import types
from pygls.exceptions import (
    JsonRpcException,
    JsonRpcInvalidParams,
    JsonRpcInvalidRequest,
    JsonRpcParseError,
    JsonRpcServerNotInitialized,
)
from pygls.protocol import JsonRPCNotification

from lsp_server.pygls_internals import BaseProtocol

_IGNORED = JsonRPCNotification(method="$/ignored", jsonrpc="2.0", params=None)
_STRING_OR_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([\[{]+)|([\]}]+)')


class Protocol(BaseProtocol):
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
            self.refuse(None, JsonRpcParseError("the message is not JSON"))
        else:
            deep = isinstance(error, RecursionError)
            self._reject(fields, "is nested too deeply" if deep else "is malformed")

    def _reject(self, fields: dict[str, Any], fault: str) -> None:
        if "id" in fields and "method" in fields:
            self.refuse(fields["id"], JsonRpcInvalidParams(f"the request {fault}"))
        elif isinstance(fields.get("id"), str | int):
            self.fail_own_request(fields["id"], JsonRpcInvalidParams(f"the reply {fault}"))

    def handle_message(self, message: Any) -> None:
        if getattr(message, "jsonrpc", None) != self.VERSION:
            id_ = message.get("id") if isinstance(message, dict) else getattr(message, "id", None)
            self.refuse(id_, JsonRpcInvalidRequest("this is not a JSON-RPC 2.0 message"))
            return
        method = getattr(message, "method", None)
        refusal: JsonRpcException
        if self.is_shut_down and method != types.EXIT:
            refusal = JsonRpcInvalidRequest("the server has been shut down")
        elif not self.is_initialized and method not in (types.INITIALIZE, types.EXIT):
            refusal = JsonRpcServerNotInitialized("send initialize first")
        elif self.is_initialized and method == types.INITIALIZE:
            refusal = JsonRpcInvalidRequest("the server is already initialized")
        else:
            super().handle_message(message)
            return
        if method and hasattr(message, "id"):
            self.refuse(message.id, refusal)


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

"""What the server tells and asks the person at the editor."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from lsprotocol import types
from pygls.capabilities import get_capability
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer


class Editor:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server

    def tell(self, message: str, kind: types.MessageType = types.MessageType.Warning) -> None:
        self._server.window_show_message(types.ShowMessageParams(kind, f"Mezzo: {message}"))

    def supports(self, capability: str) -> bool:
        return get_capability(self._server.client_capabilities, capability) not in (None, False)

    async def workspace_settings(self) -> object:
        params = types.ConfigurationParams([types.ConfigurationItem(section="mezzo")])
        answers = await self._server.workspace_configuration_async(params)
        return answers[0] if answers else None

    @property
    def has_plugin(self) -> bool:
        experimental = self._server.client_capabilities.experimental
        return isinstance(experimental, dict) and bool(experimental.get("mezzoStatus"))

    def status_changed(self) -> None:
        if self.has_plugin:
            self._server.protocol.notify("mezzo/statusChanged", {})

    @property
    def can_ask(self) -> bool:
        return self.supports("window.show_message")

    async def agrees(self, question: str, action: str) -> bool:
        actions = [types.MessageActionItem(action), types.MessageActionItem("Not now")]
        params = types.ShowMessageRequestParams(types.MessageType.Info, question, actions)
        try:
            answer = await self._server.window_show_message_request_async(params)
        except JsonRpcException:
            return False
        return answer is not None and answer.title == action

    async def apply(
        self, label: str, uri: str, version: int | None, edits: Sequence[types.TextEdit]
    ) -> bool:
        document = types.OptionalVersionedTextDocumentIdentifier(uri, version)
        edit = types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(document, edits)])
        params = types.ApplyWorkspaceEditParams(edit, label)
        try:
            return (await self._server.workspace_apply_edit_async(params)).applied
        except JsonRpcException:
            return False

    @asynccontextmanager
    async def progress(
        self, message: str, cancellable: bool = False
    ) -> AsyncIterator[Callable[[int], None]]:
        """Show progress if the editor can, and yield a function that takes a percentage.

        If it is cancellable, the user's cancel goes to the task that entered here.
        """
        token, bars = uuid.uuid4().hex, self._server.work_done_progress
        shown, task = False, asyncio.current_task()

        async def begin() -> None:
            nonlocal shown
            with suppress(JsonRpcException):
                await bars.create_async(token)
                if cancellable and task:
                    bars.tokens[token].add_done_callback(lambda _: task.cancel())
                bars.begin(
                    token,
                    types.WorkDoneProgressBegin(
                        title="Mezzo", message=message, cancellable=cancellable, percentage=0
                    ),
                )
                shown = True

        def report(percentage: int) -> None:
            if shown:
                bars.report(
                    token, types.WorkDoneProgressReport(message=message, percentage=percentage)
                )

        able = self.supports("window.work_done_progress")
        # The work does not wait for the editor to accept the token.
        beginning = asyncio.create_task(begin()) if able else None
        try:
            yield report
        finally:
            if beginning:
                beginning.cancel()
            if shown:
                shown = False
                bars.end(token, types.WorkDoneProgressEnd())

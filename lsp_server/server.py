"""The language server: which handler takes which message, and the handlers that are short."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from diffusion import __version__
from diffusion.errors import MezzoError
from lsp_server import actions, next_edits, stdio
from lsp_server.completion import Completer
from lsp_server.configuration import Configuration
from lsp_server.documents import Documents
from lsp_server.editor import Editor
from lsp_server.protocol import Protocol
from lsp_server.state import State

INDEXING = "; indexing the project"
_NOTEBOOKS = types.NotebookDocumentSyncOptions([types.NotebookDocumentFilterWithNotebook("*")])


class Server(LanguageServer):
    protocol: Protocol

    def __init__(self, flags: Mapping[str, Any]) -> None:
        super().__init__(
            "mezzo", __version__, notebook_document_sync=_NOTEBOOKS, protocol_cls=Protocol
        )
        self._on(types.INITIALIZE, partial(self._initialize, flags))

    def _initialize(self, flags: Mapping[str, Any], params: types.InitializeParams) -> None:
        """Add the other handlers. pygls derives the capabilities from them when this returns."""
        stdio.end_with(params.process_id)
        documents, editor = self.protocol.replace_workspace(Documents), Editor(self)
        configuration = Configuration(flags, params.initialization_options, editor)
        self._state = State(documents, editor, configuration)
        self._reviser = actions.Reviser(self._state)
        self._next_edits = next_edits.NextEdits(self._state)
        completer = Completer(self._state, params.client_info, self._next_edits.make_way)

        self._on(types.INITIALIZED, lambda _: configuration.pull())
        self._on(types.WORKSPACE_DID_CHANGE_CONFIGURATION, configuration.did_change)
        self._on(types.TEXT_DOCUMENT_DID_OPEN, self._did_open)
        self._on(types.TEXT_DOCUMENT_DID_CHANGE, self._did_change)
        self._on(types.TEXT_DOCUMENT_DID_CLOSE, self._did_close)
        self._on(types.NOTEBOOK_DOCUMENT_DID_OPEN, self._did_open_notebook)
        self._on(types.NOTEBOOK_DOCUMENT_DID_CHANGE, self._did_change_notebook)
        self._on(
            types.TEXT_DOCUMENT_INLINE_COMPLETION, completer.inline, types.InlineCompletionOptions()
        )
        if not editor.supports("text_document.inline_completion"):
            self._on(types.TEXT_DOCUMENT_COMPLETION, completer.menu)
        self._on(
            types.TEXT_DOCUMENT_CODE_ACTION, self._actions, types.CodeActionOptions(actions.KINDS)
        )
        self.protocol.take_over_commands([*actions.COMMANDS, next_edits.ACCEPTED], self._execute)
        self._on(next_edits.METHOD, self._next_edits.request)
        self._on(next_edits.DISMISS, self._next_edits.dismiss)
        self._on("mezzo/status", self._status)

    def _on(self, method: str, handler: Any, options: object = None) -> None:
        # pygls sets attributes on a handler, which a bound method does not allow.
        self.feature(method, options)(partial(handler))

    def report_server_error(self, error: Exception, source: object) -> None:
        self.protocol.report(error)

    async def _did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        await self._start_engine_for(params.text_document.uri)

    async def _did_open_notebook(self, params: types.DidOpenNotebookDocumentParams) -> None:
        for cell in params.cell_text_documents:
            await self._start_engine_for(cell.uri)

    async def _start_engine_for(self, uri: str) -> None:
        document, reason = await self._state.look_up(uri)
        if document and not reason and not self._state.settings.manual_only:
            self._state.engine().start()
            self._state.projects.prepare(document, self._state.settings)
        self._state.projects.touch(document)

    def _did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        self._stop_work_on(params.text_document.uri)
        self._notice_changes(params.text_document.uri, params.content_changes)
        self._state.projects.touch(self._state.documents.find(params.text_document.uri))

    def _did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        self._stop_work_on(params.text_document.uri)
        self._state.suggester.forget(params.text_document.uri)

    def _did_change_notebook(self, params: types.DidChangeNotebookDocumentParams) -> None:
        cells = params.change.cells
        if cells and (cells.text_content or cells.structure):
            self._state.suggester.supersede()
            for cell in cells.text_content or ():
                self._notice_changes(cell.document.uri, cell.changes)

    def _stop_work_on(self, uri: str) -> None:
        self._state.suggester.supersede(uri)
        self._reviser.notice_changes(self._state.documents.find(uri))

    def _notice_changes(
        self, uri: str, changes: Sequence[types.TextDocumentContentChangeEvent]
    ) -> None:
        document = self._state.documents.find(uri)
        self._next_edits.notice_change(document)
        if document and self._state.guard.notice_changes(document, changes):
            # Its earlier lines may be a key's.
            document.history.changes.clear()
            self._state.editor.status_changed()

    async def _actions(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        document, reason = await self._state.look_up(params.text_document.uri)
        if not document or reason:
            return []
        offered = actions.offer(document, params)
        asked = params.context.trigger_kind != types.CodeActionTriggerKind.Automatic
        if asked and not params.context.only and not self._state.editor.has_plugin:
            return await self._next_edits.action(document, params.range.start) + offered
        return offered

    async def _execute(self, params: types.ExecuteCommandParams) -> dict[str, Any]:
        if params.command == next_edits.ACCEPTED:
            self._next_edits.accepted()
            return {}
        action, arguments = actions.parse(params)
        try:
            document, reason = await self._state.begin_request(arguments.uri)
            if reason or not document:
                raise MezzoError(f"off in this file: {reason or 'it is not open'}")
            return await self._reviser.run(action, arguments, document)
        except MezzoError as error:
            self._state.editor.tell(str(error))
            return {"applied": False, "message": str(error)}

    async def _status(self, params: Any) -> dict[str, str]:
        """Explain, for the document with this `uri`, what Mezzo is doing or why it is silent."""
        _, reason = await self._state.look_up(getattr(params, "uri", ""))
        settings = self._state.settings
        if settings.fault:
            return {"state": "error", "detail": settings.fault}
        if reason:
            return {"state": "off", "detail": f"off in this file: {reason}"}
        state, detail = self._state.engine().status
        if settings.manual_only and state in ("idle", "ready"):
            detail += "; suggests only when asked"
        if self._state.projects.indexing:
            detail += INDEXING
        return {"state": state, "detail": detail}

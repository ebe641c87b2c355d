"""The language server's handlers."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from lsprotocol import types
from pygls.capabilities import get_capability
from pygls.exceptions import JsonRpcContentModified, JsonRpcException
from pygls.lsp.server import LanguageServer

from diffusion import __version__
from diffusion.api import Request, Suggestion
from diffusion.errors import MezzoError
from diffusion.settings.settings import Settings
from lsp_server import actions, stdio
from lsp_server.configuration import Configuration
from lsp_server.documents import Document, Documents
from lsp_server.editor import Editor
from lsp_server.guard import Guard
from lsp_server.protocol import Protocol
from lsp_server.suggestions import Suggester, reach, snippet, surroundings

if TYPE_CHECKING:
    from lsp_server.connection import EngineConnection

_NOTEBOOKS = types.NotebookDocumentSyncOptions([types.NotebookDocumentFilterWithNotebook("*")])


class Server(LanguageServer):
    protocol: Protocol
    _documents: Documents
    _guard: Guard
    _reviser: actions.Reviser

    def __init__(self, flags: Mapping[str, Any]) -> None:
        super().__init__(
            "mezzo", __version__, notebook_document_sync=_NOTEBOOKS, protocol_cls=Protocol
        )
        self._editor = Editor(self)
        self._configuration = Configuration(flags, self._editor)
        self._pulling: asyncio.Task[None] | None = None
        self._configuring: asyncio.Task[None] | None = None
        self._settings = Settings()
        self._suggester = Suggester()
        self._connection: EngineConnection | None = None
        self._has_ghost_text = self._only_inserts = False

        self._on(types.INITIALIZE, self._initialize)
        self._on(types.INITIALIZED, self._pull_settings)
        self._on(types.WORKSPACE_DID_CHANGE_CONFIGURATION, self._configure)
        self._on(types.TEXT_DOCUMENT_DID_OPEN, self._open)
        self._on(types.NOTEBOOK_DOCUMENT_DID_OPEN, self._open_notebook)
        self._on(types.TEXT_DOCUMENT_DID_CHANGE, self._change)
        self._on(types.TEXT_DOCUMENT_DID_CLOSE, self._change)
        self._on(types.NOTEBOOK_DOCUMENT_DID_CHANGE, self._change_notebook)
        self._on(
            types.TEXT_DOCUMENT_INLINE_COMPLETION, self._inline, types.InlineCompletionOptions()
        )
        self._on("mezzo/status", self._status)
        self._on(
            types.TEXT_DOCUMENT_CODE_ACTION, self._actions, types.CodeActionOptions(actions.KINDS)
        )
        # A cancel does not reach a command that pygls runs itself.
        del self.protocol.fm.builtin_features[types.WORKSPACE_EXECUTE_COMMAND]
        self._on(types.WORKSPACE_EXECUTE_COMMAND, self._execute)
        self.protocol.fm.commands.update(dict.fromkeys(actions.COMMANDS, self._execute))

    def report_server_error(self, error: Exception, source: object) -> None:
        self.protocol.report(error)

    def _on(self, method: str, handler: Any, options: object = None) -> None:
        # pygls sets attributes on a handler, which a bound method does not allow.
        self.feature(method, options)(partial(handler))

    def _initialize(self, params: types.InitializeParams) -> None:
        self._documents = self.protocol.use_documents()
        self._guard = Guard(self._documents)
        self._reviser = actions.Reviser(self._documents, self._editor)
        self._configuration.set_options(params.initialization_options)
        stdio.end_with(params.process_id)
        # Neovim's built-in client ignores a snippet's range, and would double the closers in it.
        neovim = params.client_info is not None and params.client_info.name == "Neovim"
        self._only_inserts = neovim and not self._editor.has_plugin
        if get_capability(params.capabilities, "text_document.inline_completion") is None:
            self._on(types.TEXT_DOCUMENT_COMPLETION, self._menu)

    def _pull_settings(self, _: object = None) -> None:
        async def pull() -> None:
            params = types.ConfigurationParams([types.ConfigurationItem(section="mezzo")])
            try:
                answers = await self.workspace_configuration_async(params)
            except JsonRpcException:
                self._configuration.set_overdue(False)
            else:
                self._configuration.set_workspace(answers[0] if answers else None)
            self._refresh()

        async def wait(pulling: "asyncio.Task[None]") -> None:
            await asyncio.wait([pulling], timeout=5)
            if not pulling.done() and pulling is self._pulling:
                self._configuration.set_overdue(True)
                self._refresh()

        if get_capability(self.client_capabilities, "workspace.configuration"):
            self._pulling = asyncio.create_task(pull())
            self._configuring = asyncio.create_task(wait(self._pulling))
        else:
            self._refresh()

    def _configure(self, params: types.DidChangeConfigurationParams) -> None:
        pushed = params.settings
        can_pull = get_capability(self.client_capabilities, "workspace.configuration")
        if can_pull and not (isinstance(pushed, dict) and "mezzo" in pushed):
            self._pull_settings()
        elif pushed is not None:
            self._pulling = None
            self._configuration.set_workspace(pushed)
            self._refresh()

    def _refresh(self) -> Settings:
        """Apply any change of settings."""
        settings = self._configuration.current()
        if settings != self._settings:
            self._settings = settings
            self._suggester.forget()
            if self._connection and (
                settings.fault or self._connection.settings.engine() != settings.engine()
            ):
                self._connection.close()
                self._connection = None
                if not settings.fault:
                    self._engine().start()
            elif self._connection:
                self._connection.settings = settings
            self._editor.status_changed()
        return settings

    async def _settled(self) -> None:
        """Wait for settings that the editor is about to send: they may exclude this file."""
        while self._configuring and not self._configuring.done():
            await asyncio.shield(self._configuring)

    def _engine(self) -> "EngineConnection":
        if self._connection is None:
            # The HTTP client is slow to import, and `initialize` should not wait for it.
            from lsp_server.connection import EngineConnection

            self._connection = EngineConnection(self._settings, self._editor)
        return self._connection

    async def _open(self, params: types.DidOpenTextDocumentParams) -> None:
        await self._warm(params.text_document.uri)

    async def _open_notebook(self, params: types.DidOpenNotebookDocumentParams) -> None:
        for cell in params.cell_text_documents:
            await self._warm(cell.uri)

    async def _warm(self, uri: str) -> None:
        await self._settled()
        settings, document = self._refresh(), self._documents.find(uri)
        if document and not self._reason_off(document) and not settings.manual_only:
            self._engine().start()

    def _change(self, params: types.DidChangeTextDocumentParams) -> None:
        self._suggester.supersede(params.text_document.uri)
        self._reviser.notice_changes(self._documents.find(params.text_document.uri))
        self._screen(params.text_document.uri, getattr(params, "content_changes", ()))

    def _change_notebook(self, params: types.DidChangeNotebookDocumentParams) -> None:
        cells = params.change.cells
        if cells and (cells.text_content or cells.structure):
            self._suggester.supersede()
            for cell in cells.text_content or ():
                self._screen(cell.document.uri, cell.changes)

    def _screen(self, uri: str, changes: Sequence[types.TextDocumentContentChangeEvent]) -> None:
        if self._guard.notice_changes(self._documents.find(uri), changes):
            self._editor.status_changed()

    async def _status(self, params: Any) -> dict[str, str]:
        """Explain, for the document with this `uri`, what Mezzo is doing or why it is silent."""
        await self._settled()
        settings, document = self._refresh(), self._documents.find(getattr(params, "uri", ""))
        if settings.fault:
            return {"state": "error", "detail": settings.fault}
        if document and (reason := self._reason_off(document)):
            return {"state": "off", "detail": f"off in this file: {reason}"}
        state, detail = self._engine().status
        if settings.manual_only and state in ("idle", "ready"):
            detail += "; suggests only when asked"
        return {"state": state, "detail": detail}

    def _reason_off(self, document: Document) -> str | None:
        return self._guard.reason_off(document, self._settings)

    async def _inline(self, params: types.InlineCompletionParams) -> types.InlineCompletionList:
        self._has_ghost_text = True
        explicit = params.context.trigger_kind == types.InlineCompletionTriggerKind.Invoked
        selected = params.context.selected_completion_info
        document = await self._document(params.text_document.uri, announce=explicit)
        if document is None or (self._settings.manual_only and not explicit):
            return types.InlineCompletionList([])
        if selected and selected.range.start.line != selected.range.end.line:
            return types.InlineCompletionList([])
        cursor = document.clamp(params.position)
        span, start = (
            (selected.range, selected.text) if selected else (types.Range(cursor, cursor), "")
        )
        # Beside a completion menu, an editor shows only what has the selected item's range.
        options = {"automatic": not explicit, "plain": bool(selected) or self._only_inserts}
        items = []
        for each in await self._suggest(document, span, start, options, wait=explicit):
            value = snippet(start, each)
            text = types.StringValue(value) if value else start + each.text
            items.append(types.InlineCompletionItem(text, range=reach(span, each)))
        return types.InlineCompletionList(items)

    async def _menu(self, params: types.CompletionParams) -> types.CompletionList:
        """Offer whole fills of one line to an editor that has no ghost text."""
        document = None if self._has_ghost_text else await self._document(params.text_document.uri)
        invoked = (
            not params.context or params.context.trigger_kind == types.CompletionTriggerKind.Invoked
        )
        if document is None or (self._settings.manual_only and not invoked):
            return types.CompletionList(False, [])
        cursor = document.clamp(params.position)
        # Menus filter by the word before the cursor, so each item starts with that word.
        word = re.split(r"\W", document.before(cursor)[-200:])[-1]
        span = types.Range(
            types.Position(cursor.line, cursor.character - document.width(word)), cursor
        )
        capability = "text_document.completion.completion_item.snippet_support"
        options = {
            "lines": "one",
            "plain": not get_capability(self.client_capabilities, capability),
        }
        formats, items = types.InsertTextFormat, list[types.CompletionItem]()
        for each in await self._suggest(document, span, word, options, wait=False):
            value, text = snippet(word, each), word + each.text
            item = types.CompletionItem(
                text.strip(),
                kind=types.CompletionItemKind.Text,
                detail="Mezzo",
                sort_text=str(len(items)),
                filter_text=text,
                insert_text_format=formats.Snippet if value else formats.PlainText,
                text_edit=types.TextEdit(reach(span, each), value or text),
            )
            items.append(item)
        return types.CompletionList(True, items)

    async def _actions(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        await self._settled()
        self._refresh()
        document = self._documents.find(params.text_document.uri)
        return (
            actions.offer(document, params) if document and not self._reason_off(document) else []
        )

    async def _execute(self, params: types.ExecuteCommandParams) -> dict[str, Any]:
        action, arguments = actions.parse(params)
        try:
            if not (document := await self._document(arguments.uri)):
                found = self._documents.find(arguments.uri)
                reason = self._reason_off(found) if found else "it is not open"
                raise MezzoError(f"off in this file: {reason}")
            effort, revise = self._settings.effort, self._engine().revise
            return await self._reviser.run(action, arguments, document, effort, revise)
        except MezzoError as error:
            self._editor.tell(str(error))
            return {"applied": False, "message": str(error)}

    async def _document(self, uri: str, announce: bool = False) -> Document | None:
        """Begin a request: return its document if that is open and allowed."""
        document = self._documents.find(uri)
        version = document and document.version
        await self._settled()
        if document is not self._documents.find(uri) or version != (document and document.version):
            raise JsonRpcContentModified
        self._suggester.supersede()
        self._refresh()
        if document and (reason := self._reason_off(document)):
            if announce:
                self._editor.tell(f"off in this file: {reason}", types.MessageType.Info)
            return None
        return document

    async def _suggest(
        self,
        document: Document,
        span: types.Range,
        start: str,
        options: Mapping[str, Any],
        wait: bool,
    ) -> list[Suggestion]:
        prefix, suffix = surroundings(self._documents, document, span, start)
        request = Request(
            prefix=prefix,
            suffix=suffix,
            language=document.language,
            effort=self._settings.effort,
            **options,
        )
        ask = partial(self._engine().infill, wait=wait)
        return await self._suggester.suggest(document.uri, request, ask)

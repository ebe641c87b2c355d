"""The two completion requests: ghost text, and a menu for editors that have none."""

import re
from collections.abc import Awaitable, Callable

from lsprotocol import types

from diffusion.api import Lines, Reply, Request, Suggestion
from lsp_server.documents import Document
from lsp_server.state import State
from lsp_server.suggestions import reach, snippet, surroundings

LONGEST_WORD = 200


class Completer:
    def __init__(
        self, state: State, client: types.ClientInfo | None, make_way: Callable[[], None]
    ) -> None:
        """`make_way` stops any work that a suggestion should not have to wait for."""
        self._state, self._make_way = state, make_way
        self._has_ghost_text = False
        # Neovim's built-in client ignores a snippet's range, and would double the closers in it.
        neovim = client is not None and client.name == "Neovim"
        self._only_inserts = neovim and not state.editor.has_plugin

    async def inline(self, params: types.InlineCompletionParams) -> types.InlineCompletionList:
        self._has_ghost_text = True
        explicit = params.context.trigger_kind == types.InlineCompletionTriggerKind.Invoked
        selected = params.context.selected_completion_info
        document = await self._document(params.text_document.uri, explicit, announce=explicit)
        if document is None or (selected and selected.range.start.line != selected.range.end.line):
            return types.InlineCompletionList([])
        cursor = document.clamp(params.position)
        span, start = (
            (selected.range, selected.text) if selected else (types.Range(cursor, cursor), "")
        )
        # Beside a completion menu, an editor shows only what has the selected item's range.
        plain = bool(selected) or self._only_inserts
        items = []
        for each in await self._suggest(
            document, span, start, plain=plain, automatic=not explicit, wait=explicit
        ):
            value = snippet(start, each)
            text = types.StringValue(value) if value else start + each.text
            items.append(types.InlineCompletionItem(text, range=reach(span, each)))
        return types.InlineCompletionList(items)

    async def menu(self, params: types.CompletionParams) -> types.CompletionList:
        """Offer whole fills of one line, unless the editor turns out to ask for ghost text."""
        explicit = (
            not params.context or params.context.trigger_kind == types.CompletionTriggerKind.Invoked
        )
        uri = params.text_document.uri
        if self._has_ghost_text or not (document := await self._document(uri, explicit)):
            return types.CompletionList(False, [])
        cursor = document.clamp(params.position)
        # Menus filter by the word before the cursor, so each item starts with that word.
        word = re.split(r"\W", document.before(cursor)[-LONGEST_WORD:])[-1]
        span = types.Range(
            types.Position(cursor.line, cursor.character - document.width(word)), cursor
        )
        plain = not self._state.editor.supports(
            "text_document.completion.completion_item.snippet_support"
        )
        formats, items = types.InsertTextFormat, list[types.CompletionItem]()
        for each in await self._suggest(document, span, word, plain=plain, lines="one"):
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

    async def _document(self, uri: str, explicit: bool, announce: bool = False) -> Document | None:
        """Return a request's document, if it may have suggestions."""
        document, reason = await self._state.begin_request(uri)
        if reason and announce:
            self._state.editor.tell(f"off in this file: {reason}", types.MessageType.Info)
        return None if reason or (self._state.settings.manual_only and not explicit) else document

    async def _suggest(
        self,
        document: Document,
        span: types.Range,
        start: str,
        *,
        plain: bool,
        lines: Lines = "auto",
        automatic: bool = False,
        wait: bool = False,
    ) -> list[Suggestion]:
        """Suggest what follows once `start` has replaced the span. `wait` is for a model's load."""
        state = self._state
        prefix, suffix = surroundings(state.documents, document, span, start)
        request = Request(
            prefix=prefix,
            suffix=suffix,
            language=document.language,
            effort=state.settings.effort,
            plain=plain,
            lines=lines,
            automatic=automatic,
        )

        def ask(request: Request) -> Awaitable[Reply | None]:
            self._make_way()
            informed = state.projects.inform(request, document, span.start.line, state.settings)
            return state.engine().infill(informed, wait)

        return await state.suggester.suggest(document.uri, request, ask)

"""Next edits: `textDocument/copilotInlineEdit`, and a code action for editors without it."""

import asyncio
import re
import time
from typing import Any, NamedTuple

import msgspec
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from diffusion.next_edit import search
from diffusion.next_edit.files import File, NextEdit
from diffusion.settings.private_keys import find_private_key
from diffusion.text.edits import line_end_of
from diffusion.text.languages import language_of
from diffusion.text.units import shared_ends
from lsp_server.actions import Position, quoted
from lsp_server.documents import Document
from lsp_server.state import State

METHOD, DISMISS = "textDocument/copilotInlineEdit", "mezzo/dismissEdit"
ACCEPTED = "mezzo.editAccepted"
TYPING_SECONDS = 0.7
"""A word at the cursor counts as whole after a pause as long as this."""
MOST_FILES = 8


class _Identifier(msgspec.Struct):
    uri: str
    version: int | None = None


class _Params(msgspec.Struct, rename="camel"):
    text_document: _Identifier
    position: Position


class _Offer(NamedTuple):
    document: Document
    candidate: NextEdit
    edit: types.TextEdit


class NextEdits:
    def __init__(self, state: State) -> None:
        self._state, self._changed_at = state, 0.0
        self._pending: asyncio.Task[_Offer | None] | None = None
        self._offer: _Offer | None = None

    def make_way(self) -> None:
        """Stop the search under way. It starts again once ghost text has had its turn."""
        if self._pending:
            self._pending.cancel()

    def supersede(self) -> None:
        self.make_way()
        self._pending = None

    def notice_change(self, document: Document | None) -> None:
        self.supersede()
        self._changed_at = time.monotonic()
        if document:
            document.history.end_batch()

    async def request(self, given: Any) -> dict[str, Any]:
        try:
            params = _parse(given)
        except msgspec.ValidationError as error:
            raise JsonRpcInvalidParams(f"bad parameters: {error}") from None
        document, reason = await self._state.look_up(params.text_document.uri)
        if not document or reason or params.text_document.version not in (None, document.version):
            return {"edits": []}
        if self._state.settings.manual_only:
            return {"edits": []}
        # Another's client may apply an edit to the current file, whichever it is meant for.
        offer = await self._find(
            document, params.position.within(document), self._state.editor.has_plugin
        )
        if not offer:
            return {"edits": []}
        edit = {
            "text": offer.edit.new_text,
            "range": offer.edit.range,
            "textDocument": {"uri": offer.document.uri, "version": offer.document.version},
            # sidekick.nvim fails on an edit that has no command.
            "command": {"title": "Accepted", "command": ACCEPTED, "arguments": []},
        }
        return {"edits": [edit]}

    async def action(self, document: Document, cursor: types.Position) -> list[types.CodeAction]:
        if not (offer := await self._find(document, document.clamp(cursor), True)):
            return []
        found, other = offer.candidate, offer.document
        place = f"line {found.rows.start + 1}" + f" of {found.file.name}" * (other is not document)
        old, new = (quoted(each.split("\n")) for each in (found.old, found.new))
        target = types.OptionalVersionedTextDocumentIdentifier(other.uri, other.version)
        text = offer.edit.new_text.replace("\n", line_end_of(other.after()))
        made = types.TextDocumentEdit(target, [types.TextEdit(offer.edit.range, text)])
        edit = types.WorkspaceEdit(document_changes=[made])
        title = f"Mezzo: Next edit, at {place}: {old} to {new}"
        return [types.CodeAction(title, kind=types.CodeActionKind.RefactorRewrite, edit=edit)]

    def accepted(self) -> None:
        self._offer = None

    def dismiss(self, _: object) -> None:
        """Stop following the changes that called for the latest offer."""
        if offer := self._offer:
            offer.document.history.decline(offer.candidate.old, offer.candidate.new)
            for document in self._state.documents.all():
                document.history.forget([each.time for each in offer.candidate.causes])
        self._offer = None

    async def _find(
        self, document: Document, cursor: types.Position, anywhere: bool
    ) -> _Offer | None:
        self.supersede()
        if not self._state.settings.next_edits:
            return None
        while True:
            self._pending = task = asyncio.create_task(self._search(document, cursor, anywhere))
            try:
                await asyncio.wait([task])
            finally:
                task.cancel()
            if not task.cancelled() or self._pending is not task:
                break
        if task.cancelled() or not (offer := task.result()):
            return None
        # A file may have been closed or protected meanwhile.
        found, reason = await self._state.look_up(offer.document.uri)
        self._offer = offer if found is offer.document and not reason else None
        return self._offer

    async def _search(
        self, document: Document, cursor: types.Position, anywhere: bool
    ) -> _Offer | None:
        state = self._state
        await state.suggester.settled()
        files = self._files(document, anywhere)
        if not (here := next((e for e, own in files.items() if own is document), None)):
            return None
        column = len(document.within(types.Range(types.Position(cursor.line, 0), cursor)))
        place = search.Cursor(here, cursor.line, column)
        if search.word_being_typed(place):
            await asyncio.sleep(self._changed_at + TYPING_SECONDS - time.monotonic())
        declined = {file.name: {*own.history.declined} for file, own in files.items()}
        project = state.projects.entries(document, state.settings)
        found = await asyncio.to_thread(search.candidates, place, list(files), project, declined)
        asking, result = search.choose(found), None
        try:
            while True:
                task = asking.send(result)
                result = await state.engine().if_ready(task)
        except StopIteration as stopped:
            chosen: NextEdit | None = stopped.value
        if not chosen:
            return None
        return _Offer(own := files[chosen.file], chosen, _text_edit(own, chosen))

    def _files(self, document: Document, anywhere: bool) -> dict[File, Document]:
        """Take a copy of each document that may give or get an edit."""
        state, files = self._state, {}
        others = (
            state.projects.open_beside(document) if anywhere and state.settings.use_project else []
        )
        for each in [document, *others][:MOST_FILES]:
            if each.size > search.LARGEST_FILE or state.guard.reason_off(each, state.settings):
                continue
            lines = each.bare_lines()
            changes = [
                e for e in each.history.changes if find_private_key("\n".join(e.old)) is None
            ]
            file = File(state.projects.name(each), language_of(each.language), lines, changes)
            if not re.search(
                "[\ud800-\udfff]", "".join([file.text, *(t for e in changes for t in e.old)])
            ):
                files[file] = each
        return files


def _parse(given: Any) -> _Params:
    """pygls gives the parameters of a method that it does not know as named tuples."""

    def plain(value: Any) -> Any:
        fields = getattr(value, "_asdict", None)
        return {key: plain(each) for key, each in fields().items()} if fields else value

    return msgspec.convert(plain(given), _Params)


def _text_edit(document: Document, candidate: NextEdit) -> types.TextEdit:
    """Leave out the words at each end that stay as they are."""
    file, edit = candidate.file, candidate.edit
    old, new = (
        re.findall(r"\w+|\W", each) for each in (file.text[edit.start : edit.end], edit.text)
    )
    same, tail = shared_ends(old, new)
    start = edit.start + len("".join(old[:same]))

    def position(offset: int) -> types.Position:
        row = file.row(offset)
        return types.Position(row, document.width(file.text[file.starts[row] : offset]))

    end = start + len("".join(old[same : len(old) - tail]))
    return types.TextEdit(
        types.Range(position(start), position(end)), "".join(new[same : len(new) - tail])
    )

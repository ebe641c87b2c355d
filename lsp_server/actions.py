"""Rewrite, repair and fill: the code actions, and the commands that they carry."""

import asyncio
from difflib import SequenceMatcher
from typing import Annotated, Any

import msgspec
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from diffusion.api import (
    MOST_DIAGNOSTICS,
    Action,
    Edit,
    Instruction,
    Revised,
    Revision,
    Span,
    Strength,
)
from diffusion.errors import MezzoError
from diffusion.events import on_progress
from diffusion.text import edits, selection
from lsp_server.documents import Document
from lsp_server.state import State
from lsp_server.suggestions import surroundings

COMMANDS: dict[str, Action] = {
    "mezzo.rewrite": "rewrite",
    "mezzo.repair": "repair",
    "mezzo.fill": "fill",
}
KINDS = [types.CodeActionKind.QuickFix, types.CodeActionKind.RefactorRewrite]
CHANGED = "the document changed, so nothing was applied; ask again"
LONGEST_DIAGNOSTIC = 80
"""One that takes in more characters does not say where a fault is."""


class Position(msgspec.Struct):
    line: Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
    character: Annotated[int, msgspec.Meta(ge=0, lt=2**31)]

    def within(self, document: Document) -> types.Position:
        return document.clamp(types.Position(self.line, self.character))


class Range(msgspec.Struct):
    start: Position
    end: Position


class Arguments(msgspec.Struct, forbid_unknown_fields=True):
    uri: str
    range: Range
    version: int | None = None
    instruction: Instruction = ""
    strength: Strength = 1.0
    cursors: list[Position] = []
    diagnostics: list[Range] = []
    """Where the editor reports errors and warnings."""
    preview: bool = False
    """Return the alternatives, and apply none."""

    def chosen(self, document: Document) -> types.Range:
        given = (self.range.start, self.range.end, *self.cursors)
        positions = [position.within(document) for position in given]
        return types.Range(min(positions), max(positions))


def parse(params: types.ExecuteCommandParams) -> tuple[Action, Arguments]:
    if params.command not in COMMANDS:
        raise JsonRpcInvalidParams(f"the commands are {', '.join(COMMANDS)}")
    try:
        return COMMANDS[params.command], msgspec.convert(params.arguments, tuple[Arguments])[0]
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise JsonRpcInvalidParams(f"bad arguments: {error}") from None


def offer(document: Document, params: types.CodeActionParams) -> list[types.CodeAction]:
    """List what could be done here. With nothing selected, an editor's idle query gets little."""
    span, context = document.ordered(params.range), params.context
    selected = span.start != span.end

    def action(title: str, name: str, where: types.Range, fix: bool = False) -> types.CodeAction:
        arguments = {"uri": document.uri, "range": where, "version": document.version}
        if name == "repair" and context.diagnostics:
            arguments["diagnostics"] = [each.range for each in context.diagnostics]
        return types.CodeAction(
            f"Mezzo: {title}",
            kind=KINDS[not fix],
            diagnostics=context.diagnostics if fix else None,
            command=types.Command(f"Mezzo: {title}", f"mezzo.{name}", arguments=[arguments]),
        )

    line = document.lines(span.start.line, span.end.line)
    actions = []
    searched = span if selected else line
    if searched.end.line - searched.start.line <= selection.MOST_LINES["fill"] and (
        _markers(document, searched, span)
    ):
        actions.append(action("Fill holes", "fill", span))
    asked = selected or context.trigger_kind != types.CodeActionTriggerKind.Automatic
    if asked:
        actions.append(action(f"Rewrite {'selection' if selected else 'line'}", "rewrite", span))
    if context.diagnostics:
        lines = "line" if span.start.line == span.end.line else "lines"
        actions.append(action(f"Repair {lines}", "repair", line, fix=True))
    if asked:
        actions.append(action(f"Repair {'selection' if selected else 'here'}", "repair", span))
    wanted = tuple(map(_path, context.only or ())) or ""
    return [each for each in actions if _path(each.kind).startswith(wanted)]


def _markers(document: Document, span: types.Range, chosen: types.Range) -> tuple[int, ...]:
    """Return the offsets in a span of the markers that are holes, given what the user chose."""
    if selection.MARKER not in document.within(span):
        return ()
    start, end, first, last = map(document.offset, (span.start, span.end, chosen.start, chosen.end))
    found = selection.markers_in(document.language, document.text, (start, end), (first, last))
    return tuple(at - start for at in found)


def _path(kind: object) -> str:
    """Spell a kind so that it starts with each kind that includes it."""
    return f"{getattr(kind, 'value', kind)}.".lstrip(".")


class Reviser:
    def __init__(self, state: State) -> None:
        self._state, self._documents, self._editor = state, state.documents, state.editor
        self._running: dict[asyncio.Future[Revised], Document] = {}

    def notice_changes(self, document: Document | None) -> None:
        """Stop the work on a document that has changed, and on any that has closed."""
        for task, each in self._running.items():
            if each is document or self._documents.find(each.uri) is not each:
                task.cancel()

    async def run(self, action: Action, arguments: Arguments, document: Document) -> dict[str, Any]:
        """Return the command's result. Anything that keeps it from an edit is a MezzoError."""
        version = document.version
        if arguments.version not in (None, version):
            raise MezzoError(CHANGED)
        span = self._span(action, arguments, document)
        revision = self._revision(action, arguments, document, span)
        revise = self._state.engine().revise
        async with self._editor.progress(action.capitalize(), cancellable=True) as report:
            task = asyncio.ensure_future(
                revise(revision, on_progress(lambda done: report(round(100 * done))))
            )
            self._running[task] = document
            try:
                await asyncio.wait([task])
            finally:
                task.cancel()
                del self._running[task]
        if task.cancelled() or not self._is_current(document, version):
            raise MezzoError(CHANGED)

        revised = task.result()
        selection.check_answer(revision, revised)
        alternatives = [
            [_text_edit(document, span.start, revision.selection, edit) for edit in made]
            for made in revised.alternatives
        ]
        if alternatives and arguments.preview:
            reasons = [selection.reasons(revised, n) for n in range(len(alternatives))]
            return {
                "alternatives": alternatives,
                "preferred": revised.preferred,
                "reasons": reasons,
            }
        if not alternatives and revised.refused:
            raise MezzoError(selection.why_unchanged(revision, revised))
        if not alternatives or not (revised.preferred or self._editor.can_ask):
            message = selection.why_unchanged(revision, revised)
            if alternatives:
                message += f"; it would {_in_words(span.start.line, revision, revised)}"
            self._editor.tell(message, types.MessageType.Info)
            return {"applied": False, "message": message}
        if self._editor.can_ask:
            unsure = "" if revised.preferred else " is not sure. It"
            question = (
                f"Mezzo's {action}{unsure} would {_in_words(span.start.line, revision, revised)}"
            )
            if not await self._editor.agrees(question, "Apply"):
                return {"applied": False, "message": f"the {action} was declined"}
            if not self._is_current(document, version):
                raise MezzoError(CHANGED)
        if not await self._editor.apply(f"Mezzo: {action}", document.uri, version, alternatives[0]):
            raise MezzoError("the editor did not accept the edit, so nothing was applied")
        return {"applied": True}

    def _is_current(self, document: Document, version: int | None) -> bool:
        return self._documents.find(document.uri) is document and document.version == version

    def _span(self, action: Action, arguments: Arguments, document: Document) -> types.Range:
        """Widen a bare cursor to its line or, for a repair, to its function."""
        span = arguments.chosen(document)
        if span.start != span.end:
            return span
        above = below = 0
        if action == "repair":
            sides = document.before(span.start), document.after(span.start)
            above, below = selection.function_around(*sides, document.language)
        return document.lines(span.start.line - above, span.start.line + below)

    def _revision(
        self, action: Action, arguments: Arguments, document: Document, span: types.Range
    ) -> Revision:
        selection.check_size(action, span.end.line - span.start.line, 0)
        if len(arguments.cursors) > selection.MOST_HOLES:
            raise MezzoError(f"fill takes at most {selection.MOST_HOLES} holes; use fewer cursors")
        text = document.within(span)
        if text.encode(errors="replace").decode() != text:
            raise MezzoError("the selection holds half a surrogate pair; remove it first")
        prefix, suffix = surroundings(self._documents, document, span, "")
        chosen = arguments.chosen(document)
        is_cursor = action != "fill" and chosen.start == chosen.end
        places = [chosen.start] if is_cursor else [e.within(document) for e in arguments.cursors]
        cursors = (types.Range(span.start, each) for each in places)
        revision = Revision(
            action=action,
            prefix=prefix,
            selection=text,
            suffix=suffix,
            language=document.language,
            effort=self._state.settings.effort,
            instruction=arguments.instruction,
            strength=arguments.strength,
            cursors=tuple(len(document.within(each)) for each in cursors),
            diagnostics=_problems(document, span, arguments.diagnostics),
            markers=_markers(document, span, chosen) if action == "fill" else msgspec.UNSET,
        )
        selection.check(revision)
        if not selection.uses_project(revision):
            return revision
        found = self._state.projects.spellings(document, span, self._state.settings)
        return msgspec.structs.replace(revision, matches=found)


def _problems(document: Document, span: types.Range, ranges: list[Range]) -> tuple[Span, ...]:
    """Return the spans, in a selection, of the diagnostics that point at a place in it."""
    ends = ((each.start.within(document), each.end.within(document)) for each in ranges)
    inside = [each for each in ends if span.start <= each[0] <= each[1] <= span.end]
    spans = [
        (
            len(document.within(types.Range(span.start, a))),
            len(document.within(types.Range(span.start, b))),
        )
        for a, b in inside[:MOST_DIAGNOSTICS]
    ]
    return tuple((start, end) for start, end in spans if end - start <= LONGEST_DIAGNOSTIC)


def _in_words(first_line: int, revision: Revision, revised: Revised) -> str:
    """Describe the best alternative, for an editor that cannot show a diff."""
    text, made = revision.selection, revised.alternatives[0]
    old, new = (edits.clean(each).split("\n") for each in (text, edits.apply(text, made)))
    changes = [
        f"at line {first_line + start + 1}, {quoted(old[start:end])} to {quoted(new[top:bottom])}"
        for kind, start, end, top, bottom in SequenceMatcher(None, old, new).get_opcodes()
        if kind != "equal"
    ]
    reasons = "".join(f" ({each})" for each in selection.reasons(revised, 0))
    return f"change, {'; '.join(changes)}{reasons}"


def quoted(lines: list[str]) -> str:
    return f"«{' ⏎ '.join(line.strip() for line in lines)}»"


def _text_edit(document: Document, start: types.Position, text: str, edit: Edit) -> types.TextEdit:
    first, last = (document.advance(start, text[:offset]) for offset in (edit.start, edit.end))
    return types.TextEdit(types.Range(first, last), edit.text)

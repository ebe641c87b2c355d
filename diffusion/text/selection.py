"""What may be revised, and what to tell the user. Callers use this too, so it needs no model."""

import re
from bisect import bisect_right

from msgspec import UNSET

from diffusion.api import WINDOW_CHARACTERS, Revised, Revision, Span
from diffusion.errors import MezzoError
from diffusion.text.edits import clean
from diffusion.text.lexer import prose_spans
from diffusion.text.syntax import Syntax

MARKER = "<FILL>"
IN_PROSE = (
    f"there is nothing to fill; a {MARKER} in a string or a comment is a hole only if you select "
    "within that string or comment"
)
MOST_LINES = {"rewrite": 120, "repair": 300, "fill": 300}
CHARACTERS_PER_LINE = 100
MOST_HOLES = 32


def check_size(action: str, lines: int, characters: int) -> None:
    most = MOST_LINES[action]
    if lines > most or characters > most * CHARACTERS_PER_LINE:
        raise MezzoError(
            f"{action} takes at most {most} lines and {most * CHARACTERS_PER_LINE:,} characters; "
            "select less"
        )


def check(revision: Revision) -> None:
    text = revision.selection
    check_size(revision.action, len(re.findall(r"\r\n|\r|\n", text.strip())) + 1, len(text))
    if revision.action != "fill":
        if not text.strip():
            raise MezzoError(f"there is nothing to {revision.action}; select some code")
    elif any(cursor > len(text) for cursor in revision.cursors):
        raise MezzoError("a cursor lies outside the selection; select the text around them all")
    elif not (count := len(holes(revision))):
        if MARKER in text:
            raise MezzoError(IN_PROSE)
        raise MezzoError(f"there is nothing to fill; write {MARKER} where each hole is")
    elif count > MOST_HOLES:
        raise MezzoError(f"fill takes at most {MOST_HOLES} holes, not {count}; select less")


def check_answer(revision: Revision, revised: Revised) -> None:
    """Trust no engine's edits: it may be remote, or of another version."""
    text, kept = revision.selection, set[int]()
    if revision.action == "fill":
        kept = _covered([found.span() for found in re.finditer(MARKER, text)])
        kept -= _covered(holes(revision))
    for alternative in revised.alternatives:
        done = 0
        for edit in alternative:
            if edit.end < edit.start:
                fault = "ends before it starts"
            elif edit.start < 0 or edit.end > len(text):
                fault = "lies outside the selection"
            elif edit.start < done:
                fault = "overlaps another, or is out of order"
            elif any(at and text.startswith("\r\n", at - 1) for at in (edit.start, edit.end)):
                fault = "splits a line end"
            elif not kept.isdisjoint(range(edit.start, edit.end)):
                fault = f"changes a {MARKER} in a string or a comment"
            else:
                done = edit.end
                continue
            raise MezzoError(
                f"the engine sent an edit that {fault}, so nothing was changed; "
                "check that it runs this version of Mezzo"
            )


def _covered(spans: list[Span]) -> set[int]:
    return {at for span in spans for at in range(*span)}


def markers_in(language: str | None, text: str, span: Span, chosen: Span | None) -> list[int]:
    """Find the markers in a span that are holes: in code, or in the prose that holds the choice."""
    found = [each.start() for each in re.compile(MARKER).finditer(text, *span)]
    if not found:
        return []
    # A hole stands for code, whose place a name holds better than two angle brackets do.
    read = text[: span[1] + WINDOW_CHARACTERS].replace(MARKER, "x" * len(MARKER))
    prose = prose_spans(language, read)

    def is_hole(at: int) -> bool:
        index = bisect_right(prose, at, key=lambda each: each[0])
        start, end = prose[index - 1] if index else (0, 0)
        if at >= end or chosen is None:
            return at >= end
        if chosen[0] < chosen[1]:
            return start <= chosen[0] and chosen[1] <= end
        # A cursor at the end is past a closing quote, but still in a comment that has no closer.
        return start < chosen[0] < end or chosen[0] == at + len(MARKER)

    return list(filter(is_hole, found))


def holes(revision: Revision) -> list[Span]:
    """Return the spans of the markers that are holes, and of the cursors that touch none."""
    if revision.markers is UNSET:
        text = revision.prefix + revision.selection + revision.suffix
        span = len(revision.prefix), len(revision.prefix) + len(revision.selection)
        starts = {at - span[0] for at in markers_in(revision.language, text, span, span)}
    else:
        starts = set(revision.markers)
        if not all(at >= 0 and revision.selection.startswith(MARKER, at) for at in starts):
            raise MezzoError(f"an offset in markers is not the start of a {MARKER}")
    markers = [(at, at + len(MARKER)) for at in starts]
    free = set(revision.cursors) - _covered([(start, end + 1) for start, end in markers])
    return sorted([*markers, *((at, at) for at in free)])


def function_around(prefix: str, suffix: str, language: str | None) -> tuple[int, int]:
    """Count the lines above and below a cursor's that a repair takes in if nothing is selected."""
    above, below = Syntax(language, clean(prefix), clean(suffix)).function()
    return (above, below) if above + below < MOST_LINES["repair"] else (0, 0)


def uses_project(revision: Revision) -> bool:
    """Tell whether it may be a repair, which asks how the project spells its names."""
    return revision.action != "fill" and not revision.instruction.strip() and revision.strength == 1


def reasons(revised: Revised, alternative: int) -> list[str]:
    return revised.reasons[alternative] if alternative < len(revised.reasons) else []


def why_unchanged(revision: Revision, revised: Revised) -> str:
    if revised.alternatives:
        return f"the {revision.action} is not sure, so nothing was changed"
    if revised.refused:
        failures = "; another ".join(revised.refused)
        return f"the {revision.action} was refused, and nothing was changed: it {failures}"
    if revision.action == "repair":
        return "nothing looks wrong"
    return "the original stands: no better way to write it was found"

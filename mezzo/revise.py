"""`mezzo rewrite`, `repair` and `fill`."""

import re
import sys
from argparse import Namespace
from pathlib import Path

import msgspec
from tqdm import tqdm

from diffusion.api import Revised, Revision
from diffusion.errors import MezzoError
from diffusion.events import on_progress
from diffusion.project.lookup import spellings
from diffusion.settings.settings import Settings
from diffusion.text import edits, selection
from mezzo import diff, engines, options, writing
from mezzo.project import project_around
from mezzo.source import File

_NUMBER = "([0-9]{1,12})"
_PLACE = re.compile(
    rf"(.+?)(?::{_NUMBER}(?::{_NUMBER})?(?:-{_NUMBER}(?::{_NUMBER})?)?)?", re.DOTALL
)


def run(arguments: Namespace) -> None:
    settings = options.settings(arguments)
    if not (place := _PLACE.fullmatch(arguments.place)):
        raise MezzoError("give a file and a place in it, like app.py:12:5-14:1")
    if arguments.write:
        writing.check_for_backup(Path(place[1]))
    file = File.open(place[1], settings)
    cursors = [file.offset(*cursor) for cursor in getattr(arguments, "at", None) or ()]
    start, end = _span(file, arguments.action, place, cursors)
    markers: list[int] = []
    if arguments.action == "fill":
        start, end, markers = _holes(file, place, start, end, cursors)
    elif place[3] and not place[4]:
        cursors = [file.offset(int(place[2]), int(place[3]))]
    prefix, suffix = file.around(start, end)
    revision = options.revision(
        arguments,
        settings,
        prefix=prefix,
        selection=file.text[start:end],
        suffix=suffix,
        language=file.language,
        cursors=[cursor - start for cursor in cursors],
        **({"markers": [at - start for at in markers]} if arguments.action == "fill" else {}),
    )
    selection.check(revision)
    if selection.uses_project(revision):
        name, others = project_around(place[1], settings)
        found = spellings(others, name, file.text[:start], revision.selection, file.text[end:])
        revision = msgspec.structs.replace(revision, matches=found)
    revised = _answer(revision, settings)
    selection.check_answer(revision, revised)
    texts = [edits.apply(revision.selection, each) for each in revised.alternatives]

    pick = getattr(arguments, "pick", None)
    if pick and pick > len(texts) and (texts or not revised.refused):
        raise MezzoError(f"there is no alternative {pick}: {len(texts)} were found")
    unwanted = arguments.write and not (pick or revised.preferred)
    chosen = None if not texts or unwanted else texts[(pick or 1) - 1]
    new = file.text if chosen is None else file.text[:start] + chosen + file.text[end:]
    before, after = ((file.bom + each).encode() for each in (file.text, new))
    if arguments.write and after != before:
        writing.write(file.path, before, after)
    if arguments.json:
        fields = {**msgspec.to_builtins(revised), "texts": texts}
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(fields)) + b"\n")
    else:
        sys.stdout.buffer.write(diff.unified(file.path, before, after))
        if after != before and not arguments.write and not diff.can_be_applied(before):
            print("mezzo: no tool applies a diff of bare CR lines; use --write", file=sys.stderr)
    if not texts and revised.refused:
        raise MezzoError(selection.why_unchanged(revision, revised))
    if chosen is None:
        print(f"mezzo: {selection.why_unchanged(revision, revised)}", file=sys.stderr)
    for reason in selection.reasons(revised, (pick or 1) - 1):
        print(f"mezzo: {reason}", file=sys.stderr)
    if texts and not pick and (len(texts) > 1 or not revised.preferred):
        unsure = "" if revised.preferred else ", none of them sure"
        print(
            f"mezzo: alternatives found: {len(texts)}{unsure}; --pick N takes one", file=sys.stderr
        )


def _span(file: File, action: str, place: re.Match[str], cursors: list[int]) -> tuple[int, int]:
    line, column, last_line, last_column = (
        int(each) if each else None for each in place.groups()[1:]
    )
    if line is None:
        return 0, len(file.text)
    start = file.line(line)[0] if column is None else file.offset(line, column)
    if last_line is None:
        around = file.around(start, start)
        whole = action == "repair" and column is not None
        above, below = selection.function_around(*around, file.language) if whole else (0, 0)
        start, end = file.line(line - above)[0], file.line(line + below)[1]
    else:
        end = (
            file.line(last_line)[1] if last_column is None else file.offset(last_line, last_column)
        )
    if end < start:
        raise MezzoError("the selection ends before it starts; put the earlier place first")
    if any(not start <= cursor <= end for cursor in cursors):
        raise MezzoError("a place given with --at lies outside the selection")
    return start, end


def _holes(
    file: File, place: re.Match[str], start: int, end: int, cursors: list[int]
) -> tuple[int, int, list[int]]:
    """Return the span to fill, and the markers in it that are holes."""
    if place[2]:
        is_cursor = place[3] and not place[4]
        chosen = start, start if is_cursor else end
        return start, end, selection.markers_in(file.language, file.text, (start, end), chosen)
    markers = selection.markers_in(file.language, file.text, (start, end), None)
    edges = [*cursors, *markers, *(at + len(selection.MARKER) for at in markers)]
    if not edges and selection.MARKER in file.text:
        raise MezzoError(selection.IN_PROSE)
    return min(edges, default=0), max(edges, default=0), markers


def _answer(revision: Revision, settings: Settings) -> Revised:
    layout = "{percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=1, bar_format=layout, leave=False, delay=1, disable=None) as bar:
        return engines.answer(
            revision, settings, on_progress(lambda done: bar.update(done - bar.n))
        )

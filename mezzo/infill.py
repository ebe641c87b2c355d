"""`mezzo infill`."""

import os
import re
import sys
from argparse import Namespace
from pathlib import Path

import msgspec

from diffusion.errors import MezzoError
from diffusion.project.files import Entry, kind_of
from diffusion.project.index import ProjectIndex
from diffusion.project.listing import project_of
from diffusion.project.lookup import informed
from diffusion.settings.settings import Settings
from mezzo import engines, options
from mezzo.source import File, absolute

NEAREST_BYTES = 2_000_000
"""A command scans for one request, so it reads less of the project than an editor's server."""


def run(arguments: Namespace) -> None:
    if not (place := re.fullmatch(r"(.+):([0-9]{1,12}):([0-9]{1,12})", arguments.place)):
        raise MezzoError(f"{arguments.place!r} is not FILE:LINE:COL; write it like app.py:12:5")
    settings = options.settings(arguments)
    file = File.open(place[1], settings)
    cursor = file.offset(int(place[2]), int(place[3]))
    prefix, suffix = file.around(cursor, cursor)
    request = options.request(
        arguments, settings, prefix=prefix, suffix=suffix, language=file.language
    )
    path = Path(os.path.abspath(absolute(place[1])))
    name, others = _project(path, settings)
    request = informed(request, others, name, file.text[:cursor], file.text[cursor:])
    if request.trace:
        from mezzo.trace import watch

        reply = watch(request, settings)
    else:
        reply = engines.answer(request, settings)
    output = (
        msgspec.json.format(msgspec.json.encode(reply)) if arguments.json else reply.fill.encode()
    )
    sys.stdout.buffer.write(output + b"\n" if output else b"")


def _project(path: Path, settings: Settings) -> tuple[str, list[Entry]]:
    """Return a file's name in its project, and the project's files of its kind."""
    if not settings.use_project or not (root := project_of(path)):
        return path.name, []
    index = ProjectIndex(root, kind_of(path.name), NEAREST_BYTES)
    try:
        index.scan(path, settings)
    except (MezzoError, OSError) as error:
        print(f"warning: only this file is used: {error}", file=sys.stderr)
    return path.relative_to(root).as_posix(), list(index.entries.values())

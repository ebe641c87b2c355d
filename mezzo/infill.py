"""`mezzo infill`."""

import re
import sys
from argparse import Namespace

import msgspec

from diffusion.errors import MezzoError
from diffusion.project.lookup import informed
from mezzo import engines, options
from mezzo.project import project_around
from mezzo.source import File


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
    name, others = project_around(place[1], settings)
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

"""Short ways to ask things of the engine. In a text, ▮ marks a cursor and «» a selection."""

import re
import sys
from dataclasses import replace

import pytest
from msgspec import structs

from diffusion.api import Request, Revision
from diffusion.text import edits
from mezzo import cli

BODY = "def mean(values):\n    total = 0\n    for value in values:\n        total += value\n"
MEAN = BODY + "    return total / len(values)\n"
PROSE = "plaintext"
"""In any other language, the checks refuse what random weights write."""


def request(text, **options):
    prefix, suffix = text.split("▮")
    return Request(prefix=prefix, suffix=suffix, **{"language": "python", **options})


def revision(action, text, **options):
    prefix, chosen, suffix = re.split("[«»]", text)
    options.setdefault("language", "python")
    return Revision(action=action, prefix=prefix, selection=chosen, suffix=suffix, **options)


def results(engine, action, text, **options):
    asked = revision(action, text, **options)
    revised = engine.answer(asked)
    return [edits.apply(asked.selection, each) for each in revised.alternatives], revised.preferred


def run_here(*arguments):
    """Run a command in this process, which has imported torch already, and return its status."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(sys, "argv", ["mezzo", *map(str, arguments)])
        cli.main()
    return ended.value.code


def credulous(model, **changes):
    """Let repair take its best proposal, as random weights are sure of none."""
    loose = structs.replace(
        model.calibration.repair, weights={"near gain": 1}, shown=1e-9, **changes
    )
    return replace(model, calibration=structs.replace(model.calibration, repair=loose))

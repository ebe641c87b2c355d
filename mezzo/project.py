"""The project around a file that a command is given."""

import os
import sys
from pathlib import Path

from diffusion.errors import MezzoError
from diffusion.project.files import Entry, kind_of
from diffusion.project.index import ProjectIndex
from diffusion.project.listing import project_of
from diffusion.settings.settings import Settings
from mezzo.source import absolute

NEAREST_BYTES = 2_000_000
"""A command scans for one request, so it reads less of the project than an editor's server."""


def project_around(file: str, settings: Settings) -> tuple[str, list[Entry]]:
    """Return a file's name in its project, and the project's files of its kind."""
    path = Path(os.path.abspath(absolute(file)))
    if not settings.use_project or not (root := project_of(path)):
        return path.name, []
    index = ProjectIndex(root, kind_of(path.name), NEAREST_BYTES)
    try:
        index.scan(path, settings)
    except (MezzoError, OSError) as error:
        print(f"warning: only this file is used: {error}", file=sys.stderr)
    return path.relative_to(root).as_posix(), list(index.entries.values())

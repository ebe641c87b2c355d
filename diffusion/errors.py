"""The errors that users are meant to read, and a safe way to describe the others."""

import sys
import traceback
from pathlib import Path


class MezzoError(Exception):
    """A failure whose message is one line that names the cause and the fix, and no source code."""


def describe(error: BaseException) -> str:
    """Say what failed and where. Another library's message may quote source, so it is left out."""
    if isinstance(error, MezzoError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return f"internal error ({type(error).__name__} at {places}); please report it"


def log(error: BaseException) -> None:
    print(f"mezzo: {describe(error)}", file=sys.stderr, flush=True)

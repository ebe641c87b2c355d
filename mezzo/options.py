"""From command-line flags to settings and requests."""

import os
import re
import sys
from argparse import Namespace
from typing import Any

import msgspec

from diffusion.api import Request, Revision
from diffusion.errors import MezzoError
from diffusion.models import checkpoint
from diffusion.settings.settings import Settings, combine, read_user_file


def flags(arguments: Namespace) -> dict[str, Any]:
    given = _given(arguments, "model", "adapter", "family", "device", "precision", "effort")
    if given.get("model", "auto") != "auto":
        given["model"] = checkpoint.resolve(given["model"])
    if given.get("adapter", "auto") not in ("auto", "none"):
        given["adapter"] = os.path.abspath(os.path.expanduser(given["adapter"]))
    if given.keys() - {"effort"}:
        # These name an engine on this machine.
        given["remote"] = ""
    _checked(given, Settings)
    return given


def settings(arguments: Namespace) -> Settings:
    combined, problems = combine([read_user_file(), flags(arguments)])
    combined.check()
    for problem in problems:
        print(f"warning: {problem}", file=sys.stderr)
    return combined


def request(arguments: Namespace, chosen: Settings, **fields: Any) -> Request:
    names = ("automatic", "lines", "steps", "seconds", "length", "temperature", "seed", "trace")
    built: Request = _checked(
        {"effort": chosen.effort, **_given(arguments, *names), **fields}, Request
    )
    return built


def revision(arguments: Namespace, chosen: Settings, **fields: Any) -> Revision:
    given = _given(arguments, "action", "instruction", "strength")
    built: Revision = _checked({"effort": chosen.effort, **given, **fields}, Revision)
    return built


def _given(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def _checked(values: dict[str, Any], kind: type) -> Any:
    try:
        return msgspec.convert(values, kind)
    except UnicodeEncodeError:
        raise MezzoError("an argument is not valid text; type it in UTF-8") from None
    except msgspec.ValidationError as error:
        raise MezzoError(re.sub(r"(.*) - at `\$\.(\w+)`", r"bad --\2: \1", str(error))) from None

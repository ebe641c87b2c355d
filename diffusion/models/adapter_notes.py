"""What an adapter says of itself, and which one a model gets. Nothing here loads torch."""

from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError, safe_open

from diffusion.errors import MezzoError

FORMAT = "mezzo-adapter"
VERSION = "1"
SHIPPED = Path(__file__).with_name("adapters")


class Base(NamedTuple):
    """A model's name, and a digest that knows its weights under any other name."""

    name: str
    fingerprint: str


def choose(setting: str, base: Base) -> Path | None:
    if setting != "auto":
        return None if setting == "none" else Path(setting)
    files = SHIPPED.glob("*.safetensors")
    return next((file for file in files if notes(file)["fingerprint"] == base.fingerprint), None)


def notes(file: Path) -> dict[str, str]:
    try:
        with safe_open(file, "numpy") as opened:
            metadata: dict[str, str] = opened.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise MezzoError(
            f"the adapter {file} is missing or damaged; check the path, or train it again"
        ) from error
    if metadata.get("format") != FORMAT:
        raise MezzoError(f"{file} is not an adapter; make one with `mezzo train`")
    if metadata.get("version") != VERSION:
        raise MezzoError(f"{file} was written by a later Mezzo; upgrade this one")
    return metadata


def base_name(file: Path) -> str:
    """Name the model that an adapter adapts: by its hub name, if its weights are a known one's."""
    own = notes(file)
    shipped = choose("auto", Base("", own.get("fingerprint", "")))
    return (notes(shipped) if shipped else own).get("base", "")

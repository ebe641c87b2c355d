"""A training run's folder: its settings, its data split, its log and its latest checkpoint."""

import hashlib
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from diffusion.errors import MezzoError
from diffusion.files import write_atomically
from diffusion.models.calibration import Calibration
from diffusion.text.source import Source

Content = TypeVar("Content")


class Plan(Struct, frozen=True):
    """Training ends at whichever limit comes first."""

    minutes: float | None
    steps: int | None
    seed: int

    def progress(self, seconds: float, steps: int) -> float:
        return min(
            1.0, max(seconds / 60 / (self.minutes or math.inf), steps / (self.steps or math.inf))
        )


class RunSettings(Struct, frozen=True):
    model: str
    folders: list[str]
    """As URIs, which can spell any name."""
    plan: Plan
    bound_before: float
    calibration: Calibration | None
    """That of the adapter from which the run started, if it had its own."""


class Split(Struct, frozen=True):
    """Files by their URIs, so that editing one does not move it."""

    training: list[str]
    held_out: list[str]

    @classmethod
    def of(cls, sources: Sequence[Source]) -> "Split":
        """Hold out a tenth of the files, chosen by their names within the folders."""
        top = os.path.commonpath([each.path.parent for each in sources])

        def digest(source: Source) -> bytes:
            return hashlib.sha256(os.fsencode(source.path.relative_to(top).as_posix())).digest()

        names = [each.path.absolute().as_uri() for each in sorted(sources, key=digest)]
        count = max(1, len(names) // 10)
        return cls(names[count:], names[:count])

    def apply(self, sources: Sequence[Source]) -> tuple[list[Source], list[Source]]:
        """Return the files to train on and those held out. No text is in both, or twice."""
        by_name = {each.path.absolute().as_uri(): each for each in sources}
        training, held_out = (
            {by_name[name].text: by_name[name] for name in names if name in by_name}
            for names in (self.training, self.held_out)
        )
        kept = [source for text, source in training.items() if text not in held_out]
        if not kept or not held_out:
            raise MezzoError("one file is too little, as one is held out; give a folder with more")
        return kept, list(held_out.values())


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.checkpoint = folder / "checkpoint.safetensors"

    def read(self) -> tuple[RunSettings, Split]:
        return self._read("settings.json", RunSettings), self._read("split.json", Split)

    def write(self, settings: RunSettings, split: Split) -> None:
        try:
            self.folder.mkdir(exist_ok=True)
            for name, content in {"settings.json": settings, "split.json": split}.items():
                text = msgspec.json.format(msgspec.json.encode(content)) + b"\n"
                write_atomically(self.folder / name, text)
        except OSError as error:
            raise MezzoError(
                f"cannot write {self.folder} ({error.strerror}); choose another --output"
            ) from None

    def log(self, **figures: float) -> None:
        with (self.folder / "log.jsonl").open("ab") as stream:
            stream.write(msgspec.json.encode(figures) + b"\n")

    def _read(self, name: str, kind: type[Content]) -> Content:
        try:
            return msgspec.json.decode((self.folder / name).read_bytes(), type=kind)
        except (OSError, msgspec.DecodeError):
            raise MezzoError(
                f"{self.folder / name} is missing or damaged; remove that folder to start again"
            ) from None

"""The cases on which rewrites with an instruction are measured."""

import re
from pathlib import Path

import msgspec

from diffusion.evaluation.execution import passes

FOLDER = Path(__file__).with_name("rewrite_cases")


class Case(msgspec.Struct, frozen=True):
    kind: str
    language: str
    instruction: str
    code: str
    """A whole file, with « and » around the selection."""
    has: list[str]
    lacks: list[str]
    """Patterns that say whether a rewrite has followed the instruction."""
    solution: str
    tests: str

    @property
    def parts(self) -> list[str]:
        """The prefix, the selection and the suffix."""
        return re.split("[«»]", self.code)

    def accepts(self, rewrite: str) -> bool:
        def found(pattern: str) -> bool:
            return bool(re.search(pattern, rewrite, re.DOTALL))

        prefix, _, suffix = self.parts
        program = f"{prefix}{rewrite}{suffix}\n{self.tests}"
        follows = all(map(found, self.has)) and not any(map(found, self.lacks))
        return follows and passes(program, language=self.language)


def load(split: str) -> list[Case]:
    files = [FOLDER / f"{name}.toml" for name in ("report", "tune") if split in ("all", name)]
    decoded = (msgspec.toml.decode(file.read_bytes(), type=dict[str, list[Case]]) for file in files)
    return [case for each in decoded for case in each["case"]]

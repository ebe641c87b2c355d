"""An open file as the search for a next edit sees it, and what that search can find."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from diffusion.api import Edit
from diffusion.next_edit.history import Change
from diffusion.text.calls import Calls
from diffusion.text.languages import Language
from diffusion.text.lexer import without_prose


@dataclass(frozen=True, eq=False)
class File:
    name: str
    """Its path in the project."""
    language: Language
    lines: Sequence[str]
    changes: Sequence[Change] = ()

    @cached_property
    def text(self) -> str:
        return "\n".join(self.lines)

    @cached_property
    def starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines), initial=0))

    @cached_property
    def code(self) -> str:
        return without_prose(self.language.name, self.text)

    @cached_property
    def parsed(self) -> Calls | None:
        return Calls(self.language, self.text) if self.language.grammar else None

    def row(self, offset: int) -> int:
        return self.text.count("\n", 0, offset)

    def without(self, changes: Iterable[Change]) -> "File":
        """Return the file as it would be if these changes had not been made."""
        lines = list(self.lines)
        for each in sorted(changes, key=lambda each: (-each.start, -each.stop)):
            lines[each.start : each.stop] = each.old
        return File(self.name, self.language, lines)


@dataclass(frozen=True)
class NextEdit:
    file: File
    edit: Edit
    causes: Sequence[Change]
    """The changes that call for it, the one that shows best what is wanted last."""
    features: dict[str, float] | None = field(default=None, compare=False)
    """None if the scopes leave no doubt of it."""
    hole: tuple[int, int] | None = None
    """The span, in the edit's text, of a stand-in that the model may replace."""

    @cached_property
    def rows(self) -> range:
        return range(self.file.row(self.edit.start), self.file.row(self.edit.end) + 1)

    @cached_property
    def old(self) -> str:
        """The lines that it touches."""
        return "\n".join(self.file.lines[self.rows.start : self.rows.stop])

    @cached_property
    def new(self) -> str:
        first = self.file.starts[self.rows.start]
        return (
            self.old[: self.edit.start - first] + self.edit.text + self.old[self.edit.end - first :]
        )

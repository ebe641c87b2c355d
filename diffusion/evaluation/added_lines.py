"""The lines that a newer version of a project added, each in its file as it then stood."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from diffusion.text.languages import language_of
from diffusion.text.syntax import LONGEST_LINE, has_grammar

RENAME_SIMILARITY = 0.5
"""The share of its lines that a file keeps under a new name, as in git."""
LONGEST_EXACT_DIFF = 5000
"""In a file of more lines, matching on the commonest ones would take minutes."""


@dataclass(frozen=True)
class AddedLine:
    """The file is edited from the top down: it is new above this line, and still old below."""

    name: str
    """The file's path in the project."""
    new: Sequence[str]
    number: int
    """The line's index in `new`."""
    old: Sequence[str]
    resume: int
    """The index in `old` of the first line below. Those that the edit replaces are gone."""

    @property
    def language(self) -> str:
        return language_of(self.name).name

    @property
    def text(self) -> str:
        return self.new[self.number].rstrip()

    @property
    def indent(self) -> str:
        return self.text.removesuffix(self.text.lstrip())

    @property
    def above(self) -> str:
        return "".join(f"{line}\n" for line in self.new[: self.number])

    @property
    def below(self) -> str:
        return "\n" + "\n".join(self.old[self.resume :])

    @property
    def future(self) -> str:
        """Return what the author wrote from this line on, which only the judge may see."""
        return "\n".join(line.rstrip() for line in self.new[self.number :])


def find(old: Mapping[str, str], new: Mapping[str, str]) -> list[AddedLine]:
    """Compare two versions, each a map from paths to texts with LF line ends."""
    gone = {name: _distinct(old[name]) for name in sorted(old.keys() - new.keys())}
    lines: list[AddedLine] = []
    for name in sorted(filter(has_grammar, new)):
        earlier = old.get(name if name in old else _former_name(new[name], gone), "")
        if earlier != new[name]:
            lines += _in_file(name, earlier.split("\n"), new[name].split("\n"))
    return lines


def sample(lines: Sequence[AddedLine], size: int, seed: int) -> list[AddedLine]:
    """Keep the lines in order, so that a server that remembers edits has seen no later one."""
    order = list(range(len(lines)))
    random.Random(seed).shuffle(order)
    return [lines[index] for index in sorted(order[:size])]


def _in_file(name: str, old: list[str], new: list[str]) -> Iterator[AddedLine]:
    # Nobody retypes a line to indent it.
    bare_old, bare_new = ([line.strip() for line in lines] for lines in (old, new))
    matcher = SequenceMatcher(None, bare_old, bare_new, autojunk=len(new) > LONGEST_EXACT_DIFF)
    for change, _, resume, first, end in matcher.get_opcodes():
        for number in range(first, end) if change != "equal" else ():
            if bare_new[number] and len(new[number]) <= LONGEST_LINE:
                yield AddedLine(name, new, number, old, resume)


def _former_name(text: str, gone: Mapping[str, set[str]]) -> str:
    lines = _distinct(text)
    shares = {
        name: len(lines & other) / max(len(lines), len(other), 1) for name, other in gone.items()
    }
    best = max(shares, key=shares.__getitem__, default="")
    return best if best and shares[best] >= RENAME_SIMILARITY else ""


def _distinct(text: str) -> set[str]:
    return {line.strip() for line in text.split("\n")} - {""}

"""Changes that the model likes and cannot judge, because it sees only a few lines of a project."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from keyword import iskeyword

from diffusion.tasks.job import Job
from diffusion.tasks.passage import AFTER, BEFORE, Passage

_WORD = re.compile(rb"[\w\x80-\xff]+")
_MEMBER = re.compile(rb"(\.|::|->)$")
_SWITCHES = {b"True", b"False", b"true", b"false", b"not"}


def is_habit(job: Job, passage: Passage, word: range) -> bool:
    """Tell whether a name stands between the same neighbours outside the selection too."""
    stretch = passage.spelled(word.start - 1, word.stop + 1).decode(errors="ignore")
    named = re.search(rb"\w{4}", passage.spelled(word.start, word.stop))
    return bool(named) and (stretch in job.prefix or stretch in job.suffix)


class Swap:
    """What becomes of the names if some tokens take a word's place."""

    def __init__(self, passage: Passage, part: range, word: range, tokens: Sequence[int]) -> None:
        self._before = passage.spelled(word.start - 1, word.start)
        self._after = passage.spelled(word.stop, word.stop + 1)
        self._old, self._new = passage.spelled(word.start, word.stop), passage.spell(tokens)
        self._seen = _WORD.findall(passage.spelled(part.start - BEFORE, part.stop + AFTER))
        old, new = (set(_WORD.findall(each)) for each in (self._old, self._new))
        self.lost, self._gained = old - new, new - old
        self.drops_a_word = bool(old - _SWITCHES) and not new

    @property
    def is_rash(self) -> bool:
        old, new = (_WORD.findall(self._before + x + self._after) for x in (self._old, self._new))
        glues = not set(new) <= {*old, *self._gained}
        return glues or any(map(self._must_stay, self.lost - _SWITCHES))

    def _must_stay(self, name: bytes) -> bool:
        """A rare name or a member surprises the model, right or wrong. Only their typos count."""
        rare = self._seen.count(name) < 2
        member = _MEMBER.search(self._before + self._old.partition(name)[0])
        if member or (rare and len(name) > 3):
            alike = [each for each in self._gained if abs(len(each) - len(name)) <= 1]
            return not get_close_matches(name, alike, cutoff=0.75)
        if name.isdigit() or iskeyword(name.decode(errors="ignore")) or self._after[:1] == b"(":
            return False
        # A variable gives way only to another that exists.
        return any(each.isdigit() or each not in self._seen for each in self._gained)

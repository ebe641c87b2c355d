"""A document's latest edits, with keystrokes merged into whole changes, and undone ones dropped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

from diffusion.text.units import shared_ends

MOST_CHANGES, MOST_DECLINED = 64, 256
LARGEST_CHANGE = 20_000
"""In characters. A larger one is a paste or a reload, which no other place is to follow."""

_clock = count(1)


@dataclass(frozen=True)
class Change:
    """Whole lines, without their ends, that have taken the place of others."""

    start: int
    """Where the new lines are now."""
    old: tuple[str, ...]
    new: tuple[str, ...]
    time: int
    """It orders the changes of all documents."""
    batch: int

    @property
    def stop(self) -> int:
        return self.start + len(self.new)


class History:
    def __init__(self) -> None:
        self.changes: list[Change] = []
        """The latest last. They never overlap."""
        self.declined: dict[tuple[str, str], None] = {}
        """Lines that the user did not want changed, each with what it would have become."""
        self._batch = 0

    def end_batch(self) -> None:
        """Edits that come together, as from several cursors, are one batch."""
        self._batch += 1

    def note(self, start: int, old: Sequence[str], new: Sequence[str]) -> None:
        same, tail = shared_ends(old, new)
        start, old, new = start + same, old[same : len(old) - tail], new[same : len(new) - tail]
        if not old and not new:
            return
        change = Change(start, tuple(old), tuple(new), next(_clock), self._batch)
        stop, growth, others = start + len(old), len(new) - len(old), []
        for each in self.changes:
            inside = start <= each.start and each.stop <= stop
            if not inside and each.stop <= start:
                others.append(each)
            elif not inside and each.start >= stop:
                others.append(replace(each, start=each.start + growth) if growth else each)
            elif (each.start, each.new, each.old) == (start, change.old, change.new):
                change = replace(change, old=change.new)
                self.decline("\n".join(each.old), "\n".join(each.new))
            elif each is self.changes[-1] or each.batch >= self._batch - 1:
                change = _merged(each, change)
        is_kept = (
            change.old != change.new and sum(map(len, change.old + change.new)) <= LARGEST_CHANGE
        )
        self.changes = [*others, *[change] * is_kept][-MOST_CHANGES:]

    def decline(self, old: str, new: str) -> None:
        self.declined[old.strip(), new.strip()] = None
        if len(self.declined) > MOST_DECLINED:
            del self.declined[next(iter(self.declined))]

    def forget(self, times: Sequence[int]) -> None:
        self.changes = [each for each in self.changes if each.time not in times]


def _merged(earlier: Change, later: Change) -> Change:
    """The later one's `start` and `old` are of the text as the earlier one left it."""
    offset = later.start - earlier.start
    above, below = earlier.new[: max(0, offset)], earlier.new[offset + len(later.old) :]
    old = later.old[: max(0, -offset)] + earlier.old + later.old[len(earlier.new) - offset :]
    return replace(
        later, start=min(earlier.start, later.start), old=old, new=above + later.new + below
    )

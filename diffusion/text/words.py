"""Splitting code into words and single signs, each with the space before it."""

import re
from collections.abc import Sequence

# All that is not ASCII counts as a letter, so that a mark is never parted from its base.
_WORD = re.compile(r"\s*(?:[\w\x80-\U0010ffff]+|\S)|\s+")


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def agreed_prefix(shares: Sequence[tuple[str, float]], quorum: float) -> str:
    """Return the most words of the first text that texts with a quorum of the shares start with."""
    voters = [(words(text), share) for text, share in shares]
    best = voters[0][0]
    for count in range(len(best), 0, -1):
        if sum(share for said, share in voters if said[:count] == best[:count]) >= quorum:
            return "".join(best[:count])
    return ""

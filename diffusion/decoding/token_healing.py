"""Token healing: filling at a cursor that stands inside what would be one token.

At `ret▮` or `print(▮)`, the tokens beside the cursor are ones that a longer token could replace.
They are taken out of the context, as the hole's left and right edge, and the model may only draw
tokens that spell them again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, takewhile

from torch import Tensor

from diffusion.decoding.sampler import Canvas
from diffusion.models.vocabulary import TokenIndex, Vocabulary, window

CHARACTERS_PER_TOKEN = 8
"""How much text is tokenised for each token wanted. Code averages under four."""
LONGEST_EDGE = 24


@dataclass(frozen=True)
class Hole:
    """A cursor in tokens. The text is prefix, left edge, the fill, right edge and suffix."""

    vocabulary: Vocabulary
    prefix: list[int]
    left_edge: list[int]
    right_edge: list[int]
    suffix: list[int]

    @classmethod
    def between(cls, vocabulary: Vocabulary, prefix: str, suffix: str, tokens: int) -> "Hole":
        reach = tokens * CHARACTERS_PER_TOKEN
        prefix, suffix = prefix[-reach:], suffix[:reach]
        before, after = window(vocabulary.encode(prefix), vocabulary.encode(suffix), tokens)

        # In most vocabularies, only a tab can join the line feed at a line's start.
        closed = prefix.endswith("\n") and "\n\t" not in prefix + suffix
        closed = closed and not vocabulary.forward.extending(b"\n  ")
        pieces = vocabulary.pieces
        left = 0 if closed else _edge(vocabulary.forward, [pieces[t] for t in before[::-1]], 1)
        closed = suffix.startswith("\n") and not vocabulary.joins_line_feeds
        right = 0 if closed else _edge(vocabulary.backward, [pieces[t] for t in after], -1)
        split = len(before) - left
        return cls(vocabulary, before[:split], before[split:], after[:right], after[right:])

    @property
    def edge_tokens(self) -> int:
        return len(self.left_edge) + len(self.right_edge)

    def canvas(self, length: int) -> "HealingCanvas":
        return HealingCanvas([None] * length, hole=self)

    def tokenise(self, fill: str) -> list[int]:
        """Return the natural tokens of this fill with the edges around it."""
        left, right = (self.vocabulary.spell(x).decode() for x in (self.left_edge, self.right_edge))
        return self.vocabulary.encode(left + fill + right)

    def new_text(self, tokens: Sequence[int | None]) -> bytes:
        """Return what the first tokens of a canvas spell after the left edge."""
        return self.vocabulary.spell(tokens)[len(self.vocabulary.spell(self.left_edge)) :]

    def unspelled(self, tokens: Sequence[int | None], more: bytes = b"") -> bytes:
        """Return what the first tokens of a canvas have yet to spell of the left edge and more."""
        return (self.vocabulary.spell(self.left_edge) + more)[len(self.vocabulary.spell(tokens)) :]


@dataclass(eq=False)
class HealingCanvas(Canvas):
    """A canvas that spells the hole's left edge from its start, and the right one from its end."""

    hole: Hole = field(kw_only=True)

    def constraint(self) -> tuple[int, Tensor] | None:
        vocabulary, masks = self.hole.vocabulary, self.masks
        left = self.hole.unspelled(self.slots[: masks[0]])
        spelled = len(vocabulary.spell(self.slots[masks[-1] + 1 :]))
        right = vocabulary.spell(self.hole.right_edge)[::-1][spelled:]
        if not left and not right:
            return None
        tokens = vocabulary.forward.matching(left) if left else vocabulary.backward.matching(right)
        if len(masks) == 1:
            # One token has to finish both edges, and may not use the same byte for both.
            pieces, least = vocabulary.pieces, len(left) + len(right)
            tokens = [
                t for t in tokens if len(pieces[t]) >= least and pieces[t].endswith(right[::-1])
            ]
        return masks[0 if left else -1], vocabulary.select(tokens)

    @property
    def decoded(self) -> bytes:
        """Return the new text up to the first mask."""
        return self.hole.new_text(list(takewhile(lambda slot: slot is not None, self.slots)))

    def first_line(self) -> str | None:
        """Return the fill's first line, once all of it is there."""
        line, ended, _ = self.decoded.partition(b"\n")
        return line.decode() if ended and _is_whole(line) else None

    def fill(self) -> str | None:
        """Return the text between the edges, or None if it is unfinished or broken."""
        spell, hole = self.hole.vocabulary.spell, self.hole
        text, right = hole.new_text(self.slots), spell(hole.right_edge)
        healed = spell(self.slots).startswith(spell(hole.left_edge)) and text.endswith(right)
        middle = text.removesuffix(right)
        return middle.decode() if healed and not self.masks and _is_whole(middle) else None


def _edge(index: TokenIndex, outward: Sequence[bytes], direction: int) -> int:
    """Count the tokens beside the cursor that a token reaching across the cursor would overlap."""
    text, overlap = b"", 0
    for piece in outward:
        if len(text) + len(piece) > LONGEST_EDGE or not index.within(piece[::direction]):
            break
        text = piece[::direction] + text
    for length in range(1, len(text) + 1):
        if index.extending(text[-length:]):
            overlap = length
    for count, size in enumerate(accumulate(map(len, outward), initial=0)):
        if size > len(text):
            break
        if size >= overlap and _is_whole(text[len(text) - size :][::direction]):
            return count
    return 0


def _is_whole(text: bytes) -> bool:
    return text.decode(errors="ignore").encode() == text

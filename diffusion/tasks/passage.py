"""A selection as tokens, and how much the model doubts each of its words."""

import re
from bisect import bisect_left, bisect_right
from codecs import getincrementaldecoder
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate

from diffusion.errors import MezzoError
from diffusion.runtime.runtime import Context
from diffusion.runtime.slots import Slots
from diffusion.tasks.job import Job, Work

PART_TOKENS = 320
"""A longer selection is worked on in parts, so that its time grows with its length."""
WORD_TOKENS = 32
"""A longer word is data. Masking it whole would take memory with the square of its length."""
BEFORE, AFTER = 192, 64
STRIDES = {"low": 3, "medium": 4, "high": 7}
_JOINED = re.compile(rb"[\w\x80-\xff]{2}")

Scores = dict[range, float]


class Passage:
    def __init__(self, job: Job, reach: int = BEFORE) -> None:
        """`reach` is how many tokens before the selection may be read."""
        self._job, vocabulary = job, job.model.vocabulary
        self.spell = vocabulary.spell
        before, after = job.prefix[-8 * reach :], job.suffix[: 8 * AFTER]
        self.ids = vocabulary.encode(before + job.text + after, composed=False)
        self._before, self._after = before.encode(), after.encode()
        self._pieces = pieces = [vocabulary.pieces[id_] for id_ in self.ids]
        self._spelling = b"".join(pieces)
        if self._spelling != self._before + job.text.encode() + self._after:
            raise MezzoError("the text has a control character that this model cannot spell")
        self.offsets = offsets = list(accumulate(map(len, pieces), initial=-len(self._before)))
        """Each token's offset in bytes, counted from the selection's start."""
        decoded = map(getincrementaldecoder("utf-8")().decode, pieces)
        self.characters = list(accumulate(map(len, decoded), initial=-len(before)))
        """The same in characters. Tokens that share a character all have its offset."""
        self.tokens = range(
            bisect_right(offsets, 0) - 1, bisect_left(offsets, len(job.text.encode()))
        )

    @cached_property
    def words(self) -> list[range]:
        """Data is cut into pieces."""
        words, pieces = list[range](), self._pieces
        for index in self.tokens:
            if words and _JOINED.fullmatch(pieces[index - 1][-1:] + pieces[index][:1]):
                words[-1] = range(words[-1].start, index + 1)
            else:
                words.append(range(index, index + 1))
        return [
            word[start : start + WORD_TOKENS]
            for word in words
            if pieces[word.start].strip() or len(word) > 1
            for start in range(0, len(word), WORD_TOKENS)
        ]

    def parts(self) -> list[tuple[range, list[range]]]:
        """Divide the selection's tokens evenly, and give each part's words with it."""
        count = -(-len(self.tokens) // PART_TOKENS)
        groups: dict[int, list[range]] = {}
        for word in self.words:
            number = (word.start - self.tokens.start) * count // len(self.tokens)
            groups.setdefault(number, []).append(word)
        return [(self.around(words[0].start, words[-1].stop), words) for words in groups.values()]

    def around(self, start: int, stop: int, margin: int = 3) -> range:
        return range(max(0, start - margin), min(len(self.ids), stop + margin))

    def slots(self, part: range, masked: Iterable[range]) -> list[int | None]:
        hidden = {index for word in masked for index in word}
        return [None if index in hidden else self.ids[index] for index in part]

    def prefill(self, part: range, slots: Slots) -> Context:
        before = self.ids[max(0, part.start - BEFORE) : part.start]
        return self._job.prefill(before, self.ids[part.stop : part.stop + AFTER], slots)

    def doubts(self, part: range, words: Sequence[range]) -> Work[Scores]:
        """Mask every word in its turn."""
        stride = min(STRIDES[self._job.effort], len(words))
        context, doubts = self.prefill(part, self.slots(part, words[::stride])), Scores()
        for offset in range(stride):
            doubts |= self._gaps(context, part, words[offset::stride])
            yield (offset + 1) / stride
        return doubts

    def _gaps(self, context: Context, span: range, words: Sequence[range]) -> Scores:
        """Mask these words at once, and return the nats by which each loses to the model's own."""
        rows = context([self.slots(span, words)])
        sizes = list(map(len, words))
        written = rows[range(len(rows)), [self.ids[index] for word in words for index in word]]
        gaps = (rows.amax(dim=-1) - written).split(sizes)
        # Among words that it would write itself, the less sure come first.
        unsure = (1 - written.exp()).split(sizes)
        return {
            word: gap.sum().item() + each.mean().item() / 10
            for word, gap, each in zip(words, gaps, unsure, strict=True)
        }

    def text_with(self, changes: Mapping[range, Sequence[int]]) -> str | None:
        """Return the selection with these tokens replaced, or None if that reaches outside it."""
        whole, origin = bytearray(self._spelling), self.offsets[0]
        for span in sorted(changes, key=lambda span: -span.start):
            start, end = self.offsets[span.start] - origin, self.offsets[span.stop] - origin
            whole[start:end] = self.spell(changes[span])
        rest = whole[len(self._before) :]
        if not whole.startswith(self._before) or not rest.endswith(self._after):
            return None
        try:
            return rest[: len(rest) - len(self._after)].decode()
        except UnicodeDecodeError:
            return None

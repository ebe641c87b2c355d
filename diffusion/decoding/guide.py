"""The guide: n-gram counts from the project shift the predictions, and long matches are drafts.

Wherever the text before a mask occurs elsewhere, the token that follows it there gains a bonus.
The bonus is a weighted sum of features, fitted so that the result is still a true probability.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import islice, takewhile
from typing import NamedTuple

from torch import Tensor

from diffusion.decoding.query import Query
from diffusion.models.calibration import GUIDE_FEATURES, GUIDE_SCOPES
from diffusion.models.vocabulary import Vocabulary
from diffusion.text.ngrams import endings, flattened, is_word_character, occurrences
from diffusion.text.words import words

LINE_FEED = -1
"""Stands for all the tokens that start a new line, since a match does not tell the indentation."""
ENOUGH_OCCURRENCES = 20
"""Once a scope has given so many, shorter n-grams are not looked for in it."""
DRAFT_ORDER, LONGEST_DRAFT = 3, 20
LOOKAHEAD = 160
MOST_SURPRISE = 8.0
UNBOUND_BONUS = 2.5
"""Nats for starting a line with a variable that the next lines read and nothing has set."""
_APART = "\0"


class _Count(NamedTuple):
    order: int
    """The length of the longest n-gram that the token follows."""
    times: int
    share: float
    """Its part of all that follows that n-gram."""
    following: str
    """The rest of one such line."""


class Guide:
    def __init__(
        self,
        vocabulary: Vocabulary,
        texts: Mapping[str, Sequence[str]],
        weights: Mapping[str, float],
        unbound: Collection[str] = (),
    ) -> None:
        """`texts` are by scope: what the model reads, the rest of the file, and other files."""
        self._vocabulary, self._weights, self._unbound = vocabulary, weights, unbound
        self._texts = {scope: flattened(_APART.join(texts[scope])) for scope in GUIDE_SCOPES}
        self._counts, self._first_token = cache(self._count), cache(self._tokenise)

    @classmethod
    def of(cls, query: Query, weights: Mapping[str, float]) -> "Guide":
        hole, place, request = query.hole, query.place, query.request
        above, below, passages = (
            hole.vocabulary.spell(ids).decode(errors="ignore")
            for ids in (hole.prefix + hole.left_edge, hole.suffix, query.passages)
        )
        file = [place.prefix[: -len(above) or None], place.suffix[len(below) :]]
        own = flattened(place.prefix + place.suffix)
        others = [text for each in request.matches if (text := flattened(each.text)) not in own]
        texts = [[above, below, passages], file, others]
        unbound = query.names.unbound if request.automatic else ()
        return cls(hole.vocabulary, dict(zip(GUIDE_SCOPES, texts, strict=True)), weights, unbound)

    def shift(self, row: Tensor, before: str, typed: str) -> None:
        """Change a mask's log-probabilities in place. Its token has to start with `typed`."""
        bonuses = {
            token: sum(self._weights.get(name, 0) * value for name, value in features.items())
            for token, features in self.features(row, before, typed).items()
        }
        line = (before + typed).rpartition("\n")[2].lstrip()
        rests = [name[len(line) :] for name in self._unbound if name.startswith(line)]
        for token in {self._first_token(_start(before, typed) + rest) for rest in rests if rest}:
            bonuses[token] = bonuses.get(token, 0) + UNBOUND_BONUS
        if LINE_FEED in bonuses:
            row += bonuses.pop(LINE_FEED) * self._vocabulary.line_feeds.to(row.device)
        row[list(bonuses)] += row.new_tensor(list(bonuses.values()))
        row -= row.logsumexp(dim=-1)

    def features(self, row: Tensor, before: str, typed: str) -> dict[int, dict[str, float]]:
        """A token that the model finds surprising can gain more: it may be a project's own name."""
        counts, found = self._counts(before, typed), dict[int, dict[str, float]]()
        longest = {s: max(c.order for c in each.values()) for s, each in counts.items() if each}
        pieces = self._vocabulary.pieces
        letters = len(list(takewhile(is_word_character, reversed((before + typed)[-32:]))))
        tokens = sorted({token for each in counts.values() for token in each} - {LINE_FEED})
        surprises = dict(zip(tokens, (-row[tokens]).clamp(max=MOST_SURPRISE).tolist(), strict=True))
        for scope, order in longest.items():
            for token, count in counts[scope].items():
                piece = pieces[token].decode(errors="ignore")[len(typed) :] if token >= 0 else ""
                continues = math.log1p(letters) * is_word_character(piece[:1])
                surprise = count.share * surprises.get(token, 0) / MOST_SURPRISE
                values = (
                    1,
                    math.log(count.order),
                    math.log(count.times),
                    count.share,
                    count.share * math.log(count.order),
                    count.order == order,
                    count.order == max(longest.values()),
                    continues,
                    any(map(is_word_character, piece)),
                    surprise,
                    surprise * math.log(count.order),
                    surprise * continues,
                )
                names = (f"{scope}: {name}" for name in GUIDE_FEATURES)
                found.setdefault(token, {}).update(zip(names, values, strict=True))
        return found

    def draft(self, before: str, typed: str) -> list[int]:
        """Return how the line goes on at the longest match. A longer match earns a longer draft."""
        counts = [c for each in self._counts(before, typed).values() for c in each.values()]
        best = max(counts, key=lambda count: (count.order, count.share), default=None)
        if not best or best.order < DRAFT_ORDER or best.share <= 0.5:
            return []
        return self._vocabulary.encode(best.following)[: min(best.order, LONGEST_DRAFT)]

    def _count(self, before: str, typed: str) -> dict[str, dict[int, _Count]]:
        ngrams, start = endings(before + typed), _start(before, typed)
        return {scope: self._follow(ngrams, text, start) for scope, text in self._texts.items()}

    def _follow(
        self, ngrams: Sequence[tuple[int, str]], text: str, start: str
    ) -> dict[int, _Count]:
        counts: dict[int, _Count] = {}
        for order, ngram in ngrams:
            ends = islice(occurrences(ngram, text), ENOUGH_OCCURRENCES)
            rests = [text[end : end + LOOKAHEAD].partition(_APART)[0] for end in ends]
            lines = [start + rest.partition("\n")[0] for rest in rests if rest]
            tokens = [self._first_token(line[: len(start) + 24]) for line in lines]
            for token, count in Counter(tokens).items():
                following = lines[tokens.index(token)]
                counts.setdefault(token, _Count(order, count, count / len(tokens), following))
            if len(rests) == ENOUGH_OCCURRENCES:
                break
        return counts

    def _tokenise(self, text: str) -> int:
        return next(iter(self._vocabulary.encode(text)), LINE_FEED)


def _start(before: str, typed: str) -> str:
    """Return what the next token starts with. An indentation leaves it its last space."""
    indenting = before.endswith(" ") and before.rstrip(" ").endswith("\n")
    return typed or " " * indenting


def sources(query: Query, fill: str) -> list[str]:
    """Name the files that the model read, and those where the fill's start follows the cursor's."""
    if not fill.strip():
        return []
    read = flattened(query.hole.vocabulary.spell(query.passages).decode(errors="ignore"))
    ngram = next((each for _, each in reversed(endings(query.place.line_start))), "")
    start = (ngram + "".join(words(fill.partition("\n")[0])[:3])).strip()
    agreeing = [each for each in query.request.matches if start and start in each.text]
    passages = [each for each in query.request.passages if flattened(each.text[:40]) in read]
    return list(dict.fromkeys(each.file for each in agreeing + passages))

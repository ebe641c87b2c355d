"""What a project has that bears on a cursor: passages for the model, and matches for its guide."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec import structs

from diffusion.api import MOST_EXCERPTS, WINDOW_CHARACTERS, Excerpt, Request
from diffusion.project.files import STEM, WORD, Entry, with_line_feeds
from diffusion.project.index import distance
from diffusion.text.ngrams import endings, occurrences
from diffusion.text.units import one_letter_from

NEARBY_CHARACTERS = 400
"""The words in so much text above the cursor say what the place is about."""
SEEN_ABOVE, SEEN_BELOW = 800, 200
"""The model reads at least so much of the cursor's own file, so that is not looked in."""
OWN_CHARACTERS = 200_000
"""How much of the cursor's file is looked in, on each side."""
SEARCHED_CHARACTERS = 400_000
"""A keystroke searches only so much of the most related files, to keep within its time."""
MOST_MATCHES, MATCHES_PER_FILE = 32, 6
MATCH_BEFORE, MATCH_AFTER = 160, 200
PASSAGES, PASSAGE_CHARACTERS = 2, 360
PASSAGE_FILES, PASSAGE_WORDS, PLACES_PER_WORD = 8, 16, 12
SPELLING_FILES = 500


class Neighbourhood:
    """A project's files in the order of their bearing on a place. It serves for several lines."""

    def __init__(
        self, others: Iterable[Entry], name: str, above: str, below: str, recent: Sequence[str] = ()
    ) -> None:
        """`name` is the cursor's file, and `recent` names those that are open, latest first."""
        above, below = with_line_feeds(above), with_line_feeds(below)
        unseen = above[-OWN_CHARACTERS:-SEEN_ABOVE], below[SEEN_BELOW:OWN_CHARACTERS]
        files = [Entry.of(name, "\n".join(unseen)), *(e for e in others if e.name != name)]
        nearby = above[-NEARBY_CHARACTERS:]
        nearness = {found[0]: 1 + found.end() / len(nearby) for found in WORD.finditer(nearby)}
        shared = [entry.words.intersection(nearness) for entry in files]
        counts = Counter(word for words in shared for word in words)
        self._weights: dict[str, float] = {
            word: nearness[word] * math.log(1 + len(files) / count) * min(len(word), 10)
            for word, count in counts.items()
        }
        whole, parts = sum(self._weights.values()) or 1, name.split("/")
        favour = {each: 0.3 / math.sqrt(rank) for rank, each in enumerate([name, *recent], 1)}

        def bearing(entry: Entry, words: frozenset[str]) -> float:
            steps = distance(entry.name.split("/"), parts)
            likeness = math.fsum(map(self._weights.__getitem__, words)) / whole
            return likeness + favour.get(entry.name, 0) + 0.15 / (1 + steps)

        scored = sorted(zip(map(bearing, files, shared), range(len(files)), strict=True))
        self.files = [files[index] for _, index in reversed(scored)]

    def matches(self, before: str) -> list[Excerpt]:
        """Return the text around the longest n-grams that end as `before` does."""
        found: dict[tuple[Entry, int], None] = {}
        ngrams, searched = endings(before), list(self._searched(before))
        # A file that lacks an n-gram lacks the longer ones too.
        having: list[list[Entry]] = []
        for _, ngram in reversed(ngrams):
            having.append(searched := [entry for entry in searched if ngram in entry.flat])
        for (_, ngram), entries in zip(ngrams, reversed(having), strict=True):
            for entry in entries:
                for end in islice(occurrences(ngram, entry.flat), MATCHES_PER_FILE):
                    found[entry, end] = None
                if len(found) >= MOST_MATCHES:
                    return _excerpts(list(found)[:MOST_MATCHES])
        return _excerpts(list(found))

    def passages(self) -> list[Excerpt]:
        """Return the stretches that share the rarest words with the lines above the cursor."""
        rarest = sorted(self._weights, key=lambda word: (-self._weights[word], word))
        half, weight = PASSAGE_CHARACTERS // 2, self._weights.__getitem__
        buckets = defaultdict[tuple[Entry, int], dict[str, int]](dict)
        for entry in self.files[:PASSAGE_FILES]:
            for word in entry.words.intersection(rarest[:PASSAGE_WORDS]):
                for end in islice(occurrences(word, entry.text), PLACES_PER_WORD):
                    for number in (end // half, end // half - 1):
                        buckets[entry, number][word] = end
        ranked = sorted(buckets, key=lambda key: -math.fsum(map(weight, buckets[key])))
        chosen: list[tuple[Entry, int]] = []
        for entry, number in ranked:
            # What follows the likeness is what the cursor's line may be like.
            start = max(0, max(buckets[entry, number].values()) - half)
            if all(entry is not other or abs(start - at) > 2 * half for other, at in chosen):
                chosen.append((entry, start))
            if len(chosen) == PASSAGES:
                break
        return [Excerpt(e.name, _lines(e.text, at, at + PASSAGE_CHARACTERS)) for e, at in chosen]

    def has(self, passage: Excerpt) -> bool:
        return any(passage.text in each.text for each in self.files if each.name == passage.file)

    def _searched(self, before: str) -> Iterator[Entry]:
        """Yield the files that have the last word, or its stem, and the one before it first."""
        words = WORD.findall(before[-80:].rstrip())[-2:]
        if words and before.endswith(words[-1]):
            words[-1] = words[-1][:STEM]
        left, later = SEARCHED_CHARACTERS, []
        for entry in self.files:
            if not entry.words.issuperset(words):
                later += [entry] * (words[-1] in entry.words)
                continue
            yield entry
            if (left := left - len(entry.flat)) < 0:
                return
        for entry in later:
            yield entry
            if (left := left - len(entry.flat)) < 0:
                return


def informed(
    request: Request, others: Iterable[Entry], name: str, above: str, below: str
) -> Request:
    """Add excerpts to a request that stands alone. The text is that on each side of its cursor."""
    above, below = map(with_line_feeds, (above[-2 * OWN_CHARACTERS :], below[: 2 * OWN_CHARACTERS]))
    above, below = above[: above.rfind("\n") + 1], below.partition("\n")[2]
    found = Neighbourhood(others, name, above, below)
    passages, matches = tuple(found.passages()), tuple(found.matches(request.prefix))
    return structs.replace(request, passages=passages, matches=matches)


def spellings(
    others: Iterable[Entry], name: str, above: str, text: str, below: str
) -> tuple[Excerpt, ...]:
    """For each name that only this text has near it, find a line elsewhere that has it too.

    Failing that, find one with a name that is one letter from it.
    """
    above, text, below = map(with_line_feeds, (above, text, below))
    seen = Counter(WORD.findall(above[-WINDOW_CHARACTERS:] + text + below[:WINDOW_CHARACTERS]))
    unseen = above[-OWN_CHARACTERS:-WINDOW_CHARACTERS], below[WINDOW_CHARACTERS:OWN_CHARACTERS]
    files = [Entry.of(name, "\n".join(unseen)), *(e for e in others if e.name != name)]
    files.sort(key=lambda entry: distance(entry.name.split("/"), name.split("/")))
    found = []
    for word in dict.fromkeys(each for each in WORD.findall(text) if seen[each] == 1):
        for wanted in ({word}, one_letter_from(word)):
            shared = ((entry, wanted & entry.words) for entry in files[:SPELLING_FILES])
            lines = (_line_with(entry, each) for entry, words in shared for each in sorted(words))
            if excerpt := next(filter(None, lines), None):
                found.append(excerpt)
                break
        if len(found) == MOST_EXCERPTS:
            break
    return tuple(found)


def _line_with(entry: Entry, word: str) -> Excerpt | None:
    """An entry's words have their stems among them, which need not stand alone anywhere."""
    if not (found := re.search(rf"(?<!\w){re.escape(word)}(?!\w)", entry.text)):
        return None
    before = entry.text[max(0, found.start() - 40) : found.start()].rpartition("\n")[2]
    after = entry.text[found.end() : found.end() + 40].partition("\n")[0]
    return Excerpt(entry.name, before + word + after)


def _excerpts(places: Sequence[tuple[Entry, int]]) -> list[Excerpt]:
    """Join the matches that overlap, so that no text is counted twice."""
    spans = defaultdict[Entry, list[list[int]]](list)
    for entry, end in places:
        spans[entry].append([max(0, end - MATCH_BEFORE), end + MATCH_AFTER])
    excerpts = []
    for entry, own in spans.items():
        joined: list[list[int]] = []
        for span in sorted(own):
            if joined and span[0] <= joined[-1][1]:
                joined[-1][1] = span[1]
            else:
                joined.append(span)
        excerpts += [Excerpt(entry.name, _words(entry.flat, *span)) for span in joined]
    return excerpts


def _words(text: str, start: int, end: int) -> str:
    """Cut out a span, less any word that its end would cut in two."""
    part = text[start : end + 1]
    cut = re.match(r"\w*", part[::-1]) if end < len(text) else None
    return part[: len(part) - cut.end()] if cut else part


def _lines(text: str, start: int, end: int) -> str:
    """Widen or narrow a span to whole lines, if they are of a usual length."""
    first = text.rfind("\n", max(0, start - 120), start) + 1 or start * (start > 120)
    last = text.rfind("\n", first + 1, end)
    return text[first : last if last > 0 and end < len(text) else end].strip("\n")

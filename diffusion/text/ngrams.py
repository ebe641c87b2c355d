"""Finding the n-grams that end at a cursor in other text. Indentation and blank lines don't count.

An n-gram here is a run of n words or signs, so it does not depend on any model's tokens.
"""

import re
from collections.abc import Iterator

ORDERS = (24, 16, 12, 8, 6, 4, 3, 2, 1)
KEY_CHARACTERS = 240
_LINE_BREAK = re.compile(r"(?<![ \t])[ \t]*+[\r\n]\s*")
_UNIT = re.compile(r"\w+|[^\w \t]")


def flattened(text: str) -> str:
    return _LINE_BREAK.sub("\n", text)


def endings(before: str) -> list[tuple[int, str]]:
    """List the n-grams that end where this text does, longest first, each with its n."""
    key = flattened(before[-KEY_CHARACTERS:])
    starts = [found.start() for found in _UNIT.finditer(key)]
    return [(order, key[starts[-order] :]) for order in ORDERS if order <= len(starts)]


def occurrences(ngram: str, text: str) -> Iterator[int]:
    """Yield where each occurrence in flattened text ends. None starts in the middle of a word."""
    start, whole = text.find(ngram), is_word_character(ngram[0])
    while start >= 0:
        if not (whole and start and is_word_character(text[start - 1])):
            yield start + len(ngram)
        start = text.find(ngram, start + 1)


def is_word_character(character: str) -> bool:
    return character.isalnum() or character == "_"

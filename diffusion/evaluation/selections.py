"""Functions of real code in any language, each as its author wrote it and with a bug put in."""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from string import ascii_lowercase
from typing import NamedTuple

from diffusion.api import Edit
from diffusion.evaluation.holes import Cut
from diffusion.text import edits
from diffusion.text.languages import language_of
from diffusion.text.lexer import without_prose
from diffusion.text.scopes import Name, Scopes
from diffusion.text.source import Source

LINES = range(5, 26)
"""Of code. A function with more than as many again of comments is left out."""
_OPERATORS = "== !=, === !==, < > <= >=, + - *, += -=, && ||, and or"
_WORDS = "min max, any all, lower upper, break continue, append extend, push pop, keys items"
_SWITCHES = "True False, true false"
_SLIPS = {
    "wrong operator": [(r"(?<= )\S+(?= )", _OPERATORS)],
    "wrong constant": [(r"\b(?<!\.)\d+\b(?!\.)", "next"), (r"\w+", _SWITCHES)],
    "other swap": [(r"\w+", _WORDS), (r"\bnot |!(?=[\w(])(?<!\w!)", "")],
    "missing token": [(r"[(),:\]]|(?<= )\w+ ?|(?<=\()\w+", "")],
}
"""For each kind, where it can go, and the groups of what can take each other's place there."""


class Selection(NamedTuple):
    cut: Cut
    broken: dict[str, str]
    """The cut's text with a bug of each kind. No test says that it is one: it is only not what
    was written."""


def select(sources: Sequence[Source], sample: int, seed: int) -> list[Selection]:
    """Draw functions that do not overlap, from each language in turn."""
    rng, sources = random.Random(seed), list(sources)
    rng.shuffle(sources)
    languages: dict[str, list[tuple[Cut, Scopes]]] = {}
    for source in sources:
        found = languages.setdefault(language_of(source.path.name).name, [])
        if len(found) < 4 * sample:
            found += _functions(source)
    for found in languages.values():
        rng.shuffle(found)
    drawn = [each for turn in zip_longest(*languages.values()) for each in turn if each]
    return [Selection(cut, _with_bugs(cut, scopes, rng)) for cut, scopes in drawn[:sample]]


def _functions(source: Source) -> Iterator[tuple[Cut, Scopes]]:
    scopes, done = Scopes(language_of(source.path.name), source.text), 0
    code = without_prose(source.path.name, source.text)
    for start, end in scopes.functions():
        lines = len(re.findall(r"\w.*", code[start:end]))
        if start >= done and lines in LINES and source.text.count("\n", start, end) < 2 * lines:
            yield Cut(source, "function", start, end), scopes
            done = end


def _with_bugs(cut: Cut, scopes: Scopes, rng: random.Random) -> dict[str, str]:
    names = [each for each in scopes.names if cut.start <= each.start < cut.end]
    typos = [e for e in names if e.role != "definition" and re.fullmatch(r"\w{4,}", e.text)]
    swaps = [
        (each, others)
        for each in names
        if each.role == "use" and each.variable and each.variable.is_local
        if (others := [other.name for other in scopes.visible(each) if other.name != each.text])
    ]
    code = without_prose(cut.source.path.name, cut.answer)

    def renamed(name: Name, text: str) -> Edit:
        return Edit(name.start - cut.start, name.end - cut.start, text)

    bugs = {}
    if typos:
        bugs["typo"] = renamed(name := rng.choice(typos), _misspelled(name.text, rng))
    if swaps:
        name, variables = rng.choice(swaps)
        bugs["wrong variable"] = renamed(name, rng.choice(variables))
    for kind, ways in _SLIPS.items():
        if slips := [each for way in ways for each in _slips(code, *way)]:
            bugs[kind] = rng.choice(slips)
    return {kind: edits.apply(cut.answer, [edit]) for kind, edit in bugs.items()}


def _slips(code: str, pattern: str, groups: str) -> Iterator[Edit]:
    for found in re.finditer(pattern, code):
        others = [
            e for group in map(str.split, groups.split(",")) if found[0] in group for e in group
        ]
        others = [str(int(found[0]) + 1)] if groups == "next" else others if groups else [""]
        yield from (Edit(*found.span(), each) for each in others if each != found[0])


def _misspelled(word: str, rng: random.Random) -> str:
    """Drop, double or change a letter, or let two change places."""
    at = rng.randrange(1, len(word))
    start, end = word[:at], word[at + 1 :]
    slips = [start + end, start + word[at] * 2 + end, start + rng.choice(ascii_lowercase) + end]
    slips.append(start[:-1] + word[at] + start[-1] + end)
    return rng.choice([each for each in slips if each != word and each.isidentifier()])

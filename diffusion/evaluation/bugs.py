"""HumanEval's solutions with one bug put in, or with three related holes cut out."""

import io
import keyword
import random
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass

from diffusion.evaluation.humaneval import Task

KINDS = ("operator", "name", "constant", "missing token", "other swap")
_OPERATORS = (
    ("+", "-"),
    ("*", "+", "//"),
    ("/", "*"),
    ("%", "//"),
    ("+=", "-="),
    ("==", "!="),
    ("<", ">", "<=", ">="),
    ("and", "or"),
)
_OTHER_SWAPS = (
    ("min", "max"),
    ("any", "all"),
    ("lower", "upper"),
    ("break", "continue"),
    ("append", "extend"),
    ("sorted", "reversed"),
    ("floor", "ceil"),
    ("not", ""),
)


@dataclass(frozen=True)
class Bug:
    kind: str
    body: str
    line: tuple[int, int]
    """The span, in the body, of the line that has the bug."""


@dataclass(frozen=True)
class _Token:
    kind: int
    text: str
    start: int
    end: int


def plant(task: Task, kind: str, rng: random.Random) -> Bug | None:
    """Return a bug of this kind that the tests catch, if one is found. The task is a whole body."""
    body, tokens = task.answer, _tokens(task.answer)
    names = sorted(_variables(tokens))
    changes = [(token, text) for token in tokens for text in _replacements(token, kind, names)]
    for token, text in rng.sample(changes, min(5, len(changes))):
        # A token that was never typed leaves no second space behind.
        doubled = not text and body[token.start - 1] == " " == body[token.end : token.end + 1]
        broken = body[: token.start] + text + body[token.end + doubled :]
        start, end = (
            broken.rfind("\n", 0, token.start) + 1,
            (broken + "\n").index("\n", token.start),
        )
        if broken[start:end].strip() and not task.accepts(broken):
            return Bug(kind, broken, (start, end))
    return None


def related_holes(task: Task, rng: random.Random) -> list[str] | None:
    """Return the texts around a variable's first use and two later ones."""
    tokens = _tokens(task.answer)
    uses = [[each for each in tokens if each.text == name] for name in sorted(_variables(tokens))]
    if not (uses := [each for each in uses if len(each) >= 3]):
        return None
    first, *later = rng.choice(uses)
    holes = [first, *sorted(rng.sample(later, 2), key=lambda token: token.start)]
    starts, ends = [0, *(hole.end for hole in holes)], [*(hole.start for hole in holes), None]
    return [task.answer[start:end] for start, end in zip(starts, ends, strict=True)]


def _replacements(token: _Token, kind: str, names: list[str]) -> Iterator[str]:
    if kind in ("operator", "other swap"):
        groups = _OPERATORS if kind == "operator" else _OTHER_SWAPS
        group = next((each for each in groups if token.text in each), ())
        yield from (other for other in group if other != token.text)
    elif kind == "name" and token.text in names:
        yield from (other for other in names if other != token.text)
    elif kind == "constant" and token.text.isdecimal():
        yield str(int(token.text) + 1)
    elif kind == "constant" and token.text in ("True", "False"):
        yield str(token.text == "False")
    elif kind == "missing token":
        yield ""


def _variables(tokens: list[_Token]) -> set[str]:
    """Collect the names that are neither attributes nor called."""
    around = zip([None, *tokens], tokens, [*tokens[1:], None], strict=False)
    return {
        token.text
        for before, token, after in around
        if token.kind == tokenize.NAME and not keyword.iskeyword(token.text)
        if not (before and before.text == ".") and not (after and after.text == "(")
    }


def _tokens(body: str) -> list[_Token]:
    starts = [0, *(index + 1 for index, character in enumerate(body) if character == "\n")]
    return [
        _Token(
            token.type, token.string, start := starts[row - 1] + column, start + len(token.string)
        )
        for token in tokenize.generate_tokens(io.StringIO(body).readline)
        if token.type in (tokenize.NAME, tokenize.OP, tokenize.NUMBER)
        for row, column in [token.start]
    ]

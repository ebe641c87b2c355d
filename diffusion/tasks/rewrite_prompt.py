"""The prompt from which a causal model rewrites code: worked examples, and then the user's own."""

import math
import re
import tomllib
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

from diffusion.text.instruction import CONSTRUCTS, stem
from diffusion.text.languages import language_of
from diffusion.text.units import NAME

EXAMPLES = 2


class Example(NamedTuple):
    language: str
    instruction: str
    before: str
    after: str


def prompt(language: str | None, instruction: str, old: str) -> tuple[str, str]:
    """Return the prompt for code that starts at the margin, and the text that ends its rewrite."""
    name = language_of(language).name
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", old))])

    def task(language: str, asked: str, before: str) -> str:
        start = f"{fence}{language}\n"
        return f"Task: {asked}.\nOriginal:\n{start}{before}\n{fence}\nRewritten ({asked}):\n{start}"

    examples = _fitting(name, instruction, old)
    worked = (
        f"{task(e.language, e.instruction, e.before)}{e.after}\n{fence}\n\n" for e in examples
    )
    return "".join(worked) + task(name, instruction, old), f"\n{fence}"


def _fitting(language: str, instruction: str, old: str) -> list[Example]:
    """The most fitting comes last, nearest to the user's code."""
    words, rarity = _words(instruction), _rarity()
    code = set(NAME.findall(old))
    kin = {"python": "python", "lua": "lua"}.get(language, "javascript")

    def fit(example: Example) -> float:
        shared = sum(rarity[word] for word in sorted(words & _words(example.instruction)))
        own = set(NAME.findall(example.before))
        alike = len(code & own) / len(code | own)
        return (
            shared + 5 * alike + 4 * (example.language == kin) + 4 * (example.language == language)
        )

    return sorted(_examples(), key=fit)[-EXAMPLES:]


def _words(instruction: str) -> set[str]:
    constructs = {each.label for each in CONSTRUCTS if re.search(each.cue, instruction, re.I)}
    return {stem(word) for word in NAME.findall(instruction)} | constructs


@cache
def _rarity() -> dict[str, float]:
    counts = Counter(word for each in _examples() for word in _words(each.instruction))
    return {word: math.log(len(_examples()) / count) for word, count in counts.items()}


@cache
def _examples() -> list[Example]:
    text = Path(__file__).with_name("rewrite_examples.toml").read_text(encoding="utf-8")
    return [Example(**each) for each in tomllib.loads(text)["example"]]

"""Rewriting with a causal model, which is shown the original and told what to do with it."""

import math
import re
from collections.abc import Callable
from textwrap import indent as indented

from diffusion.decoding.edit_search import EditSearch
from diffusion.runtime.causal import CausalContext
from diffusion.tasks.job import Job, Work
from diffusion.tasks.rewrite_prompt import prompt
from diffusion.text.instruction import Instruction
from diffusion.text.place import indent_of

ROUNDS = {"low": (1, 3), "medium": (1, 4, 4), "high": (1, 4, 6, 6, 6)}
"""How many texts are written side by side, until one will do."""
MOST_ROWS = {"low": 400, "medium": 800, "high": 3000}
"""No further round starts after so many tokens have gone through the network."""


def edited(
    job: Job, instruction: Instruction, will_do: Callable[[list[str]], bool]
) -> Work[list[str]]:
    """Return new texts for the selection, the greedy one first and then the likeliest."""
    margin = indent_of(job.prefix.rpartition("\n")[2])
    # A line that is left of the margin is in a long string, where no space may be added or lost.
    margin *= all(e.startswith(margin) or not e.strip() for e in job.text.split("\n")[1:])
    old = job.text.replace(f"\n{margin}", "\n")
    asked, end = prompt(job.language, instruction.text or "simplify", old)
    vocabulary = job.model.vocabulary
    context = job.prefill(vocabulary.encode(asked), [], [], front=[])
    assert isinstance(context, CausalContext)
    words = [word for each in instruction.wanted for word in each.starts]
    search, found = EditSearch(context, vocabulary, old, end, words), dict[str, float]()
    size, passes = len(vocabulary.encode(old)), 0
    for count in ROUNDS[job.effort]:
        texts: list[tuple[str, float]] = []
        for _ in search.more(count, texts):
            passes += 1
            yield 1 - math.exp(-passes / (size + 8))
        for text, log_probability in texts:
            text = _in_style(indented(text, margin).strip(), f"\n{margin}{job.text}")
            found.setdefault(text, log_probability)
        if will_do(list(found)) or search.rows > MOST_ROWS[job.effort]:
            break
    greedy = list(found)[:1]
    return greedy + sorted(found.keys() - greedy, key=lambda text: -found[text])


def _in_style(text: str, original: str) -> str:
    """The examples are indented with spaces, which the model may take over."""
    if "\n\t" not in original or "\n " in original:
        return text
    return re.sub(
        r"(?m)^(\t*)((?:    |  )+)", lambda found: found[1] + "\t" * -(-len(found[2]) // 4), text
    )

"""Adapting a masked model: passages of code with holes in them, shaped as an editor's are.

Reading the context is most of the cost, so one passage has a hole every few lines. Most holes are
open: the model gets the same number of slots whatever is hidden, and must say where the fill ends.
The rest have one mask for each hidden token, which keeps the skill that scoring and repair use.
"""

import random
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, takewhile

import torch

from diffusion.models.model import OPEN_MASKS, Model
from diffusion.runtime.attention import WholeAttention
from diffusion.text.source import Source, draw_source
from diffusion.training.objective import RATE_DECAY, Loss, corrupt

PASSAGE_TOKENS = 300
EXACT_SHARE = 0.15
LONGEST_EXACT = 12
_NAME = re.compile(r"\w+")
_ENCLOSED = re.compile(r"""\(([^()]*)\)|\[([^\[\]]*)\]|"([^"]*)"|'([^']*)'""")


@dataclass
class Example:
    ids: list[int]
    rows: list[int] = field(default_factory=list)
    """The positions that have a target and a weight."""
    targets: list[int] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    tokens: int = 0
    """How many tokens, ends included, the weighted sum of cross-entropies is a bound for."""


def draw(
    model: Model, sources: Sequence[Source], rng: random.Random, unbiased: bool = True
) -> Example:
    source = draw_source(sources, rng)
    text, lines = source.text, source.code_lines
    index = rng.randrange(max(1, len(lines) - 20))
    shown = lines[index][0] if index else 0
    example = Example(model.framed([]))
    index += rng.randrange(min(6, len(lines)))
    while index < len(lines) and (not example.tokens or len(example.ids) < PASSAGE_TOKENS - 50):
        # Long comments would use up the passage.
        if lines[index][0] - shown > 700:
            if example.tokens and rng.random() < 0.2:
                break
            shown = text.find("\n", lines[index][0] - 250, lines[index][0]) + 1 or lines[index][0]
        start, end = _span(text, lines[index:], rng)
        _add_hole(example, model, text[shown:start], text[start:end], text[end : end + 24], rng)
        shown = end
        index = bisect_left(lines, (end + 1, 0)) + rng.choice((1, 1, 1, 2, 2, 4))
    example.ids += model.vocabulary.encode(text[shown : shown + 200])[: rng.randrange(16, 40)]
    example.ids += model.conventions.closing
    return example


def losses(model: Model, example: Example) -> Iterator[Loss]:
    device = model.hardware.device
    ids, rows = torch.tensor(example.ids, device=device), torch.tensor(example.rows, device=device)
    hidden = model.encode(ids, WholeAttention(model, len(ids)))
    predictions = model.predict(hidden[rows - model.conventions.shift], ids[rows])
    chosen = predictions[range(len(rows)), example.targets]
    bound = -chosen @ torch.tensor(example.weights, device=device)
    yield Loss(bound, bound.item())


def _span(text: str, lines: Sequence[tuple[int, int]], rng: random.Random) -> tuple[int, int]:
    """Choose a hole that starts on the first of these lines."""
    first, last = lines[0]
    indented = last - len(text[first:last].lstrip())
    start = rng.choice((first, indented, rng.randint(indented, last)))
    [shape] = rng.choices(("line", "lines", "enclosed", "words", "anywhere"), (34, 26, 10, 14, 16))
    if shape == "words" and (names := list(_NAME.finditer(text, first, last))):
        index = rng.randrange(len(names))
        return names[index].start(), names[index : index + rng.choice((1, 1, 2, 3))][-1].end()
    if shape == "enclosed" and (pairs := list(_ENCLOSED.finditer(text, first, last))):
        pair = rng.choice(pairs)
        start, end = pair.span(pair.lastindex or 0)
        return rng.choice((start, rng.randint(start, end))), end
    if shape == "anywhere":
        start = rng.randint(first, last)
        return start, min(len(text), start + int(rng.expovariate(1 / 45)))
    further = rng.choice((1, 1, 1, 2, 2, 3)) if shape == "lines" else 0
    near = [end for _, end in lines[: further + 1] if end - last < 300]
    return start, near[-1]


def _add_hole(
    example: Example, model: Model, before: str, fill: str, after: str, rng: random.Random
) -> None:
    """Add the text before a hole, and one corrupted block of the tokens that overlap the hole."""
    vocabulary, conventions = model.vocabulary, model.conventions
    open_mask, end = conventions.open_mask, conventions.end_token
    natural = vocabulary.encode(before + fill + after)
    ends = list(accumulate((len(vocabulary.pieces[id_]) for id_ in natural), initial=0))
    stop = bisect_left(ends, len(vocabulary.spell(vocabulary.encode(before + fill))))
    pairs = zip(natural[:stop], vocabulary.encode(before), strict=False)
    start = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    if rng.random() < EXACT_SHARE and stop > start and after.startswith("\n"):
        start = max(start, stop - LONGEST_EXACT)
        block, mask = natural[start:stop], conventions.mask
        rates = [1.0] * len(block)
    else:
        start = rng.randrange(start, stop + 1, OPEN_MASKS)
        block, mask = (natural[start:stop] + [end] * OPEN_MASKS)[:OPEN_MASKS], open_mask
        rates = [RATE_DECAY**position for position in range(OPEN_MASKS)]
    masked, weights = corrupt(block, rates, end, rng)

    example.ids += natural[:start]
    for position, weight in weights.items():
        example.rows.append(len(example.ids) + position)
        example.targets.append(block[position])
        example.weights.append(weight)
    example.tokens += min(len(block), stop - start + 1)
    slots = [mask if position in masked else id_ for position, id_ in enumerate(block)]
    if mask == open_mask:
        # As in decoding, the first open mask always stands equally far from the suffix.
        slots += [open_mask] * slots.index(open_mask)
    example.ids += slots

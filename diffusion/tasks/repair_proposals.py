"""What could stand in the place of a suspect word, in the parser's view and in the model's."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from itertools import islice

import torch
from torch import Tensor

from diffusion.decoding.sampler import Canvas, Denoiser, Policy, unmask
from diffusion.tasks.job import Job, Work
from diffusion.tasks.passage import Passage

SIGNS = "()[]}:,"
MOST_TRIALS, MOST_PARSED = 700, 3_000_000
"""Each sign that is tried takes a parse of the selection. These bound their count and their
characters in all."""
FIRST_TOKENS = 5
DELETION, INSERTION = -1.5, -1.0
"""Rough log-probabilities, which only decide what is worth an exact score."""

Hints = Mapping[range, list[list[int]]]


def parser_hints(job: Job, passage: Passage, words: list[range], error: int | None) -> Work[Hints]:
    """Find the signs that would mend the syntax error at this offset, if it is near these words.

    The words beside a gap can look natural.
    """
    if error is None:
        return {}
    near = [word for word in words if -16 <= passage.offsets[word.start] - error < 100][:30]
    trials = ((word, text) for word in near for text in _with_a_sign(passage, word))
    hints: dict[range, list[list[int]]] = {}
    for word, text in islice(trials, min(MOST_TRIALS, MOST_PARSED // len(job.text))):
        tokens = job.model.vocabulary.encode(text)
        mended = passage.text_with({word: tokens})
        if mended is not None and job.syntax.errors(mended) < job.syntax.errors(job.text):
            hints.setdefault(word, []).append(tokens)
        yield 0
    return hints


def _with_a_sign(passage: Passage, word: range) -> Iterator[str]:
    text = passage.spelled(word.start, word.stop).decode(errors="ignore")
    for at in range(text[:1].isspace(), len(text) + 1):
        if not at or not re.fullmatch(r"\w\w| .", text[at - 1 : at + 1]):
            yield from (text[:at] + sign + text[at:] for sign in SIGNS)


def model_proposals(
    job: Job, denoise: Denoiser, left: list[int], written: list[int], right: list[int]
) -> list[tuple[list[int], float]]:
    """List what could stand for a word, likeliest first: another, it and one more, or nothing."""
    vocabulary = job.model.vocabulary
    middles: list[list[int | None]] = [[None] * size for size in sorted({1, 2, len(written)})]
    middles += [[None, *written], [*written, None]]
    canvases = [Canvas([*left, *middle, *right]) for middle in middles]
    list(unmask(denoise, canvases, Policy(steps=2), vocabulary.writable))
    found: list[tuple[float, list[int]]] = [(0.0, [])]
    for canvas in canvases:
        tokens = [id_ for id_ in canvas.slots[len(left) :] if id_ is not None]
        found.append((canvas.log_probability, tokens[: len(tokens) - len(right)]))
    found += [
        (log_probability, [token])
        for token, log_probability in canvases[0].commits[0].runners_up[:2]
    ]
    return _sensible(job, written, found)


def causal_proposals(
    job: Job, row: Tensor, written: list[int], nearby: str
) -> list[tuple[list[int], float]]:
    """Do the same from one causal prediction, with no pass. `nearby` has the names to try."""
    vocabulary = job.model.vocabulary
    old = vocabulary.spell(written).decode(errors="ignore")
    space, names = old.removesuffix(old.lstrip()), sorted(set(re.findall(r"[^\W\d]\w*", nearby)))
    found: list[tuple[float, list[int]]] = [(DELETION, [])]
    values, ids = row.where(vocabulary.writable.to(row.device), -torch.inf).topk(FIRST_TOKENS)
    for log_probability, token in zip(values.tolist(), ids.tolist(), strict=True):
        piece = vocabulary.pieces[token].decode(errors="ignore")
        whole = [
            vocabulary.encode(space + name) for name in names if name.startswith(piece.strip())
        ]
        found += [(log_probability, each) for each in whole if each[0] == token and each[1:]]
        found += [(log_probability, [token]), (log_probability + INSERTION, [token, *written])]
    typos = get_close_matches(old.strip(), names, cutoff=0.75)
    found += [(0.0, vocabulary.encode(space + name)) for name in typos]
    return _sensible(job, written, found)


def _sensible(
    job: Job, written: list[int], found: list[tuple[float, list[int]]]
) -> list[tuple[list[int], float]]:
    """Leave out what only changes the spacing, joins or parts lines, or starts a comment."""
    vocabulary = job.model.vocabulary
    old = b"".join(vocabulary.spell(written).split())
    return [
        (tokens, log_probability)
        for log_probability, tokens in sorted(found, key=lambda each: -each[0])
        if b"".join((new := vocabulary.spell(tokens)).split()) != old
        and new.count(b"\n") == vocabulary.spell(written).count(b"\n")
        and job.syntax.comment.encode() not in new.replace(old, b"")
    ]

"""Rewrite: mask the selection, or its most doubtful words, and write it again."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from torch import Tensor

from diffusion import ranking
from diffusion.agreement import words
from diffusion.api import Lines, Request
from diffusion.coherence import coherence
from diffusion.context import PACKED_ROWS
from diffusion.errors import MezzoError
from diffusion.fitting import indent_of
from diffusion.infill import search_for
from diffusion.lengths import LengthSearch
from diffusion.revision.checks import Checks
from diffusion.revision.job import Job, Outcome, Work, within
from diffusion.revision.passage import Passage
from diffusion.revision.repair import repair
from diffusion.sampler import Canvas, Policy, unmask

ALTERNATIVES = 3
MOST_TOKENS = 1536
"""Code of the longest selection has fewer. Data can have ten times as many."""
MOST_PASSES = 64
"""For canvases of a fixed length, each of whose passes computes all of the selection."""
LEAST_GAIN = 2.0
"""The nats by which a rewrite must beat the original to replace it unseen."""
LIKENESS = 6.0
"""The weight of having the original's words, which say what was meant if no instruction does."""


def rewrite(job: Job, instruction: str, strength: float) -> Work[Outcome]:
    """Work on the selection without the space at its ends, which stays as it is."""
    core = job.text.strip()
    if (size := len(job.model.vocabulary.encode(core))) > MOST_TOKENS:
        raise MezzoError(f"rewrite takes at most {MOST_TOKENS:,} tokens, not {size:,}; select less")
    start = job.text.index(core)
    lead, trail = job.text[:start], job.text[start + len(core) :]
    job = replace(job, prefix=job.prefix + lead, text=core, suffix=trail + job.suffix)
    instruction = " ".join(instruction.split())
    told = replace(job, prefix=_with_comment(job, instruction)) if instruction else job

    likeness = 0 if instruction else LIKENESS
    work = _anew(told, likeness) if strength == 1 else _in_part(told, strength)
    written = yield from within(work, 0, 0.6)
    # Written from nothing, a long line seldom gets its details back. So a clear mend comes first.
    mended: Sequence[str] = []
    rediscovered = written and written[0] != core and _names(written[0]) == _names(core)
    if strength == 1 and not instruction and not rediscovered:
        mended = (yield from within(repair(job, suspected=True), 0.6, 0.3)).texts
    written = [*(text.strip() for text in mended), *written]
    distinct = {_unspaced(core): core}
    for text in written:
        echoes = instruction and instruction not in core and _echoes(job, text, instruction)
        if text and not echoes:
            distinct.setdefault(_unspaced(text), text)
    checks = Checks(job.language, job.prefix, core, job.suffix, instruction)
    failed = {text: checks.of_rewrite(text) for text in list(distinct.values())[1:]}
    texts = [text for text in failed if not failed[text]][:ALTERNATIVES]
    chosen_again = bool(written) and _unspaced(written[0]) == _unspaced(core)
    # Where nothing was asked and the model prefers the original, its other tries are no failure.
    reasons = [] if chosen_again and not instruction else filter(None, failed.values())
    refused = list(dict.fromkeys(reasons))
    if not texts:
        return Outcome([], False, refused)
    # An instruction speaks for the model's first choice, and not for whatever is left without it.
    clear = (instruction and texts[0] == written[0]) or texts[0] in map(str.strip, mended)
    preferred = bool(clear) or (not chosen_again and _is_better(job, texts[0]))
    return Outcome([lead + text + trail for text in texts], preferred, refused)


def _anew(job: Job, likeness: float) -> Work[list[str]]:
    lines: Lines = "several" if "\n" in job.text else "one"
    request = Request(
        prefix=job.prefix,
        suffix=job.suffix,
        language=job.language,
        effort=job.effort,
        lines=lines,
    )
    search = search_for(job.model, request, original=job.text)
    hole = search.hole
    context = job.read(hole.prefix, hole.suffix, search.placeholder)
    size = len(hole.tokenise(job.text))
    policy = Policy(steps=MOST_PASSES if isinstance(search, LengthSearch) else None)
    for passes, _ in enumerate(search.run(context, policy), 1):
        yield 1 - math.exp(-passes / (size + 8))
    fills = [fill for fill in search.finalists() if fill not in search.unfinished]
    if not fills and search.unfinished:
        raise MezzoError("the rewrite ran on past twice the selection's length; select less")
    if not fills:
        return []
    signals = ranking.gather(search, fills, context if len(fills) > 1 and size < 56 else None)
    for fill, each in signals.items():
        each["likeness"] = SequenceMatcher(None, words(job.text), words(fill.strip())).ratio()
        if likeness and "length" in each:
            each["length"] = min(each["length"], size + 2)
    ranked = ranking.rank(signals, {**search.weights, "likeness": likeness}, search.place)
    return [each.text.strip() for each in ranked]


@dataclass(eq=False)
class _Departure(Canvas):
    """A canvas with one position that must not take the token that it had."""

    position: int = field(kw_only=True)
    others: Tensor = field(kw_only=True)

    def held(self) -> tuple[int, Tensor] | None:
        return (self.position, self.others) if self.slots[self.position] is None else None


def _in_part(job: Job, strength: float) -> Work[list[str]]:
    """Remask that share of the words. Each alternative must change one of the most doubtful."""
    passage, writable = Passage(job, prose=True), job.model.vocabulary.writable
    parts, doubts = passage.parts(), dict[range, float]()
    for number, (part, own) in enumerate(parts):
        scan = passage.doubts(part, own)
        doubts |= yield from within(scan, 0.3 * number / len(parts), 0.3 / len(parts))
    masked = sorted(doubts, key=lambda word: -doubts[word])
    masked = masked[: max(1, round(strength * len(masked)))]

    whole = passage.around(passage.tokens.start, passage.tokens.stop)
    slots = passage.slots(whole, masked)
    canvases = [Canvas([*slots])]
    for word in masked[:ALTERNATIVES]:
        others = writable.clone()
        others[passage.ids[word.start]] = False
        canvases.append(_Departure([*slots], position=word.start - whole.start, others=others))
    steps = max(2, min(12, 1000 // len(slots)))
    context = passage.read(whole, slots)
    # Each mask takes a row as long as the vocabulary, so long canvases go one at a time.
    together = len(canvases) * len(slots) <= PACKED_ROWS
    groups = [canvases] if together else [[canvas] for canvas in canvases]
    passes = (_ for group in groups for _ in unmask(context, group, Policy(steps=steps), writable))
    for step, _ in enumerate(passes, 1):
        yield 0.3 + 0.7 * step / steps / len(groups)
    canvases.sort(key=lambda canvas: -canvas.log_probability)
    filled = ([id_ for id_ in canvas.slots if id_ is not None] for canvas in canvases)
    return [text for ids in filled if (text := passage.text_with({whole: ids})) is not None]


def _is_better(job: Job, text: str) -> bool:
    """Shorter text is always likelier, so a rewrite that drops much is never called better."""
    if len(_unspaced(text)) < 0.7 * len(_unspaced(job.text)):
        return False
    if job.syntax.errors(text) < job.syntax.errors(job.text):
        return True
    passage, rewritten = (Passage(replace(job, text=t), prose=True) for t in (job.text, text))
    whole = passage.around(passage.tokens.start, passage.tokens.stop, margin=2)
    context = passage.read(whole, passage.slots(whole, [passage.tokens]))
    old_ids = passage.ids[whole.start : whole.stop]
    new_ids = rewritten.ids[whole.start : whole.stop + len(rewritten.ids) - len(passage.ids)]
    old, new = coherence(context, [old_ids, new_ids])
    return new > old + LEAST_GAIN and new / len(new_ids) > old / len(old_ids)


def _with_comment(job: Job, instruction: str) -> str:
    above, newline, line = job.prefix.rpartition("\n")
    return f"{above}{newline}{indent_of(line)}{job.syntax.comment} {instruction}\n{line}"


def _echoes(job: Job, text: str, instruction: str) -> bool:
    """Tell whether the instruction has got into the text, other than as the code it asks for."""
    prose = job.syntax.prose(text)
    comments = [text.encode()[start:end].decode(errors="replace") for start, end in prose]
    comments += [line.partition(job.syntax.comment)[2] for line in text.split("\n")]
    return any(instruction.casefold() in comment.casefold() for comment in comments)


def _names(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _unspaced(text: str) -> str:
    return "".join(text.split())

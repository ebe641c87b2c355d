"""Rewrite: draft new texts for a selection, check them, and decide whether the best is better."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from diffusion.errors import MezzoError
from diffusion.ranking.scoring import score_tokens
from diffusion.tasks.job import Job, Outcome, Work, within
from diffusion.tasks.passage import Passage
from diffusion.tasks.repair import repair
from diffusion.tasks.rewrite_drafts import ALTERNATIVES, from_scratch, remasked
from diffusion.text.checks import Checks
from diffusion.text.place import indent_of

MOST_TOKENS = 1536
"""Code of the longest selection has fewer. Data can have ten times as many."""
LIKENESS = 6.0
"""The weight of having the original's words, which say what was meant if no instruction does."""


@dataclass(frozen=True)
class Draft:
    text: str
    trusted: bool = False
    """Whether it may replace the original unseen without outscoring it."""


def rewrite(job: Job, instruction: str, strength: float) -> Work[Outcome]:
    """Work on the selection without the space at its ends, which stays as it is."""
    original = job.text.strip()
    if (size := len(job.model.vocabulary.encode(original))) > MOST_TOKENS:
        raise MezzoError(f"rewrite takes at most {MOST_TOKENS:,} tokens, not {size:,}; select less")
    before, _, after = job.text.partition(original)
    job = replace(job, prefix=job.prefix + before, text=original, suffix=after + job.suffix)
    instruction = " ".join(instruction.split())

    drafts = yield from (
        _instructed(job, instruction, strength) if instruction else _free(job, strength)
    )
    passed, refused = _check(job, drafts, instruction)
    kept = bool(drafts) and _unspaced(drafts[0].text) == _unspaced(original)
    preferred = bool(passed) and (
        passed[0].trusted or (not kept and _is_better(job, passed[0].text))
    )
    # Where nothing was asked and the model prefers the original, its other tries are no failure.
    reasons = [] if kept and not instruction else refused
    return Outcome([before + draft.text + after for draft in passed], preferred, reasons)


def _instructed(job: Job, instruction: str, strength: float) -> Work[list[Draft]]:
    """Show the instruction as a comment. Only the first draft is trusted to have followed it."""
    above, newline, line = job.prefix.rpartition("\n")
    comment = f"{indent_of(line)}{job.syntax.comment} {instruction}"
    told = replace(job, prefix=f"{above}{newline}{comment}\n{line}")
    texts = yield from _decode(told, strength, likeness=0)
    return [Draft(text, trusted=not rank) for rank, text in enumerate(texts)]


def _free(job: Job, strength: float) -> Work[list[Draft]]:
    """A line written from scratch often loses details, so a repair is offered first."""
    texts = yield from _decode(job, strength, LIKENESS)
    rearranged = texts and texts[0] != job.text and _names(texts[0]) == _names(job.text)
    mended: Sequence[str] = []
    if strength == 1 and not rearranged:
        least = job.model.calibration.revision.mend_probability
        mended = (yield from within(repair(job, least), 0.6, 0.3)).texts
    return [*(Draft(text.strip(), trusted=True) for text in mended), *map(Draft, texts)]


def _decode(job: Job, strength: float, likeness: float) -> Work[list[str]]:
    return within(from_scratch(job, likeness) if strength == 1 else remasked(job, strength), 0, 0.6)


def _check(job: Job, drafts: Sequence[Draft], instruction: str) -> tuple[list[Draft], list[str]]:
    """Return the best drafts that are new and pass every check, and the checks that others fail."""
    distinct: dict[str, Draft] = {}
    for draft in drafts:
        if draft.text and not _echoes(job, draft.text, instruction):
            distinct.setdefault(_unspaced(draft.text), draft)
    distinct.pop(_unspaced(job.text), None)
    checks = Checks(job.language, job.prefix, job.text, job.suffix, instruction)
    failures = {draft: checks.of_rewrite(draft.text) for draft in distinct.values()}
    passed = [draft for draft, failure in failures.items() if not failure]
    return passed[:ALTERNATIVES], list(dict.fromkeys(filter(None, failures.values())))


def _is_better(job: Job, text: str) -> bool:
    """Shorter text is always likelier, so a rewrite that drops much is never called better."""
    if len(_unspaced(text)) < 0.7 * len(_unspaced(job.text)):
        return False
    if job.syntax.errors(text) < job.syntax.errors(job.text):
        return True
    passage, rewritten = (Passage(replace(job, text=t), prose=True) for t in (job.text, text))
    whole = passage.around(passage.tokens.start, passage.tokens.stop, margin=2)
    context = passage.prefill(whole, passage.slots(whole, [passage.tokens]))
    old_ids = passage.ids[whole.start : whole.stop]
    new_ids = rewritten.ids[whole.start : whole.stop + len(rewritten.ids) - len(passage.ids)]
    old, new = score_tokens(context, [old_ids, new_ids])
    gain = job.model.calibration.revision.rewrite_gain
    return new > old + gain and new / len(new_ids) > old / len(old_ids)


def _echoes(job: Job, text: str, instruction: str) -> bool:
    """Tell whether the instruction has got into the text, other than as the code it asks for."""
    if instruction in job.text:
        return False
    prose = job.syntax.prose(text)
    comments = [text.encode()[start:end].decode(errors="replace") for start, end in prose]
    comments += [line.partition(job.syntax.comment)[2] for line in text.split("\n")]
    return any(instruction.casefold() in comment.casefold() for comment in comments)


def _names(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _unspaced(text: str) -> str:
    return "".join(text.split())

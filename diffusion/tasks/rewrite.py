"""Rewrite: draft new texts for a selection, check them, and decide whether the best is sure."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from diffusion.api import Edit
from diffusion.errors import MezzoError
from diffusion.ranking.scoring import score_tokens
from diffusion.tasks.job import Job, Outcome, Work, within
from diffusion.tasks.passage import Passage
from diffusion.tasks.repair import repair
from diffusion.tasks.rewrite_drafts import ALTERNATIVES, from_scratch, remasked
from diffusion.tasks.rewrite_edits import edited
from diffusion.text import edits
from diffusion.text.checks import Checks
from diffusion.text.evidence import Hints
from diffusion.text.flattening import flattened
from diffusion.text.focus import focus
from diffusion.text.instruction import LOOP
from diffusion.text.languages import language_of
from diffusion.text.place import indent_of
from diffusion.text.renaming import rename
from diffusion.text.syntax import from_outermost_line, to_outermost_line
from diffusion.text.units import UNIT

MOST_TOKENS = 1536
"""Of what is written anew. Code of a hundred lines has fewer. Data can have ten times as many."""
LIKENESS = 6.0
"""The weight of having the original's words, which say what was meant if no instruction does."""
LEAST_GAIN = 2.0
"""The nats by which a text must be likelier in its place, to count as more like the project."""
MOST_DOUBTS = 4
NO_SIGN = "shows no sign of following the instruction; name the function or construct that you want"
LOOSE = "changes more than the form of the code"
UNCHANGED = "leaves the code as it is"


def rewrite(job: Job, instruction: str, strength: float, hints: Hints) -> Work[Outcome]:
    """Work on the selection without the space at its ends, which stays as it is."""
    before, original, after = job.text.partition(job.text.strip())
    job, hints = (
        job.part(len(before), len(before + original)),
        hints.moved(Edit(0, len(before), "")),
    )
    if instruction := " ".join(instruction.split()):
        outcome = yield from _instructed(job, instruction, strength)
    else:
        outcome = yield from _free(job, strength, hints)
    return replace(outcome, texts=[before + text + after for text in outcome.texts])


def _instructed(job: Job, instruction: str, strength: float) -> Work[Outcome]:
    checks = _checks(job, instruction)
    if not checks.instruction.constructs and (
        renamed := rename(job.language, job.prefix, job.text, job.suffix, instruction)
    ):
        refusal = renamed.refusal or checks.of_repair(renamed.text)
        return (
            Outcome([], False, [refusal]) if refusal else Outcome([renamed.text], renamed.is_sure)
        )

    if checks.instruction.flattens and (language := language_of(job.language)).grammar:
        sides = from_outermost_line(job.prefix), to_outermost_line(job.suffix)
        text = flattened(language, sides[0], job.text, sides[1], checks.instruction)
        if not checks.instruction.unmet(text) and not checks.of_rewrite(text):
            return Outcome([text], checks.is_sure(text))

    spans = focus(indent_of(job.prefix.rpartition("\n")[2]), job.text, checks.instruction)
    found = []
    for number, span in enumerate(spans):
        work = _told(job.part(*span), instruction, strength)
        found.append((span, (yield from within(work, number / len(spans), 1 / len(spans)))))
    refused = list(dict.fromkeys(each for _, outcome in found for each in outcome.refused))
    changed = [(span, outcome.texts) for span, outcome in found if outcome.texts]
    texts = [
        edits.apply(job.text, [Edit(*span, own[min(n, len(own) - 1)]) for span, own in changed])
        for n in range(max(len(outcome.texts) for _, outcome in found))
    ]
    return Outcome(texts, all(outcome.preferred for _, outcome in found), refused)


def _told(job: Job, instruction: str, strength: float) -> Work[Outcome]:
    _check_size(job)
    checks = _checks(job, instruction)

    @cache
    def failure(text: str, favourite: str) -> str | None:
        """Any text but the model's `favourite` was forced on it, and needs more to speak for it."""
        asked = checks.instruction
        if _unbracketed(text) == _unbracketed(job.text) and not asked.has(
            "parentheses parens bracket tuple"
        ):
            return UNCHANGED
        if not asked.is_checked and not (asked.is_echoed_by(text) and text == favourite):
            return NO_SIGN
        if failed := asked.unmet(text) or checks.of_rewrite(text):
            return failed
        doubts = checks.doubts(text)
        # Where the model had to be pushed, and not all is understood, nothing may be in doubt.
        if doubts and text != favourite and not asked.is_plain:
            return LOOSE
        only_the_form = asked.constructs or LOOP in [each.pattern for each in asked.replaced]
        return LOOSE if only_the_form and doubts > MOST_DOUBTS else None

    if job.model.conventions.causal and strength == 1:
        texts = yield from edited(
            job,
            checks.instruction,
            lambda texts: any(not failure(e, texts[0]) and not checks.doubts(e) for e in texts),
        )
    else:
        # A masked model can follow no examples, and is shown the instruction as a comment.
        above, newline, line = job.prefix.rpartition("\n")
        comment = f"{indent_of(line)}{job.syntax.comment} {instruction}"
        told = replace(job, prefix=f"{above}{newline}{comment}\n{line}")
        texts = yield from (from_scratch(told, 0) if strength == 1 else remasked(told, strength))
    texts = _distinct(texts)
    passed = sorted((text for text in texts if not failure(text, texts[0])), key=checks.doubts)
    refused = list(dict.fromkeys(filter(None, (failure(text, texts[0]) for text in texts))))
    sure = bool(passed) and passed[0] == texts[0] and checks.is_sure(passed[0])
    return Outcome(passed[:ALTERNATIVES], sure, refused[:ALTERNATIVES])


def _free(job: Job, strength: float, hints: Hints) -> Work[Outcome]:
    """Offer a repair first, and then only what is simpler or likelier in its place."""
    _check_size(job)
    checks, mended, texts = _checks(job, ""), Outcome([], False), list[str]()

    def is_simpler(text: str) -> bool:
        shorter = len(UNIT.findall(text)) < len(UNIT.findall(job.text))
        return shorter and not checks.of_rewrite(text) and not checks.doubts(text)

    if strength < 1:
        texts = yield from remasked(job, strength)
    else:
        mended = yield from within(repair(job, hints), 0, 0.3)
        if job.model.conventions.causal and "\n" in job.text:
            texts = yield from within(
                edited(job, checks.instruction, lambda texts: any(map(is_simpler, texts))), 0.3, 0.7
            )
        else:
            texts = yield from within(from_scratch(job, LIKENESS), 0.3, 0.7)
    # The same words in a better order beat a repair, which can change only one of them.
    if (
        texts
        and texts[0] != job.text
        and sorted(UNIT.findall(texts[0])) == sorted(UNIT.findall(job.text))
    ):
        mended = Outcome([], False)
    drafts = _distinct([job.text, *mended.texts, *texts])[1 + len(mended.texts) :]
    failures = {text: checks.of_rewrite(text) for text in drafts}
    passed = [text for text, failure in failures.items() if not failure][:ALTERNATIVES]
    better = [e for e in passed if strength < 1 or is_simpler(e) or _is_likelier(job, e)]
    # Where the model's first choice is the original, its other tries are no failure.
    kept = not texts or _unspaced(texts[0]) == _unspaced(job.text)
    refused = [] if kept else list(dict.fromkeys(filter(None, failures.values())))
    offers = [*mended.texts, *better][:ALTERNATIVES]
    return Outcome(offers, mended.preferred, refused, mended.reasons)


def _is_likelier(job: Job, text: str) -> bool:
    """Shorter text is always likelier, so a rewrite that drops much is never called so."""
    if len(_unspaced(text)) < 0.7 * len(_unspaced(job.text)):
        return False
    if job.syntax.errors(text) < job.syntax.errors(job.text):
        return True
    passage, rewritten = (Passage(replace(job, text=each)) for each in (job.text, text))
    whole = passage.around(passage.tokens.start, passage.tokens.stop, margin=2)
    context = passage.prefill(whole, passage.slots(whole, [passage.tokens]))
    old_ids = passage.ids[whole.start : whole.stop]
    new_ids = rewritten.ids[whole.start : whole.stop + len(rewritten.ids) - len(passage.ids)]
    old, new = score_tokens(context, [old_ids, new_ids])
    return new > old + LEAST_GAIN and new / len(new_ids) > old / len(old_ids)


def _check_size(job: Job) -> None:
    if (size := len(job.model.vocabulary.encode(job.text))) > MOST_TOKENS:
        raise MezzoError(
            f"rewrite writes at most {MOST_TOKENS:,} tokens, not {size:,}; select less"
        )


def _checks(job: Job, instruction: str) -> Checks:
    return Checks(job.language, job.prefix, job.text, job.suffix, instruction)


def _distinct(texts: Sequence[str]) -> list[str]:
    found: dict[str, str] = {}
    for text in filter(None, texts):
        found.setdefault(_unspaced(text), text)
    return list(found.values())


def _unspaced(text: str) -> str:
    return "".join(text.split())


def _unbracketed(text: str) -> str:
    return _unspaced(text).replace("(", "").replace(")", "")

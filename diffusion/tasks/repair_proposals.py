"""The changes that the parser and the model suggest, beside those that the code's names do."""

from collections.abc import Iterator
from itertools import pairwise

from diffusion.api import Edit
from diffusion.tasks.job import Job
from diffusion.tasks.reading import Reading
from diffusion.text.evidence import Correction, Evidence
from diffusion.text.units import NAME, one_letter_apart

SIGNS = "()[]{}:,;=."
BEFORE_ERROR, AFTER_ERROR = 24, 100
"""A parser may notice a fault so many characters late, or take in so many before it."""
MOST_NAMES = 6
CHOICES, SPELLINGS = 5, 100
"""How many of the likeliest tokens are tried at a place, and looked through for a typo's word."""
LEAST_ODDS = -4.5
"""The log-odds against the written token, below which no other is tried."""
TYPO_SURPRISE = 5.0


def near_error(job: Job) -> range:
    """Return the offsets in the selection at which a change could mend its first syntax error."""
    if (error := job.syntax.first_error(job.text)) is None:
        return range(0)
    at = len(job.text.encode()[:error].decode(errors="ignore"))
    return range(max(0, at - BEFORE_ERROR), min(len(job.text), at + AFTER_ERROR) + 1)


def missing_units(evidence: Evidence, places: range) -> Iterator[Correction]:
    """What stands beside a missing sign or variable can look natural to the model."""
    names = evidence.names_near(places.start + BEFORE_ERROR)[:MOST_NAMES] if places else []
    edits = (
        Edit(at, at, new) for at in filter(evidence.is_edge, places) for new in [*SIGNS, *names]
    )
    return (each for each in map(evidence.change, edits) if each and not each.old)


def model_changes(job: Job, reading: Reading, evidence: Evidence) -> Iterator[Correction]:
    """Put each likely token in the place of the written one, or before it."""
    pieces, offsets, text = job.model.vocabulary.pieces, reading.offsets, job.text
    values, ids = (each.tolist() for each in reading.rows.topk(min(SPELLINGS, len(pieces))))
    for index, (start, end) in enumerate(pairwise(offsets)):
        if end <= 0 or start > len(text):
            continue
        name = NAME.match(text, max(0, end - 1))
        ends = {end, name.end() if name else end}
        ends |= {at for at in offsets[index + 2 : index + 5] if at < max(ends)}
        in_typo = name and sum(reading.surprises[index : index + 3]) > TYPO_SURPRISE
        edits = []
        for rank, (value, token) in enumerate(zip(values[index], ids[index], strict=True)):
            is_likely = rank < CHOICES and value + reading.surprises[index] > LEAST_ODDS
            if not is_likely and not in_typo:
                break
            piece = pieces[token].decode(errors="ignore")
            if is_likely and token != reading.ids[index]:
                edits += [Edit(start, at, piece) for at in ends]
                space = piece.removesuffix(piece.lstrip())
                names = evidence.names_starting(piece.strip()) if len(piece.strip()) > 1 else []
                for added in [piece, *(space + each for each in names[:3])]:
                    glued = NAME.fullmatch(added[-1:] + text[start : start + 1])
                    edits.append(Edit(start, start, added + " " * bool(glued)))
                # A token may hold several signs, of which one is missing.
                if piece.startswith(written := text[start:end]) or piece.endswith(written):
                    at = end if piece.startswith(written) else start
                    edits.append(Edit(at, at, piece.replace(written, "", 1)))
            elif in_typo and _starts_a_word(text, start):
                alike = (at for at in ends if one_letter_apart(text[start:at], piece))
                edits += [Edit(start, at, piece) for at in alike if len(piece) > 2]
        yield from filter(None, map(evidence.change, edits))


def _starts_a_word(text: str, at: int) -> bool:
    """A name may be made of several, as in `max_size` and `maxSize`."""
    pair = text[max(0, at - 1) : at + 1]
    return not pair.isalpha() or (pair[0].islower() and pair[-1].isupper())

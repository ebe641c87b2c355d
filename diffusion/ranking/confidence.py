"""The decision to show: the confident prefix of the best fill is all that ghost text gets."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, takewhile

from diffusion.decoding.decoder import Hypothesis
from diffusion.decoding.query import SURE_OF_LINES, Query
from diffusion.models.calibration import DecoderCalibration, Thresholds
from diffusion.ranking.ranker import Ranked
from diffusion.text.words import agreed_prefix, words

SAVING_POWER = 1 / 3
"""Further characters count for less and less: if they are right, the next offer will have them."""
LINE_END = 0.25
"""What it adds to finish a line, which is the most natural place to stop."""


def confident_prefix(
    query: Query, ranked: Sequence[Ranked], calibration: DecoderCalibration
) -> str:
    """Return the leading words of the best fill that pass each test that the decoder has."""
    best = ranked[0].hypothesis
    text = best.text
    if calibration.quorum is not None:
        text = agreed_prefix([(each.text, share) for each, share in ranked], calibration.quorum)
    if calibration.thresholds is not None:
        text = worthiest(list(prefixes(query, best, text)), calibration.thresholds)
    return text


def prefixes(query: Query, hypothesis: Hypothesis, text: str) -> Iterator[tuple[str, float]]:
    """Yield the text's whole words that each run of tokens spells, and its log-probability.

    Where the next token is a line feed, the words end in one.
    """
    tokens, pieces = hypothesis.tokens, query.hole.vocabulary.pieces
    for count, total in enumerate(accumulate(hypothesis.log_probabilities[: len(tokens)]), 1):
        spelled = query.hole.new_text(tokens[:count]).decode(errors="ignore")
        if count == len(tokens) and spelled.startswith(text):
            # The last token reaches into the suffix.
            prefix = text
        else:
            pairs = zip(words(query.place.tidy(spelled, whole=False)), words(text), strict=False)
            prefix = "".join(word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        prefix = prefix.rstrip()
        whole = any(pieces[id_].startswith(b"\n") for id_ in tokens[count : count + 1])
        # Further lines of ghost text come whole or not at all.
        sure = whole and total >= math.log(SURE_OF_LINES)
        if sure or "\n" not in prefix or not query.request.automatic:
            yield prefix + "\n" * whole, total


def worthiest(candidates: Sequence[tuple[str, float]], thresholds: Thresholds) -> str:
    """Choose the prefix whose expected saving most exceeds its costs, if any does."""
    found = [(0.0, "")]
    for prefix, log_probability in candidates:
        if (probability := math.exp(log_probability)) < thresholds.lowest:
            break
        if (saved := len(prefix.strip()) - 1) > 1:
            cost = (1 - probability) * thresholds.wrong + thresholds.reading
            saving = saved**SAVING_POWER + LINE_END * prefix.endswith("\n")
            found.append((probability * saving - cost, prefix.rstrip()))
    return max(found, key=lambda pair: pair[0])[1]

"""The features by which fills are ranked, beyond those that their decoder supplies."""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from diffusion.decoding.beam_search import LENGTH_BONUS
from diffusion.decoding.decoder import Hypothesis
from diffusion.decoding.query import Query
from diffusion.decoding.sampler import Denoiser
from diffusion.ranking.scoring import score_texts
from diffusion.runtime.causal import CausalContext

PROBE_MASKS = 5
SCORED_PREFIX, FIRST_SUFFIX, WHOLE_SUFFIX = 200, 8, 36
CLOSE_NATS = 6.0
PROJECT_NATS = 8.0
"""The most that the project may add to a fill: enough for a name, and not for a copied line."""
EXACT = ("fill likelihood", "suffix likelihood")
"""The features that only a causal model has."""


def with_features(
    query: Query,
    hypotheses: Sequence[Hypothesis],
    denoise: Denoiser | None,
    wanted: Collection[str],
) -> list[Hypothesis]:
    """Features that cost a forward pass are 0, unless they are wanted and there is a denoiser."""
    fills = [each.text for each in hypotheses]
    fewest_errors = min(map(query.syntax_errors, fills))
    likelihoods = endings = [0.0] * len(fills)
    if denoise and "pseudo-log-likelihood" in wanted:
        likelihoods = [max(score, -12) for score in score_texts(denoise, query.hole, fills)]
    if denoise and "line ends" in wanted and not query.place.line_end and not query.hole.right_edge:
        endings = [max(score, -8) for score in _line_ends(query, fills, denoise)]
    exact = [{name: 0.0 for name in EXACT if name in wanted}] * len(fills)
    if isinstance(denoise, CausalContext) and exact[0]:
        exact = _exact_likelihoods(query, fills, denoise)
        if query.request.passages or query.request.matches:
            # Only the search has seen the project, whose names the prefix alone would rule out.
            for found, each in zip(exact, hypotheses, strict=True):
                gain = each.features["support"] - found["fill likelihood"]
                found["fill likelihood"] += min(max(gain, 0), PROJECT_NATS)
    return [
        replace(
            each,
            features={
                **each.features,
                **_text_features(query, each.text),
                "syntax error": query.syntax_errors(each.text) > fewest_errors,
                "pseudo-log-likelihood": likelihood,
                "line ends": ending,
                **exact_features,
            },
        )
        for each, likelihood, ending, exact_features in zip(
            hypotheses, likelihoods, endings, exact, strict=True
        )
    ]


def _text_features(query: Query, fill: str) -> dict[str, float]:
    place = query.place
    line = place.line_start + fill
    stretch = line[-len(fill) - 4 :].strip()
    return {
        **query.names.features(fill),
        "seen elsewhere": len(fill) > 2 and stretch in place.prefix + place.suffix,
        "blank line": not line.strip() and not place.line_end,
        "stub": line.strip() in ("pass", "...", "return") and place.is_whole_body,
        "repeated line": place.repeats(fill),
    }


def _exact_likelihoods(
    query: Query, fills: Sequence[str], context: CausalContext
) -> list[dict[str, float]]:
    """Return the log-likelihood of each fill, and that of the start of the suffix after it.

    A first few tokens of the suffix rule most fills out. For the rest of it, those
    get the worst that any other does.
    """
    alone = context.prefix_alone(SCORED_PREFIX)
    first = _likelihoods(query, fills, alone, FIRST_SUFFIX)
    merits = [sum(pair) + LENGTH_BONUS * count for *pair, count in first]
    close = [n for n, merit in enumerate(merits) if merit > max(merits) - CLOSE_NATS]
    rest = dict.fromkeys(close, 0.0)
    if len(close) > 1:
        whole = _likelihoods(query, [fills[n] for n in close], alone, WHOLE_SUFFIX)
        rest = {n: each.suffix - first[n].suffix for n, each in zip(close, whole, strict=True)}
    context.passes += alone.passes
    return [
        dict(zip(EXACT, (each.fill, each.suffix + rest.get(n, min(rest.values()))), strict=True))
        for n, each in enumerate(first)
    ]


class _Likelihoods(NamedTuple):
    fill: float
    suffix: float
    tokens: int
    """The fill's."""


def _likelihoods(
    query: Query, fills: Sequence[str], context: CausalContext, suffix_tokens: int
) -> list[_Likelihoods]:
    vocabulary, place = query.hole.vocabulary, query.place
    edge = vocabulary.spell(query.hole.left_edge).decode()
    start = vocabulary.encode(place.suffix[: 8 * suffix_tokens])[:suffix_tokens]
    suffix = vocabulary.spell(start).decode(errors="ignore")
    sequences = [vocabulary.encode(edge + fill + suffix) for fill in fills]
    found = []
    for fill, tokens, scores in zip(
        fills, sequences, context.log_likelihoods(sequences), strict=True
    ):
        ends = list(accumulate(len(vocabulary.pieces[id_]) for id_ in tokens))
        count = bisect_right(ends, len((edge + fill).encode()))
        found.append(_Likelihoods(sum(scores[:count]), sum(scores[count:]), count))
    return found


def _line_ends(query: Query, fills: Sequence[str], denoise: Denoiser) -> list[float]:
    """Return the log-probability that the line ends after each fill, given room to go on."""
    hole = query.hole
    rows = denoise([[*hole.tokenise(fill), *[None] * PROBE_MASKS] for fill in fills])
    scores: list[float] = rows[::PROBE_MASKS, hole.vocabulary.line_feeds].logsumexp(-1).tolist()
    return scores

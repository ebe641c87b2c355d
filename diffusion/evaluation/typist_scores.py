"""What the typist did on each line, and the scores of many lines together."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from diffusion.evaluation.added_lines import AddedLine
from diffusion.evaluation.typist import Step
from diffusion.text.syntax import code_lines

Result = dict[str, Any]


def result(added: AddedLine, auto_closing: str, steps: Sequence[Step], failure: str) -> Result:
    """Return plain data, so that the results of several runs can be pooled from their JSON."""
    starts = {start for start, _ in code_lines(added.name, "\n".join(added.new))}
    return {
        "file": added.name,
        "line": added.number + 1,
        "language": added.language,
        "code": len(added.above) in starts,
        "auto-closing": auto_closing,
        "steps": [step._asdict() for step in steps],
        **({"failure": failure} if failure else {}),
    }


def rows(results: Sequence[Result]) -> dict[str, dict[str, float | None]]:
    """Score each language, all lines but those of comments and long strings, and all lines."""
    groups = defaultdict(list)
    for each in results:
        for rank, name in [(0, each["language"]), *[(1, "all code")] * each["code"], (2, "all")]:
            groups[each["auto-closing"], rank, name].append(each)
    return {
        f"{name}, closing {closing}": score(group)
        for (closing, _, name), group in sorted(groups.items())
    }


def score(results: Sequence[Result]) -> dict[str, float | None]:
    """A line on which a request failed is counted, and is in none of the scores."""
    lines = [each["steps"] for each in results if "failure" not in each]
    characters = [sum(len(step["written"]) for step in steps) for steps in lines]
    saved = [count - len(steps) for count, steps in zip(characters, lines, strict=True)]
    verdicts = [Counter(step["verdict"] for step in steps) for steps in lines]
    right = [each["right"] for each in verdicts]
    offers = [each["right"] + each["wrong"] for each in verdicts]
    tabs = [len(step["written"]) for steps in lines for step in steps if step["verdict"] == "right"]
    first = [steps[0]["seconds"] for steps in lines]
    later = [step["seconds"] for steps in lines for step in steps[1:]]
    return {
        "lines": len(lines),
        **_percentage("saved", saved, characters),
        "offers": sum(offers),
        **_percentage("right", right, offers),
        "per Tab": round(statistics.fmean(tabs), 1) if tabs else None,
        **_latency("key", later),
        **_latency("first", first),
        "failed": len(results) - len(lines),
    }


def _percentage(name: str, parts: Sequence[int], wholes: Sequence[int]) -> dict[str, float | None]:
    """The keys of one line are not independent, so the error is that of a ratio over lines."""
    total, count = sum(wholes), len(wholes)
    share = error = None
    if total:
        ratio = sum(parts) / total
        share = round(100 * ratio, 1)
        squares = sum((part - ratio * each) ** 2 for part, each in zip(parts, wholes, strict=True))
        if count > 1:
            error = round(100 * math.sqrt(squares * count / (count - 1)) / total, 1)
    return {f"{name} %": share, f"{name} ±": error}


def _latency(name: str, seconds: Sequence[float]) -> dict[str, float | None]:
    median = slow = None
    if seconds:
        median = round(1000 * statistics.median(seconds))
        slow = round(1000 * sorted(seconds)[math.ceil(0.95 * len(seconds)) - 1])
    return {f"{name} ms": median, f"{name} p95": slow}

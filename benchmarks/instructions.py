"""Measure how far a rewrite follows an instruction, against the same rewrite without one.

    python benchmarks/instructions.py

The cases are model-written. «» marks the selection, and an instruction counts as followed if the
first alternative matches the case's pattern.
"""

import re

from diffusion.api import Revision
from diffusion.settings.settings import Settings
from diffusion.text import edits
from mezzo.engines import load

CASES = [
    ("def first(xs):\n    «return xs[0]»\n", "return the last item", r"\[-1\]"),
    ("def order(xs):\n    «return sorted(xs)»\n", "sort in reverse", r"reverse|::-1"),
    ("def size(xs):\n    «return len(xs)»\n", "return the sum of xs", r"sum\("),
    ("def pick(a, b):\n    «return max(a, b)»\n", "take the smaller one", r"min\("),
    ("def tidy(s):\n    «return s.strip()»\n", "make it lowercase", r"lower"),
    ("def get(d, k):\n    «return d[k]»\n", "use get with a default of None", r"\.get\("),
    ("def hi(name):\n    «return 'Hi ' + name»\n", "use an f-string", r"f['\"]"),
    ("def twice(xs):\n    «return list(map(double, xs))»\n", "use a comprehension", r" for "),
    ("def check(n):\n    if n < 0:\n        «return None»\n", "raise ValueError", r"raise Val"),
    ("def report(e):\n    «print(e)»\n", "log it as a warning", r"warn"),
    ("def show(xs):\n    «for x in xs:»\n        print(x)\n", "go backwards", r"reversed|::-1"),
    ("def wait():\n    «time.sleep(1)»\n", "wait 30 seconds", r"30"),
    ("def half(n):\n    «return n / 2»\n", "use integer division", r"//"),
    ("def words(s):\n    «return s.split()»\n", "split on commas", r"['\"], ?['\"]"),
    ("def unique(xs):\n    «return list(xs)»\n", "remove duplicates", r"set\(|fromkeys"),
    ("def ratio(a, b):\n    «return a / b»\n", "return 0 if b is zero", r"\bif\b"),
]


def main() -> None:
    engine = load(Settings().spec())
    for told in (False, True):
        followed = 0
        for code, instruction, pattern in CASES:
            prefix, selection, suffix = re.split("[«»]", code)
            revision = Revision(
                action="rewrite",
                prefix=prefix,
                selection=selection,
                suffix=suffix,
                language="python",
                instruction=instruction if told else "",
            )
            for first in engine.answer(revision).alternatives[:1]:
                followed += bool(re.search(pattern, edits.apply(selection, first)))
        print(f"{'With' if told else 'Without'} the instruction: {followed} of {len(CASES)}")


if __name__ == "__main__":
    main()

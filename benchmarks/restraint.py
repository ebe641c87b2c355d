"""Count how often repair changes real code that has no fault.

python benchmarks/restraint.py FOLDER... [--sample N]
"""

import argparse
import random

from diffusion.api import Revision
from diffusion.settings.settings import Settings
from mezzo import corpus, engines

LINES = 15


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--sample", type=int, default=28)
    arguments = parser.parse_args()
    engine, rng = engines.load(Settings().spec()), random.Random(0)
    groups = [corpus.gather([folder], Settings()) for folder in arguments.folders]
    changed = 0
    for number in range(arguments.sample):
        source = rng.choice([s for s in groups[number % len(groups)] if len(s.code_lines) > 60])
        start = rng.choice(source.code_lines[:-LINES])[0]
        selection = "\n".join(source.text[start:].split("\n")[:LINES])
        revision = Revision(
            action="repair",
            prefix=source.text[:start],
            selection=selection,
            suffix=source.text[start + len(selection) :],
            language=source.path.name,
        )
        for edits in engine.answer(revision).alternatives:
            changed += 1
            print(source.path.name, [(selection[e.start : e.end], e.text) for e in edits])
    print(f"{changed} of {arguments.sample} selections of {LINES} lines were changed")


if __name__ == "__main__":
    main()

"""Time ghost text from the LSP request to its reply, beside two peers, and score what it offers.

    python benchmarks/speed.py FOLDER... [--llama MODEL.gguf] [--sample N] [--model NAME]

The holes are cut as `mezzo eval` cuts them. At each, the author's text is typed along the offer
until it departs from it. At a quarter of them, it is then typed to its end.
`--llama` needs llama-cpp-python, compiled on this machine.
"""

import argparse
import re
import time
from collections import defaultdict
from pathlib import Path

from timing import Stopwatch, harness, private_folder, wait_for_model

from diffusion.evaluation.holes import Cut, cut, score
from diffusion.models import catalogue, checkpoint
from diffusion.service import registry
from diffusion.settings.settings import Settings
from mezzo.corpus import gather

COLD, NEW = "from a cold start to the first reply", "at a new place"
DEPARTS, ALONG = "after a keystroke that departs", "typing along"
FIRST, LATER = "the very first start, which converts the weights", "later keystrokes that depart"
COLD_STARTS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--sample", type=int, default=80, help="holes in each folder")
    parser.add_argument("--peer-sample", type=int, default=8, help="runs of each peer")
    parser.add_argument("--llama", metavar="GGUF")
    parser.add_argument("--model", default=catalogue.DEFAULT_MODEL)
    parser.add_argument("--effort", default="medium")
    parser.add_argument("--precision", default="auto")
    arguments = parser.parse_args()
    groups = [cut(gather([each], Settings()), arguments.sample, 0) for each in arguments.folders]
    holes = [hole for turn in zip(*groups, strict=False) for hole in turn]
    model, timed = checkpoint.resolve(arguments.model), Stopwatch()
    with private_folder(model=model, effort=arguments.effort, precision=arguments.precision) as at:
        measure(timed, at, holes)

    import peers

    checkpoint.download(checkpoint.resolve("large"))
    peers.usual_sampler(timed, checkpoint.resolve("large"), holes[: arguments.peer_sample])
    if arguments.llama:
        peers.llama(timed, arguments.llama, arguments.peer_sample)
    timed.print()
    pairs = [(NEW, peers.USUAL), (NEW, peers.LLAMA_NEW)]
    for ours, theirs in [*pairs, (DEPARTS, peers.LLAMA_CACHED), (LATER, peers.LLAMA_CACHED)]:
        if theirs in timed.times:
            print(f"{ours}: {timed.median(theirs) / timed.median(ours):.2f} × ({theirs})")
    print("llama.cpp runs another model, so that compares speed only.")


def measure(timed: Stopwatch, folder: Path, holes: list[Cut]) -> None:
    for number, hole in enumerate(holes[-1 - COLD_STARTS :]):
        harness.mezzo("stop")
        with timed(COLD if number else FIRST):
            editor = harness.Editor(folder)
            buffer = opened(editor, hole)
            wait_for_model(editor)
            buffer.fills(explicit=False)
        editor.close()

    editor, offers = harness.Editor(folder), defaultdict(list)
    editor.open("▮").ready()
    for number, hole in enumerate(holes):
        buffer = opened(editor, hole)
        with timed(NEW):
            offer = typed_text(buffer.fills(explicit=False))
        for row in (NEW, f"{NEW}, {hole.source.path.suffix}"):
            offers[row].append((hole.answer, offer.partition("\n")[0]))
        departure = DEPARTS
        for typed, key in enumerate(hole.answer[:-1], 1):
            along = offer.startswith(key) and len(offer) > 1
            buffer.type(key)
            cursor = buffer.cursor
            with timed(ALONG if along else departure):
                offer = typed_text(buffer.fills(explicit=False, at=cursor))
            if not along:
                offers[departure].append((hole.answer[typed:], offer.partition("\n")[0]))
                departure = LATER
                # Runs of eight hold each kind of hole, from each of two folders.
                if number // 8 % 4:
                    break
    for row in sorted(offers):
        print(f"{row:36}", *(f"{name} {value}," for name, value in score(offers[row]).items()))

    [process] = [record.process() for record in registry.running()]
    process.cpu_percent()
    time.sleep(3)
    print(f"engine: {process.memory_info().rss / 1e9:.2f} GB, {process.cpu_percent()}% CPU idling")
    editor.close()


def typed_text(fills: list) -> str:
    """Return the offer up to where it leaves the cursor, which only a snippet says."""
    if fills and isinstance(fills[0], dict):
        return re.sub(r"\\(.)", r"\1", fills[0]["value"].partition("$0")[0])
    return "".join(fills)


def opened(editor: harness.Editor, hole: Cut) -> harness.Buffer:
    text, path = hole.source.text, hole.source.path
    return editor.open(f"{text[: hole.start]}▮{text[hole.end :]}", path.name, path.suffix[1:])


if __name__ == "__main__":
    main()

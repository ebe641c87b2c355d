"""Time the other features through each interface, in a short file and in a very long one.

    python benchmarks/interfaces.py FOLDER [--sample N] [--model NAME]

The holes are cut as `mezzo eval` cuts them. The long file is the folder's code, end to end.
"""

import argparse
from pathlib import Path

from timing import Stopwatch, harness, private_folder, wait_for_model

from diffusion.evaluation.holes import Cut, cut
from diffusion.models import catalogue, checkpoint
from diffusion.service import registry
from diffusion.settings.settings import Settings
from mezzo.corpus import gather

SIZES = (50, 50_000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--sample", type=int, default=3)
    parser.add_argument("--model", default=catalogue.DEFAULT_MODEL)
    arguments = parser.parse_args()
    if arguments.sample < 3:
        parser.error("with fewer than 3 holes, the long file would find the short one's contexts")
    sources = gather([arguments.folder], Settings())
    padding = "".join(source.text for source in sources).split("\n")
    padding *= 1 + max(SIZES) // len(padding)
    timed = Stopwatch()
    with private_folder(model=checkpoint.resolve(arguments.model)) as folder:
        editor = harness.Editor(folder)
        editor.open("▮")
        wait_for_model(editor)
        for size in SIZES:
            for hole in cut(sources, arguments.sample, 1):
                above = (padding + hole.prefix.split("\n"))[-size // 2 :]
                below = (hole.suffix.split("\n") + padding)[: size // 2]
                measure(timed, editor, hole, above, below, f", {size:,} lines")
        editor.close()
        harness.mezzo("stop")
        with timed("CLI, infill with no engine running"):
            harness.mezzo("infill", f"{folder / hole.source.path.name}:{len(above)}:1", check=True)
    timed.print()


def measure(
    timed: Stopwatch,
    editor: harness.Editor,
    hole: Cut,
    above: list[str],
    below: list[str],
    size: str,
) -> None:
    prefix, suffix, line = "\n".join(above), "\n".join(below), len(above)
    file: Path = editor.folder / hole.source.path.name
    [engine] = registry.running()

    def command(label: str, text: str, action: str, place: str, *flags: str) -> None:
        file.write_text(text, encoding="utf-8")
        with timed(f"CLI, {label}{size}"):
            # A revision that the checks refuse exits with 1, and has taken its time all the same.
            harness.mezzo(action, f"{file}:{place}", *flags, check=action == "infill")

    buffer = editor.open(f"{prefix}▮{suffix}", file.name, file.suffix[1:])
    cursor = buffer.cursor
    with timed(f"LSP, automatic{size}"):
        buffer.fills(explicit=False, at=cursor)
    with timed(f"LSP, explicit{size}"):
        buffer.fills(at=cursor)
    for route, body in {
        "/infill": {"input_prefix": prefix, "input_suffix": suffix},
        "/v1/completions": {"prompt": prefix, "suffix": suffix},
    }.items():
        with timed(f"HTTP, {route}{size}"):
            assert harness.call(engine.url, route, body)[0] == 200
    command("infill", prefix + suffix, "infill", f"{line}:{len(above[-1]) + 1}")
    gap = "\n".join([*above[:-1], "", *below[3:]])
    command("infill of several lines", gap, "infill", f"{line}:1", "--lines=several")
    whole = prefix + hole.answer + suffix
    command("rewrite of a line", whole, "rewrite", f"{line}")
    command("repair of 30 lines", whole, "repair", f"{line - 14}-{line + 15}")
    command("fill", f"{prefix}<FILL>{suffix}", "fill", f"{line}")


if __name__ == "__main__":
    main()

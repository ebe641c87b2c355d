"""Time the project index, and weigh it, on projects made of copies of a folder's Python files.

python benchmarks/indexing.py FOLDER
"""

import argparse
import itertools
import random
import tempfile
from pathlib import Path

import psutil
from timing import Stopwatch

from diffusion.project.index import ProjectIndex
from diffusion.project.lookup import Neighbourhood
from diffusion.settings.settings import Settings

SIZES = (100_000, 1_000_000)
PLACES = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    files = sorted(parser.parse_args().folder.rglob("*.py"))
    texts, timed = [file.read_text(encoding="utf-8") for file in files], Stopwatch()
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            write_project(Path(folder), texts, size)
            measure(timed, Path(folder), f", {size:,} lines")
    timed.print()


def write_project(root: Path, texts: list[str], lines: int) -> None:
    for number, text in enumerate(itertools.cycle(texts)):
        (root / f"part{number // 30}").mkdir(exist_ok=True)
        (root / f"part{number // 30}" / f"file{number}.py").write_text(text, encoding="utf-8")
        if (lines := lines - text.count("\n")) <= 0:
            return


def measure(timed: Stopwatch, root: Path, size: str) -> None:
    index, rng = ProjectIndex(root, "python"), random.Random(0)
    before = psutil.Process().memory_info().rss
    for label in ("the first scan", "a later scan"):
        with timed(label + size):
            index.scan(root / "new.py", Settings())
    megabytes = (psutil.Process().memory_info().rss - before) / 1e6
    print(f"{len(index.entries):,} files{size}: {megabytes:.0f} MB")
    for entry in rng.sample(list(index.entries.values()), PLACES):
        start = entry.text.rfind("\n", 0, rng.randrange(len(entry.text) + 1)) + 1
        line, _, below = entry.text[start:].partition("\n")
        with timed("a new place" + size):
            found = Neighbourhood(index.entries.values(), entry.name, entry.text[:start], below)
            found.passages()
        for column in range(len(line) - len(line.lstrip()), len(line)):
            prefix = entry.text[: start + column]
            with timed("a keystroke" + size):
                all(map(index.is_current, {each.file for each in found.matches(prefix)}))


if __name__ == "__main__":
    main()

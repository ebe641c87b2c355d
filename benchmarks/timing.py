"""What the timing benchmarks share: a private engine, a stopwatch, and the tests' drivers."""

import json
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SUPPORT = Path(__file__).parents[1] / "tests" / "support"
sys.path.insert(0, str(SUPPORT))

import harness  # noqa: E402


@contextmanager
def private_folder(**settings: str) -> Iterator[Path]:
    """Keep the engines, settings and cache of a run apart from the user's."""
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(MEZZO_STATE=name + "/state", MEZZO_CONFIG=name + "/config.toml")
        os.environ.update(MEZZO_CACHE=name + "/cache")
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        Path(name, "config.toml").write_text("".join(lines))
        try:
            yield Path(name)
        finally:
            harness.mezzo("stop")


def wait_for_model(editor: harness.Editor) -> None:
    def loaded() -> bool:
        begun = [value["message"] for value in editor.progress if value["kind"] == "begin"]
        ended = sum(value["kind"] == "end" for value in editor.progress)
        return any(each.startswith("Loading") for each in begun) and ended == len(begun)

    harness.wait_until(loaded)


class Stopwatch:
    def __init__(self) -> None:
        self.times: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def __call__(self, label: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.times[label].append(time.perf_counter() - started)

    def median(self, label: str) -> float:
        return statistics.median(self.times[label])

    def print(self) -> None:
        print(f"{'milliseconds':52}{'runs':>6}{'median':>10}{'95th':>10}")
        for label, times in self.times.items():
            high = sorted(times)[-1 - len(times) // 20]
            print(f"{label:52}{len(times):6}{1000 * self.median(label):10.1f}{1000 * high:10.1f}")

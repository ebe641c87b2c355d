"""Telling work that hangs from work that is slow.

Time is counted in looks, one a second, so that a laptop's sleep counts for nothing.
"""

from dataclasses import dataclass

LOOK_SECONDS = 1.0
LEAST_CPU_SECONDS = 2e-4
"""Work that gets less than this between two looks is blocked."""


@dataclass
class Watchdog:
    """Work that shows no progress gets few looks while it is blocked, and more while it runs."""

    most_blocked: float
    most_running: float
    _looks: int = 0
    _blocked: int = 0
    _cpu_seconds: float = 0.0

    def reset(self) -> None:
        self._looks = self._blocked = 0

    def is_hung(self, cpu_seconds: float) -> bool:
        """Take one look. `cpu_seconds` is all the processor time that the work has had."""
        ran, self._cpu_seconds = cpu_seconds - self._cpu_seconds > LEAST_CPU_SECONDS, cpu_seconds
        self._looks += 1
        self._blocked = 0 if ran else self._blocked + 1
        return self._blocked >= self.most_blocked or self._looks >= self.most_running

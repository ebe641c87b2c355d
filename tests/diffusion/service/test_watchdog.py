"""Telling a hang from slow work."""

from diffusion.service.watchdog import Watchdog


def test_work_that_computes_gets_longer_than_work_that_is_blocked():
    def looks(cpu_share):
        watching = Watchdog(5, 50)
        return next(look for look in range(1, 99) if watching.is_hung(look * cpu_share))

    assert [looks(0), looks(0.001), looks(1)] == [5, 50, 50]

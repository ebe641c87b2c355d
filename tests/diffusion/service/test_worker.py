"""Engines whose model hangs."""

import asyncio
from contextlib import aclosing

import pytest
from harness import (
    wait_until,
)
from processes import free_port, stop

from diffusion.api import Revision
from diffusion.errors import MezzoError
from diffusion.service import registry
from diffusion.service.client import Client


def repair(record, selection):
    revision = Revision(action="repair", prefix="", selection=selection, suffix="")

    async def ask():
        async with aclosing(Client.local(record)) as client:
            return await client.answer(revision)

    return asyncio.run(ask())


def test_one_started_by_hand_is_not_killed_for_being_suspended(stalling):
    record = stalling(free_port())
    record.process().suspend()
    with pytest.raises(MezzoError, match="resume it"):
        repair(record, "x")
    assert "Stopped" in stop() and not record.process()


@pytest.mark.parametrize("how", ["block", "spin"])
def test_a_hung_worker_fails_its_request_and_ends_the_engine(stalling, how):
    record = stalling()
    with pytest.raises(MezzoError, match="hung"):
        repair(record, how)
    wait_until(lambda: not record.process())


def test_one_started_by_hand_starts_again_after_it_hangs(stalling):
    record = stalling(free_port())
    with pytest.raises(MezzoError, match="hung"):
        repair(record, "block")
    [again] = wait_until(lambda: [each for each in registry.running() if each != record])
    assert repair(again, "x").model == "stalling"


def test_a_long_pass_is_no_hang(stalling):
    assert repair(stalling(), "crawl").model == "stalling"

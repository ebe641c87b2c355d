"""Downloading, loading, losing and letting go of an engine."""

import asyncio
import time
from contextlib import nullcontext
from types import SimpleNamespace

import aiohttp
import psutil
import pytest
from harness import (
    ADD_ALL,
    Selection,
    wait_until,
)
from processes import mezzo, mezzo_after, stop, write_settings

from diffusion.service import registry
from diffusion.settings.settings import Settings
from lsp_server.connection import EngineConnection


def test_typing_while_the_model_loads(held, script, editors):
    editor = editors()
    buffer = editor.open("a▮")
    for letter in "bcd":
        buffer.type(letter)
        assert buffer.fills(explicit=False) == []
        cancelled = buffer.begin()
        editor.notify("$/cancelRequest", {"id": cancelled})
        assert "error" in editor.reply(cancelled)
    waiting = buffer.begin()
    assert "Loading" in wait_until(lambda: editor.progress)[0]["message"]
    held.unlink()
    assert editor.reply(waiting)["result"]["items"][0]["insertText"] == "x"
    assert [value["kind"] for value in editor.progress] == ["begin", "end"]
    assert (len(script.requests), editor.messages) == (1, [])


def test_stop_frees_the_engine_quietly_and_a_request_brings_it_back(tiny, editors):
    editor = editors()
    editor.open("x = ▮").fills()
    [record] = registry.running()
    assert "Stopped" in stop()
    assert not record.process()
    assert "No engine" in stop()
    editor.open("y = ▮").fills()
    assert len(registry.running()) == 1
    assert editor.messages == []


def test_an_engine_killed_mid_request_comes_back_with_one_message(script, editors, model_folder):
    editor = editors()
    id_ = editor.open("# slow\n" + ADD_ALL).begin()
    wait_until(lambda: script.requests)
    script.record.process().kill()
    assert editor.reply(id_)["result"]["items"][0]["insertText"] == "total = 0"
    [message] = editor.messages
    assert "restarting" in message


@pytest.mark.skipif(not psutil.LINUX, reason="needs prlimit")
def test_running_out_of_memory_fails_that_request_only(real, editors):
    # An engine that has been in use may hold enough freed memory for the request.
    mezzo("stop")
    editor = editors()
    editor.open(ADD_ALL).fills(explicit=True)
    [record] = registry.running()
    process = record.process()
    editor.configure(effort="high")
    limits = process.rlimit(psutil.RLIMIT_DATA)
    process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + 2**23, limits[1]))
    try:
        assert editor.open("x = [1, 2]\n" * 500 + "▮\n").fills() == []
    finally:
        process.rlimit(psutil.RLIMIT_DATA, limits)
    [message] = editor.messages
    assert "out of memory" in message
    editor.configure(effort="low")
    assert editor.open(ADD_ALL).fills()[0] == "total = 0"
    assert registry.running() == [record]


def test_the_server_asks_before_it_downloads(hub, editors):
    declining = editors(answer="Not now")
    buffer = declining.open("x = ▮")
    [message] = wait_until(lambda: declining.messages)
    assert "`mezzo setup`" in message
    assert buffer.fills(explicit=False) == []
    [question] = declining.all("window/showMessageRequest")
    assert "726 MB" in question["message"] and hub.requests == []

    agreeing = editors(answer="Download", options={"effort": "low"})
    agreeing.open("x = ▮").fills()
    begun = [value["message"].split()[0] for value in agreeing.progress if value["kind"] == "begin"]
    assert (begun, agreeing.messages) == (["Downloading", "Loading"], [])
    assert any("percentage" in value for value in agreeing.progress)

    hub.requests.clear()
    stop()
    declining.open("y = ▮").fills()
    assert (len(registry.running()), hub.requests) == (1, [])


def test_the_model_on_disk_works_until_a_better_one_is_agreed_to(hub, editors):
    assert mezzo("setup", "--yes", "--model=large").returncode == 0
    hub.requests.clear()
    declining = editors(answer="Not now", options={"effort": "low"})
    declining.open("x = ▮").ready()
    [question] = wait_until(lambda: declining.all("window/showMessageRequest"))
    assert "726 MB" in question["message"] and '"large"' in question["message"]
    assert "ModernBERT-large on" in declining.status()["detail"]
    assert (hub.requests, declining.messages) == ([], [])

    agreeing = editors(answer="Download", options={"effort": "low"})
    agreeing.open("x = ▮").ready()
    wait_until(lambda: "SmolLM2-360M on" in agreeing.status()["detail"])
    assert agreeing.messages == []


@pytest.mark.parametrize("explicit", [False, True])
def test_a_suspended_engine_is_replaced(tiny, editors, explicit):
    editor = editors()
    buffer = editor.open("x = ▮").ready()
    [record] = registry.running()
    record.process().suspend()
    buffer.fills(explicit)
    assert not record.process()
    buffer.ready()
    assert len(registry.running()) == 1 and editor.status()["state"] == "ready"
    [message] = editor.messages
    assert "restarting" in message


def test_a_silent_remote_engine_shows_in_the_status_and_is_used_again(script, editors, tmp_path):
    write_settings(tmp_path, remote=script.record.url, remoteKey=registry.key())
    hurry = "from diffusion.service import watchdog; watchdog.LOOK_SECONDS = 0.05"
    editor = editors(command=mezzo_after(hurry))
    buffer = editor.open("a▮").ready()
    script.record.process().suspend()
    assert buffer.fills(explicit=False) == []
    assert editor.status()["state"] == "error" and "does not answer" in editor.status()["detail"]
    script.record.process().resume()
    assert buffer.fills() == ["x"] and editor.status()["state"] == "ready"


@pytest.mark.parametrize("change", [{"model": "base"}, {"exclude": "a fault"}], ids=str)
def test_a_revision_outlasts_its_engines_dismissal(script, editors, tmp_path, monkeypatch, change):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    script.revises("y")
    editor = editors()
    id_ = Selection(editor, "slow\n«x»").begin("repair", preview=True)
    wait_until(lambda: script.requests)
    write_settings(tmp_path, **change)
    editor.status()
    script.release()
    assert editor.reply(id_)["result"]["alternatives"]
    assert not any("restarting" in message for message in editor.messages)
    wait_until(lambda: not psutil.Process(editor.process.pid).net_connections("tcp"))


@pytest.mark.parametrize("mishap", ["forget", "restart"])
def test_a_tunnel_that_drops_its_connections_costs_no_suggestion(script, tunnel, editors, mishap):
    write_settings(script.folder, remote=tunnel.url, remoteKey=registry.key())
    editor = editors()
    buffer = editor.open("a▮").ready()
    getattr(tunnel, mishap)()
    assert (buffer.fills(), editor.messages, editor.log.read_text()) == (["x"], [], "")


@pytest.mark.parametrize("key", [None, "wrong"])
def test_the_http_session_is_closed_whenever_the_connection_is(script, monkeypatch, key):
    """Close it after each number of turns of the event loop, up to the end of connecting."""
    made, make = [], aiohttp.ClientSession
    monkeypatch.setattr(
        aiohttp, "ClientSession", lambda **options: made.append(make(**options)) or made[-1]
    )
    settings = Settings(remote=script.record.url, remote_key=key or registry.key())
    editor = SimpleNamespace(
        status_changed=list, tell=lambda *_: None, progress=lambda _: nullcontext()
    )

    async def close_after(turns):
        connection = EngineConnection(settings, editor)
        connecting = connection.start()
        while turns and not connecting.done():
            # The sleep that blocks lets the engine answer within few turns.
            time.sleep(0.001)
            await asyncio.sleep(0)
            turns -= 1
        connected = connecting.done()
        connection.close()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others)
        assert all(session.closed for session in made)
        return connected

    assert any(asyncio.run(close_after(turns)) for turns in range(1000)) and len(made) > 5

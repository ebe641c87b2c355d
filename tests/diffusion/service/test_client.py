"""Calling an engine: one connection for many requests, and engines that are gone or silent."""

import asyncio
import socket
from contextlib import aclosing

import pytest
import trustme
from harness import (
    QUICK,
    SLOW,
    assert_refused,
    call,
    wait_until,
)
from processes import free_port, mezzo, serve_by_hand, write_settings

from diffusion.api import PROTOCOL, Request, Revision
from diffusion.errors import MezzoError
from diffusion.events import Partial
from diffusion.service import registry
from diffusion.service.client import Client, UnreachableError


def test_a_dead_engines_port_is_never_called(script):
    client = Client.local(script.record)
    script.process.kill()
    script.process.wait()
    with socket.create_server(("127.0.0.1", int(client.url.rpartition(":")[2]))) as squatter:
        squatter.setblocking(False)
        with pytest.raises(UnreachableError):
            asyncio.run(client.opened())
        with pytest.raises(BlockingIOError):
            squatter.accept()


def test_a_remote_engine_over_tls(tiny_folder, editors, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "s.pem"
    )
    serve_by_hand("--model", tiny_folder, "--port", port, "--certificate", tmp_path / "s.pem")
    [record] = registry.running()
    right = {
        "remote": f"https://127.0.0.1:{port}",
        "remoteKey": registry.key(),
        "remoteCertificate": str(tmp_path / "ca.pem"),
        "effort": "low",
    }
    for change, words in [
        ({"remoteCertificate": ""}, "remoteCertificate"),
        ({"remoteKey": "wrong"}, "key is missing or wrong"),
        ({"remote": f"https://127.0.0.1:{free_port()}"}, "does not answer"),
    ]:
        write_settings(tmp_path, **right | change)
        editor = editors()
        assert editor.open("a▮").fills() == []
        assert words in editor.messages[0]
    write_settings(tmp_path, **right)
    editor = editors()
    editor.open("a▮").fills()
    assert editor.messages == []
    assert call(record.url, "/mezzo/status")[1]["requests"] == 1
    assert registry.running() == [record]


def test_a_tunnel_ignores_proxies(script, editors, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    write_settings(script.folder, remote=script.record.url, remoteKey=registry.key())
    assert editors().open("a▮").fills() == ["x"]


@pytest.mark.parametrize("command", ["infill", "repair"])
def test_a_command_does_not_wait_for_a_suspended_engine(script, place, command):
    script.record.process().suspend()
    assert_refused(mezzo(command, place), "did not answer")
    assert not script.record.process()


@pytest.mark.parametrize(
    ("fields", "words"), [({}, "an older Mezzo"), ({"protocol": PROTOCOL + 1}, "a newer Mezzo")]
)
def test_a_remote_engine_of_another_protocol_is_sent_no_code(remote, editors, place, fields, words):
    remote.status = {"version": "0.1.0", "ready": True, **fields}
    assert_refused(mezzo("infill", place), words)
    editor = editors()
    assert editor.open("a▮").fills() == [] and words in editor.status()["detail"]
    assert remote.posts == []


@pytest.mark.parametrize("reads", [True, False])
def test_a_remote_engine_gets_excerpts_only_if_its_model_reads_them(remote, tmp_path, reads):
    remote.status["reads_excerpts"] = reads
    files = {"go.mod": "", "a.py": "x = load(", "b.py": "y = load(wanted)\n", "c.py": "unrelated\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    mezzo("infill", f"{tmp_path / 'a.py'}:1:10")
    [body] = remote.posts
    assert (b"wanted" in body) == reads and b"unrelated" not in body


def run(tunnel, use):
    async def main():
        async with aclosing(Client(tunnel.url, registry.key())) as client:
            return await use(client)

    return asyncio.run(main())


@pytest.fixture
def no_probes(monkeypatch):
    """On a busy machine, a probe for silence would open a connection of its own."""
    monkeypatch.setattr(Client, "_until_silent", lambda *_: asyncio.Event().wait())


def test_many_requests_use_one_connection(script, tunnel, no_probes):
    script.revises("y")

    async def use(client):
        for _ in range(10):
            assert (await client.answer(Request(**QUICK))).fill == "x"
            assert (
                await client.answer(Revision(**QUICK, action="repair", selection="x"))
            ).preferred
            with pytest.raises(MezzoError, match="says no"):
                await client.answer(Request(prefix="decline", suffix=""))

    run(tunnel, use)
    assert (len(script.requests), len(tunnel.connections)) == (30, 1)


@pytest.mark.parametrize("mishap", ["forget", "restart"])
def test_connections_that_died_while_they_were_kept_are_replaced(script, tunnel, mishap):
    async def use(client):
        await asyncio.gather(*(client.answer(Request(**QUICK)) for _ in range(3)))
        getattr(tunnel, mishap)()
        return await client.answer(Request(**QUICK))

    assert run(tunnel, use).fill == "x" and len(script.requests) == 4


def test_a_kept_connection_to_an_engine_that_is_gone_is_an_error(script, tunnel):
    async def use(client):
        await client.answer(Request(**QUICK))
        script.process.kill()
        script.process.wait()
        await client.answer(Request(**QUICK))

    with pytest.raises(UnreachableError, match="does not answer"):
        run(tunnel, use)


def test_a_cancel_stops_the_work_and_spares_the_next_request(script, tunnel):
    async def use(client):
        heard = asyncio.Queue()
        slow = asyncio.create_task(client.answer(Request(**SLOW), heard.put_nowait))
        assert await heard.get() == Partial("")
        slow.cancel()
        await asyncio.to_thread(wait_until, lambda: script.status["running"] == 0)
        return await client.answer(Request(**QUICK))

    assert run(tunnel, use).fill == "x"


def test_a_closed_client_opens_nothing(tunnel):
    async def use(client):
        await client.aclose()
        await client.status()

    with pytest.raises(UnreachableError, match="closed"):
        run(tunnel, use)
    assert tunnel.connections == []


@pytest.mark.parametrize("text", ["a", "decline", "explode"])
@pytest.mark.parametrize("key", [None, "wrong"])
def test_a_command_leaves_no_connection_open(script, tmp_path, text, key):
    write_settings(tmp_path, remote=script.record.url, remoteKey=key or registry.key())
    (tmp_path / "a.py").write_text(f"{text}\n")
    result = mezzo("infill", tmp_path / "a.py:2:1")
    assert len(result.stderr.splitlines()) == result.returncode == (bool(key) or text != "a")
    assert mezzo("doctor").stderr == ""

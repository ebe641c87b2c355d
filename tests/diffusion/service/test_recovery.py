"""Engines that hang, lose their folder or go out of date, and what their logs hold."""

import asyncio
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from harness import assert_refused, call, mezzo, send, wait_until
from test_service import QUICK, SLOW, free_port, serve_by_hand, write_settings

import diffusion
from diffusion import build
from diffusion.api import PROTOCOL, Revision
from diffusion.errors import MezzoError
from diffusion.service import logs, registry
from diffusion.service.client import Client
from diffusion.service.watchdog import Watchdog


@pytest.fixture
def tiny(tiny_folder, tmp_path):
    write_settings(tmp_path, {"model": str(tiny_folder), "effort": "low"})


@pytest.fixture
def place(tmp_path):
    (tmp_path / "a.py").write_text("x = 1\n")
    return f"{tmp_path / 'a.py'}:1:5"


@pytest.fixture
def stalling():
    started = []

    def start(*port):
        runner = Path(__file__).with_name("stalling_engine.py")
        started.append(subprocess.Popen([sys.executable, runner, *map(str, port)]))
        return wait_until(registry.running)[0]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def upgraded(tmp_path):
    """Another installation, which lacks the adapters, and a command that runs it."""
    for name in ("diffusion", "lsp_server", "mezzo"):
        ignored = shutil.ignore_patterns("*.safetensors", "__pycache__")
        source = Path(diffusion.__file__).parents[1] / name
        shutil.copytree(source, tmp_path / "other" / name, ignore=ignored)
    return ["env", f"PYTHONPATH={tmp_path / 'other'}", sys.executable, "-P", "-m", "mezzo"]


def status(editor):
    return editor.request("mezzo/status", {"uri": ""})["result"]


def repair(record, selection):
    revision = Revision(action="repair", prefix="", selection=selection, suffix="")
    return asyncio.run(Client.local(record).revise(revision, float))


@pytest.mark.parametrize("explicit", [False, True])
def test_a_suspended_engine_is_replaced(tiny, editors, explicit):
    editor = editors()
    buffer = editor.open("x = ▮").ready()
    [record] = registry.running()
    record.process().suspend()
    buffer.fills(explicit)
    assert not record.process()
    buffer.ready()
    assert len(registry.running()) == 1 and status(editor)["state"] == "ready"
    [message] = editor.messages
    assert "restarting" in message


@pytest.mark.parametrize("command", ["infill", "repair"])
def test_a_command_does_not_wait_for_a_suspended_engine(script, place, command):
    script.record.process().suspend()
    assert_refused(mezzo(command, place), "did not answer")
    assert not script.record.process()


def test_a_silent_remote_engine_shows_in_the_status_and_is_used_again(script, editors, tmp_path):
    write_settings(tmp_path, {"remote": script.record.url, "remoteKey": registry.key()})
    editor = editors()
    buffer = editor.open("a▮").ready()
    script.record.process().suspend()
    assert buffer.fills(explicit=False) == []
    assert status(editor)["state"] == "error" and "does not answer" in status(editor)["detail"]
    script.record.process().resume()
    assert buffer.fills() == ["x"] and status(editor)["state"] == "ready"


def test_one_started_by_hand_is_not_killed_for_being_suspended(stalling):
    record = stalling(free_port())
    record.process().suspend()
    with pytest.raises(MezzoError, match="resume it"):
        repair(record, "x")
    assert "Stopped" in mezzo("stop").stdout and not record.process()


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


def test_work_that_computes_gets_longer_than_work_that_is_blocked():
    def looks(cpu_share):
        watching = Watchdog(5, 50)
        return next(look for look in range(1, 99) if watching.is_hung(look * cpu_share))

    assert [looks(0), looks(0.001), looks(1)] == [5, 50, 50]


def test_stop_finds_an_engine_whose_folder_was_deleted(tiny):
    process = serve_by_hand("--port", free_port())
    shutil.rmtree(registry.folder())
    assert "Stopped" in mezzo("stop").stdout
    assert process.wait(60) == 0


def test_old_and_new_editors_share_an_engine_whose_folder_was_deleted(script, editors):
    old = editors().open("a▮").ready()
    shutil.rmtree(registry.folder())
    assert wait_until(registry.running) == [script.record]
    assert old.fills() == editors().open("b▮").fills() == ["x"]
    assert registry.running() == [script.record]


def test_an_engine_gives_way_to_one_that_started_while_its_folder_was_gone(stalling):
    first = stalling()
    first.process().suspend()
    shutil.rmtree(registry.folder())
    second = stalling()
    first.process().resume()
    wait_until(lambda: not first.process())
    assert registry.running() == [second]


def test_an_unwritable_state_folder_gets_one_line(tiny, place, editors, tmp_path, monkeypatch):
    monkeypatch.setenv("MEZZO_STATE", str(tmp_path / "a.py" / "state"))
    for arguments in (["key"], ["stop"], ["serve"], ["infill", place], ["repair", place]):
        assert_refused(mezzo(*arguments), "state folder", "MEZZO_STATE")
    assert "MEZZO_STATE" in mezzo("doctor").stdout
    editor = editors()
    assert editor.open("a▮").fills() == []
    assert status(editor)["state"] == "error" and "MEZZO_STATE" in status(editor)["detail"]
    assert editor.log.read_text() == ""


def test_json_of_any_depth_is_answered_under_its_id(script, editors):
    editor = editors()
    buffer = editor.open("a▮")
    bodies = [b"9" * 5000]
    for depth in (300, 600, 900, 980, 1000, 100_000):
        bodies += [b"[" * depth + b"]" * depth, b'{"]\\"": ' * depth + b"1" + b"}" * depth]
    for id_, body in enumerate(bodies, 100):
        for offset, method in ((0, b"textDocument/inlineCompletion"), (100, b"mezzo/none")):
            head = b'{"jsonrpc": "2.0", "method": "%s", "params": {"a": %s}' % (method, body)
            editor.write(head + b', "id": %d}' % (id_ + offset))
        editor.write(b'{"jsonrpc": "2.0", "method": "$/cancelRequest", "params": {"a": %s}}' % body)
    editor.write(b"[" * 100_000)
    assert buffer.fills() == ["x"]
    refused = [message["id"] for message in editor.received if "error" in message]
    assert refused == [*(100 + n + k for n in range(len(bodies)) for k in (0, 100)), None]
    assert editor.log.read_text() == ""


@pytest.mark.parametrize("route", ["/mezzo/infill", "/mezzo/revise", "/infill", "/v1/completions"])
def test_deep_json_over_http_is_a_bad_request(script, route):
    body = b'{"other": %s%s}' % (b"[" * 100_000, b"]" * 100_000)
    assert call(script.record.url, route, body)[0] == 400
    assert call(script.record.url, "/mezzo/infill", QUICK)[0] == 200


def test_cancels_and_disconnects_are_not_logged(script):
    url = script.record.url
    script.revises("y")
    revision = {**SLOW, "action": "repair", "selection": "x"}
    for wait in [True, *[False] * 30]:
        connections = [
            send(url, "/mezzo/infill", SLOW),
            send(url, "/mezzo/revise", revision),
            send(url, "/mezzo/attach"),
            send(url, "/mezzo/infill", b"{", **{"Content-Length": "99"}),
        ]
        wait_until(lambda wait=wait: not wait or script.status["running"] == 2)
        for connection in connections:
            connection.sock.shutdown(socket.SHUT_RDWR)
            connection.close()
    wait_until(lambda: script.status["running"] == 0)
    assert call(url, "/mezzo/infill", QUICK)[0] == 200
    assert (script.folder / "engine.log").read_text() == ""


def test_a_crash_is_still_in_the_log_after_the_restart(tiny, editors):
    buffer = editors().open("x = ▮").ready()
    [record] = registry.running()
    record.process().send_signal(signal.SIGABRT)
    wait_until(lambda: not record.process())
    wait_until(registry.running)
    buffer.ready()
    [log] = registry.folder().glob("*.log")
    assert "Aborted" in log.read_text()


def test_a_full_log_keeps_its_latest_lines(tmp_path):
    log = tmp_path / "engine.log"
    log.write_text("".join(f"mezzo: failure {number}\n" for number in range(100_000)))
    logs.trim(log)
    assert log.stat().st_size <= logs.LARGEST_BYTES and log.read_text().startswith("mezzo: ")
    assert logs.last_error(log, 0) == "failure 99999"


def test_the_build_follows_the_code_and_the_adapters_and_not_their_place(tmp_path):
    def digest(name, code, adapter):
        (tmp_path / name / "adapters").mkdir(parents=True)
        (tmp_path / name / "engine.py").write_text(code)
        (tmp_path / name / "adapters" / "a.safetensors").write_text(adapter)
        return build.digest(tmp_path / name)

    first = digest("first", "x = 1", "a")
    assert first == digest("copy", "x = 1", "a")
    assert first not in (digest("code", "x = 2", "a"), digest("adapter", "x = 1", "b"))


def test_another_builds_engine_is_not_used_and_gives_up_its_port(tiny, editors, upgraded):
    port = free_port()
    old = subprocess.Popen([*upgraded, "serve", f"--port={port}"])
    [record] = wait_until(registry.running)
    editors().open("x = ▮").fills()
    assert call(record.url, "/mezzo/status")[1]["requests"] == 0
    serve_by_hand("--port", port)
    assert old.wait(60) == 0
    assert [each.build for each in registry.running()] == [build.BUILD]


def test_a_server_from_before_an_upgrade_asks_for_a_restart(tiny, editors, upgraded, tmp_path):
    editor = editors(command=upgraded)
    (tmp_path / "other" / "diffusion" / "new.py").write_text("x = 1\n")
    assert editor.open("x = ▮").fills() == []
    assert "restart the editor" in status(editor)["detail"] and not registry.running()


def test_a_replaced_adapter_is_loaded_without_a_stop(tiny_folder, tiny_adapter, editors, tmp_path):
    adapter = shutil.copy(tiny_adapter.file, tmp_path / "a.safetensors")
    write_settings(tmp_path, {"model": str(tiny_folder), "adapter": str(adapter), "effort": "low"})
    editor = editors()
    editor.open("x = ▮").fills()
    [old] = registry.running()
    os.replace(shutil.copy(tiny_adapter.file, tmp_path / "b"), adapter)
    editor.open("y = ▮").fills()
    wait_until(lambda: not old.process())
    [new] = registry.running()
    assert call(new.url, "/mezzo/status")[1]["requests"] == 1 and editor.messages == []


@pytest.mark.parametrize(
    ("fields", "words"), [({}, "an older Mezzo"), ({"protocol": PROTOCOL + 1}, "a newer Mezzo")]
)
def test_a_remote_engine_of_another_protocol_is_sent_no_code(
    editors, place, tmp_path, fields, words
):
    posts = []

    class Other(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"version": "0.1.0", "ready": True, **fields}).encode())

        def do_POST(self):
            posts.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), Other) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        write_settings(tmp_path, {"remote": url, "remoteKey": "key"})
        assert_refused(mezzo("infill", place), words)
        editor = editors()
        assert editor.open("a▮").fills() == [] and words in status(editor)["detail"]
        server.shutdown()
    assert posts == []

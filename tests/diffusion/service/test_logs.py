"""What an engine's log holds."""

import signal
import socket

from harness import QUICK, SLOW, call, send, wait_until

from diffusion.service import logs, registry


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

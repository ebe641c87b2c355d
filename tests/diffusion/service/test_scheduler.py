"""Requests that share an engine."""

from harness import QUICK, SLOW, call, send, wait_until


def test_long_work_starves_nobody_and_the_queue_is_bounded(script):
    url = script.record.url
    connections = [send(url, "/mezzo/infill", SLOW) for _ in range(7)]
    wait_until(lambda: script.status["running"] == 7)
    assert call(url, "/mezzo/infill", QUICK)[1]["fill"] == "x"
    connections.append(send(url, "/mezzo/infill", SLOW))
    wait_until(lambda: script.status["running"] == 8)
    assert call(url, "/mezzo/infill", QUICK)[0] == 503
    for connection in connections:
        connection.close()
    wait_until(lambda: script.status["running"] == 0)
    steps = script.status["steps"]
    assert call(url, "/mezzo/infill", QUICK)[0] == 200
    assert script.status["steps"] == steps + 1

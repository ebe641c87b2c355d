"""Mezzo's own routes, over HTTP."""

import json
import os
import stat

import pytest
from harness import QUICK, SLOW, call, connect, send, wait_until
from processes import free_port, mezzo, record_of, serve_by_hand

from diffusion.service import registry


def test_the_key_is_needed_and_private(script):
    url = script.record.url
    assert url.startswith("http://127.0.0.1:")
    for route in ("/mezzo/infill", "/infill", "/v1/completions"):
        for wrong in ("", "Bearer ", "Bearer wrong", "Bearer é"):
            assert call(url, route, QUICK, Authorization=wrong)[0] == 401
    key = mezzo("key").stdout.strip()
    assert call(url, "/mezzo/infill", QUICK, Authorization=f"Bearer {key}")[0] == 200
    assert len(script.requests) == 1
    if os.name == "posix":
        assert stat.S_IMODE((registry.folder() / "key").stat().st_mode) == 0o600


@pytest.mark.parametrize("header", [{"Origin": "http://localhost"}, {"Sec-Fetch-Site": "none"}])
def test_browser_pages_are_turned_away(script, header):
    assert call(script.record.url, "/mezzo/infill", QUICK, **header)[0] == 403


def test_bad_requests_get_errors_that_name_the_field(script):
    for body, word in [
        (b"{", "truncated"),
        (b'{"prefix": "\xff", "suffix": ""}', "UTF-8"),
        ({"prefix": "a"}, "suffix"),
        ({**QUICK, "steps": 0}, "steps"),
        ({**QUICK, "stpes": 1}, "stpes"),
    ]:
        status, answer = call(script.record.url, "/mezzo/infill", body)
        assert status == 400 and word in answer["error"]["message"]
    assert call(script.record.url, "/nowhere")[0] == 404


def test_a_body_past_the_limit_is_refused_before_it_is_sent(script):
    connection = connect(script.record.url)
    headers = {"Authorization": f"Bearer {registry.key()}", "Content-Length": str(2**30)}
    connection.request("POST", "/mezzo/infill", headers=headers)
    assert connection.getresponse().status == 413


def test_a_failure_quotes_no_source_and_spares_the_next_request(script):
    status, answer = call(script.record.url, "/mezzo/infill", {**QUICK, "prefix": "explode canary"})
    logged = (script.folder / "engine.log").read_text()
    assert status == 500 and "ValueError" in logged
    assert "canary" not in logged + str(answer)
    assert call(script.record.url, "/mezzo/infill", QUICK)[0] == 200


@pytest.mark.parametrize("route", ["/mezzo/infill", "/mezzo/revise", "/infill", "/v1/completions"])
def test_deep_json_over_http_is_a_bad_request(script, route):
    body = b'{"other": %s%s}' % (b"[" * 100_000, b"]" * 100_000)
    assert call(script.record.url, route, body)[0] == 400
    assert call(script.record.url, "/mezzo/infill", QUICK)[0] == 200


REPAIR = {"action": "repair", "selection": "x"}


def lines(script, route, body):
    """Return a stream's status and lines. A slow request is released after its first line."""
    response = send(script.record.url, route, body).getresponse()
    assert response.getheader("Content-Type") == "application/x-ndjson"
    first = response.readline()
    script.release()
    return response.status, [json.loads(line) for line in [first, *response]]


def test_a_completions_events_are_partial_results_and_then_the_reply(script):
    status, [partial, result] = lines(script, "/mezzo/infill/events", SLOW)
    assert (status, partial) == (200, {"type": "partial", "text": ""})
    assert result == {"type": "result", "value": call(script.record.url, "/mezzo/infill", SLOW)[1]}


def test_a_revisions_events_are_progress_and_then_the_result(script):
    script.revises("y")
    status, [progress, result] = lines(script, "/mezzo/revise/events", SLOW | REPAIR)
    assert (status, progress) == (200, {"type": "progress", "done": 0.5})
    assert result["type"] == "result"
    assert result["value"]["alternatives"] == [[{"start": 0, "end": 1, "text": "y"}]]


@pytest.mark.parametrize(("word", "told"), [("decline", "says no"), ("explode", "internal error")])
def test_an_error_is_the_last_event(script, word, told):
    body = {**SLOW, "prefix": f"slow {word} canary"}
    status, events = lines(script, "/mezzo/infill/events", body)
    assert (status, [event["type"] for event in events]) == (200, ["partial", "error"])
    assert told in events[-1]["message"]
    assert "canary" not in str(events) + (script.folder / "engine.log").read_text()
    assert script.status["running"] == 0


@pytest.mark.parametrize("task", ["infill", "revise", "score"])
def test_a_bad_body_gets_an_error_and_no_stream(script, task):
    status, answer = call(script.record.url, f"/mezzo/{task}/events", {"prefix": 1})
    assert status == 400 and "prefix" in answer["error"]["message"]


def test_infill_keeps_the_form_of_the_first_release(script):
    status, reply = call(script.record.url, "/mezzo/infill", QUICK)
    expected = {"model": "scripted", "fill": "x", "lead": "x", "context_tokens": 0, "passes": 1}
    expected["candidates"] = [{"text": "x", "score": 1, "adds_syntax_error": False}]
    assert status == 200 and reply.items() >= {**expected, "seconds": 0}.items()
    status, answer = call(script.record.url, "/mezzo/infill", {**QUICK, "prefix": "decline"})
    assert (status, answer["error"]["message"]) == (422, "the script says no")


def test_revise_keeps_the_form_of_the_first_release(script):
    script.revises("y")
    status, [done, result] = lines(script, "/mezzo/revise", SLOW | REPAIR)
    assert (status, done, result["preferred"]) == (200, 0.5, True)
    assert result["alternatives"] == [[{"start": 0, "end": 1, "text": "y"}]]
    for word, told in [("decline", "the script says no"), ("explode", "internal error")]:
        status, [message] = lines(script, "/mezzo/revise", {**QUICK, **REPAIR, "prefix": word})
        assert status == 200 and message.startswith(told)


def test_a_busy_engine_says_so_in_each_routes_own_way(script):
    connections = [send(script.record.url, "/mezzo/infill", SLOW) for _ in range(8)]
    wait_until(lambda: script.status["running"] == len(connections))
    assert call(script.record.url, "/mezzo/revise/events", QUICK | REPAIR)[0] == 503
    status, [message] = lines(script, "/mezzo/revise", QUICK | REPAIR)
    assert status == 200 and "already has 8 requests" in message


def test_score_is_the_engines_own(tiny_folder, tiny_engine):
    from diffusion.api import Scoring

    flags = ["--model", tiny_folder, "--device=cpu", "--precision=float32"]
    url = record_of(serve_by_hand(*flags, "--port", free_port())).url
    body = {"prefix": "total = ", "suffix": "\n", "texts": ["0", "sum(items)"]}
    expected = tiny_engine.answer(Scoring(**body))
    status, answer = call(url, "/mezzo/score", body)
    assert (status, answer["tokens"]) == (200, expected.tokens)
    assert answer["scores"] == pytest.approx(expected.scores, abs=1e-3)

    *progress, result = map(json.loads, send(url, "/mezzo/score/events", body).getresponse())
    assert [event["done"] for event in progress] == [0, 0.5]
    assert result["value"]["scores"] == pytest.approx(answer["scores"])
    assert call(url, "/mezzo/score", {**body, "texts": []})[0] == 400
    status, answer = call(url, "/mezzo/score", {**body, "texts": ["q," * 999]})
    assert status == 422 and "shorter" in answer["error"]["message"]

"""The engine over HTTP."""

import asyncio
import json
import os
import socket
import stat
import subprocess

import openai
import pytest
import trustme
from harness import ADD_ALL, MEZZO, call, connect, mezzo, send, wait_until

from diffusion.service import registry
from diffusion.service.client import Client, UnreachableError

BEFORE, AFTER = ADD_ALL.split("▮")
QUICK, SLOW = {"prefix": "a", "suffix": ""}, {"prefix": "slow", "suffix": ""}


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


def test_a_dead_engines_port_is_never_called(script):
    client = Client.local(script.record)
    script.process.kill()
    script.process.wait()
    with socket.create_server(("127.0.0.1", int(client.url.rpartition(":")[2]))) as squatter:
        squatter.setblocking(False)
        with pytest.raises(UnreachableError):
            asyncio.run(client.status())
        with pytest.raises(BlockingIOError):
            squatter.accept()


def write_settings(folder, values):
    lines = (f"{name} = {json.dumps(value)}" for name, value in values.items())
    (folder / "config.toml").write_text("\n".join(lines))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def serve_by_hand(*arguments):
    command = [*MEZZO, "serve", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    assert "Serving" in process.stdout.readline()
    wait_until(lambda: any(record.by_hand for record in registry.running()))
    return process


def test_one_started_by_hand_replaces_an_editors_and_is_found(tiny_folder, editors):
    editor = editors(options={"model": str(tiny_folder), "effort": "low"})
    editor.open("a▮").fills()
    port = free_port()
    process = serve_by_hand("--model", tiny_folder, "--port", port)
    editor.open("b▮").fills()
    assert call(f"http://127.0.0.1:{port}", "/mezzo/status")[1]["requests"] == 1
    assert (len(registry.running()), editor.messages) == (1, [])
    assert "already running" in mezzo("serve", "--model", tiny_folder).stderr
    assert "--port" in mezzo("serve", "--model", tiny_folder, "--device=cpu", "--port", port).stderr
    mezzo("stop")
    assert process.wait(10) == 0


def test_plain_http_is_refused_off_loopback():
    result = mezzo("serve", "--host", "0.0.0.0")
    assert result.returncode == 1 and "--certificate" in result.stderr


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
        write_settings(tmp_path, {**right, **change})
        editor = editors()
        assert editor.open("a▮").fills() == []
        assert words in editor.messages[0]
    write_settings(tmp_path, right)
    editor = editors()
    editor.open("a▮").fills()
    assert editor.messages == []
    assert call(record.url, "/mezzo/status")[1]["requests"] == 1
    assert registry.running() == [record]


def test_a_tunnel_ignores_proxies(script, editors, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    write_settings(script.folder, {"remote": script.record.url, "remoteKey": registry.key()})
    assert editors().open("a▮").fills() == ["x"]


@pytest.fixture
def url(real):
    if not registry.running():
        mezzo("doctor")
    return registry.running()[0].url


def test_llama_cpps_infill(url):
    body = {"input_prefix": "def add_all(items):\n", "prompt": "    tot", "input_suffix": AFTER}
    extras = {"input_extra": [], "n_predict": 128, "stop": [], "top_k": 40, "id_slot": 0}
    answer = send(url, "/infill", {**body, **extras}).getresponse().read()
    assert json.loads(answer)["stop_type"] == "eos"
    # llama.vim looks for these very bytes before it parses.
    assert b'"content":"al = 0"' in answer

    requests = call(url, "/mezzo/status")[1]["requests"]
    events = send(url, "/infill", {**body, "n_predict": 0, "stream": True}).getresponse().read()
    assert json.loads(events.removeprefix(b"data: "))["content"] == ""
    assert call(url, "/mezzo/status")[1]["requests"] == requests


def test_the_openai_client(url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key=registry.key(), max_retries=0)
    [model] = client.models.list()

    def complete(**options):
        return client.completions.create(model=model.id, **{"prompt": BEFORE, **options})

    assert complete(suffix=AFTER).choices[0].text == "total = 0"
    both = complete(prompt="def main():\n    name = ", suffix="\n", n=2)
    assert both.choices[0].text != both.choices[1].text
    assert both.usage.total_tokens > both.usage.prompt_tokens > 0
    [cut] = complete(suffix=AFTER, max_tokens=2).choices
    assert (cut.text, cut.finish_reason) == ("total =", "length")
    templated = f"<|fim_prefix|>{BEFORE}<|fim_suffix|>{AFTER}<|fim_middle|>"
    chunks = complete(prompt=templated, stream=True, stop=[" 0", "<|endoftext|>"])
    assert "".join(chunk.choices[0].text for chunk in chunks) == "total ="
    with pytest.raises(openai.BadRequestError, match="prompt"):
        complete(prompt=[1, 2, 3])

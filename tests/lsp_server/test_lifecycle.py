"""Starting, sharing, losing and ending engines and servers."""

import json
import os
import random
import shutil
import subprocess
import sys

import psutil
import pytest
from harness import ADD_ALL, call, mezzo, wait_until

from diffusion.service import registry


@pytest.fixture
def tiny(tiny_folder, tmp_path):
    (tmp_path / "config.toml").write_text(f"model = '{tiny_folder}'\neffort = 'low'\n")


@pytest.fixture
def held(tmp_path):
    """Keep the scripted engine loading until this file is removed."""
    (tmp_path / "hold").touch()
    return tmp_path / "hold"


def engine_processes():
    state = registry.folder().resolve()
    found = psutil.process_iter(["cmdline", "cwd"])
    return [
        p for p in found if p.info["cwd"] == str(state) and "diffusion.service" in p.info["cmdline"]
    ]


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


def test_stop_holds_for_an_engine_that_is_loading(held, script, editors):
    editor = editors()
    waiting = editor.open("a▮").begin()
    wait_until(lambda: editor.progress)
    mezzo("stop")
    assert editor.reply(waiting)["result"]["items"] == []
    assert (engine_processes(), editor.messages) == ([], [])


def test_three_editors_share_one_engine_which_ends_when_idle(tiny, editors):
    three = [editors(options={"idleMinutes": 0.1}) for _ in range(3)]
    buffers = [editor.open("x = ▮") for editor in three]
    for editor, id_ in [(buffer.editor, buffer.begin()) for buffer in buffers]:
        assert "result" in editor.reply(id_)
    [record] = registry.running()
    assert call(record.url, "/mezzo/status")[1]["requests"] == 3
    wait_until(lambda: [process.pid for process in engine_processes()] == [record.pid])
    if psutil.LINUX:
        libraries = psutil.Process(three[0].process.pid).memory_maps()
        assert not any("libtorch" in library.path for library in libraries)
    three[0].kill()
    assert [editor.close() for editor in three[1:]] == [0, 0]
    wait_until(lambda: not record.process())
    assert [editor.messages for editor in three] == [[], [], []]


def test_stop_frees_the_engine_quietly_and_a_request_brings_it_back(tiny, editors):
    editor = editors()
    editor.open("x = ▮").fills()
    [record] = registry.running()
    assert "Stopped" in mezzo("stop").stdout
    assert not record.process()
    assert "No engine" in mezzo("stop").stdout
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


def test_the_server_ends_with_its_editor(editors):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        editor = editors(parent=parent.pid)
        editor.request("mezzo/anything")
        parent.kill()
        assert editor.process.wait(60) == 1
    other = editors()
    other.process.stdin.close()
    assert other.process.wait(60) == 0


def test_a_project_cannot_put_code_in_the_engine(tiny, editors, tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("open(__file__ + '.ran', 'w')")
    monkeypatch.chdir(tmp_path)
    editor = editors(command=[shutil.which("mezzo", path=os.path.dirname(sys.executable))])
    editor.open("x = ▮").fills()
    assert (len(registry.running()), editor.messages) == (1, [])
    assert not (tmp_path / "torch.py.ran").exists()


def test_the_server_asks_before_it_downloads(hub, editors):
    declining = editors(answer="Not now")
    buffer = declining.open("x = ▮")
    [message] = wait_until(lambda: declining.messages)
    assert "`mezzo setup`" in message
    assert buffer.fills(explicit=False) == []
    [question] = declining.all("window/showMessageRequest")
    assert "1586 MB" in question["message"] and hub.requests == []

    agreeing = editors(answer="Download", options={"effort": "low"})
    agreeing.open("x = ▮").fills()
    begun = [value["message"].split()[0] for value in agreeing.progress if value["kind"] == "begin"]
    assert (begun, agreeing.messages) == (["Downloading", "Loading"], [])
    assert any("percentage" in value for value in agreeing.progress)

    hub.requests.clear()
    mezzo("stop")
    declining.open("y = ▮").fills()
    assert (len(registry.running()), hub.requests) == (1, [])


def test_truncated_weights_get_one_message(tiny_folder, editors, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    os.truncate(folder / "model.safetensors", 5000)
    editor = editors(options={"model": str(folder)})
    buffer = editor.open("x = ▮")
    assert buffer.fills() == buffer.fills(explicit=False) == []
    [message] = editor.messages
    assert "truncated" in message and "copy it again" in message
    assert registry.running() == []


def test_malformed_messages_get_errors(script, editors):
    early = editors(initialize=False)
    assert early.request("shutdown")["error"]["code"] == -32002

    editor = editors()
    buffer = editor.open("a▮")
    place = {"textDocument": {"uri": buffer.uri}, "position": buffer.cursor}
    for params in (
        None,
        place,
        {**place, "context": {"triggerKind": 0}},
        {**place, "context": {"triggerKind": 1}, "position": {"line": -1, "character": 0}},
    ):
        assert editor.request("textDocument/inlineCompletion", params)["error"]["code"] == -32602
    assert editor.request("textDocument/hover", place)["error"]["code"] == -32601
    for body in (b"{not json", b"\xff\xfe\xfd", b"[1]", b'{"id": 77, "method": "x"}'):
        editor.write(body)
    editor.notify("textDocument/didOpen", {})
    editor.notify("$/cancelRequest", {"id": 12345})
    assert buffer.fills() == ["x"]
    errors = [(m["id"], m["error"]["code"]) for m in editor.received if "error" in m]
    assert errors[-4:] == [(None, -32700), (None, -32700), (None, -32600), (77, -32600)]

    editor.request("shutdown")
    assert editor.reply(buffer.begin())["error"]["code"] == -32600
    assert editor.messages == []


def test_stray_prints_stay_out_of_the_stream(script, editors):
    program = (
        "import os, lsp_server.documents as d, mezzo.cli\n"
        "split = d._split\n"
        "d._split = lambda text: (print('a', flush=True), os.write(1, b'b'), split(text))[2]\n"
        "mezzo.cli.main()"
    )
    editor = editors(command=[sys.executable, "-c", program])
    assert editor.open("a▮").fills() == ["x"]
    assert editor.log.read_text() == "a\nb"


def test_thousands_of_messages_each_get_a_reply_with_flat_memory(script, editors):
    editor, rng = editors(), random.Random(0)
    buffer = editor.open("x = 1\n" * 2000 + "▮").ready()
    processes = [psutil.Process(editor.process.pid), script.record.process()]

    def burst():
        ids = []
        for _ in range(1000):
            buffer.type(rng.choice("ab\n"))
            ids.append(buffer.begin(explicit=rng.random() < 0.5))
            if rng.random() < 0.5:
                editor.notify("$/cancelRequest", {"id": ids[-1]})
            if rng.random() < 0.3:
                editor.reply(ids[-1])
        replies = [editor.reply(id_) for id_ in ids]
        assert {reply.get("error", {}).get("code") for reply in replies} == {None, -32800}
        return [process.memory_info().rss for process in processes]

    warm = burst()
    burst()
    assert all(after - before < 2**22 for before, after in zip(warm, burst(), strict=True))
    answered = [message["id"] for message in editor.received if "method" not in message]
    assert len(answered) == len(set(answered))
    assert (editor.messages, editor.log.read_text()) == ([], "")


def test_doctor_reports_and_names_fixes(real, tmp_path):
    healthy = mezzo("doctor")
    assert "ModernBERT-large" in healthy.stdout and "'count = 0' in" in healthy.stdout
    assert healthy.returncode == ("Nothing to fix" not in healthy.stdout)
    (tmp_path / "config.toml").write_text(f"effort = 3\nmodel = {json.dumps(str(tmp_path))}")
    sick = mezzo("doctor")
    assert sick.returncode == 1
    assert "effort" in sick.stdout and "has no config.json" in sick.stdout


def test_a_gpu_that_torch_cannot_use_is_noted(monkeypatch):
    from diffusion.models import hardware

    monkeypatch.setattr(hardware, "available_devices", lambda: ["cpu"])
    monkeypatch.setattr(shutil, "which", lambda _: None)
    assert hardware.Hardware.choose().notes() == []
    monkeypatch.setattr(shutil, "which", lambda name: name)
    assert "sees no GPU" in hardware.Hardware.choose().notes()[0]

"""Every message gets a reply, however malformed it is."""

import random

import psutil
import pytest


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


@pytest.mark.parametrize("count", [30, pytest.param(1000, marks=pytest.mark.slow)])
def test_bursts_of_messages_each_get_a_reply_with_flat_memory(script, editors, count):
    editor, rng = editors(), random.Random(0)
    buffer = editor.open("x = 1\n" * 2000 + "▮").ready()
    processes = [psutil.Process(editor.process.pid), script.record.process()]

    def burst():
        ids = []
        for _ in range(count):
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

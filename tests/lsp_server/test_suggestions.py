"""Typing along, superseding, and what is sent of a document."""

import pytest
from harness import wait_until

CANCELLED = -32800


def test_typing_along_needs_no_model_until_the_suffix_changes(script, editors):
    buffer = editors().open("x = ▮\ny = 1\n").ready()
    script.gives("sorted(names)")
    assert buffer.fills(explicit=False) == ["sorted(names)"]
    calls = len(script.requests)
    for letter, left in zip("sor", ["orted(names)", "rted(names)", "ted(names)"], strict=True):
        buffer.type(letter)
        assert buffer.fills(explicit=False) == [left]
    assert len(script.requests) == calls

    script.gives("t()")
    buffer.change({"line": 1, "character": 4}, {"line": 1, "character": 5}, "2")
    assert buffer.fills(explicit=False) == ["t()"]
    script.gives("other")
    buffer.type("x")
    assert buffer.fills(explicit=False) == ["other"]


def test_typing_along_crosses_lines_far_into_a_crlf_file(script, editors):
    script.gives("a = 1\nb = 2")
    buffer = editors().open("x = 0\r\n" * 5000 + "▮\r\n")
    buffer.fills()
    buffer.type("a = 1\r\nb")
    assert buffer.fills(explicit=False) == [" = 2"]
    assert len(script.requests) == 1


def test_typing_and_accepting_at_once(script, editors):
    script.gives("urn x")
    buffer = editors().open("def f(x):\n    ret▮").ready()
    assert buffer.fills(explicit=False) == ["urn x"]
    buffer.type("u")
    assert buffer.accept(explicit=False) == "def f(x):\n    return x"


@pytest.mark.parametrize("written", ['equire("a/b").get(x[0]);', 'equire("a", [b'])
def test_typing_along_follows_auto_closing(script, editors, written):
    script.gives(written)
    editor = editors()
    for count in range(len(written)):
        buffer = editor.open("p = r▮\nq();\n" + "z;\n" * 9000, f"{count}.js", "javascript")
        buffer.items()
        calls = len(script.requests)
        for key in written[:count]:
            buffer.press(key)
        line = buffer.accept(explicit=False).partition("\n")[0]
        assert line == "p = r" + written + "])" * written.endswith("b")
        assert (buffer.before, len(script.requests)) == ("p = r" + written, calls)


def test_ten_requests_with_nine_cancelled_get_ten_replies(script, editors):
    editor = editors()
    buffer = editor.open("slow▮")
    for number in range(9):
        id_ = buffer.begin()
        wait_until(lambda number=number: len(script.requests) > number)
        editor.notify("$/cancelRequest", {"id": id_})
        assert editor.reply(id_)["error"]["code"] == CANCELLED
    wait_until(lambda: script.status["running"] == 0)
    steps = script.status["steps"]
    script.release()
    assert buffer.fills() == ["x"]
    assert script.status["steps"] == steps + 1


def test_a_new_request_or_an_edit_supersedes_the_old_request(script, editors):
    editor = editors()
    buffer = editor.open("slow▮")
    old, new = buffer.begin(), buffer.begin()
    assert editor.reply(old)["error"]["code"] == CANCELLED
    wait_until(lambda: script.requests)
    buffer.type("er")
    assert editor.reply(new)["error"]["code"] == CANCELLED
    wait_until(lambda: script.status["running"] == 0)


def test_huge_documents_send_a_bounded_window(script, editors):
    script.gives("z")
    editor = editors()
    for half in ("x = 1\n" * 50_000, "é, " * 170_000):
        buffer = editor.open(half + "▮" + half)
        buffer.type("y")
        assert buffer.fills() == ["z"]
        sent = script.requests[-1]
        assert (sent["prefix"], sent["suffix"]) == ((half + "y")[-16384:], half[:16384])


def test_a_suggestion_that_would_remove_anything_but_closers_is_dropped(remote, editors):
    offered = [
        {"text": "a); keep", "replaces": 7},
        {"text": "b", "replaces": 1},
        {"text": "c)", "replaces": 99},
        {"text": "d", "after_cursor": 2},
        {"text": "e)", "replaces": 1},
        {"text": "f"},
    ]
    remote.result = {"model": "remote", "fill": "", "lead": "", "suggestions": offered}
    remote.result |= {"candidates": [], "context_tokens": 0, "passes": 0, "seconds": 0}
    assert editors().open("f(▮); keep\n").fills() == ["e)", "f"]

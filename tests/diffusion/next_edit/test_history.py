"""Keystrokes become whole changes."""

import random

from diffusion.next_edit.files import File
from diffusion.next_edit.history import History
from diffusion.text.languages import UNKNOWN


def edit(history, lines, start, stop, new):
    history.note(start, lines[start:stop], new)
    history.end_batch()
    lines[start:stop] = new


def test_the_changes_always_describe_the_text_and_never_overlap():
    for seed in range(300):
        rng, history, lines = random.Random(seed), History(), list("abcdefgh")
        for _ in range(8):
            before, start = list(lines), rng.randint(0, len(lines))
            stop = min(len(lines), start + rng.randrange(3))
            edit(history, lines, start, stop, rng.choices("abxy", k=rng.randrange(3)))
            spans = sorted((each.start, each.stop) for each in history.changes)
            assert sorted(sum(spans, ())) == list(sum(spans, ())), seed
            assert all(tuple(lines[e.start : e.stop]) == e.new for e in history.changes), seed
            if len(history.changes) == 1 and before == list("abcdefgh"):
                assert File("", UNKNOWN, lines).without(history.changes).lines == before


def test_keystrokes_merge_and_an_undone_change_is_dropped_and_declined():
    history, lines = History(), ["x = 1", "y = x"]
    for text in (" = 1", "a = 1", "ab = 1"):
        edit(history, lines, 0, 1, [text])
    edit(history, lines, 1, 2, ["y = ab"])
    assert [(e.old, e.new) for e in history.changes] == [
        (("x = 1",), ("ab = 1",)),
        (("y = x",), ("y = ab",)),
    ]
    edit(history, lines, 1, 2, ["y = x"])
    assert len(history.changes) == 1 and ("y = x", "y = ab") in history.declined


def test_several_cursors_each_make_one_change():
    history = History()
    for old, new in (("a", "ab"), ("ab", "abc")):
        for row in (0, 5):
            history.note(row, [old], [new])
        history.end_batch()
    assert [(each.old, each.new) for each in history.changes] == [(("a",), ("abc",))] * 2

"""Filling the holes in a selection."""

import re

from asking import results, revision


def test_fill_changes_only_its_holes_at_any_distance(tiny_engine):
    middle = "\r\n" + "e\u0301 = f(1)\r\n" * 250
    asked = revision("fill", f"x = 1\r\n«a = <FILL>{middle}b(, <FILL>)»\r\n")
    cursor = asked.selection.index(", ")
    asked = revision("fill", f"x = 1\r\n«{asked.selection}»\r\n", cursors=(cursor, 5))
    [made] = tiny_engine.answer(asked).alternatives
    assert [(edit.start, edit.end) for edit in made] == [
        (4, 10),
        (cursor,) * 2,
        (cursor + 2, cursor + 8),
    ]
    assert not any("\n" in edit.text for edit in made)


def test_a_name_chosen_in_one_hole_appears_in_the_others(engine):
    holed = "def doubles(xs):\n    <FILL> = []\n    for x in xs:\n        <FILL>.append(2 * x)\n"
    holed += "    return <FILL>\n"
    [text], _ = results(engine, "fill", f"«{holed}»")
    assert text == holed.replace("<FILL>", re.search(r"(\w+) = \[", text)[1])

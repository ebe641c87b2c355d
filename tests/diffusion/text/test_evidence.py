"""The changes that repair may propose, and what the code says of them."""

import random
import re

import pytest

from diffusion.api import Edit
from diffusion.text import edits
from diffusion.text.evidence import Evidence, Hints
from diffusion.text.lexer import prose_spans
from diffusion.text.units import one_letter_apart, one_letter_from

CODE = 'def f(rows, cell):\n    width = len(rows)  # a - b\n    return f"{widht} a - b" + rows\n'


def features(old, new):
    evidence = Evidence("python", "", CODE, "", Hints())
    [*_, change] = (e for e in evidence.changes() if (e.old, e.new) == (old, new))
    return evidence.features(change).keys()


def test_names_speak_for_a_change():
    assert {"typo", "old name is undefined", "uses an unused variable"} <= features(
        "widht", "width"
    )
    assert {"variable", "uses an unused parameter"} <= features("rows", "cell")


def test_no_change_touches_a_comment_or_the_text_of_a_string():
    evidence, rng = Evidence("python", "", CODE, "", Hints()), random.Random(0)
    starts = (rng.randrange(len(CODE)) for _ in range(2000))
    tried = (
        Edit(at, at + rng.randrange(3), rng.choice(["", "x", "+", "#", '"', " y"])) for at in starts
    )
    changes = [*evidence.changes(), *filter(None, map(evidence.change, tried))]
    assert len(changes) > 200
    for change in (each for each in changes if each.old != "widht"):
        text = edits.apply(CODE, [change.edit])
        prose = [text[start:end].lstrip("f") for start, end in prose_spans("python", text)]
        assert prose == ["# a - b", '"{widht} a - b"'], change


@pytest.mark.parametrize(("new", "allowed"), [("cell_le", True), ("len", False)])
def test_a_name_of_the_project_changes_only_to_mend_a_typo(new, allowed):
    evidence = Evidence("python", "x = ", "cell_len(y)", "\n", Hints())
    assert bool(evidence.change(Edit(0, 8, new))) == allowed


def test_the_two_ways_to_find_near_spellings_agree():
    rng = random.Random(0)
    for _ in range(500):
        one, other = ("".join(rng.choices("ab_", k=rng.randint(1, 4))) for _ in range(2))
        assert one_letter_apart(one, other) == (other in one_letter_from(one)), (one, other)


def test_code_with_any_word_missing_has_evidence():
    text = "def f(rows):\n    for row in rows:\n        for x in row:\n            y = x\n"
    for word in re.finditer(r"\w+|\S", text):
        evidence = Evidence("python", "", text[: word.start()] + text[word.end() :], "", Hints())
        assert all(evidence.features(each) for each in evidence.changes())

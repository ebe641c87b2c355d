"""A selection's holes, the edits that it may be given, and the function around a cursor."""

import pytest
from asking import MEAN, revision

from diffusion.api import Edit, Revised
from diffusion.errors import MezzoError
from diffusion.text import selection


@pytest.mark.parametrize(
    ("language", "text", "count"),
    [
        ("python", '«MARKER = "<FILL>"»', 0),
        ("python", '«a = <FILL>  # <FILL>\rb = "<FILL>" + <FILL>»', 2),
        ("python", 'a = "x «<FILL>»"', 1),
        ("python", 'a = «"<FILL> <FILL>"»', 2),
        ("python", 'a = "«<FILL>" + "<FILL>»"', 0),
        ("python", '"""\r\n«<FILL>\r\n»"""', 1),
        ("python", '"""\n«<FILL>\n"""\n<FILL>»', 1),
        ("a.js", "«`<FILL>` + <FILL> /* <FILL> */»", 1),
        ("ruby", "«a = '<FILL>' # <FILL>\nb = <FILL>»", 1),
        (None, '«a = "<FILL>"; b = <FILL>»', 1),
    ],
)
def test_a_marker_in_prose_is_a_hole_only_for_a_selection_within_it(language, text, count):
    assert len(selection.holes(revision("fill", text, language=language))) == count


@pytest.mark.parametrize(
    ("spans", "words"),
    [
        ([(2, 1)], "ends before it starts"),
        ([(-1, 1)], "outside"),
        ([(0, 99)], "outside"),
        ([(0, 2), (1, 2)], "overlaps"),
        ([(4, 5), (0, 1)], "out of order"),
        ([(0, 3)], "splits a line end"),
        ([(3, 3)], "splits a line end"),
        ([(12, 18)], "in a string"),
    ],
)
def test_bad_edits_are_refused_in_any_alternative(spans, words):
    asked = revision("fill", '«ab\r\n<FILL> "<FILL>"»')
    good = [Edit(0, 2, ""), Edit(2, 4, ""), Edit(4, 10, "x")]
    selection.check_answer(asked, Revised("", [good], True, 0))
    with pytest.raises(MezzoError, match=words):
        selection.check_answer(asked, Revised("", [good, [Edit(*s, "") for s in spans]], True, 0))


@pytest.mark.parametrize(
    ("language", "text", "lines"),
    [
        ("python", "x = 1\n\n" + MEAN.replace("total += ", "total ▮+= ") + "\ny = 2\n", (3, 1)),
        ("python", "class A:\r\n▮    def f(self):\r\n        pass\r\n", (0, 1)),
        ("python", "def f(xs):\n  a = 0\n  for x xs:\n    a ▮+= x\n  return a\n\nb\n", (3, 1)),
        ("python", "x = ▮1\ny = 2\n", (0, 0)),
        ("a.js", "function f() {\n  g(() => ▮1)\n}\n", (1, 1)),
        ("rust", "fn f() {\n    ▮1\n}\n", (1, 1)),
        ("text", "def f():\n    ▮1\n", (0, 0)),
    ],
)
def test_the_function_around_a_cursor(language, text, lines):
    assert selection.function_around(*text.split("▮"), language) == lines

"""Telling whether an instruction was followed, and which lines it is about."""

import pytest

from diffusion.evaluation import instructed
from diffusion.text.checks import LOST_DETAIL, Checks
from diffusion.text.instruction import Instruction

LOOP = "n = 0\nfor x in xs:\n    n += x"


@pytest.mark.parametrize(
    ("instruction", "old", "new", "unmet"),
    [
        ("use a list comprehension", LOOP, "n = len(xs)", "does not use a comprehension"),
        ("use sum", LOOP, LOOP + "\nsum(xs)", "still has the loop"),
        ("use sum", LOOP, "n = sum(xs)", None),
        ("use abs()", "-n", "abs(-n)", "puts `abs` beside the old code, and not in its place"),
        ("use b() instead of a", "a(1)", "a(b(1))", "still has `a`"),
        ("catch OSError", "f()", "try:\n  f()\nexcept KeyError:\n  pass", "does not use `OSError`"),
        ("do not use a comprehension", "f()", "g()", None),
        ("make it faster by using caching", "f()", "g()", None),
    ],
)
def test_what_is_named_must_be_there_and_what_it_replaces_gone(instruction, old, new, unmet):
    assert Instruction(instruction, old).unmet(new) == unmet


@pytest.mark.parametrize(
    ("new", "failure", "sure"),
    [
        ('ys = [x["id"] for x in xs if not x.old and x.n > 5]', None, True),
        ('ys = [x["id"] for x in xs if x.old and x.n > 5]', "drops a condition", False),
        ('ys = [x["id"] for x in xs if not x.old and x.n >= 5]', None, False),
        ('ys = [x["id"] for x in xs if not x.old and 5 > x.n]', None, False),
        ('ys = [x["id"] + 1 for x in xs if not x.old and x.n > 5]', None, False),
        ('ys = [x["id"] for x in xs if not x.old]', LOST_DETAIL, False),
    ],
)
def test_only_a_rewrite_with_every_detail_is_sure(new, failure, sure):
    old = 'ys = []\nfor x in xs:\n    if not x.old and x.n > 5:\n        ys.append(x["id"])'
    checks = Checks("python", "xs = load()\n", old, "\n", "use a comprehension")
    assert (checks.of_rewrite(new), checks.is_sure(new)) == (failure, sure)


def test_the_benchmarks_python_cases_pass_with_their_solutions_alone():
    cases = [each for each in instructed.load("all") if each.language == "python"]
    assert len(cases) >= 60
    for case in cases[::10]:
        assert case.accepts(case.solution) and not case.accepts(case.parts[1])


@pytest.mark.parametrize(
    ("instruction", "old", "new"),
    [
        (
            "use all()",
            "for x in xs:\n        if x < 2:\n            return False\n    return True",
            "return all(x < 2 for x in xs)",
        ),
        (
            "retry on OSError",
            "x = xs.read()",
            "try:\n        x = xs.read()\n    except OSError:\n        x = 0",
        ),
        ("use startswith", "return xs.find('a') != 0", "return xs.startswith('a')"),
        (
            "catch OSError and skip it",
            "for x in xs:\n        x.run()",
            "try:\n        for x in xs:\n            x.run()\n    except OSError:\n        pass",
        ),
    ],
)
def test_what_keeps_the_words_and_may_change_the_sense_is_not_sure(instruction, old, new):
    assert not Checks("python", "def f(xs):\n    ", old, "\n", instruction).is_sure(new)

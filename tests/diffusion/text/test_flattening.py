"""Early exits by rule, and the check that two forms of a function do the same."""

import random
import re
from itertools import product

import pytest

from diffusion.text.checks import OTHER_PATHS, Checks
from diffusion.text.flattening import flattened
from diffusion.text.instruction import Instruction
from diffusion.text.languages import language_of

TESTS = ["a", "not b", "a and c", "b or not c", "a == c", "not (a or b)", "a and b or c", "a < b"]
TESTS += ["not (a or b) and c", "b is not None", "a in (b, c)", "a <= b < c", "a if b else c"]


def flat(language, text, instruction="return early"):
    return flattened(language_of(language), *re.split("[«»]", text), Instruction(instruction, text))


def block(rng, depth, exits):
    lines = []
    for _ in range(rng.randint(1, 2)):
        kind = rng.choice(["do", "if", "if", "else", "else", "elif", "for"] if depth else ["do"])
        heads = {"do": [], "for": ["for _ in 'xy':"]}.get(kind, [f"if {rng.choice(TESTS)}:"])
        heads += {"else": ["else:"], "elif": [f"elif {rng.choice(TESTS)}:"]}.get(kind, [])
        lines += [f"log({rng.randrange(99)})"] * (kind == "do")
        for head in heads:
            inner = block(rng, depth - 1, [*exits, "continue", "break"] if kind == "for" else exits)
            lines += [head, *(f"    {line}" for line in inner)]
    return lines + [rng.choice(exits)] * (rng.random() < 0.35)


def behaviour(text):
    found = []
    for values in product([0, 1, 2], repeat=3):
        names = {"log": found.append}
        exec(text, names)
        found.append(("returns", names["f"](*values)))
    return found


def test_flattened_code_does_what_it_did():
    changed = 0
    for seed in range(150):
        body = block(random.Random(seed), 2, ["return", "return 1", "return b"])
        old = "def f(a, b, c):\n" + "".join(f"    {line}\n" for line in body)
        new = flat("python", f"«{old}»")
        assert behaviour(new) == behaviour(old), seed
        changed += new != old
    assert changed > 50


@pytest.mark.parametrize(
    ("language", "old", "new"),
    [
        (
            "js",
            "function f(a) {\n  «if (a.n === 2 && ok) {\n    g();\n    h();\n  }»\n}",
            "if (a.n !== 2 || !ok) {\n    return;\n  }\n  g();\n  h();",
        ),
        (
            "go",
            "func f() {\n\tfor {\n\t\t«if a != nil {\n\t\t\tg()\n\t\t\th()\n\t\t}»\n\t}\n}",
            "if a == nil {\n\t\t\tcontinue\n\t\t}\n\t\tg()\n\t\th()",
        ),
        (
            "lua",
            "function f(a)\n  «if a == 1 then\n    g()\n    h()\n  end»\nend",
            "if a ~= 1 then\n    return\n  end\n  g()\n  h()",
        ),
        ("py", 'def f(a):\n    «if a:\n        g()\n        h("""\n        x""")»\n', None),
        (
            "rs",
            "fn f() -> u8 {\n  «if a {\n    g();\n    1\n  } else {\n    2\n  }»\n}",
            None,
        ),
    ],
)
def test_each_language_gets_its_own_form_or_none(language, old, new):
    assert flat(language, old) == (new or re.split("[«»]", old)[1])


def test_comments_go_with_their_code():
    old = "def f(a):\n    «if a:\n        g()  # first\n        # then\n        h()»\n"
    assert flat("py", old) == "if not a:\n        return\n    g()  # first\n    # then\n    h()"


def test_only_the_test_that_is_named_is_turned_round():
    old = "def f(user, cart):\n    «if cart:\n        g()\n        h()»\n"
    assert flat("py", old, "return early if there is no user") == re.split("[«»]", old)[1]


@pytest.mark.parametrize(
    ("test", "failure"), [("not a or b < 2", None), ("not a and b < 2", OTHER_PATHS)]
)
def test_a_wrong_negation_is_refused(test, failure):
    old = "if a and b >= 2:\n        g(a)"
    checks = Checks("python", "def f(a, b, g):\n    ", old, "\n", "use a guard clause")
    new = f"if {test}:\n        return\n    g(a)"
    assert (checks.of_rewrite(new), checks.is_sure(new)) == (failure, not failure)

"""What may replace a selection. «» marks it, and the cases are model-written."""

import re

import pytest

from diffusion.text import checks
from diffusion.text.checks import LOST_EFFECT, Checks

UNIQUE = """def unique(items):
    «seen = []
    for item in items:
        if item not in seen:
            seen.append(item)
    return seen»
"""
TOTAL = (
    "def f(xs):\n    «total = 0\n    for x in xs:\n        total += x»\n    return total\n"
    "\ndef g(other):\n    return other\n"
)
SAVE = "def f(db, row):\n    «log(row)\n    db.insert(row)\n    row.saved = True»\n"

# In each language: a function, with a declaration and a call selected.
FUNCTIONS = {
    "python": ("def f(a):\n    «b = a + 1\n    save(b)»\n    return b\n", "b = "),
    "a.js": ("function f(a) {\n    «let b = a + 1;\n    save(b);»\n    return b;\n}\n", "let b = "),
    "a.ts": (
        "const f = (a: A) => {\n    «let b = a + 1;\n    save(b);»\n    return b;\n}",
        "let b = ",
    ),
    "a.tsx": (
        "function f({a}) {\n    «let b = a + 1;\n    save(b);»\n    return <p>{b}</p>;\n}",
        "let b = ",
    ),
    "go": (
        "package p\nfunc f(a int) int {\n    «b := a + 1\n    save(b)»\n    return b\n}\n",
        "b := ",
    ),
    "rust": ("fn f(a: u8) -> u8 {\n    «let b = a + 1;\n    save(b);»\n    b\n}\n", "let b = "),
    "c": ("int f(int a) {\n    «int b = a + 1;\n    save(b);»\n    return b;\n}\n", "int b = "),
    "cpp": (
        "int A::f(int &a) {\n    «auto b = a + 1;\n    save(b);»\n    return b;\n}\n",
        "auto b = ",
    ),
    "java": (
        "class A { int f(int a) {\n    «int b = a + 1;\n    save(b);»\n    return b;\n} }",
        "int b = ",
    ),
    "lua": (
        "local function f(a)\n    «local b = a + 1\n    save(b)»\n    return b\nend\n",
        "local b = ",
    ),
    "ruby": ("def f(a)\n    «b = a + 1\n    save(b)»\n    return b\nend\n", "b = "),
    "kotlin": (
        "fun f(a: Int): Int {\n    «val b = a + 1\n    save(b)»\n    return b\n}\n",
        "val b = ",
    ),
}


def verdict(language, code, new, instruction=""):
    return Checks(language, *re.split("[«»]", code), instruction).of_rewrite(new)


@pytest.mark.parametrize("instruction", ["", "make it faster"])
@pytest.mark.parametrize("language", FUNCTIONS)
def test_every_language_has_every_check(language, instruction):
    code, declaration = FUNCTIONS[language]
    old = re.split("[«»]", code)[1]
    first, second = old.split("\n    ")
    end = ";" * old.endswith(";")

    def check(new):
        return verdict(language, code, new, instruction)

    assert check(old.replace("a + 1", "1 + a")) is None
    assert check(old.replace("save(b)", "save(b")) == checks.SYNTAX_ERROR
    dead = check(f"{first}\n    return b{end}\n    {second}")
    assert dead == (checks.SYNTAX_ERROR if language == "lua" else checks.UNREACHABLE)
    renamed = old.replace(declaration, declaration.replace("b", "c")).replace("(b)", "(c)")
    assert check(renamed) == checks.LOST_DEFINITION
    assert check(old.replace("a + 1", "a + zebra")) == checks.UNKNOWN_NAME
    assert verdict(language, code, old.replace("a + 1", "a + zebra"), "add zebra") is None
    assert check(first) == LOST_EFFECT["call"]


@pytest.mark.parametrize(
    ("code", "new", "instruction", "failed"),
    [
        (UNIQUE, "return set(items)\n    return items", "use a set", checks.UNREACHABLE),
        (
            UNIQUE,
            "return items[:len(items)]\n\ndef unique(items):\n    return items",
            "use a set",
            LOST_EFFECT["loop"],
        ),
        (UNIQUE, "seen = set()\n    return seen", "use a set", LOST_EFFECT["loop"]),
        (UNIQUE, "seen = set(items)", "use a set", checks.LOST_RESULT),
        (UNIQUE, "return set(a)", "use a set", checks.UNKNOWN_NAME),
        (UNIQUE, "return set(seen)", "use a set", checks.LOST_DEFINITION),
        (UNIQUE, "return set([])", "use a set", checks.LOST_INPUT),
        (UNIQUE, "return items", "remove duplicates", LOST_EFFECT["loop"]),
        (UNIQUE, "return list(set(items))", "use a set", None),
        (UNIQUE, "return list(dict.fromkeys(items))", "", None),
        (
            UNIQUE,
            "found = set()\n    for each in items:\n"
            "        if each not in found:\n            found.add(each)\n    return list(found)",
            "",
            None,
        ),
        ("«for x in xs:\n    save(x)»\n", "set(xs)", "use a set", LOST_EFFECT["call"]),
        ("«save(xs)»\n", "xs = set(xs)", "use a set", LOST_EFFECT["call"]),
        (TOTAL, "total = sum(xs)", "", None),
        (TOTAL, "total = sum(x for x in xs)", "", None),
        (TOTAL, "total = sum(xs) + other", "", checks.UNKNOWN_NAME),
        (TOTAL, "total = total + sum(xs)", "", checks.LOST_DEFINITION),
        (TOTAL, "total = len(xs)", "be brief", LOST_EFFECT["loop"]),
        (TOTAL, "total = 0\n    for x in xs:\n        pass", "", LOST_EFFECT["assignment"]),
        (
            TOTAL,
            "total = 0\n    for x in xs:\n        total += x\n        return total",
            "",
            checks.UNREACHABLE,
        ),
        (
            TOTAL,
            "total = sum(xs)\n    if xs:\n        return 1\n    else:\n        raise KeyError",
            "",
            checks.UNREACHABLE,
        ),
        (TOTAL, "total = sum(xs)\n    break", "", checks.SYNTAX_ERROR),
        (TOTAL, "total = sum(xs)\ndef h():\n    total = 0", "", checks.MOVES_CODE),
        (TOTAL, "total = sum(xs)\n    yield total", "", checks.LOST_RESULT),
        (SAVE, "db.insert(row)\n    row.saved = True", "remove the logging", None),
        (
            SAVE,
            "db.insert(row)\n    row.saved = True",
            "do not remove the log",
            LOST_EFFECT["call"],
        ),
        (SAVE, "db.insert(row)\n    row.saved = True", "log more", LOST_EFFECT["call"]),
        (SAVE, "db.insert(row)", "remove the logging", LOST_EFFECT["assignment"]),
        (SAVE, "log(row)\n    print(row)\n    row.saved = True", "", LOST_EFFECT["call"]),
        (SAVE, "print(row)\n    db.insert(row)\n    row.saved = True", "use print", None),
        (
            "def f(s):\n    «s = s.strip()»\n    return s\n",
            "t = s.strip()",
            "",
            checks.LOST_DEFINITION,
        ),
        (
            "def f(xs):\n    for x in xs:\n        «yield x»\n",
            "print(x)",
            "print it",
            checks.LOST_RESULT,
        ),
        ("def f(x):\n    «return x»\n", "if x:\n        return x", "", checks.LOST_RESULT),
        (
            "def f(x):\n    «if not x:\n        return 0\n    return 1 / x»\n",
            "return 1 / x",
            "",
            LOST_EFFECT["condition"],
        ),
        (
            "def f(x):\n    «if x:\n        return 1\n    return 2»\n",
            "return 1 if x else 2",
            "",
            None,
        ),
        ("def f(n):\n    if n < 0:\n        «return None»\n", "raise ValueError(n)", "raise", None),
        ("def f(n):\n    «return 'Hi ' + n»\n", "return f'Hi {n}'", "", None),
        (
            "import logging\ndef f(e):\n    «print(e)»\n",
            "logging.warning(e)",
            "log it as a warning",
            None,
        ),
        ("def f(a, b):\n    «return a and b»\n", "return a", "", checks.LOST_INPUT),
        ("def f(a):\n    «return a» + 1\n", "return a  # same", "", checks.MOVES_CODE),
        ("def f(a):\n    «with a:\n        a.go()»\n", "a.go()", "", LOST_EFFECT["guard"]),
        (
            "def f(a):\n    «# Ask twice, as the first can fail.\n    a.go()»\n",
            "a.go( )",
            "",
            checks.LOST_PROSE,
        ),
        (
            "class A:\n    def f(self):\n        «return self.a»\n",
            "return self.b",
            "",
            checks.UNKNOWN_NAME,
        ),
        ("«A = 1\nB = 2\nC = 3»\n", "A = 1\nB = 2", "", LOST_EFFECT["definition"]),
        ("«import os»\nos.getcwd()\n", "import sys", "", checks.LOST_DEFINITION),
        ("«x = [1, 2, 3, 4, 5, 6, 7]»\n", "x = [1, 2, 3, 4, 5, 6]", "", LOST_EFFECT["entry"]),
        ("«x = 1 + 2 + 3 + 4 + 5 + 6»\n", "x = 1", "", checks.LOST_CODE),
        ("def f():\n    «0 = total»\n    return total\n", "total = 0", "", None),
    ],
)
def test_python(code, new, instruction, failed):
    assert verdict("python", code, new, instruction) == failed


@pytest.mark.parametrize(
    ("language", "code", "new", "failed"),
    [
        ("rust", "fn f(a: u8) -> u8 {\n    «return a + 1;»\n}\n", "a + 1", None),
        ("rust", "fn f(a: u8) -> u8 {\n    «a + 1»\n}\n", "a + 1;", checks.LOST_RESULT),
        ("js", "const f = «(a) => { return a; }»;\n", "(a) => a", None),
        (
            "js",
            "function f(a) { «const b = a;» return b; }",
            "{ const b = a; }",
            checks.LOST_DEFINITION,
        ),
        ("js", "function f(a) { «g(a);» }", "throw a; g(a);", checks.UNREACHABLE),
        ("js", "async function f(a) { «await g(a);» }", "g(a);", LOST_EFFECT["guard"]),
        ("js", "function f(a) { «return g(a);» }\nfunction h() {}", "return h(Math.abs(a));", None),
        (
            "c",
            "void f(int a) { switch (a) { case 1: «g(); break;» case 2: h(); } }",
            "g();",
            LOST_EFFECT["jump"],
        ),
        ("go", "package p\nfunc f(a int) T { «return T{x: a}» }", "return T{y: a}", None),
        ("ruby", "«save a\nnotify b»\n", "save a + b", checks.LOST_CODE),
        ("ruby", "def f(a)\n  «return a + 1»\nend\n", "puts a + 1", checks.LOST_RESULT),
        ("markdown", "«It is (very) good.»\n", "This works well, I think.", None),
    ],
)
def test_other_languages(language, code, new, failed):
    assert verdict(language, code, new) == failed


def test_a_repair_may_change_a_call_and_may_not_break_code():
    repair = Checks("python", *re.split("[«»]", "def f(a):\n    «g(a)\n    return a»\n")).of_repair
    assert repair("f(a)\n    return a") is None
    assert repair("return(a)\n    return a") == checks.UNREACHABLE


def test_deep_nesting_is_refused_and_no_warning_quotes_source(recwarn):
    deep = "{" * 1500 + "g();" + "}" * 1500
    assert verdict("c", "void f() { «g();» }", deep) == checks.TOO_DEEP
    assert verdict("python", "«x = 1 is 1»\n", "x = 2 is 2") is None and not recwarn

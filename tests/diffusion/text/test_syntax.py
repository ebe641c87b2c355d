"""Counting the syntax errors that a fill leaves."""

import pytest

from diffusion.text.languages import LANGUAGES
from diffusion.text.place import Place
from diffusion.text.syntax import Syntax

SNIPPETS = {
    "python": "x = f(▮)\n",
    "javascript": "x = f(▮);\n",
    "typescript": "let x: number = f(▮);\n",
    "typescriptreact": "let x = <a>{f(▮)}</a>;\n",
    "go": "package p\nvar x = f(▮)\n",
    "rust": "fn g() { f(▮); }\n",
    "c": "int g() { f(▮); }\n",
    "cpp": "int g() { a::f(▮); }\n",
    "java": "class A { int x = f(▮); }\n",
    "lua": "local x = f(▮)\n",
}


@pytest.mark.parametrize(
    "names", [each.names for each in LANGUAGES if each.grammar], ids=lambda names: names[0]
)
def test_every_grammar_tells_a_broken_fill(names):
    for language in (names[0], f"folder/file.{names[-1].upper()}"):
        syntax = Syntax(language, *SNIPPETS[names[0]].split("▮"))
        assert syntax.errors("a + 1") == 0 < syntax.errors("a + (")


def test_errors_are_counted_in_a_file_that_has_some():
    syntax = Syntax("python", "def a(:\n    pass\n\ndef b():\n    x = ", "\n    return x\n")
    assert 0 < syntax.errors("1") < syntax.errors("1 1 )")


def test_python_blocks_may_not_be_empty_or_ragged():
    syntax = Syntax("python", "def f():\n    ", "\n        y = 2\n    return y\n")
    assert syntax.errors("if x:") == 0 < syntax.errors("x = 1")
    assert Syntax("python", "x = 1\n", "\ny = 2\n").errors("if x:") > 0


@pytest.mark.parametrize(
    ("text", "fill", "errors"),
    [
        ("def f():\n    ▮\n    y = 1\n", "x =", 1),
        ("def f():\n    ▮\n    y = 1\n", "x = 2", 0),
        ("x = (\n    ▮\n    1\n)\n", "2 +", 0),
        ("▮\ny = 1\n", "# it goes in", 0),
    ],
)
def test_a_python_line_may_not_end_in_an_operator(text, fill, errors):
    assert Place(*text.split("▮"), "python").syntax.errors(fill) == errors

"""Cutting what a model wrote down to what belongs at the cursor."""

import pytest

from diffusion.text.place import Place, loop_start


def place(text, language="python"):
    return Place(*text.split("▮"), language)


@pytest.mark.parametrize(
    ("text", "written", "kept"),
    [
        ("print(▮)", "total)", "total"),
        ("print(▮)", "len(xs)", "len(xs)"),
        ("print(▮)", '":)"', '":)"'),
        ("f(g(▮))", "h(x)))", "h(x)"),
        ('print("▮")', 'hello")', "hello"),
        ("x = [▮]", "ys[0]", "ys[0]"),
        ("▮ = []", "xs = []", "xs"),
        ("▮.append(1)", "xs.", "xs"),
        ("▮()", "run()", "run"),
        ("x[▮]", "...", "..."),
        ("f(▮, b)", "a,", "a"),
        ("y = ▮ + offset", "x + offset", "x"),
        ("y = ▮x", "ma" + "x", "max"),
        ("y = ▮item", "it", "it"),
        ("f(▮)", "a)\ng(b", "a"),
        ("a = 1\n▮\nb = 2\n", "c = 3\nb = 2", "c = 3"),
        ("a = 1\n▮\nb = 2\n", "b = 2", ""),
        ("a = 1\nb = ▮\nb = 2\n", "2", "2"),
        ("x = ▮  \n", "1  ", "1"),
        ("x = ▮\n", "1;", "1"),
        ("def f():\n    ▮\n", "a\n\n    b\n\ndef g():\n    c", "a\n\n    b"),
    ],
)
def test_nothing_is_doubled_or_runs_on(text, written, kept):
    assert place(text).fit(written, "several") == kept


def test_a_closer_that_the_fill_needs_is_not_a_double():
    around = place("function f() {\n  ▮\n}\n", "javascript")
    assert around.fit("if (a) {\n    b()\n  }", "several") == "if (a) {\n    b()\n  }"
    assert around.fit("b()\n}", "several") == "b()"


@pytest.mark.parametrize(
    ("text", "language", "written", "kept"),
    [
        ("if a:\n  b\n▮\n", "python", "if c:\n\td", "if c:\n  d"),
        ("if a:\n\tb\n▮\n", "python", "if c:\n    d", "if c:\n\td"),
        ("all:\n▮\n", "Makefile", "  cc main.c", "\tcc main.c"),
        ("if a:\n    b\n▮\n", "python", 's = """\n\tkept\n"""', 's = """\n\tkept\n"""'),
        ("if a:\n    b = ▮\n", "python", '"\t"', '"\t"'),
        ("for r in rows:\n    ▮", "python", "    use(r)", "use(r)"),
        ("if a:\n    for r in rows:\n    ▮", "python", "    use(r)", "    use(r)"),
        ("void f() {\n\tg();\n}\n/*\n▮\n */", "c", " * Why.", " * Why."),
    ],
)
def test_indentation_follows_the_file(text, language, written, kept):
    assert place(text, language).fit(written, "several") == kept


@pytest.mark.parametrize(
    ("lines", "kept"),
    [("one", "if a:"), ("auto", "if a:\n    b"), ("several", "if a:\n    b\nc")],
)
def test_a_canvas_is_cut_where_the_syntax_allows(lines, kept):
    assert place("x = 1\n▮\ny = 2\n").fit("if a:\n    b\nc\nd = (", lines) == kept


@pytest.mark.parametrize(
    ("text", "whole"),
    [
        ("def f(x):\n    ▮\n\ndef g(): ...", True),
        ('def f(x):\n    """Halve.\n    """\n▮', True),
        ("int f(int x) {\n  ▮\n}", True),
        ("def f(x):\n    ▮\n    return y", False),
        ("if (x) {\n  ▮\n}", False),
        ("def f(x):\n    ret▮", False),
    ],
)
def test_an_empty_function_calls_for_several_lines(text, whole):
    assert place(text).is_whole_body == whole


@pytest.mark.parametrize(
    ("above", "fill", "kept"),
    [
        ("def f(x):\n    ", "y = x\n    return y\n\n\ndef g", "y = x\n    return y\n\n"),
        ("class A:\n    def f(self):\n        ", "pass\n\n    def", "pass\n"),
        ("def f(\n    x,\n) -> int:\n    ", "pass\nprint", "pass"),
        ("def f(x):\n    if x:\n        ", "return 1\n    else:", None),
        ("def f(x):\n    ", 'return """a\nb', None),
        ("import os\n", "x = 1\ny = 2", None),
    ],
)
def test_where_a_fill_leaves_its_function(above, fill, kept):
    end = Place(above, "\n", "python").function_end(fill)
    assert (None if end is None else fill[:end]) == kept


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("[0, " + "1, " * 12, "[0, 1"),
        ("a = 1\n" + "print(something_long)\n" * 3, "a = 1\nprint(something_long)"),
        ("1, 1, 1, 1", None),
        ("# " + "-" * 78, None),
        (" " * 60, None),
    ],
)
def test_a_loop_is_cut_after_its_first_turn(text, kept):
    start = loop_start(text)
    assert (None if start is None else text[:start]) == kept

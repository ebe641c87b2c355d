import pytest

from diffusion.api import Candidate
from diffusion.ranking.confidence import agreed_lead
from diffusion.text.languages import LANGUAGES
from diffusion.text.names import Names
from diffusion.text.place import Place
from diffusion.text.syntax import Syntax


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
    ("shares", "lead"),
    [
        ({"total = 0": 0.95, "x": 0.05}, "total = 0"),
        ({"total = 0": 0.6, "total = []": 0.4}, "total ="),
        ({"total = 0": 0.6, "totals = 0": 0.4}, ""),
        ({"नमस्ते x": 0.6, "नमस्कार x": 0.4}, ""),
        ({"": 0.95, "x": 0.05}, ""),
    ],
)
def test_the_lead_is_whole_words_that_a_quorum_shares(shares, lead):
    assert agreed_lead([Candidate(text, share, False) for text, share in shares.items()]) == lead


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


@pytest.mark.parametrize(
    ("text", "fill", "missing"),
    [
        ("def f(xs):\n    ▮\n    for x in xs:\n        total += abs(x)\n", "n = 0", 1),
        ("def f(xs):\n    ▮\n    for x in xs:\n        total += abs(x)\n", "total = 0", 0),
        ('def f():\n    """The total."""\n    ▮\n    a, b = 1, total.real  # or c\n', "", 1),
        ("for i in ▮ange(3):\n    pass\n", "zq", 2),
        ("for i in ▮ange(3):\n    pass\n", "r", 0),
    ],
)
def test_names_that_the_next_lines_lack(tiny_engine, text, fill, missing):
    place = Place(*text.split("▮"), "python")
    assert Names(place, tiny_engine.model.vocabulary).missing(fill) == missing

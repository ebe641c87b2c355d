"""Accepting a suggestion leaves brackets and quotes sound."""

import io
import random
import re
import tokenize
from pathlib import Path

import pytest
from harness import auto_close

from diffusion.text.lexer import prose_spans
from diffusion.text.place import Place

ROOT = Path(__file__).parents[3]


def accepted(text, fill, language, plain=False):
    before, after = text.split("▮")
    suggestion = Place(before, after, language).brackets.suggestion(fill, plain)
    closers = suggestion.text[len(suggestion.typed) :]
    return f"{before}{suggestion.typed}▮{closers}{after[suggestion.replaces :]}"


@pytest.mark.parametrize(
    ("language", "text", "fill", "result", "plain"),
    [
        ("js", "p = require(▮)", '"path");', 'p = require("path");▮', 'p = require("path"▮)'),
        ("js", 'p = require("p▮")', 'ath");', 'p = require("path");▮', 'p = require("path▮")'),
        ("py", "for i in f(▮)", "len(x)):", "for i in f(len(x)):▮", "for i in f(len(x)▮)"),
        ("py", "def area(w, h▮)", "):", "def area(w, h):▮", "def area(w, h▮)"),
        ("js", "r = su▮", "mAll(numbers", "r = sumAll(numbers▮)", "r = sumAll▮"),
        ("py", "f(▮)", 'g("a', 'f(g("a▮"))', "f(g▮)"),
        ("py", 'f("▮")', 'a", b', 'f("a", b▮)', 'f("a▮")'),
        ("py", "x[f(▮)]", "a), g(b", "x[f(a), g(b▮)]", "x[f(a), g(b▮)]"),
        ("py", "f(▮)", "a)  # why", "f(a)  # why▮", "f(a▮)"),
        ("py", "f(▮)", "a  # why", "f(a▮)", "f(a▮)"),
        ("py", 'f("a\\▮")', 'n", b', 'f("a\\n", b▮)', 'f("a\\n▮")'),
        ("py", "f(▮)", "a]", "f(a▮)", "f(a▮)"),
        ("py", "f(▮)", ")", "f(▮)", "f(▮)"),
        ("py", "x = ▮", "f(a))", "x = f(a)▮", "x = f(a)▮"),
        ("py", 'f"{▮}"', "n} left", 'f"{n} left▮"', 'f"{n▮}"'),
        ("py", "def f():\n    ▮", '"""Add', 'def f():\n    """Add▮"""', "def f():\n    ▮"),
        ("js", "if (▮) {\n}", "a) return", "if (a▮) {\n}", "if (a▮) {\n}"),
        ("js", "f(▮\n  b,\n)", "a);", "f(a▮\n  b,\n)", "f(a▮\n  b,\n)"),
        ("js", "on(▮)", "() => {", "on(() => {▮})", "on(() =>▮)"),
        ("js", "▮", "on(() => {", "on(() => {▮})", "on▮"),
        ("js", "s = `${▮}`", "f(a)}!`;", "s = `${f(a)}!`;▮", "s = `${f(a)▮}`"),
        ("js", "// see f(▮)", "a) too", "// see f(a) too▮", "// see f(a▮)"),
        ("rs", "c == '▮'", "a' {", "c == 'a' {▮", "c == 'a▮'"),
        ("md", "[a](▮)", "b.md) too", "[a](b.md) too▮", "[a](b.md▮)"),
        (None, "f(▮)", "a // 2):", "f(a // 2):▮", "f(a // 2▮)"),
    ],
)
def test_closers_are_taken_in_or_added(language, text, fill, result, plain):
    assert accepted(text, fill, language) == result
    assert accepted(text, fill, language, plain=True) == plain


@pytest.mark.parametrize(
    ("language", "text", "fill"),
    [
        ("py", "f(g(▮)", "a)"),
        ("py", "f(▮))", "g(a"),
        ("py", 'x = ▮")', 'f("a'),
        ("py", 'x.split("▮")', "("),
        ("py", "▮", "# 1) it's so :)"),
        ("py", 'x = ▮"a"', '"b" + '),
        ("py", "x = (\n    1,\n▮\ny = 2", ")"),
        ("js", "function f() {\n  ▮\n}", "if (a) {"),
        ("js", "if (a) {\n  ▮\n}", "b();\n} else {\n  c();"),
        ("js", "▮\n  b();\n});", "on(() => {"),
        ("js", "function f() {\n  if (a) {\n    b();\n  ▮\n}", "}"),
        ("js", "x = ▮", "s.split(/[(]/).length / 2"),
        ("js", "▮\n * Why.\n */", "/**"),
        ("rs", "fn f▮", "<'a>(x: &'a str) -> char"),
        ("sh", "case $1 in\n  ▮\nesac", "start) echo ${#x} ;;"),
        ("lua", "x = ▮", "[==[ ( ]] ]==]"),
        ("cpp", "x = ▮", '1\'000 + R"a(")a"'),
        ("md", "▮", "1) Don't."),
    ],
)
def test_a_sound_fill_is_left_as_it_is(language, text, fill):
    for plain in (False, True):
        assert accepted(text, fill, language, plain) == text.replace("▮", fill + "▮")


def test_openers_and_closers_out_of_reach_count():
    body = "    step();\n" * 900
    text = f"it(() => {{\n{body}    ▮\n{body}}});\n"
    assert accepted(text, "f(a", "js") == text.replace("▮", "f(a▮)")
    assert accepted(text.replace(body, "", 1), "f();\n}", "js").count("}") == 1


@pytest.mark.parametrize(
    ("language", "text", "fill"),
    [
        ("python", "x = 1\n▮\n", 'q = """\n    SELECT 1;\n\tSELECT 2;\n"""'),
        ("python", 'if a:\n    q = """\n        ▮\n"""\n', "  SELECT 1;"),
        ("python", "x = 1\n▮\n", "# first this;"),
        ("go", "q := `\n▮\n`\n", "  SELECT 1;\n  SELECT 2;"),
        ("lua", "q = [[\n▮\n]]\n", "SELECT 1;"),
        ("c", "void f() {\n\tg();\n}\n▮\n", "/*\n    a table\n*/"),
    ],
)
def test_clean_up_leaves_strings_and_comments_alone(language, text, fill):
    assert Place(*text.split("▮"), language).tidy(fill) == fill


def python_prose(text):
    starts = [0, *(found.end() for found in re.finditer("\n", text))]
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    return [
        tuple(starts[row - 1] + column for row, column in (token.start, token.end))
        for token in tokens
        if token.type in (tokenize.STRING, tokenize.COMMENT)
    ]


def test_the_lexer_agrees_with_python_on_its_own_source():
    files = list(ROOT.glob("lsp_server/*.py"))
    assert files
    for file in files:
        text = file.read_text(encoding="utf-8")
        assert set(python_prose(text)) <= set(prose_spans("python", text))


def excess(line):
    """Count each kind of opener that has no closer, without Mezzo's lexer."""
    code = re.sub(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", "", line)
    return [code.count(a) - code.count(b) for a, b in ("()", "[]", "{}")] + re.findall(
        "[\"']", code
    )


@pytest.mark.parametrize("closing", [True, False])
@pytest.mark.parametrize(
    "pattern", ["lsp_server/*.py", "editors/vscode/src/*.ts", "editors/nvim/lua/mezzo/*.lua"]
)
def test_retyping_real_code_and_accepting_every_offer(pattern, closing):
    """The offers are the true rest of the line, cut anywhere, as a model's sure start is."""
    rng, taken_in, closed = random.Random(0), 0, 0
    for file in sorted(ROOT.glob(pattern)):
        text = file.read_text(encoding="utf-8")
        prose = prose_spans(file.name, text)
        lines = [
            found
            for found in re.finditer(r"(?m)^.*[(\[].*$", text)
            if excess(found[0]) == [0, 0, 0]
            and not re.search(r"""[`/#\\]|--|^\s*[)\]}]""", found[0])
            if not any(start < found.start() < end for start, end in prose)
            if not re.search(r"""["'][^"]*['()\[\]{}][^"]*["']""", re.sub(r'"\w*"', "", found[0]))
        ]
        for found in rng.sample(lines, min(4, len(lines))):
            above, line, below = text[: found.start()], found[0], text[found.end() :]
            before = after = ""
            while before != line:
                key = line[len(before)]
                before, after = auto_close(before, after, key) if closing else (before + key, after)
                if not before.strip() or rng.random() < 0.7:
                    continue
                fill = line[len(before) :][: rng.choice((3, 8, 20, 200))]
                offer = Place(above + before, after + below, file.name).brackets.suggestion(fill)
                assert set(after[: offer.replaces]) <= set(")]}\"'")
                was = excess(before + after)
                before += offer.typed
                after = offer.text[len(offer.typed) :] + after[offer.replaces :]
                now = excess(before + after)
                assert line.startswith(before)
                if not before.rstrip().endswith(" {"):
                    assert all(0 <= now[kind] <= was[kind] for kind in range(3)) or now[3:]
                    assert len(now) <= len(was)
                taken_in, closed = taken_in + offer.replaces, closed + offer.after_cursor
                if not closing and after:
                    # With no auto-closing, the typist steps over the closers that Mezzo added.
                    break
            else:
                assert after == ""
    assert closed > 5 and (taken_in > 5 or not closing)


@pytest.mark.parametrize("shift", range(24))
def test_a_long_file_with_no_blank_line_is_not_cut_inside_a_string(shift):
    arms = '    "SomeLongName" => go(),\n' * 400
    place = Place(f'match name {{\n{arms}{" " * shift}"Oth', '"\n}\n', "rust")
    assert place.brackets.closers == '"'

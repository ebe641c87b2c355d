"""What follows an edit. In a text, «old→new» is the user's edit, and ‹old→new› what must follow."""

import re

import pytest

from diffusion.api import Scores, Scoring
from diffusion.evaluation.next_edits import Buffer, replay
from diffusion.next_edit import search
from diffusion.next_edit.files import File
from diffusion.project.files import Entry
from diffusion.text import edits
from diffusion.text.languages import language_of


def version(text, user, following):
    text = re.sub(r"«(.*?)→(.*?)»", rf"\{user + 1}", text, flags=re.DOTALL)
    return re.sub(r"‹(.*?)→(.*?)›", rf"\{following + 1}", text, flags=re.DOTALL)


def agreeable(task):
    return Scores("", [0, 9], [], 0) if isinstance(task, Scoring) else None


def started(text, name="app.py", project=(), answer=agreeable):
    buffer = Buffer(name, version(text, False, False).split("\n"), project, answer)
    buffer.edit(0, len(buffer.lines), version(text, True, False).split("\n"))
    return buffer


def followed(text, *arguments, **options):
    buffer, row = started(text, *arguments, **options), text.count("\n", 0, text.index("«"))
    for _ in range(12):
        if offer := buffer.ask(row)[0]:
            new = edits.apply("\n".join(buffer.lines), [offer.edit])
            buffer.edit(0, len(buffer.lines), new.split("\n"))
            row = offer.rows.start
    return "\n".join(buffer.lines)


RENAMES = {
    "local.py": """def f(rows):
    «n→count» = len(rows)
    print(rows.n, g(n=‹n→count›), f"{‹n→count›} n")  # n
    return [n for n in rows], ‹n→count›

def h(n):
    print(rows.n, g(n=n), f"{n} n")  # n
""",
    "parameter.py": '''def wrap(text, «width→columns»=70):
    """Wrap to a width.

    :param ‹width→columns›: the width.
    """
    return text[:‹width→columns›]

wrap("a", ‹width→columns›=width)
other(width=3)
''',
    "method.py": """class A:
    def «get→fetch»(self):
        return table.get(1)

    def run(self):
        return self.‹get→fetch›()

class B:
    def get(self):
        return self.get()
""",
    "member.js": """class A {
  constructor() { this.«maxSize→limit» = 1; }
  size(other) { return this.‹maxSize→limit› + other.‹maxSize→limit›; }
}
""",
    "shorthand.js": """function f({ «size→size: n» }) {
  g({ ‹size→size: n› }, size => size);
  return ‹size→n›;
}
""",
    "function.go": "package a\nfunc «add→sum»(a int) {}\nvar b = ‹add→sum›(c.add)\n",
    "taken.py": "def f(a, b):\n    print(«a→b»)\n    return a\n",
}
PARAMETERS = {
    "added.py": '''def wrap(text«→, max_lines»):
    """Wrap.

    :param text: what to wrap,
        at length.
‹→    :param max_lines:
›    """
    return cut(text‹→, max_lines=max_lines›)

def cut(text, max_lines=None):
    return text

def show(max_lines):
    wrap(wrap("a"‹→, max_lines›)‹→, max_lines›)
    wrap(
        "b",
‹→        max_lines,
›    )
    wrap(text="c"‹→, max_lines=max_lines›)
''',
    "optional.py": """def f(a«→, size=3»):
    pass

def g(size):
    f(1‹→, size=size›)

f(2)
""",
    "before_optional.py": """def f(a, «→n, »b=1):
    pass

def g(n):
    f(0‹→, n›)
    f(0, ‹→n, ›2)
""",
    "removed.js": """/**
 * @param {string} a
‹ * @param {number} b the size
→› */
function f(a«, b→») {}
f(1‹, g(2)→›);
other.f(1, 2);
""",
    "moved.py": """class Box:
    def __init__(self, «a, b→b, a»):
        pass

Box(‹1, 2→2, 1›)
Box(‹3, b=4→b=4, a=3›)
""",
}
REPEATS = {
    "adapted.py": """def f(a, b, c):
    x = «a.x→get(a, "x")»
    y = ‹b.y→get(b, "y")›
    # z = c.z
""",
    "key.py": """def f(row):
    print(row["«cost→price»"])
    print(row["‹cost→price›"] * 2)
""",
    "out_of_scope.py": """def f(ctx):
    log.info("a"«→, ctx»)

def g():
    log.info("a")
""",
}


@pytest.mark.parametrize("name", [*RENAMES, *PARAMETERS, *REPEATS])
def test_an_edit_is_followed_to_the_end_and_no_further(name):
    text = (RENAMES | PARAMETERS | REPEATS)[name]
    assert followed(text, name) == version(text, True, True)


def test_the_model_can_veto_a_repeat():
    text = REPEATS["adapted.py"]
    against = followed(text, answer=lambda _: Scores("", [0, -20], [], 0))
    assert against == followed(text, answer=lambda _: None) == version(text, True, False)


@pytest.mark.parametrize(
    ("name", "other", "text"),
    [
        (
            "a.py",
            "from pathlib import Path, PurePath\n",
            "import os‹→\nfrom pathlib import Path›\n\nx = «1→Path()»\n",
        ),
        (
            "a.py",
            "from a.b import (\n  c,\n  load,\n)\n",
            "from a.b import c‹→, load›\nx = «1→load()»\n",
        ),
        (
            "a.py",
            "import numpy as np\n",
            '"""A."""\n\n‹→import numpy as np\n\n›x = «1→np.ones(2)»\n',
        ),
        ("a.py", "import json\n", "def f(json):\n    return «1→json.x»\n"),
        (
            "src/ui/a.ts",
            "import { cut, pad } from './text';\n",
            "import a from 'a';‹→\nimport { pad } from '../text';›\nf(«1→pad()»);\n",
        ),
    ],
)
def test_a_new_name_is_imported_as_the_project_does(name, other, text):
    assert followed(text, name, [Entry.of(f"src/other.{name[-2:]}", other)]) == version(
        text, True, True
    )


@pytest.mark.parametrize(
    ("typed", "offered"), [("tot", False), ("amount_", False), ("amount", True)]
)
def test_nothing_follows_a_word_that_is_half_typed(typed, offered):
    buffer = started(f"def f(total):\n    «n→{typed}» = 1\n    return n\n")
    file = File("a.py", language_of("py"), buffer.lines, buffer.history.changes)
    assert (
        bool(search.candidates(search.Cursor(file, 1, 4 + len(typed)), [file], [], {})) == offered
    )


def test_a_replay_judges_offers_by_what_the_author_went_on_to_do():
    text = "def f():\n    «a→b» = 1\n    g(‹a→b›)\n    h(a)\n"
    buffer = Buffer("a.py", version(text, False, False).split("\n"), [], agreeable)
    results = list(replay(buffer, version(text, True, True).split("\n")))
    assert [e["passed"] for e in results if "offers that the author made" in e["rows"]] == [
        True,
        False,
    ]
    assert [e["passed"] for e in results if "repeated edits found" in e["rows"]] == [True]


def test_the_real_model_writes_an_argument_and_judges_a_repeat(engine):
    text = "def wrap(text«→, width»):\n    return text[:width]\n\n\nprint(wrap('abc'))\n"
    assert re.search(r"wrap\('abc', \d+\)\)", followed(text, answer=engine.answer))
    text = REPEATS["adapted.py"]
    assert followed(text, answer=engine.answer) == version(text, True, True)

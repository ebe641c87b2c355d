"""Rewrite, repair and fill in the engine. Random weights make the wildest edits."""

import random
import re
import unicodedata
from dataclasses import replace

import pytest
from harness import ADD_ALL

from diffusion.api import Edit, Revised, Revision
from diffusion.engine import Engine
from diffusion.errors import MezzoError
from diffusion.tasks import repair
from diffusion.tasks.job import Job
from diffusion.tasks.passage import Passage
from diffusion.tasks.repair_guards import Swap
from diffusion.text import edits, selection

PIECES = [
    "e\u0301",
    "é",
    "naïve",
    "ж",
    "🦊",
    " ",
    "  ",
    "\t",
    "\n",
    "\r\n",
    "\r",
    "x",
    "(",
    "=",
    "1",
]
BODY = "def mean(values):\n    total = 0\n    for value in values:\n        total += value\n"
PROSE = "plaintext"
"""In any other language, the checks refuse what random weights write."""
MEAN = BODY + "    return total / len(values)\n"


def revision(action, text, **options):
    prefix, chosen, suffix = re.split("[«»]", text)
    options.setdefault("language", "python")
    return Revision(action=action, prefix=prefix, selection=chosen, suffix=suffix, **options)


def results(engine, action, text, **options):
    asked = revision(action, text, **options)
    revised = engine.answer(asked)
    return [edits.apply(asked.selection, each) for each in revised.alternatives], revised.preferred


@pytest.mark.parametrize("seed", range(200))
def test_units_that_stay_keep_their_bytes(seed):
    rng = random.Random(seed)
    left, right = ("".join(rng.choices(PIECES, k=rng.randrange(25))) for _ in range(2))
    original = f"{left};old;{right}"
    assert edits.between(original, edits.clean(original), "\n") == []
    revised = edits.clean(original).replace("old", "new\nline")
    made = edits.between(original, revised, "\r\n")
    assert edits.apply(original, made) == f"{left};new\r\nline;{right}"


@pytest.mark.parametrize("seed", range(200))
def test_edits_give_any_revision(seed):
    rng = random.Random(seed)
    pieces = [piece for piece in PIECES if piece != "\r"]
    original, other = ("".join(rng.choices(pieces, k=rng.randrange(30))) for _ in range(2))
    made = edits.between(original, edits.clean(other), "\r\n")
    assert edits.clean(edits.apply(original, made)) == edits.clean(other)
    offsets = [offset for edit in made for offset in (edit.start, edit.end)]
    assert offsets == sorted(offsets) and all(0 <= each <= len(original) for each in offsets)


@pytest.mark.parametrize("model", ["tiny_engine", "tiny_open_engine"])
@pytest.mark.parametrize("seed", range(6))
def test_a_file_as_people_save_it_gets_the_same_changes_and_no_others(
    request, monkeypatch, model, seed
):
    monkeypatch.setattr(repair, "LEAST_GAIN", 0)
    monkeypatch.setattr(repair, "SURE", -99)
    engine, rng = request.getfixturevalue(model), random.Random(seed)
    lines = [f"café{n} = naïve(ж, {n})" for n in range(5)]
    start, end = rng.randrange(len(lines[1])), rng.randrange(len(lines[3]))
    lines[1], lines[3] = (
        lines[1][:start] + "«" + lines[1][start:],
        lines[3][:end] + "»" + lines[3][end:],
    )
    text = "\n".join(lines)
    saved = "\ufeff" + unicodedata.normalize("NFD", text).replace("\n", "\r\n")
    for action, options in [("repair", {}), ("rewrite", {"strength": 0.1})]:
        clean, _ = results(engine, action, text, language=PROSE, **options)
        found, _ = results(engine, action, saved, language=PROSE, **options)
        assert clean and [edits.clean(each) for each in found] == clean
        for each in found:
            assert "\n" not in each.replace("\r\n", "")
            assert each.count("\u0308") >= revision(action, saved).selection.count("\u0308") - 2


def test_fill_changes_only_its_holes_at_any_distance(tiny_engine):
    middle = "\r\n" + "e\u0301 = f(1)\r\n" * 250
    asked = revision("fill", f"x = 1\r\n«a = <FILL>{middle}b(, <FILL>)»\r\n")
    cursor = asked.selection.index(", ")
    asked = revision("fill", f"x = 1\r\n«{asked.selection}»\r\n", cursors=(cursor, 5))
    [made] = tiny_engine.answer(asked).alternatives
    assert [(edit.start, edit.end) for edit in made] == [
        (4, 10),
        (cursor,) * 2,
        (cursor + 2, cursor + 8),
    ]
    assert not any("\n" in edit.text for edit in made)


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


@pytest.mark.parametrize("strength", [1, 0.5])
@pytest.mark.parametrize("instruction", ["", "use a set"])
def test_no_rewrite_of_random_words_is_offered(tiny_engine, strength, instruction):
    asked = revision("rewrite", f"«{MEAN}»", strength=strength, instruction=instruction)
    revised = tiny_engine.answer(asked)
    assert revised.refused and not revised.alternatives


def test_a_long_repair_reports_steady_progress(tiny_engine):
    reports = []
    tiny_engine.answer(revision("repair", f"«{MEAN * 50}»"), reports.append)
    assert len(reports) > 20 and reports == sorted(reports) and 0.9 < reports[-1] <= 1


@pytest.mark.parametrize(
    ("action", "text", "words"),
    [
        ("rewrite", "x\n" * 41, "at most 40 lines"),
        ("repair", "x\r\n" * 301, "at most 300 lines"),
        ("repair", "x" * 30001, "30,000 characters"),
        ("repair", " \n", "nothing to repair"),
        ("fill", "x = 1", "write <FILL>"),
        ("fill", "<FILL> " * 33, "at most 32 holes"),
    ],
    ids=range(6),
)
def test_what_cannot_be_done_is_refused(tiny_engine, action, text, words):
    with pytest.raises(MezzoError, match=words):
        tiny_engine.answer(revision(action, f"«{text}»"))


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


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("+= value", "-= value"),
        ("len(values)", "len(total)"),
        ("in values:", "values:"),
        ("(values):", "(values)"),
        ("total / len", "total / / len"),
    ],
)
def test_repair_mends_one_fault(engine, right, wrong):
    assert results(engine, "repair", f"«{MEAN.replace(right, wrong)}»") == ([MEAN], True)


@pytest.mark.parametrize("restores", [True, False])
def test_repair_mends_two_faults_however_it_finds_them(engine, restores):
    conventions = replace(engine.model.conventions, restores=restores)
    finder = Engine(replace(engine.model, conventions=conventions))
    wrong = MEAN.replace("in values:", "values:").replace("len(values)", "len(total)")
    assert results(finder, "repair", f"«{wrong}»") == ([MEAN], True)


@pytest.mark.parametrize(
    ("old", "new", "rash"),
    [
        ("self.«count»", "total", True),
        ("self.«cuont»", "count", False),
        ("«count»", "total", False),
        ("«count»", "0", True),
        ("«count»", "counter", True),
        ("«max»(count)", "min", False),
        ("count«,»total", "", True),
        ("«zq_weight»", "total", True),
        ("«True»", "False", False),
    ],
)
def test_repair_keeps_names_that_it_cannot_judge(tiny_engine, old, new, rash):
    before, name, after = re.split("[«»]", f"count = total = count + total\nprint({old})")
    job = Job(tiny_engine.model, before, name, after, "python", "medium", None)
    passage = Passage(job, prose=False)
    [(part, [word])] = passage.parts()
    assert Swap(passage, part, word, job.model.vocabulary.encode(new)).is_rash == rash


def test_repair_leaves_right_code_and_odd_names_and_comments_alone(engine):
    text = MEAN.replace("= 0", "= 0  # zebra the of").replace("+= value", "+= value.zq_weight")
    assert results(engine, "repair", f"«{text}»")[0] == []


def test_a_rewrite_is_preferred_only_to_worse_code(engine):
    right = "        total += value\n"
    texts, preferred = results(engine, "rewrite", MEAN.replace(right, "«        total -= value\n»"))
    assert (texts[0], preferred) == (right, True) and len(set(texts)) == len(texts) <= 3
    texts, preferred = results(engine, "rewrite", ADD_ALL.replace("▮", "«0 = total»"))
    assert (texts[0], preferred) == ("total = 0", True)
    texts, preferred = results(engine, "rewrite", BODY + "    «return total / len(values)»\n")
    assert not preferred and not {"return total", "return total / len(values)"} & set(texts)


def test_an_instruction_guides_the_rewrite_and_stays_out_of_it(engine):
    text = "def pick(a, b):\n    «return max(a, b)»\n"
    texts, preferred = results(engine, "rewrite", text, instruction="return the\nminimum")
    assert (texts[0], preferred) == ("return min(a, b)", True)
    assert not any("#" in each for each in texts)


def test_a_name_chosen_in_one_hole_appears_in_the_others(engine):
    holed = "def doubles(xs):\n    <FILL> = []\n    for x in xs:\n        <FILL>.append(2 * x)\n"
    holed += "    return <FILL>\n"
    [text], _ = results(engine, "fill", f"«{holed}»")
    assert text == holed.replace("<FILL>", re.search(r"(\w+) = \[", text)[1])


def test_a_byte_order_mark_in_the_selection_stays(tiny_engine):
    clean, _ = results(tiny_engine, "rewrite", "«first = 1»\n", strength=0.9, language=PROSE)
    marked, _ = results(tiny_engine, "rewrite", "«\ufefffirst = 1»\n", strength=0.9, language=PROSE)
    assert clean and marked == ["\ufeff" + text for text in clean]

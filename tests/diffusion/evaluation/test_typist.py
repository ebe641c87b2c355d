"""The pure part of the typist benchmark: the diff, the simulated editor, and the scores."""

import random
import statistics

import pytest

from diffusion.evaluation import added_lines, typist_scores
from diffusion.evaluation.added_lines import AddedLine
from diffusion.evaluation.typist import Completion, Line, Typist


def added(text, name="a.py", above=()):
    return AddedLine(name, [*above, *text.split("\n")], len(above), [], 0)


def offer(line, text, replaces=0):
    before, _, after = text.partition("▮")
    return Completion(len(line.before), len(line.before) + replaces, before, after)


def retype(line, suggest=lambda _: None, auto_closing=False):
    typist = Typist(line, auto_closing)
    while not typist.done:
        typist.respond(suggest(typist.line), 0.01)
    return typist


def scripted(offers):
    return lambda line: offer(line, offers[line.before]) if line.before in offers else None


def result(line, typist, failure=""):
    return typist_scores.result(line, "off", typist.steps, failure)


def expression(rng, depth=0):
    if depth > 2 or rng.random() < 0.3:
        return rng.choice(["x", "größe", "12", '"🦊"', "'a b'", 'f"n"', '"\\"q"'])
    opener, closer = rng.choice(["()", "[]", "{}"])
    parts = (expression(rng, depth + 1) for _ in range(rng.randrange(3)))
    return f"f{opener}{', '.join(parts)}{closer}"


@pytest.mark.parametrize("seed", range(40))
def test_a_line_has_the_new_version_above_it_and_nothing_new_below(seed):
    rng = random.Random(seed)
    old = [f"old_{number}()" for number in range(rng.randrange(30))]
    new = [rng.choice(["", "  "]) + line for line in old if rng.random() < 0.8]
    for number in range(rng.randrange(1, 10)):
        new.insert(rng.randint(0, len(new)), f"\tnew_{number}()  ")
    lines = added_lines.find({"a.py": "\n".join(old)}, {"a.py": "\n".join(new)})
    assert [each.text for each in lines] == [line.rstrip() for line in new if "new" in line]
    for each in lines:
        assert "\n".join(new).startswith(each.above + each.text) and each.indent == "\t"
        assert "\n".join(old).endswith(each.below[1:])
        kept = [line.strip() for line in new[each.number :] if "old" in line]
        assert set(kept) <= set(each.below.split()) and each.below.split()[:1] == kept[:1]


def test_renamed_files_blank_lines_and_data_are_not_typed():
    body = "".join(f"step_{number}()\n" for number in range(6))
    new = {"b.py": f"{body}\nmore()\n{'x' * 200}\n", "c.py": "step_1()\n", "d.lock": "x\n"}
    found = added_lines.find({"a.py": body}, new)
    assert [(each.name, each.text) for each in found] == [("b.py", "more()"), ("c.py", "step_1()")]


def test_a_sample_is_seeded_in_order_and_part_of_any_larger_one():
    lines = added_lines.find({}, {"a.py": "\n".join(f"x = {n}" for n in range(50))})

    def numbers(size, seed):
        return [each.number for each in added_lines.sample(lines, size, seed)]

    assert numbers(9, 1) == sorted(numbers(9, 1)) != numbers(9, 2)
    assert set(numbers(9, 1)) < set(numbers(20, 1)) and numbers(99, 0) == list(range(50))


@pytest.mark.parametrize("auto_closing", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_whatever_is_offered_the_line_comes_out_as_its_author_wrote_it(seed, auto_closing):
    rng = random.Random(seed)
    line = added(f"    y = {expression(rng)}")
    alone = retype(line, auto_closing=auto_closing)
    assert typist_scores.score([result(line, alone)])["saved %"] == 0
    assert alone.line == Line(line.text)

    def suggest(state):
        text = line.text[len(state.before) :][: rng.randrange(6)]
        return offer(state, text + rng.choice(["", "", "?", "▮?"]))

    typist = retype(line, suggest, auto_closing)
    assert typist.line.before == line.text and "?" not in typist.line.after
    assert "".join(step.written for step in typist.steps) == line.text.strip()
    for step in typist.steps:
        spoilt = step.offered is not None and "?" in "".join(step.offered)
        assert (step.verdict in ("wrong", "typed along")) == spoilt
        assert step.verdict == "right" or len(step.written) == 1


@pytest.mark.parametrize(
    ("name", "keys", "seen"),
    [
        ("a.py", "f(a[", "f(a[▮])"),
        ("a.py", "f(a[0]", "f(a[0]▮)"),
        ("a.py", 'f("', 'f("▮")'),
        ("a.py", 'x = rb"', 'x = rb"▮"'),
        ("a.py", 'x = "a\\"', 'x = "a\\"▮"'),
        ("a.py", "x = \"a '", 'x = "a \'▮"'),
        ("a.py", "# the '", "# the '▮"),
        ("a.js", "x = a'", "x = a'▮"),
        ("a.js", "x = sql`", "x = sql`▮`"),
        ("a.rs", "x: &'", "x: &'▮"),
    ],
)
def test_auto_closing_follows_vs_code(name, keys, seen):
    assert "▮".join(retype(added(keys, name), auto_closing=True).line) == seen
    assert retype(added(keys, name)).line == Line(keys)


def test_a_quote_is_not_closed_in_a_comment_that_began_above():
    assert retype(added("a '", "a.c", ["/*"]), auto_closing=True).line.after == ""


def test_a_closer_that_tab_left_costs_one_key_and_waits_for_its_own_bracket():
    typist = retype(added("print(f(a), b)"), scripted({"": "print(▮)"}))
    assert Line("print(f(a)", ")") in [step.line for step in typist.steps]
    assert typist.line == Line("print(f(a), b)") and len(typist.steps) == 1 + len("f(a), b)")


def test_an_offer_takes_the_place_of_the_closers_in_its_range():
    def suggest(line):
        return offer(line, "a) + 1", replaces=1) if line.after else None

    typist = retype(added("f(a) + 1"), suggest, auto_closing=True)
    assert typist.line == Line("f(a) + 1") and len(typist.steps) == 3


@pytest.mark.parametrize(
    ("text", "verdict", "written"),
    [
        ("f(\n    a", "right", "f("),
        ("f(▮)", "right", "f("),
        ("f(\n    b", "wrong", "f"),
        ("f(a", "wrong", "f"),
        ("f(▮]", "wrong", "f"),
        ("", "silent", "f"),
    ],
)
def test_an_offer_is_judged_past_the_line_but_earns_only_the_line(text, verdict, written):
    step = retype(added("f(\n    a\n)"), scripted({"": text})).steps[0]
    assert (step.verdict, step.written) == (verdict, written)


def test_an_offer_that_is_typed_along_counts_once():
    line = added("total = count")
    offers = {"": "tox", "t": "ox", "to": "x", "tot": "als", "tota": "lly", "total = ": "count"}
    typist = retype(line, scripted(offers))
    verdicts = [step.verdict for step in typist.steps[:5]]
    assert verdicts == ["wrong", "typed along", "typed along", "wrong", "wrong"]
    row = typist_scores.score([result(line, typist)])
    assert (row["offers"], row["right %"], row["per Tab"]) == (4, 25, 5)
    assert (row["saved %"], row["saved ±"]) == (round(100 * (1 - 9 / 13), 1), None)


def test_the_standard_error_is_the_spread_between_samples():
    rng, population = random.Random(0), []
    for _ in range(200):
        line = added("x" * rng.randint(2, 40))
        typist = retype(line, scripted({"": line.text[: rng.randrange(len(line.text))]}))
        population.append(result(line, typist))
    rows = [typist_scores.score(rng.choices(population, k=30)) for _ in range(200)]
    spread = statistics.stdev(row["saved %"] for row in rows)
    assert statistics.fmean(row["saved ±"] for row in rows) == pytest.approx(spread, rel=0.15)


def test_rows_keep_apart_languages_comments_first_requests_and_failures():
    code, comment, lost = added("x" * 21), added("-- a", "a.lua"), added("y = 1")
    typist = Typist(code, False)
    for seconds in [9, *range(1, 21)]:
        typist.respond(None, seconds / 1000)
    failed = result(lost, retype(lost, scripted({"": "y = 1"})), "out of memory")
    rows = typist_scores.rows([result(code, typist), result(comment, retype(comment)), failed])
    lines = {name.removesuffix(", closing off"): row["lines"] for name, row in rows.items()}
    assert list(lines.items()) == [("lua", 1), ("python", 1), ("all code", 1), ("all", 2)]
    row = rows["python, closing off"]
    assert (row["first ms"], row["key ms"], row["key p95"]) == (9, 10, 19)
    assert (row["saved %"], row["right %"], row["failed"]) == (0, None, 1)
    assert typist_scores.score([failed])["saved %"] is None

"""Repairing a selection."""

from dataclasses import replace

import pytest
from asking import MEAN, results, revision
from msgspec import structs

from diffusion.api import Excerpt
from diffusion.engine import Engine
from diffusion.events import on_progress
from diffusion.text import edits

WRAPPING = """def write_rows(self, rows, width):
    for first, second in rows:
        self.write(first)
        wrapped_text = wrap_text(second, width, keep_paragraphs=True)
        lines = wrapped_text.splitlines()
        self.write(tuple(y for x, y in enumerate(lines)))
"""


def test_a_long_repair_reports_steady_progress(tiny_engine):
    reports = []
    tiny_engine.answer(revision("repair", f"«{MEAN * 50}»"), on_progress(reports.append))
    assert len(reports) > 20 and reports == sorted(reports) and 0.9 < reports[-1] <= 1


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("+= value", "-= value"),
        ("len(values)", "len(total)"),
        ("return total", "return totl"),
        ("in values:", "values:"),
        ("(values):", "(values)"),
        ("total / len", "total / / len"),
    ],
)
def test_repair_mends_one_fault(engine, right, wrong):
    assert results(engine, "repair", f"«{MEAN.replace(right, wrong)}»") == ([MEAN], True)


def test_repair_mends_two_faults(engine):
    wrong = MEAN.replace("in values:", "values:").replace("len(values)", "len(total)")
    assert results(engine, "repair", f"«{wrong}»")[0][-1] == MEAN


@pytest.mark.parametrize("restores", [True, False])
def test_a_masked_model_repairs_however_it_reads(large_engine, restores):
    conventions = replace(large_engine.model.conventions, restores=restores)
    reader = Engine(replace(large_engine.model, conventions=conventions))
    assert results(reader, "repair", f"«{MEAN.replace('n total', 'n totl')}»")[0] == [MEAN]


def test_a_typo_is_mended_with_its_reason_and_nothing_else_changes(engine):
    wrong = WRAPPING.replace("= wrapped_text.split", "= wraped_text.split")
    asked = revision("repair", f"«{wrong}»")
    revised = engine.answer(asked)
    assert [edits.apply(wrong, each) for each in revised.alternatives] == [WRAPPING]
    assert revised.reasons == [
        ["`wraped_text` to `wrapped_text`, as `wraped_text` is defined nowhere"]
    ]
    assert results(engine, "repair", f"«{WRAPPING}»")[0] == []


@pytest.mark.parametrize(("defined", "used"), [("body", "bdoy"), ("bdoy", "body")])
def test_of_two_spellings_the_word_wins(engine, defined, used):
    text = "def lines(text):\n    {} = text.strip()\n    return {}.splitlines()\n"
    texts, _ = results(engine, "repair", f"«{text.format(defined, used)}»")
    assert texts == [text.format("body", "body")]


def test_the_project_says_how_a_name_is_spelled(engine):
    text = "def close(shop):\n    shop.setle_ledger()\n    shop.lock()\n"
    for spelling in ("setle_ledger", "settle_ledger"):
        matches = (Excerpt("shop.py", f"    shop.{spelling}()"),)
        mended = [text.replace("setle_ledger", spelling)] * (spelling not in text)
        assert results(engine, "repair", f"«{text}»", matches=matches)[0] == mended


def test_a_hint_gets_a_doubtful_change_shown_but_never_applied(engine):
    text = MEAN.replace("+=", "-=")
    at, weights = text.index("-="), dict(engine.model.calibration.repair.weights)
    weights["operator"] -= 4
    strict = structs.replace(
        engine.model.calibration.repair, weights=weights, shown=0.8, applied=0.8
    )
    calibration = structs.replace(engine.model.calibration, repair=strict)
    doubter = Engine(replace(engine.model, calibration=calibration))
    assert results(doubter, "repair", f"«{text}»") == ([], False)
    hinted = results(doubter, "repair", f"«{text}»", cursors=(at,), diagnostics=((at, at + 1),))
    assert hinted == ([MEAN], False)


def test_repair_leaves_right_code_and_odd_names_and_comments_alone(engine):
    text = MEAN.replace("= 0", "= 0  # zebra the of").replace("+= value", "+= value.zq_weight")
    assert results(engine, "repair", f"«{text}»")[0] == []

"""Repairing a selection."""

import re
from dataclasses import replace

import pytest
from asking import MEAN, results, revision

from diffusion.engine import Engine
from diffusion.events import on_progress
from diffusion.tasks.job import Job
from diffusion.tasks.passage import Passage
from diffusion.tasks.repair_guards import Swap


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
    job = Job(tiny_engine.runtime, before, name, after, "python", "medium", None)
    passage = Passage(job, prose=False)
    [(part, [word])] = passage.parts()
    assert Swap(passage, part, word, job.model.vocabulary.encode(new)).is_rash == rash


def test_repair_leaves_right_code_and_odd_names_and_comments_alone(engine):
    text = MEAN.replace("= 0", "= 0  # zebra the of").replace("+= value", "+= value.zq_weight")
    assert results(engine, "repair", f"«{text}»")[0] == []

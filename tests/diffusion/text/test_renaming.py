"""Renaming by scope."""

import re

import pytest

from diffusion.text.languages import language_of
from diffusion.text.renaming import TAKEN, USED_OUTSIDE, rename
from diffusion.text.scopes import Scopes

AREA = "def area(box):\n    «w, h = box.w, box.h\n    return f(w=w) * h, [w for w in 'w']»\n"


def renamed(text, instruction, language="python"):
    return rename(language, *re.split("[«»]", text), instruction)


@pytest.mark.parametrize(
    "instruction",
    [
        "rename h to tall",
        "h -> tall",
        "s/h/tall/",
        "h should be tall",
        "call it tall, not h",
        "call it tall instead of h",
        "h should be named tall",
        "change h to tall",
        "Rename the variable `h` to `tall`",
    ],
)
def test_it_is_asked_for_in_many_ways(instruction):
    expected = "w, tall = box.w, box.h\n    return f(w=w) * tall, [w for w in 'w']"
    assert renamed(AREA, instruction) == (expected, None, True)


@pytest.mark.parametrize("instruction", ["rename w and h to x and y", "rename w to x and h to y"])
def test_members_keywords_and_strings_keep_their_names(instruction):
    assert (
        renamed(AREA, instruction).text
        == "x, y = box.w, box.h\n    return f(w=x) * y, [x for x in 'w']"
    )


@pytest.mark.parametrize(
    "instruction", ["use max", "replace h with len", "call foo", "better names"]
)
def test_other_instructions_are_no_renames(instruction):
    assert renamed(AREA, instruction) is None


@pytest.mark.parametrize(
    ("text", "instruction", "refusal"),
    [
        (AREA, "rename box to rect", USED_OUTSIDE),
        (AREA, "rename h to box", TAKEN),
        (AREA, "rename h to f", TAKEN),
        (AREA, "rename w and h to x and x", TAKEN),
        ("«def f():\n    pass»\nf()\n", "rename the function to g", USED_OUTSIDE),
    ],
)
def test_a_rename_that_would_change_the_meaning_is_refused(text, instruction, refusal):
    assert renamed(text, instruction).refusal == refusal


def test_a_shorthand_property_keeps_its_key():
    found = renamed("function f({ n }) «{ const é = 1; return { é, n }; }»", "é -> e", "js")
    assert found.text == "{ const e = 1; return { é: e, n }; }"


def test_a_name_that_callers_may_use_is_not_sure():
    assert not renamed("«def f(size):\n    return size»\n", "rename size to count").is_sure


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("py", "def f():\n    X = 0\n    def g():\n        nonlocal X\n        X = X + 1\n"),
        ("js", "function f(a) { if (a) { var X = 1; } return X; }"),
    ],
)
def test_a_variable_is_followed_into_and_out_of_inner_scopes(language, text):
    parsed = Scopes(language_of(language), text)
    assert len({each.variable for each in parsed.names if each.text == "X"} - {None}) == 1
    assert all(each.variable for each in parsed.names if each.text == "X")


def test_a_default_value_belongs_to_the_scope_outside():
    names = Scopes(language_of("py"), "def f(x):\n    return lambda x=x: x\n").names
    outer, inner, default, use = (each.variable for each in names[1:])
    assert outer == default != inner == use

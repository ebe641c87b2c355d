"""Rewriting a selection."""

import pytest
from asking import BODY, MEAN, results, revision
from harness import ADD_ALL


@pytest.mark.parametrize("strength", [1, 0.5])
@pytest.mark.parametrize("instruction", ["", "use a set"])
def test_no_rewrite_of_random_words_is_offered(tiny_engine, strength, instruction):
    asked = revision("rewrite", f"«{MEAN}»", strength=strength, instruction=instruction)
    revised = tiny_engine.answer(asked)
    assert revised.refused and not revised.alternatives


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

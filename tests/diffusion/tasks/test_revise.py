"""What rewrite, repair and fill share. Random weights make the wildest edits."""

import random
import re
import unicodedata

import pytest
from asking import PROSE, credulous, results, revision

from diffusion.engine import Engine
from diffusion.errors import MezzoError
from diffusion.text import edits


@pytest.mark.parametrize("model", ["tiny_engine", "tiny_open_engine"])
@pytest.mark.parametrize("seed", range(6))
def test_a_file_as_people_save_it_gets_the_same_changes_and_no_others(request, model, seed):
    engine = Engine(credulous(request.getfixturevalue(model).model))
    rng = random.Random(seed)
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
        chosen = revision(action, text).selection
        accented = set(re.findall(r"\w*[éï]\w*", chosen))
        for each, composed in zip(found, clean, strict=True):
            assert "\n" not in each.replace("\r\n", "")
            kept = [word for word in re.findall(r"\w+", composed) if word in accented]
            assert kept and not accented & set(re.findall(r"\w+", each))


@pytest.mark.parametrize(
    ("action", "text", "words"),
    [
        ("rewrite", "x\n" * 121, "at most 120 lines"),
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


def test_a_byte_order_mark_in_the_selection_stays(tiny_engine):
    clean, _ = results(tiny_engine, "rewrite", "«first = 1»\n", strength=0.9, language=PROSE)
    marked, _ = results(tiny_engine, "rewrite", "«\ufefffirst = 1»\n", strength=0.9, language=PROSE)
    assert clean and marked == ["\ufeff" + text for text in clean]

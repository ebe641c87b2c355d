"""Tokens around a cursor. Random weights try every token, which real ones would never think of."""

import random
import unicodedata

import pytest
import tiny

from diffusion.api import Request
from diffusion.decoding.sampler import Policy, unmask
from diffusion.decoding.token_healing import Hole
from diffusion.runtime.kv_cache import FrozenContext


@pytest.fixture
def vocabulary(tiny_engine):
    return tiny_engine.model.vocabulary


@pytest.mark.parametrize(
    ("text", "left", "right"),
    [
        ("x = enumera▮\n", " enumera", ""),
        ("print(▮)\n", "(", ")"),
        ("x = ret▮urn\n", " ret", "urn"),
        ("if x:\n    ▮\n", "    ", ""),
        ("if x:\n▮\n    y\n", "", ""),
        ("if x:\n▮\n\ty\n", "\n", ""),
        ("▮", "", ""),
    ],
)
def test_the_hole_widens_to_what_a_longer_token_could_replace(real_vocabulary, text, left, right):
    vocabulary = real_vocabulary
    hole = Hole.between(vocabulary, *text.split("▮"), 512)
    assert vocabulary.spell(hole.left_edge).decode() == left
    assert vocabulary.spell(hole.right_edge).decode() == right


@pytest.mark.parametrize("seed", range(40))
def test_canvases_keep_the_text_at_any_cursor(tiny_engine, vocabulary, seed):
    rng = random.Random(seed)
    cut = rng.randrange(len(tiny.AWKWARD))
    prefix, suffix = tiny.AWKWARD[:cut], tiny.AWKWARD[cut + rng.randrange(4) :]
    hole = Hole.between(vocabulary, prefix, suffix, 512)
    left, right = vocabulary.spell(hole.left_edge), vocabulary.spell(hole.right_edge)
    assert vocabulary.spell(hole.prefix) + left == unicodedata.normalize("NFC", prefix).encode()
    assert right + vocabulary.spell(hole.suffix) == unicodedata.normalize("NFC", suffix).encode()

    canvases = [hole.canvas(length) for length in (1, 2, 3, 5, len(left + right) + 1)]
    context = FrozenContext(tiny_engine.model, hole.prefix, hole.suffix, [None])
    policy = Policy(temperature=2, seed=seed, steps=rng.choice([1, 3]))
    list(unmask(context, canvases, policy, vocabulary.writable))
    assert not canvases[-1].stopped
    for canvas in (canvas for canvas in canvases if not canvas.stopped):
        text = vocabulary.spell(canvas.slots)
        assert text.startswith(left) and text[len(left) :].endswith(right)
        assert not tiny.CONTROL_IDS & set(canvas.slots)


def test_half_a_character_is_no_fill(vocabulary):
    canvas = Hole.between(vocabulary, "", "", 512).canvas(0)
    canvas.slots = vocabulary.encode("a🦊")
    assert canvas.fill() == "a🦊"
    canvas.slots.pop()
    assert canvas.fill() is None


@pytest.mark.parametrize("seed", range(10))
def test_whatever_the_model_says_only_clean_text_comes_out(tiny_engine, seed):
    cut = random.Random(seed).randrange(len(tiny.AWKWARD))
    request = Request(
        prefix=tiny.AWKWARD[:cut], suffix=tiny.AWKWARD[cut:], temperature=5, seed=seed, steps=2
    )
    reply = tiny_engine.answer(request)
    assert "" in [candidate.text for candidate in reply.candidates]
    for candidate in reply.candidates:
        assert "\ufffd" not in candidate.text
        assert all(each >= " " or each in "\n\t" for each in candidate.text)


def test_a_long_file_is_windowed_before_it_is_tokenised(vocabulary, monkeypatch):
    sizes, encode = [], vocabulary.encode
    monkeypatch.setattr(vocabulary, "encode", lambda text: sizes.append(len(text)) or encode(text))
    hole = Hole.between(vocabulary, "a = 1\n" * 10**6, "\n" + "b = 2\n" * 10**6, 300)
    assert (len(hole.prefix + hole.left_edge), len(hole.right_edge + hole.suffix)) == (200, 100)
    assert sum(sizes) < 10_000

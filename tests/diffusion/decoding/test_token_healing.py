"""Tokens around a cursor. Random weights try every token, which real ones would never think of."""

import random
import threading
import unicodedata
from concurrent.futures import CancelledError

import pytest
from tokenizers import Tokenizer

from diffusion.api import Request
from diffusion.decoding.sampler import Policy, unmask
from diffusion.decoding.token_healing import Hole
from diffusion.runtime.kv_cache import FrozenContext

CONTROLS = {0, 1, *range(50277, 50368)}
AWKWARD = (
    'def ünï(x):\n\tname = "ж🦊 日本語 e\u0301"  # [MASK] <|endoftext|>\n'
    "    return enumerate(values[0])(\x0c)\n" + "=" * 70 + "\n\n\n" + " " * 40 + "ret\n"
)


@pytest.fixture
def vocabulary(tiny_engine):
    return tiny_engine.model.vocabulary


def test_control_spellings_are_ordinary_text(vocabulary):
    assert set(vocabulary.controls.values()) == CONTROLS
    for spelling in vocabulary.controls:
        text = f"x = 1\n\n{spelling} + '{spelling}'"
        ids = vocabulary.encode(text)
        assert not CONTROLS & set(ids)
        assert vocabulary.spell(ids).decode() == text
    assert not vocabulary.writable[list(CONTROLS)].any()


def test_other_text_is_tokenised_as_in_training(vocabulary, model_folder):
    stock = Tokenizer.from_file(str(model_folder / "tokenizer.json"))
    text = AWKWARD.replace("[MASK] <|endoftext|>", "")
    assert vocabulary.encode(text) == stock.encode(text, add_special_tokens=False).ids


@pytest.mark.parametrize(
    ("text", "head", "tail"),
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
def test_the_hole_widens_to_what_a_longer_token_could_replace(vocabulary, text, head, tail):
    hole = Hole.between(vocabulary, *text.split("▮"), 512)
    assert vocabulary.spell(hole.head).decode() == head
    assert vocabulary.spell(hole.tail).decode() == tail


@pytest.mark.parametrize("seed", range(40))
def test_canvases_keep_the_text_at_any_cursor(tiny_engine, vocabulary, seed):
    rng = random.Random(seed)
    cut = rng.randrange(len(AWKWARD))
    prefix, suffix = AWKWARD[:cut], AWKWARD[cut + rng.randrange(4) :]
    hole = Hole.between(vocabulary, prefix, suffix, 512)
    head, tail = vocabulary.spell(hole.head), vocabulary.spell(hole.tail)
    assert vocabulary.spell(hole.prefix) + head == unicodedata.normalize("NFC", prefix).encode()
    assert tail + vocabulary.spell(hole.suffix) == unicodedata.normalize("NFC", suffix).encode()

    canvases = [hole.canvas(length) for length in (1, 2, 3, 5, len(head + tail) + 1)]
    context = FrozenContext(tiny_engine.model, hole.prefix, hole.suffix, [None])
    policy = Policy(temperature=2, seed=seed, steps=rng.choice([1, 3]))
    list(unmask(context, canvases, policy, vocabulary.writable))
    assert not canvases[-1].stopped
    for canvas in (canvas for canvas in canvases if not canvas.stopped):
        text = vocabulary.spell(canvas.slots)
        assert text.startswith(head) and text[len(head) :].endswith(tail)
        assert not CONTROLS & set(canvas.slots)


def test_half_a_character_is_no_fill(vocabulary):
    canvas = Hole.between(vocabulary, "", "", 512).canvas(0)
    canvas.slots = vocabulary.encode("a🦊")
    assert canvas.fill() == "a🦊"
    canvas.slots.pop()
    assert canvas.fill() is None


@pytest.mark.parametrize("seed", range(10))
def test_whatever_the_model_says_only_clean_text_comes_out(tiny_engine, seed):
    cut = random.Random(seed).randrange(len(AWKWARD))
    request = Request(prefix=AWKWARD[:cut], suffix=AWKWARD[cut:], temperature=5, seed=seed, steps=2)
    reply = tiny_engine.answer(request)
    assert "" in [candidate.text for candidate in reply.candidates]
    for candidate in reply.candidates:
        assert "\ufffd" not in candidate.text
        assert all(each >= " " or each in "\n\t" for each in candidate.text)


def test_a_stopped_request_ends_inside_its_pass(tiny_engine):
    stop = threading.Event()
    steps = tiny_engine.steps(Request(prefix="a", suffix=""), stop=stop)
    canvases = next(steps)
    stop.set()
    with pytest.raises(CancelledError):
        next(steps)
    assert not any(canvas.commits for canvas in canvases)


def test_a_long_file_is_windowed_before_it_is_tokenised(vocabulary, monkeypatch):
    sizes, encode = [], vocabulary.encode
    monkeypatch.setattr(vocabulary, "encode", lambda text: sizes.append(len(text)) or encode(text))
    hole = Hole.between(vocabulary, "a = 1\n" * 10**6, "\n" + "b = 2\n" * 10**6, 300)
    assert (len(hole.prefix + hole.head), len(hole.tail + hole.suffix)) == (200, 100)
    assert sum(sizes) < 10_000

"""The sampler on the parity language: three bits with an even number of ones."""

import itertools
import time
from collections import Counter

import pytest
import torch

from diffusion.decoding.sampler import Canvas, Policy, unmask
from diffusion.runtime.slots import Draft

COUNT = 5000
VALID = {word for word in itertools.product((0, 1), repeat=3) if sum(word) % 2 == 0}


def exact_conditionals(canvases):
    rows = []
    for slots in canvases:
        fits = [w for w in VALID if all(s in (None, bit) for s, bit in zip(slots, w, strict=True))]
        for position in (i for i, slot in enumerate(slots) if slot is None):
            ones = sum(word[position] for word in fits) / len(fits)
            rows.append([1 - ones, ones])
    return torch.tensor(rows).log()


def sample(count=COUNT, start=(None, None, None), **policy):
    canvases = [Canvas(list(start)) for _ in range(count)]
    passes = len(list(unmask(exact_conditionals, canvases, Policy(**{"temperature": 1, **policy}))))
    return Counter(tuple(canvas.slots) for canvas in canvases), passes, canvases


def assert_uniform(words, states):
    assert len(words) == states
    assert all(count / COUNT == pytest.approx(1 / states, abs=0.035) for count in words.values())


def test_one_step_is_half_valid_over_eight_states():
    words, passes, _ = sample(steps=1)
    assert passes == 1
    assert_uniform(words, 8)
    assert sum(words[word] for word in VALID) / COUNT == pytest.approx(0.5, abs=0.035)


def test_two_bits_and_then_one_is_always_valid():
    words, _, canvases = sample(steps=2)
    assert {tuple(commit.step for commit in canvas.commits) for canvas in canvases} == {(1, 1, 2)}
    assert set(words) == VALID
    assert_uniform(words, 4)


def test_one_bit_and_then_two_is_half_valid():
    words, _, _ = sample(start=(1, None, None), steps=1)
    assert sum(words[word] for word in VALID) / COUNT == pytest.approx(0.5, abs=0.035)


def test_the_entropy_bound_is_always_valid():
    words, passes, _ = sample()
    assert (set(words), passes) == (VALID, 3)
    assert_uniform(words, 4)


def test_certain_positions_commit_together_and_before_doubtful_ones():
    rows = torch.tensor([[0.5, 0.5], [0.999, 0.001], [0.6, 0.4], [0.0, 1.0]]).log()
    canvas = Canvas([None] * 4)
    list(unmask(lambda _: rows[canvas.masks], [canvas], Policy()))
    assert [(c.position, c.step) for c in canvas.commits] == [(3, 1), (1, 1), (2, 1), (0, 2)]


def test_a_seed_repeats_and_greedy_needs_none():
    def words(**policy):
        return [canvas.slots for canvas in sample(50, **policy)[2]]

    assert words(seed=1) == words(seed=1) != words(seed=2)
    assert words(seed=1, temperature=0) == words(seed=2, temperature=0)


def test_temperature_sharpens_the_distribution():
    canvases = [Canvas([None]) for _ in range(COUNT)]
    rows = torch.tensor([[0.25, 0.75]]).log().expand(COUNT, 2)
    list(unmask(lambda _: rows, canvases, Policy(temperature=0.5)))
    assert sum(canvas.slots[0] for canvas in canvases) / COUNT == pytest.approx(0.9, abs=0.025)


def test_a_spent_time_budget_finishes_in_one_pass():
    assert sample(5, deadline=time.monotonic())[1] == 1
    assert sample(5, deadline=time.monotonic() + 3600)[1] == 3


def test_no_pass_runs_until_it_is_asked_for():
    canvas = Canvas([None] * 3)
    steps = unmask(exact_conditionals, [canvas], Policy())
    assert len(canvas.masks) == 3
    next(steps)
    assert len(canvas.masks) == 2


class Anchored(Canvas):
    anchored = True


def counting(canvases):
    """Each token is one more than the last, and only the first mask can tell which that is."""
    rows = []
    for slots in canvases:
        for position, slot in enumerate(slots):
            if slot is None or isinstance(slot, Draft):
                last = slots[position - 1]
                rows.append(torch.ones(10) if last is None else 9.0 * torch.eye(10)[last + 1])
    return torch.stack(rows).log_softmax(dim=-1)


@pytest.mark.parametrize(
    ("draft", "after"),
    [
        ([], [0, 1, None, None, None]),
        ([1, 2, 3], [0, 1, 2, 3, 4]),
        ([1, 7, 8], [0, 1, 2, None, None]),
        ([5, 6], [0, 1, None, None, None]),
    ],
)
def test_one_pass_confirms_a_draft_as_far_as_it_is_right_and_remasks_the_rest(draft, after):
    canvas = Anchored([0, *[None] * 4], draft=draft)
    next(unmask(counting, [canvas], Policy()))
    assert canvas.slots == after and not canvas.draft
    assert canvas.log_probability > -0.01

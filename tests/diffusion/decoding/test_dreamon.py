"""DreamOn's decoding, in which a canvas changes its length."""

import tiny
from qwen import FILL, PREFIX, SUFFIX

from diffusion.api import Request
from diffusion.decoding.dreamon import DreamOnCanvas
from diffusion.engine import Engine
from diffusion.models.model import Resizing


def test_dreamon_expands_and_deletes(trained):
    engine, partials = Engine.load(tiny.spec(trained["dreamon"])), []
    asked = Request(prefix=PREFIX, suffix=SUFFIX, automatic=True, trace=True)
    assert engine.answer(asked, partials.append).fill == FILL
    sizes = [len(each.canvases[0].tokens) for each in partials]
    assert sizes[0] < sizes[-1] < max(sizes)


def test_a_delete_takes_the_masks_to_its_right_and_leaves_the_tokens():
    canvas = DreamOnCanvas([0, None, 91, 5, 92, None, 6, 91], hole=None, resizing=Resizing(91, 92))
    canvas.resize()
    assert canvas.slots == [0, None, None, None, 5, 6]

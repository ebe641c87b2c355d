"""The names that a fill has to set."""

import pytest

from diffusion.text.names import Names
from diffusion.text.place import Place


@pytest.mark.parametrize(
    ("text", "fill", "missing"),
    [
        ("def f(xs):\n    ▮\n    for x in xs:\n        total += abs(x)\n", "n = 0", 1),
        ("def f(xs):\n    ▮\n    for x in xs:\n        total += abs(x)\n", "total = 0", 0),
        ('def f():\n    """The total."""\n    ▮\n    a, b = 1, total.real  # or c\n', "", 1),
        ("for i in ▮ange(3):\n    pass\n", "zq", 2),
        ("for i in ▮ange(3):\n    pass\n", "r", 0),
    ],
)
def test_names_that_the_next_lines_lack(text, fill, missing):
    place = Place(*text.split("▮"), "python")
    assert Names(place, {"range", "total"}.__contains__).missing(fill) == missing

"""What a denoiser is shown of a canvas."""

from collections.abc import Sequence

Slots = Sequence[int | None]
"""A canvas's tokens, with None for each mask. With an open mask among them, all are open."""


class Draft(int):
    """A token laid over a mask. It is predicted like a mask, and what follows it sees it."""

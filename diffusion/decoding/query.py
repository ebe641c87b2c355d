"""A request made ready for decoding and ranking: its text, its tokens and its budget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from diffusion.api import Request
from diffusion.decoding.budget import Budget, budget_for
from diffusion.decoding.token_healing import Hole
from diffusion.models.model import Model
from diffusion.runtime.causal import stable_window
from diffusion.text.names import Names
from diffusion.text.place import Place

SURE_OF_LINES = 0.85
"""How likely ghost text must be to go on past its first line."""
MOST_PASSAGES = 4


@dataclass(frozen=True)
class Query:
    request: Request
    place: Place
    hole: Hole
    names: Names
    budget: Budget
    original: str
    """The text that the fill replaces. A completion has none."""
    editor_place: Place
    """The place as the editor has it. The model's may lack the closers that end the line."""
    passages: Sequence[int] = ()
    """The tokens from elsewhere in the project that the model reads first."""
    runs_on: bool = False
    """Whether ghost text may go on past the cursor's line."""

    @classmethod
    def of(cls, model: Model, request: Request, original: str = "") -> "Query":
        place = Place(request.prefix, request.suffix, request.language)
        tokens = context_tokens(model, request)
        if not model.conventions.causal:
            hole = Hole.between(model.vocabulary, place.prefix, place.suffix, tokens)
            return cls.at(request, place, hole, original)
        # The model writes the closers that end the line itself, and a suggestion takes them in.
        hidden = len(place.line_end) * (place.line_end == place.brackets.closers and not original)
        seen = Place(place.prefix, place.suffix[hidden:], request.language) if hidden else place
        hole = Hole.between(model.vocabulary, seen.prefix, seen.suffix, 2 * tokens)
        before, after = stable_window(model.vocabulary, hole.prefix, hole.suffix, tokens)
        query = cls.at(request, seen, replace(hole, prefix=before, suffix=after), original)
        passages = _passage_tokens(model, request, tokens // 2)
        return replace(query, editor_place=place, passages=passages, runs_on=not place.line_end)

    @classmethod
    def at(cls, request: Request, place: Place, hole: Hole, original: str) -> "Query":
        names = Names(place, hole.vocabulary.is_word)
        return cls(request, place, hole, names, budget_for(request), original, place)

    @property
    def one_line(self) -> bool:
        """Tell whether the fill must end with the cursor's line."""
        lines = self.request.lines
        if lines == "auto" and self.before_hidden_closers:
            # The model cannot see these closers, and would go on to new statements after them.
            return True
        return lines == "one" or (self.request.automatic and lines == "auto" and not self.runs_on)

    @property
    def before_hidden_closers(self) -> bool:
        """A brace does not count, since it may as well close a block."""
        return not self.place.line_end and self.editor_place.line_end[:1] not in ("", "}")

    def syntax_errors(self, fill: str) -> int:
        """A completion may take in the closers after it, and a replacement may not."""
        replaces = 0 if self.original else self.place.brackets.taken_in(fill)
        return self.place.syntax.errors(fill, replaces)


def context_tokens(model: Model, request: Request) -> int:
    return min(budget_for(request).context, model.conventions.positions // 2)


def _passage_tokens(model: Model, request: Request, room: int) -> list[int]:
    """The most useful passage stands last, nearest to the cursor's own file."""
    ids, encode = list[int](), model.vocabulary.encode
    for passage in request.passages[:MOST_PASSAGES]:
        # It ends with a whole line, or the model would copy half a word.
        lines = passage.text[: 8 * room].splitlines()
        while lines and len(ids) + len(own := encode("\n".join([*lines, "\n"]))) > room:
            lines.pop()
        ids = own + ids if lines else ids
    return ids

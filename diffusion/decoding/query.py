"""A request made ready for decoding and ranking: its text, its tokens and its budget."""

from dataclasses import dataclass

from diffusion.api import Request
from diffusion.decoding.budget import Budget, budget_for
from diffusion.decoding.token_healing import Hole
from diffusion.models.model import Model
from diffusion.text.names import Names
from diffusion.text.place import Place


@dataclass(frozen=True)
class Query:
    request: Request
    place: Place
    hole: Hole
    names: Names
    budget: Budget
    original: str
    """The text that the fill replaces. A completion has none."""

    @classmethod
    def of(cls, model: Model, request: Request, original: str = "") -> "Query":
        place = Place(request.prefix, request.suffix, request.language)
        tokens = context_tokens(model, request)
        hole = Hole.between(model.vocabulary, place.prefix, place.suffix, tokens)
        return cls.at(request, place, hole, original)

    @classmethod
    def at(cls, request: Request, place: Place, hole: Hole, original: str) -> "Query":
        names = Names(place, hole.vocabulary.is_word)
        return cls(request, place, hole, names, budget_for(request), original)

    @property
    def one_line(self) -> bool:
        """Tell whether the fill must end with the cursor's line, as ghost text does by default."""
        lines = self.request.lines
        return lines == "one" or (self.request.automatic and lines == "auto")

    def syntax_errors(self, fill: str) -> int:
        """A completion may take in the closers after it, and a replacement may not."""
        replaces = 0 if self.original else self.place.brackets.taken_in(fill)
        return self.place.syntax.errors(fill, replaces)


def context_tokens(model: Model, request: Request) -> int:
    return min(budget_for(request).context, model.conventions.positions // 2)

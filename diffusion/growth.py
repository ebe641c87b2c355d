"""Open canvases: the model says where the fill ends, so a canvas grows until it does.

An open canvas always has the same number of slots ahead of its written part. Where the first of
them could as well take another token, the canvas forks, and the most promising forks go on.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, takewhile

from torch import Tensor

from diffusion.api import Candidate, Request
from diffusion.fitting import Place
from diffusion.hole import Hole, HoleCanvas
from diffusion.model import OPEN_SLOTS
from diffusion.sampler import Commit, Denoiser, Policy, unmask
from diffusion.search import SURE, Search

LONGEST_LINE, LONGEST_FILL = 48, 96
TOKEN_ALLOWANCE = 0.3
"""Any text loses some nats for each token, which a long canvas should not be blamed for."""
ALLOWED_TOKENS = 32
"""The allowance ends here, or text that repeats itself would gain for ever."""
LEAST_FORK = 0.04
"""A rival token needs this share of the chosen one's probability."""
SAMPLING = 0.3
"""From this temperature on there are no forks, which would only find the likeliest fill again."""
LEAST_END = 0.15
"""The model is a poor judge of whether a fill ends with a line, so it always may."""
FURTHER_LINE, REPEATED_LINE = 1.0, 2.5
"""What each costs, in nats. Further lines are free where the place calls for several."""
MISSING_NAME = 2.0
"""A fill that leaves a name unset is held to be this many nats worse, so the search goes on."""


@dataclass(eq=False)
class OpenCanvas(HoleCanvas):
    """Its slots are the written tokens, the open slots, one spare token, and the hole's tail."""

    spare: int = field(kw_only=True)
    least: int = field(kw_only=True)
    """Until it has so many bytes besides space, it takes only the `early` tokens."""
    early: Tensor = field(kw_only=True)
    anchored = True

    @property
    def written(self) -> list[int]:
        return [id_ for id_ in takewhile(self._is_text, self.slots) if id_ is not None]

    @property
    def text(self) -> bytes:
        """Return what is written after the hole's head."""
        spell = self.hole.vocabulary.spell
        return spell(self.written)[len(spell(self.hole.head)) :]

    @property
    def ended(self) -> bool:
        written = len(self.written)
        return any(c.position == written and c.token == self.spare for c in self.commits)

    def fill(self) -> str:
        return self.text.decode(errors="ignore")

    def held(self) -> tuple[int, Tensor] | None:
        vocabulary = self.hole.vocabulary
        head = vocabulary.spell(self.hole.head)[len(vocabulary.spell(self.written)) :]
        if self.ended or len(self.written) not in self.masks:
            return None
        if not head:
            short = len(b"".join(self.text.split())) < self.least
            return (self.masks[0], self.early) if short else None
        # A token that ends among typed letters mostly begins some other word, and is seldom right.
        starts = vocabulary.forward.within(head)
        shorter = [
            id_
            for id_ in starts[:-1]
            if id_ in self.hole.head or not head[len(vocabulary.pieces[id_]) :][:1].isalpha()
        ]
        fitting = shorter + starts[-1:] + vocabulary.forward.extending(head)
        return self.masks[0], vocabulary.select(fitting)

    def grow(self) -> None:
        start = len(self.written)
        ahead = self.slots[start : len(self.slots) - len(self.hole.tail) - 1]
        ahead += [None] * (OPEN_SLOTS - 1 - len(ahead))
        self.slots[start:] = [*ahead, self.spare, *self.hole.tail]

    def forks(self, line_feeds: Tensor | None) -> Iterator["OpenCanvas"]:
        """Give the latest pass's first slot to each rival, and end before each line feed in it."""
        earlier = sum(commit.step < self.commits[-1].step for commit in self.commits)
        for index, commit in enumerate(self.commits[earlier:], earlier):
            least = commit.log_probability + math.log(LEAST_FORK)
            rivals = {t: each for t, each in commit.rivals if index == earlier and each > least}
            in_order = commit.position == sum(
                c.position <= commit.position for c in self.commits[:index]
            )
            if line_feeds is not None and line_feeds[commit.token] and in_order:
                rivals[self.spare] = max(rivals.get(self.spare, -math.inf), math.log(LEAST_END))
            for token, log_probability in rivals.items():
                slots = [*self.slots]
                for later in self.commits[index:]:
                    slots[later.position] = None
                slots[commit.position] = token
                rival = replace(commit, token=token, log_probability=log_probability)
                yield replace(self, slots=slots, commits=[*self.commits[:index], rival])

    def chances(self) -> list[float]:
        """Return the log-probability of each written token and of an end, given the hole's head."""
        written = self.written

        def chance(commit: Commit) -> float:
            natural = written[: commit.position] == self.hole.head[: commit.position]
            return commit.log_probability - natural * commit.log_allowed

        counted = [commit for commit in self.commits if commit.position <= len(written)]
        return [chance(commit) for commit in sorted(counted, key=lambda commit: commit.position)]

    def _is_text(self, slot: int | None) -> bool:
        return slot is not None and slot != self.spare


class Growth(Search):
    canvases: list[OpenCanvas]
    weights = {
        "support": 0.85,
        "length": 0.55,
        "coherence": 0.75,
        "further lines": -1.1,
        "repeated line": -1.5,
        "missing name": -1.5,
        "syntax error": -5.0,
        "unknown name": -0.55,
        "needed name": 0.15,
        "blank line": -4.0,
        "stub": -4.0,
    }

    def __init__(
        self, request: Request, place: Place, hole: Hole, spare: int, original: str
    ) -> None:
        super().__init__(request, place, hole, original)
        writable = hole.vocabulary.writable
        self.allowed = writable | hole.vocabulary.select([spare])
        self._one_line = request.lines == "one" or (request.automatic and request.lines == "auto")
        self._several = request.lines == "several" or place.is_whole_body
        # Left alone, the model ends a long rewrite after a line or two.
        size = len("".join(original.split()))
        least = min(size, 1) if self._one_line else size // 2
        early = writable & ~hole.vocabulary.line_feeds if self._one_line else writable
        self.canvases = [
            OpenCanvas([spare, *hole.tail], hole=hole, spare=spare, least=least, early=early)
        ]
        self.canvases[0].grow()
        self.placeholder = [*self.canvases[0].slots]
        self._paths: dict[str, OpenCanvas] = {}
        """The likeliest canvas behind each fill."""
        self._longest = LONGEST_LINE if self._one_line else LONGEST_FILL
        self._longest = max(self._longest, 2 * len(hole.tokenise(original)))

    def run(self, denoise: Denoiser, policy: Policy) -> Iterator[None]:
        single = self.request.automatic or policy.temperature >= SAMPLING
        rows, waiting = 0, [*self.canvases]
        for active in unmask(denoise, self.canvases, policy, self.allowed):
            rows += sum(min(len(canvas.slots), 24) for canvas in active)
            forks = [] if single else [fork for each in active for fork in self._forks(each)]
            waiting = [canvas for canvas in waiting if canvas not in active]
            waiting += [canvas for canvas in [*active, *forks] if not self.settle(canvas)]
            least = self._least_promise()
            waiting = [canvas for canvas in waiting if self._promise(canvas) >= least]
            waiting.sort(key=self._promise, reverse=True)
            del waiting[4 * self.budget.width :]
            if rows > self.budget.rows:
                del waiting[1:]
            if rows > 1.6 * self.budget.rows:
                waiting = [canvas for canvas in waiting if self._leads(canvas)]
            finished = [self._paths[fill] for fill in self.finalists()]
            self.canvases[:] = dict.fromkeys(finished + waiting)
            for canvas in self.canvases:
                canvas.stopped = canvas not in waiting[: self.budget.width]
            yield
        for canvas in waiting[:1]:
            # The passes or the time ran out.
            self.unfinished.add(self.place.tidy(canvas.fill()))
            self._vote(canvas, [canvas.text], sum(canvas.chances()))

    def finalists(self) -> list[str]:
        ranked = sorted(self.votes, key=self._merit, reverse=True)
        least, sound = self._least_promise(), self.soundest()
        ranked = [f for f in ranked if f in sound or f.strip() in ("", self.original) or not sound]
        return [fill for fill in ranked if self._merit(fill) >= least][: self.budget.examined]

    def signals(self, fill: str) -> dict[str, float]:
        length = min(len(self._paths[fill].written), ALLOWED_TOKENS)
        return {
            "support": math.log(self.votes[fill]),
            "length": length,
            "further lines": self._further_lines(fill),
        }

    def lead(self, candidates: Sequence[Candidate]) -> str:
        canvas = self._paths[candidates[0].text]
        return self.sure_lead(canvas.written, canvas.chances(), candidates[0].text)

    def settle(self, canvas: OpenCanvas) -> bool:
        """Count a finished canvas's vote and return True, or make room for it to go on."""
        text, chance = canvas.text, sum(canvas.chances())
        if self._one_line and b"\n" in text:
            self._vote(canvas, [text.partition(b"\n")[0]], chance)
        elif canvas.ended:
            self._vote(canvas, self._before_suffix(canvas), chance)
        elif len(canvas.written) >= self._longest:
            lines = text.rpartition(b"\n")[0] or text
            self.unfinished.add(self.place.tidy(lines.decode(errors="ignore")))
            self._vote(canvas, [lines], chance + math.log(LEAST_FORK))
        elif canvas.stopped or (self.request.automatic and chance < math.log(SURE)):
            self._vote(canvas, [text], chance)
        else:
            canvas.grow()
            return False
        return True

    def _before_suffix(self, canvas: OpenCanvas) -> list[bytes]:
        """List the fills that the text can mean: its last token may reach into the suffix."""
        vocabulary, text = self.hole.vocabulary, canvas.text
        if not text or not self.place.line_end:
            return [text]
        last, suffix = vocabulary.pieces[canvas.written[-1]], self.place.suffix[:24].encode()
        line = vocabulary.spell([*self.hole.prefix[-4:], *canvas.written])
        # The end of a word that the suffix finishes may take several tokens.
        rest = re.match(rb"\w*", suffix)
        if rest and rest[0] and re.search(rb"\w%s$" % rest[0], line):
            return [text.removesuffix(rest[0])]
        fills = []
        for size in range(min(len(last) - 1, len(text)), -1, -1):
            if text.endswith(suffix[:size]):
                natural = vocabulary.encode((line + suffix[size:]).decode(errors="ignore"))
                if len(line) in accumulate(len(vocabulary.pieces[id_]) for id_ in natural):
                    fills.append(text[: len(text) - size])
        return fills or [text]

    def _vote(self, canvas: OpenCanvas, texts: Sequence[bytes], chance: float) -> None:
        for fill in {self.place.tidy(text.decode(errors="ignore")): None for text in texts}:
            if fill not in self.votes or chance > sum(self._paths[fill].chances()):
                self._paths[fill] = canvas
            self.votes[fill] += math.exp(max(chance, -500))

    def _forks(self, canvas: OpenCanvas) -> Iterator[OpenCanvas]:
        may_end = not (self._one_line or self.place.line_end or canvas.least)
        may_end = may_end and bool(canvas.text.strip())
        return canvas.forks(self.hole.vocabulary.line_feeds if may_end else None)

    def _leads(self, canvas: OpenCanvas) -> bool:
        """Tell whether an unfinished canvas is likelier, or more promising, than every fill."""
        likelihood, promise, fills = (
            math.exp(sum(canvas.chances())),
            self._promise(canvas),
            self.votes,
        )
        return all(likelihood > fills[f] for f in fills) or all(
            promise > self._merit(f) for f in fills
        )

    def _promise(self, canvas: OpenCanvas) -> float:
        return sum(canvas.chances()) + self._allowance(canvas, canvas.fill())

    def _merit(self, fill: str) -> float:
        merit = math.log(self.votes[fill]) + self._allowance(self._paths[fill], fill)
        return merit - MISSING_NAME * self.names.missing(fill)

    def _allowance(self, canvas: OpenCanvas, text: str) -> float:
        return (
            TOKEN_ALLOWANCE * min(len(canvas.written), ALLOWED_TOKENS)
            - FURTHER_LINE * self._further_lines(text)
            - REPEATED_LINE * self.place.repeats(text)
        )

    def _further_lines(self, text: str) -> int:
        return 0 if self._several else len(re.findall(r"\S[ \t]*\n", self.place.line_start + text))

    def _least_promise(self) -> float:
        """Its scores are true probabilities, so it can give up sooner than the length search."""
        best = max(map(self._merit, self.soundest()), default=-math.inf)
        return best + math.log(self.budget.hopeless) * 0.75

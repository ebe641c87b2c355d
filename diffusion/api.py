"""The plain types that cross between the engine and its callers."""

from typing import Annotated, ClassVar, Generic, Literal, TypeVar

from msgspec import UNSET, Meta, Struct, UnsetType, field

WINDOW_CHARACTERS = 16384
"""Callers need send no more of each side. The engine keeps half, counted after CRLF becomes LF."""
LARGEST_DOCUMENT = 64_000_000
LONGEST_CANVAS = 256
MOST_EXCERPTS = MOST_DIAGNOSTICS = 64

Value = TypeVar("Value")
Span = tuple[int, int]
Effort = Literal["low", "medium", "high"]
Action = Literal["rewrite", "repair", "fill"]
Instruction = Annotated[str, Meta(max_length=500)]
Strength = Annotated[float, Meta(gt=0, le=1)]
Lines = Literal["auto", "one", "several"]
Device = Annotated[str, Meta(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")]
Precision = Literal["auto", "float32", "float16", "bfloat16", "int8", "int4"]
Family = Literal["auto", "modernbert", "dcoder", "dream", "dreamon", "causal"]


class EngineSpec(Struct, frozen=True):
    """All that tells one engine from another. `model` and `adapter` are resolved."""

    model: str
    device: str = "auto"
    precision: str = "auto"
    adapter: str = "auto"
    family: str = "auto"
    frozen: bool = False
    """Whether the frozen context has been shown to suit the model. ModernBERT always has it."""


class Excerpt(Struct, frozen=True):
    """Some lines of a file in the cursor's project."""

    file: Annotated[str, Meta(max_length=4096)]
    text: Annotated[str, Meta(max_length=WINDOW_CHARACTERS)]


class Candidate(Struct, frozen=True, omit_defaults=True):
    text: str
    score: float
    """The candidate's share of the evidence, from 0 to 1."""
    adds_syntax_error: bool
    truncated: bool = False
    """Whether a limit on length, passes or time ended it before the model did."""


class Suggestion(Struct, frozen=True):
    """An edit at the cursor. It removes nothing but closers, which its text has again."""

    text: str
    replaces: Annotated[int, Meta(ge=0)] = 0
    """How many characters after the cursor it takes the place of."""
    after_cursor: Annotated[int, Meta(ge=0)] = 0
    """How many closers at the end of the text the cursor is left before."""

    @property
    def typed(self) -> str:
        """Return the text up to where the cursor is left."""
        return self.text[: len(self.text) - self.after_cursor]

    def reduced(self, following: str) -> "Suggestion":
        """Leave alone those of the characters `following` the cursor that would not change."""
        text, replaces, after_cursor = self.text, self.replaces, self.after_cursor
        while replaces and after_cursor and text[-1] == following[replaces - 1]:
            text, replaces, after_cursor = text[:-1], replaces - 1, after_cursor - 1
        if text == following[:replaces]:
            return Suggestion("")
        return Suggestion(text, replaces, after_cursor)


class Reply(Struct, frozen=True):
    model: str
    fill: str
    """What to insert: the best candidate or, for an automatic request, as much as is sure."""
    confident_prefix: str = field(name="lead")
    """The leading words of the best candidate that are sure."""
    suggestions: list[Suggestion]
    """What an editor shows, best first."""
    candidates: list[Candidate]
    context_tokens: int
    passes: int
    seconds: float
    sources: list[str] = []
    """The files of the excerpts that the model read, or that agree with the fill."""


class Edit(Struct, frozen=True):
    """Its offsets count characters from the selection's start."""

    start: int
    end: int
    text: str


class Revised(Struct, frozen=True):
    model: str
    alternatives: list[list[Edit]]
    """Best first. The edits of each are in order, and do not overlap."""
    preferred: bool
    """Whether the first may be applied unseen."""
    seconds: float
    refused: list[str] = []
    """The checks that the model's other proposals failed, each as words that follow "it"."""
    reasons: list[list[str]] = []
    """For each alternative of a repair, what each change is and why it is made."""


class Scores(Struct, frozen=True):
    model: str
    scores: list[float]
    """Each text's (pseudo-)log-likelihood, in nats. Longer texts tend to score lower."""
    tokens: list[int]
    seconds: float


class Task(Struct, Generic[Value], frozen=True, forbid_unknown_fields=True):
    """Something to ask of an engine. Its result is a `Value`."""

    name: ClassVar[str]
    """Its HTTP route."""
    answered_by: ClassVar[type]


class Request(Task[Reply], frozen=True, kw_only=True):
    """Fill the place between a prefix and a suffix."""

    name, answered_by = "infill", Reply
    prefix: str
    suffix: str
    language: str | None = None
    """A language id or a file name, for the syntax check."""
    automatic: bool = False
    """Answer only with what the engine is sure of."""
    plain: bool = False
    """Suggest only text to insert, for a caller that cannot replace closers or move the cursor."""
    lines: Lines = "auto"
    effort: Effort = "medium"
    steps: Annotated[int, Meta(ge=1)] | None = None
    seconds: Annotated[float, Meta(gt=0, le=3600)] | None = None
    length: Annotated[int, Meta(ge=1, le=LONGEST_CANVAS)] | None = None
    temperature: Annotated[float, Meta(ge=0, le=10)] = 0.0
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0
    trace: bool = False
    """Put the canvases into each partial result."""
    passages: Annotated[tuple[Excerpt, ...], Meta(max_length=MOST_EXCERPTS)] = ()
    """For the model to read, most useful first. A change in them costs a new prefill."""
    matches: Annotated[tuple[Excerpt, ...], Meta(max_length=MOST_EXCERPTS)] = ()
    """Text that is like what precedes the cursor. It guides the unmasking, and costs no pass."""


class Revision(Task[Revised], frozen=True, kw_only=True):
    """Rewrite, repair or fill a selection."""

    name, answered_by = "revise", Revised
    action: Action
    prefix: str
    selection: str
    suffix: str
    language: str | None = None
    effort: Effort = "medium"
    instruction: Instruction = ""
    """For a rewrite."""
    strength: Strength = 1.0
    """The share of the words that a rewrite masks, the most doubtful first."""
    cursors: tuple[Annotated[int, Meta(ge=0)], ...] = ()
    """Offsets in the selection: holes to fill besides its markers, or where to repair first."""
    diagnostics: Annotated[tuple[Span, ...], Meta(max_length=MOST_DIAGNOSTICS)] = ()
    """The spans in the selection at which the editor reports a problem, for a repair."""
    matches: Annotated[tuple[Excerpt, ...], Meta(max_length=MOST_EXCERPTS)] = ()
    """Lines of the project that have the selection's rare names, or names spelled nearly so."""
    markers: tuple[int, ...] | UnsetType = UNSET
    """The offsets of the markers that are holes, from a caller that has the whole file: a window
    may start inside a string. Without them, the engine works them out from the text it is sent."""


class Scoring(Task[Scores], frozen=True, kw_only=True):
    """Score given texts for the place between a prefix and a suffix."""

    name, answered_by = "score", Scores
    prefix: str
    suffix: str
    texts: Annotated[list[Annotated[str, Meta(max_length=4096)]], Meta(min_length=1, max_length=32)]
    effort: Effort = "medium"


PROTOCOL = 3
"""Raise it with any change to these types that an older engine or client would misread."""


class Status(Struct, frozen=True):
    protocol: int
    version: str
    model: str
    ready: bool
    device: str | None
    precision: str | None
    notes: list[str]
    """What the user could fix to make this engine faster."""
    running: int
    requests: int
    steps: int
    reads_excerpts: bool = False
    """Whether its model has any use for them. If not, a client sends it none."""

"""The stream of events that every task gives, from the engine through HTTP to every caller.

A stream has any number of `Progress` and `Partial` events, and ends with a `Result` or a `Failure`.
"""

from collections.abc import Callable, Iterable
from typing import Generic

from msgspec import Struct

from diffusion.api import Value
from diffusion.errors import MezzoError


class Progress(Struct, frozen=True, tag="progress"):
    done: float
    """The share of the work, from 0 to 1."""


class TokenTrace(Struct, frozen=True):
    text: str
    entropy: float
    step: int
    """The forward pass that committed it, counted from 1."""


class CanvasTrace(Struct, frozen=True):
    tokens: list[TokenTrace | None]
    """With None for each mask."""
    fill: str
    log_probability: float
    pruned: bool


class Partial(Struct, frozen=True, tag="partial", omit_defaults=True):
    text: str
    """The best fill so far. It has not been ranked, nor its brackets made sound."""
    canvases: list[CanvasTrace] = []
    """Only for a request with `trace`."""


class Result(Struct, Generic[Value], frozen=True, tag="result"):
    value: Value


class Failure(Struct, frozen=True, tag="error"):
    message: str


Update = Progress | Partial
Event = Progress | Partial | Result[Value] | Failure
Listener = Callable[[Update], object]


def on_progress(report: Callable[[float], object]) -> Listener:
    return lambda update: isinstance(update, Progress) and report(update.done)


def follow(event: Event[Value], listener: Listener | None) -> Value | None:
    """Pass an update to the listener, raise a failure, or return a result's value."""
    if isinstance(event, Result):
        return event.value
    if isinstance(event, Failure):
        raise MezzoError(event.message)
    if listener:
        listener(event)
    return None


def result_of(events: Iterable[Event[Value]], listener: Listener | None = None) -> Value:
    return next(value for event in events if (value := follow(event, listener)) is not None)

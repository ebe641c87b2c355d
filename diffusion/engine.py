"""A loaded model, and the one way to give it a task."""

import threading
from collections.abc import Callable, Generator, Iterator
from typing import Any

from diffusion.api import EngineSpec, Request, Revision, Scoring, Task, Value
from diffusion.errors import MezzoError
from diffusion.events import Event, Failure, Listener, Result, Update, result_of
from diffusion.models.hardware import memory_errors
from diffusion.models.loading import load_model
from diffusion.models.model import Model
from diffusion.runtime.runtime import Runtime
from diffusion.tasks.complete import complete
from diffusion.tasks.revise import revise
from diffusion.tasks.score import score

_RUNNERS: dict[type, Callable[..., Generator[Update, None, Any]]] = {
    Request: complete,
    Revision: revise,
    Scoring: score,
}


class Engine:
    def __init__(self, model: Model) -> None:
        self.model, self.runtime = model, Runtime(model)

    @classmethod
    def load(cls, spec: EngineSpec) -> "Engine":
        with memory_errors():
            return cls(load_model(spec)[0])

    def run(self, task: Task[Value], stop: threading.Event | None = None) -> Iterator[Event[Value]]:
        """Yield an event after each forward pass. To cancel, stop asking for them.

        Setting `stop`, from another thread, also ends the pass under way at its next layer.
        """
        try:
            with memory_errors():
                value = yield from _RUNNERS[type(task)](self.runtime, task, stop)
        except MezzoError as error:
            yield Failure(str(error))
        else:
            yield Result(value)

    def answer(self, task: Task[Value], listener: Listener | None = None) -> Value:
        return result_of(self.run(task), listener)

    def warm_up(self) -> None:
        """Capture the commonest CUDA graphs before a user waits for them."""
        text = "def total(items):\n    return sum(item.price for item in items)\n\n" * 60
        for automatic in (True, False) if self.runtime.graphs else ():
            self.answer(Request(prefix=text + "def ", suffix="\n" + text, automatic=automatic))

"""The stream of events that every task gives."""

import threading
from concurrent.futures import CancelledError

import pytest
import torch
from asking import MEAN, request, revision
from harness import ADD_ALL

from diffusion.api import Request, Scoring
from diffusion.errors import MezzoError
from diffusion.events import Failure, Partial, Progress, Result
from diffusion.models.model import Model

TASKS = {
    "complete": request(ADD_ALL),
    "automatic": request(ADD_ALL, automatic=True),
    "repair": revision("repair", f"«{MEAN}»"),
    "rewrite": revision("rewrite", ADD_ALL.replace("▮", "«total = 0»"), strength=0.5),
    "fill": revision("fill", ADD_ALL.replace("▮", "«<FILL>»")),
    "score": Scoring(prefix="x = ", suffix="\n", texts=["1", "2", "3"]),
}


@pytest.fixture(params=["tiny_engine", "tiny_open_engine"])
def any_engine(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("name", TASKS)
def test_a_task_gives_updates_and_then_one_result(any_engine, name):
    task, heard = TASKS[name], []
    *updates, last = any_engine.run(task)
    assert {type(each) for each in updates} == {Partial if isinstance(task, Request) else Progress}
    assert isinstance(last, Result) and isinstance(last.value, task.answered_by)
    done = [each.done for each in updates if isinstance(each, Progress)]
    assert done == sorted(done) and all(0 <= each <= 1 for each in done)
    assert isinstance(any_engine.answer(task, heard.append), task.answered_by) and heard == updates


@pytest.mark.parametrize(
    ("task", "words"),
    [
        (request("x = tot▮ems\n", length=1), "length of 1"),
        (revision("fill", "«x = 1»"), "write <FILL>"),
        (Scoring(prefix="", suffix="", texts=["~" * 300]), "shorter"),
    ],
    ids=["complete", "revise", "score"],
)
def test_a_refusal_is_one_failure_at_the_end(tiny_engine, task, words):
    *updates, last = tiny_engine.run(task)
    assert isinstance(last, Failure) and words in last.message
    assert all(isinstance(each, Partial | Progress) for each in updates)
    with pytest.raises(MezzoError, match=words):
        tiny_engine.answer(task)


def failing(error):
    def fail(*_):
        raise error

    return fail


@pytest.mark.parametrize("name", TASKS)
def test_running_out_of_memory_is_a_failure_that_the_engine_outlives(
    tiny_engine, monkeypatch, name
):
    with monkeypatch.context() as patch:
        patch.setattr(Model, "predict", failing(torch.OutOfMemoryError("CUDA out of memory.")))
        *updates, last = tiny_engine.run(TASKS[name])
    assert isinstance(last, Failure) and last.message.startswith("out of memory; ")
    assert all(isinstance(each, Partial | Progress) for each in updates)
    assert isinstance(tiny_engine.answer(TASKS[name]), TASKS[name].answered_by)


def test_a_bug_is_raised_and_never_becomes_a_message_that_could_quote_source(
    tiny_engine, monkeypatch
):
    monkeypatch.setattr(Model, "predict", failing(RuntimeError("canary")))
    with pytest.raises(RuntimeError, match="canary"):
        list(tiny_engine.run(TASKS["complete"]))


def test_partial_text_grows_into_the_fill(tiny_engine, monkeypatch):
    vocabulary, fill = tiny_engine.model.vocabulary, "print(first, last)"
    ids, partials = vocabulary.encode(fill), []

    def predict(_, hidden, masks):
        """Be doubtful enough to commit one token in a pass, and least so of the leftmost."""
        logits = torch.zeros(len(masks), len(vocabulary.pieces))
        logits[range(len(masks)), ids[-len(masks) :]] = torch.linspace(5, 4, len(masks))
        return logits.log_softmax(-1)

    monkeypatch.setattr(Model, "predict", predict)
    assert tiny_engine.answer(request("▮", length=len(ids)), partials.append).fill == fill
    expected = [vocabulary.spell(ids[:count]).decode() for count in range(len(ids) + 1)]
    assert [each.text for each in partials] == expected


def test_canvases_are_traced_only_on_request_and_change_nothing(any_engine):
    plain, traced = [], []
    reply = any_engine.answer(request(ADD_ALL), plain.append)
    same = any_engine.answer(request(ADD_ALL, trace=True), traced.append)
    assert same.candidates == reply.candidates
    assert plain == [Partial(each.text) for each in traced]
    assert all(each.canvases for each in traced)
    for passes, each in enumerate(traced):
        steps = [token.step for canvas in each.canvases for token in canvas.tokens if token]
        assert bool(steps) == bool(passes) and all(1 <= step <= passes for step in steps)


@pytest.mark.parametrize("name", TASKS)
def test_no_pass_runs_before_the_first_event_is_asked_for(tiny_engine, largest, name):
    events = tiny_engine.run(TASKS[name])
    assert not largest
    assert list(events) and largest["rows"]


@pytest.mark.parametrize("name", TASKS)
def test_a_stopped_task_ends_inside_its_pass(tiny_engine, monkeypatch, name):
    stop = threading.Event()
    events = tiny_engine.run(TASKS[name], stop)
    stop.set()
    monkeypatch.setattr(Model, "predict", failing(AssertionError("a pass ran to its end")))
    with pytest.raises(CancelledError):
        list(events)


def test_a_request_that_is_stopped_after_its_prefill_commits_nothing(tiny_engine):
    stop = threading.Event()
    events = tiny_engine.run(request("a▮", trace=True), stop)
    assert not any(token for canvas in next(events).canvases for token in canvas.tokens)
    stop.set()
    with pytest.raises(CancelledError):
        next(events)

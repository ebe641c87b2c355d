"""llama.cpp's `/infill` and OpenAI's `/v1/completions`, for clients written for those."""

import json
import time
import uuid
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from aiohttp import web

from diffusion.api import WINDOW_CHARACTERS, Request
from diffusion.errors import MezzoError
from diffusion.project.files import Entry
from diffusion.project.lookup import informed
from diffusion.service.scheduler import Scheduler

MOST_CHUNKS = 64

# Zed and Continue send no `suffix`: they spell both sides into the prompt, in a model's template.
TEMPLATES = [
    ("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"),
    ("<fim_prefix>", "<fim_suffix>", "<fim_middle>"),
]


class Options(msgspec.Struct, kw_only=True):
    """The fields that both protocols have. Unknown ones are ignored, as their servers do."""

    stop: str | list[str] | None = None
    stream: bool | None = None
    temperature: Annotated[float, msgspec.Meta(ge=0, le=10)] | None = None
    seed: int | None = None


class Chunk(msgspec.Struct):
    text: str
    filename: str = "input_extra"


class Infill(Options, kw_only=True):
    input_prefix: str
    input_suffix: str
    prompt: str = ""
    n_predict: int = -1
    input_extra: list[Chunk] | None = None


class Completion(Options, kw_only=True):
    prompt: str | Annotated[list[str], msgspec.Meta(min_length=1, max_length=1)]
    suffix: str | None = None
    max_tokens: Annotated[int, msgspec.Meta(ge=0)] | None = None
    n: Annotated[int, msgspec.Meta(ge=1, le=128)] | None = None
    echo: bool | None = None


class Answer(msgspec.Struct):
    text: str
    tokens: int
    ending: str
    """In llama.cpp's words: "eos", "word" for a stop string, or "limit"."""


def add_routes(router: web.UrlDispatcher, scheduler: Scheduler) -> None:
    async def infill(request: web.Request) -> web.Response:
        body = msgspec.json.decode(await request.read(), type=Infill)
        limit = None if body.n_predict < 0 else body.n_predict
        prefix = body.input_prefix + body.prompt
        chunks = (body.input_extra or [])[-MOST_CHUNKS:]
        [best, *_], read = await _answer(scheduler, body, prefix, body.input_suffix, limit, chunks)
        result = {
            "content": best.text,
            "model": scheduler.spec.model,
            "stop": True,
            "stop_type": best.ending,
            "tokens_predicted": best.tokens,
            "tokens_evaluated": read,
        }
        return _respond(result, body.stream)

    async def completions(request: web.Request) -> web.Response:
        body = msgspec.json.decode(await request.read(), type=Completion)
        prompt = body.prompt if isinstance(body.prompt, str) else body.prompt[0]
        prefix, suffix = _split(prompt) if body.suffix is None else (prompt, body.suffix)
        answers, read = await _answer(scheduler, body, prefix, suffix, body.max_tokens)
        answers = answers[: body.n or 1]
        written = sum(answer.tokens for answer in answers)
        result = {
            "id": f"cmpl-{uuid.uuid4().hex}",
            "object": "text_completion",
            "created": int(time.time()),
            "model": scheduler.spec.model,
            "choices": [
                {
                    "index": index,
                    "text": prompt + answer.text if body.echo else answer.text,
                    "logprobs": None,
                    "finish_reason": "length" if answer.ending == "limit" else "stop",
                }
                for index, answer in enumerate(answers)
            ],
            "usage": {
                "prompt_tokens": read,
                "completion_tokens": written,
                "total_tokens": read + written,
            },
        }
        return _respond(result, body.stream, "data: [DONE]\n\n")

    async def models(_: web.Request) -> web.Response:
        model = {"id": scheduler.spec.model, "object": "model", "created": 0, "owned_by": "mezzo"}
        return web.json_response({"object": "list", "data": [model]})

    router.add_post("/infill", infill)
    router.add_post("/v1/completions", completions)
    router.add_get("/v1/models", models)


async def _answer(
    scheduler: Scheduler,
    options: Options,
    prefix: str,
    suffix: str,
    limit: int | None,
    chunks: Sequence[Chunk] = (),
) -> tuple[Sequence[Answer], int]:
    """Return the fills, best first, cut as the options ask, and the count of tokens read."""
    if limit == 0:
        # llama.vim sends these to warm a cache.
        return [Answer("", 0, "limit")], 0
    request = Request(
        prefix=prefix,
        suffix=suffix,
        temperature=options.temperature or 0.0,
        seed=(options.seed or 0) % 2**63,
    )
    if chunks:
        others = [Entry.of(each.filename[-200:], each.text[:WINDOW_CHARACTERS]) for each in chunks]
        request = informed(request, others, "", prefix, suffix)
    reply = await scheduler.answer(request)
    vocabulary = (await scheduler.ready()).model.vocabulary
    stops = [options.stop] if isinstance(options.stop, str) else options.stop or []
    crlf = "\r\n" in prefix[-WINDOW_CHARACTERS:] + suffix[:WINDOW_CHARACTERS]
    answers = []
    for candidate in reply.candidates:
        text, ending = candidate.text, "limit" if candidate.truncated else "eos"
        if found := [text.index(stop) for stop in stops if stop and stop in text]:
            text, ending = text[: min(found)], "word"
        ids = vocabulary.encode(text)
        if limit is not None and len(ids) > limit:
            ids, ending = ids[:limit], "limit"
            text = vocabulary.spell(ids).decode(errors="ignore")
        answers.append(Answer(text.replace("\n", "\r\n") if crlf else text, len(ids), ending))
    return answers, reply.context_tokens


def _split(prompt: str) -> tuple[str, str]:
    for start, middle, end in TEMPLATES:
        if prompt.startswith(start) and prompt.endswith(end):
            sides = prompt[len(start) : -len(end)].split(middle)
            if len(sides) != 2:
                raise MezzoError(f"the prompt must hold {middle} once; send `suffix` instead")
            return sides[0], sides[1]
    return prompt, ""


def _respond(result: dict[str, Any], stream: bool | None, ending: str = "") -> web.Response:
    """A fill is not written from left to right, so a stream has a single event."""
    # llama.vim ignores a reply that has a space after `"content":`.
    text = json.dumps(result, separators=(",", ":"))
    if not stream:
        return web.json_response(text=text)
    events = f"data: {text}\n\n{ending}"
    return web.Response(text=events, content_type="text/event-stream")

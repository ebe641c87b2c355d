"""Mezzo's own HTTP routes, and the guard in front of every route."""

import hmac
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from diffusion.api import Request, Revision, Scoring, Task
from diffusion.errors import MezzoError, describe, log
from diffusion.events import Event, Failure, Update
from diffusion.service import compatible, registry
from diffusion.service.scheduler import BusyError, Scheduler
from diffusion.service.worker import HungError
from diffusion.text import selection

LARGEST_BODY = 16 * 2**20


def application(scheduler: Scheduler, key: str) -> web.Application:
    async def answer(kind: type[Task[Any]], request: web.Request) -> web.Response:
        return _json(await scheduler.answer(await _read(kind, request)))

    async def events(kind: type[Task[Any]], request: web.Request) -> web.StreamResponse:
        async with aclosing(scheduler.run(await _read(kind, request))) as stream:
            # An engine that is busy says so here, while the status can still be an error's.
            first = await anext(stream)
            return await _send_lines(request, stream, lambda event: event, first)

    async def revise(request: web.Request) -> web.StreamResponse:
        """A valid request always has the status 200, and any error as its last line."""
        async with aclosing(scheduler.run(await _read(Revision, request))) as stream:
            return await _send_lines(request, stream, _bare)

    async def status(request: web.Request) -> web.Response:
        return _json(await scheduler.status(wait="wait" in request.query))

    async def attach(request: web.Request) -> web.StreamResponse:
        """Hold an editor's connection open. A clean end tells a stop from a crash."""
        with scheduler.attached():
            response = web.StreamResponse()
            await response.prepare(request)
            await scheduler.stopping.wait()
            return response

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if "Origin" in request.headers or "Sec-Fetch-Site" in request.headers:
            return _error(403, "browser pages may not use the engine")
        if not _is_authorised(request.headers.get("Authorization", ""), key):
            return _error(401, "the key is missing or wrong; `mezzo key` prints the engine's own")
        too_large = f"a request may hold {LARGEST_BODY >> 20} MB; send the text near the cursor"
        if (request.content_length or 0) > LARGEST_BODY:
            return _error(413, too_large)
        try:
            return await handler(request)
        except web.HTTPException as error:
            return _error(error.status, too_large if error.status == 413 else error.reason)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            return _error(400, f"bad request: {error}")
        except web.RequestPayloadError:
            return _error(400, "bad request: the body is cut short or wrongly encoded")
        except RecursionError:
            return _error(400, "bad request: the JSON is nested too deeply")
        except ConnectionError:
            # Hanging up is how a client cancels, so nobody reads this.
            return _error(400, "the connection was closed")
        except MezzoError as error:
            return _error(503 if isinstance(error, BusyError | HungError) else 422, str(error))
        except Exception as error:
            log(error)
            return _error(500, describe(error))

    app = web.Application(middlewares=[guard], client_max_size=LARGEST_BODY + 1)
    for kind in (Request, Revision, Scoring):
        app.router.add_post(f"/mezzo/{kind.name}/events", partial(events, kind))
    app.router.add_post("/mezzo/infill", partial(answer, Request))
    app.router.add_post("/mezzo/score", partial(answer, Scoring))
    app.router.add_post("/mezzo/revise", revise)
    app.router.add_get("/mezzo/status", status)
    app.router.add_get("/mezzo/attach", attach)
    compatible.add_routes(app.router, scheduler)
    return app


async def _read(kind: type[Task[Any]], request: web.Request) -> Task[Any]:
    task: Task[Any] = msgspec.json.decode(await request.read(), type=kind)
    if isinstance(task, Revision):
        selection.check(task)
    return task


async def _send_lines(
    request: web.Request,
    events: AsyncIterator[Event[Any]],
    spell: Callable[[Event[Any]], object],
    first: Event[Any] | None = None,
) -> web.StreamResponse:
    """Send a line of JSON for each event that says something new."""
    response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
    await response.prepare(request)
    event, sent = first or await _next(events), None
    while True:
        if event != sent:
            await response.write(msgspec.json.encode(spell(sent := event)) + b"\n")
        if not isinstance(event, Update):
            return response
        event = await _next(events)


async def _next(events: AsyncIterator[Event[Any]]) -> Event[Any]:
    """Once a stream has begun, any error has to be its last event."""
    try:
        return await anext(events)
    except Exception as error:
        if not isinstance(error, MezzoError):
            log(error)
        return Failure(describe(error))


def _bare(event: Event[Any]) -> object:
    """Spell an event as its first field alone: a share done, the result, or a message."""
    return msgspec.structs.astuple(event)[0]


def _is_authorised(header: str, first_key: str) -> bool:
    """If the state folder is deleted, old clients have the first key, and new ones make another."""

    def matches(key: str) -> bool:
        given = header.encode(errors="replace")
        return bool(key) and hmac.compare_digest(given, f"Bearer {key}".encode())

    with suppress(MezzoError):
        return matches(first_key) or matches(registry.key())
    return False


def _json(body: Any, status: int = 200) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(body), status=status, content_type="application/json"
    )


def _error(status: int, message: str) -> web.Response:
    """Use the shape that OpenAI's and llama.cpp's clients both read."""
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return _json({"error": {"code": status, "message": message, "type": kind}}, status)

"""Mezzo's own HTTP routes, and the guard in front of every route."""

import hmac
from contextlib import aclosing, suppress
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from diffusion.api import Request, Revised, Revision
from diffusion.errors import MezzoError, describe, log
from diffusion.revision import selection
from diffusion.service import compatible, registry
from diffusion.service.host import BusyError, Host
from diffusion.service.worker import HungError

LARGEST_BODY = 16 * 2**20


def application(host: Host, key: str) -> web.Application:
    async def infill(request: web.Request) -> web.Response:
        return _json(await host.infill(msgspec.json.decode(await request.read(), type=Request)))

    async def revise(request: web.Request) -> web.StreamResponse:
        """Send a JSON line for each step: a share done, and at last the result or a message."""
        revision = msgspec.json.decode(await request.read(), type=Revision)
        selection.check(revision)
        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        await response.prepare(request)
        step: float | Revised | str = 0.0
        async with aclosing(host.revise(revision)) as steps:
            while isinstance(sent := step, int | float):
                try:
                    step = await anext(steps)
                except MezzoError as error:
                    step = str(error)
                except Exception as error:
                    log(error)
                    step = describe(error)
                if step != sent:
                    await response.write(msgspec.json.encode(step) + b"\n")
        return response

    async def status(request: web.Request) -> web.Response:
        return _json(await host.status(wait="wait" in request.query))

    async def attach(request: web.Request) -> web.StreamResponse:
        """Hold an editor's connection open. A clean end tells a stop from a crash."""
        with host.attached():
            response = web.StreamResponse()
            await response.prepare(request)
            await host.stopping.wait()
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
    app.router.add_post("/mezzo/infill", infill)
    app.router.add_post("/mezzo/revise", revise)
    app.router.add_get("/mezzo/status", status)
    app.router.add_get("/mezzo/attach", attach)
    compatible.add_routes(app.router, host)
    return app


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

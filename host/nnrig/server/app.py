"""The ASGI application: lets a request in, reads it, hands it to its operation, and words what goes wrong."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping

from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from nnrig.client.protocol import LEASE, MODEL
from nnrig.errors import InputError, NnrigError, UnsupportedError
from nnrig.server.bodies import Bodies
from nnrig.server.description import OPERATIONS, Operation
from nnrig.server.exchange import Exchange, Service
from nnrig.server.guard import Guard
from nnrig.server.limits import RefusalError
from nnrig.server.query import check_known
from nnrig.server.replies import json_reply

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 429: {"Retry-After": "1"}}


def build_app(service: Service, guard: Guard) -> Starlette:
    bodies = Bodies(service.limits)
    by_path: dict[str, dict[str, Operation]] = {}
    for operation in OPERATIONS:
        by_path.setdefault(operation.path, {})[operation.method] = operation

    async def perform(request: Request, operations: Mapping[str, Operation]) -> Response:
        guard.check(request.headers)
        if not operations:
            raise RefusalError(404, "There is no such route. GET /v1/openapi.json lists them.")
        if not (operation := operations.get("GET" if request.method == "HEAD" else request.method)):
            allowed = ", ".join(operations)
            return json_reply({"error": f"This route takes {allowed}."}, 405, {"Allow": allowed})
        check_known(request.query_params, operation.query)
        model_id = request.headers.get(MODEL, service.served.id if service.served else None)
        async with bodies.holding(request, service.turns.holds(request.headers.get(LEASE, ""))) as body:
            gone = asyncio.create_task(_hanging_up(request))
            try:
                return await operation.handler(Exchange(service, request, body, gone, model_id))
            finally:
                gone.cancel()

    def endpoint(operations: Mapping[str, Operation]) -> Callable[..., Awaitable[Response]]:
        async def respond(request: Request, unrouted: Exception | None = None) -> Response:
            response = await _worded(perform(request, operations))
            response.headers["X-Content-Type-Options"] = "nosniff"  # names in a reply are a stranger's text
            return response

        return respond

    async def wrong_method(request: Request, error: Exception) -> Response:
        return await endpoint(by_path.get(request.scope["path"], {}))(request)

    routes = [Route(path, endpoint(operations), methods=list(operations)) for path, operations in by_path.items()]
    app = Starlette(routes=routes, exception_handlers={404: endpoint({}), 405: wrong_method})
    app.router.redirect_slashes = False
    return app


async def _hanging_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def _worded(performing: Awaitable[Response]) -> Response:
    try:
        return await performing
    except NnrigError as error:
        status, message = _status(error), str(error)
    except ClientDisconnect:
        status, message = 400, "The client has hung up."
    except asyncio.CancelledError:
        status, message = 503, "The server is stopping. Try again when it is back."
    except Exception as error:  # one request's bug must not end in a reply that clients cannot read
        logging.getLogger(__name__).exception("A request failed.")
        status, message = 500, f"nnrig itself failed: {error!r}. Please report this."
    return json_reply({"error": message}, status, _HEADERS.get(status))


def _status(error: NnrigError) -> int:
    if isinstance(error, RefusalError):
        return error.status
    return 400 if isinstance(error, InputError) else 422 if isinstance(error, UnsupportedError) else 502

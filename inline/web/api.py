"""Turns a plain function into a route: its first parameter's type checks the request, and its result is the reply."""

from collections.abc import Callable
from typing import Any, get_type_hints

import msgspec
import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from inline.errors import InputError

REFUSALS = (InputError, OSError, msgspec.DecodeError, RecursionError, UnicodeError)


def json_response(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def refusal(status: int, cause: str) -> Response:
    return json_response({"error": cause.encode(errors="replace").decode()}, status)


def refused(_: Request, error: Exception) -> Response:
    return refusal(400, str(error))


def looking(path: str, function: Callable[..., Any]) -> Route:
    """A GET, with its arguments in the query."""
    return _route("GET", path, function)


def changing(path: str, function: Callable[..., Any]) -> Route:
    """A POST of JSON. A parameter named `by` is told who asks."""
    return _route("POST", path, function)


def _route(method: str, path: str, function: Callable[..., Any]) -> Route:
    hints = get_type_hints(function, include_extras=True)
    kind = next((hint for name, hint in hints.items() if name not in ("by", "return")), None)

    async def endpoint(request: Request) -> Response:
        arguments = []
        if kind and method == "GET":
            arguments.append(msgspec.convert(dict(request.query_params), kind, strict=False))
        elif kind:
            arguments.append(msgspec.json.decode(await request.body(), type=kind))
        if "by" in hints:
            arguments.append(request.state.by)
        result = await run_in_threadpool(function, *arguments)
        if isinstance(result, np.ndarray):
            return Response(result.tobytes(), media_type="application/octet-stream")
        return result if isinstance(result, Response) else json_response(result)

    return Route(f"/api/{path}", endpoint, methods=[method])

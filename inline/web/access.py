"""Who may look and who may change. Every request passes the guard, and only a GET counts as looking."""

import asyncio
import hashlib
import time
from collections import deque
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inline.errors import InputError
from inline.web.api import json_response, refusal
from inline.web.passwords import LASTS_S, LONGEST, Passwords, Right

LARGEST_BODY_BYTES = 1 << 20
MOST_WRONG, MOST_WRONG_IN_ALL, WRONG_WINDOW_S = 5, 100, 60.0
SESSION = "/api/session"
HEADERS = {
    "content-security-policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


class Visitor(NamedTuple):
    right: Right | None
    name: str


class SignIn(msgspec.Struct):
    password: Annotated[str, msgspec.Meta(max_length=LONGEST)] | None = None  # without one, it signs out
    name: Annotated[str, msgspec.Meta(max_length=60)] = ""


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


class Access:
    def __init__(self, line_path: Path, on_loopback: bool):
        if not on_loopback and not Passwords.load(line_path).hashes:
            raise InputError(
                "pages that other machines can reach need a password. Set one with "
                "`inline web LINE --set-password look`, and another with `--set-password change`."
            )
        self._line_path, self._on_loopback = line_path, on_loopback
        self._cookie = "inline-" + hashlib.sha256(bytes(line_path)).hexdigest()[:8]  # lines may share a host
        self._wrong: deque[tuple[float, str]] = deque()
        self._one_guess_at_a_time = asyncio.Lock()
        self.routes = [Route(SESSION, self._session), Route(SESSION, self._sign_in, methods=["POST"])]

    def admit(self, request: Request) -> Response | None:
        """Gives the refusal, if there is one, and notes the visitor on the request."""
        passwords, address = Passwords.load(self._line_path), request.client.host if request.client else ""
        if passwords.hashes or not self._on_loopback:
            right, name = passwords.holder_of(request.cookies.get(self._cookie, "")) or (None, "")
        elif is_loopback(_host_name(request)):
            right, name = Right.CHANGE, ""
        else:  # another site's name, made to point at this machine
            return refusal(403, "Without a password, these pages answer only to the names localhost and 127.0.0.1.")
        request.state.visitor, request.state.locked = Visitor(right, name), bool(passwords.hashes)
        request.state.by = f"{name or 'someone'} on the web page, from {address}"

        path, looking = request.scope["path"], request.method in ("GET", "HEAD")
        if looking and not path.startswith("/api/"):
            return None  # the pages themselves hold nothing of the line
        if _from_another_site(request):
            return refusal(403, "Other sites' pages may not use this line.")
        if not looking and (refused := _refuse_body(request)):
            return refused
        if path == SESSION:
            return None
        if right is None:
            return refusal(401, "Sign in to see this line.")
        if not looking and right != Right.CHANGE:
            return refusal(401, "This needs the password that allows changes.")
        return None

    async def _session(self, request: Request) -> Response:
        return json_response({"locked": request.state.locked, **request.state.visitor._asdict()})

    async def _sign_in(self, request: Request) -> Response:
        given, response = msgspec.json.decode(await request.body(), type=SignIn), json_response({})
        if given.password is None:
            response.delete_cookie(self._cookie)
            return response
        passwords, address = Passwords.load(self._line_path), request.client.host if request.client else ""
        async with self._one_guess_at_a_time:
            while self._wrong and self._wrong[0][0] < time.monotonic() - WRONG_WINDOW_S:
                self._wrong.popleft()
            if sum(one == address for _, one in self._wrong) >= MOST_WRONG or len(self._wrong) >= MOST_WRONG_IN_ALL:
                return refusal(429, "Too many wrong passwords. Wait a minute.")
            if not (right := await run_in_threadpool(passwords.right_of, given.password)):
                self._wrong.append((time.monotonic(), address))
                return refusal(403, "That is not the password.")
        ticket, secure = passwords.ticket(right, given.name), request.url.scheme == "https"
        response.set_cookie(self._cookie, ticket, LASTS_S[Right.LOOK], secure=secure, httponly=True, samesite="strict")
        return response


def _host_name(request: Request) -> str | None:
    try:
        return urlsplit("//" + request.headers.get("host", "")).hostname
    except ValueError:
        return None


def _from_another_site(request: Request) -> bool:
    origin = request.headers.get("origin")
    if origin is not None and origin.partition("://")[2] != request.headers.get("host"):
        return True
    return request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none")


def _refuse_body(request: Request) -> Response | None:
    """A browser asks before it sends JSON to another site, and is never told yes."""
    headers = request.headers
    if headers.get("content-type", "").partition(";")[0] != "application/json":
        return refusal(415, "A request must be application/json.")
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > LARGEST_BODY_BYTES:
        return refusal(413, f"A request must state its length, of {LARGEST_BODY_BYTES:,} bytes at most.")
    return None


class Guard:
    def __init__(self, app: ASGIApp, access: Access):
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            refused = self._access.admit(Request(scope))
        except (InputError, OSError) as error:
            refused = refusal(503, str(error))
        await (refused or self._app)(scope, receive, send_with_headers)

"""Puts the pages together, and serves them at a priority below the line's."""

import os
import socket
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import uvicorn
from starlette.applications import Starlette
from starlette.responses import FileResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from threadpoolctl import threadpool_limits

from inline.errors import InputError
from inline.settings.line import LineFile
from inline.web.access import Access, Guard, is_loopback
from inline.web.api import REFUSALS, refused
from inline.web.folder import LineFolder
from inline.web.operating.panel import Panel
from inline.web.operating.watcher import Watcher
from inline.web.revisions import Revisions
from inline.web.teaching.studio import Studio

STATIC = Path(__file__).with_name("static")
PAGES = {"/": "operator.html", "/teach": "teach.html"}
NICENESS = 5
MOST_CONNECTIONS = 200


class Address(NamedTuple):
    host: str
    port: int  # 0 for any that is free
    certificate: Path | None = None
    key: Path | None = None


def serve(file: LineFile, address: Address, announce: Callable[[str], None]) -> None:
    """Until SIGTERM or Ctrl-C. `announce` is given the pages' address."""
    access = Access(file.path, is_loopback(address.host))
    folder = LineFolder(file)
    watcher = Watcher(folder)
    revisions = Revisions(folder, watcher)
    studio = Studio(folder, revisions)
    routes = [
        *access.routes,
        *Panel(folder, watcher, revisions).routes,
        *studio.routes,
        *(Route(path, FileResponse(STATIC / page)) for path, page in PAGES.items()),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(REFUSALS, refused))
    config = uvicorn.Config(
        Guard(app, access),
        lifespan="off",
        ws="none",
        log_level="warning",
        server_header=False,
        limit_concurrency=MOST_CONNECTIONS,
        timeout_graceful_shutdown=1,
        ssl_certfile=address.certificate,
        ssl_keyfile=address.key,
    )
    try:
        config.load()
    except OSError as error:
        raise InputError(
            f"{address.certificate} and its key cannot be used; both must be PEM files: {error}"
        ) from error
    _give_way()
    with _listen(address) as listener, watcher.listening(), threadpool_limits(1):
        host = f"[{address.host}]" if ":" in address.host else address.host
        announce(f"{'https' if address.certificate else 'http'}://{host}:{listener.getsockname()[1]}/")
        try:
            uvicorn.Server(config).run([listener])
        finally:
            studio.jobs.stop()


def _give_way() -> None:
    """A batch process never takes a core from another on waking. Threads that start later inherit this."""
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    os.nice(max(NICENESS - os.nice(0), 0))


def _listen(address: Address) -> socket.socket:
    try:
        listener = socket.create_server(address[:2], family=socket.AF_INET6 if ":" in address.host else socket.AF_INET)
    except OSError as error:
        place = f"{address.host} port {address.port}"
        raise InputError(f"cannot listen on {place}: {error.strerror}. --host and --port choose another") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

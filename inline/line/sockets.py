"""Where a line's sockets are. Those of the outside are files in its state folder, which says who may use them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import zmq

Socket = TypeVar("Socket", bound=zmq.Socket[Any])
CONTROL, TELEMETRY = "control", "telemetry"


@contextmanager
def address_in(folder: Path, name: str) -> Iterator[str]:
    """Good for as long as the block lasts. A socket's path has only 107 bytes, so it goes by the open folder."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"ipc:///proc/self/fd/{descriptor}/{name}"
    finally:
        os.close(descriptor)


def inner_address(run: str, name: str) -> str:
    """Between a line's own processes: in no file system, so that nothing is left behind."""
    return f"ipc://@inline-{run}-{name}"


def bind_inner(socket: Socket, run: str, name: str) -> Socket:
    socket.setsockopt(zmq.IPC_FILTER_UID, os.getuid())
    socket.bind(inner_address(run, name))
    return socket

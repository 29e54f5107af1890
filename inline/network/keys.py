"""Control over the network is encrypted with CURVE. Both ends hold the same secret key, and accept only that."""

import os
from pathlib import Path
from typing import Any

import msgspec
import zmq

from inline.errors import InputError
from inline.files.text import read_text
from inline.files.writing import replacing
from inline.line.control import Request, result_of

FILE = "control.key"
CONNECT_MS = 3000


def read_key(path: Path) -> tuple[bytes, bytes]:
    """The public and the secret half."""
    secret = read_text(path).strip().encode()
    try:
        if len(secret) == 40:
            return zmq.curve_public(secret), secret
    except zmq.ZMQError:
        pass
    raise InputError(f"{path} is not a key: it should hold the 40 characters of the line's {FILE}")


def line_key(state_folder: Path) -> tuple[bytes, bytes]:
    """Made at first use, for the daemon's user alone to read."""
    if not (path := state_folder / FILE).exists():
        with replacing(path) as draft, os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(zmq.curve_keypair()[1] + b"\n")
    return read_key(path)


def ask_remotely(place: str, key: Path, request: Request, within_s: float = 10.0) -> Any:
    host, _, port = place.rpartition(":")
    if not (host and port.isdecimal()):
        raise InputError(f"with --key, the line is HOST:PORT, not {place!r}")
    public, secret = read_key(key)
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.linger, socket.immediate = 0, 1
        socket.curve_serverkey, socket.curve_publickey, socket.curve_secretkey = public, public, secret
        try:
            socket.connect(f"tcp://{host}:{port}")
        except zmq.ZMQError as error:
            raise InputError(f"{place}: {error.strerror}") from error
        if not socket.poll(CONNECT_MS, zmq.POLLOUT):
            raise InputError(f"no line at {place} accepts this key. Is it running, and is that its control_port?")
        socket.send(msgspec.json.encode(request))
        if not socket.poll(round(within_s * 1000)):
            raise InputError(f"{place} did not answer")
        return result_of(socket.recv())

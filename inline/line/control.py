"""What can be asked of a running line, and how to ask. A request and its reply are each one JSON object."""

import fcntl
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import zmq
from msgspec import Meta

from inline.errors import InputError
from inline.line.sockets import CONTROL, address_in
from inline.settings.places import state_folder

LARGEST_REQUEST_BYTES = 64 * 1024
LARGEST_FRAME_BYTES = 1 << 20  # whoever sends more is cut off unheard
LONGEST_RECORDING_S = 3600
LOCK = "lock"
Text = Annotated[str, Meta(max_length=4096)]
Name = Annotated[str, Meta(max_length=200)]


class Request(msgspec.Struct, tag_field="action", kw_only=True, forbid_unknown_fields=True):
    by: Name = ""  # who asks; the records put the user that the socket vouches for beside it


class GetStatus(Request, tag="status"):
    pass


class StartSorting(Request, tag="start"):
    pass


class StopSorting(Request, tag="stop"):
    pass


class Clean(Request, tag="clean"):
    pass


class Acknowledge(Request, tag="ack"):
    pass


class UseRecipe(Request, tag="recipe"):
    path: Text | None = None  # from the line's folder; without one, the recipe in use is read again


class TakeReference(Request, tag="reference"):
    kind: Literal["dark", "white", "belt"]
    camera: Text | None = None  # without one, each in turn


class FireValves(Request, tag="fire"):
    valve: Annotated[int, Meta(ge=0, le=255)] | None = None  # without one, each of the outlet's in turn
    outlet: Text | None = None
    on_ms: Annotated[float, Meta(gt=0, le=60_000)] | None = None


class MarkSheet(Request, tag="mark"):
    outlet: Text | None = None
    seconds: Annotated[float, Meta(ge=1, le=60)] = 6.0


class OpenLot(Request, tag="lot"):
    name: Name | None = None  # without one, the open lot is closed
    product: Name | None = None  # without one, the recipe's name


class RecordLines(Request, tag="record"):
    seconds: Annotated[float, Meta(gt=0, le=LONGEST_RECORDING_S)] | None = None  # the reply comes when it is complete
    ejections: Annotated[int, Meta(ge=0, le=1000)] | None = None  # one recording around each; 0 calls that off

    def __post_init__(self) -> None:
        if (self.seconds is None) == (self.ejections is None):
            raise ValueError("give either seconds or ejections")


Orders = StartSorting | StopSorting | Clean | Acknowledge | UseRecipe | TakeReference | FireValves | MarkSheet
AnyRequest = GetStatus | Orders | OpenLot | RecordLines


class Reply(msgspec.Struct, omit_defaults=True):
    ok: bool
    result: Any = None
    error: str | None = None


def decode_request(content: bytes) -> AnyRequest:
    if len(content) > LARGEST_REQUEST_BYTES:
        raise InputError(f"a request may have {LARGEST_REQUEST_BYTES:,} bytes at most")
    try:
        request: AnyRequest = msgspec.json.decode(content, type=AnyRequest)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise InputError(f"that is not a request: {str(error)[:200]}") from error
    return request


def is_running(line_path: Path) -> bool:
    try:
        with (state_folder(line_path) / LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def ask(line_path: Path, request: Request, within_s: float = 10.0) -> Any:
    if not is_running(line_path):
        raise InputError(f"{line_path} is not running. `inline run` starts it.")
    folder = state_folder(line_path)
    with zmq.Context() as context, context.socket(zmq.REQ) as socket, address_in(folder, CONTROL) as address:
        socket.linger, socket.reconnect_ivl = 0, 20
        socket.connect(address)
        socket.send(msgspec.json.encode(request))
        for _ in range(round(within_s * 4)):
            if socket.poll(250) or not is_running(line_path):
                break
        if not socket.poll(0):
            raise InputError(f"{line_path} did not answer. Has it stopped, or may this user not write to {folder}?")
        return result_of(socket.recv())


def result_of(content: bytes) -> Any:
    reply = msgspec.json.decode(content, type=Reply)
    if not reply.ok:
        raise InputError(reply.error)
    return reply.result

"""The sockets between stages. A sender never waits: what cannot be sent is dropped, and the receiver sees the hole."""

from collections.abc import Iterator
from typing import Any

import msgspec
import zmq

from inline.line.sockets import bind_inner, inner_address
from inline.records.orders import Overheard
from inline.stages.messages import Message
from inline.stages.table import Post

MOST_WAITING, MOST_FOR_A_READER = 4096, 32  # messages at each end. A reader's are large, and come twenty a second
MOST_AT_ONCE = 256
_NOBLOCK, _EVENTS, _POLLIN = int(zmq.NOBLOCK), int(zmq.EVENTS), int(zmq.POLLIN)


class Envelope(msgspec.Struct, array_like=True, gc=False):
    sender: str
    restarts: int
    sequence: int
    message: Message | Overheard


def _most_waiting(receiver: Post) -> int:
    return MOST_WAITING if receiver.kind.vital else MOST_FOR_A_READER


class Outbox:
    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], run: str, sender: str, restarts: int, receiver: Post):
        self._socket = context.socket(zmq.PUSH)
        self._socket.immediate, self._socket.sndhwm, self._socket.reconnect_ivl = 1, _most_waiting(receiver), 10
        self._socket.connect(inner_address(run, receiver.name))
        self._sender, self._restarts, self._sequence = sender, restarts, 0
        self._encode = msgspec.msgpack.Encoder().encode

    def is_connected(self) -> bool:
        return bool(self._socket.poll(0, zmq.POLLOUT))

    def send(self, message: Message | Overheard) -> None:
        self._sequence += 1
        try:  # noqa: SIM105 (a context manager would cost as much as the send)
            self._socket.send(self._encode(Envelope(self._sender, self._restarts, self._sequence, message)), _NOBLOCK)
        except zmq.Again:
            pass


class Inbox:
    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], run: str, post: Post):
        self.socket = context.socket(zmq.PULL)
        self.socket.rcvhwm = _most_waiting(post)
        bind_inner(self.socket, run, post.name)
        self._decode = msgspec.msgpack.Decoder(Envelope).decode
        self._last: dict[str, tuple[int, int]] = {}

    def batches(self) -> Iterator[tuple[bool, list[Any]]]:
        """What is waiting, cut at each hole: whether one comes first, and the messages. Call it when readable."""
        after_hole, batch = False, list[Any]()
        for _ in range(MOST_AT_ONCE):
            envelope = self._decode(self.socket.recv(_NOBLOCK))
            expected = self._last.get(envelope.sender, (envelope.restarts, 0))
            self._last[envelope.sender] = envelope.restarts, envelope.sequence
            if expected != (envelope.restarts, envelope.sequence - 1):
                if batch:
                    yield after_hole, batch
                after_hole, batch = True, []
            batch.append(envelope.message)
            if not int(self.socket.get(_EVENTS)) & _POLLIN:
                break
        yield after_hole, batch

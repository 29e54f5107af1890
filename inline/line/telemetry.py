"""The topics that a line publishes, and the two ends of the socket. docs/telemetry.md is checked against the table."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import zmq

from inline.line.sockets import TELEMETRY, address_in

VERSION = 1
MOST_WAITING = 20_000  # for each subscriber; one that falls further behind misses messages, and sees that it has

TOPICS = {
    "status": "State, faults, counters, stage health and latency. Twice a second, and at each change of state.",
    "verdict": "A piece has ended: what it is, where it goes, why, and which settings said so.",
    "shot": "A shot is over: its pulses, and whether they were fired.",
    "escape": "A piece or a gap that should have been blown out was not.",
    "gap": "A stretch of belt that a camera did not see, and what was done about it.",
    "ready": "The ready output has changed.",
    "fault": "A fault or an alarm has come or gone.",
    "change": "Someone has asked something of the line, and what came of it.",
    "simulation": "Only on a simulated line: where the air really went.",
}


class Message(msgspec.Struct):
    version: int
    run: str  # changes when the daemon restarts
    sequence: int  # rises by one within a topic and a run
    time: float  # UTC seconds since 1970
    data: Any


class Publisher:
    def __init__(self, socket: zmq.Socket[bytes], run: str):
        self._socket, self._run = socket, run
        self._sequences: Counter[str] = Counter()
        self._encode = msgspec.json.Encoder().encode

    def publish(self, topic: str, data: object, at: float | None = None) -> None:
        self._sequences[topic] += 1
        message = Message(VERSION, self._run, self._sequences[topic], at or time.time(), data)
        self._socket.send_multipart([topic.encode(), self._encode(message)])


class Subscription:
    def __init__(self, socket: zmq.Socket[bytes]):
        self.socket = socket
        self._decode = msgspec.json.Decoder(Message).decode

    def take(self, wait_s: float = 0.0) -> Iterator[tuple[str, Message]]:
        """Waits for a first message, then gives all that are there."""
        wait_ms = round(wait_s * 1000)
        while self.socket.poll(wait_ms):
            topic, content = self.socket.recv_multipart()
            wait_ms = 0
            yield topic.decode(), self._decode(content)


@contextmanager
def subscribe(state_folder: Path, *topics: str) -> Iterator[Subscription]:
    """To the topics named, or to all. It may come before the daemon does, and outlives its restarts."""
    with zmq.Context() as context, context.socket(zmq.SUB) as socket, address_in(state_folder, TELEMETRY) as address:
        socket.linger, socket.rcvhwm, socket.reconnect_ivl = 0, MOST_WAITING, 20
        for topic in topics or ("",):
            socket.subscribe(topic)
        socket.connect(address)
        yield Subscription(socket)

"""The cable to a simulated controller: the wire's pace, USB's delay, noise, and a plug that can be pulled."""

import random
from collections import deque
from math import inf
from typing import Protocol

from drivers.errors import DeviceError
from drivers.valves.wire import BITS_PER_BYTE


class Controller(Protocol):
    paces_input: bool  # it takes a frame as the first byte starts, and not once the last has arrived
    sent: deque[tuple[float, bytes]]  # each frame, and when its first byte left

    def advance(self, until_s: float) -> None: ...

    def receive(self, data: bytes) -> None: ...


class _Direction:
    def __init__(self) -> None:
        self.frames: deque[tuple[float, bytes]] = deque()  # each with its arrival
        self.usb_free_s = self.wire_free_s = -inf


class Cable:
    """As a `Port`, it runs its controller in virtual time. Each write is one frame, to be delayed or corrupted."""

    name = "the simulated cable"

    def __init__(
        self,
        controller: Controller,
        *,
        baud: int = 500_000,
        usb_delay_ms: tuple[float, float] = (0.5, 1.5),
        corrupted_share: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.controller = controller
        self.usb_delay_ms = usb_delay_ms  # drawn afresh for each frame, each way; frames never overtake
        self.corrupted_share = corrupted_share
        self.plugged = True
        self._byte_s = BITS_PER_BYTE / baud
        self._random = random.Random(seed)
        self._down, self._up = _Direction(), _Direction()

    def advance(self, until_s: float) -> None:
        """Runs the controller, whether or not the host is listening."""
        controller, down, up = self.controller, self._down, self._up
        while down.frames and down.frames[0][0] <= until_s:
            arrival_s, frame = down.frames.popleft()
            controller.advance(arrival_s)
            if self.plugged:
                controller.receive(frame)
        controller.advance(until_s)
        while controller.sent:
            sent_s, frame = controller.sent.popleft()
            up.wire_free_s = max(up.wire_free_s, sent_s) + len(frame) * self._byte_s
            up.usb_free_s = max(up.usb_free_s, up.wire_free_s + self._usb_delay_s())
            if self.plugged:
                up.frames.append((up.usb_free_s, self._with_noise(frame)))

    def next_arrival_s(self) -> float:
        """When a frame that is on its way next reaches either end."""
        return min(way.frames[0][0] if way.frames else inf for way in (self._down, self._up))

    def open(self, now_s: float) -> None:
        self.read(now_s)

    def fileno(self) -> None:
        return None

    def read(self, now_s: float) -> tuple[bytes, float]:
        self.advance(now_s)
        if not self.plugged:
            self._up.frames.clear()
            raise DeviceError("the valve controller's cable is unplugged")
        data, frames = b"", self._up.frames
        while frames and frames[0][0] <= now_s:
            data += frames.popleft()[1]
        return data, now_s

    def write(self, data: bytes, now_s: float) -> None:
        down = self._down
        down.usb_free_s = max(down.usb_free_s, now_s + self._usb_delay_s())
        first_byte_s = max(down.wire_free_s, down.usb_free_s)
        down.wire_free_s = first_byte_s + len(data) * self._byte_s
        down.frames.append((first_byte_s if self.controller.paces_input else down.wire_free_s, self._with_noise(data)))

    def close(self) -> None:
        pass

    def _usb_delay_s(self) -> float:
        return self._random.uniform(*self.usb_delay_ms) / 1000

    def _with_noise(self, frame: bytes) -> bytes:
        if self._random.random() >= self.corrupted_share:
            return frame
        at = self._random.randrange(len(frame))
        changed, added = bytes([frame[at] ^ self._random.randrange(1, 256)]), self._random.randbytes(2)
        dropped = b"" if 0 < at < len(frame) - 1 else changed  # a frame survives the loss of a delimiter
        return frame[:at] + self._random.choice([changed, dropped, added]) + frame[at + 1 :]

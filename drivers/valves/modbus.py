"""A Modbus client that never waits: one request at a time, over RTU or TCP. pymodbus's own clients block."""

import struct
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from pymodbus.framer.base import FramerRTU

from drivers.errors import DeviceError
from drivers.valves.ports import Port

MOST_COILS, MOST_REGISTERS = 1968, 123  # in one write
_READ_INPUTS, _READ_REGISTERS, _WRITE_REGISTER, _WRITE_COILS, _WRITE_REGISTERS = 2, 3, 6, 15, 16
_REFUSED = 0x80
_REFUSALS = {1: "it lacks that function", 2: "it has no such address", 3: "it does not take that value"}
_LONGEST_FRAME = 260


class Request(NamedTuple):
    what: str  # for an operator
    message: bytes
    reply_start: bytes  # what a good reply begins with
    data_bytes: int = 0  # and how much follows that


def read_inputs(address: int, count: int) -> Request:
    size = (count + 7) // 8
    message = struct.pack(">BHH", _READ_INPUTS, address, count)
    return Request(f"read discrete input {address}", message, bytes([_READ_INPUTS, size]), size)


def read_register(address: int) -> Request:
    message = struct.pack(">BHH", _READ_REGISTERS, address, 1)
    return Request(f"read register {address}", message, bytes([_READ_REGISTERS, 2]), 2)


def write_register(address: int, value: int) -> Request:
    message = struct.pack(">BHH", _WRITE_REGISTER, address, value)
    return Request(f"write register {address}", message, message)


def write_coils(address: int, values: Sequence[int]) -> Request:
    start = struct.pack(">BHH", _WRITE_COILS, address, len(values))
    bits = sum(bool(value) << at for at, value in enumerate(values)).to_bytes((len(values) + 7) // 8, "little")
    return Request(f"write {len(values)} coils from {address}", start + bytes([len(bits)]) + bits, start)


def write_registers(address: int, values: Sequence[int]) -> Request:
    start = struct.pack(">BHH", _WRITE_REGISTERS, address, len(values))
    words = struct.pack(f">B{len(values)}H", 2 * len(values), *values)
    return Request(f"write {len(values)} registers from {address}", start + words, start)


class Client:
    """`baud` is None for TCP."""

    def __init__(self, port: Port, unit: int, baud: int | None) -> None:
        self.port = port
        self.free_s = -inf  # RTU needs a silence between frames
        self._unit = unit
        self._silence_s = max(3.5 * 11 / baud, 0.00175) if baud else 0.0
        self._rtu = baud is not None
        self._transaction = 0
        self._received = b""

    def send(self, request: Request, now_s: float) -> None:
        self._transaction = self._transaction + 1 & 0xFFFF
        self._received = b""
        self.port.write(self._frame(request.message), now_s)

    def receive(self, request: Request | None, now_s: float) -> bytes | None:
        """The data of the reply to that request, once it is whole and sound. Anything else is passed over."""
        data, _ = self.port.read(now_s)
        if not data:
            return None
        self.free_s = now_s + self._silence_s
        self._received = (self._received + data)[-2 * _LONGEST_FRAME :]
        if request is None:
            return None
        if refusal := self._find(bytes([request.message[0] | _REFUSED]), 1):
            cause = _REFUSALS.get(refusal[0], f"exception {refusal[0]}")
            raise DeviceError(f"the Modbus device at {self.port.name} refused to {request.what}: {cause}")
        return self._find(request.reply_start, request.data_bytes)

    def _find(self, start: bytes, data_bytes: int) -> bytes | None:
        at = -1
        while (at := self._received.find(start, at + 1)) >= 0:
            data = self._received[at + len(start) :][:data_bytes]
            if len(data) == data_bytes and self._frame(start + data) in self._received:
                return data
        return None

    def _frame(self, message: bytes) -> bytes:
        addressed = bytes([self._unit]) + message
        if self._rtu:
            return addressed + FramerRTU.compute_CRC(addressed).to_bytes(2, "big")
        return struct.pack(">HHH", self._transaction, 0, len(addressed)) + addressed

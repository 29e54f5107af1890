"""A Modbus TCP server for the plant's PLC. docs/telemetry.md is checked against the table.

It reads the frames itself, since what it may do depends on the address that they come from.
"""

import asyncio
import struct
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from inline.errors import InputError
from inline.files.writing import replacing
from inline.line.control import Request, UseRecipe
from inline.settings.operation import ModbusMap
from inline.stages.faults import Fault

Status = dict[str, Any]
MAP_VERSION = 1
STATES = ("starting", "standby", "sorting", "cleaning", "fault", "stopping")
IDLE, BUSY, DONE, REFUSED = range(4)  # of the last choice of recipe
CHOICE = 100
READS, WRITE_ONE, WRITE_SEVERAL = (3, 4), 6, 16
BAD_FUNCTION, BAD_ADDRESS, BAD_VALUE, FAILURE, SERVER_BUSY = 1, 2, 3, 4, 6
MOST_CLIENTS, MOST_READ, LONGEST_FRAME, SILENT_S = 16, 125, 254, 60
_HEADER = struct.Struct(">HHHB")  # transaction, protocol, length, unit


class Register(NamedTuple):
    words: int  # the high one first
    meaning: str
    read: Callable[[Status], float]


def _first_code(kind: str) -> Callable[[Status], int]:
    return lambda now: now[kind][0]["code"] if now[kind] else 0


def _counter(meaning: str, name: str) -> Register:
    return Register(2, meaning, lambda now: now["counters"].get(name, 0))


REGISTERS = {
    0: Register(1, "This map's version: 1.", lambda _: MAP_VERSION),
    1: Register(1, "Seconds since the daemon started, as a heartbeat.", lambda now: now["uptime_s"]),
    2: Register(
        1,
        f"State: {', '.join(f'{n} {state}' for n, state in enumerate(STATES))}.",
        lambda now: STATES.index(now["state"]),
    ),
    3: Register(1, "1 while the ready output is high.", lambda now: now["ready"]),
    4: Register(1, "The lowest code of the faults that stand, or 0.", _first_code("faults")),
    5: Register(1, "The lowest code of the alarms that stand, or 0.", _first_code("alarms")),
    6: Register(
        1,
        "1 while a refused recipe or model is unacknowledged, whoever sent it.",
        lambda now: any(alarm["code"] == Fault.CHANGE_REFUSED.code for alarm in now["alarms"]),
    ),
    7: Register(1, "The number of the recipe in use, or 0 if it is not listed.", lambda now: now["recipe_number"]),
    8: Register(1, "The last choice: 0 none, 1 being prepared, 2 in use, 3 refused.", lambda now: now["outcome"]),
    10: _counter("Lines.", "lines"),
    12: _counter("Lines lost.", "lines_lost"),
    14: _counter("Pieces.", "pieces"),
    16: _counter("Pieces that were to be ejected.", "ejected"),
    18: _counter("Shots fired.", "shots"),
    20: _counter("Shots not fired.", "escaped"),
    CHOICE: Register(1, "Write a recipe's number here to choose it.", lambda now: now["choice"]),
}


class _RefusalError(Exception):
    """With Modbus's code for it."""


class ModbusServer:
    def __init__(
        self,
        settings: ModbusMap,
        folder: Path,
        kept: Path,
        status: Callable[[], Status | None],
        ask: Callable[[Request], Awaitable[bool]],
    ):
        """`ask` returns whether the line did it. The PLC's number is `kept`, so that a restart makes it no news."""
        self._settings, self._folder, self._status, self._ask = settings, folder, status, ask
        self._kept, self._outcome, self._clients = kept, IDLE, 0
        self._choice = int(kept.read_text()) if kept.exists() else 0
        self._changing: asyncio.Task[None] | None = None

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients += 1
        with closing(writer), suppress(OSError, EOFError):
            while self._clients <= MOST_CLIENTS:
                async with asyncio.timeout(SILENT_S):
                    transaction, protocol, length, unit = _HEADER.unpack(await reader.readexactly(_HEADER.size))
                    if protocol or not 2 <= length <= LONGEST_FRAME:
                        break
                    answer = self.answer(await reader.readexactly(length - 1), writer.get_extra_info("peername")[0])
                    writer.write(_HEADER.pack(transaction, 0, len(answer) + 1, unit) + answer)
                    await writer.drain()
                await asyncio.sleep(0)
        self._clients -= 1

    def answer(self, request: bytes, peer: str) -> bytes:
        function = request[0]
        try:
            if function in READS:
                return bytes([function]) + self._read(*struct.unpack(">HH", request[1:]))
            if function not in (WRITE_ONE, WRITE_SEVERAL) or peer not in map(str, self._settings.writers):
                raise _RefusalError(BAD_FUNCTION)
            if function == WRITE_SEVERAL and request[3:6] != b"\0\1\2":
                raise _RefusalError(BAD_ADDRESS)
            self._write(peer, *struct.unpack(">HH" if function == WRITE_ONE else ">H3xH", request[1:]))
            return request[:5]
        except struct.error:
            return bytes([function | 0x80, BAD_VALUE])
        except _RefusalError as refusal:
            return bytes([function | 0x80, *refusal.args])

    def _now(self) -> Status:
        if not (now := self._status()) or now["state"] not in STATES:
            raise _RefusalError(FAILURE)
        in_use = (self._folder / now["recipe"].get("path", "")).resolve()
        number = next((n for n, path in enumerate(self._settings.recipes, 1) if path.resolve() == in_use), 0)
        return now | {"recipe_number": number, "outcome": self._outcome, "choice": self._choice}

    def _read(self, first: int, count: int) -> bytes:
        if not 1 <= count <= MOST_READ:
            raise _RefusalError(BAD_VALUE)
        if first + count > CHOICE + 1:
            raise _RefusalError(BAD_ADDRESS)
        now, table = self._now(), bytearray(2 * (CHOICE + 1))
        for address, (words, _, read) in REGISTERS.items():
            table[2 * address : 2 * (address + words)] = (int(read(now)) % 65_536**words).to_bytes(2 * words)
        return bytes([2 * count]) + table[2 * first : 2 * (first + count)]

    def _write(self, peer: str, address: int, number: int) -> None:
        """A PLC writes its outputs again and again, so only a change of the number is a choice. 0 is none."""
        if address != CHOICE:
            raise _RefusalError(BAD_ADDRESS)
        if number > len(self._settings.recipes):
            raise _RefusalError(BAD_VALUE)
        if number == self._choice:
            return
        if self._outcome == BUSY:
            raise _RefusalError(SERVER_BUSY)
        self._choice = number
        with suppress(InputError, OSError), replacing(self._kept) as draft:
            draft.write_text(str(number))
        if number:
            self._outcome = BUSY
            request = UseRecipe(path=str(self._settings.recipes[number - 1]), by=f"Modbus from {peer}")
            self._changing = asyncio.create_task(self._change(request))

    async def _change(self, request: Request) -> None:
        self._outcome = DONE if await self._ask(request) else REFUSED

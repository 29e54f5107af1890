"""Stands in for the camera stage, and plays a recording with the positions and gaps that the line gave it."""

import math
from collections.abc import Iterator
from typing import Any

from inline.errors import InputError
from inline.records.recordings import Position, Recording, read_positions
from inline.settings.replay import ReplaySettings
from inline.stages.base import Context, Stage
from inline.stages.messages import Command, End, Message, Start, Stop, Strip
from inline.stages.sizes import most_lines

LEAD_MM = 50.0


class PlaybackStage(Stage):
    def __init__(self, context: Context):
        super().__init__(context)
        assert context.raw
        self._ring, self._mount = context.raw, self.line.mounts[context.camera]
        device = self._mount.device
        assert isinstance(device, ReplaySettings)
        self._capture, self._rows = device.recording, self._mount.area_rows
        self._from_mm = Recording.read(device.capture.parent).from_mm
        self._path = device.capture.with_suffix(".csv")
        # Lines of a standing belt show nothing new.
        self._positions = (one for one in read_positions(self._path) if one.lost or one.to_mm > one.from_mm)
        self._next, self._most_lines = next(self._positions, None), most_lines(self._mount)
        self._shift_mm: int | None = None  # whole millimetres, so that no size changes by rounding
        self._frame: tuple[int, int] | None = None  # the last one's first line, and its entry in the ring

    def obey(self, command: Command) -> Any:
        if isinstance(command, Start):
            self._shift_mm = round(self.context.travel.at(command.at_s) + LEAD_MM - self._from_mm)
        elif isinstance(command, Stop):
            self._next, self._shift_mm = None, 0

    def due_s(self) -> float:
        if self._shift_mm is None or self.finished:
            return math.inf
        if not self._next:
            return -math.inf
        under_mm = self._next.to_mm + self._shift_mm + self._mount.offset_mm
        return self.context.travel.time_of(under_mm, self.context.clock())

    def poll(self) -> Iterator[Message]:
        due: list[Position] = []
        while self._next and self.due_s() <= self.context.clock() and len(due) < self._most_lines:
            if due and not self._follows(due[-1], self._next):
                break
            due.append(self._next)
            self._next = next(self._positions, None)
        if due:
            yield self._strip(due)
        elif self.due_s() == -math.inf:
            self.finished = True
            yield End(self.context.camera)

    def _follows(self, last: Position, one: Position) -> bool:
        if last.lost or one.lost or last.line is None or (self._rows > 1 and (last.line + 1) % self._rows == 0):
            return False
        return (one.line, one.from_mm, one.lamp) == (last.line + 1, last.to_mm, last.lamp)

    def _strip(self, positions: list[Position]) -> Strip:
        first = positions[0]
        edges_mm = [round(mm + (self._shift_mm or 0), 3) for mm in (first.from_mm, *(one.to_mm for one in positions))]
        if first.lost or first.line is None:
            return Strip(self.context.camera, first.lines, edges_mm, loss=first.lost)
        start, count = first.line // self._rows * self._rows, self._rows if self._rows > 1 else len(positions)
        if not 0 <= start <= self._capture.lines - count:
            raise InputError(f"{self._path} names line {first.line}, and the capture has {self._capture.lines}")
        if not self._frame or self._frame[0] != start:
            entry, slots = self._ring.claim(count)
            slots[:] = self._capture.read(start, start + count)
            self._ring.publish(entry, count)
            self._frame = start, entry
        return Strip(
            self.context.camera, len(positions), edges_mm, self._frame[1] + first.line - start, lamp=first.lamp
        )

"""Gives one camera's rows their place on the belt, so that they tile it with nothing missed or counted twice."""

import math
from collections.abc import Iterator
from operator import sub

from inline.grading.geometry import Geometry
from inline.settings.line import CameraMount
from inline.stages.messages import Frames, Loss, Strip
from inline.stages.travel import EncoderTravel, Travel

LEAST_STEP = 0.5  # of the usual distance between lines: on a slow belt, a line that adds less is a repeat
MOST_STEP = 1.75  # more is a gap
ENCODER_SLACK_MM = 2.0  # the travel is guessed for the moments since the last reading


class Placer:
    def __init__(self, camera: int, mount: CameraMount, geometry: Geometry, travel: Travel):
        self._camera, self._mount, self._travel = camera, mount, travel
        self._pitch_mm, self._rows, self._area = geometry.mm_per_line, mount.format.rows, mount.format.area
        self._most_step_mm = MOST_STEP * self._pitch_mm + ENCODER_SLACK_MM * isinstance(travel, EncoderTravel)
        self._next_id: int | None = None
        self._restarts, self._resumed_s = 0, travel.resumed_s
        self._missed, self._loss = 0, Loss.DROPPED  # lines that the next gap accounts for
        self.complete_mm = -math.inf

    def place(self, frames: Frames) -> Iterator[Strip]:
        if frames.restarts != self._restarts:
            self._restarts, self._next_id, self._loss = frames.restarts, None, Loss.INTERRUPTED
        if self._travel.resumed_s != self._resumed_s:
            self._resumed_s, self._next_id, self._loss = self._travel.resumed_s, None, Loss.NO_POSITION
        carries_on = self._spans_a_long_stop(frames)
        if not (carries_on or self._travel.is_known(frames.times_s[0])):
            self._next_id, self._missed, self._loss = frames.ids[-1] + 1, 0, Loss.NO_POSITION
            if self.complete_mm > -math.inf:
                yield Strip(self._camera, len(frames.ids) * self._rows, [self.complete_mm] * 2, loss=self._loss)
            return

        ends_mm = self._ends_mm(frames.times_s)
        if carries_on:
            ends_mm[: self._rows] = [
                round(self.complete_mm + (row + 1) * self._pitch_mm, 3) for row in range(self._rows)
            ]
        if self._is_regular(frames, edges_mm := [self.complete_mm, *ends_mm]):
            self._next_id, self.complete_mm, self._loss = frames.ids[-1] + 1, ends_mm[-1], Loss.DROPPED
            yield Strip(self._camera, len(ends_mm), edges_mm, frames.entry)
        else:
            yield from self._frame_by_frame(frames, ends_mm)

    def _is_regular(self, frames: Frames, edges_mm: list[float]) -> bool:
        """Whether the rows follow on from the last, with no gap and no repeat."""
        ids, steps_mm = frames.ids, sorted(map(sub, edges_mm[1:], edges_mm))
        whole = ids[0] == self._next_id == ids[-1] + 1 - len(ids) and not (frames.damaged or self._missed or self._area)
        return whole and LEAST_STEP * self._pitch_mm <= steps_mm[0] and steps_mm[-1] <= self._most_step_mm

    def _frame_by_frame(self, frames: Frames, ends_mm: list[float]) -> Iterator[Strip]:
        strip: Strip | None = None
        for index, number in enumerate(frames.ids):
            if self._next_id is not None:
                self._missed += max(0, number - self._next_id) * self._rows
            self._next_id = number + 1
            rows_mm = ends_mm[index * self._rows : (index + 1) * self._rows]
            if number in frames.damaged:
                self._missed, self._loss = self._missed + self._rows, Loss.DAMAGED
                # The next area frame may yet show this belt.
                gap = self._gap_until(rows_mm[0] - self._pitch_mm if self._area else rows_mm[-1])
            else:
                gap = self._gap_before(rows_mm[0])
            if strip and (gap or self._area or number in frames.damaged):
                yield strip
                strip = None
            if gap:
                yield gap
            if number not in frames.damaged:
                strip = self._extend(strip, frames.entry + index * self._rows, rows_mm)
                strip.frame_s = frames.times_s[index] if self._area else None
        if strip:
            yield strip

    def _spans_a_long_stop(self, frames: Frames) -> bool:
        """A triggered frame waits for its last rows, so the encoder's readings at its first may be forgotten."""
        follows = self._mount.device.triggered and not self._area and frames.ids[0] == self._next_id
        return follows and self.complete_mm > -math.inf and not self._travel.remembers(frames.times_s[0])

    def _ends_mm(self, times_s: list[float]) -> list[float]:
        """Where each row of each frame ends, to a micrometre."""
        mount, shift_mm = self._mount, self._pitch_mm / 2 - self._mount.offset_mm
        if self._rows > 1 and (self._area or mount.device.triggered):
            steps_mm = [row * self._pitch_mm for row in range(self._rows)]
            centres_mm = [first_mm + step_mm for first_mm in self._travel.at_each(times_s) for step_mm in steps_mm]
        else:
            if self._rows > 1:
                row_s = 1 / mount.lines_per_s
                times_s = [first_s + row * row_s for first_s in times_s for row in range(self._rows)]
            centres_mm = self._travel.at_each(times_s)
        return [round((centre_mm + shift_mm) * 1000) / 1000 for centre_mm in centres_mm]

    def _gap_before(self, end_mm: float) -> Strip | None:
        if self.complete_mm == -math.inf:
            self.complete_mm, self._missed = round(end_mm - self._pitch_mm, 3), 0
        gap = None
        if end_mm - self.complete_mm > self._most_step_mm or (self._missed and not self._area):
            gap = self._gap_until(end_mm - self._pitch_mm)
        self._missed, self._loss = 0, Loss.DROPPED
        return gap

    def _gap_until(self, to_mm: float) -> Strip | None:
        from_mm = self.complete_mm
        if from_mm == -math.inf or (self._area and to_mm <= from_mm):
            return None
        self.complete_mm = max(from_mm, round(to_mm, 3))
        by_length = 0 if self._loss == Loss.NO_POSITION else round((self.complete_mm - from_mm) / self._pitch_mm)
        lines, self._missed = by_length if self._area else self._missed or by_length, 0
        return Strip(self._camera, lines, [from_mm, self.complete_mm], loss=self._loss)

    def _extend(self, strip: Strip | None, entry: int, ends_mm: list[float]) -> Strip:
        least_step_mm, complete_mm = LEAST_STEP * self._pitch_mm, self.complete_mm
        if self._area:
            # Only the rows beyond the last frame, or on a standing belt, one row to watch the picture by.
            seen = sum(end_mm - complete_mm < least_step_mm for end_mm in ends_mm)
            entry, ends_mm = (entry + seen, ends_mm[seen:]) if seen < len(ends_mm) else (entry, ends_mm[:1])
        strip = strip or Strip(self._camera, 0, [complete_mm], entry)
        for end_mm in ends_mm:
            if end_mm - complete_mm >= least_step_mm:
                complete_mm = end_mm
            strip.edges_mm.append(complete_mm)
        strip.lines += len(ends_mm)
        self.complete_mm = complete_mm
        return strip

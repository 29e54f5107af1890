"""Looks now and then for what would make a bad belt look clean: bad light, a frozen picture, a dead encoder."""

import math
from collections import deque
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.settings.line import CameraMount
from inline.spectra.calibration import Calibrator
from inline.stages.faults import Fault
from inline.stages.messages import Loss

LOOK_EVERY_S = 0.02
LOOKS = 3  # that must agree
MOST_LAMP = 1.4
MOVED_REFLECTANCE, MOVED_SHARE = 0.1, 0.01
STANDING_LOOKS, MOVING_LOOKS, STILL_LOOKS = 12, 3, 50


def is_bad_light(level: float, mount: CameraMount, calibrator: Calibrator) -> bool:
    """Rollers or slats vary more than a lamp may, so there only a gross change counts."""
    belt = calibrator.belt
    texture = belt.brightest if belt and belt.brightest > MOST_LAMP and not mount.white_strip else 1.0
    return level < mount.least_lamp / texture or level > MOST_LAMP * texture


class PictureWatch:
    def __init__(self, mount: CameraMount):
        self._mount, rows = mount, mount.format.rows
        # By the line's number and not by the clock, so that the lamp's correction is the same however lines arrive.
        self.every = rows * max(1, round(mount.lines_per_s * LOOK_EVERY_S / rows))
        self._live = mount.device.kind != "replay"  # a recording may repeat itself, and its lamp is past mending
        self._levels: deque[float] = deque(maxlen=LOOKS)
        self._last_line, self._repeats = np.empty(0), 0
        self._last_colours: NDArray[np.float32] | None = None
        self._standing = self._changes = self._since_change = 0
        self.lamp = 1.0  # to divide reflectance by
        self.level = math.nan
        self.trouble: tuple[Fault, Loss, str] | None = None
        self._last_look = -1

    def is_due(self, entry: int) -> bool:
        """Whether this line begins a stretch that has had no look."""
        return entry // self.every != self._last_look

    def warm(self, raw_line: NDArray[Any], calibrator: Calibrator) -> None:
        for _ in range(STANDING_LOOKS):
            self.look(raw_line, 0, 0, calibrator, standing=True)

    def forget_lamp(self) -> None:
        self._levels.clear()
        self.lamp, self._last_look = 1.0, -1

    def look(self, raw_line: NDArray[Any], row: int, for_entry: int, calibrator: Calibrator, standing: bool) -> None:
        """`row` is the line's entry in the ring, which gives its row of an area camera's references.

        What it shows holds for the stretch of lines that `for_entry` is in.
        """
        self._last_look, strip = for_entry // self.every, self._mount.white_strip
        if not math.isnan(level := calibrator.lamp_level(raw_line, strip, row)):
            self._levels.append(level)
        elif self._levels:
            self._levels.popleft()
        self.level = median(self._levels) if len(self._levels) == LOOKS else math.nan
        if strip and self._levels and not is_bad_light(lamp := median(self._levels), self._mount, calibrator):
            self.lamp = lamp

        some = raw_line[:: max(1, len(raw_line) // 8)]
        self._repeats = self._repeats + 1 if np.array_equal(some, self._last_line) else 0
        self._last_line = some.copy()
        moving = self._is_moving(raw_line, row, calibrator, standing)

        self.trouble = None
        if is_bad_light(self.level, self._mount, calibrator) and self._live:
            self.trouble = Fault.LAMP, Loss.LAMP, f"the light is at {self.level:.0%} of the references'"
        elif self._repeats >= LOOKS and self._live:
            self.trouble = Fault.PICTURE_FROZEN, Loss.FROZEN, "not even its noise changes"
        elif moving:
            self.trouble = Fault.ENCODER_DEAD, Loss.NO_POSITION, "the picture is changing"

    def _is_moving(self, raw_line: NDArray[Any], row: int, calibrator: Calibrator, standing: bool) -> bool:
        """Whether the picture changes although the travel does not."""
        self._standing = self._standing + 1 if standing else 0
        if self._standing < STANDING_LOOKS:
            self._last_colours, self._changes = None, 0
            return False
        colours = calibrator.reflectance(raw_line[None], row)[0].mean(axis=0)
        before, self._last_colours = self._last_colours, colours
        changed = before is not None and np.mean(abs(colours - before) > MOVED_REFLECTANCE) > MOVED_SHARE
        self._since_change = 0 if changed else self._since_change + 1
        self._changes = 0 if self._since_change > STILL_LOOKS else self._changes + bool(changed)
        return self._changes >= MOVING_LOOKS

"""Which of an outlet's lanes a cover lies in. That is a few numbers, where the cover is hundreds of rectangles."""

import math

import numpy as np
from numpy.typing import NDArray

from inline.grading.aiming import Cover
from inline.grading.geometry import Outlet, Stretch
from inline.vectors import kernel

LANE, FROM, TO = range(3)


class ValveLanes:
    """A disabled valve's neighbours cover for it."""

    def __init__(self, outlet: Outlet):
        working = np.array([outlet.valve_at(lane) not in outlet.disabled for lane in range(outlet.valves)])
        self._layout = working, outlet.across_mm, outlet.pitch_mm, outlet.side_margin_mm
        self.under(np.zeros((1, 4)))  # compiles

    def under(self, cover: Cover) -> tuple[list[Stretch], float]:
        """Also gives where the cover ends, within the outlet's reach or not."""
        found, to_mm = _stretches(cover, *self._layout)
        return [(int(lane), start_mm, end_mm) for lane, start_mm, end_mm in found.tolist()], to_mm


@kernel
def _stretches(
    cover: Cover, working: NDArray[np.bool_], across_mm: float, pitch_mm: float, side_margin_mm: float
) -> tuple[NDArray[np.float64], float]:
    lanes, to_mm = len(working), -np.inf
    found = np.empty((lanes, 3))
    for lane in range(lanes):
        found[lane, FROM], found[lane, TO] = np.inf, -np.inf
    for index in range(len(cover)):
        to_mm = max(to_mm, cover[index, 3])
        left_mm, right_mm = cover[index, 0] - across_mm, cover[index, 1] - across_mm
        grow_mm = max(side_margin_mm, (left_mm - right_mm) / 2 + 1e-3)
        first, last = math.floor((left_mm - grow_mm) / pitch_mm), math.ceil((right_mm + grow_mm) / pitch_mm)
        for lane in range(max(first, 0), min(last, lanes)):
            reach = 0 if working[lane] else 1
            for near in range(max(lane - reach, 0), min(lane + reach + 1, lanes)):
                if working[near]:
                    found[near, FROM] = min(found[near, FROM], cover[index, 2])
                    found[near, TO] = max(found[near, TO], cover[index, 3])
    count = 0
    for lane in range(lanes):
        found[count, LANE], found[count, FROM], found[count, TO] = lane, found[lane, FROM], found[lane, TO]
        count += found[lane, FROM] <= found[lane, TO]
    return found[:count], to_mm

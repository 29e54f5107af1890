"""What lets `reject` drop ready before the harm is done, where the controller would tell of it only afterwards."""

import math
from collections import deque

from inline.grading.geometry import Outlet
from inline.grading.shots import Opening

HOT, COOL = 0.85, 0.4  # of the longest on-time; a controller cuts at 1, and lets the valve open again at 0.5
HARMLESS_REST_MM = 4.0
JOLT_S, JOLT_SHARE = 0.08, 0.4  # no belt loses this share of its highest speed, and stands, so quickly


class Strain:
    """Follows how far each of an outlet's valves is booked beyond its duty, as the controller will count it."""

    def __init__(self, outlet: Outlet, longest_ms: float, duty: float):
        self._longest_ms, self._duty, self._rest_ms = longest_ms, duty, outlet.rest_ms
        # By valve: its excess in ms, whether that is too much, and where its last unbroken run begins and ends.
        self._valves = [(0.0, False, -math.inf, -math.inf)] * (outlet.first_valve + outlet.valves)

    def book(self, opening: Opening, mm_per_ms: float) -> bool:
        """Returns whether a limit will leave some of this opening without air."""
        first, count, from_mm, to_mm = opening
        rest_mm, strained = self._rest_ms * mm_per_ms, False
        for valve in range(first, first + count):
            excess_ms, hot, began_mm, ended_mm = self._valves[valve]
            excess_ms = max(0.0, excess_ms - self._duty * max(0.0, from_mm - ended_mm) / mm_per_ms)
            hot = hot and excess_ms > COOL * self._longest_ms
            excess_ms = min(excess_ms + (1 - self._duty) * (to_mm - from_mm) / mm_per_ms, self._longest_ms)
            hot = hot or excess_ms > HOT * self._longest_ms
            began_mm = min(began_mm, from_mm) if from_mm < ended_mm + 1.01 * rest_mm else from_mm
            rests = rest_mm > HARMLESS_REST_MM and to_mm - began_mm > 0.999 * self._longest_ms * mm_per_ms
            self._valves[valve] = excess_ms, hot, began_mm, max(ended_mm, to_mm)
            strained = strained or hot or rests
        return strained


class JoltWatch:
    """An encoder that fails stops dead, which a belt cannot."""

    def __init__(self, highest_mm_s: float):
        self._least_mm_s = JOLT_SHARE * highest_mm_s
        self._speeds: deque[tuple[float, float]] = deque()

    def stopped_dead(self, now_s: float, speed_mm_s: float) -> bool:
        self._speeds.append((now_s, speed_mm_s))
        while self._speeds[0][0] < now_s - JOLT_S:
            self._speeds.popleft()
        return speed_mm_s <= 0 and any(earlier > self._least_mm_s for _, earlier in self._speeds)

    def forget(self) -> None:
        self._speeds.clear()

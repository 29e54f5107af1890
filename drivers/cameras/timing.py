"""A camera's clock in terms of the host's monotonic one.

Every reading of a camera's clock reaches the host late, never early. So the true relation between the two clocks is
the line that lies just under all the readings, and delays of any size above the shortest leave it where it is.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

READINGS_KEPT = 64
LONGEST_WINDOW_S = 0.25  # of readings, from which the earliest is kept
TRUSTED_SPAN_S = 0.5  # a shorter one shows more jitter than drift
CRYSTAL_DRIFT = 0.0003
RATE_DRIFT = 0.02  # of a camera's frame rate from the one that it was given
STEP_S = 0.001  # a reading this far under the line outdates the others
SETTLING_S = 0.05  # a change in the fit is taken up over about this long
PROMPT_S = 0.02  # a frame that may have waited longer in the queue says little
EARLY_S = 0.01  # a frame cannot arrive before it was taken
STALE_S = 0.5  # nor can it be this much older than an empty queue
ERRATIC_JUMPS, ERRATIC_WITHIN_S = 5, 5.0  # so many, so soon, and the timestamps are no clock
FIRST_LATCHES = 6


class Envelope:
    """The line under the recent readings, each a device time and the host time by which it had passed."""

    def __init__(self, likely_drift: float) -> None:
        self.drift = 0.0
        self._likely_drift = likely_drift
        self._readings: deque[tuple[float, float]] = deque(maxlen=READINGS_KEPT)  # device time, offset
        self._anchor = (0.0, math.inf)
        self._earliest = (0.0, 0.0, math.inf)  # of the open window: device time, offset, height over the line
        self._first_s = self._window_end_s = self._latest_s = -math.inf

    def host_s(self, device_s: float) -> float:
        return device_s + self._anchor[1] + self.drift * (device_s - self._anchor[0])

    def add(self, device_s: float, host_s: float, prompt: bool = True) -> None:
        """A reading that is known to have waited can only lower the line."""
        offset_s, height_s = host_s - device_s, host_s - self.host_s(device_s)
        if device_s <= self._latest_s or (height_s > 0 and not prompt):
            return
        if not self._readings or height_s < -STEP_S - self._likely_drift * (device_s - self._latest_s):
            self._readings.clear()
            self._first_s = self._window_end_s = device_s
        self._latest_s = device_s
        if height_s < 0:
            self._anchor, height_s = (device_s, offset_s), 0.0
        if height_s <= self._earliest[2]:
            self._earliest = (device_s, offset_s, height_s)
        if device_s >= self._window_end_s:
            self._readings.append(self._earliest[:2])
            self._earliest = (0.0, 0.0, math.inf)
            self._window_end_s = device_s + min(LONGEST_WINDOW_S, (device_s - self._first_s) / 4)
            self._fit()

    def _fit(self) -> None:
        """The edge of the lower convex hull that spans the readings' middle lies closest to them all."""
        hull: list[tuple[float, float]] = []
        for reading in self._readings:
            while len(hull) > 1 and _slope(hull[-2], hull[-1]) >= _slope(hull[-1], reading):
                hull.pop()
            hull.append(reading)
        if len(hull) > 1:
            middle_s = (hull[0][0] + hull[-1][0]) / 2
            right = next(index for index in range(1, len(hull)) if hull[index][0] >= middle_s)
            slope, span_s = _slope(hull[right - 1], hull[right]), hull[-1][0] - hull[0][0]
            # An unlikely drift is believed only once it has added up to more than jitter could.
            limit = 0.9 if span_s > TRUSTED_SPAN_S and abs(slope) * span_s > STEP_S else self._likely_drift
            self.drift = min(max(slope, -limit), limit)
        self._anchor = min(hull, key=lambda reading: reading[1] - self.drift * reading[0])


def _slope(left: tuple[float, float], right: tuple[float, float]) -> float:
    return (right[1] - left[1]) / (right[0] - left[0])


class Latch(NamedTuple):
    """The device's clock read `ticks` at some moment between the two host times."""

    ticks: int
    before_s: float
    after_s: float


class Timing(NamedTuple):
    period_s: float  # between frames; when triggered, the shortest
    triggered: bool
    stamp_s: float  # from the middle of the first row's exposure to the timestamp
    arrival_s: float  # from the middle of the first row's exposure to the earliest arrival
    open_ended: bool = False  # a frame of many triggered lines lasts as long as the belt takes


class FrameClock:
    """Gives each frame its host time: from a latch, else from timestamps and arrivals, else from ids and arrivals."""

    def __init__(self, timing: Timing, ticks_per_s: float, latch: Callable[[], Latch] | None = None) -> None:
        """A tick frequency of 0 means no timestamps."""
        self._timing = timing
        self._stamped = ticks_per_s > 0
        self._counts_per_s = ticks_per_s or 1 / timing.period_s  # a count is a timestamp or, failing that, an id
        self._latch = latch if self._stamped else None
        self._quickest_latch_s = math.inf
        self._envelope: Envelope | None = None
        self._origin = 0  # the count that is device time 0, which keeps floats exact
        self._count = 0
        self._jumps_s = deque([-math.inf] * ERRATIC_JUMPS, ERRATIC_JUMPS)
        self._device_s = self._time_s = self._last_empty_s = -math.inf
        self._smoothed_s = self._age_s = 0.0

    @property
    def latched(self) -> bool:
        return self._latch is not None

    @property
    def method(self) -> str:
        if not self._stamped:
            return "arrivals" if self._timing.triggered else "frame ids and arrivals"
        return "timestamps and a latch" if self._latch else "timestamps and arrivals"

    def synchronise(self, tries: int = 3) -> None:
        """Reads the latch, if there is one. Call it a few times a second."""
        if self._latch and self._envelope:
            ticks, before_s, after_s = min((self._latch() for _ in range(tries)), key=lambda at: at[2] - at[1])
            self._quickest_latch_s = min(self._quickest_latch_s, after_s - before_s)
            device_s = (ticks - self._origin) / self._counts_per_s
            # A latch that has wrapped or jumped waits for the frames to do the same.
            if not STALE_S < abs(after_s - self._envelope.host_s(device_s)) < math.inf:
                self._envelope.add(device_s, after_s, after_s - before_s < 1.5 * self._quickest_latch_s + STEP_S / 10)

    def time_s(self, frame_id: int, ticks: int | None, arrived_s: float, empty_s: float) -> float:
        """For a frame that was not yet waiting at `empty_s`."""
        timing = self._timing
        if self._stamped and (ticks in (None, self._count) or arrived_s - self._jumps_s[0] < ERRATIC_WITHIN_S):
            self._stamped, self._counts_per_s, self._latch, self._envelope = False, 1 / timing.period_s, None, None
        latest_s = arrived_s - timing.arrival_s
        if not self._stamped and timing.triggered:
            return self._advance(latest_s, arrived_s)
        count = ticks if self._stamped and ticks is not None else frame_id
        # However long a frame lasts, it starts after the one before it has ended.
        earliest_s = self._last_empty_s if timing.open_ended else empty_s - timing.arrival_s
        possible_s, self._last_empty_s = (earliest_s - STALE_S, latest_s + EARLY_S), empty_s
        envelope = self._envelope
        if envelope is None or not self._continues(envelope, count, possible_s):
            if arrived_s - self._jumps_s[-1] > 0.1:  # catching up with a backlog is one jump
                self._jumps_s.append(arrived_s)
            envelope = self._restart(count, possible_s)
        self._count = count
        device_s = (count - self._origin) / self._counts_per_s
        if not self._latch:
            envelope.add(device_s, latest_s + self._lead_s(), prompt=arrived_s - empty_s < PROMPT_S)
        fitted_s, elapsed_s = self._fitted_s(envelope, count), device_s - self._device_s
        if elapsed_s < SETTLING_S:
            steady_s = self._smoothed_s + elapsed_s * (1 + envelope.drift)
            fitted_s = steady_s + (fitted_s - steady_s) * elapsed_s / SETTLING_S
        self._device_s, self._smoothed_s = device_s, min(fitted_s, arrived_s if self._latch else latest_s)
        return self._advance(self._smoothed_s, arrived_s)

    def guess_s(self, now_s: float, empty_s: float) -> float:
        """The time of a frame that came without its id and timestamp."""
        timing = self._timing
        if self._time_s == -math.inf:
            return self._advance(now_s - timing.arrival_s, now_s)
        guess_s = self._time_s + timing.period_s
        if timing.triggered:
            guess_s = max(guess_s, empty_s - self._age_s)
        self._time_s = max(min(guess_s, now_s - timing.arrival_s), self._time_s + 1e-6)
        return self._time_s

    def _advance(self, time_s: float, arrived_s: float) -> float:
        self._time_s = max(time_s, self._time_s + 1e-6)
        self._age_s = arrived_s - self._time_s
        return self._time_s

    def _lead_s(self) -> float:
        """From a frame's time to the envelope's. A latch is taken to act half-way through its quickest round trip."""
        stamp_s = self._timing.stamp_s if self._stamped else 0.0
        return stamp_s + (self._quickest_latch_s / 2 if self._latch else 0.0)

    def _fitted_s(self, envelope: Envelope, count: int) -> float:
        return envelope.host_s((count - self._origin) / self._counts_per_s) - self._lead_s()

    def _continues(self, envelope: Envelope, count: int, possible_s: tuple[float, float]) -> bool:
        """Counters wrap at 32 bits, or each second. Any other leap is a new clock."""
        if count > self._count:
            return possible_s[0] <= self._fitted_s(envelope, count) <= possible_s[1]
        for cycle in (1 << 32, round(self._counts_per_s)):
            if self._count < cycle and possible_s[0] <= self._fitted_s(envelope, count + cycle) <= possible_s[1]:
                self._origin -= cycle
                return True
        return False

    def _restart(self, count: int, possible_s: tuple[float, float]) -> Envelope:
        self._envelope = Envelope(CRYSTAL_DRIFT if self._stamped else RATE_DRIFT)
        self._origin, self._device_s = count, -math.inf
        self.synchronise(FIRST_LATCHES)
        if self._latch and not possible_s[0] <= self._fitted_s(self._envelope, count) <= possible_s[1]:
            self._latch = None  # it reads some other clock than the one that stamps the frames
            return self._restart(count, possible_s)
        return self._envelope

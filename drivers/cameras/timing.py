"""Frame ids that only rise, and a camera's clock in terms of the host's monotonic one.

Every reading of a camera's clock reaches the host late, never early. So the true relation between the two clocks is
the line that lies just under all the readings, and delays of any size above the shortest leave it where it is.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

READINGS_KEPT = 64
LONGEST_WINDOW_S = 0.25  # of arrivals, from which the earliest is kept
SETTLING_S = 0.05  # a change in the fit is taken up over about this long
TRUSTED_SPAN_S = 0.5
EARLY_DRIFT = 0.001
PROMPT_S = 0.02
ERRATIC_JUMPS, ERRATIC_WITHIN_S = 5, 5.0  # so many, so soon, and the timestamps are no clock
EARLY_S = 0.01  # a frame cannot arrive before it was taken
STALE_S = 0.5  # nor can it be this much older than an empty queue
TICK_BITS = 32


class FrameIds:
    """GigE Vision's 16-bit ids go from 65535 to 1. Others wrap to 0, start again or stand still."""

    def __init__(self) -> None:
        self.last = -1
        self._sent: int | None = None
        self._counted = -1  # what the last id sent was counted as
        self._skips_zero = True

    def next(self, sent: int | None) -> int:
        self.last += 1
        if sent is not None:
            self._skips_zero &= sent != 0
            if self._sent is not None:
                self.last = max(self.last, self._counted + self._step(self._sent, sent))
            self._sent, self._counted = sent, self.last
        return self.last

    def _step(self, before: int, after: int) -> int:
        if after >= before:
            return after - before
        cycle = (1 << 16) - self._skips_zero if before < 1 << 16 else 1 << 32
        step = after - before + cycle
        return step if 0 < step < cycle // 2 else 1


class Envelope:
    """The line under the recent readings, each a device time and the host time by which it had passed."""

    def __init__(self) -> None:
        self._readings: deque[tuple[float, float]] = deque(maxlen=READINGS_KEPT)  # device time, offset
        self._anchor = (0.0, math.inf)
        self._earliest = (0.0, 0.0, math.inf)  # of the open window: device time, offset, height over the line
        self._first_s = self._window_end_s = math.nan
        self.drift = 0.0

    def host_s(self, device_s: float) -> float:
        return device_s + self._anchor[1] + self.drift * (device_s - self._anchor[0])

    def add(self, device_s: float, host_s: float, prompt: bool = True) -> None:
        """A reading that is known to have waited can only lower the line."""
        offset_s = host_s - device_s
        if not self._readings:
            self._first_s = self._window_end_s = device_s
            self._anchor = (device_s, offset_s)
        height_s = host_s - self.host_s(device_s)
        if height_s < 0:
            self._anchor, height_s = (device_s, offset_s), 0.0
        elif height_s > 0 and not prompt:
            return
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
            # A short span shows mostly jitter. A long one may show a camera far from the rate that it was given.
            limit = 0.9 if hull[-1][0] - self._first_s > TRUSTED_SPAN_S else EARLY_DRIFT
            self.drift = min(max(_slope(hull[right - 1], hull[right]), -limit), limit)
        self._anchor = min(hull, key=lambda reading: reading[1] - self.drift * reading[0])


def _slope(left: tuple[float, float], right: tuple[float, float]) -> float:
    return (right[1] - left[1]) / max(right[0] - left[0], 1e-9)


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
        self._timing = timing
        self._ticks_per_s = ticks_per_s
        self._latch = latch
        self._quickest_latch_s = math.inf
        self._envelope = Envelope()
        self._stamped = True
        self._origin: int | None = None  # the count that is device time 0, which keeps floats exact
        self._ticks = 0
        self._restarts_s: deque[float] = deque(maxlen=ERRATIC_JUMPS)
        self._device_s = self._time_s = -math.inf
        self._smoothed_s = self._age_s = 0.0

    @property
    def latched(self) -> bool:
        return self._stamped and self._latch is not None

    @property
    def method(self) -> str:
        if not self._stamped:
            return "arrivals" if self._timing.triggered else "frame ids and arrivals"
        return "timestamps and a latch" if self._latch else "timestamps and arrivals"

    def synchronise(self) -> None:
        """Reads the latch, if there is one. Call it a few times a second."""
        if self._latch and self._origin is not None and self._stamped:
            ticks, before_s, after_s = self._latch()
            self._quickest_latch_s = min(self._quickest_latch_s, after_s - before_s)
            device_s, host_s = (ticks - self._origin) / self._ticks_per_s, after_s - self._quickest_latch_s / 2
            # A latch that has wrapped or jumped waits for the frames to do the same.
            if self._device_s == -math.inf or abs(host_s - self._envelope.host_s(device_s)) < STALE_S:
                self._envelope.add(device_s, host_s)

    def time_s(self, frame_id: int, ticks: int | None, arrived_s: float, empty_s: float) -> float:
        """For a frame that was not yet waiting at `empty_s`. Ticks of None or 0 are no timestamp."""
        timing = self._timing
        erratic = len(self._restarts_s) == ERRATIC_JUMPS and arrived_s - self._restarts_s[0] < ERRATIC_WITHIN_S
        if self._stamped and (not self._ticks_per_s or ticks is None or ticks == self._ticks or erratic):
            self._stamped, self._origin = False, None
        taken_by_s = arrived_s - timing.arrival_s
        if not self._stamped and timing.triggered:
            return self._advance(taken_by_s, arrived_s)
        count = ticks if self._stamped and ticks is not None else frame_id
        oldest_s = -math.inf if timing.open_ended else empty_s - timing.arrival_s - STALE_S
        if self._origin is not None and self._stamped and count < self._ticks:
            self._origin = self._unwrapped(self._origin, count, oldest_s, taken_by_s)
        self._ticks, prompt = count, arrived_s - empty_s < PROMPT_S
        estimate_s = math.nan if self._origin is None else self._follow(count, self._origin, taken_by_s, prompt)
        if not oldest_s <= estimate_s <= taken_by_s + EARLY_S:
            self._restarts_s.append(arrived_s)
            estimate_s = self._restart(count, taken_by_s, oldest_s)
        return self._advance(min(estimate_s, arrived_s), arrived_s)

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

    def _unwrapped(self, origin: int, ticks: int, oldest_s: float, taken_by_s: float) -> int | None:
        """Counters wrap at 32 bits, or each second. Any other step back is a new clock."""
        for cycle in (1 << TICK_BITS, round(self._ticks_per_s)):
            time_s = self._envelope.host_s((ticks - origin + cycle) / self._ticks_per_s) - self._timing.stamp_s
            if self._ticks < cycle and oldest_s <= time_s <= taken_by_s + EARLY_S:
                return origin - cycle
        return None

    def _follow(self, count: int, origin: int, taken_by_s: float, prompt: bool = True) -> float:
        """The fit's estimate, with the changes in the fit spread over several frames."""
        envelope, timing = self._envelope, self._timing
        device_s = (count - origin) / self._ticks_per_s if self._stamped else (count - origin) * timing.period_s
        stamp_s = timing.stamp_s if self._stamped else 0.0
        if not self.latched:
            envelope.add(device_s, taken_by_s + stamp_s, prompt)
        fitted_s = envelope.host_s(device_s) - stamp_s
        elapsed_s, self._device_s = device_s - self._device_s, device_s
        if elapsed_s < SETTLING_S:
            steady_s = self._smoothed_s + elapsed_s * (1 + envelope.drift)
            step_s = (fitted_s - steady_s) * elapsed_s / SETTLING_S
            fitted_s = steady_s + max(step_s, -elapsed_s / 2)
            if fitted_s > taken_by_s + EARLY_S / 2:  # catching up with a backlog is no jump of the clock
                fitted_s = max(envelope.host_s(device_s) - stamp_s, taken_by_s)
        self._smoothed_s = fitted_s
        return fitted_s

    def _restart(self, count: int, taken_by_s: float, oldest_s: float) -> float:
        self._envelope, self._origin, self._device_s = Envelope(), count, -math.inf
        for _ in range(3):
            self.synchronise()
        estimate_s = self._follow(count, count, taken_by_s)
        if self.latched and not oldest_s <= estimate_s <= taken_by_s + EARLY_S:
            self._latch = None  # it reads some other clock than the one that stamps the frames
            return self._restart(count, taken_by_s, oldest_s)
        return estimate_s

"""The one place where host time, encoder counts and belt millimetres are converted.

Travel is how far the belt has run. A bit of belt's own position is the travel at which it passes the place that the
cameras' offsets start from, so it is under a camera at travel = position + offset.
"""

from abc import ABC, abstractmethod

import numpy as np

from inline.settings.line import BeltDrive

READINGS = 1024  # four seconds of them
_START_S, _WRITTEN, _RESUMED_AT, _RESUMED_S, _HEADER = range(5)
RECORD_BYTES = 8 * (_HEADER + 4 * READINGS)
SPEED_READINGS = 5
LONGEST_GUESS_S = 0.04
STALE_S = 0.25


class Travel(ABC):
    """Reads the shared record: the moment of travel 0, or the encoder's latest readings and when they last resumed."""

    def __init__(self, belt: BeltDrive, memory: memoryview):
        self._belt = belt
        record = np.frombuffer(memory, np.float64)
        self._header = record[:_HEADER]
        # Each reading is stored twice, so that any latest ones lie side by side.
        self._times_s, self._travel_mm = record[_HEADER:].reshape(2, 2 * READINGS)

    @abstractmethod
    def at_each(self, times_s: list[float]) -> list[float]: ...

    @abstractmethod
    def speed_mm_s(self) -> float: ...

    @abstractmethod
    def is_known(self, time_s: float) -> bool: ...

    @property
    def resumed_s(self) -> float:
        """Travel before this time cannot be compared with travel after it."""
        return float(self._header[_RESUMED_S])

    def remembers(self, time_s: float) -> bool:
        return True

    def at(self, time_s: float) -> float:
        return self.at_each([time_s])[0]

    def time_of(self, travel_mm: float, now_s: float) -> float:
        """At the present speed. A standing belt is taken to creep."""
        return now_s + (travel_mm - self.at(now_s)) / max(self.speed_mm_s(), self._belt.speed_mm_s / 100)


class SteadyTravel(Travel):
    def __init__(self, belt: BeltDrive, memory: memoryview):
        super().__init__(belt, memory)
        self._start_s, self._speed_mm_s = float(self._header[_START_S]), belt.speed_mm_s

    def at(self, time_s: float) -> float:
        return (time_s - self._start_s) * self._speed_mm_s

    def at_each(self, times_s: list[float]) -> list[float]:
        return [(time_s - self._start_s) * self._speed_mm_s for time_s in times_s]

    def speed_mm_s(self) -> float:
        return self._speed_mm_s

    def is_known(self, time_s: float) -> bool:
        return True


class EncoderTravel(Travel):
    def __init__(self, belt: BeltDrive, memory: memoryview):
        super().__init__(belt, memory)
        assert belt.encoder_counts_per_mm
        self._counts_per_mm = belt.encoder_counts_per_mm
        self._count_0_mm = 0.0

    def _latest(self, most: int) -> slice:
        count = int(self._header[_WRITTEN])
        stop = (count - 1) % READINGS + READINGS + 1
        return slice(stop - max(1, min(most, count - int(self._header[_RESUMED_AT]))), stop)

    def at_each(self, times_s: list[float]) -> list[float]:
        latest = self._latest(READINGS // 2)
        last_s, last_mm = float(self._times_s[latest.stop - 1]), float(self._travel_mm[latest.stop - 1])
        measured = [last_mm] * len(times_s)
        if times_s[0] < last_s:
            measured = np.interp(times_s, self._times_s[latest], self._travel_mm[latest]).tolist()
        speed_mm_s = self.speed_mm_s()
        return [
            travel_mm + speed_mm_s * min(max(time_s - last_s, 0), LONGEST_GUESS_S)
            for time_s, travel_mm in zip(times_s, measured, strict=True)
        ]

    def speed_mm_s(self) -> float:
        latest = self._latest(SPEED_READINGS)
        first, last = latest.start, latest.stop - 1
        seconds = float(self._times_s[last] - self._times_s[first])
        return float(self._travel_mm[last] - self._travel_mm[first]) / seconds if 0 < seconds < STALE_S else 0.0

    def is_known(self, time_s: float) -> bool:
        return bool(
            self._header[_WRITTEN] and self.resumed_s <= time_s < self._times_s[self._latest(1).start] + STALE_S
        )

    def remembers(self, time_s: float) -> bool:
        return bool(time_s >= self._times_s[self._latest(READINGS // 2).start])

    def count_of(self, travel_mm: float) -> float:
        return (travel_mm - self._count_0_mm) * self._counts_per_mm

    def resume(self, time_s: float, count: int, skip_mm: float) -> None:
        """After the encoder was out of hearing, its count means nothing: go on from `skip_mm` past the last travel."""
        last_mm = float(self._travel_mm[self._latest(1).start]) + skip_mm if self._header[_WRITTEN] else 0.0
        self._count_0_mm = last_mm - count / self._counts_per_mm
        self._header[_RESUMED_S], self._header[_RESUMED_AT] = time_s, self._header[_WRITTEN]

    def write(self, readings: list[tuple[float, int]]) -> None:
        for time_s, count in readings:
            slot = int(self._header[_WRITTEN]) % READINGS
            self._times_s[slot] = self._times_s[slot + READINGS] = time_s
            self._travel_mm[slot] = self._travel_mm[slot + READINGS] = self._count_0_mm + count / self._counts_per_mm
            self._header[_WRITTEN] += 1


def start_record(memory: memoryview, start_s: float) -> None:
    np.frombuffer(memory, np.float64)[_START_S] = start_s


def travel_of(belt: BeltDrive, memory: memoryview) -> Travel:
    return (EncoderTravel if belt.encoder_counts_per_mm else SteadyTravel)(belt, memory)

"""Pulses timed by the host, for a device that has no queue of its own."""

import heapq
from math import inf

from drivers.valves.base import MOST_WAITING, Outcome, Pulse
from drivers.valves.limits import Valves


def _valves_of(pulse: Pulse) -> range:
    return range(pulse.first_valve, pulse.first_valve + pulse.valve_count)


class Timetable:
    def __init__(self, valve_count: int, longest_s: float, duty: float, late_s: float) -> None:
        self.finished: list[tuple[int, Outcome]] = []
        self._valve_count, self._late_s = valve_count, late_s
        self._valves = Valves(valve_count)
        self._valves.longest_s, self._valves.duty = longest_s, duty
        self._waiting: list[tuple[float, Pulse]] = []
        self._running: list[Pulse] = []
        self._unconfirmed: list[Pulse] = []

    @property
    def empty(self) -> bool:
        return not (self._waiting or self._running or self.finished)

    def add(self, pulse: Pulse) -> None:
        if len(self._waiting) < MOST_WAITING:
            heapq.heappush(self._waiting, (pulse.start, pulse))
        else:
            self.finished.append((pulse.id, Outcome.FULL))

    def next_edge_s(self) -> float:
        next_start_s = self._waiting[0][0] if self._waiting else inf
        return min(next_start_s, self._valves.next_cut_s, *(pulse.end for pulse in self._running))

    def advance(self, now_s: float) -> None:
        """Call it only when a write can follow at once, so that lateness is judged as the gate will see it."""
        while self._waiting and self._waiting[0][0] <= now_s:
            _, pulse = heapq.heappop(self._waiting)
            if now_s - pulse.start > self._late_s or now_s >= pulse.end:
                self.finished.append((pulse.id, Outcome.LATE))
            else:
                self._valves.cover(_valves_of(pulse), now_s)
                self._running.append(pulse)
                self._unconfirmed.append(pulse)
        for pulse in [pulse for pulse in self._running if pulse.end <= now_s]:
            self._end(pulse, now_s, None)
        self._valves.cut(now_s)

    def open_until_s(self) -> list[float]:
        """For each valve, when it is due to close; -inf if it is shut."""
        until_s, cuts_s = [-inf] * self._valve_count, self._valves.cuts_s
        for pulse in self._running:
            for valve in _valves_of(pulse):
                until_s[valve] = max(until_s[valve], min(pulse.end, cuts_s.get(valve, -inf)))
        return until_s

    def settle_starts(self, written: bool, now_s: float) -> None:
        """A start whose write went unanswered is given up, since a second try would be late."""
        for pulse in [] if written else self._unconfirmed:
            self._end(pulse, now_s, Outcome.LOST)
        self._unconfirmed.clear()

    def clear(self, outcome: Outcome, now_s: float) -> None:
        for pulse in list(self._running):
            self._end(pulse, now_s, outcome)
        self.finished += [(pulse.id, outcome) for _, pulse in self._waiting]
        self._waiting.clear()
        self._unconfirmed.clear()

    def _end(self, pulse: Pulse, now_s: float, outcome: Outcome | None) -> None:
        self._running.remove(pulse)
        limited = self._valves.uncover(_valves_of(pulse), now_s)
        self.finished.append((pulse.id, outcome or (Outcome.LIMITED if limited else Outcome.FIRED)))

"""The virtual controller's valves: which pulses cover each, its limits, and when it was really open."""

from math import inf
from typing import NamedTuple

# The firmware looks at each valve this often. So it cuts this much early, and a shorter rest does not count.
SWEEP_S = 0.004096


class Opening(NamedTuple):
    valve: int
    opened_s: float
    closed_s: float


class _Valve:
    __slots__ = ("changed_s", "cover", "heat_s", "held_shut", "run_began_s")

    def __init__(self) -> None:
        self.cover = 0
        self.held_shut = False
        self.changed_s = self.run_began_s = -inf
        self.heat_s = 0.0  # time open beyond the duty's share, as of `changed_s`


class Valves:
    def __init__(self, count: int) -> None:
        self.openings: list[Opening] = []
        self.open_since_s: dict[int, float] = {}
        self.longest_s, self.duty = 0.0, 1.0
        self.next_cut_s = inf  # no limit bites before this
        self._valves = [_Valve() for _ in range(count)]
        self._cuts_s: dict[int, float] = {}

    def cover(self, numbers: range, now_s: float) -> None:
        for number in numbers:
            valve = self._valves[number]
            valve.cover += 1
            if valve.cover > 1:
                continue
            rested_s = now_s - valve.changed_s
            valve.heat_s, valve.changed_s = max(valve.heat_s - self.duty * rested_s, 0.0), now_s
            if rested_s >= SWEEP_S:
                valve.run_began_s = now_s
                valve.held_shut = valve.held_shut and valve.heat_s > self.longest_s / 2
            if not valve.held_shut:
                too_hot_s = now_s + (self.longest_s - valve.heat_s) / (1 - self.duty) if self.duty < 1 else inf
                cut_s = max(min(valve.run_began_s + self.longest_s - SWEEP_S, too_hot_s), now_s)
                self.open_since_s[number], self._cuts_s[number] = now_s, cut_s
                self.next_cut_s = min(self.next_cut_s, cut_s)

    def uncover(self, numbers: range, now_s: float) -> bool:
        """Returns whether a limit is holding any of them shut."""
        limited = False
        for number in numbers:
            valve = self._valves[number]
            valve.cover -= 1
            limited |= valve.held_shut
            if valve.cover:
                continue
            if valve.held_shut:
                valve.heat_s, valve.changed_s = max(valve.heat_s - self.duty * (now_s - valve.changed_s), 0.0), now_s
            else:
                self._shut(number, now_s)
        return limited

    def cut(self, now_s: float) -> None:
        for number in [number for number, cut_s in self._cuts_s.items() if cut_s <= now_s]:
            self._valves[number].held_shut = True
            self._shut(number, now_s)
        self.next_cut_s = min(self._cuts_s.values(), default=inf)

    def _shut(self, number: int, now_s: float) -> None:
        valve, opened_s = self._valves[number], self.open_since_s.pop(number)
        del self._cuts_s[number]
        valve.heat_s += (1 - self.duty) * (now_s - opened_s)
        valve.changed_s = now_s
        if now_s > opened_s:
            self.openings.append(Opening(number, opened_s, now_s))

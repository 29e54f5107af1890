"""Which valves are open, given the pulses that cover them and the limits on on-time and duty."""

from collections.abc import Callable
from math import inf

# The firmware looks at each valve this often. So it cuts this much early, and a shorter rest does not count.
SWEEP_S = 0.004096


class _Valve:
    __slots__ = ("changed_s", "cover", "heat_s", "held_shut", "run_began_s")

    def __init__(self) -> None:
        self.cover = 0
        self.held_shut = False
        self.changed_s = self.run_began_s = -inf
        self.heat_s = 0.0  # time open beyond the duty's share, as of `changed_s`


class Valves:
    """`on_shut` is told each valve that closes, with the times at which it opened and closed."""

    def __init__(self, count: int, on_shut: Callable[[int, float, float], None] = lambda *_: None) -> None:
        self._on_shut = on_shut
        self.open_since_s: dict[int, float] = {}
        self.longest_s, self.duty = 0.0, 1.0
        self.next_cut_s = inf  # no limit bites before this
        self._valves = [_Valve() for _ in range(count)]
        self.cuts_s: dict[int, float] = {}  # when a limit will close each open valve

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
                self.open_since_s[number], self.cuts_s[number] = now_s, cut_s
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
        for number in [number for number, cut_s in self.cuts_s.items() if cut_s <= now_s]:
            self._valves[number].held_shut = True
            self._shut(number, now_s)
        self.next_cut_s = min(self.cuts_s.values(), default=inf)

    def _shut(self, number: int, now_s: float) -> None:
        valve, opened_s = self._valves[number], self.open_since_s.pop(number)
        del self.cuts_s[number]
        valve.heat_s += (1 - self.duty) * (now_s - opened_s)
        valve.changed_s = now_s
        if now_s > opened_s:
            self._on_shut(number, opened_s, now_s)

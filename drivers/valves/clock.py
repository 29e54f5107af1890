"""The one place where a controller's ticks and the host's seconds are converted.

A command cannot arrive before it was sent, nor a report be read before it was stamped. So each bounds the difference
between the clocks, from below or from above, and delays only loosen the bounds. The fit is the line that runs
furthest from both sets of bounds, which slow replies cannot move.
"""

from collections import deque
from itertools import chain, pairwise
from math import exp, inf
from statistics import fmean

Point = tuple[float, float]  # the controller's seconds, and the host's minus those

REFIT_S = 0.25
BLOCK_S = 2.0
BLOCKS = 10  # enough to average out USB, and short enough to follow a resonator as it warms
SETTLE_S = 0.3  # on a steady link
SETTLE_JITTER_S = 0.005  # the jitter that takes a second more; the wait grows with its square
LONGEST_SETTLE_S = 8.0
QUICKEST_EVERY_S = 0.025  # how often a frame crosses without waiting behind another
CONTRADICTION_S = 0.002  # bounds that cross by this much cannot come from two steady clocks
FURTHEST = 2**30  # ticks or counts, so that 32 bits are never ambiguous


def within_reach(position: float, latest: int) -> float:
    return min(max(position, latest - FURTHEST), latest + FURTHEST)


def unwrap(low_bits: int, near: int, bits: int = 32) -> int:
    """The number closest to `near` that ends in those bits."""
    half = 1 << bits - 1
    return near + (low_bits - near + half & 2 * half - 1) - half


def _extend_floor(hull: list[Point], x: float, y: float) -> None:
    """Adds a point on the right of a lower convex hull."""
    while len(hull) > 1:
        (x0, y0), (x1, y1) = hull[-2], hull[-1]
        if (y1 - y0) * (x - x0) < (y - y0) * (x1 - x0):
            break
        hull.pop()
    hull.append((x, y))


class _Bounds:
    """Recent upper bounds. Only their lower hull can touch a line beneath them, so only that is kept."""

    def __init__(self) -> None:
        self._blocks: deque[list[Point]] = deque(maxlen=BLOCKS)

    def add(self, x: float, y: float) -> None:
        if not self._blocks or x - self._blocks[-1][0][0] > BLOCK_S:
            self._blocks.append([(x, y)])
        elif x > self._blocks[-1][-1][0]:
            _extend_floor(self._blocks[-1], x, y)

    def floor(self) -> list[Point]:
        hull: list[Point] = []
        for x, y in chain.from_iterable(self._blocks):
            _extend_floor(hull, x, y)
        return hull


def _slopes(hull: list[Point]) -> list[float]:
    return [(y1 - y0) / (x1 - x0) for (x0, y0), (x1, y1) in pairwise(hull)]


class ClockFit:
    """Ticks are unwrapped. Conversions mean nothing until `settled`."""

    def __init__(self, ticks_per_s: int) -> None:
        self.settled = False
        self.contradicted = False
        self.jitter_s = 0.0  # by how much the mean round trip exceeded the quickest, while settling
        self.latest_ticks = 0
        self._tick_s = 1 / ticks_per_s
        self._above = _Bounds()
        self._below = _Bounds()  # negated
        self._zero_s = 0.0
        self._host_s_per_tick = self._tick_s
        self._first_s = inf
        self._refit_s = -inf
        self._exchanges, self._round_trips_s, self._quickest_s = 0, 0.0, inf

    def seconds(self, ticks: int) -> float:
        return self._zero_s + ticks * self._host_s_per_tick

    def ticks(self, seconds: float) -> int:
        """Held to within `FURTHEST` of the latest report."""
        return round(within_reach((seconds - self._zero_s) / self._host_s_per_tick, self.latest_ticks))

    def span_ticks(self, span_s: float) -> int:
        return round(span_s / self._host_s_per_tick)

    def extend(self, ticks: int) -> int:
        """Unwraps the 32 bits in a report."""
        self.latest_ticks = unwrap(ticks, self.latest_ticks)
        return self.latest_ticks

    def exchange(self, sent_s: float, arrived_ticks: int, stamped_ticks: int, read_s: float) -> None:
        """A command and a report that echoes it. The host's times allow for the bytes' time on the wire."""
        arrived, stamped = arrived_ticks * self._tick_s, stamped_ticks * self._tick_s
        self._below.add(arrived, arrived - sent_s)
        self._above.add(stamped, read_s - stamped)
        if not self.settled:
            self._first_s = min(self._first_s, read_s)
            self._note_round_trip(read_s - sent_s - (stamped - arrived))
            if read_s - self._first_s >= min(SETTLE_S + (self.jitter_s / SETTLE_JITTER_S) ** 2, LONGEST_SETTLE_S):
                self.settled = self._refit()
        elif read_s >= self._refit_s:
            self._refit_s = read_s + min(REFIT_S, (read_s - self._first_s) / 10)
            self._refit()

    def _note_round_trip(self, span_s: float) -> None:
        self._exchanges += 1
        self._round_trips_s += span_s
        self._quickest_s = min(self._quickest_s, span_s)
        self.jitter_s = self._round_trips_s / self._exchanges - self._quickest_s

    def _refit(self) -> bool:
        above, below = self._above.floor(), [(x, -y) for x, y in self._below.floor()]
        if len(above) < 2 or len(below) < 2:
            return False

        def corridor(slope: float) -> tuple[float, float, float]:
            top, bottom = min([y - slope * x for x, y in above]), max([y - slope * x for x, y in below])
            return top - bottom, slope, (top + bottom) / 2

        # The widest corridor lies along an edge of one hull. No working oscillator is 5% out.
        slopes = [slope for slope in _slopes(above) + _slopes(below) if abs(slope) < 0.05]
        widest_s, best_slope, _ = max(map(corridor, [0.0, *slopes]))
        self.contradicted = widest_s < -CONTRADICTION_S

        # Chance leaves the tightest bounds about this loose, so corridors narrower by as much are nearly as likely.
        span_s = above[-1][0] - above[0][0]
        loose_s = max(self.jitter_s * QUICKEST_EVERY_S / span_s, 1e-6)
        nearby = [corridor(best_slope + step * 5 * loose_s / span_s) for step in range(-12, 13)]
        weights = [exp(min(width_s - widest_s, 0) / loose_s) for width_s, _, _ in nearby]
        _, slope, self._zero_s = (fmean(values, weights) for values in zip(*nearby, strict=True))
        self._host_s_per_tick = self._tick_s * (1 + slope)
        return True

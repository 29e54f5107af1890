"""The charts' figures and the gallery, from the line's records."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from statistics import median
from typing import Annotated, Any, Literal

import msgspec

from inline.grading.geometry import Outlet
from inline.line.control import is_running
from inline.records.reading import LENGTH_BIN_MM, MINUTE_S, PictureKind, Span, open_records, under
from inline.web.folder import LineFolder

Period = Literal["now", "shift", "lot"]
PERIODS_S = {"now": 10 * MINUTE_S, "shift": 8 * 60 * MINUTE_S}
FRESH_S = {"now": 1, "shift": 5, "lot": 5}  # pages that ask within this time share one answer
MOST_POINTS = 100
NEIGHBOURS = 6  # on each side
FAR, SIGMAS = 2.5, 4.0


class Asked(msgspec.Struct):
    period: Period = "now"


class Pictures(msgspec.Struct):
    kind: PictureKind = "ejected"
    most: Annotated[int, msgspec.Meta(ge=1, le=100)] = 12


class Picture(msgspec.Struct):
    id: Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]


def odd_valves(shots: Sequence[int]) -> dict[int, Literal["more", "fewer"]]:
    """The places in a row that stand far from the valves on both sides of them, by more than chance allows.

    Product thins out towards a belt's edges, so a count between those of its two sides is never odd.
    """
    odd: dict[int, Literal["more", "fewer"]] = {}
    for place, count in enumerate(shots):
        before, after = shots[max(place - NEIGHBOURS, 0) : place], shots[place + 1 : place + 1 + NEIGHBOURS]
        if not (sides := [median(side) for side in (before, after) if side]):
            continue
        inland = min(len(before), len(after)) >= NEIGHBOURS // 2
        if count > FAR * max(sides) and count - max(sides) > SIGMAS * math.sqrt(count):
            odd[place] = "more"
        elif inland and count < min(sides) / FAR and min(sides) - count > SIGMAS * math.sqrt(min(sides)):
            odd[place] = "fewer"
    return odd


class Figures:
    def __init__(self, folder: LineFolder):
        self._file = folder.file
        self._shared = lru_cache(2 * len(FRESH_S))(self._figures)

    def figures(self, asked: Asked) -> dict[str, Any]:
        return self._shared(asked.period, time.monotonic() // FRESH_S[asked.period])

    def _figures(self, period: Period, _: float) -> dict[str, Any]:
        now = time.time()
        with open_records(self._file.path, stopped=not is_running(self._file.path)) as records:
            lot = next((lot for lot in records.lots(1) if lot["closed"] is None), None)
            since = now - PERIODS_S[period] if period != "lot" else lot["opened"] if lot else now
            since, lately = (moment // MINUTE_S * MINUTE_S for moment in (since, now - PERIODS_S["now"]))
            every_s = math.ceil((now - since + 1) / MOST_POINTS / MINUTE_S) * MINUTE_S
            span = (
                Span(lot["name"] if lot else None, since if lot else now + 1) if period == "lot" else Span(since=since)
            )
            periods = records.counts_over_time(span, every_s)
            recent = records.counts(Span(since=lately))
            faults = records.log("faults", span, 20)
        counts = Counter[str]()
        for _, part in periods:
            counts.update(part)
        return {
            "since": since,
            "until": now,
            "every_s": every_s,
            "over_time": [[start, part["pieces"], part["ejected"]] for start, part in periods],
            "pieces": counts["pieces"],
            "ejected": counts["ejected"],
            "escaped": counts["escaped"],
            "outgoing": counts["outgoing"],
            "within": under("outgoing/", counts),
            "limits": under("limit/", counts),
            "classes": under("class/", counts),
            "grades": under("grade/", counts),
            "lengths": {verdict: under(f"length/{verdict}/", counts) for verdict in ("pass", "eject")},
            "length_bin_mm": LENGTH_BIN_MM,
            "valves": {name: _valves(name, outlet, counts, recent) for name, outlet in self._file.line.outlets.items()},
            "lot": lot,
            "faults": faults,
        }

    def pictures(self, asked: Pictures) -> list[dict[str, Any]]:
        with open_records(self._file.path) as records:
            return records.pictures(asked.kind, most=asked.most)

    def picture(self, asked: Picture) -> dict[str, bytes]:
        with open_records(self._file.path) as records:
            return dict(zip(("colours", "labels"), records.images(asked.id), strict=True))


def _valves(name: str, outlet: Outlet, counts: Counter[str], recent: Counter[str]) -> list[dict[str, Any]]:
    """In their order across the belt. A warning is always of the last ten minutes, so that it ends after cleaning."""
    valves = [outlet.valve_at(lane) for lane in range(outlet.valves)]
    working = [valve for valve in valves if valve not in outlet.disabled]
    odd = {working[place]: how for place, how in odd_valves([recent[f"valve/{name}/{v}"] for v in working]).items()}
    return [
        {
            "valve": valve,
            "across_mm": outlet.across_mm + (lane + 0.5) * outlet.pitch_mm,
            "shots": counts[f"valve/{name}/{valve}"],
            "odd": odd.get(valve),
        }
        for lane, valve in enumerate(valves)
    ]

"""Turns what the air should cover into openings of ranges of valves. Everything is in belt millimetres."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.grading.geometry import Outlet
from inline.vectors import kernel

Span = tuple[float, float]


class Opening(NamedTuple):
    first_valve: int
    valve_count: int
    from_mm: float
    to_mm: float


class ShotPlanner:
    """Remembers what each valve is already booked for, so that overlapping shots stay within its longest on-time."""

    def __init__(self, outlet: Outlet, longest_on_ms: float):
        self._outlet, self._longest_on_ms = outlet, longest_on_ms
        self._working = np.array([outlet.valve_at(lane) not in outlet.disabled for lane in range(outlet.valves)])
        self._booked: list[list[Span]] = [[] for _ in range(outlet.valves)]

    def plan(self, cover: NDArray[np.float64], mm_per_ms: float, earliest_mm: float) -> list[Opening] | None:
        """None if the shot would have to start before `earliest_mm`; nothing is then booked."""
        outlet = self._outlet
        longest_mm, rest_mm = self._longest_on_ms * mm_per_ms, outlet.rest_ms * mm_per_ms
        sizes = outlet.across_mm, outlet.pitch_mm, outlet.side_margin_mm, outlet.margin_mm
        wanted = _lanes_to_open(cover, self._working, *sizes, outlet.least_on_ms * mm_per_ms, outlet.group_mm).tolist()

        lanes = [
            (lane, self._fit(self._booked[lane], from_mm, to_mm, longest_mm, rest_mm))
            for first, count, from_mm, to_mm in wanted
            for lane in range(int(first), int(first + count))
        ]
        if any(spans and spans[0][0] < earliest_mm for _, spans in lanes):
            return None
        for lane, spans in lanes:
            self._book(lane, spans, earliest_mm - longest_mm, rest_mm)
        return list(self._openings(lanes))

    def forget(self) -> None:
        """For when the controller's queue has been cleared."""
        for booked in self._booked:
            booked.clear()

    @staticmethod
    def _fit(booked: list[Span], from_mm: float, to_mm: float, longest_mm: float, rest_mm: float) -> list[Span]:
        """What of a span is not booked yet, with a rest wherever the valve would otherwise stay open too long."""
        spans: list[Span] = []
        open_since_mm = from_mm
        for start, end in [*booked, (math.inf, math.inf)]:
            if end + rest_mm <= from_mm:
                continue
            while from_mm < min(start, to_mm):
                until_mm = min(start, to_mm, open_since_mm + longest_mm)
                if until_mm + rest_mm > start and end - open_since_mm > longest_mm:
                    until_mm = start - rest_mm
                if until_mm > from_mm:
                    spans.append((from_mm, until_mm))
                if until_mm >= min(start - rest_mm, to_mm):
                    break
                open_since_mm = from_mm = until_mm + rest_mm
            if end >= to_mm:
                break
            runs_on = bool(spans) and spans[-1][1] + rest_mm > start
            open_since_mm = open_since_mm if runs_on else start
            from_mm = max(from_mm, end)
            if from_mm - open_since_mm >= longest_mm:
                open_since_mm = from_mm = max(from_mm, end + rest_mm)
        return spans

    def _book(self, lane: int, spans: list[Span], past_mm: float, rest_mm: float) -> None:
        merged: list[Span] = []
        for start, end in sorted(self._booked[lane] + spans):
            if merged and start < merged[-1][1] + rest_mm * 0.999:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            elif end > past_mm:
                merged.append((start, end))
        self._booked[lane] = merged

    def _openings(self, lanes: list[tuple[int, list[Span]]]) -> Iterator[Opening]:
        for (_, spans), alike in groupby(enumerate(lanes), lambda entry: (entry[1][0] - entry[0], entry[1][1])):
            valves = [self._outlet.valve_at(lane) for _, (lane, _) in alike]
            for from_mm, to_mm in spans:
                yield Opening(min(valves), len(valves), from_mm, to_mm)


@kernel
def _lanes_to_open(
    cover: NDArray[np.float64],
    working: NDArray[np.bool_],
    across_mm: float,
    pitch_mm: float,
    side_margin_mm: float,
    margin_mm: float,
    least_mm: float,
    group_mm: float,
) -> NDArray[np.float64]:
    """Rows of first lane, lane count, from and to."""
    lanes = len(working)
    from_mm, to_mm = np.full(lanes, np.inf), np.full(lanes, -np.inf)
    for index in range(len(cover)):
        left_mm, right_mm = cover[index, 0] - across_mm, cover[index, 1] - across_mm
        grow_mm = max(side_margin_mm, (left_mm - right_mm) / 2 + 1e-3)
        first, last = math.floor((left_mm - grow_mm) / pitch_mm), math.ceil((right_mm + grow_mm) / pitch_mm)
        for lane in range(max(first, 0), min(last, lanes)):
            reach = 0 if working[lane] else 1
            for near in range(max(lane - reach, 0), min(lane + reach + 1, lanes)):
                if working[near]:
                    from_mm[near] = min(from_mm[near], cover[index, 2] - margin_mm)
                    to_mm[near] = max(to_mm[near], cover[index, 3] + margin_mm)

    groups, count, shortest_mm = np.empty((lanes, 4)), 0, 0.0
    for lane in range(lanes):
        if from_mm[lane] > to_mm[lane]:
            continue
        short_mm = max(0.0, least_mm - (to_mm[lane] - from_mm[lane]))
        start_mm, end_mm = from_mm[lane] - short_mm / 2, to_mm[lane] + short_mm / 2
        if count and groups[count - 1, 0] + groups[count - 1, 1] == lane:
            group = groups[count - 1]
            both_from_mm, both_to_mm = min(group[2], start_mm), max(group[3], end_mm)
            if both_to_mm - both_from_mm <= min(shortest_mm, end_mm - start_mm) + group_mm:
                group[1], group[2], group[3] = group[1] + 1, both_from_mm, both_to_mm
                shortest_mm = min(shortest_mm, end_mm - start_mm)
                continue
        groups[count, 0], groups[count, 1], groups[count, 2], groups[count, 3] = lane, 1, start_mm, end_mm
        count, shortest_mm = count + 1, end_mm - start_mm
    return groups[:count]

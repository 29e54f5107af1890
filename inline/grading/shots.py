"""Turns what the air should cover into openings of ranges of valves. Everything is in belt millimetres."""

import math
from typing import NamedTuple

from inline.grading.geometry import Outlet, Stretch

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
        self._booked: list[list[Span]] = [[] for _ in range(outlet.valves)]

    def plan(self, stretches: list[Stretch], mm_per_ms: float, earliest_mm: float) -> list[Opening] | None:
        """None if the shot would have to start before `earliest_mm`; nothing is then booked."""
        outlet, booked = self._outlet, self._booked
        longest_mm, rest_mm = self._longest_on_ms * mm_per_ms, outlet.rest_ms * mm_per_ms
        fitted: list[tuple[int, int, list[Span]]] = []  # the first and the last of some lanes, and their spans
        for first, last, from_mm, to_mm in self._grouped(stretches, outlet.least_on_ms * mm_per_ms):
            for lane in range(first, last + 1):
                spans = self._fit(booked[lane], from_mm, to_mm, longest_mm, rest_mm)
                if spans and spans[0][0] < earliest_mm:
                    return None
                joins = fitted and fitted[-1][1] == lane - 1 and fitted[-1][2] == spans
                fitted.append((fitted.pop()[0] if joins else lane, lane, spans))
        openings = []
        for first, last, spans in fitted:
            valve = outlet.valve_at(last if outlet.reversed else first)
            openings += [Opening(valve, last + 1 - first, *span) for span in spans]
            for lane in range(first, last + 1):
                self._book(lane, spans, earliest_mm - longest_mm, rest_mm)
        return openings

    def _grouped(self, stretches: list[Stretch], least_mm: float) -> list[tuple[int, int, float, float]]:
        """The first and the last of lanes that share a pulse, and its from and to."""
        margin_mm, group_mm, shortest_mm = self._outlet.margin_mm, self._outlet.group_mm, 0.0
        groups: list[tuple[int, int, float, float]] = []
        for lane, from_mm, to_mm in stretches:
            grow_mm = max(margin_mm, (least_mm - to_mm + from_mm) / 2)
            from_mm, to_mm = from_mm - grow_mm, to_mm + grow_mm
            if groups and groups[-1][1] == lane - 1:
                first, _, start_mm, end_mm = groups[-1]
                start_mm, end_mm = min(start_mm, from_mm), max(end_mm, to_mm)
                shortest_mm = min(shortest_mm, to_mm - from_mm)
                if end_mm - start_mm <= shortest_mm + group_mm:
                    groups[-1] = first, lane, start_mm, end_mm
                    continue
            groups.append((lane, lane, from_mm, to_mm))
            shortest_mm = to_mm - from_mm
        return groups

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

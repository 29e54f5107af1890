"""Labelled lines in, verdicts out. The line and `inline sort` both grade through this."""

import math
from bisect import insort
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.grading.geometry import Geometry
from inline.grading.inspection import Inspection
from inline.grading.merging import LineMerger
from inline.grading.pieces import PieceBuilder, Records
from inline.grading.recipe import STRAIGHT_ON, Recipe
from inline.grading.runs import NO_RUNS, Runs, runs_of
from inline.grading.verdicts import Decision, Verdict, decide
from inline.labels import UNKNOWN
from inline.vectors import kernel

Cover = NDArray[np.float64]  # rectangles: across from, across to, along from, along to, in mm


class Graded(NamedTuple):
    verdict: Verdict
    cover: Cover | None  # what the air should reach, unless the piece goes straight on
    ended: bool  # false for an early look at a piece that is still passing
    cut: bool  # it did not end: it reached the longest that a piece can be
    front_mm: float
    seen_mm: float  # the end of the line that settled it
    inspection: Inspection  # the settings that graded it


class Grader:
    def __init__(
        self,
        cameras: Sequence[Geometry],
        inspection: Inspection,
        first_look_mm: float = math.inf,
        longest_mm: float = math.inf,
        first_piece: int = 0,
    ):
        self._places = np.array([(camera.across_mm, camera.mm_per_pixel) for camera in cameras], np.float64)
        self._first_look_mm, self._longest_mm = first_look_mm, longest_mm
        self._merger = LineMerger(len(cameras))
        self._builder = PieceBuilder(cameras, first_look_mm, longest_mm, first_piece)
        self._inspections = deque([(-math.inf, inspection)])
        self._gaps: deque[tuple[float, float]] = deque()
        self._ejected_early: dict[int, tuple[float, Decision]] = {}
        self._unjudged_mm = math.inf

    @property
    def complete_mm(self) -> float:
        """How far every camera has seen."""
        return min(self._merger.complete_mm)

    @property
    def decided_mm(self) -> float:
        """How far every piece has a verdict."""
        return min(self.complete_mm, self._unjudged_mm)

    def change(self, from_mm: float, inspection: Inspection) -> None:
        """Pieces that begin at or after `from_mm` are graded by `inspection`."""
        insort(self._inspections, (from_mm, inspection), key=lambda change: change[0])

    def add(self, camera: int, edges_mm: NDArray[np.float64], runs: Runs) -> list[Graded]:
        looks, patches, self._unjudged_mm, _ = self._builder.add(*self._merger.add(camera, edges_mm, runs))
        if not len(looks):
            return []
        graded = [self._grade(patches[first:last], *look) for first, last, *look in looks.tolist()]
        self._forget(self.complete_mm - 2 * self._longest_mm)
        return [one for one in graded if one]

    def add_gap(self, camera: int, from_mm: float, to_mm: float) -> list[Graded]:
        """Belt that a camera did not see. Pieces that reach into it are ejected."""
        if self._gaps and self._gaps[-1][0] <= from_mm <= self._gaps[-1][1]:
            self._gaps[-1] = self._gaps[-1][0], max(to_mm, self._gaps[-1][1])
        else:
            self._forget(self.complete_mm - 2 * self._longest_mm)
            self._gaps.append((from_mm, to_mm))
        return self.add(camera, np.array([from_mm, to_mm]), NO_RUNS)

    def finish(self) -> list[Graded]:
        """Ends the pieces that are in view, as empty belt would."""
        ends_mm = self._merger.complete_mm
        last_mm = max(ends_mm) + 1
        edges_mm = [np.array([end_mm if end_mm > -math.inf else last_mm - 1, last_mm]) for end_mm in ends_mm]
        return [one for camera, edges in enumerate(edges_mm) for one in self.add(camera, edges, NO_RUNS)]

    def _grade(
        self, patches: Records, number: int, front_mm: float, seen_mm: float, ended: bool, cut: bool, continued: bool
    ) -> Graded | None:
        inspection = next(one for from_mm, one in reversed(self._inspections) if from_mm <= front_mm)
        spans_a_change = any(front_mm < from_mm < seen_mm for from_mm, _ in self._inspections)
        piece, tail_mm = inspection.piece(number, patches, former=spans_a_change)
        piece.whole = ended and not cut and not continued
        piece.in_gap = any(start <= tail_mm + 1e-3 and front_mm <= end + 1e-3 for start, end in self._gaps)
        if piece.whole and piece.area_mm2 < inspection.recipe.ignore_below_mm2:
            return None

        # Air that has been sent cannot be taken back.
        _, decision = self._ejected_early.pop(number, None) or (None, decide(piece, inspection.recipe))
        cover = None
        if decision.outlet != STRAIGHT_ON:
            if not ended:
                self._ejected_early[number] = front_mm, decision
            # The part of a long piece that earlier looks let by may have passed the nozzles.
            cover = _cover(patches, self._places, min(seen_mm, tail_mm) - 1.25 * self._first_look_mm)
        return Graded(Verdict.of(piece, decision), cover, ended, cut, front_mm, seen_mm, inspection)

    def _forget(self, before_mm: float) -> None:
        while len(self._inspections) > 1 and self._inspections[1][0] < before_mm:
            self._inspections.popleft()
        while self._gaps and self._gaps[0][1] < before_mm:
            self._gaps.popleft()
        for number in [number for number, (front_mm, _) in self._ejected_early.items() if front_mm < before_mm]:
            del self._ejected_early[number]


def warm_grading() -> None:
    """Compiles the kernels, by grading one foreign piece."""
    cameras = [Geometry(8, 1.0, 1.0)]
    labels = np.full((8, 8), UNKNOWN, np.uint8)
    grader = Grader(cameras, Inspection(Recipe(), cameras, [()]))
    grader.add(0, np.arange(9.0), runs_of(labels, labels))
    grader.finish()


@kernel
def _cover(patches: Records, places: NDArray[np.float64], from_mm: float) -> Cover:
    cover, count = np.empty((len(patches), 4)), 0
    for patch in patches:
        if patch.to_mm > from_mm:
            across_mm, pixel_mm = places[patch.camera, 0], places[patch.camera, 1]
            start_mm, stop_mm = across_mm + patch.start * pixel_mm, across_mm + patch.stop * pixel_mm
            if count and cover[count - 1, 1] == start_mm and cover[count - 1, 3] == patch.to_mm:
                cover[count - 1, 1] = stop_mm
            else:
                cover[count, 0], cover[count, 1] = start_mm, stop_mm
                cover[count, 2], cover[count, 3] = patch.from_mm, patch.to_mm
                count += 1
    return cover[:count]

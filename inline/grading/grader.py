"""Labelled lines in, verdicts out. The line and `inline sort` both grade through this."""

import itertools
import math
from bisect import insort
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.grading.aiming import Cover, aim, is_single, warm_aiming
from inline.grading.geometry import Geometry
from inline.grading.inspection import Inspection
from inline.grading.measuring import Shape
from inline.grading.merging import LineMerger
from inline.grading.pieces import LOOKS_PER_REACH, PieceBuilder, Records, lines_of
from inline.grading.recipe import REJECT, STRAIGHT_ON, Recipe
from inline.grading.runs import NO_RUNS, Runs, runs_of
from inline.grading.separation import Separator
from inline.grading.tolerance import LotKeeper
from inline.grading.verdicts import FOREIGN, Decision, Piece, Verdict, decide
from inline.grading.views import RECHECK
from inline.labels import UNKNOWN

FIRST_PART = 5 * 10**10  # pieces that were taken out of clumps are numbered from here
SINGLE_WIDTHS, SINGLE_AREA = 1.7, 1.35  # the most that one bent piece measures, in widths and in length × width
SPLINTER = 2.0  # squares of the width
TOUCH_MM = 1e-3


class Cutoffs(NamedTuple):
    """Lengths of belt. A recording, which has no nozzles to be in time for, needs none."""

    first_look_mm: float = math.inf
    longest_mm: float = math.inf
    settle_mm: float = 0.0  # by then a shot's outcome is known


class Graded(NamedTuple):
    verdict: Verdict
    cover: Cover | None  # what the air should reach, unless the piece goes straight on
    ended: bool  # false for an early look at a piece that is still passing
    cut: bool  # it did not end: it reached the longest that a piece can be
    front_mm: float
    seen_mm: float  # the end of the line that settled it
    inspection: Inspection  # the settings that graded it


class _Look(NamedTuple):
    number: int
    front_mm: float
    seen_mm: float
    ended: bool
    cut: bool
    continued: bool


class Grader:
    def __init__(
        self, cameras: Sequence[Geometry], inspection: Inspection, cutoffs: Cutoffs | None = None, first_piece: int = 0
    ):
        self._places = np.array([(camera.across_mm, camera.mm_per_pixel) for camera in cameras], np.float64)
        self._cutoffs = cutoffs = cutoffs or Cutoffs()
        self._reach_mm = cutoffs.first_look_mm * (1 + 1 / LOOKS_PER_REACH)  # further back may have passed the nozzles
        self._can_wait_mm = cutoffs.first_look_mm * (1 - 1 / LOOKS_PER_REACH)  # a shorter piece, for the next look
        self._merger, self._separator = LineMerger(len(cameras)), Separator(self._places)
        self._builder = PieceBuilder(cameras, cutoffs.first_look_mm, cutoffs.longest_mm, first_piece)
        self._part_numbers = itertools.count(first_piece + FIRST_PART)
        self._inspections = deque([(-math.inf, inspection)])
        self._lots = {inspection: LotKeeper(inspection.recipe, cutoffs.settle_mm)}
        self._gaps: list[tuple[Geometry, deque[tuple[float, float]]]] = [(camera, deque()) for camera in cameras]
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

    @property
    def lot(self) -> LotKeeper:
        return self._lots[self._inspections[-1][1]]

    def change(self, from_mm: float, inspection: Inspection) -> None:
        """Pieces that begin at or after `from_mm` are graded by `inspection`. The same tolerances keep their books."""
        lot = LotKeeper(inspection.recipe, self._cutoffs.settle_mm)
        self._lots[inspection] = self.lot if lot.terms == self.lot.terms else lot
        insort(self._inspections, (from_mm, inspection), key=lambda change: change[0])

    def add(self, camera: int, edges_mm: NDArray[np.float64], runs: Runs) -> list[Graded]:
        looks, patches, self._unjudged_mm, open_mm = self._builder.add(*self._merger.add(camera, edges_mm, runs))
        if self._inspections[-1][1].recipe.piece_width_mm:  # the newest pieces of a clump wait for the next look
            self._unjudged_mm = max(open_mm, self._unjudged_mm - self._can_wait_mm)
        if not len(looks):
            return []
        graded = [
            one for first, last, *look in looks.tolist() for one in self._grade(patches[first:last], _Look(*look))
        ]
        self._forget()
        return graded

    def add_gap(self, camera: int, from_mm: float, to_mm: float) -> list[Graded]:
        """Belt that a camera did not see. Pieces that reach into it are ejected."""
        _, gaps = self._gaps[camera]
        if gaps and gaps[-1][0] <= from_mm <= gaps[-1][1]:
            gaps[-1] = gaps[-1][0], max(to_mm, gaps[-1][1])
        else:
            self._forget()
            gaps.append((from_mm, to_mm))
        return self.add(camera, np.array([from_mm, to_mm]), NO_RUNS)

    def finish(self) -> list[Graded]:
        """Ends the pieces that are in view, as empty belt would."""
        ends_mm = self._merger.complete_mm
        last_mm = max(ends_mm) + 1
        edges_mm = [np.array([end_mm if end_mm > -math.inf else last_mm - 1, last_mm]) for end_mm in ends_mm]
        return [one for camera, edges in enumerate(edges_mm) for one in self.add(camera, edges, NO_RUNS)]

    def _grade(self, patches: Records, look: _Look) -> Iterator[Graded]:
        inspection = next(one for from_mm, one in reversed(self._inspections) if from_mm <= look.front_mm)
        former = any(look.front_mm < from_mm < look.seen_mm for from_mm, _ in self._inspections)
        width_mm, shape = inspection.recipe.piece_width_mm, inspection.shape(patches)
        seen_whole = look.ended and look.seen_mm - look.front_mm < self._cutoffs.first_look_mm
        if not width_mm or (
            _is_one_piece(shape, width_mm) and (seen_whole or not self._separator.has_settled_some(patches, width_mm))
        ):
            piece = inspection.piece(look.number, patches, shape, former)
            piece.whole = look.ended and not look.cut and not look.continued
            yield from self._judge(piece, patches, look, shape.tail_mm, inspection, former)
            return

        end_mm = shape.tail_mm
        for part in self._separator.parts(patches, width_mm, end_mm, look.ended, self._reach_mm):
            if not part.settled and part.front_mm > look.seen_mm - self._can_wait_mm:
                continue
            piece = inspection.piece(next(self._part_numbers), part.own, inspection.shape(part.own), former)
            if part.near is not None:
                _, wider, piece.readable_share = inspection.contents(part.near, former)
                # The crevice between two pieces is partly belt, and so like nothing in training.
                foreign = [spots for spots in piece.spots if spots.classes == FOREIGN]
                piece.spots = foreign + [spots for spots in wider if spots.classes != FOREIGN]
            cut = look.cut and part.tail_mm > end_mm - TOUCH_MM
            continued = part.front_mm < max(
                look.front_mm + TOUCH_MM if look.continued else -math.inf, end_mm - self._reach_mm - width_mm
            )
            splinter = piece.area_mm2 < SPLINTER * width_mm**2  # more likely the end of a neighbour
            piece.whole = part.settled and not (cut or continued or splinter)
            # Only what is too long for any piece is a streak.
            own_look = _Look(piece.id, part.front_mm, look.seen_mm, part.settled, cut and continued, continued)
            yield from self._judge(piece, part.own, own_look, part.tail_mm, inspection, former, end_mm)

    def _judge(
        self,
        piece: Piece,
        patches: Records,
        look: _Look,
        tail_mm: float,
        inspection: Inspection,
        former: bool,
        clump_end_mm: float | None = None,
    ) -> Iterator[Graded]:
        recipe = inspection.recipe
        piece.in_gap = any(
            start <= tail_mm + TOUCH_MM and look.front_mm <= end + TOUCH_MM and self._is_under(camera, patches)
            for camera, gaps in self._gaps
            for start, end in gaps
        )
        if piece.whole and piece.area_mm2 < recipe.ignore_below_mm2:
            return
        decision = decide(piece, recipe)
        _, earlier = self._ejected_early.pop(look.number, (None, None))
        # Air that has been sent cannot be taken back, but no grade's outlet may keep what turns out to be a reject.
        if earlier and (earlier.grade in (REJECT, RECHECK) or decision.grade != REJECT):
            decision = earlier
        if (
            look.ended
            and decision.outlet == STRAIGHT_ON
            and (over := self._lots[inspection].refuses(piece, look.seen_mm))
        ):
            reason = f"{over.name}: the lot has no room for it within {over.share:.1%}"
            decision = Decision(REJECT, recipe.reject_outlet, over.name, reason)
        cover = None
        if decision.outlet != STRAIGHT_ON:
            if not look.ended:
                self._ejected_early[look.number] = look.front_mm, decision
            cover = aim(piece, patches, self._places, inspection, former, (clump_end_mm or tail_mm) - self._reach_mm)
        yield Graded(Verdict.of(piece, decision), cover, look.ended, look.cut, look.front_mm, look.seen_mm, inspection)

    def _is_under(self, camera: Geometry, patches: Records) -> bool:
        across_mm, pixel_mm = self._places[patches["camera"]].T
        left_mm, right_mm = across_mm + patches["start"] * pixel_mm, across_mm + patches["stop"] * pixel_mm
        return bool(left_mm.min() <= camera.across_to_mm + TOUCH_MM and camera.across_mm <= right_mm.max() + TOUCH_MM)

    def _forget(self) -> None:
        before_mm = self.complete_mm - 2 * self._cutoffs.longest_mm
        while len(self._inspections) > 1 and self._inspections[1][0] < before_mm:
            del self._lots[self._inspections.popleft()[1]]
        for _, gaps in self._gaps:
            while gaps and gaps[0][1] < before_mm:
                gaps.popleft()
        for number in [number for number, (front_mm, _) in self._ejected_early.items() if front_mm < before_mm]:
            del self._ejected_early[number]


def _is_one_piece(piece: Shape, width_mm: float) -> bool:
    slim = piece.width_mm <= SINGLE_WIDTHS * width_mm and piece.area_mm2 <= SINGLE_AREA * width_mm * piece.length_mm
    return piece.length_mm <= SINGLE_WIDTHS * width_mm or (slim and is_single(piece) and piece.length_mm > 3 * width_mm)


def warm_grading(recipe: Recipe) -> None:
    """Compiles the kernels that a recipe needs, on one foreign piece."""
    cameras, places, labels = [Geometry(8, 1.0, 1.0)], np.array([[0.0, 1.0]]), np.full((8, 8), UNKNOWN, np.uint8)
    inspection, runs = Inspection(Recipe(), cameras, [()]), runs_of(labels, labels)
    patches = PieceBuilder(cameras, math.inf, math.inf).add(lines_of(0, 0, np.arange(10.0), runs), runs).patches
    inspection.piece(0, patches, inspection.shape(patches), former=False)
    warm_aiming(patches, places, inspection, recipe.aim == "defect")
    if recipe.piece_width_mm:
        list(Separator(places).parts(patches, 8.0, 8.0, True, math.inf))

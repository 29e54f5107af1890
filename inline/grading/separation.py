"""Takes a clump apart into pieces of a known width.

Each piece is a bar, and gets the pixels that are nearest to it. A round piece is a bar of no length. Pieces that lie
end to end in one line stay one. What no bar can claim is the rest, which is judged as it is.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.grading.bars import ACROSS, AHEAD, ALONG, BACK, CELLS, COS, SIN, Doubles, distance, find_bars
from inline.grading.pieces import PATCH, Records
from inline.vectors import (
    LANES,
    Floats,
    Vector,
    first_lane,
    first_run,
    kernel,
    lane_numbers,
    least,
    load,
    minimum,
    routine,
    splat,
    step,
    store,
    where,
)

# A settled bar's last columns: where that look was taken, and where its piece ends.
SETTLED, TAIL = AHEAD + 1, AHEAD + 2
LATER_MM = 0.01  # between two looks, at least
SHARED_PIXELS = 3  # a pixel that is no more than this nearer to another bar may be either's
_OWN, _NEAR = range(2)  # each bar has two piles of patches
_PILE, _PATCH, _START, _STOP = range(4)  # a cut's columns

Cuts = NDArray[np.int32]


class Part(NamedTuple):
    own: Records
    near: Records | None  # with what may be either its own or a neighbour's, for the defects that lie where they touch
    front_mm: float
    tail_mm: float
    settled: bool  # no later look will change it, or give it again


class Separator:
    """Remembers the pieces that it has settled, since a long clump is looked at again and again as it passes."""

    def __init__(self, places: Doubles):
        self._places = places  # of each camera: where its sample 0 starts, and its pixels' width
        self._settled = np.empty((0, TAIL + 1))

    def has_settled_some(self, patches: Records, width_mm: float) -> bool:
        return bool(len(self._settled) and len(self._settled_in(patches, width_mm)))

    def _settled_in(self, patches: Records, width_mm: float) -> Doubles:
        return self._settled[_lie_on(self._settled, patches, self._places, width_mm / CELLS)]

    def parts(self, patches: Records, width_mm: float, end_mm: float, ended: bool, reach_mm: float) -> Iterator[Part]:
        """`end_mm` is where the clump is seen up to; nothing over `reach_mm` back from there is new."""
        self._settled = self._settled[self._settled[:, ALONG] > end_mm - 3 * reach_mm]
        known = self._settled_in(patches, width_mm)
        patches = _after(patches, end_mm - reach_mm - 2 * width_mm)
        bars, heaped = find_bars(patches, self._places, width_mm, known)
        # With no new bar, what follows the settled pieces is too thin for one. With a heap, a piece that an earlier
        # look left for this one may lie anywhere in the clump.
        rest_mm = math.inf if len(bars) else -math.inf if heaped else float(known[:, TAIL].max(initial=-math.inf))
        piles, begins, extents = _share_out(patches, self._places, known, bars, width_mm, rest_mm)
        settled, begins = [], begins.tolist()
        for bar, (front_mm, tail_mm, shared_pixels) in enumerate(extents.tolist()):
            own, near, stop = begins[2 * bar : 2 * bar + 3]
            if near > own:
                if (done := ended or (bar < len(bars) and tail_mm < end_mm - width_mm)) and not ended:
                    settled.append([*bars[bar].tolist(), end_mm + LATER_MM, tail_mm])
                yield Part(piles[own:near], piles[near:stop] if shared_pixels > 0 else None, front_mm, tail_mm, done)
        if settled:
            self._settled = np.array(sorted(self._settled.tolist() + settled))


@kernel
def _after(patches: Records, from_mm: float) -> Records:
    kept, count = np.empty_like(patches), 0
    for patch in patches:
        kept[count] = patch
        count += patch.to_mm > from_mm
    return kept[:count]


@kernel
def _lie_on(bars: Doubles, patches: Records, places: Doubles, within_mm: float) -> NDArray[np.bool_]:
    """Which bars are this clump's, and not another's. They are in order along the belt."""
    found, first = np.zeros(len(bars), np.bool_), 0
    for patch in patches if len(bars) else patches[:0]:
        # Patches come nearly in order, so the bars beside one are found in a step or two from those of the last.
        while first and bars[first - 1, ALONG] >= patch.from_mm - within_mm:
            first -= 1
        while first < len(bars) and bars[first, ALONG] < patch.from_mm - within_mm:
            first += 1
        edge_mm, pixel_mm, bar = places[patch.camera, 0], places[patch.camera, 1], first
        while bar < len(bars) and bars[bar, ALONG] <= patch.to_mm + within_mm:
            at_mm = bars[bar, ACROSS] - edge_mm
            found[bar] |= patch.start * pixel_mm - within_mm <= at_mm <= patch.stop * pixel_mm + within_mm
            bar += 1
    return found


@step
def _cut(cuts: Cuts, count: int, pile: int, patch: int, start: int, stop: int) -> int:
    """Past the end of `cuts`, it only counts."""
    row = np.uintp(min(count, len(cuts) - 1))
    cuts[row, _PILE], cuts[row, _PATCH], cuts[row, _START], cuts[row, _STOP] = pile, patch, start, stop
    return count + 1


@step
def _cut_lanes(cuts: Cuts, count: int, pile: int, patch: int, column: int, lanes: int) -> int:
    while lanes:
        first, stop, lanes = first_run(lanes)
        count = _cut(cuts, count, pile, patch, column + first, column + stop)
    return count


@step
def _close_bars(
    bars: Floats, place: tuple[float, float, float], slack: float, most: float, width: float, apart: Floats, close: Cuts
) -> int:
    """Lists the bars that are within `slack` of being the nearest to a place, or nearer than `most`.

    One that was settled before the place was first looked at has no claim on it. If that is the nearest, neither has
    any that is over a width away.
    """
    (along, across, looked), count = place, 0
    nearest = nearest_of_all = splat(np.inf)
    for bar in range(0, bars.shape[1], LANES):
        offsets = along - load(bars, (ALONG, bar)), across - load(bars, (ACROSS, bar))
        reaches = load(bars, (BACK, bar)), load(bars, (AHEAD, bar))
        these = distance(*offsets, load(bars, (COS, bar)), load(bars, (SIN, bar)), *reaches)
        nearest_of_all = minimum(nearest_of_all, these)
        these = where(load(bars, (SETTLED, bar)) < looked, np.inf, these)
        store(apart, (0, bar), these)
        nearest = minimum(nearest, these)
    if least(nearest) > max(least(nearest_of_all), width):
        return 0
    limit = max(least(nearest) + slack, most)
    for bar in range(0, bars.shape[1], LANES):
        lanes = load(apart, (0, bar)) <= limit
        while lanes:
            close[count], count, lanes = bar + first_lane(lanes), count + 1, lanes & (lanes - 1)
    return count


@step
def _owners(bars: Floats, close: Cuts, along: float, across: Vector, apart: Floats) -> tuple[Vector, Vector]:
    """For sixteen pixels: the nearest of the close bars, and its distance."""
    owner, nearest = splat(0.0), splat(np.inf)
    for place, bar in enumerate(close):
        offsets = along - bars[ALONG, bar], across - bars[ACROSS, bar]
        these = distance(*offsets, bars[COS, bar], bars[SIN, bar], bars[BACK, bar], bars[AHEAD, bar])
        store(apart, (1, place * LANES), these)
        owner, nearest = where(these < nearest, bar, owner), minimum(these, nearest)
    return owner, nearest


@routine
def _cut_up(
    patches: Records,
    places: Doubles,
    bars: Floats,
    known: int,
    sizes: tuple[float, float],
    apart: Floats,
    close: Cuts,
    cuts: Cuts,
) -> int:
    """The bars are columns, measured along from the first patch. The first `known` of them get nothing."""
    (width_mm, rest_mm), count, rest = sizes, 0, 2 * (len(close) - known)
    for index, patch in enumerate(patches):
        edge_mm, pixel_mm = places[patch.camera, 0], places[patch.camera, 1]
        along_mm = (patch.from_mm + patch.to_mm) / 2 - patches[0].from_mm
        middle_mm, wide_mm = edge_mm + (patch.start + patch.stop) / 2 * pixel_mm, (patch.stop - patch.start) * pixel_mm
        shared_mm, looked_mm = SHARED_PIXELS * pixel_mm, patch.from_mm + patch.waited_mm - patches[0].from_mm
        slack_mm, most_mm = shared_mm + wide_mm, (width_mm + wide_mm) / 2
        rivals = _close_bars(bars, (along_mm, middle_mm, looked_mm), slack_mm, most_mm, width_mm, apart, close)
        if not rivals or patch.to_mm > rest_mm:
            count = _cut(cuts, count, rest + _OWN, index, patch.start, patch.stop)
            continue
        if close[rivals - 1] < known:
            continue
        if rivals == 1:
            for pile in (_OWN, _NEAR):
                count = _cut(cuts, count, 2 * (close[0] - known) + pile, index, patch.start, patch.stop)
            continue
        for column in range(patch.start, patch.stop, LANES):
            across_mm = lane_numbers() * pixel_mm + (edge_mm + (column + 0.5) * pixel_mm)
            owner, nearest = _owners(bars, close[:rivals], along_mm, across_mm, apart)
            inside = (1 << min(patch.stop - column, LANES)) - 1
            for place, bar in enumerate(close[:rivals]):
                if bar >= known:
                    these, piles = load(apart, (1, place * LANES)), 2 * (bar - known)
                    near = (these <= width_mm / 2) | (these < nearest + shared_mm)
                    count = _cut_lanes(cuts, count, piles + _OWN, index, column, (owner == bar) & inside)
                    count = _cut_lanes(cuts, count, piles + _NEAR, index, column, near & inside)
    return count


@routine
def _pile_up(patches: Records, cuts: Cuts, piles: Records, begins: NDArray[np.int64], extents: Doubles) -> None:
    for cut in range(len(cuts)):
        begins[cuts[cut, _PILE] + 2] += 1
    for pile in range(2, len(begins)):
        begins[pile] += begins[pile - 1]
    for cut in range(len(cuts)):  # each pile's count moves on to the end of the pile, which is where the next begins
        pile, start, stop = cuts[cut, _PILE], cuts[cut, _START], cuts[cut, _STOP]
        piles[begins[pile + 1]] = patches[cuts[cut, _PATCH]]
        part, bar = piles[begins[pile + 1]], pile // 2
        part.start, part.stop = start, stop
        begins[pile + 1] += 1
        extents[bar, 2] += stop - start if pile % 2 == _NEAR else start - stop
        if pile % 2 == _OWN:
            extents[bar, 0], extents[bar, 1] = min(extents[bar, 0], part.from_mm), max(extents[bar, 1], part.to_mm)


@kernel
def _share_out(
    patches: Records, places: Doubles, known: Doubles, bars: Doubles, width_mm: float, rest_mm: float
) -> tuple[Records, NDArray[np.int64], Doubles]:
    """The new bars' piles and where each begins; and each bar's front, tail and pixels that are only near.

    The rest comes last, as one more bar. It also gets whatever ends after `rest_mm`.
    """
    count = len(known) + len(bars)
    columns = np.zeros((SETTLED + 1, (count + LANES - 1) // LANES * LANES), np.float32)
    for bar in range(columns.shape[1]):
        for field in range(AHEAD + 1 if bar < count else 0):
            value = known[bar, field] if bar < len(known) else bars[bar - len(known), field]
            columns[field, bar] = value - patches[0].from_mm if field == ALONG else value
        columns[SETTLED, bar] = known[bar, SETTLED] - patches[0].from_mm if bar < len(known) else np.inf
        if bar >= count:
            columns[ACROSS, bar] = 1e9
    apart, close = np.empty((2, count * LANES), np.float32), np.empty(count, np.int32)
    cuts = np.empty((3 * len(patches), 4), np.int32)
    needed = _cut_up(patches, places, columns, len(known), (width_mm, rest_mm), apart, close, cuts)
    if needed > len(cuts):
        cuts = np.empty((needed, 4), np.int32)
        _cut_up(patches, places, columns, len(known), (width_mm, rest_mm), apart, close, cuts)

    piles, extents = np.empty(needed, PATCH), np.zeros((len(bars) + 1, 3))
    begins = np.zeros(2 * len(extents) + 2, np.int64)
    for bar in range(len(extents)):
        extents[bar, 0], extents[bar, 1] = np.inf, -np.inf
    _pile_up(patches, cuts[:needed], piles, begins, extents)
    return piles, begins, extents

"""Takes a clump apart into pieces of a known width.

Each piece is a bar: a straight stretch that keeps half a width from the belt. A round piece is a bar of no length.
Pieces that lie end to end in one line stay one.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.grading.pieces import PATCH, Records
from inline.vectors import kernel

Floats = NDArray[np.float64]

CELLS = 8  # to a width, on the grid that bars are sought on
RIDGE = CELLS / 2 + 0.8  # a piece's middle is this many cells from the belt's nearest
NECK = 0.5 * RIDGE  # a bar ends where the clump is thinner
DIRECTIONS = 24
SEED_EVERY = 4  # cells
ALONG, ACROSS, COS, SIN, BACK, AHEAD = range(6)  # a bar's columns: a point on it, its direction, and its two reaches
WORTH, ANGLE = 6, 7  # and two more while it is sought
TAIL = 6  # or one more once it is settled: where its piece ends


class Part(NamedTuple):
    own: Records
    near: Records  # with what may be either its own or a neighbour's, for the defects that lie where they touch
    front_mm: float
    tail_mm: float
    settled: bool  # no later look will change it, or give it again


class Separator:
    """Remembers the pieces that it has settled, since a long clump is looked at again and again as it passes."""

    def __init__(self, places: Floats):
        self._places = places  # of each camera: where its sample 0 starts, and its pixels' width
        self._settled = np.empty((0, TAIL + 1))

    def parts(self, patches: Records, width_mm: float, open_mm: float, reach_mm: float) -> Iterator[Part]:
        """`open_mm` is where a clump that is still passing is seen up to; nothing over `reach_mm` back is new."""
        end_mm = patches["to_mm"].max()
        self._settled = self._settled[self._settled[:, ALONG] > end_mm - 3 * reach_mm]
        known = self._settled[_lie_on(self._settled, patches, self._places, width_mm / CELLS)]
        patches = patches[patches["to_mm"] > end_mm - reach_mm - 2 * width_mm]
        bars = _find_bars(patches, self._places, width_mm, known[:, :TAIL].copy())
        if len(bars) == len(known):  # what follows the settled pieces is too thin for a bar, and is judged as it is
            if len(rest := patches[patches["to_mm"] > known[:, TAIL].max(initial=-math.inf)]):
                yield Part(rest, rest, float(rest["from_mm"].min()), float(end_mm), open_mm == math.inf)
            return
        own, near = (_share_out(patches, self._places, bars, len(known), width_mm, shared) for shared in (False, True))
        settled = []
        for bar in range(len(bars) - len(known)):
            mine = own[0][own[1][bar] : own[1][bar + 1]]
            if len(mine):
                front_mm, tail_mm = float(mine["from_mm"].min()), float(mine["to_mm"].max())
                if done := tail_mm < open_mm - width_mm:
                    settled.append([*bars[len(known) + bar], tail_mm])
                yield Part(mine, near[0][near[1][bar] : near[1][bar + 1]], front_mm, tail_mm, done)
        if open_mm < math.inf:
            self._settled = np.vstack([self._settled, *settled])


@kernel
def _lie_on(bars: Floats, patches: Records, places: Floats, within_mm: float) -> NDArray[np.bool_]:
    """Which bars are this clump's, and not another's."""
    found = np.zeros(len(bars), np.bool_)
    for patch in patches:
        across_mm, pixel_mm = places[patch.camera, 0], places[patch.camera, 1]
        left_mm, right_mm = across_mm + patch.start * pixel_mm, across_mm + patch.stop * pixel_mm
        for bar in range(len(bars)):
            if patch.from_mm - within_mm <= bars[bar, ALONG] <= patch.to_mm + within_mm:
                found[bar] |= left_mm - within_mm <= bars[bar, ACROSS] <= right_mm + within_mm
    return found


@kernel
def _depths(patches: Records, places: Floats, cell_mm: float) -> tuple[NDArray[np.float32], float, float]:
    """Each cell's distance from the belt, and the grid's corner."""
    front_mm = left_mm = np.inf
    tail_mm = right_mm = -np.inf
    for patch in patches:
        across_mm, pixel_mm = places[patch.camera, 0], places[patch.camera, 1]
        front_mm, tail_mm = min(front_mm, patch.from_mm), max(tail_mm, patch.to_mm)
        left_mm, right_mm = (
            min(left_mm, across_mm + patch.start * pixel_mm),
            max(right_mm, across_mm + patch.stop * pixel_mm),
        )
    front_mm, left_mm = front_mm - cell_mm, left_mm - cell_mm
    depths = np.zeros((int((tail_mm - front_mm) / cell_mm) + 3, int((right_mm - left_mm) / cell_mm) + 3), np.float32)
    for patch in patches:
        across_mm, pixel_mm = places[patch.camera, 0] - left_mm, places[patch.camera, 1]
        first, stop = (
            round((across_mm + patch.start * pixel_mm) / cell_mm),
            round((across_mm + patch.stop * pixel_mm) / cell_mm),
        )
        depths[round((patch.from_mm - front_mm) / cell_mm) : round((patch.to_mm - front_mm) / cell_mm), first:stop] = (
            1e6
        )
    for grid in (depths[::1, ::1], depths[::-1, ::-1]):  # a chamfer transform: one sweep each way
        for row in range(1, grid.shape[0] - 1):
            for column in range(1, grid.shape[1] - 1):
                if grid[row, column]:
                    straight = min(grid[row - 1, column], grid[row, column - 1]) + 1
                    slanted = min(grid[row - 1, column - 1], grid[row - 1, column + 1]) + 1.36
                    grid[row, column] = min(grid[row, column], straight, slanted)
    return depths, front_mm, left_mm


@kernel
def _reach(worth: NDArray[np.float32], row: float, column: float, cos: float, sin: float) -> tuple[float, int]:
    """The most that a walk from a point can gather before a neck, and in how many steps."""
    best, best_steps, total, steps = 0.0, 0, 0.0, 0
    while total >= best - CELLS / 2:
        steps += 1
        total += worth[int(row + steps * cos), int(column + steps * sin)]
        if total > best:
            best, best_steps = total, steps
    return best, best_steps


@kernel
def _try(worth: NDArray[np.float32], row: float, column: float, angle: float, best: Floats) -> None:
    cos, sin = math.cos(angle), math.sin(angle)
    if worth[int(row), int(column)] > 0:
        (before, back), (after, ahead) = _reach(worth, row, column, -cos, -sin), _reach(worth, row, column, cos, sin)
        total = before + after + worth[int(row), int(column)]
        if total > best[WORTH]:
            best[ALONG], best[ACROSS], best[COS], best[SIN], best[BACK], best[AHEAD] = (
                row,
                column,
                cos,
                sin,
                back,
                ahead,
            )
            best[WORTH], best[ANGLE] = total, angle


@kernel
def _best_through(worth: NDArray[np.float32], row: float, column: float, best: Floats) -> None:
    best[WORTH] = 0
    for direction in range(DIRECTIONS):
        _try(worth, row, column, math.pi * direction / DIRECTIONS, best)
    turn = math.pi / DIRECTIONS
    for _ in range(3 if best[WORTH] else 0):
        turn, middle = turn / 2, (best[AHEAD] - best[BACK]) / 2
        row, column, cos, sin, angle = best[ALONG], best[ACROSS], best[COS], best[SIN], best[ANGLE]
        for aside in (0.0, -1.0, 1.0):
            for change in (0.0, -turn, turn):
                _try(worth, row + middle * cos - aside * sin, column + middle * sin + aside * cos, angle + change, best)


@kernel
def _distance(bar: Floats, along: float, across: float) -> float:
    along, across = along - bar[ALONG], across - bar[ACROSS]
    nearest = min(max(along * bar[COS] + across * bar[SIN], -bar[BACK]), bar[AHEAD])
    return math.sqrt((along - nearest * bar[COS]) ** 2 + (across - nearest * bar[SIN]) ** 2)


@kernel
def _take(worth: NDArray[np.float32], bar: Floats) -> None:
    """Other bars may still cross this one, at a cost."""
    ends = np.array([-bar[BACK], bar[AHEAD]])
    rows, columns = bar[ALONG] + ends * bar[COS], bar[ACROSS] + ends * bar[SIN]
    for row in range(max(0, int(rows.min() - CELLS)), min(len(worth), int(rows.max() + CELLS))):
        for column in range(max(0, int(columns.min() - CELLS)), min(worth.shape[1], int(columns.max() + CELLS))):
            if worth[row, column] > 0 and _distance(bar, row + 0.5, column + 0.5) < RIDGE:
                worth[row, column] = -0.05


@kernel
def _find_bars(patches: Records, places: Floats, width_mm: float, known: Floats) -> Floats:
    """The known bars and then the others, the best first, in mm."""
    cell_mm = width_mm / CELLS
    depths, front_mm, left_mm = _depths(patches, places, cell_mm)
    # The middle of a free piece is worth most. Deeper cells lie where pieces meet.
    worth = np.where(
        depths < NECK, -CELLS, np.where(depths > RIDGE + 1.2, 0.6, np.minimum(depths / RIDGE, 1) ** 3)
    ).astype(np.float32)
    corner, scale = np.array([front_mm, left_mm, 0, 0, 0, 0]), np.array([cell_mm, cell_mm, 1, 1, cell_mm, cell_mm])
    for bar in known:
        _take(worth, (bar - corner) / scale)

    seeds, count = np.zeros((worth.size // SEED_EVERY**2 + sum(worth.shape), ANGLE + 1)), 0
    for top in range(0, len(worth), SEED_EVERY):
        for left in range(0, worth.shape[1], SEED_EVERY):
            block = worth[top : top + SEED_EVERY, left : left + SEED_EVERY]
            if block.max() > 0.45:
                row, column = divmod(block.argmax(), block.shape[1])
                _best_through(worth, top + row + 0.5, left + column + 0.5, seeds[count])
                count += 1

    bars, found = np.empty((len(known) + count, AHEAD + 1)), len(known)
    bars[:found] = known
    fresh = np.ones(count, np.bool_)
    while count and seeds[:count, WORTH].max() > 0:
        best = seeds[:count, WORTH].argmax()
        seed = seeds[best]
        if not fresh[best]:
            _renew(worth, seed)
            fresh[best] = True
            continue
        if seed[WORTH] > CELLS / 2 or _is_round(depths, seed):
            bars[found] = seed[: AHEAD + 1] * scale + corner
            found += 1
            _take(worth, seed)
            fresh[:] = False
        seed[WORTH] = 0
    return bars[:found]


@kernel
def _is_round(depths: NDArray[np.float32], bar: Floats) -> bool:
    """Whether a short bar lies on a summit of its own, and is not just what its neighbours left over."""
    middle = (bar[AHEAD] - bar[BACK]) / 2
    row, column = int(bar[ALONG] + middle * bar[COS]), int(bar[ACROSS] + middle * bar[SIN])
    summit = depths[row - 1 : row + 2, column - 1 : column + 2].max()
    return bool(summit >= depths[max(row - 3, 0) : row + 4, max(column - 3, 0) : column + 4].max())


@kernel
def _renew(worth: NDArray[np.float32], seed: Floats) -> None:
    """After other bars were taken, starts again from the best cell that is left on this one."""
    most, row, column = 0.45, -1.0, -1.0
    for step in range(-int(seed[BACK]), int(seed[AHEAD]) + 1):
        at_row, at_column = seed[ALONG] + step * seed[COS], seed[ACROSS] + step * seed[SIN]
        if worth[int(at_row), int(at_column)] > most:
            most, row, column = worth[int(at_row), int(at_column)], at_row, at_column
    seed[WORTH] = 0
    if row >= 0:
        _best_through(worth, row, column, seed)


@kernel
def _share_out(
    patches: Records, places: Floats, bars: Floats, first_bar: int, width_mm: float, shared: bool
) -> tuple[Records, NDArray[np.int64]]:
    """The patches cut up among the bars from `first_bar` on, and where each bar's begin."""
    cuts = [(0, 0, 0, 0) for _ in range(0)]  # bar, patch, start, stop
    middles, close = np.empty(len(bars)), np.empty(len(bars), np.int64)
    for index, patch in enumerate(patches):
        across_mm, pixel_mm, along_mm = (
            places[patch.camera, 0],
            places[patch.camera, 1],
            (patch.from_mm + patch.to_mm) / 2,
        )
        for bar in range(len(bars)):
            middles[bar] = _distance(bars[bar], along_mm, across_mm + (patch.start + patch.stop) / 2 * pixel_mm)
        limit_mm, count = max(middles.min() + 3 * pixel_mm, width_mm / 2) + (patch.stop - patch.start) * pixel_mm, 0
        for bar in range(len(bars)):
            if middles[bar] <= limit_mm:
                close[count] = bar
                count += 1
        for bar in close[:count]:
            start = -1
            for column in range(patch.start, patch.stop + 1 if bar >= first_bar else 0):
                mine, at_mm = column < patch.stop, across_mm + (column + 0.5) * pixel_mm
                if mine and count > 1:
                    distance_mm = _distance(bars[bar], along_mm, at_mm)
                    if not shared or distance_mm > width_mm / 2:
                        for other in close[:count]:
                            lead_mm = distance_mm - _distance(bars[other], along_mm, at_mm) - 3 * pixel_mm * shared
                            mine &= lead_mm < 0 or (lead_mm == 0 and bar <= other)
                if mine and start < 0:
                    start = column
                elif not mine and start >= 0:
                    cuts.append((bar - first_bar, index, start, column))
                    start = -1

    begins = np.zeros(len(bars) - first_bar + 1, np.int64)
    for cut in cuts:
        begins[cut[0] + 1] += 1
    begins = begins.cumsum()
    parts, filled = np.empty(len(cuts), PATCH), begins.copy()
    for bar, index, start, stop in cuts:
        parts[filled[bar]] = patches[index]
        parts[filled[bar]].start, parts[filled[bar]].stop = start, stop
        filled[bar] += 1
    return parts, begins

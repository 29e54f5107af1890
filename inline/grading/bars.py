"""Finds the bars that a clump is made of: straight stretches that keep half a piece's width from the belt.

They are sought on a grid of cells, as the walks that gather most of the clump's ridges.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.grading.pieces import Records
from inline.vectors import (
    LANES,
    Floats,
    Vector,
    kernel,
    lane_numbers,
    load,
    maximum,
    minimum,
    routine,
    sqrt,
    step,
    store,
    where,
)

Doubles = NDArray[np.float64]

CELLS = 8  # to a width
RIDGE = CELLS / 2 + 0.8  # a piece's middle is this many cells from the belt's nearest
NECK = 0.5 * RIDGE  # a bar ends where the clump is thinner
HEAP = 3 * CELLS  # so far from the belt, the outline says nothing of the pieces
SLANT = 1.36  # a diagonal step, in the chamfer distance
DIRECTIONS, REFINEMENTS = 24, 3
SEED_EVERY = 4  # cells
SEED_WORTH = 0.45
TRIED = 1.5  # cells from a bar, within which another seed would find the same one
ALONG, ACROSS, COS, SIN, BACK, AHEAD = range(6)  # a bar's columns: a point on it, its direction, and its two reaches
WORTH, TURN, FRESH = 6, 7, 8  # and more while it is sought. TURN is a place in _COSINES.

_TURNS = DIRECTIONS << REFINEMENTS  # to half a circle
_COSINES, _SINES = (one(np.arange(_TURNS) * math.pi / _TURNS) for one in (np.cos, np.sin))


@step
def distance(along: Any, across: Any, cos: Any, sin: Any, back: Any, ahead: Any) -> Vector:
    """From a bar, of a place that is measured from the bar's own point. Either places or bars lie across the lanes."""
    nearest = minimum(maximum(along * cos + across * sin, 0.0 - back), ahead)
    along, across = along - nearest * cos, across - nearest * sin
    return sqrt(along * along + across * across)


@routine
def _cover_cells(patches: Records, places: Doubles, corner: Doubles, per_mm: float, depths: Floats) -> None:
    for patch in patches:
        edge, pixel = (places[patch.camera, 0] - corner[ACROSS]) * per_mm, places[patch.camera, 1] * per_mm
        first, stop = int(edge + patch.start * pixel + 0.5), int(edge + patch.stop * pixel + 0.5)
        top, bottom = (patch.from_mm - corner[ALONG]) * per_mm + 0.5, (patch.to_mm - corner[ALONG]) * per_mm + 0.5
        for row in range(int(top), int(bottom)):
            for column in range(first, stop):
                depths[np.uintp(row), np.uintp(column)] = 1


@routine
def _deepen(depths: Floats) -> None:
    """Turns ones into distances from the belt: along each row, and then in a sweep down and one up."""
    rows, columns = depths.shape[0], depths.shape[1] - LANES
    for row in range(1, rows - 1):
        cells, start = depths[row], 0
        for column in range(1, columns):
            if not cells[np.uintp(column)]:
                for inside in range(start + 1, column):
                    cells[np.uintp(inside)] = min(inside - start, column - inside)
                start = column
    for first, stop, way in ((1, rows - 1, 1), (rows - 2, 0, -1)):
        for row in range(first, stop, way):
            for column in range(1, columns, LANES):
                slanted = minimum(load(depths, (row - way, column - 1)), load(depths, (row - way, column + 1))) + SLANT
                nearest = minimum(load(depths, (row - way, column)) + 1, slanted)
                store(depths, (row, column), minimum(load(depths, (row, column)), nearest))


@routine
def _value(depths: Floats, worth: Floats) -> bool:
    """The middle of a free piece is worth most. Deeper cells lie where pieces meet. Returns whether there is a heap."""
    heaped = 0
    for row in range(len(depths)):
        for column in range(0, depths.shape[1], LANES):
            depth = load(depths, (row, column))
            heaped |= depth > HEAP
            height = minimum(depth * (1 / RIDGE), 1.0)
            store(
                worth,
                (row, column),
                where(depth < NECK, -CELLS, where(depth > RIDGE + 1.2, 0.6, height * height * height)),
            )
    return heaped != 0


@step
def _reach(worth: Floats, row: float, column: float, cos: float, sin: float) -> tuple[float, int]:
    """The most that a walk from a point can gather before a neck, and in how many steps."""
    best, best_steps, total, steps = 0.0, 0, 0.0, 0
    while total >= best - CELLS / 2:
        steps += 1
        total += worth[np.uintp(int(row + steps * cos)), np.uintp(int(column + steps * sin))]
        if total > best:
            best, best_steps = total, steps
    return best, best_steps


@routine
def _try(worth: Floats, row: float, column: float, turn: int, best: Doubles) -> None:
    cos, sin, own = _COSINES[turn], _SINES[turn], worth[int(row), int(column)]
    if own > 0:
        (before, back), (after, ahead) = _reach(worth, row, column, -cos, -sin), _reach(worth, row, column, cos, sin)
        if before + own + after > best[WORTH]:
            best[ALONG], best[ACROSS], best[COS], best[SIN] = row, column, cos, sin
            best[BACK], best[AHEAD], best[WORTH], best[TURN] = back, ahead, before + own + after, turn


@routine
def _best_through(worth: Floats, row: float, column: float, best: Doubles) -> None:
    best[WORTH], best[FRESH] = 0, True
    for direction in range(DIRECTIONS):
        _try(worth, row, column, direction << REFINEMENTS, best)
    for finer in range(REFINEMENTS - 1, -1, -1):
        middle, cos, sin, turn = (best[AHEAD] - best[BACK]) / 2, best[COS], best[SIN], int(best[TURN])
        row, column = best[ALONG] + middle * cos, best[ACROSS] + middle * sin
        for aside in (0, -1, 1):
            for change in (0, -1, 1):
                _try(worth, row - aside * sin, column + aside * cos, (turn + (change << finer)) % _TURNS, best)


@routine
def _take(cells: Floats, bar: Doubles, within: float) -> None:
    """Makes the cells around a bar cost a little, so that other bars can still cross it."""
    cos, sin, back, ahead = bar[COS], bar[SIN], bar[BACK], bar[AHEAD]
    top, bottom = bar[ALONG] + min(-back * cos, ahead * cos), bar[ALONG] + max(-back * cos, ahead * cos)
    left, right = bar[ACROSS] - back * sin, bar[ACROSS] + ahead * sin
    for row in range(max(0, int(top - within)), min(len(cells), int(bottom + within) + 1)):
        for column in range(max(0, int(left - within)), min(cells.shape[1] - LANES, int(right + within) + 1), LANES):
            apart = distance(
                row + 0.5 - bar[ALONG], lane_numbers() + (column + 0.5 - bar[ACROSS]), cos, sin, back, ahead
            )
            held = load(cells, (row, column))
            store(cells, (row, column), where((held > 0.0) & (apart < within), -0.05, held))


@routine
def _sow(worth: Floats, untried: Floats, seeds: Doubles) -> int:
    """Tries the best cell of each block, unless a bar that was tried runs through the block's ridge already."""
    count = 0
    for top in range(0, len(worth), SEED_EVERY):
        for left in range(0, worth.shape[1] - LANES, SEED_EVERY):
            most, row, column = SEED_WORTH, -1, -1
            for at_row in range(top, min(top + SEED_EVERY, len(worth))):
                for at_column in range(left, left + SEED_EVERY):
                    value = worth[np.uintp(at_row), np.uintp(at_column)]
                    if value > most:
                        most, row, column = value, at_row, at_column
            if row >= 0 and untried[row, column] > 0:
                _best_through(worth, row + 0.5, column + 0.5, seeds[count])
                _take(untried, seeds[count], TRIED)
                count += 1
    return count


@routine
def _is_round(depths: Floats, bar: Doubles) -> bool:
    """Whether a short bar lies on a summit of its own, and is not just what its neighbours left over."""
    middle, summit, around = (bar[AHEAD] - bar[BACK]) / 2, 0.0, 0.0
    row, column = int(bar[ALONG] + middle * bar[COS]), int(bar[ACROSS] + middle * bar[SIN])
    for at_row in range(max(row - 3, 0), min(row + 4, len(depths))):
        for at_column in range(max(column - 3, 0), column + 4):
            around = max(around, depths[at_row, at_column])
            if max(abs(at_row - row), abs(at_column - column)) <= 1:
                summit = max(summit, depths[at_row, at_column])
    return summit >= around


@routine
def _renew(worth: Floats, seed: Doubles) -> None:
    """After other bars were taken, starts again from the best cell that is left on this one."""
    most, row, column, crossed = SEED_WORTH, -1.0, -1.0, False
    for steps in range(-int(seed[BACK]), int(seed[AHEAD]) + 1):
        at_row, at_column = seed[ALONG] + steps * seed[COS], seed[ACROSS] + steps * seed[SIN]
        value = worth[int(at_row), int(at_column)]
        crossed |= value < 0
        if value > most:
            most, row, column = value, at_row, at_column
    seed[FRESH] = True
    if row < 0:
        seed[WORTH] = 0
    elif crossed:
        _best_through(worth, row, column, seed)


@routine
def _choose(depths: Floats, worth: Floats, seeds: Doubles, bars: Doubles) -> int:
    """Takes the best seed for as long as there is one. Returns how many bars that gave."""
    found = 0
    while len(seeds):
        seed = seeds[0]
        for other in seeds:
            seed = other if other[WORTH] > seed[WORTH] else seed
        if seed[WORTH] <= 0:
            break
        if not seed[FRESH]:
            _renew(worth, seed)
            continue
        if seed[WORTH] > CELLS / 2 or _is_round(depths, seed):
            for column in range(AHEAD + 1):
                bars[found, column] = seed[column]
            found += 1
            _take(worth, seed, RIDGE)
            for other in seeds:
                other[FRESH] = False
        seed[WORTH] = 0
    return found


@routine
def _bounds(patches: Records, places: Doubles) -> tuple[float, float, float, float]:
    """Front, tail, left and right."""
    front_mm = left_mm = np.inf
    tail_mm = right_mm = -np.inf
    for patch in patches:
        across_mm, pixel_mm = places[patch.camera, 0], places[patch.camera, 1]
        front_mm, tail_mm = min(front_mm, patch.from_mm), max(tail_mm, patch.to_mm)
        left_mm, right_mm = (
            min(left_mm, across_mm + patch.start * pixel_mm),
            max(right_mm, across_mm + patch.stop * pixel_mm),
        )
    return front_mm, tail_mm, left_mm, right_mm


@routine
def _rescale(bars: Doubles, factor: float, along: float, across: float) -> None:
    for bar in bars:
        bar[ALONG], bar[ACROSS] = bar[ALONG] * factor + along, bar[ACROSS] * factor + across
        bar[BACK], bar[AHEAD] = bar[BACK] * factor, bar[AHEAD] * factor


@kernel
def find_bars(patches: Records, places: Doubles, width_mm: float, known: Doubles) -> tuple[Doubles, bool]:
    """The bars besides the known ones, the best first, in mm; and whether it is a heap, which has none."""
    cell_mm, (front_mm, tail_mm, left_mm, right_mm) = width_mm / CELLS, _bounds(patches, places)
    corner = np.array([front_mm - cell_mm, left_mm - cell_mm])
    columns = (int((right_mm - left_mm) / cell_mm + 2) // LANES + 2) * LANES  # the last vector is spare
    depths = np.zeros((int((tail_mm - front_mm) / cell_mm) + 4, columns), np.float32)
    worth, taken = np.empty_like(depths), known.copy()
    _cover_cells(patches, places, corner, 1 / cell_mm, depths)
    _deepen(depths)
    if _value(depths, worth):
        return np.empty((0, AHEAD + 1)), True
    _rescale(taken, 1 / cell_mm, -corner[ALONG] / cell_mm, -corner[ACROSS] / cell_mm)
    for bar in taken:
        _take(worth, bar, RIDGE)

    seeds = np.empty((worth.size // SEED_EVERY**2 + columns, FRESH + 1))
    seeds = seeds[: _sow(worth, worth.copy(), seeds)]
    bars = np.empty((len(seeds), AHEAD + 1))
    bars = bars[: _choose(depths, worth, seeds, bars)]
    _rescale(bars, cell_mm, corner[ALONG], corner[ACROSS])
    return bars, False

"""Moves each spot's edge to where its colour is halfway to that of the skin beside it.

A classifier draws a faint, soft spot too small and a strong one too large, and grades go by area.
"""

import numpy as np
from numpy.typing import NDArray

from inline.labels import BELT
from inline.models.fruit.planes import MARGIN
from inline.vectors import (
    LANES,
    Floats,
    Vector,
    first_lane,
    kernel,
    lane_sum,
    load,
    maximum,
    minimum,
    routine,
    splat,
    step,
    store,
    where,
)

Codes = NDArray[np.uint8]

BAND, REACH, SIGMA = 2, 7, 3.0  # pixels: the most that an edge moves, and the window that colours are taken from
HALFWAY = 0.48  # blur has worn a little off every convex spot
LEAST_WEIGHT = 1.5  # pixels of each side, in the window
LEAST_CONTRAST, LEAST_VARIANCE = 2.0, 1e-5  # the first in standard deviations of the skin

_AWAY = np.arange(LANES) - REACH
_TAPS = (np.exp(-0.5 * (_AWAY / SIGMA) ** 2) * (abs(_AWAY) <= REACH)).astype(np.float32)


@kernel
def settle_edges(planes: Floats, codes: Codes, sound: int) -> None:
    """In place. `sound` is the skin's code."""
    inner, beside = np.zeros(codes.shape, np.uint8), np.zeros(codes.shape, np.uint8)
    _find_edges(codes, sound, inner, beside)
    _settle(planes, inner, beside, sound, _TAPS, codes)


@routine
def _find_edges(codes: Codes, sound: int, inner: Codes, beside: Codes) -> None:
    """Marks with its code each pixel that is clear of any edge, and with the spot's those between one and skin."""
    for row in range(BAND, len(codes) - BAND):
        for column in range(MARGIN, codes.shape[1] - MARGIN, LANES):
            least, most, by_skin = splat(np.inf), splat(-1.0), 0
            for down in range(-BAND, BAND + 1):
                for aside in range(abs(down) - BAND, BAND - abs(down) + 1):
                    code = load(codes, (row + down, column + aside))
                    is_skin = code == sound
                    least, most = where(is_skin, least, minimum(least, code)), where(is_skin, most, maximum(most, code))
                    by_skin |= is_skin
            store(inner, (row, column), where(most < 0.0, sound, where((least == most) & ~by_skin, most, BELT)))
            store(beside, (row, column), where((least == most) & by_skin, most, BELT))


@step
def _weights(inner: Codes, code: int, row: int, near: int, column: int, taps: Floats) -> Vector:
    return where(load(inner, (near, column - REACH)) == code, load(taps, (0,)) * taps[near - row + REACH], 0.0)


@step
def _colour(
    planes: Floats, inner: Codes, code: int, row: int, column: int, channel: int, taps: Floats
) -> tuple[float, float, float]:
    """The weight, mean and variance of a class's inner pixels around a place."""
    weight = total = squares = splat(0.0)
    for near in range(max(row - REACH, 0), min(row + REACH + 1, len(inner))):
        own, value = _weights(inner, code, row, near, column, taps), load(planes, (near, channel, column - REACH))
        weight, total, squares = weight + own, total + own * value, squares + own * value * value
    count = lane_sum(weight)
    mean = lane_sum(total) / count
    return count, mean, lane_sum(squares) / count - mean * mean


@routine
def _settle(planes: Floats, inner: Codes, beside: Codes, sound: int, taps: Floats, codes: Codes) -> None:
    """Each channel counts by its contrast against the skin's own variation."""
    for row in range(len(codes)):
        for first in range(MARGIN, codes.shape[1] - MARGIN, LANES):
            lanes = load(beside, (row, first)) > BELT
            while lanes:
                column, lanes = first + first_lane(lanes), lanes & (lanes - 1)
                spot, way, contrast = beside[row, column], 0.0, 0.0
                for channel in range(planes.shape[1] - 1):
                    spot_weight, core, _ = _colour(planes, inner, spot, row, column, channel, taps)
                    if spot_weight < LEAST_WEIGHT:
                        break
                    skin_weight, skin, variance = _colour(planes, inner, sound, row, column, channel, taps)
                    if skin_weight < LEAST_WEIGHT:
                        break
                    weight = (core - skin) / (variance + LEAST_VARIANCE)
                    way += weight * (planes[row, channel, column] - skin)
                    contrast += weight * (core - skin)
                if contrast > LEAST_CONTRAST**2:
                    codes[row, column] = spot if way > HALFWAY * contrast else sound

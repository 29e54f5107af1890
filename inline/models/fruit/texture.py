"""Our multi-scale features: each colour's local mean, spread and texture, taken over the fruit alone.

Moments are planes: the weight, and then for each colour its value, its square, its detail and its relief, all weighted.
Detail is how far a pixel is from its mean close by. Relief is how far apart the means at the two finer scales are.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from inline.models.fruit.method import CLOSE_FEATURES, WIDE_FEATURES, FruitMethod
from inline.models.fruit.planes import MARGIN, blank_planes, block_sums, blur_row, empty_planes, gaussian_taps
from inline.vectors import (
    LANES,
    Floats,
    Vector,
    empty_vectors,
    kernel,
    lane_numbers,
    load,
    maximum,
    routine,
    shuffle,
    splat,
    sqrt,
    step,
    store,
)

COARSE = 4  # the wide scales are worked out on blocks of this many pixels each way
CLOSE_SIGMA = 1.5
DARKEST = 0.005  # is added to reflectance, whose root would otherwise magnify the noise
LEAST_SPREAD = 0.005

_LEFT_BLOCKS = [(lane + COARSE // 2) // COARSE for lane in range(LANES)]
_lefts, _rights = shuffle(_LEFT_BLOCKS), shuffle([block + 1 for block in _LEFT_BLOCKS])


def roots(reflectance: Floats) -> Floats:
    """They make a step in dark skin count about as much as one in light skin."""
    return np.sqrt(np.maximum(reflectance, 0) + np.float32(DARKEST))


def lab_of(colours: Floats) -> Floats:
    """From rows × columns × sRGB."""
    import cv2

    return np.asarray(cv2.cvtColor(colours.clip(0, 1), cv2.COLOR_RGB2Lab), np.float32)


def contrasts(method: FruitMethod) -> NDArray[np.float64]:
    """Features × features: takes from each mean the next wider one. A network learns better from these differences."""
    matrix, colours = np.eye(method.feature_count), method.colours.outputs if method.colours else 0
    for near, wider in pairwise((0, 1, *(CLOSE_FEATURES + WIDE_FEATURES * np.arange(len(method.scales))))):
        matrix[near * colours : (near + 1) * colours, wider * colours : (wider + 1) * colours] = -np.eye(colours)
    return matrix


def texture_planes(planes: Floats, method: FruitMethod) -> tuple[Floats, Floats]:
    """The fine planes; and the coarse ones, which have a value for each block and for a border of one block."""
    assert method.colours
    weights, bias = method.colours.weights.astype(np.float32), method.colours.bias.astype(np.float32)
    if method.lab:
        lab = lab_of(planes[:, :-1].swapaxes(1, 2)).swapaxes(1, 2)
        planes = np.ascontiguousarray(np.concatenate([planes[:, :-1], lab, planes[:, -1:]], axis=1))
    moments = _colour_moments(planes, weights, bias, method.roots)
    fine = _close_by(moments, gaussian_taps(CLOSE_SIGMA))
    blocks, count = block_sums(moments, COARSE, len(bias)), WIDE_FEATURES * len(bias)
    coarse = np.empty((len(blocks), len(method.scales) * count, blocks.shape[2]), np.float32)
    for scale, sigma in enumerate(method.scales):
        _widen(blocks, gaussian_taps(sigma / COARSE), scale * count, coarse)
    return fine, coarse


@step
def fill_from_blocks(coarse: Floats, row: int, column: int, tiles: Floats, tile: int, first_feature: int) -> None:
    """The coarse planes, interpolated for the sixteen pixels from a place in the fine ones."""
    above, block = (row + COARSE // 2 - 1) // COARSE, (column - MARGIN) // COARSE
    down = (row + COARSE / 2 - 0.5) / COARSE - above
    aside = (lane_numbers() + (COARSE / 2 + 0.5)) * (1 / COARSE) - _lefts(lane_numbers())
    for plane in range(coarse.shape[1]):
        upper = load(coarse, (above, plane, block))
        value = upper + (load(coarse, (above + 1, plane, block)) - upper) * down
        store(tiles, (tile, first_feature + plane), _lefts(value) + (_rights(value) - _lefts(value)) * aside)


@kernel
def _colour_moments(planes: Floats, weights: Floats, bias: Floats, rooted: bool) -> Floats:
    """With room for the detail, and none for the relief."""
    colours, channels = weights.shape
    moments = blank_planes(len(planes) - 2, 1 + 3 * colours, planes.shape[2] - 2 * MARGIN)
    levels = np.empty((channels, LANES), np.float32)
    for row in range(1, len(planes) - 1):
        for column in range(MARGIN, planes.shape[2] - MARGIN, LANES):
            weight = load(planes, (row, channels, column))
            if not weight > 0.0:
                continue
            for channel in range(channels):
                level = load(planes, (row, channel, column))
                store(levels, (channel,), sqrt(maximum(level, 0.0) + DARKEST) if rooted else level)
            for colour in range(colours):
                value = splat(bias[colour])
                for channel in range(channels):
                    value += load(levels, (channel,)) * weights[colour, channel]
                store(moments, (row, 1 + colour, column), value * weight)
                store(moments, (row, 1 + colours + colour, column), value * value * weight)
            store(moments, (row, 0, column), weight)
    return moments


@step
def _evened(spread: Vector) -> Vector:
    """Spreads differ by factors, and a few large ones would drown the rest."""
    return sqrt(sqrt(spread + LEAST_SPREAD))


@step
def _apart(one: Vector, other: Vector) -> Vector:
    return maximum(one - other, other - one)


@step
def _share(moments: Floats, row: int, column: int) -> Vector:
    return 1.0 / maximum(load(moments, (row, 0, column)), 1e-9)


@step
def _mean_and_spread(moments: Floats, row: int, column: int, colour: int, colours: int) -> tuple[Vector, Vector]:
    share = _share(moments, row, column)
    mean = load(moments, (row, 1 + colour, column)) * share
    return mean, sqrt(maximum(load(moments, (row, 1 + colours + colour, column)) * share - mean * mean, 0.0))


@kernel
def _close_by(moments: Floats, taps: Floats) -> Floats:
    """Each colour's value, mean and spread, and the weight, for tiles with fruit. Also fills in the moments' detail."""
    colours, width = moments.shape[1] // 3, moments.shape[2]
    fine = empty_planes(len(moments) - 2, CLOSE_FEATURES * colours + 1, width - 2 * MARGIN)
    sums = empty_vectors(1 + 2 * colours, width // LANES).reshape(1, 1 + 2 * colours, width)
    scratch = np.zeros(sums.size + 4 * MARGIN, np.float32)
    for row in range(1, len(moments) - 1):
        blur_row(moments, row, taps, scratch, sums)
        for column in range(MARGIN, width - MARGIN, LANES):
            weight = load(moments, (row, 0, column))
            store(fine, (row, CLOSE_FEATURES * colours, column), weight)
            for colour in range(colours if weight > 0.0 else 0):
                value = load(moments, (row, 1 + colour, column))
                mean, spread = _mean_and_spread(sums, 0, column, colour, colours)
                store(fine, (row, colour, column), value)
                store(fine, (row, colours + colour, column), mean)
                store(fine, (row, 2 * colours + colour, column), _evened(spread))
                store(moments, (row, 1 + 2 * colours + colour, column), _apart(value, mean) * weight)
    return fine


@routine
def _fill_relief(blocks: Floats, first_plane: int, coarse: Floats) -> None:
    """Below the first wide scale lie the blocks, and below those their pixels."""
    colours = blocks.shape[1] // WIDE_FEATURES
    for row in range(1, len(blocks) - 1):
        for column in range(MARGIN, blocks.shape[2] - MARGIN, LANES):
            for colour in range(colours):
                finer, relief = _mean_and_spread(blocks, row, column, colour, colours)
                plane, own = first_plane + colour - WIDE_FEATURES * colours, column - MARGIN + 1
                if plane >= WIDE_FEATURES * colours:
                    finer = load(coarse, (row, plane - WIDE_FEATURES * colours, own))
                if plane >= 0:
                    relief = _apart(finer, load(coarse, (row, plane, own)))
                store(blocks, (row, 1 + 3 * colours + colour, column), relief * load(blocks, (row, 0, column)))


@kernel
def _widen(blocks: Floats, taps: Floats, first_plane: int, coarse: Floats) -> None:
    """One more scale of coarse planes: each colour's mean, spread, detail and relief."""
    colours, width = blocks.shape[1] // WIDE_FEATURES, blocks.shape[2]
    sums = empty_vectors(blocks.shape[1], width // LANES).reshape(1, blocks.shape[1], width)
    scratch = np.zeros(sums.size + 4 * MARGIN, np.float32)
    _fill_relief(blocks, first_plane, coarse)
    for row in range(len(blocks)):
        blur_row(blocks, row, taps, scratch, sums)
        for own in range(0, width - MARGIN, LANES):
            column = own + MARGIN - 1
            for colour in range(colours):
                mean, spread = _mean_and_spread(sums, 0, column, colour, colours)
                store(coarse, (row, first_plane + colour, own), mean)
                store(coarse, (row, first_plane + colours + colour, own), _evened(spread))
            for plane in range(2 * colours, WIDE_FEATURES * colours):
                texture = load(sums, (0, 1 + plane, column)) * _share(sums, 0, column)
                store(coarse, (row, first_plane + plane, own), _evened(texture))

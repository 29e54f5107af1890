"""Our multi-scale features: each colour's local mean, spread and texture, taken over the fruit alone."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from inline.models.fruit.method import TEXTURE_FEATURES
from inline.models.fruit.planes import MARGIN, blank_planes, block_sums, blur_row, gaussian_taps
from inline.spectra.layers import Layer
from inline.vectors import LANES, Floats, Vector, kernel, load, maximum, splat, sqrt, step, store

COARSE = 4  # the wider scales are worked out on blocks of this many pixels each way
DARKEST = 0.005  # is added to reflectance, whose root would otherwise magnify the noise
LEAST_SPREAD = 0.005
_CLOSE = gaussian_taps(1.5)
_WIDE = tuple(gaussian_taps(sigma / COARSE) for sigma in (4, 10, 24))


def roots(reflectance: Floats) -> Floats:
    """They make a step in dark skin count about as much as one in light skin."""
    return np.sqrt(np.maximum(reflectance, 0) + np.float32(DARKEST))


def contrasts(colours: int) -> NDArray[np.float64]:
    """Features × features: takes from each mean the next wider one. A network learns better from these differences."""
    matrix = np.eye(TEXTURE_FEATURES * colours + 1)
    for near, wider in pairwise((0, 1, 3, 6, 9)):
        matrix[near * colours : (near + 1) * colours, wider * colours : (wider + 1) * colours] = -np.eye(colours)
    return matrix


def texture_planes(planes: Floats, colours: Layer, rooted: bool) -> tuple[Floats, Floats]:
    """The fine planes, and the coarse ones, which have every column but only a row for each block."""
    moments = _colour_moments(planes, colours.weights.astype(np.float32), colours.bias.astype(np.float32), rooted)
    fine = _close_by(moments, _CLOSE)
    return fine, _far_and_wide(block_sums(moments, COARSE), _WIDE, planes.shape[2])


@kernel
def _colour_moments(planes: Floats, weights: Floats, bias: Floats, rooted: bool) -> Floats:
    """The colours, their squares, room for their detail, and the weight."""
    colours, channels = weights.shape
    moments = blank_planes(len(planes) - 2, 3 * colours + 1, planes.shape[2] - 2 * MARGIN)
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
                store(moments, (row, colour, column), value * weight)
                store(moments, (row, colours + colour, column), value * value * weight)
            store(moments, (row, 3 * colours, column), weight)
    return moments


@step
def _evened(spread: Vector) -> Vector:
    """Spreads differ by factors, and a few large ones would drown the rest."""
    return sqrt(sqrt(spread + LEAST_SPREAD))


@step
def _settle(sums: Floats, colours: int) -> None:
    """Turns a row's blurred moments into each colour's mean, spread and mean detail."""
    for column in range(MARGIN, sums.shape[1] - MARGIN, LANES):
        share = 1.0 / maximum(load(sums, (3 * colours, column)), 1e-9)
        for colour in range(colours):
            mean = load(sums, (colour, column)) * share
            variance = load(sums, (colours + colour, column)) * share - mean * mean
            store(sums, (colour, column), mean)
            store(sums, (colours + colour, column), _evened(sqrt(maximum(variance, 0.0))))
            store(sums, (2 * colours + colour, column), _evened(load(sums, (2 * colours + colour, column)) * share))


@kernel
def _close_by(moments: Floats, taps: Floats) -> Floats:
    """Each colour's value, mean and spread, and the weight. Also fills in the moments' detail: |value − mean|."""
    colours, width = moments.shape[1] // 3, moments.shape[2]
    fine = blank_planes(len(moments) - 2, 3 * colours + 1, width - 2 * MARGIN)
    scratch, sums = np.zeros(width, np.float32), np.zeros(moments.shape[1:], np.float32)
    for row in range(1, len(moments) - 1):
        blur_row(moments, row, taps, scratch, sums)
        _settle(sums, colours)
        for column in range(MARGIN, width - MARGIN, LANES):
            weight = load(moments, (row, 3 * colours, column))
            for colour in range(colours):
                value, mean = load(moments, (row, colour, column)), load(sums, (colour, column))
                store(fine, (row, colour, column), value)
                store(fine, (row, colours + colour, column), mean)
                store(fine, (row, 2 * colours + colour, column), load(sums, (colours + colour, column)))
                store(moments, (row, 2 * colours + colour, column), maximum(value - mean, mean - value) * weight)
            store(fine, (row, 3 * colours, column), weight)
    return fine


@kernel
def _far_and_wide(blocks: Floats, scales: tuple[Floats, ...], width: int) -> Floats:
    planes, last = blocks.shape[1] - 1, MARGIN + (width - 2 * MARGIN) // COARSE - 1
    coarse = np.zeros((len(blocks) - 2, len(scales) * planes, width), np.float32)
    scratch, sums = np.zeros(blocks.shape[2], np.float32), np.zeros(blocks.shape[1:], np.float32)
    for row in range(len(coarse)):
        for scale in range(len(scales)):
            blur_row(blocks, row + 1, scales[scale], scratch, sums)
            _settle(sums, planes // 3)
            for plane in range(planes):
                narrow, wide = sums[plane], coarse[row, scale * planes + plane, MARGIN - COARSE // 2 :]
                narrow[MARGIN - 1], narrow[last + 1] = narrow[MARGIN], narrow[last]
                lefts, rights = narrow[MARGIN - 1 :], narrow[MARGIN:]
                for block in range(last + 2 - MARGIN):
                    for part in range(COARSE):
                        share = np.float32((part + 0.5) / COARSE)
                        wide[block * COARSE + part] = lefts[block] + share * (rights[block] - lefts[block])
    return coarse

"""The test for `unknown`: is a pixel's reflectance like anything in training?

It works on a spectrum's outline, a few wide bands with little noise, projected on the main axes of the training data.
A pixel is known if its projection lies in one of some ellipsoids, and little is left over.
"""

from functools import cached_property

import msgspec
import numpy as np
from numpy.typing import NDArray

from inline.spectra.archive import require
from inline.spectra.features import Pixels
from inline.spectra.layers import BLOCK, Array, Layer, centred, layer_block
from inline.vectors import (
    ALL_LANES,
    LANES,
    Floats,
    dot,
    empty_vectors,
    first_lane,
    kernel,
    lane_count,
    load,
    routine,
    splat,
    step,
    store,
    store_block,
)

FEW_LANES = 8  # so few unknown pixels are worth moving out of their tile

Places = NDArray[np.int64]  # of pixels: tile × LANES + lane


class Novelty(msgspec.Struct, frozen=True, eq=False, dict=True):
    centre: Array  # bins
    axes: Array  # axes × bins, orthonormal
    means: Array  # ellipsoids × axes
    whitening: Array  # ellipsoids × axes × axes; inside, ‖whitening · (projection − mean)‖ ≤ 1
    leftovers: Array  # ellipsoids: the greatest squared distance from the axes' plane

    def __post_init__(self) -> None:
        require(self.axes.ndim == 2 and self.axes.size and self.leftovers.ndim == 1, "novelty's axes are not a matrix")
        (axes, bins), count = self.axes.shape, len(self.leftovers)
        shapes = self.centre.shape, self.means.shape, self.whitening.shape
        require(count and shapes == ((bins,), (count, axes), (count, axes, axes)), "novelty's arrays do not fit")

    @cached_property
    def arguments(self) -> tuple[Floats, ...]:
        ellipsoids = [Layer(w, -w @ mean).blocks for w, mean in zip(self.whitening, self.means, strict=True)]
        axes = Layer(self.axes, np.zeros(len(self.axes))).blocks
        return self.centre.astype(np.float32), axes, np.concatenate(ellipsoids), self.leftovers.astype(np.float32)

    def unknown(self, pixels: Pixels) -> NDArray[np.uint16]:
        """A mask for each tile."""
        return _unknown(pixels.outline(), *self.arguments)


@step
def _project(outline: Floats, tile: int, centre: Floats, axes: Floats, pixels: Floats, projection: Floats) -> None:
    """The projection's last row gets the squared length of what is left over."""
    centred(outline, tile, centre, pixels, projection[0, -1:])
    left = load(projection, (0, projection.shape[1] - 1))
    for block in range(len(axes)):
        projected = layer_block(pixels, 0, axes, block)
        store_block(projection, (0, block * BLOCK), projected)
        left -= dot(projected, projected)
    store(projection, (0, projection.shape[1] - 1), left)


@step
def _try(
    projection: Floats, ellipsoids: Floats, leftovers: Floats, ellipsoid: int, unknown: int, enough: int
) -> tuple[int, int]:
    """Tries ellipsoids from this one on, until only so many lanes are unknown. Returns the next one, and the lanes."""
    blocks, left = len(ellipsoids) // len(leftovers), load(projection, (0, projection.shape[1] - 1))
    while ellipsoid < len(leftovers) and lane_count(unknown) > enough:
        distance = splat(0.0)
        for block in range(ellipsoid * blocks, (ellipsoid + 1) * blocks):
            whitened = layer_block(projection, 0, ellipsoids, block)
            distance += dot(whitened, whitened)
        unknown &= ~((distance <= 1.0) & (left <= leftovers[ellipsoid]))
        ellipsoid += 1
    return ellipsoid, unknown


@routine
def _settle(
    gathered: Floats, places: Places, ellipsoids: Floats, leftovers: Floats, first: int, masks: NDArray[np.uint16]
) -> None:
    _, unknown = _try(gathered, ellipsoids, leftovers, first, (1 << len(places)) - 1, 0)
    for lane, place in enumerate(places):
        masks[place // LANES] |= (unknown >> lane & 1) << place % LANES


@routine
def _test(
    outline: Floats,
    arguments: tuple[Floats, Floats, Floats, Floats],
    scratch: tuple[Floats, Floats, Floats, Places],
    masks: NDArray[np.uint16],
) -> None:
    """Most tiles hold a pixel or two of a piece's rim, which no ellipsoid knows. Those go on in a tile of their own."""
    (centre, axes, ellipsoids, leftovers), (pixels, projection, gathered, places) = arguments, scratch
    count, first = 0, len(leftovers)
    for tile in range(len(outline)):
        _project(outline, tile, centre, axes, pixels, projection)
        untried, unknown = _try(projection, ellipsoids, leftovers, 0, ALL_LANES, FEW_LANES)
        masks[tile] = unknown if untried == len(leftovers) else 0
        while unknown and untried < len(leftovers):
            lane, unknown = first_lane(unknown), unknown & (unknown - 1)
            for row in range(projection.shape[1]):
                gathered[0, row, np.uintp(count)] = projection[0, row, np.uintp(lane)]
            places[count], count, first = tile * LANES + lane, count + 1, min(first, untried)
            if count == LANES:
                _settle(gathered, places, ellipsoids, leftovers, first, masks)
                count, first = 0, len(leftovers)
    _settle(gathered, places[:count], ellipsoids, leftovers, first, masks)


@kernel
def _unknown(
    outline: Floats, centre: Floats, axes: Floats, ellipsoids: Floats, leftovers: Floats
) -> NDArray[np.uint16]:
    masks, projections = np.empty(len(outline), np.uint16), empty_vectors(2, len(axes) * BLOCK + 1)
    projections.ravel()[:] = 0
    scratch = empty_vectors(1, len(centre)), projections[:1], projections[1:], np.empty(LANES, np.int64)
    _test(outline, (centre, axes, ellipsoids, leftovers), scratch, masks)
    return masks

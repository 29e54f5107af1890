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
from inline.vectors import ALL_LANES, Floats, dot, empty_vectors, kernel, load, splat, store_block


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


@kernel
def _unknown(
    outline: Floats, centre: Floats, axes: Floats, ellipsoids: Floats, leftovers: Floats
) -> NDArray[np.uint16]:
    masks = np.empty(len(outline), np.uint16)
    squares = empty_vectors(1, 1)
    pixels, projection = empty_vectors(1, len(centre)), empty_vectors(1, len(axes) * BLOCK)
    for tile in range(len(outline)):
        centred(outline, tile, centre, pixels, squares)
        left = load(squares, (0,))
        for block in range(len(axes)):
            projected = layer_block(pixels, 0, axes, block)
            store_block(projection, (0, block * BLOCK), projected)
            left -= dot(projected, projected)
        unknown = ALL_LANES
        for ellipsoid in range(len(leftovers)):
            distance = splat(0.0)
            for block in range(ellipsoid * len(axes), (ellipsoid + 1) * len(axes)):
                whitened = layer_block(projection, 0, ellipsoids, block)
                distance += dot(whitened, whitened)
            unknown &= ~((distance <= 1.0) & (left <= leftovers[ellipsoid]))
            if not unknown:
                break
        masks[tile] = unknown
    return masks

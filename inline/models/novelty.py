"""The test for `unknown`: is a pixel's reflectance like that of any class in training?

It works on a spectrum's outline, a few wide bands with little noise. The outline is projected on the main axes of the
training data. A class knows the pixel if the projection lies in its ellipsoid and little is left over.
"""

from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from inline.models.comparisons import centred
from inline.spectra.archive import require
from inline.spectra.features import Pixels
from inline.spectra.layers import BLOCK, Array, Layer, layer_block
from inline.spectra.preprocessing import Preprocessing, Wavelengths
from inline.spectra.tiles import in_batches
from inline.vectors import ALL_LANES, Floats, Vector, empty_vectors, kernel, load, splat, step, store_block

MOST_AXES = 8
KEPT_SHARE = 0.998  # of a class's own pixels lie inside its limits, before the margin
MARGIN = 2.0  # on squared distances
SHADING = 0.1  # a class may be this much brighter or darker than in training, as a standard deviation
BLENDING = 0.05  # and lie this much of the way towards the others
LEAST_SPREAD = 0.004  # of the mean reflectance


class Novelty(msgspec.Struct, frozen=True, eq=False, dict=True):
    centre: Array  # bins
    axes: Array  # axes × bins, orthonormal
    means: Array  # classes × axes
    whitening: Array  # classes × axes × axes: the ellipsoid is ‖whitening · (projection − mean)‖ ≤ 1
    leftovers: Array  # classes: the greatest squared distance from the axes' plane

    def __post_init__(self) -> None:
        require(self.axes.ndim == 2 and self.axes.size and self.leftovers.ndim == 1, "novelty's axes are not a matrix")
        (axes, bins), classes = self.axes.shape, len(self.leftovers)
        shapes = self.centre.shape, self.means.shape, self.whitening.shape
        require(classes and shapes == ((bins,), (classes, axes), (classes, axes, axes)), "novelty's arrays do not fit")

    @cached_property
    def arguments(self) -> tuple[Floats, ...]:
        ellipsoids = [Layer(w, -w @ mean).blocks for w, mean in zip(self.whitening, self.means, strict=True)]
        axes = Layer(self.axes, np.zeros(len(self.axes))).blocks
        return self.centre.astype(np.float32), axes, np.concatenate(ellipsoids), self.leftovers.astype(np.float32)

    def unknown(self, pixels: Pixels) -> NDArray[np.uint16]:
        """A mask for each tile."""
        return _unknown(pixels.outline(), *self.arguments)


def fit_novelty(
    spectra: NDArray[Any], classes: NDArray[Any], preprocessing: Preprocessing, wavelengths_nm: Wavelengths = None
) -> Novelty:
    """From reflectance, pixels × bands, and each pixel's class. The more pixels and pieces, the truer the limits."""
    plan = preprocessing.plan(spectra.shape[1], wavelengths_nm)
    outlines = in_batches(spectra, spectra.shape[1], lambda tiles: Pixels(tiles, plan, outlined=True).outline())
    groups = [outlines[classes == number].astype(np.float64) for number in np.unique(classes)]
    groups.sort(key=len, reverse=True)  # the kernel stops at the first classes that know a whole tile
    means = np.array([group.mean(axis=0) for group in groups])
    centre = means.mean(axis=0)
    between = (means - centre).T @ (means - centre) / len(groups)
    floor = LEAST_SPREAD**2 * float(np.square(means).mean()) + 1e-12
    spreads = [
        (group - mean).T @ (group - mean) / len(group) + SHADING**2 * np.outer(mean, mean) + BLENDING**2 * between
        for group, mean in zip(groups, means, strict=True)
    ]
    axes = np.linalg.eigh(between + np.mean(spreads, axis=0))[1].T[::-1][:MOST_AXES]
    whitening, leftovers = [], []
    for group, mean, spread in zip(groups, means, spreads, strict=True):
        whiten = np.linalg.inv(np.linalg.cholesky(axes @ spread @ axes.T + floor * np.eye(len(axes))))
        distances = np.square((group - mean) @ axes.T @ whiten.T).sum(axis=1)
        usual = (np.sqrt(len(axes)) + 2) ** 2  # where a normal class's own quantile would be
        whitening.append(whiten / np.sqrt(MARGIN * max(np.quantile(distances, KEPT_SHARE), usual)))
        left = np.square(group - centre).sum(axis=1) - np.square((group - centre) @ axes.T).sum(axis=1)
        leftovers.append(MARGIN * (np.quantile(left, KEPT_SHARE) + floor * len(centre)))
    return Novelty(centre, axes, (means - centre) @ axes.T, np.array(whitening), np.array(leftovers))


@step
def _project(inputs: Floats, blocks: Floats, first: int, into: Floats) -> Vector:
    """Fills `into` from the blocks that start at `first`, and returns the square of its length."""
    squares = splat(0.0)
    for block in range(into.shape[1] // BLOCK):
        store_block(into, (0, block * BLOCK), layer_block(inputs, 0, blocks, first + block))
    for row in range(into.shape[1]):
        squares += load(into, (0, row)) * load(into, (0, row))
    return squares


@kernel
def _unknown(
    outline: Floats, centre: Floats, axes: Floats, ellipsoids: Floats, leftovers: Floats
) -> NDArray[np.uint16]:
    masks, pixels = np.empty(len(outline), np.uint16), empty_vectors(1, len(centre))
    projection, whitened = empty_vectors(1, len(axes) * BLOCK), empty_vectors(1, len(axes) * BLOCK)
    for tile in range(len(outline)):
        left = centred(outline, tile, centre, pixels) - _project(pixels, axes, 0, projection)
        unknown = ALL_LANES
        for number in range(len(leftovers)):
            inside = _project(projection, ellipsoids, number * len(axes), whitened) <= 1.0
            unknown &= ~(inside & (left <= leftovers[number]))
            if not unknown:
                break
        masks[tile] = unknown
    return masks

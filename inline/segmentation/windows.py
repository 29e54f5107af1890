"""Compares each pixel's memberships with those of the product pixels in a square window round it."""

import numpy as np
from numpy.typing import NDArray

from inline.segmentation.pixels import Classes, Mask
from inline.vectors import LANES, Floats, kernel, load, maximum, splat, store, where

Places = NDArray[np.intp]


class Windows:
    def __init__(self, mask: Mask, size: int) -> None:
        reach = size // 2
        padded = np.pad(mask, ((reach, reach), (reach, reach + LANES)))
        steps = np.arange(-reach, reach + 1)
        offsets = (steps[:, None] * padded.shape[1] + steps).ravel()
        self._neighbours = offsets[offsets != 0]
        self._product = padded.ravel().view(np.uint8)
        self._places = np.flatnonzero(padded)
        self._plane = np.zeros(padded.size, np.float32)

    def compare(self, memberships: Floats) -> tuple[Classes, Floats]:
        """Each window's majority cluster (equation 2.8), and the mean deviation Δm for every cluster (2.9)."""
        clusters, pixels = memberships.shape
        majorities, deviations = np.zeros(pixels + LANES, np.float32), np.zeros((clusters, pixels + LANES), np.float32)
        _compare(memberships, self._places, self._neighbours, self._product, self._plane, majorities, deviations)
        return majorities[:pixels].astype(np.intp), deviations[:, :pixels]

    def majority(self, classes: Classes) -> Classes:
        """The commonest class in each window. A tie goes to the pixel's own."""
        return self.compare((classes == np.arange(classes.max() + 1)[:, None]).astype(np.float32))[0]


@kernel
def _compare(
    memberships: Floats,
    places: Places,
    neighbours: Places,
    product: NDArray[np.uint8],
    plane: Floats,
    majorities: Floats,
    deviations: Floats,
) -> None:
    pixels = len(places)
    greatest = np.zeros(pixels + LANES, np.float32)
    for cluster in range(len(memberships)):
        for pixel in range(pixels):
            plane[places[pixel]] = memberships[cluster, pixel]
        pixel = 0
        while pixel < pixels:
            place, run = places[pixel], 1
            while run < LANES and product[place + run]:
                run += 1
            own = load(plane, (place,))
            total, deviation, count = own * 1.001, splat(0), splat(0)
            for offset in neighbours:
                other, counts = load(plane, (place + offset,)), load(product, (place + offset,))
                total += other
                deviation += maximum(own - other, other - own) * counts
                count += counts
            best = load(greatest, (pixel,))
            leads = (total > best) & ((1 << run) - 1)
            store(greatest, (pixel,), where(leads, total, best))
            store(majorities, (pixel,), where(leads, cluster, load(majorities, (pixel,))))
            store(deviations, (cluster, pixel), deviation / maximum(count, 1))
            pixel += run

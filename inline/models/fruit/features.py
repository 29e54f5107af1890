"""The features of a fruit's pixels, sixteen at a time. Training and the line both get them here."""

import numpy as np
from numpy.typing import NDArray

from inline.models.fruit.method import NEIGHBOURS, FruitMethod
from inline.models.fruit.planes import MARGIN, downsampled, planes_of, statistics
from inline.models.fruit.region import Mask, Places, with_holes_filled, without_rim
from inline.models.fruit.texture import COARSE, texture_planes
from inline.spectra.features import Pixels, Plan
from inline.spectra.tiles import in_batches
from inline.vectors import LANES, Floats, empty_vectors, kernel, load, splat, sqrt, store, where

BATCH_TILES = 256  # so that features stay in the cache
_STEPS = np.array(NEIGHBOURS)
_LANE_NUMBERS = np.arange(LANES, dtype=np.float32)
_NO_PLANES = np.empty((0, 0, 0), np.float32)


def mixture_of(plan: Plan, bands: int) -> Floats:
    """Channels × bands, for preprocessing that is linear."""
    mixed = in_batches(np.eye(bands, dtype=np.float32), bands, lambda tiles: Pixels(tiles, plan).features())
    return np.ascontiguousarray(mixed.T)


class Fruit:
    """One piece, from its reflectance in lines × bands × samples. Places are (row, column) in its `planes`."""

    def __init__(self, method: FruitMethod, mixture: Floats, reflectance: Floats, mask: Mask):
        self.method, self.region = method, with_holes_filled(mask)
        self.judged = without_rim(self.region, method.erosion)
        planes = planes_of(reflectance, mask, self.region, mixture, method.hole.astype(np.float32))
        self.planes = downsampled(planes, method.downsample)
        self.overall, self.ellipse = statistics(self.planes)
        if method.colours:
            self._sources = *texture_planes(self.planes, method.colours, method.roots), _STEPS[:1], self.overall[:0]
        else:
            self._sources = self.planes, _NO_PLANES, _STEPS[: method.neighbours + 1], self.overall

    def tile_places(self) -> Places:
        """The first pixels of tiles that cover the fruit."""
        return _tile_places(self.planes)

    def tiles(self, places: Places) -> Floats:
        return _tiles(*self._sources, self.ellipse * self.method.outlined, places)

    def features_at(self, lines: NDArray[np.intp], samples: NDArray[np.intp]) -> Floats:
        """Pixels × features, for pixels of the piece as it was given."""
        side = self.method.downsample
        places = np.column_stack([lines // side + 1, samples // side + MARGIN]).astype(np.int32)
        batches = (places[start : start + BATCH_TILES] for start in range(0, max(len(places), 1), BATCH_TILES))
        return np.concatenate([self.tiles(batch)[:, :, 0].copy() for batch in batches])


@kernel
def _tile_places(planes: Floats) -> Places:
    places, count = np.empty((len(planes) * planes.shape[2] // LANES, 2), np.int32), 0
    for row in range(len(planes)):
        for column in range(MARGIN, planes.shape[2] - MARGIN, LANES):
            if load(planes, (row, planes.shape[1] - 1, column)) > 0.0:
                places[count, 0], places[count, 1] = row, column
                count += 1
    return places[:count]


@kernel
def _tiles(
    fine: Floats,
    coarse: Floats,
    steps: NDArray[np.int64],
    overall: Floats,
    ellipse: NDArray[np.float64],
    places: Places,
) -> Floats:
    """The fine planes at each step from the pixel, the coarse planes, the whole fruit's values, and the distance.

    A neighbour that is off the fruit repeats the pixel.
    """
    planes = fine.shape[1] - 1
    tiles = empty_vectors(len(places), len(steps) * planes + coarse.shape[1] + len(overall) + 1)
    for tile in range(len(places)):
        row, column, feature = places[tile, 0], places[tile, 1], 0
        for near in range(len(steps)):
            near_row, near_column = row + steps[near, 0], column + steps[near, 1]
            on_fruit = load(fine, (near_row, planes, near_column)) > 0.0
            for plane in range(planes):
                own = load(fine, (row, plane, column))
                store(tiles, (tile, feature + plane), where(on_fruit, load(fine, (near_row, plane, near_column)), own))
            feature += planes

        block = min(max((row - 0.5) / COARSE - 0.5, 0.0), len(coarse) - 1.0)
        above, below, share = int(block), min(int(block) + 1, len(coarse) - 1), block - int(block)
        for plane in range(coarse.shape[1]):
            value = load(coarse, (above, plane, column))
            store(tiles, (tile, feature + plane), value + (load(coarse, (below, plane, column)) - value) * share)
        feature += coarse.shape[1]

        for index in range(len(overall)):
            store(tiles, (tile, feature + index), splat(overall[index]))
        down, aside = row - ellipse[0], load(_LANE_NUMBERS, (0,)) + (column - ellipse[1])
        distance = sqrt((aside * ellipse[4] + down * ellipse[3]) * aside + (down * down * ellipse[2] + 1e-6))
        store(tiles, (tile, feature + len(overall)), distance)
    return tiles

"""The features of a fruit's pixels, sixteen at a time. Training and the line both get them here."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.models.fruit.method import NEIGHBOURS, FruitMethod
from inline.models.fruit.planes import MARGIN, downsampled, planes_of, statistics
from inline.models.fruit.region import Mask, Places, with_holes_filled, without_rim
from inline.models.fruit.texture import fill_from_blocks, texture_planes
from inline.spectra.features import Pixels, Plan
from inline.spectra.tiles import in_batches
from inline.vectors import LANES, Floats, empty_vectors, kernel, lane_numbers, load, routine, sqrt, store, where

BATCH_TILES = 128  # so that features stay in the cache
_STEPS = np.array(NEIGHBOURS)
_NO_PLANES = np.empty((0, 0, 0), np.float32)


class Sources(NamedTuple):
    """What features are read from."""

    fine: Floats  # planes, which count at each step from the pixel
    steps: NDArray[np.int64]
    coarse: Floats
    overall: Floats  # the whole fruit's values
    ellipse: NDArray[np.float64]  # for the distance from the middle


def mixture_of(plan: Plan, bands: int) -> Floats:
    """Channels × bands, for preprocessing that is linear."""
    mixed = in_batches(np.eye(bands, dtype=np.float32), bands, lambda tiles: Pixels(tiles, plan).features())
    return np.ascontiguousarray(mixed.T)


class Fruit:
    """One piece, from the lines × bands × samples that it lies in. Places are (row, column) in its `planes`."""

    def __init__(self, method: FruitMethod, mixture: Floats, lines: Floats, mask: Mask, first_column: int = 0):
        self.method, self.region = method, with_holes_filled(mask)
        self.judged = without_rim(self.region, method.erosion)
        masks = mask.view(np.uint8), self.region.view(np.uint8)
        planes = planes_of(lines, first_column, *masks, mixture, method.hole.astype(np.float32))
        self.planes = downsampled(planes, method.downsample)
        self.overall, self.ellipse = statistics(self.planes)
        ellipse = self.ellipse * method.outlined
        if method.colours:
            fine, coarse = texture_planes(self.planes, method)
            self.sources = Sources(fine, _STEPS[:1], coarse, self.overall[:0], ellipse)
        else:
            self.sources = Sources(self.planes, _STEPS[: method.neighbours + 1], _NO_PLANES, self.overall, ellipse)

    def tile_places(self) -> Places:
        """The first pixels of tiles that cover the fruit."""
        return _tile_places(self.planes)

    def tiles(self, places: Places) -> Floats:
        return _tiles(self.sources, places, self.method.feature_count)

    def features_at(self, lines: NDArray[np.intp], samples: NDArray[np.intp]) -> Floats:
        """Pixels × features, for pixels of the fruit's region, counted from the corner of its mask."""
        side = self.method.downsample
        places = np.column_stack([lines // side + 1, samples // side + MARGIN]).astype(np.int32)
        return _features_at(self.sources, places, self.method.feature_count)


@kernel
def _tile_places(planes: Floats) -> Places:
    places, count = np.empty((len(planes) * planes.shape[2] // LANES, 2), np.int32), 0
    for row in range(len(planes)):
        for column in range(MARGIN, planes.shape[2] - MARGIN, LANES):
            if load(planes, (row, planes.shape[1] - 1, column)) > 0.0:
                places[count, 0], places[count, 1] = row, column
                count += 1
    return places[:count]


@routine
def fill_tiles(sources: Sources, places: Places, tiles: Floats) -> None:
    """The fine planes at each step from the pixel, the coarse planes, the whole fruit's values, and the distance.

    A neighbour that is off the fruit repeats the pixel.
    """
    (fine, steps, coarse, overall, ellipse), planes = sources, sources.fine.shape[1] - 1
    for tile in range(len(places)):
        row, column, feature = places[tile, 0], places[tile, 1], planes
        for plane in range(planes):
            store(tiles, (tile, plane), load(fine, (row, plane, column)))
        for near in range(1, len(steps)):
            near_row, near_column = row + steps[near, 0], column + steps[near, 1]
            on_fruit = load(fine, (near_row, planes, near_column)) > 0.0
            for plane in range(planes):
                own = load(fine, (row, plane, column))
                store(tiles, (tile, feature + plane), where(on_fruit, load(fine, (near_row, plane, near_column)), own))
            feature += planes
        fill_from_blocks(coarse, row, column, tiles, tile, feature)
        feature += coarse.shape[1]
        for index in range(len(overall)):
            store(tiles, (tile, feature + index), overall[index])
        down, aside = row - ellipse[0], lane_numbers() + (column - ellipse[1])
        distance = sqrt((aside * ellipse[4] + down * ellipse[3]) * aside + (down * down * ellipse[2] + 1e-6))
        store(tiles, (tile, feature + len(overall)), distance)


@kernel
def _tiles(sources: Sources, places: Places, count: int) -> Floats:
    tiles = empty_vectors(len(places), count)
    fill_tiles(sources, places, tiles)
    return tiles


@kernel
def _features_at(sources: Sources, places: Places, count: int) -> Floats:
    features, tile = np.empty((len(places), count), np.float32), empty_vectors(1, count)
    first = np.zeros((1, 2), np.int32)
    for pixel in range(len(places)):
        row, lane = places[pixel, 0], places[pixel, 1] % LANES
        if row != first[0, 0] or places[pixel, 1] - lane != first[0, 1]:
            first[0, 0], first[0, 1] = row, places[pixel, 1] - lane
            fill_tiles(sources, first, tile)
        for feature in range(count):
            features[pixel, feature] = tile[0, feature, np.uintp(lane)]
    return features

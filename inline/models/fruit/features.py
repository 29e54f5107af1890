"""The features of a fruit's pixels, sixteen at a time. Training and the line both get them here."""

import numpy as np
from numpy.typing import NDArray

from inline.models.fruit.method import NEIGHBOURS, FruitMethod
from inline.models.fruit.planes import MARGIN, downsampled, planes_of, statistics
from inline.models.fruit.region import Mask, Places, with_holes_filled, without_rim
from inline.models.fruit.texture import fill_from_blocks, texture_planes
from inline.spectra.features import Pixels, Plan
from inline.spectra.tiles import in_batches
from inline.vectors import (
    LANES,
    Floats,
    Vector,
    empty_vectors,
    kernel,
    lane_numbers,
    load,
    routine,
    sqrt,
    step,
    store,
)

BATCH_TILES = 128  # so that features stay in the cache
_STEPS = np.array(NEIGHBOURS)
_NO_PLANES = np.empty((0, 0, 0), np.float32)


# What features are read from: the fine planes; how far from the pixel each of their features lies in them; the coarse
# planes; the whole fruit's values; and the ellipse, for the distance.
Sources = tuple[Floats, NDArray[np.int64], Floats, Floats, Floats]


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
        ellipse = self.ellipse.astype(np.float32) * method.outlined
        if method.colours:
            fine, coarse = texture_planes(self.planes, method)
            self.sources: Sources = fine, _offsets(fine, _STEPS[:1]), coarse, self.overall[:0], ellipse
        else:
            offsets = _offsets(self.planes, _STEPS[: method.neighbours + 1])
            self.sources = self.planes, offsets, _NO_PLANES, self.overall, ellipse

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


@kernel
def _offsets(fine: Floats, steps: NDArray[np.int64]) -> NDArray[np.int64]:
    planes, width = fine.shape[1] - 1, fine.shape[2]
    offsets = np.empty(len(steps) * planes, np.int64)
    for feature in range(len(offsets)):
        near, plane = divmod(feature, planes)
        offsets[feature] = (steps[near, 0] * (planes + 1) + plane) * width + steps[near, 1]
    return offsets


@step
def fine_feature(sources: Sources, places: Places, tile: int, feature: int) -> Vector:
    """The first features are the fine planes, at the pixel and at its neighbours, which are black off the fruit."""
    return load(sources[0], (places[tile, 0], 0, places[tile, 1] + sources[1][feature]))


@routine
def fill_the_rest(sources: Sources, places: Places, tiles: Floats, first: int) -> None:
    """From a row on, the other features: the coarse planes, the whole fruit's values, and the distance."""
    _, _, coarse, overall, ellipse = sources
    middle_row, middle_column, rr, rc, cc = ellipse[0], ellipse[1], ellipse[2], ellipse[3], ellipse[4]
    for tile in range(len(places)):
        row, column, feature = places[tile, 0], places[tile, 1], first + coarse.shape[1]
        if len(coarse):
            fill_from_blocks(coarse, row, column, tiles, tile, first)
        for index in range(len(overall)):
            store(tiles, (tile, feature + index), overall[index])
        down, aside = np.float32(row) - middle_row, lane_numbers() + (np.float32(column) - middle_column)
        store(tiles, (tile, feature + len(overall)), sqrt((aside * cc + down * rc) * aside + down * down * rr + 1e-6))


@routine
def _fill(sources: Sources, places: Places, tiles: Floats) -> None:
    for tile in range(len(places)):
        for feature in range(len(sources[1])):
            store(tiles, (tile, feature), fine_feature(sources, places, tile, feature))
    fill_the_rest(sources, places, tiles, len(sources[1]))


@kernel
def _tiles(sources: Sources, places: Places, count: int) -> Floats:
    tiles = empty_vectors(len(places), count)
    _fill(sources, places, tiles)
    return tiles


@kernel
def _features_at(sources: Sources, places: Places, count: int) -> Floats:
    features, tile = np.empty((len(places), count), np.float32), empty_vectors(1, count)
    first = np.zeros((1, 2), np.int32)
    for pixel in range(len(places)):
        row, lane = places[pixel, 0], places[pixel, 1] % LANES
        if row != first[0, 0] or places[pixel, 1] - lane != first[0, 1]:
            first[0, 0], first[0, 1] = row, places[pixel, 1] - lane
            _fill(sources, first, tile)
        for feature in range(count):
            features[pixel, feature] = tile[0, feature, np.uintp(lane)]
    return features

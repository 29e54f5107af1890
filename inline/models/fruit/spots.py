"""A second look at each spot as a whole: its statistics, texture, shape and surroundings say what it is."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.labels import BELT, FIRST_CLASS
from inline.models.fruit.features import Fruit
from inline.models.fruit.method import SHAPE_FEATURES, TONES, spot_feature_count
from inline.models.fruit.pixels import PixelClasses
from inline.models.fruit.planes import MARGIN
from inline.models.fruit.region import Places, spots_of
from inline.models.scores import ranking
from inline.vectors import LANES, Floats, empty_vectors, kernel, load, routine, splat, step, store, where

Codes = NDArray[np.uint8]
Sums = NDArray[np.float64]  # zones × (each channel, and then the weight)

CORE, SQUARES, GRAIN, EDGE, OUTSIDE, RING, FAR, BESIDE = range(TONES)
SIDES = (-1, 0), (1, 0), (0, -1), (0, 1)
SKIN_AT = 1, 4, 10  # pixels beyond the edge, for OUTSIDE, RING and FAR
BESIDE_AT = 3  # likewise, for whatever other spot lies there
POOLED = 2  # pixels each way, whose shares count for a pixel's class
DEPTH_WEIGHTS = 0.01, 0.1, 1.0  # in the core, of pixels on the edge, next to it, and further in
SPECK = 10  # pixels
DARKEST, FINEST = 0.01, 0.003  # reflectance, and grain as a share of it, below which there is only noise


class Spots(NamedTuple):
    """Connected pixels of one class that is not sound skin."""

    places: Places  # spot i is places[starts[i]:starts[i + 1]], as flat indices into the codes
    starts: Places
    features: Floats  # spots × features


def spots_in(fruit: Fruit, pixels: PixelClasses) -> Spots:
    """Changes the codes within spots, so that each has one."""
    members, sound = np.zeros(256, np.bool_), FIRST_CLASS + fruit.method.sound
    members[FIRST_CLASS:] = True
    members[sound] = False
    _pool(pixels, sound)
    places, starts = spots_of(pixels.codes, members, True)
    count = spot_feature_count(fruit.method.channels, pixels.shares.shape[1])
    spots = Spots(places, starts, np.zeros((len(starts) - 1, count), np.float32))
    _describe(fruit.planes, pixels, sound, fruit.overall, fruit.ellipse, spots)
    return spots


@kernel
def _pool(pixels: PixelClasses, sound: int) -> None:
    """Noise breaks a doubtful spot into specks, which tell nothing. Its outline stays as it is."""
    (codes, shares), classes = pixels, pixels.shares.shape[1]
    sums = empty_vectors(1, classes)
    for row in range(len(codes)):
        for column in range(MARGIN, codes.shape[1] - MARGIN, LANES):
            own = load(codes, (row, column))
            spotted = (own > BELT) & ~(own == sound)
            if spotted:
                for kind in range(classes):
                    total = splat(0.0)
                    for near in range(max(row - POOLED, 0), min(row + POOLED + 1, len(codes))):
                        for aside in range(-POOLED, POOLED + 1):
                            total += load(shares, (near, kind, column + aside))
                    store(sums, (0, kind), total * (kind + FIRST_CLASS != sound))
                store(codes, (row, column), where(spotted, ranking(sums, 0, classes)[0] + FIRST_CLASS, own))


@kernel
def _describe(
    planes: Floats, pixels: PixelClasses, sound: int, overall: Floats, ellipse: NDArray[np.float64], spots: Spots
) -> None:
    sums, by_class = np.empty((TONES, planes.shape[1])), SHAPE_FEATURES + TONES * (planes.shape[1] - 1)
    for spot in range(len(spots.features)):
        own, places = spots.features[spot], spots.places[spots.starts[spot] : spots.starts[spot + 1]]
        _shape(pixels, ellipse, places, own[:SHAPE_FEATURES], own[by_class:])
        _sum_zones(planes, pixels.codes, sound, places, sums)
        _tones(sums, overall, own[SHAPE_FEATURES:])
    owners, counted_for = np.full(pixels.codes.size, -1, np.int32), np.full(len(spots.features), -1, np.int32)
    _add_neighbours(pixels.codes.shape[1], pixels.shares.shape[1], spots, owners, counted_for)


@routine
def _shape(pixels: PixelClasses, ellipse: NDArray[np.float64], places: Places, shape: Floats, by_class: Floats) -> None:
    """Size, as it is and against the fruit's, distance from the middle, length of outline, its share on the belt, and
    elongation. For each class: its mean share, and its share of the outline.
    """
    (codes, shares), area, classes = pixels, len(places), pixels.shares.shape[1]
    outline = on_belt = down = aside = rr = rc = cc = 0.0
    for place in places:
        row, column = divmod(place, codes.shape[1])
        for step_down, step_aside in SIDES:
            near = codes[row + step_down, column + step_aside]
            if near != codes[row, column]:
                outline, on_belt = outline + 1, on_belt + (near == BELT)
                by_class[classes + max(near - FIRST_CLASS, 0)] += near != BELT
        y, x = row - ellipse[0], column - ellipse[1]
        down, aside, rr, rc, cc = down + y, aside + x, rr + y * y, rc + y * x, cc + x * x
        for kind in range(classes):
            by_class[kind] += shares[row, kind, column]
    down, aside = down / area, aside / area
    rr, rc, cc = rr / area - down * down + 1 / 12, rc / area - down * aside, cc / area - aside * aside + 1 / 12
    fruit_area = 2 * math.pi / math.sqrt(4 * ellipse[2] * ellipse[4] - ellipse[3] ** 2)
    shape[0], shape[1] = math.log(area), math.log(area / fruit_area)
    shape[2] = ellipse[2] * down * down + ellipse[3] * down * aside + ellipse[4] * aside * aside
    shape[3], shape[4] = math.log(outline * outline / area), on_belt / outline
    shape[5] = math.hypot(rr - cc, 2 * rc) / (rr + cc)
    for kind in range(classes):
        by_class[kind] /= area
        by_class[classes + kind] /= outline


@step
def _code_at(codes: Codes, row: int, column: int) -> int:
    return int(codes[min(max(row, 0), len(codes) - 1), column])


@step
def _add(planes: Floats, row: int, column: int, weight: float, sums: Sums, zone: int) -> None:
    for plane in range(planes.shape[1]):
        sums[zone, plane] += weight * planes[row, plane, column]


@routine
def _sum_zones(planes: Floats, codes: Codes, sound: int, places: Places, sums: Sums) -> None:
    """The edge is a mixture, so the spot's own colour and grain are those of its core."""
    for zone in range(TONES):
        for plane in range(sums.shape[1]):
            sums[zone, plane] = 0
    for place in places:
        row, column = divmod(place, codes.shape[1])
        code, depth = codes[row, column], 2
        for down, aside in SIDES:
            if codes[row + down, column + aside] != code:
                depth = 0
                for index, far in enumerate(SKIN_AT):
                    if _code_at(codes, row + far * down, column + far * aside) == sound:
                        _add(planes, row + far * down, column + far * aside, 1.0, sums, OUTSIDE + index)
                beside = _code_at(codes, row + BESIDE_AT * down, column + BESIDE_AT * aside)
                if (beside != BELT) & (beside != sound) & (beside != code):
                    _add(planes, row + BESIDE_AT * down, column + BESIDE_AT * aside, 1.0, sums, BESIDE)
            elif code != _code_at(codes, row + 2 * down + aside, column + 2 * aside - down):
                depth = min(depth, 1)
        weight = DEPTH_WEIGHTS[depth]
        _add(planes, row, column, weight, sums, CORE)
        _add(planes, row, column, 0.0 if depth else 1.0, sums, EDGE)
        for channel in range(planes.shape[1] - 1):
            value, around = planes[row, channel, column], 0.0
            for down, aside in SIDES:
                around += planes[row + down, channel, column + aside]
            sums[SQUARES, channel] += weight * value * value
            sums[GRAIN, channel] += weight * abs(around - 4 * value)


@step
def _level(sums: Sums, zone: int, channel: int, otherwise: float) -> float:
    """The logarithm of a zone's mean."""
    return math.log(max(sums[zone, channel] / sums[zone, -1], 0) + DARKEST) if sums[zone, -1] else otherwise


@routine
def _tones(sums: Sums, overall: Floats, tones: Floats) -> None:
    """Logarithms of ratios, which shade leaves alone. Each channel's but the last are measured from the next one's."""
    channels, weight = sums.shape[1] - 1, sums[CORE, -1]
    for channel in range(channels):
        own, mean = tones[TONES * channel :], sums[CORE, channel] / weight
        usual, core = math.log(max(overall[channel], 0) + DARKEST), _level(sums, CORE, channel, 0.0)
        ring = _level(sums, RING, channel, usual)
        spread = math.sqrt(max(sums[SQUARES, channel] / weight - mean * mean, 0))
        own[CORE], own[RING], own[FAR] = core, core - ring, ring - _level(sums, FAR, channel, ring)
        own[EDGE], own[OUTSIDE] = _level(sums, EDGE, channel, core) - core, _level(sums, OUTSIDE, channel, ring) - ring
        own[BESIDE] = core - _level(sums, BESIDE, channel, ring)
        own[SQUARES] = math.log(spread / math.exp(core) + FINEST)
        own[GRAIN] = math.log(sums[GRAIN, channel] / weight / math.exp(core) + FINEST)
    for index in range(TONES * (channels - 1)):
        tones[index] -= tones[index + TONES]


@routine
def _add_neighbours(width: int, classes: int, spots: Spots, owners: Places, counted_for: Places) -> None:
    """Each class's area in the other spots; then mean shares and size of the spot with those that it touches."""
    (places, starts, features), last = spots, spots.features.shape[1] - 1
    for spot in range(len(features)):
        for place in places[starts[spot] : starts[spot + 1]]:
            owners[place] = spot
    shares, elsewhere, together = last - 4 * classes, last - 2 * classes, last - classes
    for kind in range(classes):
        total = 0.0
        for spot in range(len(features)):
            total += (starts[spot + 1] - starts[spot]) * features[spot, shares + kind]
        for spot in range(len(features)):
            others = total - (starts[spot + 1] - starts[spot]) * features[spot, shares + kind]
            features[spot, elsewhere + kind] = math.log(others + SPECK)
    for spot in range(len(features)):
        own, area = features[spot], 0
        for place in places[starts[spot] : starts[spot + 1]]:
            for away in (0, -1, 1, -width, width):
                other = owners[place + away]
                if other >= 0 and counted_for[other] != spot:
                    counted_for[other], size = spot, starts[other + 1] - starts[other]
                    area += size
                    for kind in range(classes):
                        own[together + kind] += size * features[other, shares + kind]
        for kind in range(classes):
            own[together + kind] /= area
        own[last] = math.log(area / (starts[spot + 1] - starts[spot]))

"""A second look at each spot as a whole: its statistics, texture and shape tell stem and calyx from a defect."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.labels import FIRST_CLASS
from inline.models.fruit.features import Fruit
from inline.models.fruit.method import SHAPE_FEATURES, spot_feature_count
from inline.models.fruit.pixels import PixelClasses
from inline.models.fruit.region import Places, spots_of
from inline.vectors import LANES, Floats, kernel


class Spots(NamedTuple):
    """Connected pixels of one class that is not sound skin."""

    places: Places  # spot i is places[starts[i]:starts[i + 1]], as flat indices into the codes
    starts: Places
    features: Floats  # spots × features


def spots_in(fruit: Fruit, pixels: PixelClasses) -> Spots:
    members = np.zeros(256, np.bool_)
    members[FIRST_CLASS:] = True
    members[FIRST_CLASS + fruit.method.sound] = False
    places, starts = spots_of(pixels.codes, members, True)
    features = np.zeros(
        (len(starts) - 1, spot_feature_count(fruit.method.channels, pixels.shares.shape[2])), np.float32
    )
    if len(features):
        _describe(fruit.planes, *pixels, fruit.overall, fruit.ellipse, places, starts, features)
        _add_surroundings(pixels.codes, pixels.shares.shape[2], places, starts, features)
    return Spots(places, starts, features)


@kernel
def _describe(
    planes: Floats,
    codes: NDArray[np.uint8],
    shares: Floats,
    overall: Floats,
    ellipse: NDArray[np.float64],
    places: Places,
    starts: Places,
    features: Floats,
) -> None:
    """Size, distance from the middle, length of outline, its share on the belt, and elongation. For each channel,
    against the fruit's mean: mean, spread, least and gradient. For each class: its mean share, and its share of the
    outline.
    """
    channels, classes, width = planes.shape[1] - 1, shares.shape[2], codes.shape[1]
    fruit_area = 2 * math.pi / math.sqrt(4 * ellipse[2] * ellipse[4] - ellipse[3] ** 2)
    sums, by_class = np.empty((4, channels)), SHAPE_FEATURES + 4 * channels
    for spot in range(len(features)):
        own, area = features[spot], starts[spot + 1] - starts[spot]
        for channel in range(channels):
            sums[0, channel], sums[1, channel], sums[2, channel], sums[3, channel] = 0, 0, np.inf, 0
        outline = on_belt = down = aside = rr = rc = cc = 0.0
        for place in places[starts[spot] : starts[spot + 1]]:
            row, column = divmod(place, width)
            for near in (
                codes[row - 1, column],
                codes[row + 1, column],
                codes[row, column - 1],
                codes[row, column + 1],
            ):
                if near != codes[row, column]:
                    outline, on_belt = outline + 1, on_belt + (near == 0)
                    own[by_class + classes + max(near - FIRST_CLASS, 0)] += near != 0
            y, x = row - ellipse[0], column - ellipse[1]
            down, aside, rr, rc, cc = down + y, aside + x, rr + y * y, rc + y * x, cc + x * x
            for channel in range(channels):
                value = planes[row, channel, column]
                sums[0, channel] += value
                sums[1, channel] += value * value
                sums[2, channel] = min(sums[2, channel], value)
                sums[3, channel] += abs(value - planes[row + 1, channel, column])
                sums[3, channel] += abs(value - planes[row, channel, column + 1])
            for kind in range(classes):
                own[by_class + kind] += shares[row, column // LANES, kind, column % LANES]
        down, aside = down / area, aside / area
        rr, rc, cc = rr / area - down * down + 1 / 12, rc / area - down * aside, cc / area - aside * aside + 1 / 12
        own[0] = math.log(area / fruit_area)
        own[1] = math.sqrt(max(ellipse[2] * down * down + ellipse[3] * down * aside + ellipse[4] * aside * aside, 0))
        own[2], own[3] = math.log(outline * outline / area), on_belt / outline
        own[4] = math.hypot(rr - cc, 2 * rc) / (rr + cc)
        for channel in range(channels):
            mean, usual = sums[0, channel] / area, abs(overall[channel]) + 0.01
            spread = math.sqrt(max(sums[1, channel] / area - mean * mean, 0))
            for index, value in enumerate((mean, spread, sums[2, channel], sums[3, channel] / area)):
                own[SHAPE_FEATURES + 4 * channel + index] = math.sqrt(max(value, 0) / usual)
        for kind in range(classes):
            own[by_class + kind] /= area
            own[by_class + classes + kind] /= outline


@kernel
def _add_surroundings(codes: NDArray[np.uint8], classes: int, places: Places, starts: Places, features: Floats) -> None:
    """The size and the classes' mean shares of the spot together with those that it touches."""
    owners, width, last = np.full(codes.size, -1, np.int32), codes.shape[1], features.shape[1] - 1
    for spot in range(len(features)):
        for place in places[starts[spot] : starts[spot + 1]]:
            owners[place] = spot
    counted_for = np.full(len(features), -1)
    for spot in range(len(features)):
        own, area = features[spot], 0
        for place in places[starts[spot] : starts[spot + 1]]:
            for other in (
                owners[place],
                owners[place - 1],
                owners[place + 1],
                owners[place - width],
                owners[place + width],
            ):
                if other >= 0 and counted_for[other] != spot:
                    counted_for[other], size = spot, starts[other + 1] - starts[other]
                    area += size
                    for kind in range(classes):
                        own[last - classes + kind] += size * features[other, last - 3 * classes + kind]
        for kind in range(classes):
            own[last - classes + kind] /= area
        own[last] = math.log(area / (starts[spot + 1] - starts[spot]))

"""Regions that are not sound skin, and the statistics, texture and shape that tell stem and calyx among them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.labels import FIRST_CLASS
from inline.models.fruit.features import Fruit
from inline.models.fruit.method import region_feature_count
from inline.models.fruit.region import Places, spots_of
from inline.vectors import Floats, kernel


class Regions(NamedTuple):
    places: Places  # region i is places[starts[i]:starts[i + 1]], as flat indices into the codes
    starts: Places
    features: Floats  # regions × features


def regions_of(fruit: Fruit, codes: NDArray[np.uint8], classes: int) -> Regions:
    """`codes` are laid out as the fruit's planes are."""
    members = np.zeros(256, np.bool_)
    members[FIRST_CLASS:] = True
    members[FIRST_CLASS + fruit.method.sound] = False
    places, starts = spots_of(codes, members)
    features = np.zeros((len(starts) - 1, region_feature_count(fruit.method.channels, classes)), np.float32)
    _describe(fruit.planes, codes, members, fruit.overall, fruit.ellipse, places, starts, features)
    return Regions(places, starts, features)


@kernel
def _describe(
    planes: Floats,
    codes: NDArray[np.uint8],
    members: NDArray[np.bool_],
    overall: Floats,
    ellipse: NDArray[np.float64],
    places: Places,
    starts: Places,
    features: Floats,
) -> None:
    """Size, distance from the middle, outline, and share of outline on the belt, elongation; then for each channel,
    against the fruit's mean: mean, spread, least and gradient; then each class's share.
    """
    channels, width = planes.shape[1] - 1, codes.shape[1]
    fruit_area = 2 * math.pi / math.sqrt(4 * ellipse[2] * ellipse[4] - ellipse[3] ** 2)
    for region in range(len(features)):
        own, area = features[region], starts[region + 1] - starts[region]
        sums = np.zeros((4, channels))
        sums[2] = np.inf
        outline = on_belt = down = aside = rr = rc = cc = 0.0
        for place in places[starts[region] : starts[region + 1]]:
            row, column = divmod(place, width)
            for near in (
                codes[row - 1, column],
                codes[row + 1, column],
                codes[row, column - 1],
                codes[row, column + 1],
            ):
                outline += not members[near]
                on_belt += near == 0
            y, x = row - ellipse[0], column - ellipse[1]
            down, aside, rr, rc, cc = down + y, aside + x, rr + y * y, rc + y * x, cc + x * x
            for channel in range(channels):
                value = planes[row, channel, column]
                sums[0, channel] += value
                sums[1, channel] += value * value
                sums[2, channel] = min(sums[2, channel], value)
                sums[3, channel] += abs(value - planes[row + 1, channel, column])
                sums[3, channel] += abs(value - planes[row, channel, column + 1])
            own[5 + 4 * channels + codes[row, column] - FIRST_CLASS] += 1 / area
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
                own[5 + 4 * channel + index] = value / usual

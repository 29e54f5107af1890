"""Split and merge: k-means cuts a colour picture into many regions, and neighbours of like intensity are joined.

Intensity is L* or grey, scaled so that the white reference is 255. The line imports this module, so it stays light.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.segmentation.options import Options, Space
from inline.segmentation.pixels import Classes, Classifier, Found, Mask, Pixels
from inline.segmentation.regions import RegionGraph
from inline.spectra.colour import screen_levels, white_level
from inline.vectors import LANES, Floats, first_lane, kernel, load, minimum, splat, store, where

CLUSTERS = 4
SQUARE = np.ones((3, 3), np.uint8)
MOST_ROUNDS = 300
MIN_SIZES = (5, 10, 20, 50, 100, 200)  # the automatic choice is among these
THRESHOLDS = (10, 15, 20, 25, 30, 40, 50, 65, 80)
REGION_COST = 0.0005
BORDER_COST = 0.01  # of a border as long as its piece is wide
FAINTEST_CONTRAST = 5  # levels; keeps a plain surface's shading from counting as all there is to see
PIECE_LINES = 256  # in a capture that is labelled in blocks, a longer piece may be judged in parts


@dataclass(frozen=True)
class Regions:
    split: NDArray[np.int32]  # the regions that k-means made, from 1; 0 is belt
    graph: RegionGraph  # what they were joined into
    min_size: int
    threshold: float

    @property
    def count(self) -> int:
        return len(self.graph.sizes)

    def numbers(self) -> NDArray[np.int32]:
        """Each pixel's region, from 1; 0 is belt."""
        return self._painted(np.arange(1, self.count + 1, dtype=np.int32))

    def defects(self) -> Mask:
        """The regions that are darker, by the threshold, than the largest region of their own piece."""
        graph = self.graph
        pieces = graph.pieces()
        by_size = graph.sizes.argsort(kind="stable")
        sound = np.zeros(self.count)
        sound[pieces[by_size]] = graph.means[by_size]  # the last written, and so the largest, stays
        return self._painted((graph.means <= sound[pieces] - self.threshold) & (graph.sizes >= self.min_size))

    def _painted(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([np.zeros(1, values.dtype), values[self.graph.of_original]]).take(self.split)


def split_and_merge(
    levels: NDArray[np.uint8],
    mask: Mask | None = None,
    min_size: int | None = None,
    threshold: float | None = None,
    space: str = Space.LAB,
    clusters: int = CLUSTERS,
) -> Regions:
    """Segments lines × samples × 3 levels of red, green and blue. A setting that is None is chosen to suit them."""
    import cv2

    converted = cv2.cvtColor(levels, cv2.COLOR_RGB2Lab if space == Space.LAB else cv2.COLOR_RGB2GRAY)
    colours = np.asarray(converted, np.uint8).reshape(*levels.shape[:2], -1)
    intensity = np.ascontiguousarray(colours[..., 0])
    mask = np.ones(intensity.shape, np.bool_) if mask is None else mask
    split, count = _connected(_k_means(colours, mask, clusters), clusters)
    graph = RegionGraph.of(split, count, intensity)
    if min_size is None or threshold is None:
        min_size, threshold = _best_settings(graph, min_size, threshold)
    return Regions(split, graph.without_small(min_size).merged(threshold), min_size, threshold)


def split_merge(pixels: Pixels, options: Options) -> Found:
    white, space, clusters = white_level(pixels.spectra), options.space or Space.LAB, options.classes or CLUSTERS

    def regions_of(pixels: Pixels, min_size: int | None, threshold: float | None) -> Regions:
        levels = pixels.picture(screen_levels(pixels.spectra, white, gamma=1))
        mask = _without_rim(pixels.mask) if options.defects else pixels.mask
        return split_and_merge(levels, mask, min_size, threshold, space, clusters)

    def defects_in(pixels: Pixels, regions: Regions) -> Classes:
        return np.asarray(_defects_to_rim(regions, pixels.mask)[pixels.mask], np.uint8)

    regions = regions_of(pixels, options.min_size, options.threshold)
    min_size, threshold = regions.min_size, regions.threshold
    facts = {"min_size": min_size, "threshold": threshold}
    facts |= {"split_regions": len(regions.graph.of_original), "regions": regions.count}
    if not options.defects:
        return Found(regions.numbers()[pixels.mask] - 1, facts=facts)
    classifier = Classifier(lambda others: defects_in(others, regions_of(others, min_size, threshold)), 2, PIECE_LINES)
    return Found(defects_in(pixels, regions), classifier, {1: "sound", 2: "defect"}, facts)


def find_defects(reflectance: Floats, mask: Mask, min_size: int, threshold: float, space: str = Space.LAB) -> Mask:
    """Which pixels of a piece are defects, from lines × samples × 3 reflectance in red, green and blue."""
    levels = screen_levels(reflectance, gamma=1)
    return _defects_to_rim(split_and_merge(levels, _without_rim(mask), min_size, threshold, space), mask)


def _connected(assigned: NDArray[np.uint8], clusters: int) -> tuple[NDArray[np.int32], int]:
    """Numbers every cluster's connected regions, and counts them."""
    import cv2

    split, parts, count = np.zeros(assigned.shape, np.int32), np.empty(assigned.shape, np.int32), 0
    for cluster in range(1, clusters + 1):
        inside = assigned == cluster
        found, _ = cv2.connectedComponents(inside.view(np.uint8), parts, connectivity=8)
        np.add(parts, count, out=split, where=inside)
        count += found - 1
    return split, count


def _without_rim(mask: Mask) -> Mask:
    """A piece's outermost pixels are partly belt, and so dark."""
    import cv2

    return np.asarray(cv2.erode(mask.astype(np.uint8), SQUARE, borderValue=0) != 0)


def _defects_to_rim(regions: Regions, mask: Mask) -> Mask:
    """A pixel of the rim is a defect only beside one further in."""
    import cv2

    found = regions.defects()
    return np.asarray(found | (mask & (regions.split == 0) & (cv2.dilate(found.view(np.uint8), SQUARE) != 0)))


def _best_settings(graph: RegionGraph, min_size: int | None, threshold: float | None) -> tuple[int, float]:
    """The pair with the least Mumford-Shah energy: the share of contrast lost by merging, plus a piece's costs."""
    areas = np.bincount(graph.pieces(), graph.sizes)
    pixels = max(float(areas.sum()), 1)
    pieces = pixels**2 / max(float(areas @ areas), 1)  # specks hardly count
    squares = graph.totals @ graph.means
    contrast = squares - graph.totals.sum() ** 2 / pixels + pixels * FAINTEST_CONTRAST**2
    energies = {}
    for size in MIN_SIZES if min_size is None else (min_size,):
        cleaned = graph.without_small(size)
        for difference in THRESHOLDS if threshold is None else (threshold,):
            merged = cleaned.merged(difference)
            lost = (squares - merged.totals @ merged.means) / contrast
            cost = REGION_COST * len(merged.sizes) + BORDER_COST * merged.borders.sum() / np.sqrt(pixels / pieces)
            energies[size, difference] = round(lost + cost / pieces, 4)
    least = min(energies.values())
    equals = [pair for pair, energy in energies.items() if energy == least]
    return equals[len(equals) // 2]


@kernel
def _k_means(colours: NDArray[np.uint8], mask: Mask, clusters: int) -> NDArray[np.uint8]:
    """Each product pixel's cluster, from 1. The centres start evenly spaced along each channel's range."""
    lines, samples, channels = colours.shape
    planes, pixels = np.zeros((channels, lines * samples + LANES), np.uint8), 0
    for line in range(lines):
        for sample in range(samples):
            if mask[line, sample]:
                for channel in range(channels):
                    planes[channel, pixels] = colours[line, sample, channel]
                pixels += 1
    centres = np.zeros((clusters + 1, channels), np.float32)
    for channel in range(channels):
        low, high = 255, 0
        for pixel in range(pixels):
            low, high = min(low, planes[channel, pixel]), max(high, planes[channel, pixel])
        for cluster in range(1, clusters + 1):
            centres[cluster, channel] = low + cluster * (high - low) / (clusters + 1)

    # Only a pixel that changes cluster changes the sums. Every pixel starts in cluster 0, which has no centre.
    members, nearest_lanes = np.zeros(pixels + LANES, np.uint8), np.zeros(LANES, np.float32)
    sums = np.zeros((clusters + 1, channels + 1), np.int64)
    for _ in range(MOST_ROUNDS):
        settled = True
        for first in range(0, pixels, LANES):
            least, nearest = splat(np.inf), splat(0)
            for cluster in range(1, clusters + 1):
                distance = splat(0)
                for channel in range(channels):
                    offset = load(planes, (channel, first)) - centres[np.uintp(cluster), np.uintp(channel)]
                    distance += offset * offset
                least, nearest = minimum(distance, least), where(distance < least, cluster, nearest)
            moved = ~(nearest == load(members, (first,))) & ((1 << min(LANES, pixels - first)) - 1)
            store(nearest_lanes, (0,), nearest)
            while moved:
                lane, settled = first_lane(moved), False
                old, new = members[first + lane], np.uint8(nearest_lanes[lane])
                members[first + lane] = new
                for channel in range(channels + 1):
                    value = planes[channel, first + lane] if channel < channels else np.uint8(1)
                    sums[old, channel] -= value
                    sums[new, channel] += value
                moved &= moved - 1
        if settled:
            break
        for cluster in range(1, clusters + 1):
            for channel in range(channels if sums[cluster, channels] else 0):
                centres[cluster, channel] = sums[cluster, channel] / sums[cluster, channels]

    assigned, pixel = np.zeros((lines, samples), np.uint8), 0
    for line in range(lines):
        for sample in range(samples):
            if mask[line, sample]:
                assigned[line, sample] = members[pixel]
                pixel += 1
    return assigned

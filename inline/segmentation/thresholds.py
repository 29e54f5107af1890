"""Dark and light, in one band or in the mean of all: the thresholds that Unay and Gosselin (2006) compare."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt
from scipy.special import xlogy
from skimage import filters

from inline.errors import InputError
from inline.segmentation.options import Options
from inline.segmentation.pixels import Classes, Classifier, Doubles, Found, Pixels

BINS = 256
NIBLACK_WINDOW = 23
MOST_OTSU_CLASSES = 5  # the search takes a power of the bins longer for each
DARK_AND_LIGHT = {1: "dark", 2: "light"}


def otsu(pixels: Pixels, options: Options) -> Found:
    if (classes := options.classes or 2) > MOST_OTSU_CLASSES:
        raise InputError(f"otsu finds at most {MOST_OTSU_CLASSES} classes; kmeans finds more")

    def choose(counts: Classes) -> Any:
        levels = min(classes, int(np.count_nonzero(counts)))
        if levels > 2:
            return filters.threshold_multiotsu(hist=(counts / counts.sum(), np.arange(BINS)), classes=levels)
        return filters.threshold_otsu(hist=counts) if levels == 2 else []

    return _by_histogram(pixels, choose)


def isodata(pixels: Pixels, _options: Options) -> Found:
    return _by_histogram(pixels, lambda counts: filters.threshold_isodata(hist=counts))


def entropy(pixels: Pixels, _options: Options) -> Found:
    return _by_histogram(pixels, _kapur)


def niblack(pixels: Pixels, options: Options) -> Found:
    """Dark is 0.2 standard deviations under the window's mean. Belt is given the nearest product's value."""
    size, darkest = options.window or NIBLACK_WINDOW, float(pixels.spectra.min())
    rounding = 1e-6 * (float(pixels.spectra.max()) - darkest)

    def classify(pixels: Pixels) -> Classes:
        levels = pixels.spectra[:, 0].astype(np.float64) - darkest
        nearest = distance_transform_edt(~pixels.mask, return_distances=False, return_indices=True)
        limits = filters.threshold_niblack(pixels.picture(levels)[tuple(nearest)], size)
        return np.asarray(levels >= limits[pixels.mask] - rounding, np.uint8)

    margin_lines = size // 2 + math.ceil(size // 2 * math.sqrt(2))  # to the product nearest to a window's corner
    return Found(classify(pixels), Classifier(classify, 2, margin_lines), DARK_AND_LIGHT)


def _kapur(counts: Classes) -> np.intp:
    """The last bin of the dark side, where the two sides' entropies add up to the most."""
    below, weighted = counts.cumsum(), xlogy(counts, counts).cumsum()
    sides = ((below[:-1], weighted[:-1]), (below[-1] - below[:-1], weighted[-1] - weighted[:-1]))
    return np.sum([np.log(size) - total / size for size, total in sides], axis=0).argmax()  # type: ignore[no-any-return]


def _by_histogram(pixels: Pixels, choose: Callable[[Classes], Any]) -> Found:
    """`choose` gives the last bin of each class but the lightest."""
    levels = pixels.spectra[:, 0].astype(np.float64)
    counts, edges = np.histogram(levels, BINS)
    last_bins: NDArray[np.intp] = np.array(choose(counts) if np.ptp(levels) else [], np.intp, ndmin=1)
    used = np.flatnonzero(counts)
    next_used = np.searchsorted(used, last_bins, side="right")
    limits: Doubles = (edges[used[next_used - 1] + 1] + edges[used[next_used]]) / 2  # midway across any empty bins

    def classify(pixels: Pixels) -> Classes:
        return np.digitize(pixels.spectra[:, 0], limits)

    names = DARK_AND_LIGHT if len(limits) == 1 else {level: f"level {level}" for level in range(1, len(limits) + 2)}
    return Found(classify(pixels), Classifier(classify, len(names)), names, {"thresholds": limits.tolist()})

"""A class for the pixels in which two materials meet.

Their mixture can look like a third material: flesh and peel make the colour of damage. Left in that class, they would
teach a sorter to eject every piece that has such a border.
"""

from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from inline.segmentation.discriminant import Discriminant, class_centres, scatter
from inline.segmentation.pixels import Classes, Mask, Pixels, stratified_sample
from inline.segmentation.solids import off_the_rim, opened
from inline.vectors import Floats

LEAST_MATERIAL_SHARE = 0.005  # of the pixels, in solid patches
LEAST_MISTAKEN, LEAST_MISTAKEN_SHARE = 30, 0.0005
LEAST_PART = 0.2  # of each material in a mixture
NEAR = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class Border:
    discriminant: Discriminant  # with no priors, so that a score is minus half a squared distance, plus a constant
    ends: tuple[int, int]
    squared_length: float  # between the two ends' centres

    def claims(self, spectra: Floats, classes: Classes) -> Mask:
        """The spectra that are nearer to some mixture of the two ends than to their own class's centre."""
        scores = spectra @ self.discriminant.weights + self.discriminant.biases
        first, second = scores[:, self.ends[0]], scores[:, self.ends[1]]
        part = 0.5 + (second - first) / self.squared_length
        is_nearer = first + part**2 * self.squared_length / 2 > scores[np.arange(len(scores)), classes]
        return np.asarray(is_nearer & (np.abs(part - 0.5) < 0.5 - LEAST_PART))


def find_border(pixels: Pixels, classes: Classes, random: np.random.Generator) -> Border | None:
    """The two materials between which most pixels were taken for a smaller class, if there are enough of those.

    Every class up to the highest must have a pixel.
    """
    centres, sizes, _ = class_centres(pixels.spectra, classes)
    sample = stratified_sample(np.arange(len(pixels)), 10_000, random)
    discriminant = Discriminant.of(centres, scatter(pixels.spectra[sample] - centres[classes[sample]]))
    picture = pixels.picture((classes + 1).astype(np.uint8))
    materials = np.flatnonzero(np.bincount(classes[opened(pixels, classes)]) > LEAST_MATERIAL_SHARE * len(pixels))
    inner = off_the_rim(pixels)
    near = {
        each: inner & (cv2.dilate((picture == each + 1).view(np.uint8), NEAR)[pixels.mask] != 0) for each in materials
    }
    best, most = None, max(LEAST_MISTAKEN, LEAST_MISTAKEN_SHARE * len(pixels))
    for first, second in combinations(materials, 2):
        is_smaller = sizes < 2 * min(sizes[first], sizes[second])
        is_smaller[[first, second]] = False
        between = np.flatnonzero(near[first] & near[second])
        between = between[is_smaller[classes[between]]]
        if len(between) > most:
            length = (centres[first] - centres[second]) @ (
                discriminant.weights[:, first] - discriminant.weights[:, second]
            )
            border = Border(discriminant, (int(first), int(second)), float(length))
            if (mistaken := border.claims(pixels.spectra[between], classes[between]).sum()) > most:
                best, most = border, mistaken
    return best

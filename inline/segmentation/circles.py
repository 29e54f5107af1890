"""Finds round pieces of unknown size in a segmented picture, with a Hough transform."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from inline.segmentation.pixels import Classes, Mask, Pixels
from inline.vectors import Floats

LEAST_RADIUS = 5
LEAST_SUPPORT = 0.8  # of a circle's rim must lie on an edge; the round end of an oblong piece gives about half
LEAST_GROUND = 0.25  # of a piece's surroundings are belt; a round spot on a piece has none
ANGLES = np.linspace(0, 2 * np.pi, 90, endpoint=False)


class Circle(NamedTuple):
    radius: float
    sample: float
    line: float

    def rim(self, picture: NDArray[Any], beyond: float = 0) -> NDArray[Any]:
        """The picture's values round the circle."""
        lines = np.rint(self.line + (self.radius + beyond) * np.sin(ANGLES)).astype(int)
        samples = np.rint(self.sample + (self.radius + beyond) * np.cos(ANGLES)).astype(int)
        return np.asarray(picture[lines.clip(0, picture.shape[0] - 1), samples.clip(0, picture.shape[1] - 1)])

    def disc(self, picture: NDArray[Any], beyond: float = 0) -> NDArray[Any]:
        """The picture's values inside the circle."""
        reach = self.radius + beyond
        top, left = (max(int(middle - reach), 0) for middle in (self.line, self.sample))
        box = picture[top : int(self.line + reach) + 1, left : int(self.sample + reach) + 1]
        lines, samples = np.indices(box.shape)
        return np.asarray(box[np.hypot(lines + top - self.line, samples + left - self.sample) <= reach])


def find_circles(segmented: NDArray[np.uint8], ground: Mask) -> list[Circle]:
    """The round pieces in a picture of class numbers."""
    # Glare on a piece's rim spoils its class's outline, and touching pieces spoil the ground's, so both are searched.
    shapes = [ground, *(segmented == number for number in np.unique(segmented[~ground]))]
    pieces: list[Circle] = []
    for circle in sorted((circle for shape in shapes for circle in _outlines(shape)), reverse=True):
        is_new = all(
            np.hypot(circle.sample - piece.sample, circle.line - piece.line) > piece.radius for piece in pieces
        )
        if is_new and circle.rim(ground, 3).mean() >= LEAST_GROUND and circle.disc(ground).mean() < 0.5:
            pieces.append(circle)
    return pieces


def _outlines(shape: Mask) -> list[Circle]:
    blurred = cv2.GaussianBlur(shape.astype(np.uint8) * 255, (0, 0), 1.2)
    peaks = cv2.HoughCircles(
        blurred, cv2.HOUGH_GRADIENT_ALT, 1, LEAST_RADIUS, param1=200, param2=0.6, minRadius=LEAST_RADIUS
    )
    edges = cv2.morphologyEx((blurred > 127).view(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    to_edge = cv2.distanceTransform(1 - edges, cv2.DIST_L2, 3)
    found = np.reshape([] if peaks is None else peaks, (-1, 3)).tolist()
    circles = [Circle(radius, sample, line) for sample, line, radius in found]
    return [circle for circle in circles if np.mean(circle.rim(to_edge) <= 0.04 * circle.radius) >= LEAST_SUPPORT]


class Circles:
    """sg-FCM's circle model. It compares as `Windows` does, with a pixel's circle for its window."""

    def __init__(self, pixels: Pixels, classes: Classes) -> None:
        segmented, numbers = pixels.picture((classes + 1).astype(np.uint8)), pixels.picture(np.arange(len(pixels)))
        border = np.concatenate([segmented[0], segmented[-1], segmented[:, 0], segmented[:, -1]])
        ground = np.isin(segmented, [0, int(np.bincount(border).argmax())])  # belt, or the class that stands for it
        self.found = find_circles(segmented, ground)
        self._members = [  # a circle takes in the mixed pixels of its rim, but not the ground there
            np.union1d(
                circle.disc(numbers, 1)[~circle.disc(ground, 1)], circle.disc(numbers, -2)[circle.disc(pixels.mask, -2)]
            )
            for circle in self.found
        ]

    def compare(self, memberships: Floats) -> tuple[Classes, Floats]:
        majorities, deviations = np.zeros(memberships.shape[1], np.intp), np.zeros_like(memberships)
        for members in self._members:
            inside = memberships[:, members]
            means = inside.mean(axis=1, keepdims=True)
            majorities[members], deviations[:, members] = means.argmax(), np.abs(inside - means)
        return majorities, deviations

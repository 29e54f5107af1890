"""Finds round pieces of unknown size in a segmented picture, with a Hough transform."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from inline.segmentation.pixels import Classes, Mask, Pixels
from inline.vectors import Floats

LEAST_RADIUS = 5
LEAST_SUPPORT = 0.8  # of a circle's rim must lie on an edge; the round end of an oblong piece gives about half
ANGLES = np.linspace(0, 2 * np.pi, 90, endpoint=False)


class Circle(NamedTuple):
    radius: float
    sample: float
    line: float


def find_circles(segmented: NDArray[np.uint8]) -> list[Circle]:
    """The outermost circles in a picture of class numbers, in which 0 is belt. Glare makes circles inside them."""
    found: list[Circle] = []
    for number in np.unique(segmented):
        inside = np.pad(segmented == number, LEAST_RADIUS, constant_values=number == 0)
        found += [
            circle._replace(sample=circle.sample - LEAST_RADIUS, line=circle.line - LEAST_RADIUS)
            for circle in _outlines(inside)
        ]
    outermost: list[Circle] = []
    for circle in sorted(found, reverse=True):
        if all(np.hypot(circle.sample - kept.sample, circle.line - kept.line) > kept.radius for kept in outermost):
            outermost.append(circle)
    return outermost


def _outlines(inside: Mask) -> list[Circle]:
    blurred = cv2.GaussianBlur(inside.astype(np.uint8) * 255, (0, 0), 1.2)
    peaks = cv2.HoughCircles(
        blurred, cv2.HOUGH_GRADIENT_ALT, 1, LEAST_RADIUS, param1=200, param2=0.6, minRadius=LEAST_RADIUS
    )
    if peaks is None:
        return []
    edges = cv2.morphologyEx((blurred > 127).view(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    to_edge = cv2.distanceTransform(1 - edges, cv2.DIST_L2, 3)
    circles = [Circle(radius, sample, line) for sample, line, radius in np.reshape(peaks, (-1, 3)).tolist()]
    return [circle for circle in circles if _support(circle, to_edge) >= LEAST_SUPPORT]


def _support(circle: Circle, to_edge: NDArray[np.number]) -> float:
    lines = np.rint(circle.line + circle.radius * np.sin(ANGLES)).astype(int).clip(0, to_edge.shape[0] - 1)
    samples = np.rint(circle.sample + circle.radius * np.cos(ANGLES)).astype(int).clip(0, to_edge.shape[1] - 1)
    return float(np.mean(to_edge[lines, samples] <= 0.04 * circle.radius))


class Circles:
    """sg-FCM's circle model. It compares as `Windows` does, with a pixel's circle for its window."""

    def __init__(self, pixels: Pixels, classes: Classes) -> None:
        self.found = find_circles(pixels.picture((classes + 1).astype(np.uint8)))
        numbers = pixels.picture(np.arange(1, len(pixels) + 1))
        self._members = []
        for radius, sample, line in self.found:
            reach = radius + 1  # takes in the rim's mixed pixels
            box = np.s_[
                max(int(line - reach), 0) : int(line + reach) + 1, max(int(sample - reach), 0) : int(sample + reach) + 1
            ]
            lines, samples = np.indices(numbers[box].shape)
            inside = np.hypot(lines + box[0].start - line, samples + box[1].start - sample) <= reach
            self._members.append(numbers[box][inside & (numbers[box] > 0)] - 1)

    def compare(self, memberships: Floats) -> tuple[Classes, Floats]:
        majorities, deviations = np.zeros(memberships.shape[1], np.intp), np.zeros_like(memberships)
        for members in filter(len, self._members):
            inside = memberships[:, members]
            means = inside.mean(axis=1, keepdims=True)
            majorities[members], deviations[:, members] = means.argmax(), np.abs(inside - means)
        return majorities, deviations

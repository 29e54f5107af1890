"""A fruit's solid shape from its outlines: an ellipsoid, stretched in each view to meet the true outline.

A place on the surface is a direction d, a unit vector; the ellipsoid's point is `body` · d. The fruit's axes are
along the belt, across it and up, as they were before it turned.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.vectors import kernel

SPOKES = 96
STEM_SPOKES = 9  # what sticks out of the outline over fewer than half of these is a stem
LEAST_RELIEF = 0.01  # of the radius: that much may stick out anyway
PRIOR_WEIGHT = 0.02  # of the guess that settles what too few views leave open

Floats = NDArray[np.float64]

_TURNS = np.arange(SPOKES) * (2 * math.pi / SPOKES)
_RAYS = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])


class Outline(NamedTuple):
    centre: Floats  # row and column
    radii_mm: Floats  # from there, turning from along the belt to across it
    area_mm2: float
    ellipse: Floats  # 2 × 2, with the squares of the half axes as its eigenvalues
    length_mm: float  # the greatest and the least between calipers
    width_mm: float
    irregularity: float  # its root-mean-square distance from that ellipse, as a share of the radius

    @classmethod
    def of(cls, image: NDArray[np.uint8], pixel_mm: Floats, blur_pixels: float) -> "Outline":
        """The image has belt all round. `pixel_mm` is along and across."""
        centre, radii_mm = _radii(image, pixel_mm, _RAYS, blur_pixels)
        points, wedges_mm2 = _RAYS * radii_mm[:, None], radii_mm**2 * (math.pi / SPOKES)
        area_mm2 = float(wedges_mm2.sum())
        ellipse = 2 * (points.T * wedges_mm2) @ points / area_mm2
        reaches = (points @ _RAYS.T).max(axis=0)
        widths = reaches[: SPOKES // 2] + reaches[SPOKES // 2 :]
        relief = np.sqrt(((points @ np.linalg.inv(ellipse)) * points).sum(axis=1))
        return cls(centre, radii_mm, area_mm2, ellipse, float(widths.max()), float(widths.min()), float(relief.std()))


def camera_axes(turns_deg: Sequence[float]) -> Floats:
    """Views × (along, across, towards the camera) × the fruit's axes. A positive turn moves its top to later rows."""
    turns = map(math.radians, turns_deg)
    return np.array([[[math.cos(a), 0, math.sin(a)], [0, 1, 0], [-math.sin(a), 0, math.cos(a)]] for a in turns])


def ellipsoid_of(outlines: Sequence[Outline], axes: Floats) -> tuple[Floats, Floats]:
    """Its half axes, the shortest first, and its `body`. An outline's ellipse is linear in body²."""
    shadows = np.array([outline.ellipse for outline in outlines])
    least = float(np.mean([outline.width_mm for outline in outlines]) / 2) ** 2
    guess = axes[0].T @ np.block([[shadows[0], np.zeros((2, 1))], [0, 0, least]]) @ axes[0]
    products = np.einsum("via,vjb->vijab", axes[:, :2], axes[:, :2]).reshape(-1, 9)
    terms = np.vstack([products, PRIOR_WEIGHT * np.eye(9)])
    squared = np.linalg.lstsq(terms, np.append(shadows, PRIOR_WEIGHT * guess), rcond=None)[0].reshape(3, 3)
    squares, directions = np.linalg.eigh(squared + squared.T)
    half_axes = np.sqrt(np.maximum(squares / 2, least / 4))
    return half_axes, (directions * half_axes) @ directions.T


@kernel
def _radii(image: NDArray[np.uint8], pixel_mm: Floats, rays: Floats, blur_pixels: float) -> tuple[Floats, Floats]:
    count = rows = columns = 0
    for row in range(len(image)):
        line, filled = image[row], 0
        for column in range(len(line)):
            filled += line[column] != 0
            columns += column * (line[column] != 0)
        count, rows = count + filled, rows + filled * row
    centre, step_mm = np.array([rows / count, columns / count]), pixel_mm.min()

    radii_mm = np.empty(len(rays))
    for spoke in range(len(rays)):
        down, aside = rays[spoke, 0] * step_mm / pixel_mm[0], rays[spoke, 1] * step_mm / pixel_mm[1]
        steps, before, cover = 0, 1.0, 1.0
        while cover >= 0.5:
            steps += 1
            before, cover = cover, _cover(image, centre[0] + steps * down, centre[1] + steps * aside)
        radii_mm[spoke] = max(steps - (0.5 - cover) / (before - cover) - blur_pixels, 0.5) * step_mm

    trimmed, near = radii_mm.copy(), np.empty(STEM_SPOKES)
    for spoke in range(len(rays)):
        for filled in range(STEM_SPOKES):  # an insertion sort
            place, radius_mm = filled, radii_mm[(spoke + filled - STEM_SPOKES // 2) % len(rays)]
            while place and near[place - 1] > radius_mm:
                near[place], place = near[place - 1], place - 1
            near[place] = radius_mm
        if radii_mm[spoke] > near[STEM_SPOKES // 2] * (1 + 2 * LEAST_RELIEF):
            trimmed[spoke] = near[STEM_SPOKES // 2]
    for spoke in range(len(rays)):
        radii_mm[spoke] = (trimmed[spoke - 1] + 2 * trimmed[spoke] + trimmed[(spoke + 1) % len(rays)]) / 4
    return centre, radii_mm


@kernel
def _cover(image: NDArray[np.uint8], row: float, column: float) -> float:
    """How much of a pixel that is centred there is fruit."""
    top, left = math.floor(row), math.floor(column)
    if not (0 <= top < len(image) - 1 and 0 <= left < image.shape[1] - 1):
        return 0.0
    down, aside = row - top, column - left
    upper = (image[top, left] != 0) * (1 - aside) + (image[top, left + 1] != 0) * aside
    lower = (image[top + 1, left] != 0) * (1 - aside) + (image[top + 1, left + 1] != 0) * aside
    return float(upper * (1 - down) + lower * down)

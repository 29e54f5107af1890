"""Several views of one fruit to the one piece that the recipe judges."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from inline.grading.geometry import Geometry
from inline.grading.measuring import paint
from inline.grading.pieces import PATCH, Records
from inline.grading.solids import Floats, Outline, camera_axes, ellipsoid_of
from inline.grading.surface import Surface
from inline.grading.verdicts import Classes, Piece, Solid, Spots
from inline.grading.views import WholeFruit
from inline.labels import BELT, GLARE, PRODUCT, UNKNOWN

LEAST_VIEW = 0.5  # of the largest outline's area: less is only a part of the fruit
LEAST_FILLED = 0.8  # of a view's pixels lie within its outline, unless fruit touches other fruit
MOST_IRREGULARITY = 0.12  # likewise


class FruitGauge:
    def __init__(
        self, settings: WholeFruit, views: Sequence[Geometry], names: Sequence[Classes], groups: Sequence[Classes]
    ):
        """`names` are those of each view's codes, and `groups` the sets of classes whose spots are asked about."""
        self._settings, self._views, self._groups = settings, views, groups
        self._classes = list(dict.fromkeys(name for own in names for name in (own[UNKNOWN], *own[PRODUCT + 1 :])))
        self._members = {
            classes: np.array([[name in classes for name in own] + [False] * (256 - len(own)) for own in names])
            for classes in [*groups, *((name,) for name in self._classes)]
        }
        if not any(len(own) > PRODUCT + 1 for own in names):
            self._classes = []
        speck = np.array([(row, row + 1, row, 0, 4, 0, UNKNOWN, UNKNOWN, 0) for row in range(4)], PATCH)
        self.piece(0, speck, former=False)  # compiles the kernels

    def piece(self, number: int, patches: Records, former: bool) -> Piece:
        settings = self._settings
        views = [_View(self._views, int(view), patches, former, settings) for view in np.unique(patches["camera"])]
        fullest = max(views, key=lambda view: view.outline.area_mm2)
        views = [view for view in views if view.outline.area_mm2 >= LEAST_VIEW * fullest.outline.area_mm2]
        outlines, indices = [view.outline for view in views], [view.index for view in views]

        pace = settings.turns_at_mm / fmean(view.rolling_mm for view in views) if settings.turns_at_mm else 1.0
        axes = camera_axes([pace * self._views[index].views_deg[0] for index in indices])
        half_axes, body = ellipsoid_of(outlines, axes)
        images, pixels_mm = [view.image for view in views], np.array([view.pixel_mm for view in views])
        if not self._classes:  # with no model, all that is seen counts as inspected
            images = [np.where(image == PRODUCT, np.uint8(PRODUCT + 1), image) for image in images]
        surface = Surface.of(images, outlines, pixels_mm, axes, body, settings.steepest_deg)
        surface_mm2, inspected_share = surface.extent()
        counts = np.array([view.counts for view in views])
        spots, classes_mm2 = self._spots(surface, indices, counts, surface_mm2 * inspected_share)

        length_mm, irregularity = max(one.length_mm for one in outlines), max(one.irregularity for one in outlines)
        diameter_mm = length_mm if settings.diameter == "greatest" else _girth_mm(outlines, half_axes)
        alone = irregularity < MOST_IRREGULARITY and all(view.filled > LEAST_FILLED for view in views)
        figures = round(diameter_mm, 3), round(surface_mm2, 3), round(inspected_share, 3), round(irregularity, 3)
        solid = Solid(*figures, len(views), len(self._views), alone)
        (along, slant), (_, across) = fullest.outline.ellipse
        place = np.mean([view.centre_mm for view in views], axis=0).tolist()
        sizes = fullest.outline.area_mm2, length_mm, fullest.outline.width_mm
        shape = [*place, *sizes, math.degrees(math.atan2(2 * slant, along - across) / 2)]
        readable_share = round(float(1 - counts[:, GLARE].sum() / counts[:, BELT + 1 :].sum()), 3)
        along_mm, across_mm, area_mm2, length_mm, width_mm, angle_deg = (round(value, 3) for value in shape)
        sizes = area_mm2, length_mm, width_mm
        return Piece(number, along_mm, across_mm, *sizes, angle_deg, classes_mm2, spots, readable_share, solid=solid)

    def _spots(
        self, surface: Surface, indices: list[int], counts: NDArray[np.int64], inspected_mm2: float
    ) -> tuple[list[Spots], dict[str, float]]:
        """The recipe's groups, and each class's area. The commonest class has what the others leave."""
        members = {classes: codes[indices] for classes, codes in self._members.items()}
        pixels = {classes: int(counts[own].sum()) for classes, own in members.items()}
        commonest = max(self._classes, key=lambda name: pixels[name,], default=None)
        limits = self._settings.least_spot_mm2, self._settings.slip_deg
        found = {
            classes: Spots(classes, *(round(size, 3) for size in surface.spots(own, *limits)))
            for classes, own in members.items()
            if pixels[classes] and (classes != (commonest,) or classes in self._groups)
        }
        found = {classes: spots for classes, spots in found.items() if spots.total_mm2}
        areas = {name: found[name,].total_mm2 for name in self._classes if (name,) in found and name != commonest}
        if commonest:
            areas[commonest] = round(max(inspected_mm2 - sum(areas.values()), 0), 3)
        return [found[classes] for classes in self._groups if classes in found], areas


class _View:
    def __init__(self, views: Sequence[Geometry], index: int, patches: Records, former: bool, settings: WholeFruit):
        self.index, place = index, views[index]
        self.image, rows_mm, _, first_column = paint(patches, index, 1, former)
        from_mm, rows = float(rows_mm[1, 0]), len(rows_mm) - 2
        self.pixel_mm = np.array([(rows_mm[-2, 1] - from_mm) / rows, place.mm_per_pixel])
        self.outline = Outline.of(self.image, self.pixel_mm, settings.blur_pixels)
        corner_mm = from_mm - self.pixel_mm[0], place.across_mm + first_column * place.mm_per_pixel
        self.centre_mm = corner_mm + (self.outline.centre + 0.5) * self.pixel_mm
        self.rolling_mm = 2 * math.sqrt(self.outline.ellipse[0, 0])

        own = patches[patches["camera"] == index]
        self.counts = np.bincount(own["former" if former else "label"], own["stop"] - own["start"], 256)
        blurred_mm = self.outline.radii_mm + settings.blur_pixels * self.pixel_mm.min()
        self.filled = math.pi * np.mean(blurred_mm**2) / (self.counts.sum() * self.pixel_mm.prod())


def _girth_mm(outlines: Sequence[Outline], half_axes: Floats) -> float:
    """The greatest width at right angles to the length. The ellipsoid says how much of it the views miss."""
    widest = max(outlines, key=lambda outline: outline.width_mm)
    return widest.width_mm * max(1.0, float(half_axes[1] / math.sqrt(np.linalg.eigvalsh(widest.ellipse)[0])))

"""Finds the printed sheet in a recording, and from its discs, how the sheet lay under the camera."""

import math
from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from inline.alignment.recorded import Recorded
from inline.alignment.sheet import MARKS_MM, SHEET_MM
from inline.errors import InputError
from inline.spectra.references import strip_lines

Doubles = NDArray[np.float64]

FINEST_MM = 0.4  # finer pixels are binned
THRESHOLDS = (0.5, 0.3, 0.15)  # from the darkest to the paper; the lower ones are for uneven light
LEAST_DISC_PIXELS, LARGEST_DISC_MM = 7, 80.0
MOST_MISFIT_MM = 2.5
NEIGHBOURS = 10
_PLACES = np.array([(x, y, 1.0) for x, y, _ in MARKS_MM])
_CORNERS = [0, 2, 5]  # the large disc, and those at the other ends of its two sides


class Sighting(NamedTuple):
    """The sheet's x and y, from its centre, map to belt position in mm, and to samples from the first's edge."""

    along_mm: float
    sample: float
    along_per_mm: Doubles  # by x and y
    samples_per_mm: Doubles

    @property
    def stretch(self) -> float:
        """The line's millimetres along the belt, for each true one."""
        return math.hypot(*self.along_per_mm)

    @property
    def mm_per_pixel(self) -> float:
        return 1 / math.hypot(*self.samples_per_mm)

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det([self.along_per_mm, self.samples_per_mm]) < 0)

    @property
    def twist_deg(self) -> float:
        """How far the camera's line is from square to the belt."""
        return math.degrees(math.asin(self.along_per_mm @ self.samples_per_mm / self.stretch * self.mm_per_pixel))

    def place_of(self, x_mm: float, y_mm: float) -> tuple[float, float]:
        """The belt position and sample of a point on the printed grid."""
        from_centre = np.array([x_mm - SHEET_MM[0] / 2, y_mm - SHEET_MM[1] / 2])
        along_mm, samples = float(self.along_per_mm @ from_centre), float(self.samples_per_mm @ from_centre)
        return self.along_mm + along_mm, self.sample + samples


def find_sheets(recorded: Recorded) -> list[Sighting]:
    """In the order in which they passed. There is at least one."""
    grey, edges_mm, binning = _grey_picture(recorded)
    smooth = cv2.blur(grey, (5, 5))
    darkest, paper = float(smooth.min()), float(smooth.max())
    for share in THRESHOLDS:
        discs = np.array(list(_discs(grey < darkest + share * (paper - darkest), edges_mm, binning))).reshape(-1, 4)
        if sightings := [sighting for disc in discs if (sighting := _sheet_around(disc, discs))]:
            return sorted(sightings, key=lambda sighting: sighting.along_mm)
    if (lost_mm := np.ptp(recorded.spans_mm) - np.diff(recorded.spans_mm).sum()) > MOST_MISFIT_MM:
        raise InputError(
            f"{recorded.camera} did not see the whole sheet, and lost {lost_mm:.0f} mm of belt. "
            "`inline status` says why lines are lost."
        )
    raise InputError(
        f"{recorded.camera} did not see the sheet's {len(MARKS_MM)} discs in {np.ptp(edges_mm) / 1000:.1f} m of belt. "
        "All of the sheet must pass through its view, flat and face up, with the lamp on and the belt running."
    )


def _grey_picture(recorded: Recorded) -> tuple[NDArray[np.float32], Doubles, int]:
    """Also each row's from and to on the belt, and the samples in a column."""
    capture, spans_mm = recorded.capture, recorded.spans_mm
    binning = max(1, int(FINEST_MM / recorded.geometry.mm_per_pixel))
    shown = np.flatnonzero(spans_mm[:, 1] > spans_mm[:, 0])[:: max(1, int(FINEST_MM / recorded.geometry.mm_per_line))]
    if len(shown) < 2:
        raise InputError(
            f"{recorded.camera} recorded no moving belt. Is the belt running, and the encoder counting up?"
        )
    columns, lines, strips = capture.samples // binning, strip_lines(capture), []
    for start in range(0, capture.lines, lines):
        wanted = shown[slice(*shown.searchsorted([start, start + lines]))] - start
        strip = capture.read(start, start + lines)[wanted, :, : columns * binning]
        strips.append(strip.mean(axis=1, dtype=np.float32).reshape(-1, columns, binning).mean(axis=2))
    centres_mm = spans_mm[shown].mean(axis=1)
    steps_mm = np.gradient(centres_mm)
    return np.concatenate(strips), np.column_stack([centres_mm - steps_mm / 2, centres_mm + steps_mm / 2]), binning


def _discs(dark: NDArray[np.bool_], spans_mm: Doubles, binning: int) -> Iterator[tuple[float, float, float, float]]:
    """Of each filled ellipse: its centre's position and sample, and its size along the belt and in samples."""
    _, numbers, boxes, _ = cv2.connectedComponentsWithStats(dark.view(np.uint8))
    for number in np.flatnonzero(boxes[1:, cv2.CC_STAT_AREA] >= LEAST_DISC_PIXELS) + 1:
        left, top, width, height, _ = boxes[number].tolist()
        spans = spans_mm[top : top + height]
        if spans[-1, 1] - spans[0, 0] > LARGEST_DISC_MM or min(width, height) < 3:
            continue
        rows, columns = np.nonzero(numbers[top : top + height, left : left + width] == number)
        points, lengths_mm = np.array([spans.mean(axis=1)[rows], left + columns + 0.5]), np.diff(spans)[rows, 0]
        sizes = 4 * np.sqrt(np.cov(points, aweights=lengths_mm, bias=True).diagonal())
        if 0.85 < lengths_mm.sum() / (math.pi / 4 * sizes.prod()) < 1.25:
            along_mm, column = np.average(points, axis=1, weights=lengths_mm)
            yield along_mm, column * binning, sizes[0], sizes[1] * binning


def _sheet_around(large: Doubles, discs: Doubles) -> Sighting | None:
    """Tries one disc as the sheet's large one."""
    per_mm, ratios = large[2:] / MARKS_MM[0][2], discs[:, 2:] / large[2:]
    small = discs[((ratios > 0.4) & (ratios < 0.8)).all(axis=1), :2]
    near = small[np.linalg.norm((small - large[:2]) / per_mm, axis=1).argsort()[:NEIGHBOURS]]
    if len(near) < len(MARKS_MM) - 1:
        return None
    seen = np.vstack([large[:2], near])
    for pair in permutations(range(1, len(seen)), 2):
        expected = _PLACES @ np.linalg.solve(_PLACES[_CORNERS], seen[[0, *pair]])
        apart_mm = np.linalg.norm((expected[:, None] - seen) / per_mm, axis=2)
        if apart_mm.min(axis=1).max() < MOST_MISFIT_MM and len(set(apart_mm.argmin(axis=1))) == len(MARKS_MM):
            fit = np.linalg.lstsq(_PLACES, seen[apart_mm.argmin(axis=1)])[0]
            return Sighting(float(fit[2, 0]), float(fit[2, 1]), fit[:2, 0], fit[:2, 1])
    return None

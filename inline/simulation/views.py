"""What an area camera over the cups delivers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.simulation import shading
from inline.simulation.cups import CupScene
from inline.simulation.materials import Floats
from inline.simulation.noise import key_of
from inline.simulation.optics import Optics
from inline.simulation.painting import WHITE_STRIP_REFLECTANCE
from inline.simulation.rendering import Imager
from inline.simulation.sensor import Singles
from inline.simulation.settings import BeltSettings

# Centres, and widths at half height. The apples' are Unay and Gosselin's; a tuber's greening needs one at 675 nm.
_FILTERS_NM = {
    "apples": ((450.0, 500.0, 750.0, 800.0), (80.0, 40.0, 80.0, 50.0)),
    "potatoes": ((450.0, 550.0, 675.0, 800.0), (40.0, 40.0, 30.0, 50.0)),
}
_STEM_REACH_MM = 14.0  # beyond the body


def view_optics(settings: BeltSettings, mm_per_pixel: float = 0.45) -> Optics:
    """A four-band camera whose frame holds one row of cups."""
    wavelengths_nm, bandwidths_nm = _FILTERS_NM[settings.product]
    return Optics(
        samples=int(settings.width_mm / mm_per_pixel),
        rows=int(settings.cup_pitch_mm / mm_per_pixel),
        mm_per_pixel=mm_per_pixel,
        wavelengths_nm=wavelengths_nm,
        bandwidths_nm=bandwidths_nm,
        bits=8,
    )


class ViewRenderer(Imager):
    """The camera that takes one of the views, counted from 0. Lines come in whole frames of `optics.rows`.

    Given several views, it takes them in turn, a frame each.
    """

    def __init__(self, scene: CupScene, optics: Optics, view: int | Sequence[int] = 0) -> None:
        self.views = [view] if isinstance(view, int) else list(view)
        if not all(0 <= one < scene.settings.views for one in self.views):
            raise ValueError(f"view {view} is not one of the {scene.settings.views} views, counted from 0")
        super().__init__(optics)
        self.scene = scene
        self._key = key_of(scene.stream, scene.settings.seed, *self.views)
        self._rollers = self._black_rollers()
        self._picture = self._rollers.copy()
        self._labels = np.zeros((optics.rows, optics.samples), np.uint8)
        self._purity = np.zeros((optics.rows, optics.samples), np.float32)
        self._painted: tuple[float, int] | None = None  # the frame that those three hold

    def frame_mm(self, cup: int) -> Floats:
        """The centres of the rows of a frame that is centred on this row of cups."""
        rows = np.arange(self.optics.rows, dtype=np.float64)
        return self.scene.cup_mm(cup) + (rows - (len(rows) - 1) / 2) * self.optics.mm_per_pixel

    def render(self, along_mm: Floats, into: NDArray[Any], first_line: int, lamp: float = 1.0) -> None:
        self._check_fit(along_mm, into)
        for start in self._frame_starts(along_mm):
            self._paint(along_mm[start], start)
            self._photograph(self._picture, lamp, self._key, first_line + start, into[start : start + self.optics.rows])

    def empty_belt(self, lines: int, lamp: float = 1.0) -> NDArray[Any]:
        rows = self.optics.rows
        frames = np.empty((math.ceil(lines / rows), *self._rollers.shape), self.optics.dtype)
        for number, frame in enumerate(frames):
            self._photograph(self._rollers, lamp, key_of("belt"), number * rows, frame)
        return np.concatenate(frames)[:lines]

    def truth(self, along_mm: Floats, purity: float = 0.9) -> NDArray[np.uint8]:
        """The scene's class numbers, lines × samples; 0 where no class fills `purity` of the pixel."""
        from scipy.ndimage import correlate

        labels = np.zeros((len(along_mm), self.optics.samples), np.uint8)
        for start in self._frame_starts(along_mm):
            self._paint(along_mm[start], start)
            if not purity:
                labels[start : start + self.optics.rows] = self._labels
                continue
            for number in self.scene.class_names:
                if (own := self._labels == number).any():
                    filled = correlate(self._purity * own, np.outer(shading.LENS, shading.LENS))
                    labels[start : start + self.optics.rows][own & (filled >= purity)] = number
        return labels

    def _frame_starts(self, along_mm: Floats) -> range:
        if len(along_mm) % self.optics.rows:
            raise ValueError(f"{len(along_mm)} lines are not whole frames of {self.optics.rows} rows")
        return range(0, len(along_mm), self.optics.rows)

    def _black_rollers(self) -> Singles:
        optics = self.optics
        along = np.cos(2 * np.pi * self.frame_mm(0) / self.scene.settings.cup_pitch_mm)[:, None, None]
        ribs = np.cos(2 * np.pi * optics.across_mm / 12)
        rollers = 0.02 + np.maximum(along, 0) * (0.018 + 0.008 * ribs) * np.ones((optics.bands, 1))
        rollers[:, :, slice(*optics.white_strip or (0, 0))] = WHITE_STRIP_REFLECTANCE
        return np.asarray(rollers, np.float32)

    def _paint(self, first_row_mm: float, line: int) -> None:
        view = self.views[line // self.optics.rows % len(self.views)]
        if self._painted == (first_row_mm, view):
            return
        optics, pixel_mm, self._painted = self.optics, float(self.optics.mm_per_pixel), (first_row_mm, view)
        self._picture[:] = self._rollers
        self._labels[:] = 0
        for cup in self.scene.cups(first_row_mm, first_row_mm + (optics.rows - 1) * pixel_mm):
            for solid in self.scene.solids(cup):
                fruit, pose = solid.truth, solid.poses[view]
                row = (fruit.along_mm - first_row_mm) / pixel_mm
                column = (fruit.across_mm - optics.across_offset_mm) / pixel_mm - 0.5
                reach = (max(fruit.length_mm, fruit.diameter_mm) / 2 + _STEM_REACH_MM) / pixel_mm
                top, bottom = max(int(row - reach), 0), min(int(row + reach), optics.rows)
                left, right = max(int(column - reach), 0), min(int(column + reach), optics.samples)
                if top >= bottom or left >= right:
                    continue
                surface = np.empty((bottom - top, right - left, shading.SURFACE_VALUES), np.float32)
                shading.project(solid.mesh, solid.stem, pose, row - top, column - left, pixel_mm, surface)
                spectra = self._reflectance_of(solid.pigments)
                skin, frame = (solid.body, solid.layers, solid.sites), (self._picture, self._labels, self._purity)
                shading.shade(*skin, spectra, pose, surface, top, left, pixel_mm, *frame)

    def _photograph(self, picture: Singles, lamp: float, key: int, first_line: int, into: NDArray[Any]) -> None:
        sensor, rows = self._sensor, self.optics.rows
        patterns = (sensor.white, sensor.dark, sensor.noise)
        shading.photograph(
            picture, *patterns, self.optics.full_scale, float(lamp), key, first_line // rows * rows, into
        )

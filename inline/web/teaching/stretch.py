"""As much of a capture as the page shows at once, and the ways of looking at it."""

from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from inline import labels
from inline.errors import InputError
from inline.grading.label_images import labelled_images
from inline.grading.readers import reader_of
from inline.models.model import Model
from inline.segmentation.sources import Source, gather
from inline.spectra.colour import SCREEN_GAMMA, colour_weights, screen_levels, white_level
from inline.spectra.preprocessing import Preprocessing
from inline.spectra.scans import Scan
from inline.vectors import Floats

MOST_PIXELS, MOST_VALUES = 1 << 20, 1 << 27
COMPONENTS = 6
FITTED_PIXELS = 20_000
OUTLIERS = 1e-3  # the share of pixels at each end that may pile up at a score plot's edge
UNKNOWN_NUMBER = 255

Levels = NDArray[np.uint8]


def _eroded(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)).view(np.bool_)


class Stretch:
    def __init__(self, whole: Scan, page: int):
        capture, rows = whole.capture, len(whole.references.dark)
        most = min(MOST_PIXELS, MOST_VALUES // capture.bands) // capture.samples
        step = max(most // rows, 1) * rows
        self.pages, self.lines = -(-capture.lines // step), range(capture.lines)[page * step : (page + 1) * step]
        if not self.lines:
            raise InputError(f"{capture.path.name} has only {self.pages} parts")
        self._scan = whole.part(self.lines)
        self.capture = self._scan.capture
        self.source = Source.of_scan(self._scan, glare=False)
        self._scores: dict[bool, tuple[Levels, list[float]]] = {}

    @cached_property
    def colour(self) -> Levels:
        """Lines × samples × 4: red, green, blue, and 1 on product that can be read."""
        weights = colour_weights(self.capture.bands, self.capture.wavelengths_nm)

        @np.errstate(invalid="ignore", over="ignore")
        def in_colour(_lines: slice, strip: Floats) -> Floats:
            return strip.swapaxes(1, 2) @ weights

        rgb = np.concatenate(list(self.source.each_strip(in_colour)))
        return np.dstack([self._on_screen(rgb), self.source.mask])

    def off_the_rim(self) -> NDArray[np.bool_]:
        """Product that does not touch the belt, and so is not mixed with it."""
        return _eroded(self._scan.product_mask())

    def band(self, band: int) -> Levels:
        if band >= self.capture.bands:
            raise InputError(f"there are {self.capture.bands} bands")
        return self._on_screen(np.concatenate(list(self.source.each_strip(lambda _, strip: strip[:, band].copy()))))

    def _on_screen(self, values: Floats) -> Levels:
        return screen_levels(values, white_level(values), 1.0 if self.source.is_photograph else SCREEN_GAMMA)

    def spectrum(self, line: int, sample: int) -> dict[str, list[float]]:
        """The derivative is the one that training's `d2` gives, and lacks a few bands at each end."""
        if line >= self.capture.lines or sample >= self.capture.samples:
            raise InputError("that pixel is outside the picture")
        values = self._scan.calibrator.reflectance(self.capture.read(line, line + 1), line)[:, :, sample]
        smoothing = Preprocessing.default_for(self.capture.wavelengths_nm).smoothing
        second = (
            Preprocessing("d2", smoothing).apply(np.nan_to_num(values)) if self.capture.bands > 3 else values[:, :0]
        )
        return {"reflectance": values[0].tolist(), "second_derivative": second[0].tolist()}

    def scores(self, shape_only: bool) -> tuple[Levels, list[float]]:
        """The product's principal components as planes of 256 levels, and each one's share of the variance."""
        if shape_only not in self._scores:
            self._scores[shape_only] = self._principal_components(shape_only and self.capture.bands > 2)
        return self._scores[shape_only]

    def _principal_components(self, shape_only: bool) -> tuple[Levels, list[float]]:
        planes = np.zeros((COMPONENTS, *self.source.mask.shape), np.uint8)
        every = np.count_nonzero(self.source.mask) // FITTED_PIXELS + 1
        parts = [spectra[::every].copy() for *_, spectra in self._product(shape_only)]
        if not parts or len(sample := np.concatenate(parts)) < 2:
            return planes, [0.0] * COMPONENTS
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(sample, rowvar=False)))
        shares = variances[::-1][:COMPONENTS].clip(0) / (variances.sum() or 1)
        axes = axes[:, ::-1][:, :COMPONENTS].astype(np.float32)
        axes *= np.where(axes.sum(axis=0) < 0, -1, 1)  # brighter is higher
        found = [(first, mask, spectra @ axes) for first, mask, spectra in self._product(shape_only)]
        low, high = np.quantile(np.concatenate([part for *_, part in found]), [OUTLIERS, 1 - OUTLIERS], axis=0)
        for first, mask, part in found:
            levels = (4 + 247 * (part - low) / np.maximum(high - low, 1e-12)).clip(0, 255)
            planes[: len(shares), first : first + len(mask)][:, mask] = levels.T
        return planes, [*shares.tolist(), *[0.0] * (COMPONENTS - len(shares))]

    def _product(self, shape_only: bool) -> Iterator[tuple[int, NDArray[np.bool_], Floats]]:
        def of_strip(lines: slice, strip: Floats) -> tuple[int, NDArray[np.bool_], Floats]:
            mask, spectra = gather(strip, self.source.mask[lines])
            return lines.start, mask, Preprocessing("snv").apply(spectra) if shape_only else spectra

        return self.source.each_strip(of_strip, self.source.mask)

    def classified(self, model: Model) -> Levels:
        """The model's classes from 1, and 255 for unknown, except on the rim, where product is mixed with belt."""
        reader = reader_of(model, self.capture.wavelengths_nm, self.capture.bands)
        codes = np.concatenate([part for _, part in labelled_images(self._scan, reader)])
        numbers: Levels = np.where(codes >= labels.FIRST_CLASS, codes - (labels.FIRST_CLASS - 1), 0)
        numbers[_eroded(codes != labels.BELT) & (codes == labels.UNKNOWN)] = UNKNOWN_NUMBER
        return numbers

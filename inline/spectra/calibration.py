"""Raw strips to the reflectance of their product pixels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from inline.errors import InputError
from inline.spectra.calibration_kernels import calibrate_all, calibrate_product
from inline.spectra.lamp import level_from_belt
from inline.spectra.references import References
from inline.spectra.tiles import MOST_LINES, MOST_SAMPLES, Tiles
from inline.vectors import LANES, Floats, aligned_zeros

if TYPE_CHECKING:
    from inline.spectra.background import Belt

LARGEST_VALUE = 1e15  # its square still fits a float32
LAMP_PIXELS = 192


class Calibrator:
    """Raw strips are lines × bands × samples of uint8, uint16 or float32. Any number of threads may share one.

    With no belt, every pixel is product. The columns from `left_out[0]` up to `left_out[1]` never are.
    """

    def __init__(self, references: References, belt: Belt | None, left_out: tuple[int, int] | None = None) -> None:
        self.references, self.belt = references, belt
        self.bands, self.samples = references.bands, references.samples
        if self.samples >= MOST_SAMPLES:
            raise InputError(f"a line has {self.samples} samples, and the limit is {MOST_SAMPLES - 1}")
        if belt is not None and len(belt.spectrum) != self.bands:
            raise InputError(f"the belt reference has {len(belt.spectrum)} bands, but the picture has {self.bands}")
        self._tiles_per_line = -(-self.samples // LANES)
        self._cells = _cells(references)
        self._full_scale = min(float(references.full_scale or LARGEST_VALUE), LARGEST_VALUE)
        self._in_view = np.arange(self._tiles_per_line * LANES) < self.samples
        self._in_view[slice(*(left_out or (0, 0)))] = False
        self._lanes_in_view = np.packbits(self._in_view, bitorder="little").view("<u2")
        self._probes, self._belt = _belt_test(belt)
        in_view = np.flatnonzero(self._in_view)
        self._lamp_columns = in_view[:: max(1, -(-len(in_view) // LAMP_PIXELS))]

    def most_tiles(self, lines: int) -> int:
        return lines * self._tiles_per_line

    def run(self, raw: NDArray[Any], into: NDArray[np.uint8], first_row: int = 0, lamp: float = 1.0) -> int:
        """Writes tiles, and returns their number. `into` starts on a cache line, as `Tiles.buffer` does.

        Line i uses the references' row (first_row + i) % rows. Reflectance is divided by `lamp`.
        """
        if len(raw) > MOST_LINES or len(into) < len(raw) * self._tiles_per_line:
            raise ValueError(f"{len(raw)} lines are more than a strip or its {len(into)} tiles can hold")
        return calibrate_product(
            self._checked(raw),
            self._cells,
            self._full_scale,
            self._lanes_in_view,
            self._probes,
            self._belt,
            int(first_row),
            1 / float(lamp),
            Tiles.over(into, self.bands).rows,
        )

    def reflectance(self, raw: NDArray[Any], first_row: int = 0) -> Floats:
        """Every pixel, as lines × bands × samples. NaN stays NaN."""
        return calibrate_all(self._checked(raw), self._cells, int(first_row))

    def lamp_level(self, raw_line: NDArray[Any], strip_columns: tuple[int, int] | None = None, row: int = 0) -> float:
        """The light on one line, bands × samples, where the references had 1. NaN if the line does not show it.

        It is read from a white strip's columns (first, stop) if they are given, and otherwise from the belt.
        """
        bands = self._probes if len(self._probes) else np.arange(self.bands)[:: max(1, self.bands // 8)]
        columns = self._lamp_columns if strip_columns is None else np.arange(self.samples)[slice(*strip_columns)]
        cells, counts = self._cells[row % len(self._cells)], raw_line.reshape(self.bands, self.samples)
        dark, gain = cells[bands].take(columns, axis=2).transpose(1, 0, 2)
        pixels = (counts[bands].take(columns, axis=1) - dark) * gain
        if strip_columns is not None:
            return float(np.median(live)) if (live := pixels[np.isfinite(pixels)]).size else np.nan
        return np.nan if self.belt is None else level_from_belt(pixels, self.belt)

    def warm(self, dtype: DTypeLike) -> None:
        """Compiles, or loads, the kernel for this type of raw value."""
        self.run(np.zeros((1, self.bands, self.samples), dtype), Tiles.buffer(self.most_tiles(1), self.bands))

    def _checked(self, raw: NDArray[Any]) -> NDArray[Any]:
        if raw.shape[1:] != (self.bands, self.samples) or raw.dtype.char not in "BHf":
            raise ValueError(f"a strip of {raw.dtype} {raw.shape} for {self.bands} bands × {self.samples} samples")
        strip = np.ascontiguousarray(raw).view()
        strip.setflags(write=False)  # else numba would compile once for writable strips and once for the others
        return strip


def _cells(references: References) -> Floats:
    """As the kernels want them, and padded so that a vector may start at any sample."""
    padded = (-(-references.samples // LANES) + 1) * LANES
    cells: Floats = aligned_zeros((references.rows, references.bands, 2, padded))
    dark, gain = cells[:, :, 0, : references.samples], cells[:, :, 1, : references.samples]
    dark[:], gain[:], dead = references.dark, references.gain(), references.dead
    dark[gain == 0], gain[gain == 0] = 0, np.nan
    for row, band in np.argwhere(dead.any(axis=2) & ~dead.all(axis=2)):
        columns, live = np.flatnonzero(dead[row, band]), np.flatnonzero(np.isfinite(gain[row, band]))
        if len(live):
            dark[row, band, columns] = live[np.searchsorted((live[:-1] + live[1:]) / 2, columns)] - columns
    return cells


def _belt_test(belt: Belt | None) -> tuple[NDArray[np.int64], Floats]:
    """The probe bands; and for each (1 / spread, belt / spread, its share in brightness), then the three limits."""
    if belt is None:
        return np.empty(0, np.int64), np.array([[0, 0, -1]], np.float32)
    weights = 1 / belt.spread[belt.probes]
    spectrum = belt.spectrum[belt.probes] * weights
    probes = np.column_stack([weights, spectrum, spectrum / max(float(spectrum @ spectrum), 1e-12)])
    limits = [belt.darkest, belt.brightest, belt.threshold]
    return belt.probes.astype(np.int64), np.vstack([probes, limits]).astype(np.float32)

"""A capture with its references and its belt: a recording as the line would have seen it."""

import threading
from collections.abc import Callable, Iterator
from copy import copy
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError
from inline.files.captures import Capture, open_capture
from inline.files.images import PICTURE_SUFFIXES, TIFF_SUFFIXES
from inline.parallel import Result, in_threads
from inline.spectra.background import Belt
from inline.spectra.calibration import Calibrator
from inline.spectra.references import References, mean_line, require_same_exposure, strip_lines
from inline.spectra.tiles import Tiles
from inline.vectors import Floats

PHOTOGRAPH_BANDS = 4
WHOLE_STRIPS = 4  # threads that make them: more would outrun any disk, and only take memory
USUAL_FULL_SCALES = (4095, 16383, 65535)
RARE_FULL_SCALES = (255, 1023, 65520)  # believed only if the white reference sits exactly there


class Scan:
    def __init__(self, capture: Capture, references: References, belt: Belt | None) -> None:
        references.require_fit(capture.bands, capture.samples, capture.exposure_us)
        self.capture, self.references, self.belt = capture, references, belt
        self.calibrator = Calibrator(references, belt)

    def part(self, lines: range) -> Self:
        """Some of its lines. With an area camera's references, they start at a frame's first row."""
        part = copy(self)
        part.capture = self.capture.part(lines)
        return part

    def strips(self) -> Iterator[tuple[int, int, NDArray[np.uint8]]]:
        """(first line, line count, tiles). The next strip overwrites the tiles."""
        buffer = self._buffer()
        for cut in self._cuts():
            yield cut.start, len(cut), self._tiles(cut, buffer)

    def each_strip(self, work: Callable[[int, int, NDArray[np.uint8]], Result], most: int = 1024) -> Iterator[Result]:
        """What `work` makes of each of `strips`, on all cores. It must not keep the tiles."""
        own = threading.local()

        def work_on(cut: range) -> Result:
            if not hasattr(own, "buffer"):
                own.buffer = self._buffer()
            return work(cut.start, len(cut), self._tiles(cut, own.buffer))

        return in_threads(work_on, self._cuts(), most)

    def reflectance(self) -> Iterator[tuple[int, Floats]]:
        """(first line, lines × bands × samples), with 0 on the belt."""

        def of_product(first: int, lines: int, tiles: NDArray[np.uint8]) -> tuple[int, Floats]:
            strip, product = self.calibrated(range(first, first + lines)), self._mask(lines, tiles)
            return first, np.where(product[:, None], strip, np.float32(0))

        if self.belt is not None:
            return self.each_strip(of_product, WHOLE_STRIPS)
        return in_threads(lambda cut: (cut.start, self.calibrated(cut)), self._cuts(), WHOLE_STRIPS)

    def calibrated(self, lines: range) -> Floats:
        """Lines × bands × samples, belt and all."""
        return self.calibrator.reflectance(self.capture.read(lines.start, lines.stop), lines.start)

    def pixels(self, mask: NDArray[np.bool_]) -> Floats:
        """The reflectance where a lines × samples mask is set, pixels × bands. What is not a number becomes 0."""

        def of_strip(cut: range) -> Floats:
            chosen = self.calibrated(cut).transpose(0, 2, 1)[mask[cut.start : cut.stop]]
            chosen[~np.isfinite(chosen)] = 0
            return chosen

        spectra, done = np.empty((np.count_nonzero(mask), self.capture.bands), np.float32), 0
        for chosen in in_threads(of_strip, [cut for cut in self._cuts() if mask[cut.start : cut.stop].any()]):
            spectra[done : done + len(chosen)] = chosen
            done += len(chosen)
        return spectra

    def product_mask(self, glare: bool = True) -> NDArray[np.bool_]:
        """Lines × samples. Without `glare`, saturated pixels are left out."""
        mask: NDArray[np.bool_] = self.product_masks(glare)[0]
        return mask

    def product_strips(self, glare: bool = True) -> Iterator[NDArray[np.bool_]]:
        """The `product_mask`, a strip at a time."""
        return self.each_strip(lambda _, lines, tiles: self._mask(lines, tiles, glare))

    def product_masks(self, *glare: bool) -> NDArray[np.bool_]:
        """A `product_mask` for each, from one reading."""

        def of_strip(first: int, lines: int, tiles: NDArray[np.uint8]) -> tuple[slice, list[NDArray[np.bool_]]]:
            return slice(first, first + lines), [self._mask(lines, tiles, each) for each in glare]

        masks = np.zeros((len(glare), self.capture.lines, self.capture.samples), bool)
        for lines, found in self.each_strip(of_strip):
            masks[:, lines] = found
        return masks

    def _mask(self, lines: int, tiles: NDArray[np.uint8], glare: bool = True) -> NDArray[np.bool_]:
        return Tiles.over(tiles, self.capture.bands).mask(lines, self.capture.samples, glare)

    def _tiles(self, cut: range, buffer: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return buffer[: self.calibrator.run(self.capture.read(cut.start, cut.stop), buffer, cut.start)]

    def _buffer(self) -> NDArray[np.uint8]:
        lines = min(strip_lines(self.capture), self.capture.lines)
        return Tiles.buffer(self.calibrator.most_tiles(lines), self.capture.bands)

    def _cuts(self) -> list[range]:
        lines, step = range(self.capture.lines), strip_lines(self.capture)
        return [lines[first : first + step] for first in lines[::step]]


def open_scan(
    path: Path, dark: Path | None = None, white: Path | None = None, background: str | Belt = "border"
) -> Scan:
    """A Lumo folder brings its own references; with none at all, the capture counts as calibrated."""
    capture = open_capture(path)
    dark, white = dark or capture.dark, white or capture.white
    if dark is None and white is None:
        return scan_of(capture, None, background)
    if dark is None or white is None:
        missing, given = ("dark", "white") if dark is None else ("white", "dark")
        raise InputError(f"{path} has a {given} reference, but its {missing} one is missing: give --{missing}")
    return scan_of(capture, references_for(capture, open_capture(dark), open_capture(white)), background)


def scan_of(capture: Capture, references: References | None = None, background: str | Belt = "border") -> Scan:
    """`background` is "border", "none", or a belt that is known."""
    references = references or _as_calibrated(capture)
    if isinstance(background, Belt):
        return Scan(capture, references, background)
    references.require_fit(capture.bands, capture.samples)
    return Scan(capture, references, None if background == "none" else Belt.of_border(capture, references))


def references_for(capture: Capture, dark: Capture, white: Capture) -> References:
    """References' lines are averaged, but a photograph's, if they are of its size, hold pixel by pixel."""
    for name, reference in (("dark", dark), ("white", white)):
        what = f"the {name} reference {reference.path}"
        if (reference.samples, reference.bands) != (capture.samples, capture.bands):
            raise InputError(
                f"{what} is {reference.samples} samples × {reference.bands} bands, "
                f"but {capture.path} is {capture.samples} samples × {capture.bands} bands"
            )
        require_same_exposure(what, reference.exposure_us, capture.exposure_us)
        ours, theirs = capture.wavelengths_nm, reference.wavelengths_nm
        if ours is not None and theirs is not None and not np.allclose(ours, theirs, rtol=0, atol=1):
            raise InputError(f"{what} has other wavelengths than {capture.path}")
    one_photograph = capture.lines == dark.lines == white.lines and capture.bands <= PHOTOGRAPH_BANDS
    rows = capture.lines if one_photograph and capture.path.suffix.lower() in PICTURE_SUFFIXES + TIFF_SUFFIXES else 1
    white_line = mean_line(white, rows)
    full_scale = capture.full_scale or white.full_scale or _likely_full_scale(white_line, capture.dtype)
    return References.of(mean_line(dark, rows), white_line, full_scale, white.exposure_us)


def _likely_full_scale(white: Floats, dtype: np.dtype[np.generic]) -> float | None:
    """Few files say how many bits their camera has."""
    if dtype != np.uint16:
        return 255 if dtype == np.uint8 else None
    brightest = float(np.max(white, initial=0, where=np.isfinite(white)))
    if brightest in RARE_FULL_SCALES and np.count_nonzero(white == brightest) > 1:
        return brightest
    return next((scale for scale in USUAL_FULL_SCALES if brightest <= scale), None)


def _as_calibrated(capture: Capture) -> References:
    """A band that is blank all along the middle line is dead, and does not make every pixel unreadable."""
    references = References.identity(capture.bands, capture.samples, capture.scale, capture.full_scale)
    blank = np.isnan(capture.read(capture.lines // 2, capture.lines // 2 + 1)).all(axis=2, keepdims=True)
    return references if blank.all() else msgspec.structs.replace(references, dead=references.dead | blank)

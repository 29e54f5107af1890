"""Arrays and captures alike, as strips of product pixels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inline.errors import InputError
from inline.files.arrays import Cube, read_only, size_text, strips_of
from inline.files.captures import capture_of
from inline.files.masks import packed_mask
from inline.parallel import Result, in_threads
from inline.segmentation.pixels import Doubles, Mask, Pixels
from inline.spectra.calibration import LARGEST_VALUE
from inline.spectra.scans import Scan
from inline.vectors import LANES, Floats, kernel

Spans = NDArray[np.intp]  # a row for each: its first band, and the band after its last

STRIP_VALUES = 1 << 21
LEAST_BANDS = 8  # work on a pixel takes memory, however few bands it has


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    mask: Cube  # the product
    bands: int
    wavelengths_nm: Doubles | None
    read: Callable[[range], Floats]  # reflectance, as lines × bands × samples
    is_photograph: bool = False

    @staticmethod
    def of_array(
        image: ArrayLike, mask: ArrayLike | None = None, wavelengths_nm: ArrayLike | None = None
    ) -> "HeldSource":
        """Lines × samples × bands, or one band. uint8 and uint16 count as shares of their full range."""
        array = np.asarray(image)
        if array.dtype.kind not in "buif":
            raise InputError(f"an image holds real numbers, not {array.dtype}")
        capture = capture_of(array, wavelengths_nm)
        product = np.ones(array.shape[:2], np.bool_) if mask is None else np.asarray(mask) != 0
        if product.shape != array.shape[:2]:
            raise InputError(f"the mask is {size_text(product.shape)}, and the image is {size_text(array.shape[:2])}")
        scale = {"B": 255, "H": 65535}.get(array.dtype.char)

        def read(lines: range) -> Floats:
            strip = capture.read(lines.start, lines.stop).astype(np.float32, copy=False)
            return strip * np.float32(1 / scale) if scale else strip

        return HeldSource("the image", product, capture.bands, capture.wavelengths_nm, read, scale == 255)

    @staticmethod
    def of_scan(scan: Scan, glare: bool = True) -> "HeldSource":
        """Without `glare`, saturated pixels are left out."""
        return HeldSource(str(scan.capture.path), scan.product_mask(glare), *_described(scan))

    @staticmethod
    @contextmanager
    def of_long_scan(scan: Scan, glare: bool = True) -> Iterator["Source"]:
        """The same, without holding its mask in memory."""
        with packed_mask(scan.product_strips(glare), (scan.capture.lines, scan.capture.samples)) as mask:
            yield Source(str(scan.capture.path), mask, *_described(scan))

    @property
    def lines(self) -> int:
        return self.mask.shape[0]

    @property
    def samples(self) -> int:
        return self.mask.shape[1]

    @property
    def strip_lines(self) -> int:
        return max(STRIP_VALUES // (self.samples * max(self.bands, LEAST_BANDS)), 1)

    @cached_property
    def line_counts(self) -> NDArray[np.intp]:
        """The product pixels in each line."""
        packed = (np.packbits(strip, axis=1) for _, strip in strips_of(self.mask))
        return np.concatenate([np.bitwise_count(bits).sum(axis=1, dtype=np.intp) for bits in packed])

    def cuts(self, lines: slice = slice(None), step: int | None = None) -> list[slice]:
        """Some lines in strips."""
        whole, step = range(self.lines)[lines], step or self.strip_lines
        return [slice(first, min(first + step, whole.stop)) for first in whole[::step]]

    def each_strip(self, work: Callable[[slice, Floats], Result], wanted: Mask | None = None) -> Iterator[Result]:
        """What `work` makes of each strip's lines and reflectance, on all cores; or of those with a `wanted` pixel."""
        cuts = [cut for cut in self.cuts() if wanted is None or wanted[cut].any()]
        return in_threads(lambda cut: work(cut, self.read(range(cut.start, cut.stop))), cuts)

    def pixels(self, lines: slice, spans: Spans, taught: NDArray[Any] | None = None) -> Pixels:
        """The product in some lines. `taught` holds label numbers for all the lines."""
        mask, parts = self.mask[lines].copy(), []
        for cut in self.cuts(lines):
            if (own := mask[cut.start - lines.start : cut.stop - lines.start]).any():
                own[:], spectra = gather(self.read(range(cut.start, cut.stop)), own, spans)
                parts.append(spectra)
        spectra = parts[0] if len(parts) == 1 else np.concatenate([np.empty((0, len(spans)), np.float32), *parts])
        return Pixels(mask, spectra, None if taught is None else taught[lines][mask])


@dataclass(frozen=True, eq=False)
class HeldSource(Source):
    mask: Mask


def _described(scan: Scan) -> tuple[int, Doubles | None, Callable[[range], Floats], bool]:
    return scan.capture.bands, scan.capture.wavelengths_nm, scan.calibrated, scan.capture.scale == 255


def gather(strip: Floats, mask: Mask, spans: Spans | None = None) -> tuple[Mask, Floats]:
    """The mask's pixels that are numbers in every band, and their spectra: the mean of each span, or every band."""
    if spans is None:
        spans = np.column_stack([np.arange(strip.shape[1]), np.arange(1, strip.shape[1] + 1)])
    mask, spectra = np.array(mask, order="C"), np.empty((int(np.count_nonzero(mask)), len(spans)), np.float32)
    means = np.empty((len(spans), strip.shape[2] | LANES), np.float32)  # rows a power of two apart would thrash
    return mask, spectra[: _gather(read_only(strip), mask, spans, means, spectra)]


@kernel
def _gather(strip: Floats, mask: Mask, spans: Spans, means: Floats, into: Floats) -> int:
    """Not a matrix product, whose rounding depends on a row's place, and would make equal pixels differ."""
    done, (lines, bands, samples) = 0, strip.shape
    for line in range(lines):
        kept = mask[line]
        for band in range(bands):
            values = strip[line, band]
            for sample in range(samples):
                kept[sample] &= abs(values[sample]) < np.float32(LARGEST_VALUE)
        for span in range(len(spans)):
            mean, share = means[span], np.float32(1 / (spans[span, 1] - spans[span, 0]))
            for band in range(spans[span, 0], spans[span, 1]):
                values, is_first = strip[line, band], band == spans[span, 0]
                for sample in range(samples):
                    mean[sample] = values[sample] if is_first else mean[sample] + values[sample]
            for sample in range(samples):
                mean[sample] *= share
        for sample in range(samples):
            if kept[sample]:
                for span in range(len(spans)):
                    into[np.uintp(done), span] = means[span, sample]
                done += 1
    return done


def require_same_bands(sources: Sequence[Source]) -> None:
    first = sources[0]
    for other in sources[1:]:
        if other.bands != first.bands:
            raise InputError(f"{other.name} has {other.bands} bands, but {first.name} has {first.bands}")
        ours, theirs = (0 if source.wavelengths_nm is None else source.wavelengths_nm for source in (first, other))
        if not np.allclose(ours, theirs, rtol=0, atol=1):
            raise InputError(f"{other.name} has other wavelengths than {first.name}")

"""Arrays and captures alike, as strips of product pixels; and as many of those as are to be held in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inline.errors import InputError
from inline.files.arrays import size_text
from inline.files.captures import capture_of
from inline.parallel import Result, in_threads
from inline.segmentation.pixels import Doubles, Mask, Pixels
from inline.spectra.calibration import LARGEST_VALUE
from inline.spectra.scans import Scan
from inline.vectors import LANES, Floats, kernel

Spans = NDArray[np.intp]  # a row for each: its first band, and the band after its last

STRIP_VALUES = 1 << 21
EXCERPT_LINES = 64  # an excerpt is made of stretches this long, so that pixels keep their neighbours
WORK_VALUES = 16  # what a method holds for each pixel besides its spectrum


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    mask: Mask  # the product
    bands: int
    wavelengths_nm: Doubles | None
    read: Callable[[range], Floats]  # reflectance, as lines × bands × samples
    is_photograph: bool = False

    @classmethod
    def of_array(cls, image: ArrayLike, mask: ArrayLike | None = None, wavelengths_nm: ArrayLike | None = None) -> Self:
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

        return cls("the image", product, capture.bands, capture.wavelengths_nm, read, scale == 255)

    @classmethod
    def of_scan(cls, scan: Scan, glare: bool = True) -> Self:
        """Without `glare`, saturated pixels are left out."""
        capture, mask = scan.capture, scan.product_mask(glare)
        return cls(
            str(capture.path), mask, capture.bands, capture.wavelengths_nm, scan.calibrated, capture.scale == 255
        )

    def each_strip(self, work: Callable[[slice, Floats], Result], wanted: Mask | None = None) -> Iterator[Result]:
        """What `work` makes of each strip's lines and reflectance, on all cores; or of those with a `wanted` pixel."""
        lines, step = range(len(self.mask)), max(STRIP_VALUES // (self.mask.shape[1] * self.bands), 1)
        cuts = [slice(first, first + step) for first in lines[::step]]
        cuts = [cut for cut in cuts if wanted is None or wanted[cut].any()]
        return in_threads(lambda cut: work(cut, self.read(lines[cut])), cuts)


def gather(strip: Floats, mask: Mask, spans: Spans | None = None) -> tuple[Mask, Floats]:
    """The mask's pixels that are numbers in every band, and their spectra: the mean of each span, or every band."""
    if spans is None:
        spans = np.column_stack([np.arange(strip.shape[1]), np.arange(1, strip.shape[1] + 1)])
    mask, spectra = np.array(mask, order="C"), np.empty((int(np.count_nonzero(mask)), len(spans)), np.float32)
    strip = strip.view()
    strip.setflags(write=False)  # else numba would compile once for writable strips and once for the others
    means = np.empty((len(spans), strip.shape[2] | LANES), np.float32)  # rows a power of two apart would thrash
    return mask, spectra[: _gather(strip, mask, spans, means, spectra)]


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


class Stack:
    """The sources one under another, with a line of belt between them, held as `pixels`.

    Where that would take more than `most_values`, only stretches of lines spread evenly over them all are held.
    """

    def __init__(self, sources: Sequence[Source], spans: Spans, most_values: int) -> None:
        self._shapes = [source.mask.shape for source in sources]
        self._tops = np.cumsum([0] + [lines + 1 for lines, _ in self._shapes])
        mask, done = self.stacked([source.mask for source in sources]), 0
        held = _excerpt(mask.sum(axis=1) * (len(spans) + WORK_VALUES) + mask.shape[1], most_values)
        self.is_whole, mask[~held] = bool(held.all()), False
        spectra = np.empty((np.count_nonzero(mask), len(spans)), np.float32)
        for source, wanted in zip(sources, self.parted(mask), strict=True):
            for found in source.each_strip(partial(_take, wanted, spans), wanted):
                spectra[done : done + len(found)] = found
                done += len(found)
        self.pixels = Pixels(mask if self.is_whole else mask[held | np.roll(held, 1)], spectra[:done])

    @staticmethod
    def values_for(sources: Sequence[Source], width: int) -> int:
        """What it takes to hold them whole."""
        area = sum(len(source.mask) + 1 for source in sources) * max(source.mask.shape[1] for source in sources)
        return int(area + sum(np.count_nonzero(source.mask) for source in sources) * (width + WORK_VALUES))

    def stacked(self, pictures: Sequence[NDArray[Any]]) -> NDArray[Any]:
        stack = np.zeros((self._tops[-1] - 1, max(samples for _, samples in self._shapes)), np.result_type(*pictures))
        for part, picture in zip(self.parted(stack), pictures, strict=True):
            part[:] = picture
        return stack

    def parted(self, stack: NDArray[Any]) -> list[NDArray[Any]]:
        return [
            stack[top : top + lines, :samples] for top, (lines, samples) in zip(self._tops, self._shapes, strict=False)
        ]


def _take(wanted: Mask, spans: Spans, lines: slice, strip: Floats) -> Floats:
    """Strikes the pixels that are not numbers off `wanted`."""
    wanted[lines], spectra = gather(strip, wanted[lines], spans)
    return spectra


def _excerpt(line_costs: NDArray[np.intp], most: int) -> Mask:
    """The lines to hold: each stretch is taken if those taken so far are within their share of `most`."""
    total = int(line_costs.sum())
    held, seen, taken = np.full(len(line_costs), total <= most), 0, 0
    for first in range(0, len(held) if total > most else 0, EXCERPT_LINES):
        cost = int(line_costs[first : first + EXCERPT_LINES].sum())
        if taken * total <= seen * most:
            held[first : first + EXCERPT_LINES] = True
            taken += cost
        seen += cost
    return held

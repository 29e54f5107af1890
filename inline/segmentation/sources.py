"""Arrays and captures alike, as strips of product pixels; and as many of those as are to be held in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inline.errors import InputError
from inline.files.arrays import size_text
from inline.files.captures import capture_of
from inline.segmentation.pixels import Doubles, Mask, Pixels
from inline.spectra.calibration import LARGEST_VALUE
from inline.spectra.scans import Scan
from inline.vectors import Floats, kernel

Spans = NDArray[np.intp]  # a row for each: its first band, and the band after its last

STRIP_VALUES = 1 << 20
EXCERPT_LINES = 64  # an excerpt is made of stretches this long, so that pixels keep their neighbours
WORK_VALUES = 16  # what a method holds for each pixel besides its spectrum


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    mask: Mask  # the product
    bands: int
    wavelengths_nm: Doubles | None
    strips: Callable[[], Iterator[tuple[int, Floats]]]  # first line, and reflectance as lines × samples × bands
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

        def strips() -> Iterator[tuple[int, Floats]]:
            step = max(STRIP_VALUES // array[0].size, 1)
            for first in range(0, len(array), step):
                with np.errstate(over="ignore"):
                    strip = np.atleast_3d(array[first : first + step]).astype(np.float32, copy=False)
                strip = strip if capture.band_order is None else strip[..., capture.band_order]
                yield first, strip * np.float32(1 / scale) if scale else strip

        return cls("the image", product, capture.bands, capture.wavelengths_nm, strips, scale == 255)

    @classmethod
    def of_scan(cls, scan: Scan, glare: bool = True) -> Self:
        """Without `glare`, saturated pixels are left out."""
        capture = scan.capture

        def strips() -> Iterator[tuple[int, Floats]]:
            step = max(STRIP_VALUES // (capture.samples * capture.bands), 1)
            for first in range(0, capture.lines, step):
                yield first, scan.calibrator.reflectance(capture.read(first, first + step), first).transpose(0, 2, 1)

        mask = scan.product_mask(glare)
        return cls(str(capture.path), mask, capture.bands, capture.wavelengths_nm, strips, capture.scale == 255)


def gather(strip: Floats, mask: Mask, spans: Spans | None = None) -> tuple[Mask, Floats]:
    """The mask's pixels that are numbers in every band, and their spectra: the mean of each span, or every band."""
    if spans is None:
        spans = np.column_stack([np.arange(strip.shape[2]), np.arange(1, strip.shape[2] + 1)])
    mask, spectra = np.array(mask, order="C"), np.empty((int(np.count_nonzero(mask)), len(spans)), np.float32)
    strip = strip.view()
    strip.setflags(write=False)  # else numba would compile once for writable strips and once for the others
    return mask, spectra[: _gather(strip, mask, spans, spectra)]


@kernel
def _gather(strip: Floats, mask: Mask, spans: Spans, into: Floats) -> int:
    """Not a matrix product, whose rounding depends on a row's place, and would make equal pixels differ."""
    done, shares = 0, (1 / (spans[:, 1] - spans[:, 0])).astype(np.float32)
    for line in range(len(mask)):
        for sample in range(mask.shape[1]):
            if mask[line, sample]:
                spectrum, numbers = strip[line, sample], 0
                for value in spectrum:
                    numbers += abs(value) < np.float32(LARGEST_VALUE)
                for span in range(len(spans)):
                    band, total = np.uintp(spans[span, 0]), np.float32(0)
                    while band < np.uintp(spans[span, 1]):
                        total += spectrum[band]
                        band += np.uintp(1)
                    into[done, span] = total * shares[span]
                mask[line, sample] = numbers == len(spectrum)
                done += mask[line, sample]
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
        product = self.stacked([source.mask for source in sources])
        width = len(spans)
        held = _excerpt(product.sum(axis=1) * (width + WORK_VALUES) + product.shape[1], most_values)
        self.is_whole = bool(held.all())
        mask, done = product & held[:, None], 0
        spectra = np.empty((np.count_nonzero(mask), width), np.float32)
        for source, wanted in zip(sources, self.parted(mask), strict=True):
            for first, strip in source.strips():
                lines = wanted[first : first + len(strip)]
                lines[:], found = gather(strip, lines, spans)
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

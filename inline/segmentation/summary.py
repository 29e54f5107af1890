"""What a person needs in order to name classes: their sizes, colours, spectra and second derivatives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from inline.files.arrays import read_only
from inline.segmentation.blocks import LabelBlocks
from inline.segmentation.pixels import Doubles
from inline.segmentation.sources import Source
from inline.spectra.calibration import LARGEST_VALUE
from inline.spectra.colour import SCREEN_GAMMA, colour_weights, screen_levels, white_level
from inline.spectra.preprocessing import THESIS_SMOOTHING, Preprocessing
from inline.vectors import Floats, kernel

PREVIEW_PIXELS = 1 << 21  # for all the pictures together


@dataclass(frozen=True, eq=False)
class Summary:
    """A row for each class that has a pixel."""

    numbers: NDArray[np.intp]
    sizes: NDArray[np.intp]
    rim_shares: Doubles  # of a class's pixels touch the belt; a class that is nearly all rim is part belt
    spectra: Floats
    colours: NDArray[np.uint8]  # each class's own: the pseudo-colour of its mean spectrum
    wavelengths_nm: Doubles | None
    previews: list[NDArray[np.uint8]]  # each picture in pseudo-colour, at every so many lines and samples
    preview_labels: list[NDArray[Any]]  # of the same pixels


class _Block(NamedTuple):
    labels: NDArray[Any]
    totals: Doubles  # for each label number: its summed spectrum, its pixels, and those of them on the rim
    preview: Floats
    preview_labels: NDArray[Any]


class Survey:
    """Sums up the labels of some sources as they go by."""

    def __init__(self, sources: Sequence[Source], highest: int) -> None:
        self._first = sources[0]
        self._weights = colour_weights(self._first.bands, self._first.wavelengths_nm)
        self._stride = int(np.ceil(np.sqrt(sum(source.lines * source.samples for source in sources) / PREVIEW_PIXELS)))
        self._totals = np.zeros((highest + 1, self._first.bands + 2))
        self._previews: list[Floats] = []
        self._preview_labels: list[NDArray[Any]] = []

    def through(self, blocks: LabelBlocks) -> Iterator[NDArray[Any]]:
        """A source's labels, a block at a time."""
        previews, preview_labels = [], []
        for block in blocks.each_block(partial(self._block, blocks.source)):
            self._totals += block.totals
            previews.append(block.preview)
            preview_labels.append(block.preview_labels)
            yield block.labels
        self._previews.append(np.concatenate(previews))
        self._preview_labels.append(np.concatenate(preview_labels))

    def summary(self) -> Summary:
        used = np.flatnonzero(self._totals[:, -2])
        sums, (sizes, rims) = self._totals[used, :-2], self._totals[used, -2:].T
        means = (sums / sizes[:, None]).astype(np.float32)
        look = max(map(white_level, self._previews)), 1.0 if self._first.is_photograph else SCREEN_GAMMA
        return Summary(
            used,
            sizes.astype(np.intp),
            rims / sizes,
            means,
            screen_levels(means @ self._weights, *look),
            self._first.wavelengths_nm,
            [screen_levels(preview, *look) for preview in self._previews],
            self._preview_labels,
        )

    def _block(self, source: Source, lines: slice, labels: NDArray[Any]) -> _Block:
        totals, previews, stride = np.zeros(self._totals.shape), [], self._stride
        for cut in source.cuts(lines):
            own, top = labels[cut.start - lines.start : cut.stop - lines.start], max(cut.start - 1, 0)
            strip = source.read(range(cut.start, cut.stop))
            inner = cv2.erode(source.mask[top : cut.stop + 1].view(np.uint8), np.ones((3, 3), np.uint8))
            _add_up(read_only(strip), own.astype(np.int32, "C"), inner[cut.start - top :], totals)
            with np.errstate(invalid="ignore", over="ignore"):
                previews.append(strip[-cut.start % stride :: stride, :, ::stride].swapaxes(1, 2) @ self._weights)
        shown = labels[-lines.start % stride :: stride, ::stride].copy()
        return _Block(labels, totals, np.concatenate(previews), shown)


@kernel
def _add_up(strip: Floats, labels: NDArray[np.int32], inner: NDArray[Any], totals: Doubles) -> None:
    """Run by run of one label number. Leaves out 0, and pixels that are not numbers."""
    lines, bands, samples = strip.shape
    for line in range(lines):
        numbers, is_inner, first = labels[line], inner[line], 0
        for band in range(bands):
            values = strip[line, band]
            for sample in range(samples):
                numbers[sample] *= abs(values[sample]) < np.float32(LARGEST_VALUE)
        while first < samples:
            number, stop, rim = numbers[first], first, 0
            while stop < samples and numbers[np.uintp(stop)] == number:
                rim += is_inner[np.uintp(stop)] == 0
                stop += 1
            if number > 0:
                for band in range(bands):
                    total = 0.0
                    for sample in range(first, stop):
                        total += strip[line, band, np.uintp(sample)]
                    totals[number, band] += total
                totals[number, bands] += stop - first
                totals[number, bands + 1] += rim
            first = stop


def class_spectra(image: ArrayLike, labels: ArrayLike) -> dict[int, Floats]:
    """The mean spectrum of each label number but 0."""
    source, numbers = Source.of_array(image, labels), np.asarray(labels)
    survey = Survey([source], int(numbers.max()))
    list(survey.through(LabelBlocks.of_array(source, numbers)))
    summary = survey.summary()
    return dict(zip(summary.numbers.tolist(), summary.spectra, strict=True))


def second_derivatives(spectra: ArrayLike) -> Floats:
    """Savitzky-Golay, by band, of spectra × bands. An absorption line is a peak. NaN where the window does not fit."""
    values = np.atleast_2d(np.asarray(spectra, np.float32))
    derivatives = np.full(values.shape, np.nan, np.float32)
    if (bands := values.shape[1]) >= 3:
        window = THESIS_SMOOTHING if bands >= 4 * THESIS_SMOOTHING else 3
        derivatives[:, window // 2 : -(window // 2)] = Preprocessing("d2", window).apply(values)
    return derivatives

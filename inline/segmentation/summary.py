"""What a person needs in order to name classes: their sizes, colours, spectra and second derivatives."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from inline.segmentation.discriminant import class_sums
from inline.segmentation.pixels import Doubles, Mask
from inline.segmentation.sources import Source, gather
from inline.spectra.colour import SCREEN_GAMMA, colour_weights, screen_levels, white_level
from inline.spectra.preprocessing import THESIS_SMOOTHING, Preprocessing
from inline.vectors import Floats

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
    previews: list[NDArray[np.uint8]]  # each picture in pseudo-colour, at every `stride`th line and sample
    stride: int


def summarise(sources: Sequence[Source], labels: Sequence[NDArray[Any]]) -> Summary:
    first = sources[0]
    count = max(int(numbers.max()) for numbers in labels) + 1
    weights = colour_weights(first.bands, first.wavelengths_nm)
    stride = int(np.ceil(np.sqrt(sum(numbers.size for numbers in labels) / PREVIEW_PIXELS)))
    sums, sizes, rims = np.zeros((count, first.bands)), np.zeros(count), np.zeros(count)

    def survey(product: Mask, numbers: NDArray[Any], lines: slice, strip: Floats) -> tuple[Any, ...]:
        own, top = numbers[lines], max(lines.start - 1, 0)
        mask, spectra = gather(strip, own != 0)
        inner = cv2.erode(product[top : lines.stop + 1].view(np.uint8), np.ones((3, 3), np.uint8))
        on_rim = own[(inner[lines.start - top :][: len(own)] == 0) & mask]
        with np.errstate(invalid="ignore", over="ignore"):
            preview = strip[-lines.start % stride :: stride, :, ::stride].swapaxes(1, 2) @ weights
        return *class_sums(spectra, own[mask].astype(np.int32), count), np.bincount(on_rim, minlength=count), preview

    previews = []
    for source, numbers in zip(sources, labels, strict=True):
        parts = []
        for strip_sums, strip_sizes, strip_rims, part in source.each_strip(partial(survey, source.mask, numbers)):
            sums, sizes, rims = sums + strip_sums, sizes + strip_sizes, rims + strip_rims
            parts.append(part)
        previews.append(np.concatenate(parts))
    used = np.flatnonzero(sizes)
    means = (sums[used] / sizes[used, None]).astype(np.float32)
    look = max(map(white_level, previews)), 1.0 if first.is_photograph else SCREEN_GAMMA
    return Summary(
        used,
        sizes[used].astype(np.intp),
        rims[used] / sizes[used],
        means,
        screen_levels(means @ weights, *look),
        first.wavelengths_nm,
        [screen_levels(preview, *look) for preview in previews],
        stride,
    )


def class_spectra(image: ArrayLike, labels: ArrayLike) -> dict[int, Floats]:
    """The mean spectrum of each label number but 0."""
    summary = summarise([Source.of_array(image, labels)], [np.asarray(labels)])
    return dict(zip(summary.numbers.tolist(), summary.spectra, strict=True))


def second_derivatives(spectra: ArrayLike) -> Floats:
    """Savitzky-Golay, by band, of spectra × bands. An absorption line is a peak. NaN where the window does not fit."""
    values = np.atleast_2d(np.asarray(spectra, np.float32))
    derivatives = np.full(values.shape, np.nan, np.float32)
    if (bands := values.shape[1]) >= 3:
        window = THESIS_SMOOTHING if bands >= 4 * THESIS_SMOOTHING else 3
        derivatives[:, window // 2 : -(window // 2)] = Preprocessing("d2", window).apply(values)
    return derivatives

"""Carries labels made on one camera's recording over to another's of the same belt."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from inline.alignment.recorded import Recorded
from inline.errors import InputError
from inline.files.arrays import size_text
from inline.files.labels import Labels

PROBES = (0.1, 0.5, 0.9)  # of a pixel's length and width


def carry_labels(labels: Labels, source: Recorded, target: Recorded) -> Labels:
    """A pixel is labelled only where one class covers it, since a mixed one would teach the wrong spectrum."""
    if source.began != target.began:  # the belt's millimetres start afresh with the daemon, so they may well overlap
        raise InputError(f"{source.capture.path} and {target.capture.path} are not of the same recording")
    if (size := labels.numbers.shape) != (shape := (source.capture.lines, source.capture.samples)):
        raise InputError(f"{labels.path} is {size_text(size)}, but {source.camera}'s recording is {size_text(shape)}")
    padded = np.pad(labels.numbers, (0, 1))  # index −1 is unlabelled
    lines, samples = [_lines_at(share, source, target) for share in PROBES], _samples_at(source, target)
    numbers = padded[lines[0]][:, samples[0]]
    for some_lines, some_samples in product(lines, samples):
        numbers[padded[some_lines][:, some_samples] != numbers] = 0
    if not numbers.any():
        raise InputError(f"nothing that is labelled lies in {target.camera}'s recording")
    return Labels(numbers, labels.names or labels.colours)


def _lines_at(share: float, source: Recorded, target: Recorded) -> NDArray[np.intp]:
    along_mm = target.spans_mm @ [1 - share, share]
    lines = source.spans_mm[:, 1].searchsorted(along_mm).clip(max=len(source.spans_mm) - 1)
    from_mm, to_mm = source.spans_mm[lines].T
    return np.where((from_mm <= along_mm) & (along_mm <= to_mm) & (np.diff(target.spans_mm)[:, 0] > 0), lines, -1)


def _samples_at(source: Recorded, target: Recorded) -> list[NDArray[np.intp]]:
    ours, theirs = target.geometry, source.geometry
    across_mm = ours.across_mm + (np.arange(ours.samples) + np.array(PROBES)[:, None]) * ours.mm_per_pixel
    samples = np.floor((across_mm - theirs.across_mm) / theirs.mm_per_pixel).astype(np.intp)
    return list(np.where((samples >= 0) & (samples < theirs.samples), samples, -1))

"""A recording's labels as pictures, a strip at a time, on all cores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline import labels
from inline.grading.geometry import Geometry
from inline.grading.labelling import Labelling
from inline.grading.readers import Codes, Reader
from inline.models.model import Model
from inline.parallel import cores, thread_pool
from inline.spectra.scans import Scan
from inline.vectors import kernel


def labelled_images(scan: Scan, reader: Reader, geometry: Geometry | None = None) -> Iterator[tuple[int, Codes]]:
    """Each strip's first line, and its codes. The cores share out the strips or, for a model of pieces, the pieces."""
    if reader.pieces:
        return _by_piece(scan, reader, geometry or Geometry(scan.capture.samples, 1.0, 1.0))

    def label(first: int, lines: int, tiles: NDArray[np.uint8]) -> tuple[int, Codes]:
        codes = np.zeros((lines, scan.capture.samples), np.uint8)
        reader.pixels.label(tiles, codes)
        return first, codes

    return scan.each_strip(label)


def _by_piece(scan: Scan, reader: Reader, geometry: Geometry) -> Iterator[tuple[int, Codes]]:
    with thread_pool(count := cores()) as pool:
        labelling: Labelling[int] = Labelling(
            geometry, scan.capture.bands, workers=(pool, count) if count > 1 else None
        )
        for first, lines, tiles in scan.strips():
            edges_mm = (np.arange(first, first + lines + 1) * geometry.mm_per_line).tolist()
            labelled = labelling.add_for_images(first, tiles, edges_mm, (reader, reader))
            yield from ((at, both[0]) for at, both in labelled)
        yield from ((at, both[0]) for at, both in labelling.flush_images())


class Numbering:
    """Turns codes into the label numbers that a model was trained on, and counts them. Belt is 0."""

    def __init__(self, model: Model, unknown: bool) -> None:
        self.names = dict(zip(model.class_numbers, model.class_names, strict=True))
        spare = max(self.names) + 1
        self._numbers, self._counts = np.zeros(256, np.min_scalar_type(spare)), np.zeros(256, np.int64)
        self._numbers[labels.FIRST_CLASS :][: len(self.names)] = model.class_numbers
        if model.fruit:
            self._numbers[labels.PRODUCT] = model.class_numbers[model.fruit.sound]  # an eroded rim
        if unknown:
            self._numbers[labels.UNKNOWN], self.names[spare] = spare, "unknown"

    def numbers_of(self, codes: Codes) -> NDArray[Any]:
        numbers = np.empty(codes.shape, self._numbers.dtype)
        _look_up(codes.ravel(), self._numbers, self._counts, numbers.ravel())
        return numbers

    def pixels_of(self, number: int) -> int:
        """So far."""
        return int(self._counts[self._numbers == number].sum())


@kernel
def _look_up(codes: Codes, numbers: NDArray[Any], counts: NDArray[np.int64], into: NDArray[Any]) -> None:
    code, since = codes[0], 0
    for place in range(len(codes)):
        if codes[place] != code:
            counts[code] += place - since
            code, since = codes[place], place
        into[place] = numbers[code]
    counts[code] += len(codes) - since

"""The reflectance of the rows that open pieces lie in."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from inline.grading.pieces import Records
from inline.spectra.tiles import COLUMN_SHIFT, LINE_SHIFT, MOST_SAMPLES, Tiles
from inline.vectors import LANES, Floats, kernel, load, store


class RecentRows:
    def __init__(self, samples: int, bands: int):
        self._values = np.zeros((0, bands, samples), np.float32)  # row r is at r modulo the length
        self._from_mm: list[float] = []  # of the rows kept
        self.next_row = 0

    def add(self, lines: Records, rows: NDArray[np.int64], tiles: Tiles, keep_from_mm: float) -> None:
        """`rows` gives each of the tiles' lines its row, or a negative number."""
        del self._from_mm[: bisect_left(self._from_mm, keep_from_mm)]
        if (needed := len(self._from_mm) + len(lines)) > len(self._values):
            kept, old = np.arange(self.next_row - len(self._from_mm), self.next_row), self._values
            self._values = np.zeros((needed + needed // 2, *old.shape[1:]), np.float32)
            self._values[kept % len(self._values)] = old[kept % max(len(old), 1)]
        self._from_mm.extend(lines["from_mm"].tolist())
        self.next_row += len(lines)
        _lay_out(tiles.rows, np.where(rows < 0, rows, rows % max(len(self._values), 1)), self._values)

    def crop(self, first_row: int, first_column: int, mask: NDArray[np.bool_]) -> Floats:
        """Lines × bands × samples, zero outside the mask."""
        return _crop(self._values, first_row, first_column, mask)


@kernel
def _lay_out(tiles: Floats, slots: NDArray[np.int64], values: Floats) -> None:
    """A tag that points outside the picture is passed over: a ring's slot can be overwritten while it is read."""
    tags, (_, bands, samples) = tiles.view(np.int32), values.shape
    for tile in range(len(tiles)):
        first = tags[tile, bands, 0] >> COLUMN_SHIFT
        in_a_row = True
        for lane in range(LANES):
            in_a_row &= tags[tile, bands, lane] >> COLUMN_SHIFT == first + lane
        pixels = LANES if in_a_row else 1
        for lane in range(0, LANES, pixels):
            tag = tags[tile, bands, lane]
            line, column = tag >> LINE_SHIFT, tag >> COLUMN_SHIFT & (MOST_SAMPLES - 1)
            if 0 <= line < len(slots) and slots[line] >= 0 and column + pixels <= samples:
                for band in range(bands):
                    if in_a_row:
                        store(values, (slots[line], band, column), load(tiles, (tile, band)))
                    else:
                        values[slots[line], band, column] = tiles[tile, band, lane]


@kernel
def _crop(values: Floats, first_row: int, first_column: int, mask: NDArray[np.bool_]) -> Floats:
    crop = np.empty((len(mask), values.shape[1], mask.shape[1]), np.float32)
    for row in range(len(mask)):
        for band in range(values.shape[1]):
            line, kept, wanted = (
                crop[row, band],
                values[(first_row + row) % len(values), band, first_column:],
                mask[row],
            )
            for column in range(len(line)):
                value = kept[column]
                line[column] = value if wanted[column] else np.float32(0)
    return crop

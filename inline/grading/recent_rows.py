"""The reflectance of the rows that open pieces lie in."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from inline.grading.pieces import Records
from inline.spectra.tiles import COLUMN_SHIFT, LINE_SHIFT, MOST_SAMPLES, Tiles
from inline.vectors import LANES, Floats, kernel, load, prefetch, store

TILES_AHEAD = 8  # of prefetching


class RecentRows:
    def __init__(self, samples: int, bands: int):
        self._values = np.zeros((0, bands, samples), np.float32)
        self._first_row = self.next_row = 0
        self._from_mm: list[float] = []  # of the rows kept

    def add(self, lines: Records, rows: NDArray[np.int64], tiles: Tiles, keep_from_mm: float) -> None:
        """`rows` gives each of the tiles' lines its row, or a negative number."""
        del self._from_mm[: bisect_left(self._from_mm, keep_from_mm)]
        if not self._from_mm or self.next_row + len(lines) - self._first_row > len(self._values):
            kept = self.lines(self.next_row - len(self._from_mm), len(self._from_mm))
            if (wanted := 2 * len(kept) + len(lines)) > len(self._values):
                self._values = np.zeros((wanted + wanted // 4, *kept.shape[1:]), np.float32)
            self._values[: len(kept)], self._first_row = kept, self.next_row - len(kept)
        self._from_mm.extend(lines["from_mm"].tolist())
        self.next_row += len(lines)
        _lay_out(tiles.rows, rows - self._first_row, self._values)

    def lines(self, first_row: int, count: int) -> Floats:
        """Lines × bands × samples, good until the next `add`. What is not product holds anything."""
        return self._values[first_row - self._first_row :][:count]


@kernel
def _lay_out(tiles: Floats, slots: NDArray[np.int64], values: Floats) -> None:
    """A tag that points outside the picture is passed over: a ring's slot can be overwritten while it is read."""
    tags, (_, bands, samples) = tiles.view(np.int32), values.shape
    for tile in range(len(tiles)):
        for band in range(bands + 1):
            prefetch(tiles, (tile + TILES_AHEAD, band))
        # Pixels come in order, so the ends tell whether all lie in a row.
        scattered = (tags[tile, bands, LANES - 1] >> COLUMN_SHIFT) - (tags[tile, bands, 0] >> COLUMN_SHIFT) != LANES - 1
        pixels = 1 if scattered else LANES
        for lane in range(0, LANES, pixels):
            tag = tags[tile, bands, lane]
            line, column = tag >> LINE_SHIFT, tag >> COLUMN_SHIFT & (MOST_SAMPLES - 1)
            if 0 <= line < len(slots) and slots[line] >= 0 and column + pixels <= samples:
                for band in range(bands):
                    if scattered:
                        values[slots[line], band, column] = tiles[tile, band, lane]
                    else:
                        prefetch(values, (slots[line] + 1, band, column))
                        store(values, (slots[line], band, column), load(tiles, (tile, band)))

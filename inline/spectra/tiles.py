"""Tiles: the product pixels of a strip, sixteen at a time, as `calibrate` hands them to `classify`.

A tile is a vector of reflectance for each band, then a vector of tags. A lane's tag holds its line within the strip,
its column and its glare flag; a lane with no pixel has a negative tag.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from inline.lanes import LANES, Floats, aligned_zeros

GLARE_BIT = 1
COLUMN_SHIFT, LINE_SHIFT = 1, 17
MOST_SAMPLES, MOST_LINES = 1 << (LINE_SHIFT - COLUMN_SHIFT), 1 << (31 - LINE_SHIFT)
NO_PIXEL = -2
BATCH_VALUES = 2**18


@dataclass(slots=True)
class Tiles:
    """Views on memory that the caller owns."""

    rows: Floats  # tiles × (bands + 1) × lanes

    @staticmethod
    def bytes_per_tile(bands: int) -> int:
        return (bands + 1) * LANES * 4

    @classmethod
    def buffer(cls, count: int, bands: int) -> NDArray[np.uint8]:
        return aligned_zeros((count, cls.bytes_per_tile(bands)), np.uint8)

    @classmethod
    def over(cls, buffer: NDArray[np.uint8], bands: int) -> Self:
        return cls(buffer.view(np.float32).reshape(len(buffer), bands + 1, LANES))

    @property
    def values(self) -> Floats:
        return self.rows[:, :-1]

    @property
    def tags(self) -> NDArray[np.int32]:
        return self.rows[:, -1].view(np.int32)

    @property
    def used(self) -> NDArray[np.bool_]:
        return self.tags >= 0

    @property
    def lines(self) -> NDArray[np.int32]:
        return self.tags >> LINE_SHIFT

    @property
    def columns(self) -> NDArray[np.int32]:
        return (self.tags >> COLUMN_SHIFT) & (MOST_SAMPLES - 1)

    @property
    def glare(self) -> NDArray[np.bool_]:
        return (self.tags & GLARE_BIT).astype(bool)

    def mask(self, lines: int, samples: int, glare: bool = True) -> NDArray[np.bool_]:
        """Where the pixels lie in their strip. Without `glare`, saturated ones are left out."""
        mask, chosen = np.zeros((lines, samples), bool), self.used if glare else self.used & ~self.glare
        mask[self.lines[chosen], self.columns[chosen]] = True
        return mask

    def spectra(self) -> Floats:
        """Pixels × bands, in the order of `lines[used]` and `columns[used]`."""
        return self.values.transpose(0, 2, 1)[self.used]


def in_batches(table: NDArray[Any], width: int, work: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
    """Runs `work`, from tiles × width × lanes to tiles × results × lanes, on pixels × width. Gives pixels × results."""
    if table.ndim != 2 or table.shape[1] != width:
        raise ValueError(f"expected pixels × {width} values, not {table.shape}")
    pixels = max(LANES, BATCH_VALUES // max(width, 64))
    batches = (table[start : start + pixels] for start in range(0, max(len(table), 1), pixels))
    return np.concatenate([_by_pixel(work(_across_lanes(batch)))[: len(batch)] for batch in batches])


def _across_lanes(table: NDArray[Any]) -> Floats:
    """Spare lanes hold zero, and so does whatever is not finite."""
    whole, spare = divmod(len(table), LANES)
    tiles: Floats = aligned_zeros((whole + bool(spare), table.shape[1], LANES))
    by_pixel = tiles.transpose(0, 2, 1)
    by_pixel[:whole] = table[: whole * LANES].reshape(whole, LANES, table.shape[1])
    by_pixel[whole:, :spare] = table[whole * LANES :]
    tiles[~np.isfinite(tiles)] = 0
    return tiles


def _by_pixel(tiles: NDArray[Any]) -> NDArray[Any]:
    return tiles.transpose(0, 2, 1).reshape(len(tiles) * LANES, tiles.shape[1])

"""The last stretch of belt in colour and labels, in shared memory, for as many other processes as care to look."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from inline.settings.line import Line
from inline.stages.ring import attach

MOST_COLUMNS = 1024
KEPT_S, KEPT_BYTES = 20.0, 64 << 20  # the bytes are for all the cameras together
_HEADER = np.dtype([("rows", "i8"), ("columns", "i8"), ("mm_per_pixel", "f8"), ("across_mm", "f8"), ("end", "i8")])
_NO_ROW = np.iinfo(np.int64).min


class Layout(NamedTuple):
    """Pixels are square, and row r shows the belt from r × mm_per_pixel on."""

    rows: int
    columns: int
    mm_per_pixel: float
    across_mm: float  # where column 0 starts

    @classmethod
    def of(cls, line: Line, camera: int) -> Self:
        place = line.geometries[camera]
        step = math.ceil(place.samples / MOST_COLUMNS)
        columns, mm_per_pixel = math.ceil(place.samples / step), step * place.mm_per_pixel
        rows = min(KEPT_S * line.belt.speed_mm_s / mm_per_pixel, KEPT_BYTES / len(line.cameras) / (4 * columns))
        return cls(math.ceil(rows), columns, mm_per_pixel, place.across_mm)

    @property
    def bytes(self) -> int:
        return _HEADER.itemsize + self.rows * (8 + 4 * self.columns)

    def stamp(self, memory: memoryview) -> None:
        """Makes new memory an empty ring."""
        np.frombuffer(memory, _HEADER, 1)[0] = (*self, _NO_ROW)
        np.frombuffer(memory, np.int64, self.rows, _HEADER.itemsize)[:] = _NO_ROW


class Preview(NamedTuple):
    from_mm: float  # along the belt, where the first row starts
    across_mm: float
    mm_per_pixel: float
    colours: NDArray[np.uint8]  # rows × columns × RGB
    labels: NDArray[np.uint8]  # rows × columns, in the codes of inline.labels
    seen: NDArray[np.bool_]  # by row; one that was lost, or is not in the ring, is black


class PreviewRing:
    def __init__(self, memory: memoryview):
        self._header = np.frombuffer(memory, _HEADER, 1)
        self.layout = layout = Layout(*self._header[0].tolist()[:-1])
        self._numbers = np.frombuffer(memory, np.int64, layout.rows, _HEADER.itemsize)  # of the row in each slot
        pixels = np.frombuffer(memory, np.uint8, offset=_HEADER.itemsize + self._numbers.nbytes)
        self._pixels = pixels.reshape(layout.rows, layout.columns, 4)

    @classmethod
    def open(cls, address: str) -> Self:
        """From an address in the status's `previews`, which is good until the daemon restarts."""
        return cls(attach(address))

    @property
    def newest_mm(self) -> float:
        """Where the last row ends. Minus infinity before the first."""
        end = int(self._header["end"][0])
        return -math.inf if end == _NO_ROW else end * self.layout.mm_per_pixel

    def write(self, numbers: NDArray[np.int64], colours: NDArray[np.uint8], labels: NDArray[np.uint8]) -> None:
        slots = numbers % self.layout.rows
        self._numbers[slots] = _NO_ROW
        pixels = np.empty((*labels.shape, 4), np.uint8)
        for channel, values in enumerate([*np.moveaxis(colours, 2, 0), labels]):
            pixels[..., channel] = values
        self._pixels[slots] = pixels
        self._numbers[slots] = numbers
        self._header["end"] = numbers[-1] + 1

    def read(self, from_mm: float, to_mm: float, across_mm: tuple[float, float] | None = None) -> Preview:
        """A copy, of no more rows than the ring has. Stretches that meet give rows that meet."""
        rows, columns, pixel_mm, edge_mm = self.layout
        stop = round(to_mm / pixel_mm)
        first = max(round(from_mm / pixel_mm), stop - rows)
        left, right = np.clip([round((mm - edge_mm) / pixel_mm) for mm in across_mm or ()] or [0, columns], 0, columns)
        numbers = np.arange(first, stop)
        slots = numbers % rows
        seen = self._numbers[slots] == numbers
        pixels = self._pixels[slots, left:right]
        seen &= self._numbers[slots] == numbers
        pixels[~seen] = 0
        corner_mm = first * pixel_mm, edge_mm + int(left) * pixel_mm
        return Preview(*corner_mm, pixel_mm, pixels[..., :3], pixels[..., 3], seen)

"""Tiles in, runs out, whatever the model's scope. The line and `inline sort` both label through this."""

import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from inline.grading.geometry import Geometry
from inline.grading.measuring import paint
from inline.grading.pieces import PieceBuilder, Records, lines_of
from inline.grading.readers import Codes, Reader
from inline.grading.runs import NO_RUNS, Runs, runs_of
from inline.labels import GLARE, PRODUCT
from inline.spectra.tiles import Tiles

Tag = TypeVar("Tag")
Readers = tuple[Reader, Reader]  # the one in use and the one that it replaced, which are usually the same
LEAST_SHARED_TILES = 64


class _Held(NamedTuple, Generic[Tag]):
    tag: Tag
    readers: Readers
    images: tuple[Codes, Codes]
    to_mm: float
    rows: NDArray[np.int64]  # of each line; negative for one that shows no new belt
    waiting: NDArray[np.bool_]  # pixels that no piece labeller has seen yet


class Labelling(Generic[Tag]):
    """Strips come out in the order that they went in, each with its tag.

    One for a piece's model is held until its pieces have ended, or have grown `first_look_mm` long.
    """

    def __init__(
        self,
        geometry: Geometry,
        bands: int,
        first_look_mm: float = math.inf,
        longest_mm: float = math.inf,
        workers: tuple[Executor, int] | None = None,
    ):
        self._samples, self._bands, self._workers = geometry.samples, bands, workers
        self._builder = PieceBuilder([geometry], first_look_mm, longest_mm)
        self._held: deque[_Held[Tag]] = deque()
        self._recent = _RecentRows(geometry.samples, bands)
        self._open_mm = math.inf

    def _label_pixels(self, tiles: NDArray[np.uint8], lines: int, reader: Reader) -> Codes:
        image = np.zeros((lines, self._samples), np.uint8)
        if self._workers and len(tiles) >= LEAST_SHARED_TILES:
            pool, count = self._workers
            list(pool.map(lambda share: reader.pixels.label(share, image), np.array_split(tiles, count)))
        elif len(tiles):
            reader.pixels.label(tiles, image)
        return image

    def add(
        self, tag: Tag, tiles: NDArray[np.uint8], edges_mm: list[float], readers: Readers
    ) -> list[tuple[Tag, Runs]]:
        image = self._label_pixels(tiles, len(edges_mm) - 1, readers[0])
        images = image, image if readers[1] is readers[0] else self._label_pixels(tiles, len(image), readers[1])
        if not (readers[0].pieces or readers[1].pieces):
            return [*self.flush(), (tag, runs_of(*images))]

        edges, product = np.array(edges_mm), images[0] > 0
        runs = runs_of(*[product.view(np.uint8)] * 2)
        lines = lines_of(0, self._recent.next_row, edges, runs)
        rows = np.full(len(product), -1)
        rows[np.diff(edges) > 0] = lines["row"]
        self._recent.add(lines, rows, Tiles.over(tiles, self._bands), self._open_mm)
        self._held.append(_Held(tag, readers, images, edges_mm[-1], rows, product))
        return list(self._look(lines, runs))

    def flush(self) -> list[tuple[Tag, Runs]]:
        """Ends the pieces in view: before a gap, and after the last line."""
        if self._open_mm == math.inf:
            return []
        to_mm = self._held[-1].to_mm if self._held else self._open_mm
        return list(self._look(lines_of(0, self._recent.next_row, np.array([to_mm, to_mm + 1]), NO_RUNS), NO_RUNS))

    def _look(self, lines: Records, runs: Runs) -> Iterator[tuple[Tag, Runs]]:
        looks, patches, unjudged_mm, self._open_mm = self._builder.add(lines, runs)
        pieces = [patches[first:last] for first, last, *_ in looks.tolist()]
        share_out = self._workers[0].map if self._workers and len(pieces) > 1 else map
        for labelled in list(share_out(self._label_piece, pieces)):
            self._write(*labelled)
        while self._held and self._held[0].to_mm <= unjudged_mm:
            held = self._held.popleft()
            yield held.tag, runs_of(*held.images)

    def _label_piece(self, patches: Records) -> tuple[NDArray[np.bool_], int, int, dict[int, Codes]]:
        image, _, first_row, first_column = paint(patches, 0, 0, False)
        mask = image > 0
        reflectance = self._recent.crop(first_row, first_column, mask)
        labellers = {id(one.pieces): one.pieces for held in self._held for one in held.readers if one.pieces}
        return (
            mask,
            first_row,
            first_column,
            {key: one.label_piece(reflectance, mask) for key, one in labellers.items()},
        )

    def _write(self, mask: NDArray[np.bool_], first_row: int, first_column: int, codes: dict[int, Codes]) -> None:
        columns = slice(first_column, first_column + mask.shape[1])
        for held in self._held:
            if held.rows.max() < first_row:
                continue
            lines = np.flatnonzero((held.rows >= first_row) & (held.rows < first_row + len(mask)))
            rows = held.rows[lines] - first_row
            fresh = mask[rows] & held.waiting[lines, columns]
            held.waiting[lines, columns] ^= fresh
            for reader, image in zip(held.readers, held.images, strict=True):
                if reader.pieces:
                    before = image[lines, columns]
                    image[lines, columns] = np.where(fresh & (before != GLARE), codes[id(reader.pieces)][rows], before)


class _RecentRows:
    """The reflectance of the rows that open pieces lie in."""

    def __init__(self, samples: int, bands: int):
        self._values = np.zeros((0, samples, bands), np.float32)  # row r is at r modulo the length
        self._from_mm: deque[float] = deque()  # of the rows kept
        self.next_row = 0

    def add(self, lines: Records, rows: NDArray[np.int64], tiles: Tiles, keep_from_mm: float) -> None:
        while self._from_mm and self._from_mm[0] < keep_from_mm:
            self._from_mm.popleft()
        if (needed := len(self._from_mm) + len(lines)) > len(self._values):
            kept, old = np.arange(self.next_row - len(self._from_mm), self.next_row), self._values
            self._values = np.zeros((2 * needed, *old.shape[1:]), np.float32)
            self._values[kept % len(self._values)] = old[kept % max(len(old), 1)]
        self._from_mm.extend(lines["from_mm"].tolist())
        self.next_row += len(lines)
        used = tiles.used
        pixel_rows, columns = rows[tiles.lines[used]], tiles.columns[used]
        new = pixel_rows >= 0
        if new.any():
            self._values[pixel_rows[new] % len(self._values), columns[new]] = tiles.spectra()[new]

    def crop(self, first_row: int, first_column: int, mask: NDArray[np.bool_]) -> NDArray[np.float32]:
        rows = np.arange(first_row, first_row + len(mask)) % len(self._values)
        crop: NDArray[np.float32] = self._values[rows, first_column : first_column + mask.shape[1]]
        crop[~mask] = 0
        return crop


def warm_labelling(reader: Reader, bands: int) -> None:
    """Compiles the kernels that a reader needs, by labelling one small piece."""
    reader.pixels.warm()
    image = np.full((8, 8), PRODUCT, np.uint8)
    runs = runs_of(image, image)
    if reader.pieces:
        builder = PieceBuilder([Geometry(8, 1.0, 1.0)], math.inf, math.inf)
        paint(builder.add(lines_of(0, 0, np.arange(10.0), runs), runs).patches, 0, 0, False)
        reader.pieces.label_piece(np.random.default_rng(0).random((8, 8, bands), np.float32), image > 0)

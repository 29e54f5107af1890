"""Tiles in, runs out, whatever the model's scope. The line and the file commands all label through this."""

import math
from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from inline.grading.geometry import Geometry
from inline.grading.measuring import paint
from inline.grading.pieces import PieceBuilder, Records, lines_of
from inline.grading.readers import Codes, Reader
from inline.grading.recent_rows import RecentRows
from inline.grading.runs import NO_RUNS, Runs, runs_of
from inline.labels import BELT, GLARE, PRODUCT, UNKNOWN
from inline.sharing import Sharing, Workers
from inline.spectra.tiles import COLUMN_SHIFT, LINE_SHIFT, Tiles
from inline.vectors import LANES, kernel

Tag = TypeVar("Tag")
Readers = tuple[Reader, Reader]  # the one in use and the one that it replaced, which are usually the same
Images = tuple[Codes, Codes]  # theirs
Mask = NDArray[np.bool_]

MOST_PIECE_VALUES = 40_000_000  # a piece whose lines hold more is labelled in parts


class _Held(NamedTuple, Generic[Tag]):
    tag: Tag
    readers: Readers
    images: Images
    to_mm: float
    rows: NDArray[np.int64]  # of each line; negative for one that shows no new belt
    waiting: Mask  # product that no piece labeller has seen yet


class _LabelledPiece(NamedTuple):
    mask: Mask
    first_row: int
    first_column: int
    codes: dict[int, Codes]  # by labeller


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
        workers: Workers | None = None,
    ):
        self._samples, self._bands = geometry.samples, bands
        self._tiles_shared, self._pieces_shared = Sharing(workers), Sharing(workers)
        longest_mm = min(longest_mm, MOST_PIECE_VALUES / geometry.samples / bands * geometry.mm_per_line)
        self._builder, self._first_look_mm = PieceBuilder([geometry], first_look_mm, longest_mm), first_look_mm
        self._held: deque[_Held[Tag]] = deque()
        self._recent = RecentRows(geometry.samples, bands)
        self._open_mm = math.inf

    def add(
        self, tag: Tag, tiles: NDArray[np.uint8], edges_mm: list[float], readers: Readers
    ) -> list[tuple[Tag, Runs]]:
        return [(own, runs_of(*images)) for own, images in self.add_for_images(tag, tiles, edges_mm, readers)]

    def flush(self) -> list[tuple[Tag, Runs]]:
        """Ends the pieces in view: before a gap, and after the last line."""
        return [(tag, runs_of(*images)) for tag, images in self.flush_images()]

    def add_for_images(
        self, tag: Tag, tiles: NDArray[np.uint8], edges_mm: list[float], readers: Readers
    ) -> list[tuple[Tag, Images]]:
        image = self._label_pixels(tiles, len(edges_mm) - 1, readers[0])
        images = image, image if readers[1] is readers[0] else self._label_pixels(tiles, len(image), readers[1])
        if not (readers[0].pieces or readers[1].pieces):
            return [*self.flush_images(), (tag, images)]

        edges, product = np.array(edges_mm), images[0] > 0
        runs = runs_of(*[product.view(np.uint8)] * 2)
        lines = lines_of(0, self._recent.next_row, edges, runs)
        rows = np.full(len(product), -1)
        rows[edges[1:] > edges[:-1]] = lines["row"]
        self._recent.add(lines, rows, Tiles.over(tiles, self._bands), self._open_mm)
        self._held.append(_Held(tag, readers, images, edges_mm[-1], rows, product))
        return list(self._look(lines, runs))

    def flush_images(self) -> list[tuple[Tag, Images]]:
        if self._open_mm == math.inf:
            return []
        to_mm = self._held[-1].to_mm if self._held else self._open_mm
        return list(self._look(lines_of(0, self._recent.next_row, np.array([to_mm, to_mm + 1]), NO_RUNS), NO_RUNS))

    def _label_pixels(self, tiles: NDArray[np.uint8], lines: int, reader: Reader) -> Codes:
        image = np.zeros((lines, self._samples), np.uint8)
        if len(tiles):
            self._tiles_shared.parts(len(tiles), lambda start, stop: reader.pixels.label(tiles[start:stop], image))
        return image

    def _look(self, lines: Records, runs: Runs) -> Iterator[tuple[Tag, Images]]:
        looks, patches, unjudged_mm, self._open_mm = self._builder.add(lines, runs)
        pieces = [patches[first:last] for first, last, *_ in looks.tolist()]
        parts = self._pieces_shared.parts(
            len(pieces), lambda start, stop: [*map(self._label_piece, pieces[start:stop])]
        )
        for look, labelled in zip(looks, chain(*parts), strict=True):
            # Some of a longer piece's strips may have gone, and results must not depend on which.
            self._write(labelled, with_holes=bool(look["seen_mm"] - look["front_mm"] < self._first_look_mm))
        while self._held and self._held[0].to_mm <= unjudged_mm:
            held = self._held.popleft()
            yield held.tag, held.images

    def _label_piece(self, patches: Records) -> _LabelledPiece:
        image, _, first_row, first_column = paint(patches, 0, 0, False)
        mask = image > 0
        lines = self._recent.lines(first_row, len(mask))
        labellers = {id(one.pieces): one.pieces for held in self._held for one in held.readers if one.pieces}
        codes = {key: one.label_piece(lines, mask, first_column) for key, one in labellers.items()}
        return _LabelledPiece(mask, first_row, first_column, codes)

    def _write(self, piece: _LabelledPiece, with_holes: bool) -> None:
        for held in self._held:
            rows, last = held.rows - piece.first_row, held.readers[0] is held.readers[1]
            for reader, image in zip(held.readers[last:], held.images[last:], strict=True):
                if reader.pieces:
                    codes = piece.codes[id(reader.pieces)]
                    _write(codes, piece.mask, rows, piece.first_column, with_holes, held.waiting, image)
            _strike_off(piece.mask, rows, piece.first_column, held.waiting)


@kernel
def _write(
    codes: Codes, mask: Mask, rows: NDArray[np.int64], first_column: int, with_holes: bool, waiting: Mask, image: Codes
) -> None:
    """What a pixel is by itself, unknown or glare, stands."""
    for line in range(len(rows)):
        if 0 <= rows[line] < len(mask):
            given, own = codes[rows[line]], mask[rows[line]]
            fresh, labels = waiting[line, first_column:], image[line, first_column:]
            for column in range(len(given)):
                before, after = labels[column], given[column]
                is_open = own[column] & fresh[column] & (before != GLARE) & (before != UNKNOWN)
                labels[column] = after if is_open | (with_holes & (before == BELT)) else before


@kernel
def _strike_off(mask: Mask, rows: NDArray[np.int64], first_column: int, waiting: Mask) -> None:
    for line in range(len(rows)):
        if 0 <= rows[line] < len(mask):
            own, fresh = mask[rows[line]], waiting[line, first_column:]
            for column in range(len(own)):
                fresh[column] = fresh[column] > own[column]


def warm_labelling(reader: Reader, bands: int) -> None:
    """Compiles the kernels that a reader needs, by labelling one small piece."""
    reader.pixels.warm()
    image = np.full((8, 8), PRODUCT, np.uint8)
    runs_of(image, image)
    if reader.pieces:
        buffer = Tiles.buffer(2, bands)
        tiles = Tiles.over(buffer, bands)
        tiles.values[:] = np.random.default_rng(0).random(tiles.values.shape)
        tiles.tags[:] = np.arange(2)[:, None] << LINE_SHIFT | np.arange(LANES) << COLUMN_SHIFT
        labelling: Labelling[None] = Labelling(Geometry(LANES, 1.0, 1.0), bands)
        labelling.add(None, buffer, [0.0, 1.0, 2.0, 3.0], (reader, reader))

"""Tiles of product pixels to a picture of label codes."""

import numpy as np
from numpy.typing import NDArray

from inline import labels
from inline.models.model import Model
from inline.models.scores import ranking
from inline.spectra.features import Pixels
from inline.spectra.preprocessing import Wavelengths
from inline.spectra.tiles import COLUMN_SHIFT, GLARE_BIT, LINE_SHIFT, MOST_SAMPLES, NO_PIXEL, Tiles
from inline.vectors import LANES, Floats, kernel, prefetch, splat, step, store, where

BATCH_BYTES = 4 * 2**20  # of a model's widest step, so that it stays in the cache
TAGS_AHEAD = 24  # tiles: with no model, nothing has read them yet

_NO_SCORES = np.empty((0, 0, LANES), np.float32)
_NONE_UNKNOWN = np.empty(0, np.uint16)


class Labeller:
    """Runs a model on one camera's tiles; with no model, all is PRODUCT. Any number of threads may share one.

    Without `unknown`, or without `glare`, such pixels get their nearest class instead.
    """

    def __init__(
        self, model: Model | None, wavelengths_nm: Wavelengths, bands: int, unknown: bool = True, glare: bool = True
    ) -> None:
        self.model, self.bands = model, bands
        self._glare_bit = GLARE_BIT if glare else 0
        if model is not None:
            self._plan = model.plan_for(wavelengths_nm, bands)
            self._classes = 0 if model.fruit else len(model.class_names)  # a fruit's come later, from the whole piece
            self._novelty = model.novelty if unknown else None
            widest = max(model.form.widest, 64) if self._classes else 2 * bands
            self._batch = max(1, BATCH_BYTES // Tiles.bytes_per_tile(widest))

    def label(self, tiles: NDArray[np.uint8], into: NDArray[np.uint8]) -> None:
        """Writes the codes of the tiles' pixels into lines × samples, and leaves the rest as it is."""
        rows = Tiles.over(tiles, self.bands).rows
        if self.model is None:
            _paint(rows, _NO_SCORES, 0, _NONE_UNKNOWN, self._glare_bit, into)
            return
        for start in range(0, len(rows), self._batch):
            pixels = Pixels(rows[start : start + self._batch], self._plan, outlined=self._novelty is not None)
            scores = self.model.form.scores(pixels) if self._classes else _NO_SCORES
            unknown = _NONE_UNKNOWN if self._novelty is None else self._novelty.unknown(pixels)
            _paint(pixels.tiles, scores, self._classes, unknown, self._glare_bit, into)

    def warm(self) -> None:
        """Compiles, or loads, every kernel that `label` will call."""
        tiles = Tiles.buffer(1, self.bands)
        Tiles.over(tiles, self.bands).tags[:] = NO_PIXEL
        self.label(tiles, np.zeros((1, 1), np.uint8))


@kernel
def _paint(
    tiles: Floats, scores: Floats, classes: int, unknown: NDArray[np.uint16], glare_bit: int, into: NDArray[np.uint8]
) -> None:
    """A tag that points outside the picture is passed over: a ring's slot can be overwritten while it is read."""
    tags, codes = tiles.view(np.int32), np.empty(LANES, np.uint8)
    for tile in range(len(tiles)):
        prefetch(tiles, (tile + TAGS_AHEAD, tiles.shape[1] - 1))
        code = ranking(scores, tile, classes)[0] + labels.FIRST_CLASS if classes else splat(labels.PRODUCT)
        code = where(unknown[tile] if len(unknown) else 0, labels.UNKNOWN, code)
        first, scattered = tags[tile, tiles.shape[1] - 1, 0] & ~GLARE_BIT, 0
        for lane in range(LANES):
            scattered |= tags[tile, tiles.shape[1] - 1, lane] ^ (first + (lane << COLUMN_SHIFT))
        line, column = _place(first)
        if not scattered and 0 <= line < into.shape[0] and column + LANES <= into.shape[1] and into.strides[1] == 1:
            store(into, (line, column), code)
            continue
        store(codes, (0,), code)
        for lane in range(LANES):
            tag = tags[tile, tiles.shape[1] - 1, lane]
            line, column = _place(tag)
            if 0 <= line < into.shape[0] and column < into.shape[1]:
                into[line, column] = labels.GLARE if tag & glare_bit else codes[lane]


@step
def _place(tag: int) -> tuple[int, int]:
    return tag >> LINE_SHIFT, tag >> COLUMN_SHIFT & (MOST_SAMPLES - 1)

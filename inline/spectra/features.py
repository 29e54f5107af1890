"""Tiles of reflectance to features, or straight on through a model's first layer, in one pass over memory."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from inline.spectra.layers import BLOCK, ZEROS, Layer, weighted_sums
from inline.vectors import (
    Block,
    Floats,
    Vector,
    add_mirrored,
    add_scaled,
    dot,
    empty_vectors,
    kernel,
    load,
    maximum,
    prefetch,
    routine,
    slide,
    splat,
    splat_each,
    sqrt,
    step,
    store,
    store_block,
)

MOST_BINS = 24
LEAST_SPREAD = 1e-6  # SNV makes a flat spectrum zero, not infinite
_NO_LAYER = np.empty((0, 0, BLOCK), np.float32)


class Plan(NamedTuple):
    """`Preprocessing`, worked out for one camera's bands. Its inputs are the bands that the filter runs over."""

    sources: NDArray[np.int64]  # inputs × the tile's bands that each is mixed from
    weights: Floats  # likewise; empty if the inputs are simply a range of the tile's bands
    taps: tuple[np.float32, ...]
    snv: bool
    keep_mean: bool
    features: int

    @classmethod
    def of(
        cls,
        sources: NDArray[np.int64],
        weights: NDArray[np.float64],
        taps: NDArray[np.float64],
        snv: bool,
        keep_mean: bool,
    ) -> Self:
        in_place = sources.shape[1] == 1 and (np.diff(sources[:, 0]) == 1).all()
        mixture = np.array(weights[:0] if in_place else weights, np.float32, order="C")
        features = len(sources) - len(taps) + 1
        return cls(np.array(sources, order="C"), mixture, tuple(taps.astype(np.float32)), snv, keep_mean, features)

    @property
    def bins(self) -> int:
        """The length of the outline."""
        return min(len(self.sources), MOST_BINS)


class Pixels:
    """Some tiles, as a model sees them. With no plan, their rows are features already."""

    __slots__ = ("_bins", "_features", "_outline", "plan", "tiles")

    def __init__(self, tiles: Floats, plan: Plan | None = None, outlined: bool = False) -> None:
        self.tiles, self.plan = tiles, plan
        self._bins = plan.bins if plan and outlined else 0
        self._features = None if plan else tiles
        self._outline: Floats | None = None

    def features(self) -> Floats:
        """Tiles × features × lanes."""
        if self._features is None:
            self._features = self._pass(_NO_LAYER)
        return self._features

    def through(self, layer: Layer) -> Floats:
        """The same as layer(features())."""
        direct = self._features is None and layer.diagonal is None
        return self._pass(layer.blocks) if direct else layer(self.features())

    def outline(self) -> Floats:
        """Tiles × bins × lanes: mean reflectance in a few wide bands. If `outlined`, the first pass gathers it too."""
        if self._outline is None:
            self.features()
        assert self._outline is not None
        return self._outline

    def _pass(self, blocks: Floats) -> Floats:
        assert self.plan is not None
        result, outline = _preprocess(self.tiles, *self.plan, blocks, self._bins)
        if self._bins:
            self._outline, self._bins = outline, 0
        return result


@routine
def _mix(tiles: Floats, tile: int, sources: NDArray[np.int64], weights: Floats, mixed: Floats) -> None:
    for row in range(len(weights)):
        total = splat(0.0)
        for part in range(weights.shape[1]):
            total += load(tiles, (tile, sources[row, part])) * weights[row, part]
        store(mixed, (0, row), total)


@step
def _outline(inputs: Floats, tile: int, first: int, edges: NDArray[np.int64], outline: Floats, place: int) -> None:
    for row in range(len(edges) - 1):
        total = splat(0.0)
        for band in range(edges[row], edges[row + 1]):
            total += load(inputs, (tile, first + band))
        store(outline, (place, row), total * (np.float32(1) / np.float32(edges[row + 1] - edges[row])))


@step
def _filter(
    inputs: Floats,
    tile: int,
    first: int,
    taps: tuple[np.float32, ...],
    filtered: Floats,
    blocks: Floats,
    coming: Floats,
) -> tuple[Vector, Vector, Vector, Block]:
    """Writes the filtered spectrum less its middle value, which keeps float32 sums exact enough for any spread.

    Returns that value; and of what was written, the mean, the variance and the first block's weighted sums. Doing all
    this in one loop gives the coming tile time to arrive from memory.
    """
    count, weights, window = filtered.shape[1], splat_each(taps), splat_each(taps)
    for tap in range(len(taps)):
        window = slide(window, load(inputs, (tile, first + count // 2 + tap)))
    middle, total, squares, sums = dot(weights, window), splat(0.0), splat(0.0), splat_each(ZEROS)
    prefetch(coming, (0, coming.shape[1] - 1))
    for tap in range(len(taps) - 1):
        prefetch(coming, (0, first + tap))
        window = slide(window, load(inputs, (tile, first + tap)))
    symmetric, start = taps[0] * taps[-1] > 0, 0.0 - middle  # all but the first derivative's
    for row in range(count):
        prefetch(coming, (0, first + row + len(taps) - 1))
        window = slide(window, load(inputs, (tile, first + row + len(taps) - 1)))
        value = add_mirrored(start, weights, window) if symmetric else start + dot(weights, window)
        total, squares = total + value, squares + value * value
        store(filtered, (0, row), value)
        if len(blocks):
            sums = add_scaled(sums, blocks, (0, row), value)
    mean = total * (1 / count)
    return middle, mean, squares * (1 / count) - mean * mean, sums


@routine
def _run(
    tiles: Floats,
    plan: Plan,
    blocks: Floats,
    edges: NDArray[np.int64],
    mixed: Floats,
    filtered: Floats,
    result: Floats,
    outline: Floats,
) -> None:
    """A feature is filtered × scale + shift, so a layer can take the filtered values and be put right afterwards."""
    count, mixing = plan.features, len(plan.weights) > 0
    inputs, first = (mixed, 0) if mixing else (tiles, plan.sources[0, 0])
    for tile in range(len(tiles)):
        if mixing:
            _mix(tiles, tile, plan.sources, plan.weights, mixed)
        source, coming = 0 if mixing else tile, tiles[tile + 1 :]
        shift, mean, variance, sums = _filter(inputs, source, first, plan.taps, filtered, blocks, coming)
        _outline(inputs, source, first, edges, outline, tile)
        scale = splat(1.0)
        if plan.snv:
            scale = 1.0 / sqrt(maximum(variance, LEAST_SPREAD**2))
            shift = (shift + mean if plan.keep_mean else splat(0.0)) - mean * scale
        for row in range(0 if len(blocks) else count):
            store(result, (tile, row), load(filtered, (0, row)) * scale + shift)
        for block in range(len(blocks)):
            if block:
                sums = weighted_sums(splat_each(ZEROS), filtered, 0, blocks, block, 0, count)
            store_block(result, (tile, block * BLOCK), sums)
            for row in range(BLOCK):
                offset = shift * blocks[block, count + 1, row] + blocks[block, count, row]
                store(result, (tile, block * BLOCK + row), load(result, (tile, block * BLOCK + row)) * scale + offset)


@kernel
def _preprocess(
    tiles: Floats,
    sources: NDArray[np.int64],
    weights: Floats,
    taps: tuple[np.float32, ...],
    snv: bool,
    keep_mean: bool,
    count: int,
    blocks: Floats,
    bins: int,
) -> tuple[Floats, Floats]:
    """The plan comes field by field, which numba takes in faster than a named tuple."""
    mixed, filtered = empty_vectors(1, len(weights)), empty_vectors(1, count)
    result = empty_vectors(len(tiles), len(blocks) * BLOCK if len(blocks) else count)
    outline, edges = empty_vectors(len(tiles), bins), np.empty(bins + 1, np.int64)
    for edge in range(bins + 1):
        edges[edge] = edge * len(sources) // max(bins, 1)
    _run(tiles, Plan(sources, weights, taps, snv, keep_mean, count), blocks, edges, mixed, filtered, result, outline)
    return result, outline

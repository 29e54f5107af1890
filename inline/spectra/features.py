"""Tiles of reflectance to features, or straight on through a model's first layer, in one pass over memory."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from inline.spectra.layers import BLOCK, SHORT_ZEROS, TOGETHER, Layer, multiply
from inline.vectors import (
    WIDE_REGISTERS,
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
            self._features = self._pass(_NO_LAYER, 0, SHORT_ZEROS)
        return self._features

    def through(self, layer: Layer) -> Floats:
        """The same as layer(features())."""
        direct = self._features is None and layer.diagonal is None
        return self._pass(layer.blocks, layer.weighted_blocks, layer.first_zeros) if direct else layer(self.features())

    def outline(self) -> Floats:
        """Tiles × bins × lanes: mean reflectance in a few wide bands. If `outlined`, the first pass gathers it too."""
        if self._outline is None:
            self.features()
        assert self._outline is not None
        return self._outline

    def _pass(self, blocks: Floats, weighted: int, zeros: tuple[float, ...]) -> Floats:
        assert self.plan is not None
        result, outline = _preprocess(self.tiles, *self.plan, blocks, weighted, zeros, self._bins)
        if self._bins:
            self._outline, self._bins = outline, 0
        return result


@routine
def _mixed(tile: Floats, plan: Plan, into: Floats) -> Floats:
    for row in range(len(into)):
        total = splat(0.0)
        for part in range(plan.weights.shape[1]):
            total += load(tile, (plan.sources[row, part],)) * plan.weights[row, part]
        store(into, (row,), total)
    return into


@step
def _outline(inputs: Floats, edges: NDArray[np.int64], into: Floats) -> None:
    for row in range(len(into)):
        total = splat(0.0)
        for band in range(edges[row], edges[row + 1]):
            total += load(inputs, (band,))
        store(into, (row,), total * (np.float32(1) / np.float32(edges[row + 1] - edges[row])))


@step
def _filter(
    inputs: Floats, taps: tuple[np.float32, ...], filtered: Floats, blocks: Floats, sums: Block, coming: Floats
) -> tuple[Vector, Vector, Vector, Block]:
    """Writes the filtered spectrum less its middle value, which keeps float32 sums exact enough for any spread.

    Returns that value; and of what was written, the mean, the variance and the first block's weighted sums. Doing all
    this in one loop gives the coming tile time to arrive from memory. Narrow registers hold neither the window nor the
    sums: there, the window is read afresh for each row, and the sums are left to the caller.
    """
    count, reach, weights, window = len(filtered), len(taps) - 1, splat_each(taps), splat_each(taps)
    for tap in range(len(taps)):
        window = slide(window, load(inputs, (count // 2 + tap,)))
    middle, total, squares = dot(weights, window), splat(0.0), splat(0.0)
    for tap in range(reach):
        prefetch(coming, (0, tap))
        window = slide(window, load(inputs, (tap,)))
    symmetric, start = taps[0] * taps[-1] > 0, 0.0 - middle  # all but the first derivative's
    for row in range(count):
        prefetch(coming, (0, row + reach))
        for tap in range(reach if WIDE_REGISTERS else 0, len(taps)):
            window = slide(window, load(inputs, (row + tap,)))
        value = add_mirrored(start, weights, window) if symmetric else start + dot(weights, window)
        total, squares = total + value, squares + value * value
        store(filtered, (row,), value)
        if WIDE_REGISTERS and len(blocks):
            sums = add_scaled(sums, blocks, (0, row), value)
    mean = total * (1 / count)
    return middle, mean, squares * (1 / count) - mean * mean, sums


@step
def _scale_and_shift(plan: Plan, middle: Vector, mean: Vector, variance: Vector) -> tuple[Vector, Vector]:
    """A feature is filtered × scale + shift, so a layer can take the filtered values and be put right afterwards."""
    if not plan.snv:
        return splat(1.0), middle
    scale = 1.0 / sqrt(maximum(variance, LEAST_SPREAD**2))
    return scale, (middle + mean if plan.keep_mean else splat(0.0)) - mean * scale


@routine
def _run(
    tiles: Floats,
    plan: Plan,
    blocks: Floats,
    weighted: int,
    zeros: tuple[float, ...],
    edges: NDArray[np.int64],
    scratch: tuple[Floats, Floats, Floats, Floats],
    result: Floats,
    outline: Floats,
) -> None:
    (mixed, filtered, sums, corrections), count, first = scratch, plan.features, plan.sources[0, 0]
    for start in range(0, len(tiles), TOGETHER):
        stop = min(start + TOGETHER, len(tiles))
        for tile in range(start, stop):
            own, coming = tile - start, tiles[tile + 1 :, first:]
            prefetch(tiles, (tile + 1, tiles.shape[1] - 1))
            inputs = _mixed(tiles[tile], plan, mixed[0]) if len(plan.weights) else tiles[tile, first:]
            middle, mean, variance, block = _filter(inputs, plan.taps, filtered[own], blocks, splat_each(zeros), coming)
            store_block(sums, (own, 0), block)
            store_block(corrections, (own, 0), _scale_and_shift(plan, middle, mean, variance))
            _outline(inputs, edges, outline[tile])
        multiply(filtered, blocks[:weighted], 1 if WIDE_REGISTERS else 0, 0.0, sums)
        for tile in range(start, stop):
            own = tile - start
            scale, shift = load(corrections, (own, 0)), load(corrections, (own, 1))
            for row in range(0 if len(blocks) else count):
                store(result, (tile, row), load(filtered, (own, row)) * scale + shift)
            for number in range(len(blocks)):
                for row in range(BLOCK):
                    offset = shift * blocks[number, count + 1, row] + blocks[number, count, row]
                    store(
                        result, (tile, number * BLOCK + row), load(sums, (own, number * BLOCK + row)) * scale + offset
                    )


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
    weighted: int,
    zeros: tuple[float, ...],
    bins: int,
) -> tuple[Floats, Floats]:
    """The plan comes field by field, which numba takes in faster than a named tuple."""
    filtered, sums = empty_vectors(TOGETHER, count), empty_vectors(TOGETHER, max(1, len(blocks)) * BLOCK)
    for row in range(count):
        store(filtered, (TOGETHER - 1, row), 0.0)
    for own in range(TOGETHER):
        for row in range(sums.shape[1]):
            store(sums, (own, row), 0.0)
    scratch = empty_vectors(1, len(weights)), filtered, sums, empty_vectors(TOGETHER, 2)
    result = empty_vectors(len(tiles), len(blocks) * BLOCK if len(blocks) else count)
    outline, edges = empty_vectors(len(tiles), bins), np.empty(bins + 1, np.int64)
    for edge in range(bins + 1):
        edges[edge] = edge * len(sources) // max(bins, 1)
    _run(
        tiles,
        Plan(sources, weights, taps, snv, keep_mean, count),
        blocks,
        weighted,
        zeros,
        edges,
        scratch,
        result,
        outline,
    )
    return result, outline

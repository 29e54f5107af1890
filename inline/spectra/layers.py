"""A matrix times the pixels of a tile: the step that nearly every model spends its time in."""

from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from inline.spectra.archive import require
from inline.vectors import (
    WIDE_REGISTERS,
    Block,
    Floats,
    add_scaled,
    aligned_zeros,
    empty_vectors,
    kernel,
    load,
    routine,
    splat,
    splat_each,
    step,
    store,
    store_block,
)

BLOCK = 8 if WIDE_REGISTERS else 6  # outputs whose sums fit in the registers together
ZEROS = (0.0,) * BLOCK
SHORT_ZEROS = ZEROS[:6]  # a shorter block does for a linear model of up to seven classes
TOGETHER = 2 if WIDE_REGISTERS else 1  # tiles that share each weight while it is in a register

Array = NDArray[Any]


class Layer(msgspec.Struct, frozen=True, eq=False, dict=True):
    """outputs = weights · inputs + bias"""

    weights: Array  # outputs × inputs
    bias: Array

    def __post_init__(self) -> None:
        require(self.weights.ndim == 2 and self.weights.size, "a layer's weights are not a matrix")
        require(self.bias.shape == self.weights.shape[:1], "a layer's weights and bias differ in size")

    @property
    def inputs(self) -> int:
        return int(self.weights.shape[1])

    @property
    def outputs(self) -> int:
        return int(self.weights.shape[0])

    @cached_property
    def blocks(self) -> Floats:
        """Blocks × (each input's weights, the bias, the sum of the weights) × outputs of the block."""
        return in_blocks(np.column_stack([self.weights, self.bias, self.weights.sum(axis=1, dtype=np.float64)]))

    @cached_property
    def weighted_blocks(self) -> int:
        """Those up to the last with any weight. A linear model's last class has none, and may be a block by itself."""
        return int(np.flatnonzero(self.weights.any(axis=1)).max(initial=0)) // BLOCK + 1

    @cached_property
    def first_zeros(self) -> tuple[float, ...]:
        """The sums that the first block needs."""
        return ZEROS if self.weights[len(SHORT_ZEROS) :].any() else SHORT_ZEROS

    @cached_property
    def diagonal(self) -> Floats | None:
        """(weights, bias) × outputs × 1, if the layer is a large one that only rescales each input."""
        scales = np.diagonal(self.weights)
        if self.inputs != self.outputs or self.inputs <= BLOCK or np.count_nonzero(self.weights - np.diag(scales)):
            return None
        return np.array([scales, self.bias], np.float32)[..., None]

    def __call__(self, inputs: Floats) -> Floats:
        """Tiles × inputs × lanes to tiles × outputs × lanes. Either may have spare rows after those."""
        if self.diagonal is None:
            return _apply(inputs, self.blocks)
        outputs: Floats = inputs[:, : self.outputs] * self.diagonal[0] + self.diagonal[1]
        return outputs


def in_blocks(matrix: Array, block: int = BLOCK) -> Floats:
    """Rows × columns as blocks × columns × the rows of a block, filled up with zeros."""
    padded = np.pad(matrix, ((0, -len(matrix) % block), (0, 0))).reshape(-1, block, matrix.shape[1])
    blocks: Floats = aligned_zeros((len(padded), matrix.shape[1], block))
    blocks[:] = padded.transpose(0, 2, 1)
    return blocks


@step
def weighted_sums(sums: Block, inputs: Floats, tile: int, blocks: Floats, block: int, first: int, stop: int) -> Block:
    """Adds to each of a block's sums its weights times the tile's inputs, from `first` up to `stop`."""
    for row in range(first, stop):
        sums = add_scaled(sums, blocks, (block, row), load(inputs, (tile, row)))
    return sums


@step
def layer_block(inputs: Floats, tile: int, blocks: Floats, block: int) -> Block:
    """One block of a layer's outputs."""
    count = blocks.shape[1] - 2
    bias = add_scaled(splat_each(ZEROS), blocks, (block, count), 1.0)
    return weighted_sums(bias, inputs, tile, blocks, block, 0, count)


@routine
def centred(inputs: Floats, first_tile: int, centre: Floats, into: Floats, squares: Floats) -> None:
    """Fills `into` with tiles less the centre, and `squares` with their squared lengths. The last tile repeats."""
    for own in range(len(into)):
        tile, total = min(first_tile + own, len(inputs) - 1), splat(0.0)
        for row in range(len(centre)):
            value = load(inputs, (tile, row)) - centre[row]
            store(into, (own, row), value)
            total += value * value
        store(squares, (own,), total)


@routine
def multiply(inputs: Floats, blocks: Floats, first_block: int, bias: float, outputs: Floats) -> None:
    """A layer's outputs for TOGETHER tiles, from one block on, with the bias counted once or not at all."""
    count = blocks.shape[1] - 2
    for block in range(first_block, len(blocks)):
        sums = others = add_scaled(splat_each(ZEROS), blocks, (block, count), bias)
        for row in range(count):
            sums = add_scaled(sums, blocks, (block, row), load(inputs, (0, row)))
            others = add_scaled(others, blocks, (block, row), load(inputs, (TOGETHER - 1, row)))
        store_block(outputs, (0, block * BLOCK), sums)
        if TOGETHER > 1:
            store_block(outputs, (1, block * BLOCK), others)


@kernel
def _apply(inputs: Floats, blocks: Floats) -> Floats:
    outputs = empty_vectors(len(inputs), len(blocks) * BLOCK)
    for tile in range(len(inputs)):
        for block in range(len(blocks)):
            store_block(outputs, (tile, block * BLOCK), layer_block(inputs, tile, blocks, block))
    return outputs

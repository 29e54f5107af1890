"""The class of each of a fruit's pixels. A network goes from planes to classes in one pass, within the cache."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.labels import BELT, FIRST_CLASS
from inline.models.forms import Form, Network
from inline.models.fruit.features import BATCH_TILES, Fruit, Sources, fill_the_rest, fine_feature
from inline.models.fruit.region import Places
from inline.models.scores import ACTIVATIONS, activate_rows, ranking, softmax_of
from inline.spectra.features import Pixels
from inline.spectra.layers import BLOCK, TOGETHER, ZEROS
from inline.vectors import (
    Floats,
    add_scaled,
    empty_vectors,
    kernel,
    load,
    prefetch,
    routine,
    splat_each,
    step,
    store,
    store_block,
    where,
)

PASS_VECTORS = 512  # of the tiles that go through each of a network's steps together, within the nearest cache

FEW = 5  # outputs that a shorter block does for, as for the paper's hidden units
FEW_ZEROS = ZEROS[:FEW]

# Each layer's blocks, its outputs, and how many of those are hidden units; and their activation.
_Steps = tuple[tuple[Floats, ...], tuple[int, ...], tuple[int, ...], int]


class PixelClasses(NamedTuple):
    codes: NDArray[np.uint8]  # laid out as the fruit's planes are
    shares: Floats  # rows × classes × columns; zero on sound skin


def pixel_classes(fruit: Fruit, form: Form, with_shares: bool = True) -> PixelClasses:
    places, (rows, _, columns) = fruit.tile_places(), fruit.planes.shape
    shares = np.zeros((rows * with_shares, form.shape[0], columns), np.float32)
    found = PixelClasses(np.zeros((rows, columns), np.uint8), shares)
    if isinstance(form, Network):
        fine, offsets, coarse, overall, ellipse = fruit.sources
        first, *later = (layer.blocks for layer in form.chain)
        layers, units = (_for_this_fruit(first, overall), *later), tuple(layer.outputs for layer in form.chain)
        network = layers, units, (*(layer.outputs for layer in form.layers[:-1]), 0), ACTIVATIONS.index(form.activation)
        sources = fine, offsets, coarse, overall[:0], ellipse
        _through_network(sources, places, network, form.widest, fruit.method.sound, *found)
        return found
    for start in range(0, len(places), BATCH_TILES):
        batch = places[start : start + BATCH_TILES]
        scores = form.scores(Pixels(fruit.tiles(batch)))
        _paint(scores, form.gives_shares, fruit.method.sound, fruit.planes, batch, found)
    return found


@kernel
def _for_this_fruit(blocks: Floats, overall: Floats) -> Floats:
    """A first layer without the whole fruit's features, which come just before the last one and join the bias."""
    kept = blocks.shape[1] - len(overall)
    own = np.empty((len(blocks), kept, BLOCK), np.float32)
    for block in range(len(blocks)):
        for unit in range(BLOCK):
            for row in range(kept):
                own[block, row, unit] = blocks[block, row if row < kept - 3 else row + len(overall), unit]
            for index in range(len(overall)):
                own[block, kept - 2, unit] += blocks[block, kept - 3 + index, unit] * overall[index]
    return own


@routine
def _paint_tiles(
    scores: Floats, are_shares: bool, sound: int, planes: Floats, places: Places, found: PixelClasses
) -> None:
    (codes, shares), classes = found, found.shares.shape[1]
    for tile in range(len(places)):
        row, column = places[tile, 0], places[tile, 1]
        on_fruit, best = load(planes, (row, planes.shape[1] - 1, column)) > 0.0, ranking(scores, tile, classes)[0]
        store(codes, (row, column), where(on_fruit, best + FIRST_CLASS, BELT))
        spotted = on_fruit & ~(best == sound)
        if len(shares) and spotted:
            if not are_shares:
                softmax_of(scores, tile, classes, scores)
            for kind in range(classes):
                store(shares, (row, kind, column), where(spotted, load(scores, (tile, kind)), 0.0))


@kernel
def _paint(scores: Floats, are_shares: bool, sound: int, planes: Floats, places: Places, found: PixelClasses) -> None:
    _paint_tiles(scores, are_shares, sound, planes, places, found)


@step
def _block_of_units(
    sources: Sources,
    places: Places,
    fine_features: int,
    inputs: Floats,
    blocks: Floats,
    block: int,
    zeros: tuple[float, ...],
    outputs: Floats,
) -> None:
    """For TOGETHER tiles at a time. The layer's first inputs, so many, are read straight from the planes."""
    count = blocks.shape[1] - 2
    for tile in range(0, len(places), TOGETHER):
        other = min(tile + TOGETHER, len(places)) - 1
        sums = others = add_scaled(splat_each(zeros), blocks, (block, count), 1.0)
        for row in range(fine_features):
            sums = add_scaled(sums, blocks, (block, row), fine_feature(sources, places, tile, row))
            others = add_scaled(others, blocks, (block, row), fine_feature(sources, places, other, row))
        for row in range(fine_features, count):
            sums = add_scaled(sums, blocks, (block, row), load(inputs, (tile, row - fine_features)))
            others = add_scaled(others, blocks, (block, row), load(inputs, (other, row - fine_features)))
        store_block(outputs, (tile, block * BLOCK), sums)
        if TOGETHER > 1:
            store_block(outputs, (other, block * BLOCK), others)


@routine
def _passes(
    sources: Sources, places: Places, network: _Steps, sound: int, found: PixelClasses, inputs: Floats, outputs: Floats
) -> None:
    (layers, units, hidden, activation), fine = network, sources[0]
    for start in range(0, len(places), len(inputs)):
        own = places[start : start + len(inputs)]
        fill_the_rest(sources, own, inputs, 0)
        for depth in range(len(layers)):
            blocks, direct = layers[depth], 0 if depth else len(sources[1])
            for block in range(len(blocks)):
                if units[depth] - block * BLOCK > FEW:
                    _block_of_units(sources, own, direct, inputs, blocks, block, ZEROS, outputs)
                else:
                    _block_of_units(sources, own, direct, inputs, blocks, block, FEW_ZEROS, outputs)
            for tile in range(0 if depth else len(own)):
                for plane in range(fine.shape[1]):
                    prefetch(fine, (own[tile, 0] + 3, plane, own[tile, 1]))
            activate_rows(outputs, hidden[depth], activation)
            inputs, outputs = outputs, inputs
        _paint_tiles(inputs, False, sound, fine, own, found)


@kernel
def _through_network(
    sources: Sources, places: Places, network: _Steps, widest: int, sound: int, codes: NDArray[np.uint8], shares: Floats
) -> None:
    tiles = max(PASS_VECTORS // widest // TOGETHER, 1) * TOGETHER
    scratch, found = empty_vectors(2 * tiles, widest + BLOCK), PixelClasses(codes, shares)
    scratch.ravel()[:] = 0
    _passes(sources, places, network, sound, found, scratch[:tiles], scratch[tiles:])

"""The class of each of a fruit's pixels. A network goes from planes to classes in one pass, within the cache."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.labels import BELT, FIRST_CLASS
from inline.models.forms import Form, Network
from inline.models.fruit.features import BATCH_TILES, Fruit, Sources, fill_tiles
from inline.models.fruit.region import Places
from inline.models.scores import ACTIVATIONS, activate_rows, ranking, softmax_of
from inline.spectra.features import Pixels
from inline.spectra.layers import BLOCK, TOGETHER, multiply
from inline.vectors import Floats, empty_vectors, kernel, load, routine, store, where

PASS_TILES = 4 * TOGETHER  # go through each of a network's steps together


class PixelClasses(NamedTuple):
    codes: NDArray[np.uint8]  # laid out as the fruit's planes are
    shares: Floats  # rows × classes × columns; zero on sound skin


def pixel_classes(fruit: Fruit, form: Form, with_shares: bool = True) -> PixelClasses:
    places, (rows, _, columns) = fruit.tile_places(), fruit.planes.shape
    shares = np.zeros((rows * with_shares, form.shape[0], columns), np.float32)
    found = PixelClasses(np.zeros((rows, columns), np.uint8), shares)
    if isinstance(form, Network):
        layers, units = tuple(layer.blocks for layer in form.chain), np.array([one.outputs for one in form.layers])
        activation = ACTIVATIONS.index(form.activation)
        _through_network(fruit.sources, places, layers, units, activation, form.widest, fruit.method.sound, found)
        return found
    for start in range(0, len(places), BATCH_TILES):
        batch = places[start : start + BATCH_TILES]
        scores = form.scores(Pixels(fruit.tiles(batch)))
        _paint(scores, form.gives_shares, fruit.method.sound, fruit.planes, batch, found)
    return found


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


@routine
def _passes(
    sources: Sources,
    places: Places,
    layers: tuple[Floats, ...],
    units: NDArray[np.int64],
    activation: int,
    sound: int,
    found: PixelClasses,
    inputs: Floats,
    outputs: Floats,
) -> None:
    for start in range(0, len(places), PASS_TILES):
        own = places[start : start + PASS_TILES]
        fill_tiles(sources, own, inputs)
        for depth in range(len(layers)):
            for tile in range(0, len(own), TOGETHER):
                multiply(inputs[tile:], layers[depth], 0, 1.0, outputs[tile:])
            activate_rows(outputs, units[depth] if depth + 1 < len(layers) else 0, activation)
            inputs, outputs = outputs, inputs
        _paint_tiles(inputs, False, sound, sources.fine, own, found)


@kernel
def _through_network(
    sources: Sources,
    places: Places,
    layers: tuple[Floats, ...],
    units: NDArray[np.int64],
    activation: int,
    widest: int,
    sound: int,
    found: PixelClasses,
) -> None:
    scratch = empty_vectors(2 * PASS_TILES, widest + BLOCK)
    scratch.ravel()[:] = 0
    _passes(sources, places, layers, units, activation, sound, found, scratch[:PASS_TILES], scratch[PASS_TILES:])

"""Kernels that compare every pixel with every stored spectrum: nearest neighbours and support vector machines.

Both find ‖x − p‖² as ‖x‖² − 2 x·p + ‖p‖², about a centre that keeps those terms small.
"""

import numpy as np
from numpy.typing import NDArray

from inline.spectra.layers import BLOCK, TOGETHER, ZEROS, multiply, weighted_sums
from inline.vectors import (
    Floats,
    Vector,
    empty_vectors,
    exp2,
    kernel,
    load,
    maximum,
    routine,
    splat,
    splat_each,
    sqrt,
    step,
    store,
    store_block,
    where,
)

KERNELS = ("gaussian", "exponential", "polynomial")


@step
def centred(features: Floats, tile: int, centre: Floats, into: Floats, place: int) -> Vector:
    """Writes a tile's features less the centre, and returns the square of their length."""
    squares = splat(0.0)
    for row in range(len(centre)):
        value = load(features, (tile, row)) - centre[row]
        store(into, (place, row), value)
        squares += value * value
    return squares


@routine
def _compare(
    features: Floats, start: int, centre: Floats, layer: Floats, pixels: Floats, squares: Floats, products: Floats
) -> None:
    """Runs TOGETHER tiles through a layer. Past the last tile, that one is repeated."""
    for own in range(TOGETHER):
        store(squares, (own,), centred(features, min(start + own, len(features) - 1), centre, pixels, own))
    multiply(pixels, layer, 0, 1.0, products)


@step
def _insert(nearest: Floats, distance: Vector, number: Vector) -> None:
    """Keeps each lane's nearest distances, and their classes, in rising order."""
    moving = 0
    for place in range(nearest.shape[1]):
        held, held_number = load(nearest, (0, place)), load(nearest, (1, place))
        moving |= distance < held
        store(nearest, (0, place), where(moving, distance, held))
        store(nearest, (1, place), where(moving, number, held_number))
        distance, number = where(moving, held, distance), where(moving, held_number, number)


@kernel
def neighbours_votes(
    features: Floats, centre: Floats, points: Floats, numbers: Floats, neighbours: int, classes: int
) -> Floats:
    """Each class's share of the nearest points. `points` is the layer that gives ‖p‖² − 2 x·p."""
    votes, nearest = empty_vectors(len(features), classes), empty_vectors(2, neighbours)
    pixels, squares = empty_vectors(TOGETHER, len(centre)), empty_vectors(TOGETHER, 1)
    distances = empty_vectors(TOGETHER, len(points) * BLOCK)
    for tile in range(len(features)):
        own = tile % TOGETHER
        if not own:
            _compare(features, tile, centre, points, pixels, squares, distances)
        for place in range(neighbours):
            store(nearest, (0, place), np.inf)
            store(nearest, (1, place), 0.0)
        for point in range(len(numbers)):
            if load(distances, (own, point)) < load(nearest, (0, neighbours - 1)):
                _insert(nearest, load(distances, (own, point)), splat(numbers[point]))
        for number in range(classes):
            count = splat(0.0)
            for place in range(neighbours):
                count += where(load(nearest, (1, place)) == number, 1.0, 0.0)
            store(votes, (tile, number), count / neighbours)
    return votes


@step
def _similarity(product: Vector, squares: Vector, kind: int, rate: float, degree: int) -> Vector:
    if kind == 0:
        return exp2((product + squares) * -rate)
    if kind == 1:
        return exp2(sqrt(maximum(product + squares, 0.0)) * -rate)
    power = product
    for _ in range(degree - 1):
        power *= product
    return power


@kernel
def pairwise_votes(
    features: Floats,
    centre: Floats,
    vectors: Floats,
    starts: NDArray[np.int64],
    coefficients: Floats,
    intercepts: Floats,
    kind: int,
    rate: float,
    degree: int,
) -> Floats:
    """Each class's share of the contests between pairs of classes.

    `kind` is a place in KERNELS. `vectors` is the layer that gives ‖v‖² − 2 x·v, or the polynomial's base. Class c owns
    the vectors from starts[c], and each has a coefficient against every other class.
    """
    classes = len(starts) - 1
    votes, sums = empty_vectors(len(features), classes), empty_vectors(classes, len(coefficients) * BLOCK)
    pixels, squares = empty_vectors(TOGETHER, len(centre)), empty_vectors(TOGETHER, 1)
    values = empty_vectors(TOGETHER, len(vectors) * BLOCK)
    for tile in range(len(features)):
        own = tile % TOGETHER
        if not own:
            _compare(features, tile, centre, vectors, pixels, squares, values)
        for vector in range(starts[classes]):
            store(
                values,
                (own, vector),
                _similarity(load(values, (own, vector)), load(squares, (own,)), kind, rate, degree),
            )
        for number in range(classes):
            store(votes, (tile, number), 0.0)
            for block in range(len(coefficients)):
                total = weighted_sums(
                    splat_each(ZEROS), values, own, coefficients, block, starts[number], starts[number + 1]
                )
                store_block(sums, (number, block * BLOCK), total)
        pair = 0
        for first in range(classes):
            for second in range(first + 1, classes):
                decision = load(sums, (first, second - 1)) + load(sums, (second, first)) + intercepts[pair]
                won = where(decision > 0.0, 1.0, 0.0)
                store(votes, (tile, first), load(votes, (tile, first)) + won)
                store(votes, (tile, second), load(votes, (tile, second)) + (1.0 - won))
                pair += 1
        for number in range(classes):
            store(votes, (tile, number), load(votes, (tile, number)) / pair)
    return votes

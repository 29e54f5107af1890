"""The kernel of support vector machines, which compares every pixel with every stored spectrum.

It finds ‖x − v‖² as ‖x‖² − 2 x·v + ‖v‖², about a centre that keeps those terms small.
"""

import numpy as np
from numpy.typing import NDArray

from inline.spectra.layers import BLOCK, TOGETHER, ZEROS, centred, multiply, weighted_sums
from inline.vectors import (
    Floats,
    Vector,
    empty_vectors,
    exp2,
    kernel,
    load,
    maximum,
    splat_each,
    sqrt,
    step,
    store,
    store_block,
    where,
)

KERNELS = ("gaussian", "exponential", "polynomial")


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
            centred(features, tile, centre, pixels, squares)
            multiply(pixels, vectors, 0, 1.0, values)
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

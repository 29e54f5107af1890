"""Kernels on class scores, which are tiles × rows × lanes with a row for each class, and maybe spare rows after."""

import math

import numpy as np
from numpy.typing import NDArray

from inline.vectors import (
    LANES,
    Floats,
    Vector,
    empty_vectors,
    exp2,
    first_lane,
    kernel,
    load,
    maximum,
    minimum,
    splat,
    step,
    store,
    where,
)

LOG2_E = math.log2(math.e)
ACTIVATIONS = ("identity", "relu", "logistic", "tanh")


@step
def ranking(scores: Floats, tile: int, classes: int) -> tuple[Vector, Vector, Vector]:
    """The best class (the first, in a tie), its score, and the next best score."""
    winner, best, second = splat(0.0), load(scores, (tile, 0)), splat(-np.inf)
    for row in range(1, classes):
        score = load(scores, (tile, row))
        winner, second = where(score > best, row, winner), maximum(minimum(score, best), second)
        best = maximum(score, best)
    return winner, best, second


@step
def cast_vote(votes: Floats, tile: int, winner: Vector) -> None:
    """One for the winner, and zero for each other class."""
    for row in range(votes.shape[1]):
        store(votes, (tile, row), where(winner == row, 1.0, 0.0))


@kernel
def votes_of(scores: Floats, classes: int) -> Floats:
    votes = empty_vectors(len(scores), classes)
    for tile in range(len(scores)):
        cast_vote(votes, tile, ranking(scores, tile, classes)[0])
    return votes


@step
def softmax_of(scores: Floats, tile: int, classes: int, shares: Floats) -> None:
    best, total = ranking(scores, tile, classes)[1], splat(0.0)
    for row in range(classes):
        share = exp2((load(scores, (tile, row)) - best) * LOG2_E)
        store(shares, (tile, row), share)
        total += share
    for row in range(classes):
        store(shares, (tile, row), load(shares, (tile, row)) / total)


@kernel
def softmax(scores: Floats, classes: int) -> Floats:
    shares = empty_vectors(len(scores), classes)
    for tile in range(len(scores)):
        softmax_of(scores, tile, classes, shares)
    return shares


@step
def activate_rows(units: Floats, count: int, activation: int) -> None:
    """In place, on the first `count` rows. `activation` is a place in ACTIVATIONS."""
    for tile in range(len(units)):
        for row in range(count):
            x = load(units, (tile, row))
            if activation == 1:
                x = maximum(x, 0.0)
            elif activation == 2:
                x = 1.0 / (1.0 + exp2(x * -LOG2_E))
            elif activation == 3:
                x = 2.0 / (1.0 + exp2(x * (-2 * LOG2_E))) - 1.0
            store(units, (tile, row), x)


@kernel
def activate(units: Floats, count: int, activation: int) -> None:
    activate_rows(units, count, activation)


@kernel
def gaussian_scores(whitened: Floats, rank: int, bias: Floats) -> Floats:
    """Each class's bias, less half the sum of the squares of its `rank` rows."""
    scores = empty_vectors(len(whitened), len(bias))
    for tile in range(len(whitened)):
        for number in range(len(bias)):
            squares = splat(0.0)
            for row in range(number * rank, (number + 1) * rank):
                squares += load(whitened, (tile, row)) * load(whitened, (tile, row))
            store(scores, (tile, number), bias[number] - squares * 0.5)
    return scores


@kernel
def doubtful(scores: Floats, classes: int, margin: float, tiles: Floats) -> tuple[NDArray[np.int64], Floats]:
    """The pixels whose best class leads by less than the margin: their places, and their rows packed into new tiles."""
    places, count = np.empty(len(scores) * LANES, np.int64), 0
    for tile in range(len(scores)):
        _, best, second = ranking(scores, tile, classes)
        close = best - second < margin
        while close:
            places[count] = tile * LANES + first_lane(close)
            count, close = count + 1, close & (close - 1)
    packed = empty_vectors((count + LANES - 1) // LANES, tiles.shape[1])
    for pixel in range(len(packed) * LANES):  # spare lanes repeat the last, since a blank one is slow to compare
        place = places[min(pixel, count - 1)]
        source, lane = np.uintp(place // LANES), np.uintp(place % LANES)
        for row in range(tiles.shape[1]):
            packed[pixel // LANES, row, pixel % LANES] = tiles[source, row, lane]
    return places[:count], packed


@kernel
def put_back(packed: Floats, places: NDArray[np.int64], classes: int, scores: Floats) -> None:
    for pixel in range(len(places)):
        for row in range(classes):
            scores[places[pixel] // LANES, row, places[pixel] % LANES] = packed[pixel // LANES, row, pixel % LANES]


@kernel
def look_up(features: Floats, table: NDArray[np.uint8], top: float, classes: int) -> Floats:
    """Votes from a cube of classes, whose last level along each edge stands for the value `top`."""
    levels, flat = len(table), table.reshape(-1)
    votes, found = empty_vectors(len(features), classes), empty_vectors(1, len(features))
    for tile in range(len(features)):
        cell = splat(0.0)
        for row in range(3):
            level = minimum(maximum(load(features, (tile, row)) * ((levels - 1) / top), 0.0), levels - 1)
            cell = cell * levels + (level + 2.0**23 - 2.0**23)  # float32 rounds the sum to a whole number
        store(found, (0, tile), cell)
    cells = found.reshape(-1)
    for pixel in range(len(cells)):
        cells[pixel] = flat[np.uint32(cells[pixel])]
    for tile in range(len(features)):
        cast_vote(votes, tile, load(found, (0, tile)))
    return votes

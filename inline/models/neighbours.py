"""The nearest stored spectra, exactly, without measuring the distance to most of them.

Along a few main axes of the points, and from the lengths of what those leave over, the distance has a lower bound.
Only a point whose bound is within the distance to the k best guesses can be among the k nearest.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from inline.spectra.layers import BLOCK, TOGETHER, Array, Layer, centred, multiply
from inline.vectors import (
    ALL_LANES,
    LANES,
    Floats,
    Vector,
    aligned_zeros,
    empty_vectors,
    first_lane,
    kernel,
    lane_sum,
    load,
    maximum,
    minimum,
    prefetch,
    routine,
    splat,
    sqrt,
    step,
    store,
    where,
)

SLACK = 1e-5  # of squared lengths: more than float32's rounding can add to a bound
SAMPLED_POINTS = 64
GROUPS_PER_GUESS = 10
MEASURING_COST = 60  # of one distance besides its arithmetic, in multiplications of a vector
_NO_AXES = np.empty((0, 0, BLOCK), np.float32)


class Search(NamedTuple):
    centre: Floats
    axes: Floats  # a layer's blocks; with none, the bounds are the distances
    bounds: Floats  # likewise: from the projection and the length left over, to a bound less ‖x‖²
    points: Floats  # from the centre, and filled up to whole vectors

    @classmethod
    def of(cls, points: Array, neighbours: int) -> Self:
        centre = points.mean(axis=0).astype(np.float32)
        points = points.astype(np.float64) - centre
        padded = aligned_zeros((len(points), -(-len(centre) // LANES) * LANES))
        padded[:, : len(centre)], squares = points, np.square(points).sum(axis=1)
        if not len(axes := _cheapest_axes(points, neighbours)):
            return cls(centre, _NO_AXES, Layer(-2 * points, squares).blocks, padded)
        bounds = Layer(-2 * _projected(points, axes), squares * (1 - SLACK))
        return cls(centre, Layer(axes, np.zeros(len(axes))).blocks, bounds.blocks, padded)


def _projected(points: Array, axes: Array) -> Array:
    """With the length of what is left over as a last column."""
    projection = points @ axes.T
    left = np.square(points).sum(axis=1) * (1 + SLACK) - np.square(projection).sum(axis=1)
    return np.column_stack([projection, np.sqrt(np.maximum(left, 0))])


def _cheapest_axes(points: Array, neighbours: int) -> Array:
    """As many main axes as make the least work when some of the points look for their own neighbours."""
    count, features = points.shape
    if count <= 2 * SAMPLED_POINTS + neighbours or features <= 2 * BLOCK:
        return points[:0]
    sampled = np.arange(count) % (count // SAMPLED_POINTS) == 0
    asking, others = points[sampled], points[~sampled]
    axes, squares = np.linalg.eigh(others.T @ others)[1].T[::-1], np.square(others).sum(axis=1)
    if len(others) <= neighbours:
        return points[:0]
    reach = np.partition(squares - 2 * asking @ others.T, neighbours, axis=1)[:, [neighbours]]
    costs, used = {0: float(count * features)}, BLOCK
    while used < features:
        bounds = squares - 2 * _projected(asking, axes[:used]) @ _projected(others, axes[:used]).T
        measured = np.count_nonzero(bounds <= reach) / len(asking) + neighbours
        costs[used] = (count + features) * (used + 4) + measured * (2 * features + LANES * MEASURING_COST)
        used += BLOCK * (1 + used // (8 * BLOCK))
    return axes[: min(costs, key=costs.__getitem__)]


@step
def _insert(nearest: Floats, distance: Vector, point: Vector) -> None:
    """Keeps each lane's nearest distances, and their points, in rising order."""
    moving = 0
    for place in range(nearest.shape[1]):
        held, held_point = load(nearest, (0, place)), load(nearest, (1, place))
        moving |= distance < held
        store(nearest, (0, place), where(moving, distance, held))
        store(nearest, (1, place), where(moving, point, held_point))
        distance, point = where(moving, held, distance), where(moving, held_point, point)


@step
def _forget(nearest: Floats) -> None:
    for place in range(nearest.shape[1]):
        store(nearest, (0, place), np.inf)
        store(nearest, (1, place), 0.0)


@routine
def _bound(pixels: Floats, squares: Floats, axes: Floats, layer: Floats, projection: Floats, bounds: Floats) -> None:
    """For TOGETHER tiles."""
    used = len(axes) * BLOCK
    multiply(pixels, axes, 0, 0.0, projection)
    for own in range(TOGETHER):
        left = load(squares, (own,)) * (1 + SLACK)
        for row in range(used):
            left -= load(projection, (own, row)) * load(projection, (own, row))
        store(projection, (own, used), sqrt(maximum(left, 0.0)))
    multiply(projection if used else pixels, layer, 0, 1.0, bounds)


@step
def _distance(by_pixel: Floats, lane: int, points: Floats, point: int) -> Any:
    squares = splat(0.0)
    for start in range(0, points.shape[1], LANES):
        difference = load(by_pixel, (lane, start)) - load(points, (point, start))
        squares += difference * difference
    return lane_sum(squares)


@routine
def _measure_guesses(pixels: Floats, points: Floats, guesses: Floats, by_pixel: Floats, nearest: Floats) -> None:
    """Also lays the pixels out in `by_pixel`, whose last row is spare."""
    for lane in range(LANES):
        for row in range(len(pixels)):
            by_pixel[lane, row] = pixels[row, lane]
    _forget(nearest)
    for place in range(guesses.shape[1]):
        for lane in range(LANES):
            by_pixel[LANES, lane] = _distance(by_pixel, lane, points, int(guesses[1, place, lane]))
        _insert(nearest, load(by_pixel, (LANES,)), load(guesses, (1, place)))


@routine
def _measure(
    own: Vector, bounds: Floats, points: Floats, by_pixel: Floats, left: NDArray[Any], nearest: Floats
) -> None:
    """Replaces the best guesses by the nearest points. `own` is ‖x‖².

    Listing, measuring and ranking are loops of their own, so that no branch waits for a distance.
    """
    reach, count = load(nearest, (0, nearest.shape[1] - 1)) - own * (1 - SLACK), 0
    for point in range(len(points)):
        lanes = load(bounds, (point,)) <= reach
        left[np.uintp(count)] = point << LANES | lanes
        count += lanes != 0
    for entry in range(count):  # each distance takes the place of its bound
        point, lanes = left[entry] >> LANES, left[entry] & ALL_LANES
        for start in range(0, points.shape[1], LANES):
            prefetch(points, (left[min(entry + 2, count - 1)] >> LANES, start))
        store(bounds, (point,), np.inf)
        while lanes:
            lane, lanes = first_lane(lanes), lanes & (lanes - 1)
            bounds[np.uintp(point), np.uintp(lane)] = _distance(by_pixel, lane, points, point)
    _forget(nearest)
    for entry in range(count):
        _insert(nearest, load(bounds, (left[entry] >> LANES,)), splat(left[entry] >> LANES))


@routine
def _lowest(bounds: Floats, count: int, groups: int, nearest: Floats) -> None:
    """The lowest bounds, of which each group of points gives at most one. Fewer groups take fewer branches."""
    _forget(nearest)
    for group in range(groups):
        lowest, its_point = load(bounds, (group,)), splat(group)
        for point in range(group + groups, count, groups):
            bound = load(bounds, (point,))
            lowest, its_point = minimum(bound, lowest), where(bound < lowest, point, its_point)
        if lowest < load(nearest, (0, nearest.shape[1] - 1)):
            _insert(nearest, lowest, its_point)


@kernel
def neighbours_votes(
    features: Floats,
    centre: Floats,
    axes: Floats,
    layer: Floats,
    points: Floats,
    numbers: NDArray[np.uint8],
    neighbours: int,
    classes: int,
) -> Floats:
    """Each class's share of the nearest points, whose classes are `numbers`. The four arrays before are a `Search`."""
    votes, nearest = empty_vectors(len(features), classes), empty_vectors(2, neighbours)
    pixels, squares = empty_vectors(TOGETHER, len(centre)), empty_vectors(TOGETHER, 1)
    projection, bounds = empty_vectors(TOGETHER, len(axes) * BLOCK + 1), empty_vectors(TOGETHER, len(layer) * BLOCK)
    by_pixel = empty_vectors(LANES + 1, points.shape[1] // LANES).reshape(LANES + 1, points.shape[1])
    guesses = empty_vectors(2, neighbours)
    left = np.empty(len(points), np.int64)  # points that are not ruled out, each with the lanes that it may be near
    for lane in range(LANES):
        store(by_pixel, (lane, points.shape[1] - LANES), 0.0)
    for tile in range(len(features)):
        own = tile % TOGETHER
        if not own:
            centred(features, tile, centre, pixels, squares)
            _bound(pixels, squares, axes, layer, projection, bounds)
        if not len(axes):
            _lowest(bounds[own], len(points), len(points), nearest)
        else:
            _lowest(bounds[own], len(points), min(len(points), GROUPS_PER_GUESS * neighbours), guesses)
            _measure_guesses(pixels[own], points, guesses, by_pixel, nearest)
            _measure(load(squares, (own,)), bounds[own], points, by_pixel, left, nearest)
        for number in range(classes):
            store(votes, (tile, number), 0.0)
        for place in range(neighbours):
            for lane in range(LANES):
                votes[tile, numbers[int(nearest[1, place, lane])], lane] += 1 / neighbours
    return votes

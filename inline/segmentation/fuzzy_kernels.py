"""The arithmetic of a round of fuzzy c-means, on tiles of sixteen pixels. `Partition` prepares the arguments."""

import numpy as np
from numpy.typing import NDArray

from inline.segmentation.pixels import Doubles
from inline.vectors import (
    LANES,
    Floats,
    Vector,
    empty_vectors,
    exp2,
    kernel,
    load,
    maximum,
    minimum,
    splat,
    step,
    store,
)

TILES_A_SUM = 128  # float32 sums are moved to float64 this often


@kernel
def fill_tiles(spectra: Floats, origin: Floats, tiles: Floats) -> float:
    """Lays the pixels across the lanes, about `origin` and with a mean variance of 1. Returns the unit for that."""
    pixels, bands = spectra.shape
    squares = 0.0
    for pixel in range(pixels):
        for band in range(bands):
            squares += np.float64(spectra[pixel, band] - origin[band]) ** 2
    unit = np.sqrt(squares / spectra.size) if squares else 1.0
    for pixel in range(pixels):
        for band in range(bands):
            tiles[pixel // LANES, band, pixel % LANES] = (spectra[pixel, band] - origin[band]) / unit
    return unit


@kernel
def greatest(memberships: Floats) -> NDArray[np.int32]:
    best, winners = memberships[0].copy(), np.zeros(memberships.shape[1], np.int32)
    for cluster in range(1, len(memberships)):
        for pixel in range(len(best)):
            winners[pixel] = cluster if memberships[cluster, pixel] > best[pixel] else winners[pixel]
            best[pixel] = max(best[pixel], memberships[cluster, pixel])
    return winners


@step
def _offset(tiles: Floats, tile: int, centres: Floats, cluster: int, band: int) -> Vector:
    return load(tiles, (tile, band)) - centres[np.uintp(cluster), np.uintp(band)]


@step
def _squared_distance(tiles: Floats, tile: int, centres: Floats, whiteners: Floats, cluster: int) -> Vector:
    distance = splat(1e-20)  # a pixel may lie on a centre
    if len(whiteners):
        for axis in range(centres.shape[1]):
            along = splat(0)
            for band in range(axis + 1):
                weight = whiteners[np.uintp(cluster), np.uintp(axis), np.uintp(band)]
                along += _offset(tiles, tile, centres, cluster, band) * weight
            distance += along * along
    else:
        for band in range(centres.shape[1]):
            offset = _offset(tiles, tile, centres, cluster, band)
            distance += offset * offset
    return distance


@step
def _closeness(
    tiles: Floats, tile: int, centres: Floats, whiteners: Floats, log_priors: Floats, into: Floats
) -> Vector:
    """Stores what each cluster's membership is in proportion to, and returns the sum of that."""
    total, likeliest = splat(0), splat(-np.inf)
    for cluster in range(len(centres)):
        distance = _squared_distance(tiles, tile, centres, whiteners, cluster)
        closeness = log_priors[cluster] - 0.5 * distance if len(log_priors) else 1 / distance
        store(into, (cluster,), closeness)
        total, likeliest = total + closeness, maximum(likeliest, closeness)
    if len(log_priors):
        total = splat(0)
        for cluster in range(len(centres)):
            closeness = exp2(maximum((load(into, (cluster,)) - likeliest) * np.log2(np.e), -40))
            store(into, (cluster,), closeness)
            total += closeness
    return total


@step
def _add(sums: Floats, place: tuple[int, ...], vector: Vector) -> None:
    store(sums, place, load(sums, place) + vector)


@step
def _zero_vectors(groups: int, rows: int) -> Floats:
    vectors = empty_vectors(groups, rows)
    vectors.fill(0)
    return vectors


@kernel
def one_round(
    tiles: Floats,
    centres: Floats,
    whiteners: Floats,
    log_priors: Floats,
    conditions: Floats,
    guide: Floats,
    alpha: float,
    memberships: Floats,
    sums: Doubles,
) -> float:
    """Updates the memberships. Adds each cluster's weighted pixels to its row of `sums`, which ends with its weight."""
    clusters, bands = centres.shape
    closeness = empty_vectors(1, clusters)[0]
    lane_sums = _zero_vectors(clusters, bands + 1)
    change = splat(0)
    for first in range(0, len(tiles), TILES_A_SUM):
        for tile in range(first, min(first + TILES_A_SUM, len(tiles))):
            pixel = tile * LANES
            share = 1 / _closeness(tiles, tile, centres, whiteners, log_priors, closeness)
            pull = splat(0)
            if len(guide):  # equation 3.7; where the guide adds up to more than 1, it is scaled down
                guided = splat(0)
                for cluster in range(clusters):
                    guided += load(guide, (cluster, pixel))
                share *= (1 + alpha * (1 - minimum(guided, 1))) / (1 + alpha)
                pull = alpha / (1 + alpha) / maximum(guided, 1)
            for cluster in range(clusters):
                membership = load(closeness, (cluster,)) * share
                if len(guide):
                    membership += pull * load(guide, (cluster, pixel))
                moved = membership - load(memberships, (cluster, pixel))
                change = maximum(change, moved * moved)
                store(memberships, (cluster, pixel), membership)
                weight = _weight(membership, load(conditions, (pixel,)))
                _add(lane_sums, (cluster, bands), weight)
                for band in range(bands):
                    _add(lane_sums, (cluster, band), weight * load(tiles, (tile, band)))
        _empty_into(lane_sums, sums, 1.0)
    store(closeness, (0,), change)
    return float(np.sqrt(closeness[0].max()))


@kernel
def covariances_of(tiles: Floats, centres: Floats, memberships: Floats, conditions: Floats) -> Doubles:
    """The lower half of each cluster's fuzzy covariance."""
    clusters, bands = centres.shape
    covariances = np.zeros((clusters, bands, bands))
    lane_sums = _zero_vectors(bands, bands)
    for cluster in range(clusters):
        total = 1e-20
        for pixel in range(len(conditions)):
            total += np.float64(memberships[cluster, pixel] * conditions[pixel]) ** 2
        for first in range(0, len(tiles), TILES_A_SUM):
            for tile in range(first, min(first + TILES_A_SUM, len(tiles))):
                weight = _weight(load(memberships, (cluster, tile * LANES)), load(conditions, (tile * LANES,)))
                for row in range(bands):
                    weighted = weight * _offset(tiles, tile, centres, cluster, row)
                    for band in range(row + 1):
                        _add(lane_sums, (row, band), weighted * _offset(tiles, tile, centres, cluster, band))
            _empty_into(lane_sums, covariances[cluster], 1 / total)
    return covariances


@step
def _weight(membership: Vector, condition: Vector) -> Vector:
    conditioned = maximum(membership, 1e-9) * condition  # its square is never denormal, which would be slow
    return conditioned * conditioned


@step
def _empty_into(lane_sums: Floats, sums: Doubles, scale: float) -> None:
    for row in range(sums.shape[0]):
        for column in range(sums.shape[1]):
            for lane in range(LANES):
                sums[row, column] += lane_sums[row, column, lane] * scale
            store(lane_sums, (row, column), 0)

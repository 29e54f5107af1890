"""The core of every fuzzy method: one round finds each pixel's memberships, and moves the centres."""

from collections.abc import Callable
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from inline.segmentation.pixels import Doubles
from inline.vectors import (
    LANES,
    Floats,
    Vector,
    aligned_zeros,
    exp2,
    kernel,
    load,
    maximum,
    minimum,
    splat,
    step,
    store,
)

TOLERANCE = 1e-4  # a partition has settled when no membership changes by more
MOST_ROUNDS = 300
RIDGE = 1e-6  # of the pixels' mean variance; keeps a covariance invertible
TILES_A_SUM = 128  # float32 sums are moved to float64 this often


class Metric(StrEnum):
    EUCLIDEAN = "euclidean"
    MAHALANOBIS = "mahalanobis"  # each cluster has a shape of its own, and all have one volume (Gustafson and Kessel)
    LIKELIHOOD = "likelihood"  # each has its own shape, volume and share of the pixels (Gath and Geva)


class Partition:
    """Fuzzy c-means with m = 2, over pixels × bands.

    Between rounds a method may change `conditions`, which scale the memberships that move the centres, and `guide`,
    which draws the memberships towards itself with the strength `alpha`.
    """

    def __init__(self, spectra: Floats, centres: NDArray[np.floating]) -> None:
        self.pixels, bands = spectra.shape
        self._origin = spectra[:: self.pixels // 1000 + 1].mean(axis=0, dtype=np.float64).astype(np.float32)
        self._tiles = aligned_zeros((-(-self.pixels // LANES), bands, LANES))
        self._unit = _fill_tiles(spectra, self._origin, self._tiles)
        self._centres = (np.asarray(centres, np.float64) - self._origin) / self._unit
        self._memberships = aligned_zeros((len(centres), len(self._tiles) * LANES))
        self._conditions: Floats = aligned_zeros((len(self._tiles) * LANES,))
        self._guide = np.zeros((0, 0), np.float32)
        self._whiteners = np.zeros((0, 0, 0), np.float32)
        self._log_priors = np.zeros(0, np.float32)
        self._anchors = np.zeros((len(centres), bands + 1))
        self.conditions[:] = 1
        self.metric = Metric.EUCLIDEAN
        self.alpha = 0.0
        self.rounds = 0

    @property
    def centres(self) -> Doubles:
        return np.asarray(self._centres * self._unit + self._origin)

    @property
    def memberships(self) -> Floats:
        """Clusters × pixels, before any condition."""
        return self._memberships[:, : self.pixels]

    @property
    def conditions(self) -> Floats:
        return self._conditions[: self.pixels]

    @property
    def guide(self) -> Floats:
        if not self._guide.size:
            self._guide = aligned_zeros(self._memberships.shape)
        return self._guide[:, : self.pixels]

    def winners(self) -> NDArray[np.int32]:
        """Each pixel's cluster of greatest membership."""
        return _greatest(self._memberships)[: self.pixels]

    def anchor(self, cluster: int, spectra: Floats, weight: float) -> None:
        """Ties a cluster to some spectra, which then pull on its centre as `weight` full members each."""
        self._anchors[cluster, :-1] = weight * ((spectra - self._origin) / self._unit).sum(axis=0, dtype=np.float64)
        self._anchors[cluster, -1] = weight * len(spectra)

    def round(self) -> float:
        """Returns the greatest change of any membership."""
        sums = self._anchors.copy()
        centres = self._centres.astype(np.float32)
        change = _round(
            self._tiles,
            centres,
            self._whiteners,
            self._log_priors,
            self._conditions,
            self._guide,
            float(self.alpha),
            self._memberships,
            sums,
        )
        weights = sums[:, -1]
        np.divide(sums[:, :-1], weights[:, None], out=self._centres, where=weights[:, None] > 1e-20)
        if self.metric != Metric.EUCLIDEAN:
            self._reshape()
        self.rounds += 1
        return change

    def settle(self, steer: Callable[[], None] | None = None, tolerance: float = TOLERANCE) -> None:
        """Repeats rounds until the memberships stop changing. `steer` is called before each."""
        for done in range(MOST_ROUNDS):
            if steer:
                steer()
            if self.round() < tolerance and done:  # steering reaches the memberships a round later
                break

    def carried_to(self, spectra: Floats) -> "Partition":
        """The same clusters over other spectra, before their first round."""
        other = Partition(spectra, self.centres)
        other.metric, other._log_priors = self.metric, self._log_priors
        other._whiteners = self._whiteners * np.float32(other._unit / self._unit)
        return other

    def classify(self, spectra: Floats) -> NDArray[np.int32]:
        other = self.carried_to(spectra)
        other.round()
        return other.winners()

    def misfit(self) -> float:
        """What FCM minimises: the sum of squared distances, weighted by squared memberships."""
        offsets = (
            self._tiles.transpose(1, 0, 2).reshape(self._tiles.shape[1], -1)[:, : self.pixels]
            - self._centres[..., None]
        )
        distances = np.square(self._whiteners @ offsets if len(self._whiteners) else offsets).sum(axis=1)
        return float((self.memberships**2 * distances).sum())

    def _reshape(self) -> None:
        """Fits each cluster's distance to its fuzzy covariance."""
        bands = self._centres.shape[1]
        covariances = _covariances(self._tiles, self._centres.astype(np.float32), self._memberships, self._conditions)
        traces = np.trace(covariances, axis1=1, axis2=2)[:, None, None]
        roots = np.linalg.cholesky(covariances + RIDGE * (1 + traces) * np.eye(bands))
        log_volumes = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        whiteners = np.linalg.inv(roots)
        if self.metric == Metric.MAHALANOBIS:
            whiteners *= np.exp(log_volumes / bands)[:, None, None]
        else:
            shares = np.maximum(self.memberships.mean(axis=1, dtype=np.float64), 1e-20)
            self._log_priors = (np.log(shares) - log_volumes).astype(np.float32)
        self._whiteners = np.ascontiguousarray(whiteners, np.float32)


@kernel
def _fill_tiles(spectra: Floats, origin: Floats, tiles: Floats) -> float:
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
def _greatest(memberships: Floats) -> NDArray[np.int32]:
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
def _aligned(size: int) -> Floats:
    memory = np.zeros(size + LANES, np.float32)
    start = -(np.intp(memory.ctypes.data) // memory.itemsize) % LANES
    return memory[start:][:size]


@kernel
def _round(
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
    closeness = _aligned(clusters * LANES).reshape(clusters, LANES)
    lane_sums = _aligned(sums.size * LANES).reshape(clusters, bands + 1, LANES)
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
def _covariances(tiles: Floats, centres: Floats, memberships: Floats, conditions: Floats) -> Doubles:
    """The lower half of each cluster's fuzzy covariance."""
    clusters, bands = centres.shape
    covariances = np.zeros((clusters, bands, bands))
    lane_sums = _aligned(bands * bands * LANES).reshape(bands, bands, LANES)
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

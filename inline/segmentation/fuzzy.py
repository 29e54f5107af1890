"""The core of every fuzzy method: one round finds each pixel's memberships, and moves the centres."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.lanes import LANES, Floats, aligned_zeros
from inline.segmentation.fuzzy_kernels import covariances_of, fill_tiles, greatest, one_round
from inline.segmentation.pixels import Doubles

TOLERANCE = 1e-4  # a partition has settled when no membership changes by more
MOST_ROUNDS = 300
RIDGE = 1e-6  # of the pixels' mean variance; keeps a covariance invertible


class Metric(StrEnum):
    EUCLIDEAN = "euclidean"
    MAHALANOBIS = "mahalanobis"  # each cluster has a shape of its own, and all have one volume (Gustafson and Kessel)
    LIKELIHOOD = "likelihood"  # each has its own shape, volume and share of the pixels (Gath and Geva)


class Clusters(NamedTuple):
    """In the spectra's own units."""

    centres: Doubles
    whiteners: Doubles
    log_priors: Floats


class Partition:
    """Fuzzy c-means with m = 2, over pixels × bands.

    Between rounds a method may change `conditions`, which scale the memberships that move the centres, and `guide`,
    which draws the memberships towards itself with the strength `alpha`.
    """

    def __init__(self, spectra: Floats, centres: NDArray[np.floating]) -> None:
        self.pixels, bands = spectra.shape
        self._origin = spectra[:: self.pixels // 1000 + 1].mean(axis=0, dtype=np.float64).astype(np.float32)
        self._tiles = aligned_zeros((-(-self.pixels // LANES), bands, LANES))
        self._unit = fill_tiles(spectra, self._origin, self._tiles)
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
        self.is_fixed = False  # the clusters then stay as they are, and only memberships change

    @property
    def centres(self) -> Doubles:
        return np.asarray(self._centres * self._unit + self._origin)

    @property
    def clusters(self) -> Clusters:
        return Clusters(self.centres, self._whiteners.astype(np.float64) / self._unit, self._log_priors)

    @clusters.setter
    def clusters(self, clusters: Clusters) -> None:
        self._centres = (clusters.centres - self._origin) / self._unit
        self._whiteners, self._log_priors = (clusters.whiteners * self._unit).astype(np.float32), clusters.log_priors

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
        return greatest(self._memberships)[: self.pixels]

    def anchor(self, cluster: int, spectra: Floats, weight: float) -> None:
        """Ties a cluster to some spectra, which then pull on its centre as `weight` full members each."""
        self._anchors[cluster, :-1] = weight * ((spectra - self._origin) / self._unit).sum(axis=0, dtype=np.float64)
        self._anchors[cluster, -1] = weight * len(spectra)

    def round(self) -> float:
        """Returns the greatest change of any membership."""
        sums = self._anchors.copy()
        centres = self._centres.astype(np.float32)
        change = one_round(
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
        if not self.is_fixed:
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
        other.metric, other.clusters = self.metric, self.clusters
        return other

    def applied_to(self, spectra: Floats) -> "Partition":
        """The memberships of other spectra in these clusters."""
        other = self.carried_to(spectra)
        other.is_fixed = True
        other.round()
        return other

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
        covariances = covariances_of(self._tiles, self._centres.astype(np.float32), self._memberships, self._conditions)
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

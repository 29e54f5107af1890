"""Each class's mean and covariance, which is all that the discriminants need of any number of pixels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.training.folds import Indices
from inline.vectors import Floats

Reals = NDArray[np.float64]

CHUNK_ROWS = 4096


class Moments(NamedTuple):
    sizes: Indices
    means: Reals  # classes × features
    covariances: Reals  # classes × features × features

    @property
    def pooled(self) -> Reals:
        return np.asarray(np.average(self.covariances, axis=0, weights=self.sizes))

    @property
    def log_priors(self) -> Reals:
        return np.asarray(np.log(self.sizes / self.sizes.sum()))


def moments_of(features: Floats, classes: Indices) -> Moments:
    sizes, width = np.bincount(classes), features.shape[1]
    means, covariances = np.zeros((len(sizes), width)), np.zeros((len(sizes), width, width))
    for kind, size in enumerate(sizes):
        rows = np.flatnonzero(classes == kind)
        origin = features[rows[0]].astype(np.float64)
        for start in range(0, size, CHUNK_ROWS):
            chunk = features[rows[start : start + CHUNK_ROWS]] - origin
            means[kind] += chunk.sum(axis=0) / size
            covariances[kind] += chunk.T @ chunk / size
        covariances[kind] -= np.outer(means[kind], means[kind])
        means[kind] += origin
    return Moments(sizes, means, covariances)

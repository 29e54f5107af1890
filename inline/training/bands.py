"""The few bands that tell the classes apart best."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, logsumexp

from inline.training.folds import Indices
from inline.training.moments import Moments, Reals, moments_of

MOST_PAIRS = 120
RIDGE = 1e-6


def choose_bands(spectra: NDArray[np.float32], classes: Indices, count: int) -> Indices:
    """Adds the band that most lowers the error between pairs of classes, then looks for a better one in each place.

    A pair's error is Φ(−d / 2), for the Mahalanobis distance d between its means.
    """
    gaps, covariances = _pairs(moments_of(spectra, classes))
    chosen: list[int] = []
    for _ in range(count):
        chosen.append(_best_addition(gaps, covariances, chosen))
    for _ in range(count):
        chosen = chosen[1:]
        chosen.append(_best_addition(gaps, covariances, chosen))
    return np.sort(chosen)


def _pairs(moments: Moments) -> tuple[Reals, Reals]:
    """The difference of means and the covariance of the pairs that lie closest."""
    sizes, means, covariances = moments
    bands = means.shape[1]
    pooled = moments.pooled + RIDGE * ((moments.pooled.trace() + means.var(axis=0).sum()) / bands or 1) * np.eye(bands)
    trust = (sizes / (sizes + bands))[:, None, None]  # a class with few pixels borrows the pooled covariance
    own = trust * covariances + (1 - trust) * pooled
    whitened = np.linalg.solve(np.linalg.cholesky(pooled), means.T).T
    pairs = sorted(combinations(range(len(means)), 2), key=lambda pair: whitened[list(pair)].var(axis=0).sum())
    pairs = pairs[:MOST_PAIRS]
    return np.array([means[a] - means[b] for a, b in pairs]), np.array([(own[a] + own[b]) / 2 for a, b in pairs])


def _best_addition(gaps: Reals, covariances: Reals, chosen: list[int]) -> int:
    """A band adds to d² the part of its gap that the chosen bands do not explain, over the variance they leave."""
    across = covariances[:, chosen]
    solved = np.linalg.solve(across[:, :, chosen], np.concatenate([gaps[:, chosen, None], across], axis=2))
    so_far = np.einsum("pc,pc->p", gaps[:, chosen], solved[:, :, 0])
    gap_left = gaps - np.einsum("pcb,pc->pb", across, solved[:, :, 0])
    variance_left = np.einsum("pbb->pb", covariances) - np.einsum("pcb,pcb->pb", across, solved[:, :, 1:])
    distances = np.sqrt(np.abs(so_far[:, None] + gap_left**2 / np.maximum(variance_left, 1e-30)))
    errors = logsumexp(log_ndtr(-distances / 2), axis=0)
    errors[chosen] = np.inf
    return int(np.argmin(errors))

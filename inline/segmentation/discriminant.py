"""The linear discriminant that FEMOS labels a whole picture with, for spectra scaled to a mean variance of 1."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from inline.segmentation.pixels import Classes, Doubles
from inline.vectors import Floats, kernel

RIDGE = 1e-6


@dataclass(frozen=True)
class Discriminant:
    weights: Floats  # bands × classes
    biases: Floats

    @classmethod
    def of(cls, centres: Floats, covariance: Doubles, priors: Doubles | float = 1.0) -> Self:
        weights = np.linalg.solve(invertible(covariance), centres.T)
        biases = np.log(priors) - 0.5 * (centres * weights.T).sum(axis=1)
        return cls(np.ascontiguousarray(weights, np.float32), biases.astype(np.float32))

    def classify(self, spectra: Floats) -> Classes:
        return _best(spectra @ self.weights, self.biases)

    def without_empty(self, classes: Classes) -> tuple[Self, Classes]:
        """Drops the classes that it gave to no pixel, and numbers the rest again."""
        used = np.bincount(classes, minlength=len(self.biases)) > 0
        return type(self)(self.weights[:, used], self.biases[used]), (used.cumsum() - 1).astype(np.int32)[classes]


def invertible(covariance: Doubles) -> Doubles:
    ridged: Doubles = covariance + RIDGE * (1 + np.trace(covariance)) * np.eye(len(covariance))
    return ridged


def squared_lengths(offsets: Floats, covariance: Doubles | None = None) -> Floats:
    """Euclidean, or Mahalanobis with a covariance."""
    if covariance is not None:
        offsets = offsets @ np.linalg.inv(np.linalg.cholesky(invertible(covariance))).T.astype(np.float32)
    lengths: Floats = np.einsum("ij,ij->i", offsets, offsets)
    return lengths


def class_centres(spectra: Floats, classes: Classes) -> tuple[Floats, Doubles, Classes]:
    """The mean and size of each class that has a member, and the classes numbered again without the others."""
    sums, sizes = class_sums(spectra, classes, int(classes.max()) + 1)
    used = sizes > 0
    numbers = (used.cumsum(dtype=np.int32) - 1).astype(np.int32)
    return (sums[used] / sizes[used, None]).astype(np.float32), sizes[used], classes if used.all() else numbers[classes]


def scatter(offsets: Floats) -> Doubles:
    """The mean outer product of offsets from a centre: their covariance about it."""
    return (offsets.T @ offsets).astype(np.float64) / max(len(offsets), 1)


@kernel
def class_sums(spectra: Floats, classes: Classes, count: int) -> tuple[Doubles, Doubles]:
    """Each class's summed spectrum and its size. A negative class is left out."""
    sums, sizes = np.zeros((count, spectra.shape[1])), np.zeros(count)
    for pixel in range(len(spectra)):
        if classes[pixel] >= 0:
            row, spectrum = sums[classes[pixel]], spectra[pixel]
            sizes[classes[pixel]] += 1
            for band in range(len(row)):
                row[band] += spectrum[band]
    return sums, sizes


@kernel
def squared_distances(spectra: Floats, classes: Classes, centres: Floats) -> Floats:
    """From each spectrum to its class's centre."""
    distances = np.empty(len(spectra), np.float32)
    for pixel in range(len(spectra)):
        spectrum, centre, total = spectra[pixel], centres[classes[pixel]], np.float32(0)
        for band in range(len(centre)):
            total += (spectrum[band] - centre[band]) ** 2
        distances[pixel] = total
    return distances


@kernel
def _best(scores: Floats, biases: Floats) -> Classes:
    classes = np.zeros(len(scores), np.int32)
    for pixel in range(len(scores)):
        best, leader = scores[pixel, 0] + biases[0], 0
        for other in range(1, len(biases)):
            score = scores[pixel, other] + biases[other]
            best, leader = max(score, best), other if score > best else leader
        classes[pixel] = leader
    return classes

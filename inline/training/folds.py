"""Which pixels are held out together. Neighbouring pixels are near copies, so a random split flatters a model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]

LARGEST_GROUP_SHARE = 0.9  # with more of a class than this in one group, too little is left to learn it from


@dataclass(frozen=True)
class Folds:
    of_pixel: Indices  # the fold that holds each pixel out; -1 for the pixel of a class that has only one
    units: tuple[str | None, ...]  # what each class is held out by

    def splits(self) -> list[tuple[Indices, Indices]]:
        """The rows to fit on, and the rows to test on."""
        used = np.unique(self.of_pixel[self.of_pixel >= 0])
        return [(np.flatnonzero(self.of_pixel != fold), np.flatnonzero(self.of_pixel == fold)) for fold in used]


def make_folds(classes: Indices, groups: Mapping[str, Indices], count: int, seed: int) -> Folds:
    """`groups` gives each pixel's capture, piece and so on, coarsest first.

    A class is held out by the coarsest unit that it is spread over: one that is all in one capture, by piece.
    """
    rng = np.random.default_rng(seed)
    of_pixel = np.full(len(classes), -1)
    units: list[str | None] = [None] * (classes.max() + 1)
    for unit, group in groups.items():
        waiting = [kind for kind, chosen in enumerate(units) if chosen is None and kind in classes]
        spread = [kind for kind in waiting if _is_spread(group[classes == kind])]
        if spread:
            rows = np.isin(classes, spread)
            of_pixel[rows] = _deal(classes[rows], group[rows], count, rng)
            units = [unit if kind in spread else chosen for kind, chosen in enumerate(units)]
    return Folds(of_pixel, tuple(units))


def _is_spread(groups: Indices) -> bool:
    return bool(np.unique(groups, return_counts=True)[1].max() <= LARGEST_GROUP_SHARE * len(groups))


def _deal(classes: Indices, groups: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Gives each group, the weightiest first, to the fold that has least of its classes."""
    _, groups = np.unique(groups, return_inverse=True)
    _, classes = np.unique(classes, return_inverse=True)
    shares = np.zeros((groups.max() + 1, classes.max() + 1))
    np.add.at(shares, (groups, classes), 1)
    shares /= shares.sum(axis=0)
    held, fold_of_group = np.zeros((count, shares.shape[1])), np.zeros(len(shares), np.intp)
    for group in np.argsort(-shares.max(axis=1) * rng.uniform(0.5, 1, len(shares))):
        fold_of_group[group] = fold = np.argmin(held @ (shares[group] + 1e-6))
        held[fold] += shares[group]
    return fold_of_group[groups]

"""Labelled rows of numbers: all that fitting and validation know of captures."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.training.folds import Folds, Indices, make_folds
from inline.vectors import Floats


@dataclass(frozen=True, eq=False)
class Lesson:
    features: Floats  # pixels × features
    classes: Indices
    groups: Mapping[str, Indices]  # each pixel's capture, piece and so on, coarsest first
    reserved: NDArray[np.bool_] | None = None  # pieces kept to test acceleration on, whose mistakes nothing learns from
    fitted: dict[Any, Any] = field(default_factory=dict, init=False)  # so that nothing is fitted to it twice

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.classes)

    def take(self, rows: Indices) -> "Lesson":
        groups = {unit: of[rows] for unit, of in self.groups.items()}
        reserved = None if self.reserved is None else self.reserved[rows]
        return Lesson(self.features[rows], self.classes[rows], groups, reserved)

    def seen_as(self, features: Floats) -> "Lesson":
        return replace(self, features=features)

    def at_most(self, per_class: int | Indices | None, seed: int) -> "Lesson":
        if per_class is None or (self.sizes <= per_class).all():
            return self
        return self.take(sample_rows(self.classes, per_class, seed))

    def rows(self, per_class: int | Indices | None, seed: int) -> Indices:
        return sample_rows(self.classes, len(self.classes) if per_class is None else per_class, seed)

    def folds(self, count: int, seed: int) -> Folds:
        return make_folds(self.classes, self.groups, count, seed)


def sample_rows(classes: Indices, per_class: int | Indices, seed: int) -> Indices:
    """At most so many rows of each class, at random, in their own order."""
    rng, sizes = np.random.default_rng(seed), np.bincount(classes)
    by_class = np.split(np.argsort(classes, kind="stable"), np.cumsum(sizes)[:-1])
    counts = np.minimum(sizes, per_class)
    chosen = [rng.choice(rows, count, replace=False) for rows, count in zip(by_class, counts, strict=True)]
    return np.sort(np.concatenate(chosen))


def in_proportion(sizes: Indices, total: int, least: int) -> Indices:
    """Sizes that add up to about `total`, and keep the classes' shares unless that leaves one under `least`."""
    wanted: Indices = np.ceil(sizes * (total / sizes.sum())).astype(np.intp)
    return np.minimum(sizes, np.maximum(wanted, least))

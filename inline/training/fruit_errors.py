"""Unay and Gosselin's three errors of a segmentation, for each fruit, and their means over many."""

from collections.abc import Sequence

import msgspec
import numpy as np

from inline.models.fruit.region import Mask

HEALTHY = "healthy"


class Errors(msgspec.Struct, frozen=True):
    e1: float  # of the defect's size, as a share of the fruit
    e2: float  # the share of pixels that are wrong
    e3: float  # the mean of the two classes' error rates, or the one's if the other is absent
    fruit: int = 1

    @classmethod
    def of(cls, true: Mask, found: Mask) -> "Errors":
        """From which of one fruit's pixels are defect."""
        wrong = true != found
        rates = [wrong[side].mean() for side in (true, ~true) if side.any()]
        return cls(float(abs(found.mean() - true.mean())), float(wrong.mean()), float(np.mean(rates)))

    @classmethod
    def mean(cls, each: Sequence["Errors"]) -> "Errors":
        e1, e2, e3 = np.mean([(one.e1, one.e2, one.e3) for one in each], axis=0).tolist()
        return cls(e1, e2, e3, len(each))


class Result(msgspec.Struct, frozen=True):
    method: str
    sees: str  # a classifier's features, or a threshold's band
    supervised: bool
    errors: Errors
    by_defect: dict[str, Errors]  # a fruit counts under its largest defect, or as healthy

    @classmethod
    def of(cls, method: str, sees: str, supervised: bool, each: Sequence[tuple[str, Errors]]) -> "Result":
        kinds = sorted({kind for kind, _ in each}, key=lambda kind: (kind == HEALTHY, kind))
        by_defect = {kind: Errors.mean([errors for own, errors in each if own == kind]) for kind in kinds}
        return cls(method, sees, supervised, Errors.mean([errors for _, errors in each]), by_defect)

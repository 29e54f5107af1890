"""What validation found. A model file keeps it as JSON."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from inline.training.folds import Indices


class ClassScore(msgspec.Struct, frozen=True):
    name: str
    number: int
    pixels: int
    held_out_by: str | None
    alpha: float | None  # the share of its pixels that were missed
    beta: float | None  # the share of other pixels that were taken for it


class Validation(msgspec.Struct, frozen=True):
    held_out_by: str  # in words
    folds: int
    accuracy: float
    balanced_accuracy: float  # the mean of the classes' recalls
    classes: list[ClassScore]
    confusion: list[list[int]]  # a row for each true class, a column for each label given


class Speed(msgspec.Struct, frozen=True):
    """Raw counts to labels on one core, with every pixel product and the test for `unknown` on."""

    lines_per_s: float
    samples: int
    bands: int

    def __str__(self) -> str:
        return f"{self.lines_per_s:,.0f} lines/s of {self.samples} × {self.bands}, on one core, with the belt full"


class Trade(msgspec.Struct, frozen=True):
    """One way to run the model, against the exact one on held-out pixels."""

    method: str
    lines_per_s: float
    agreement: float
    recall_lost: float  # in the class that loses most
    worst_class: str
    faithful: bool


class Acceleration(msgspec.Struct, frozen=True):
    asked_lines_per_s: float
    samples: int
    chosen: Trade
    tried: list[Trade]
    held_out_pixels: int

    @property
    def keeps_up(self) -> bool:
        return self.chosen.lines_per_s >= self.asked_lines_per_s


class Scores(msgspec.Struct, frozen=True):
    classifier: str
    parameters: dict[str, Any]
    validation: Validation | None
    acceleration: Acceleration | None = None
    remarks: list[str] = []

    def stored(self) -> dict[str, Any]:
        plain: dict[str, Any] = msgspec.to_builtins(self)
        return plain

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Scores | None":
        """None for a model that training did not make."""
        try:
            return msgspec.convert(stored, cls)
        except msgspec.ValidationError:
            return None


def confusion_of(truth: Indices, given: Indices, classes: int) -> NDArray[np.int64]:
    return np.bincount(truth * classes + given, minlength=classes**2).reshape(classes, classes)


def merit(confusion: NDArray[Any]) -> float:
    """What choices are ranked by. Accuracy alone ignores a rare defect, and recall alone is noisy."""
    return (_accuracy(confusion) + _balanced_accuracy(confusion)) / 2


def _accuracy(confusion: NDArray[Any]) -> float:
    return float(confusion.trace() / confusion.sum())


def _balanced_accuracy(confusion: NDArray[Any]) -> float:
    totals = confusion.sum(axis=1)
    return float(np.mean(confusion.diagonal()[totals > 0] / totals[totals > 0]))


def summarise(
    confusion: NDArray[np.int64], names: Sequence[str], numbers: Sequence[int], units: Sequence[str | None], folds: int
) -> Validation:
    classes = []
    for index, (name, number, unit) in enumerate(zip(names, numbers, units, strict=True)):
        own, right = int(confusion[index].sum()), int(confusion[index, index])
        others, taken = int(confusion.sum()) - own, int(confusion[:, index].sum()) - right
        alpha, beta = 1 - right / own if own else None, taken / others if others else None
        classes.append(ClassScore(name, number, own, unit, alpha, beta))
    return Validation(
        _in_words(names, units), folds, _accuracy(confusion), _balanced_accuracy(confusion), classes, confusion.tolist()
    )


def _in_words(names: Sequence[str], units: Sequence[str | None]) -> str:
    """Such as "capture; rot by piece"."""
    usual, *others = sorted(dict.fromkeys(filter(None, units)), key=lambda unit: -units.count(unit))
    exceptions = (", ".join(name for name, own in zip(names, units, strict=True) if own == unit) for unit in others)
    return "; ".join([usual, *(f"{listed} by {unit}" for listed, unit in zip(exceptions, others, strict=True))])

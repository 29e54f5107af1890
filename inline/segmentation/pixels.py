"""What every method takes, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.vectors import Floats

Mask = NDArray[np.bool_]
Classes = NDArray[np.integer]
Doubles = NDArray[np.float64]
REJECTED = -1
USUAL_CLASSES = 4


@dataclass(frozen=True)
class Pixels:
    """A picture's product pixels. Several pictures lie one under another, with belt between them."""

    mask: Mask  # lines × samples
    spectra: Floats  # a row for each pixel of the mask, in reading order
    taught: Classes | None = None  # for each, a label number that a user gave it, or 0

    def __len__(self) -> int:
        return len(self.spectra)

    def picture(self, values: NDArray[Any]) -> NDArray[Any]:
        """Puts a value for each pixel back in its place, on a belt of zeros."""
        if len(self) == self.mask.size:
            return values.reshape(self.mask.shape + values.shape[1:])
        picture = np.zeros(self.mask.shape + values.shape[1:], values.dtype)
        picture[self.mask] = values
        return picture


@dataclass(frozen=True)
class Classifier:
    """What a method has learnt, for the rest of a capture that is too large to hold."""

    classify: Callable[[Pixels], Classes]
    count: int  # of the classes
    margin_lines: int = 0  # that it must see before and after a pixel


@dataclass(frozen=True)
class Found:
    classes: Classes  # for each pixel, from 0, or REJECTED
    classifier: Classifier | None = None
    names: dict[int, str] | None = None  # where the classes mean something: their label numbers and names, in order
    facts: dict[str, Any] = field(default_factory=dict)  # what the method chose, or saw on the way
    some_names: dict[int, str] = field(default_factory=dict)  # by class, where only a few mean something


def distinct_spectra(spectra: Floats, count: int, random: np.random.Generator) -> Floats:
    """`count` different rows, drawn at random, or all the different rows if there are fewer."""
    drawn: list[Floats] = []
    for pool in (spectra[random.integers(len(spectra), size=8 * count)], spectra):
        if len(drawn) < count:
            fresh = np.ones(len(pool), np.bool_)
            for spectrum in drawn:
                fresh &= (pool != spectrum).any(axis=1)
            while len(drawn) < count and fresh.any():
                drawn.append(pool[fresh.argmax()])
                fresh &= (pool != drawn[-1]).any(axis=1)
    return np.array(drawn)


def stratified_sample(members: NDArray[np.intp], size: int, random: np.random.Generator) -> NDArray[np.intp]:
    """Cuts pixel numbers, in reading order, into `size` equal stretches, and draws one from each."""
    if len(members) <= size:
        return members
    bounds = np.arange(size + 1) * len(members) // size
    return members[random.integers(bounds[:-1], bounds[1:])]

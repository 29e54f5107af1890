"""How one camera's pixels get their labels: each by itself, or with its piece in view."""

from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from inline.grading.recipe import SplitMerge
from inline.labels import BELT, FIRST_CLASS
from inline.models.fruit.labeller import FruitLabeller
from inline.models.labeller import Labeller
from inline.models.model import Model
from inline.spectra.colour import colour_weights
from inline.spectra.preprocessing import Wavelengths

Codes = NDArray[np.uint8]


class PieceLabeller(Protocol):
    """For the window and piece scopes. A window never reaches past its piece, so both are given the whole piece."""

    def label_piece(self, lines: NDArray[np.float32], mask: NDArray[np.bool_], first_column: int) -> Codes:
        """Takes the lines × bands × samples that the piece lies in, which hold anything outside its mask.

        Gives codes for the mask's box: BELT outside the mask, except in holes that it fills.
        """


class Reader(NamedTuple):
    class_names: tuple[str, ...]
    pixels: Labeller  # with a piece labeller, it marks only product, glare and unknown
    pieces: PieceLabeller | None = None


class SplitMergeLabeller:
    CLASS_NAMES = ("sound", "defect")

    def __init__(self, settings: SplitMerge, wavelengths_nm: Wavelengths, bands: int):
        self._settings, self._to_colour = settings, colour_weights(bands, wavelengths_nm)

    def label_piece(self, lines: NDArray[np.float32], mask: NDArray[np.bool_], first_column: int) -> Codes:
        from inline.segmentation.split_merge import find_defects

        reflectance = lines[:, :, first_column : first_column + mask.shape[1]] * mask[:, None]
        colour = reflectance.swapaxes(1, 2) @ self._to_colour
        defects = find_defects(colour, mask, self._settings.min_size, self._settings.threshold)
        return np.where(mask, defects.astype(np.uint8) + np.uint8(FIRST_CLASS), np.uint8(BELT))


def reader_of(
    source: Model | SplitMerge | Path | None,
    wavelengths_nm: Wavelengths,
    bands: int,
    unknown: bool = True,
    glare: bool = True,
) -> Reader:
    """Refuses a model that was made for other wavelengths and cannot be resampled."""
    if isinstance(source, SplitMerge):
        pieces = SplitMergeLabeller(source, wavelengths_nm, bands)
        return Reader(pieces.CLASS_NAMES, Labeller(None, wavelengths_nm, bands), pieces)
    model = Model.load(source) if isinstance(source, Path) else source
    fruit = FruitLabeller(model, wavelengths_nm, bands) if model and model.fruit else None
    return Reader(model.class_names if model else (), Labeller(model, wavelengths_nm, bands, unknown, glare), fruit)

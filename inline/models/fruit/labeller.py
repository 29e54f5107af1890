"""A whole fruit's reflectance to its label codes."""

import numpy as np
from numpy.typing import NDArray

from inline.labels import FIRST_CLASS, PRODUCT
from inline.models.forms import Form, scores_of
from inline.models.fruit.edges import settle_edges
from inline.models.fruit.features import Fruit, mixture_of
from inline.models.fruit.method import SpotJudge
from inline.models.fruit.pixels import pixel_classes
from inline.models.fruit.planes import MARGIN
from inline.models.fruit.region import Mask
from inline.models.fruit.spots import spots_in
from inline.models.model import Model
from inline.spectra.preprocessing import Wavelengths
from inline.vectors import Floats, kernel

Codes = NDArray[np.uint8]


class FruitLabeller:
    """Any number of threads may share one."""

    def __init__(self, model: Model, wavelengths_nm: Wavelengths, bands: int):
        assert model.fruit
        self._method, self._form = model.fruit, model.form
        self._mixture = mixture_of(model.plan_for(wavelengths_nm, bands), bands)

    def label_piece(self, lines: Floats, mask: Mask, first_column: int) -> Codes:
        """Holes get classes too, and an eroded rim is PRODUCT."""
        fruit = Fruit(self._method, self._mixture, lines, mask, first_column)
        return fruit_codes(fruit, self._form, self._method.judge)


def fruit_codes(fruit: Fruit, form: Form, judge: SpotJudge | None) -> Codes:
    pixels, side = pixel_classes(fruit, form, with_shares=bool(judge)), fruit.method.downsample
    if judge and len((spots := spots_in(fruit, pixels)).features):
        kinds = np.array(judge.classes)[scores_of(judge.form, spots.features).argmax(axis=1)]
        pixels.codes.ravel()[spots.places] = np.repeat(kinds + FIRST_CLASS, np.diff(spots.starts))
    if fruit.method.settles_edges:
        settle_edges(fruit.planes, pixels.codes, FIRST_CLASS + fruit.method.sound)
    inner = pixels.codes[1:, MARGIN:]
    return _within(
        np.ascontiguousarray(inner if side == 1 else inner.repeat(side, 1)), side, fruit.region, fruit.judged
    )


@kernel
def _within(codes: Codes, rows_alike: int, region: Mask, judged: Mask) -> Codes:
    full = np.empty(region.shape, np.uint8)
    for row in range(len(full)):
        line, given, inside, wanted = full[row], codes[row // rows_alike], region[row], judged[row]
        for column in range(len(line)):
            line[column] = given[column] * wanted[column] + PRODUCT * (inside[column] > wanted[column])
    return full

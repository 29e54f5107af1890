"""A whole fruit's reflectance to its label codes."""

import numpy as np
from numpy.typing import NDArray

from inline.labels import BELT, FIRST_CLASS, PRODUCT
from inline.models.forms import Form, scores_of
from inline.models.fruit.features import BATCH_TILES, Fruit, mixture_of
from inline.models.fruit.planes import MARGIN
from inline.models.fruit.region import Mask, Places
from inline.models.fruit.stems import regions_of
from inline.models.model import Model
from inline.models.scores import ranking
from inline.spectra.features import Pixels
from inline.spectra.preprocessing import Wavelengths
from inline.vectors import LANES, Floats, kernel, load, store, where

Codes = NDArray[np.uint8]


class FruitLabeller:
    """Any number of threads may share one."""

    def __init__(self, model: Model, wavelengths_nm: Wavelengths, bands: int):
        assert model.fruit
        self._method, self._form = model.fruit, model.form
        self._mixture = mixture_of(model.plan_for(wavelengths_nm, bands), bands)

    def label_piece(self, reflectance: Floats, mask: Mask) -> Codes:
        """Holes get classes too, and an eroded rim is PRODUCT."""
        fruit = Fruit(self._method, self._mixture, reflectance, mask)
        codes = pixel_codes(fruit, self._form)
        if stems := self._method.stems:
            places, starts, features = regions_of(fruit, codes, self._form.shape[0])
            answers = scores_of(stems.form, features).argmax(axis=1) if len(features) else starts[:0]
            for region in np.flatnonzero(answers).tolist():
                codes.ravel()[places[starts[region] : starts[region + 1]]] = (
                    FIRST_CLASS + stems.classes[answers[region] - 1]
                )
        return at_full_size(fruit, codes)


def pixel_codes(fruit: Fruit, form: Form) -> Codes:
    """Each pixel's best class, laid out as the fruit's planes are."""
    places, codes = fruit.tile_places(), np.zeros(fruit.planes.shape[::2], np.uint8)
    for start in range(0, len(places), BATCH_TILES):
        batch = places[start : start + BATCH_TILES]
        _paint(form.scores(Pixels(fruit.tiles(batch))), form.shape[0], fruit.planes, batch, codes)
    return codes


def at_full_size(fruit: Fruit, codes: Codes) -> Codes:
    inner, side = codes[1:, MARGIN:], fruit.method.downsample
    full = np.ascontiguousarray(inner if side == 1 else inner.repeat(side, axis=1))
    return _within(full, side, fruit.region, fruit.judged)


@kernel
def _paint(scores: Floats, classes: int, planes: Floats, places: Places, codes: Codes) -> None:
    found = np.empty(LANES, np.float32)
    for tile in range(len(places)):
        row, column = places[tile, 0], places[tile, 1]
        on_fruit = load(planes, (row, planes.shape[1] - 1, column)) > 0.0
        store(found, (0,), where(on_fruit, ranking(scores, tile, classes)[0] + FIRST_CLASS, BELT))
        for lane in range(LANES):
            codes[np.uintp(row), np.uintp(column + lane)] = np.int32(found[lane])


@kernel
def _within(codes: Codes, rows_alike: int, region: Mask, judged: Mask) -> Codes:
    full = np.empty(region.shape, np.uint8)
    for row in range(len(full)):
        line, given, inside, wanted = full[row], codes[row // rows_alike], region[row], judged[row]
        for column in range(len(line)):
            line[column] = given[column] * wanted[column] + PRODUCT * (inside[column] > wanted[column])
    return full

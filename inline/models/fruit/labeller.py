"""A whole fruit's reflectance to its label codes."""

import numpy as np
from numpy.typing import NDArray

from inline.labels import BELT, FIRST_CLASS, PRODUCT
from inline.models.forms import Form, scores_of
from inline.models.fruit.features import BATCH_TILES, Fruit, mixture_of
from inline.models.fruit.method import SpotJudge
from inline.models.fruit.planes import MARGIN
from inline.models.fruit.region import Mask, Places
from inline.models.fruit.spots import PixelClasses, spots_in
from inline.models.model import Model
from inline.models.scores import ranking, softmax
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
        return fruit_codes(Fruit(self._method, self._mixture, reflectance, mask), self._form, self._method.judge)


def fruit_codes(fruit: Fruit, form: Form, judge: SpotJudge | None) -> Codes:
    pixels, side = pixel_classes(fruit, form, with_shares=bool(judge)), fruit.method.downsample
    if judge and len((spots := spots_in(fruit, pixels)).features):
        kinds = np.array(judge.classes)[scores_of(judge.form, spots.features).argmax(axis=1)]
        pixels.codes.ravel()[spots.places] = np.repeat(kinds + FIRST_CLASS, np.diff(spots.starts))
    inner = pixels.codes[1:, MARGIN:]
    return _within(
        np.ascontiguousarray(inner if side == 1 else inner.repeat(side, 1)), side, fruit.region, fruit.judged
    )


def pixel_classes(fruit: Fruit, form: Form, with_shares: bool = True) -> PixelClasses:
    places, (rows, _, columns) = fruit.tile_places(), fruit.planes.shape
    shares = np.empty((rows * with_shares, columns // LANES, form.shape[0], LANES), np.float32)
    found = PixelClasses(np.zeros((rows, columns), np.uint8), shares)
    for start in range(0, len(places), BATCH_TILES):
        batch = places[start : start + BATCH_TILES]
        scores = form.scores(Pixels(fruit.tiles(batch)))
        _paint(scores, form.gives_shares, fruit.method.sound, fruit.planes, batch, *found)
    return found


@kernel
def _paint(
    scores: Floats, are_shares: bool, sound: int, planes: Floats, places: Places, codes: Codes, shares: Floats
) -> None:
    found, classes = np.empty(LANES, np.float32), shares.shape[2]
    for tile in range(len(places)):
        row, column = places[tile, 0], places[tile, 1]
        on_fruit, best = load(planes, (row, planes.shape[1] - 1, column)) > 0.0, ranking(scores, tile, classes)[0]
        store(found, (0,), where(on_fruit, best + FIRST_CLASS, BELT))
        for lane in range(LANES):
            codes[np.uintp(row), np.uintp(column + lane)] = np.int32(found[lane])
        if len(shares) and on_fruit & ~(best == sound):
            own = scores[tile : tile + 1] if are_shares else softmax(scores[tile : tile + 1], classes)
            for kind in range(classes):
                store(shares, (row, column // LANES, kind), load(own, (0, kind)))


@kernel
def _within(codes: Codes, rows_alike: int, region: Mask, judged: Mask) -> Codes:
    full = np.empty(region.shape, np.uint8)
    for row in range(len(full)):
        line, given, inside, wanted = full[row], codes[row // rows_alike], region[row], judged[row]
        for column in range(len(line)):
            line[column] = given[column] * wanted[column] + PRODUCT * (inside[column] > wanted[column])
    return full

"""Fits the judge of spots: it learns what the spots that a model finds truly are."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from inline.models.forms import Ensemble, Form, Network
from inline.models.fruit.features import Fruit, mixture_of
from inline.models.fruit.method import SpotJudge
from inline.models.fruit.pixels import pixel_classes
from inline.models.fruit.planes import MARGIN
from inline.models.fruit.spots import spots_in
from inline.models.model import Model
from inline.parallel import in_threads
from inline.spectra.layers import Layer
from inline.training.classes import UNUSED
from inline.training.examples import Example
from inline.training.folds import Indices
from inline.training.fruit_lessons import pieces_of
from inline.training.networks import BATCH, fit_network
from inline.training.scaling import behind, scaling, through
from inline.vectors import Floats

MEMBERS, HIDDEN, DECAY = 3, (64, 32), 5e-4
EPOCHS, LEAST_STEPS, MOST_STEPS = 25, 500, 10_000
LEAST_SPOTS, MOST_TURNS = 30, 12
GRAVE_NAMES, GRAVE_ODDS = ("rot",), 4.0  # missing such a spot is that much worse than a false alarm


class TrueSpots(NamedTuple):
    features: Floats
    classes: Indices  # of most of each
    sizes: Indices


def true_spots(fruit: Fruit, form: Form, truth: NDArray[np.int16]) -> TrueSpots:
    """Those that have labelled pixels. `truth` has the class of each pixel in the fruit's box."""
    pixels, side, classes = pixel_classes(fruit, form), fruit.method.downsample, form.shape[0]
    spots = spots_in(fruit, pixels)
    rows, columns = np.divmod(spots.places, pixels.codes.shape[1])
    kinds = truth[(rows - 1) * side, (columns - MARGIN) * side]
    owners = np.repeat(np.arange(len(spots.features)), np.diff(spots.starts))
    votes = np.bincount((owners * classes + kinds)[kinds != UNUSED], minlength=len(spots.features) * classes)
    votes = votes.reshape(-1, classes)
    known = votes.any(axis=1)
    return TrueSpots(spots.features[known], votes[known].argmax(axis=1), votes[known].sum(axis=1))


def spots_in_example(model: Model, example: Example) -> list[TrueSpots]:
    """For labels that have the model's class numbers."""
    assert model.fruit
    (scan, labels), lookup = example, np.full(256, UNUSED, np.int16)
    lookup[list(model.class_numbers)] = range(len(model.class_numbers))
    mixture = mixture_of(model.plan_for(model.wavelengths_nm, model.bands), model.bands)
    return [
        true_spots(piece.seen(model.fruit, mixture), model.form, lookup[labels.numbers[piece.box]])
        for piece in pieces_of(scan)
    ]


def with_judge(model: Model, spots: Iterable[TrueSpots], seed: int = 0) -> Model:
    """A judge learns best from fruit that the model never saw, on which it makes its real mistakes."""
    assert model.fruit
    return replace(model, fruit=replace(model.fruit, judge=fit_judge(spots, model.class_names, seed)))


def fit_judge(spots: Iterable[TrueSpots], names: Sequence[str], seed: int) -> SpotJudge | None:
    """None if there is too little to learn from."""
    each = list(spots)
    if sum(len(one.sizes) for one in each) < LEAST_SPOTS:
        return None
    features, classes, sizes = (np.concatenate(column) for column in zip(*each, strict=True))
    found, answers = np.unique(classes, return_inverse=True)
    if len(found) < 2:
        return None
    # A large spot matters more, so it is shown more often.
    rows = np.arange(len(sizes)).repeat(np.ceil(np.sqrt(sizes) / 2).clip(1, MOST_TURNS).astype(np.intp))
    layer = scaling("standard", features[rows], answers[rows])
    task = through(layer, features)[rows], answers[rows], len(found), HIDDEN
    steps = min(max(EPOCHS * len(rows) // BATCH, LEAST_STEPS), MOST_STEPS)
    leaning = np.log([GRAVE_ODDS if names[kind].lower() in GRAVE_NAMES else 1.0 for kind in found])

    def member(number: int) -> Form:
        *hidden, last = fit_network(*task, steps=steps, seed=MEMBERS * seed + number, decay=DECAY).layers
        return behind(layer, Network((*hidden, Layer(last.weights, last.bias + leaning))))

    return SpotJudge(tuple(found.tolist()), Ensemble(tuple(in_threads(member, range(MEMBERS))), "average"))

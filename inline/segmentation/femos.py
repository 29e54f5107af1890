"""Feedback multivariate model selection (Noordam 2005, chapter 5), which grows a model of the classes from samples."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from inline.segmentation.borders import find_border
from inline.segmentation.c_means import settle, settle_by_size
from inline.segmentation.discriminant import Discriminant, class_centres, scatter, squared_distances, squared_lengths
from inline.segmentation.faint import add_faint_classes
from inline.segmentation.fuzzy import Partition
from inline.segmentation.options import Criterion, Options, Rule
from inline.segmentation.pixels import (
    Classes,
    Classifier,
    Doubles,
    Found,
    Mask,
    Pixels,
    distinct_spectra,
    stratified_sample,
)
from inline.segmentation.solids import off_the_rim, opened
from inline.vectors import Floats

SAMPLE_SIZE = 1000
STOP_SHARE = 0.25
OPENING = 3
MOST_CLASSES = {Rule.THESIS: 12, Rule.FAINT: 30}
SAMPLE_TOLERANCE = 1e-2  # memberships in a sample need settle no closer than its own chance differences


def femos(pixels: Pixels, options: Options) -> Found:
    random = np.random.default_rng(options.seed)
    sample = pixels.spectra[stratified_sample(np.arange(len(pixels)), 10_000, random)].astype(np.float64)
    origin, unit = sample.mean(axis=0), np.sqrt(sample.var(axis=0).mean()) or 1.0

    def scaled(spectra: Floats) -> Floats:
        offsets: Floats = spectra - origin.astype(np.float32)
        offsets /= np.float32(unit)
        return offsets

    pixels, rule = replace(pixels, spectra=scaled(pixels.spectra)), options.rule or Rule.FAINT
    most = options.classes or MOST_CLASSES[rule]
    # The thesis's rule may never stop, so it leaves half the classes for the faint ones.
    most_plain = most if rule == Rule.THESIS else min(max(most // 2, 2), most, MOST_CLASSES[Rule.THESIS])
    discriminant, classes = _grow(pixels, most_plain, options, random)
    border, spatial = None, options.opening != 1
    if rule == Rule.FAINT:
        room = most - (most > MOST_CLASSES[Rule.THESIS])  # where there are many, one is kept for the border
        discriminant, classes = add_faint_classes(pixels, discriminant, classes, room, spatial, random)
        discriminant, classes = discriminant.without_empty(classes)
        border = find_border(pixels, classes, random) if spatial and len(discriminant.biases) < most else None
    count = len(discriminant.biases)
    if border is None:
        return Found(classes, Classifier(lambda others: discriminant.classify(scaled(others.spectra)), count))

    def classify(others: Pixels) -> Classes:
        spectra = scaled(others.spectra)
        plain = discriminant.classify(spectra)
        return np.where(border.claims(spectra, plain), count, plain)

    classes[border.claims(pixels.spectra, classes) & off_the_rim(pixels)] = count
    return Found(classes, Classifier(classify, count + 1), some_names={count: "border"})


class _Model:
    """The thesis's general model: samples, pooled, and the classes that clustering gives them."""

    def __init__(self, samples: Floats, centres: NDArray[np.floating], options: Options, fresh: bool) -> None:
        partition = Partition(samples, centres)
        if fresh or options.distance:
            settle(partition, options.distance, SAMPLE_TOLERANCE)
        else:
            partition.round()
        settle_by_size(partition, SAMPLE_TOLERANCE)
        self.samples = samples
        self.centres, _, self.classes = class_centres(samples, partition.winners())
        self.offsets = samples - self.centres[self.classes]


def _grow(pixels: Pixels, most: int, options: Options, random: np.random.Generator) -> tuple[Discriminant, Classes]:
    """Labels the whole picture by the model, splits the class that fits it worst, and goes round again."""

    def halves(members: NDArray[np.intp]) -> _Model:
        samples = pixels.spectra[stratified_sample(members, options.sample_size or SAMPLE_SIZE, random)]
        return _Model(samples, distinct_spectra(samples, min(most, 2), random), options, fresh=True)

    model = halves(np.arange(len(pixels)))
    for splits_left in reversed(range(2 * most)):  # a split can fail, when its sample shows only one thing
        discriminant = Discriminant.of(model.centres, scatter(model.offsets))
        classes = discriminant.classify(pixels.spectra)
        counted = opened(pixels, classes, options.opening or OPENING)  # equation 5.4
        counted |= not counted.any()
        scores = _misfits(pixels.spectra, classes, counted, model, options.criterion)
        stop_share = STOP_SHARE if options.stop_share is None else options.stop_share
        if len(scores) >= most or not splits_left or scores.max() <= max(stop_share * scores.sum(), 1e-9):
            break
        worst = scores.argmax()
        split = halves(np.flatnonzero(counted & (classes == worst)))
        samples = np.concatenate([model.samples[model.classes != worst], split.samples])
        model = _Model(samples, np.concatenate([np.delete(model.centres, worst, 0), split.centres]), options, False)
    return discriminant, classes


def _misfits(spectra: Floats, classes: Classes, counted: Mask, model: _Model, criterion: Criterion | None) -> Doubles:
    """Each class's mean squared distance from the model's centre (equation 5.1). Equation 5.2 squares it again."""
    count = len(model.centres)
    if criterion == Criterion.MAHALANOBIS:
        distances = np.zeros(len(spectra), np.float32)
        for each, centre in enumerate(model.centres):
            members, covariance = np.flatnonzero(classes == each), scatter(model.offsets[model.classes == each])
            distances[members] = squared_lengths(spectra[members] - centre, covariance) ** 2
    else:
        distances = squared_distances(spectra, classes, model.centres)
    scores: Doubles = np.bincount(classes, distances * counted, count) / np.bincount(classes, counted, count).clip(1)
    return scores

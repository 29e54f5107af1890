"""Fuzzy c-means and its variants, from chapters 2 to 4 of Noordam (2005). Each steers the one core in its own way."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from inline.errors import InputError
from inline.labels import MOST_CLASSES
from inline.segmentation.circles import Circles
from inline.segmentation.fuzzy import TOLERANCE, Clusters, Metric, Partition
from inline.segmentation.options import Distance, Options, Shape
from inline.segmentation.pixels import (
    REJECTED,
    USUAL_CLASSES,
    Classes,
    Classifier,
    Found,
    Pixels,
    distinct_spectra,
    stratified_sample,
)
from inline.segmentation.windows import Windows
from inline.vectors import Floats, kernel

STARTS, START_SAMPLE = 5, 2000
WINDOW = 3
ALPHAS = {Shape.WINDOW: 1.0, Shape.CIRCLES: 2.0}  # above 1, a full guide overrules even a certain pixel
LOOSE_TOLERANCE = 1e-3  # for a trial start, and for steering, which never quite comes to rest
GUIDE_WINDOWS = 4  # round by round a guide spreads, but seldom further than this many windows
CIRCLE_LINES = 128  # in a capture that is labelled in blocks, a larger circle may be cut and so be missed


def fcm(pixels: Pixels, options: Options, centres: Floats | None = None) -> Found:
    return _found(_settled(pixels, options, centres), pixels)


def fcm_majority(pixels: Pixels, options: Options) -> Found:
    size = options.window or WINDOW

    def filtered(partition: Partition, pixels: Pixels) -> Classes:
        return Windows(pixels.mask, size).majority(partition.winners())

    return _found(_settled(pixels, options), pixels, filtered, size // 2)


def ggc_fcm(pixels: Pixels, options: Options) -> Found:
    """A pixel that is unlike its window moves the centres less, and one that is very unlike it is rejected."""
    size = options.window or WINDOW
    edge = size // 2 * size / (size**2 - 1)  # Δm along a straight edge (equation 2.11)

    def conditioned(partition: Partition, pixels: Pixels) -> Classes:
        windows, each = Windows(pixels.mask, size), np.arange(len(pixels))

        def condition() -> None:
            majorities, deviations = windows.compare(partition.memberships)
            deviation, membership = deviations[majorities, each], partition.memberships[majorities, each]
            partition.conditions[:] = np.where(deviation > edge + 1e-6, deviation * membership, 1)

        if partition.is_fixed:
            condition()
        else:
            partition.settle(condition, LOOSE_TOLERANCE)
        return np.where(partition.conditions < edge / 2, REJECTED, partition.winners())

    return _found(_settled(pixels, options), pixels, conditioned, size // 2)


def sg_fcm(pixels: Pixels, options: Options) -> Found:
    """Round by round, a pixel is drawn to the majority of its window, or of the circle that it lies in.

    Where it ends depends on the way there, so other pixels are taken through the same rounds.
    """
    shape, size, facts = options.shape or Shape.WINDOW, options.window or WINDOW, {}
    rounds: list[Clusters] = []

    def guided(partition: Partition, pixels: Pixels) -> Classes:
        if partition.is_fixed:
            partition.clusters = rounds[0]
            partition.round()
        partition.alpha = ALPHAS[shape] if options.alpha is None else options.alpha
        model = Circles(pixels, partition.winners()) if shape == Shape.CIRCLES else Windows(pixels.mask, size)

        def guide() -> None:
            _guide(partition.guide, *model.compare(partition.memberships))

        def note_and_guide() -> None:
            rounds.append(partition.clusters)
            guide()

        if partition.is_fixed:
            for clusters in rounds:
                partition.clusters = clusters
                guide()
                partition.round()
        else:
            partition.settle(note_and_guide, LOOSE_TOLERANCE)
            facts.update({"circles": len(model.found)} if isinstance(model, Circles) else {})
        return partition.winners()

    margin_lines = CIRCLE_LINES if shape == Shape.CIRCLES else min(GUIDE_WINDOWS * size, CIRCLE_LINES)
    return replace(_found(_settled(pixels, options), pixels, guided, margin_lines), facts=facts)


def csi_fcm(pixels: Pixels, options: Options, centres: Floats | None = None) -> Found:
    partition = _settled(pixels, options, centres)
    settle_by_size(partition)
    return _found(partition, pixels)


def settle_by_size(partition: Partition, tolerance: float = LOOSE_TOLERANCE) -> None:
    """csi-FCM: the pixels of a large cluster count for little, so that they cannot draw a small one's centre away."""
    clusters = len(partition.memberships)
    if clusters > 1:
        partition.settle(lambda: _condition_by_size(partition.winners(), clusters, partition.conditions), tolerance)


def fmle(pixels: Pixels, options: Options, centres: Floats | None = None) -> Found:
    """Fuzzy maximum likelihood. It stays near where it starts, which is FCM's result unless centres are given."""
    partition = _settled(pixels, options) if centres is None else Partition(pixels.spectra, centres)
    partition.metric = Metric.LIKELIHOOD
    partition.settle()
    return _found(partition, pixels)


def ss_fcm(pixels: Pixels, options: Options) -> Found:
    """Bensaid's semi-supervised FCM. Labelled pixels keep their classes, and together weigh as much as the picture."""
    if pixels.taught is None:
        raise InputError("ss-fcm starts from some labelled pixels of each class, so it needs labels")
    labelled = pixels.taught > 0
    numbers, classes = np.unique(pixels.taught[labelled], return_inverse=True)
    if not 2 <= len(numbers) <= MOST_CLASSES:
        raise InputError(f"ss-fcm needs 2 to {MOST_CLASSES} classes labelled on product, and there are {len(numbers)}")
    spectra = pixels.spectra[labelled]
    examples = [spectra[classes == cluster] for cluster in range(len(numbers))]
    partition = Partition(pixels.spectra, np.array([spectra.mean(axis=0) for spectra in examples]))
    partition.conditions[labelled] = 0
    for cluster, spectra in enumerate(examples):
        partition.anchor(cluster, spectra, len(pixels) / len(numbers) / len(spectra))
    settle(partition, options.distance)

    def as_taught(partition: Partition, pixels: Pixels) -> Classes:
        assert pixels.taught is not None
        winners, labelled = partition.winners(), np.flatnonzero(pixels.taught > 0)
        winners[labelled] = np.searchsorted(numbers[:-1], pixels.taught[labelled])
        return winners

    names = {number: f"class {number}" for number in numbers.tolist()}
    return replace(_found(partition, pixels, as_taught), names=names)


def settle(partition: Partition, distance: Distance | None, tolerance: float = TOLERANCE) -> None:
    """Plain FCM."""
    partition.metric = Metric(distance or Metric.EUCLIDEAN)
    partition.settle(tolerance=tolerance)


def _found(
    partition: Partition,
    pixels: Pixels,
    finish: Callable[[Partition, Pixels], Classes] = lambda partition, _: partition.winners(),
    margin_lines: int = 0,
) -> Found:
    """`finish` gives the classes: first of the pixels that are learnt from, and then of others, with fixed clusters."""

    def classify(others: Pixels) -> Classes:
        return finish(partition.applied_to(others.spectra), others)

    return Found(finish(partition, pixels), Classifier(classify, len(partition.memberships), margin_lines))


def _settled(pixels: Pixels, options: Options, centres: Floats | None = None) -> Partition:
    if centres is None:
        partition = _best_start(pixels.spectra, options).carried_to(pixels.spectra)
    else:
        partition = Partition(pixels.spectra, centres)
    settle(partition, options.distance)
    return partition


def _best_start(spectra: Floats, options: Options) -> Partition:
    """FCM can stick where it starts, so a sample is clustered from several random starts, and the best is kept."""
    random = np.random.default_rng(options.seed)
    distinct = distinct_spectra(spectra, options.classes or USUAL_CLASSES, random)
    sample = np.concatenate([spectra[stratified_sample(np.arange(len(spectra)), START_SAMPLE, random)], distinct])
    trials = [Partition(sample, _spread_out(sample, len(distinct), random)) for _ in range(STARTS)]
    for trial in trials:
        settle(trial, options.distance, LOOSE_TOLERANCE)
    return min(trials, key=Partition.misfit)


def _spread_out(sample: Floats, count: int, random: np.random.Generator) -> Floats:
    """As k-means++ starts: a spectrum's chance is its squared distance from the nearest that is already drawn."""
    drawn, chances = [sample[random.integers(len(sample))]], np.full(len(sample), np.inf)
    while len(drawn) < count:
        chances = np.minimum(chances, np.square(sample - drawn[-1], dtype=np.float64).sum(axis=1))
        drawn.append(sample[random.choice(len(sample), p=chances / chances.sum())])
    return np.array(drawn)


@kernel
def _guide(guide: Floats, majorities: Classes, deviations: Floats) -> None:
    """Equations 3.9 and 3.10."""
    for cluster in range(len(guide)):
        for pixel in range(len(majorities)):
            change = deviations[cluster, pixel] if majorities[pixel] == cluster else -deviations[cluster, pixel]
            guide[cluster, pixel] = min(max(guide[cluster, pixel] + change, 0), 1)


@kernel
def _condition_by_size(winners: Classes, clusters: int, conditions: Floats) -> None:
    """Equation 4.12."""
    others = np.full(clusters, len(winners))
    for winner in winners:
        others[winner] -= 1
    by_cluster = others / others.max()
    for pixel in range(len(winners)):
        conditions[pixel] = by_cluster[winners[pixel]]

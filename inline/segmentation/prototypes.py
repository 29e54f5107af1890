"""k-means, the competitive network and the self-organising map. Each learns prototypes from a sample of the pixels."""

from typing import Any

import numpy as np
from minisom import MiniSom
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin
from threadpoolctl import threadpool_limits

from inline.segmentation.options import Options
from inline.segmentation.pixels import (
    USUAL_CLASSES,
    Classes,
    Classifier,
    Doubles,
    Found,
    Pixels,
    distinct_spectra,
    stratified_sample,
)
from inline.vectors import Floats

KMEANS_SAMPLE = 50_000
NETWORK_SAMPLE = 10_000  # a network learns from one pixel at a time
MAP_SHAPE = (5, 8)
DECAY = "linear_decay_to_zero"


def kmeans(pixels: Pixels, options: Options) -> Found:
    sample, starts = _draw(pixels, options, KMEANS_SAMPLE)
    return _nearest(pixels, _k_means(sample, len(starts), options).cluster_centers_, np.arange(len(starts)))


def competitive(pixels: Pixels, options: Options) -> Found:
    """A map in which only the winning unit learns."""
    sample, starts = _draw(pixels, options, NETWORK_SAMPLE)
    network = MiniSom(
        1,
        len(starts),
        sample.shape[1],
        sigma=1,
        learning_rate=0.1,
        neighborhood_function="bubble",
        decay_function=DECAY,
        random_seed=options.seed,
    )
    return _nearest(pixels, _train(network, sample, starts), np.arange(len(starts)))


def som(pixels: Pixels, options: Options) -> Found:
    """A hexagonal map of 5 × 8 units. Those that win any pixels are then grouped into the classes by k-means."""
    sample, starts = _draw(pixels, options, NETWORK_SAMPLE)
    network = MiniSom(
        *MAP_SHAPE, sample.shape[1], sigma=1.5, decay_function=DECAY, topology="hexagonal", random_seed=options.seed
    )
    units = _train(network, sample, starts)
    winning, wins = np.unique(pairwise_distances_argmin(sample, units), return_counts=True)
    groups = _k_means(units[winning], min(len(starts), len(winning)), options, wins).labels_
    return _nearest(pixels, units[winning], groups)


def _draw(pixels: Pixels, options: Options, size: int) -> tuple[Doubles, Floats]:
    """A sample, and a different spectrum for each class, which the sample is sure to hold."""
    random = np.random.default_rng(options.seed)
    starts = distinct_spectra(pixels.spectra, options.classes or USUAL_CLASSES, random)
    sample = pixels.spectra[stratified_sample(np.arange(len(pixels)), size, random)]
    return np.concatenate([sample, starts], dtype=np.float64), starts


def _k_means(points: Doubles, clusters: int, options: Options, weights: Classes | None = None) -> Any:
    with threadpool_limits(1):  # threads would add up in an order that varies from run to run
        return KMeans(clusters, n_init=3, random_state=options.seed).fit(points, sample_weight=weights)


def _train(network: Any, sample: Doubles, starts: Floats) -> Doubles:
    units: Doubles = network.get_weights().reshape(-1, sample.shape[1])
    units[:] = np.resize(starts, units.shape)
    network.train_random(sample, NETWORK_SAMPLE)
    return units


def _nearest(pixels: Pixels, prototypes: Doubles, classes: Classes) -> Found:
    def classify(pixels: Pixels) -> Classes:
        nearest: Classes = pairwise_distances_argmin(pixels.spectra, prototypes.astype(np.float32))
        return classes[nearest]

    return Found(classify(pixels), Classifier(classify, int(classes.max()) + 1))

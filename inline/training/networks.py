"""Rectifier networks fitted by Adam, for what scikit-learn lacks: cascade-forward links, and a set number of steps."""

from collections.abc import Sequence

import numpy as np

from inline.models.forms import Network
from inline.spectra.layers import Layer
from inline.training.folds import Indices
from inline.vectors import Floats

BATCH = 256
RATE = 0.01
MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.99


def fit_network(
    features: Floats,
    classes: Indices,
    class_count: int,
    hidden: Sequence[int],
    *,
    steps: int,
    seed: int,
    cascade: bool = False,
    decay: float = 0.0,
) -> Network:
    """Minimises cross-entropy, with a rate that falls to zero. The features should have about unit spread."""
    rng = np.random.default_rng(seed)
    sizes = [features.shape[1], *hidden]
    shapes = list(zip(np.cumsum(sizes).tolist() if cascade else sizes, [*hidden, class_count], strict=True))
    ends = np.cumsum([(inputs + 1) * outputs for inputs, outputs in shapes])
    values, slopes, mean, squares = np.zeros((4, ends[-1]), np.float32)
    layers, layer_slopes = (
        [part.reshape(-1, outputs) for part, (_, outputs) in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
        for flat in (values, slopes)
    )  # each is (inputs, then the bias) × outputs
    for layer in layers:
        layer[:-1] = rng.normal(0, len(layer) ** -0.5, layer[:-1].shape)
    for step in range(1, steps + 1):
        rows = rng.integers(len(features), size=BATCH)
        _backpropagate(features[rows], classes[rows], layers, layer_slopes, cascade)
        slopes += decay * values
        mean += (1 - MOMENTUM) * (slopes - mean)
        squares += (1 - SQUARES_MOMENTUM) * (slopes * slopes + 1e-16 - squares)
        rate = RATE * (1 - step / steps) * (1 - SQUARES_MOMENTUM**step) ** 0.5 / (1 - MOMENTUM**step)
        values -= rate * mean / np.sqrt(squares)
        if step % 100 == 0:  # numbers near float32's least are very slow to compute with
            for array in (values, mean):
                array[np.abs(array) < 1e-15] = 0
    return Network(tuple(Layer(layer[:-1].T.copy(), layer[-1].copy()) for layer in layers), "relu", cascade)


def _backpropagate(batch: Floats, classes: Indices, layers: list[Floats], slopes: list[Floats], cascade: bool) -> None:
    inputs = [batch]
    for layer in layers[:-1]:
        units = np.maximum(inputs[-1] @ layer[:-1] + layer[-1], 0)
        inputs.append(np.hstack([inputs[-1], units]) if cascade else units)
    scores = (inputs[-1] @ layers[-1][:-1] + layers[-1][-1]).T.copy()
    shares = np.exp(np.maximum(scores - scores.max(axis=0), -30))
    error = (shares / shares.sum(axis=0)).T
    error[np.arange(len(batch)), classes] -= 1
    error /= len(batch)
    skipped: Floats | int = 0  # the error that later layers pass straight back to this one's inputs
    for depth in reversed(range(len(layers))):
        slopes[depth][:-1], slopes[depth][-1] = inputs[depth].T @ error, error.sum(axis=0)
        if depth:
            units, back = layers[depth - 1].shape[1], error @ layers[depth][:-1].T + skipped
            error = back[:, -units:] * (inputs[depth][:, -units:] > 0)
            skipped = back[:, :-units] if cascade else 0

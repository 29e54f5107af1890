"""Linear changes of the features that help a classifier, and how they are folded back into its form."""

from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from inline.models.forms import Form, Linear, Network, Projected
from inline.spectra.layers import Layer
from inline.training.folds import Indices
from inline.training.moments import Reals
from inline.vectors import Floats

Scale = Literal["none", "standard", "noise", "whiten", "discriminant"]

WHITENING_FLOOR = 1e-4  # of a feature's variance: fainter axes are not blown up to full size
NOISE_FLOOR = 1e-3
MAIN_AXES = 8  # that a discriminant projection keeps beside the discriminants
MAIN_AXES_WEIGHT = 0.5
BLOCK_VALUES = 1 << 16


def scaling(scale: Scale, features: Floats, classes: Indices) -> Layer | None:
    """`standard` gives each feature the same spread, `noise` the same noise, and `whiten` each principal axis the same
    spread. `discriminant` keeps only a few axes.
    """
    if scale == "none":
        return None
    mean = features.mean(axis=0, dtype=np.float64)
    spread = np.sqrt(sum(np.square(features[rows] - mean).sum(axis=0) for rows in _blocks_of(features)) / len(features))
    weights = np.diag(1 / np.where(spread > 1e-7 * np.abs(mean), spread, 1))
    if scale != "standard":
        standard = (features - mean) * weights.diagonal()
        if scale == "noise":
            weights = weights / _noise(standard)
        else:
            weights = (whitening(standard) if scale == "whiten" else _discriminants(standard, classes)) @ weights
    return Layer(weights, -weights @ mean)


def whitening(centred: NDArray[Any], floor: float = WHITENING_FLOOR) -> Reals:
    """Rows are the principal axes over their spreads, the widest first."""
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    floor *= variances.mean() or 1
    return np.asarray((axes / np.sqrt(np.abs(variances) + floor)).T[::-1], np.float64)


def _noise(standard: Reals) -> Reals:
    """The spread of each feature that the others do not explain."""
    correlations = standard.T @ standard / len(standard) + NOISE_FLOOR * np.eye(standard.shape[1])
    return np.asarray(np.linalg.inv(correlations).diagonal() ** -0.5)


def _discriminants(standard: Reals, classes: Indices) -> Reals:
    """Fisher's axes, and the widest ones within the classes, where a curved boundary may lie."""
    means = np.array([standard[classes == kind].mean(axis=0) for kind in range(classes.max() + 1)])
    doubt = 4 * (standard.shape[1] / len(standard)) ** 2  # few pixels for so many features make narrow axes up
    within = whitening(standard - means[classes], max(doubt, WHITENING_FLOOR))
    _, _, axes = np.linalg.svd((means - means.mean(axis=0)) @ within.T, full_matrices=False)
    return np.vstack([axes[: len(means) - 1] @ within, MAIN_AXES_WEIGHT * within[:MAIN_AXES]])


def through(layer: Layer | None, features: Floats) -> Floats:
    if layer is None:
        return features
    centre = features.mean(axis=0)  # float32 keeps its precision only about the middle of the data
    weights, shift = layer.weights.T.astype(np.float32), (layer.weights @ centre + layer.bias).astype(np.float32)
    result = np.empty((len(features), layer.outputs), np.result_type(features, weights))
    for rows in _blocks_of(features):
        result[rows] = (features[rows] - centre) @ weights + shift
    return result


def _blocks_of(table: NDArray[Any]) -> list[slice]:
    """Its rows, in blocks that stay in the cache while they are worked on."""
    step = max(1, BLOCK_VALUES // table.shape[1])
    return [slice(first, first + step) for first in range(0, len(table), step)]


def behind(layer: Layer | None, form: Form) -> Form:
    """The form that gives the same scores from the layer's inputs, with one step fewer where that is cheaper."""
    if layer is None:
        return form
    if isinstance(form, Linear):
        first = _joined(layer, form.layer)
        return Linear(first.weights, first.bias)
    if isinstance(form, Network) and not form.cascade:
        units = form.layers[0].outputs
        if units * layer.inputs <= (units + layer.inputs) * layer.outputs:
            return msgspec.structs.replace(form, layers=(_joined(layer, form.layers[0]), *form.layers[1:]))
    return Projected(layer, form)


def _joined(first: Layer, second: Layer) -> Layer:
    return Layer(second.weights @ first.weights, second.weights @ first.bias + second.bias)

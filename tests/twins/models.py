"""The run-time forms and the test for unknown, in plain float64 numpy and scipy."""

from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax

from inline.models import forms

ACTIVATIONS = {"identity": lambda x: x, "relu": lambda x: np.maximum(x, 0), "logistic": expit, "tanh": np.tanh}


def through(layer, x):
    return x @ layer.weights.T + layer.bias


def scores(form, x):
    """Pixels × features to pixels × classes."""
    one_hot = np.eye(form.shape[0])
    match form:
        case forms.Linear():
            return through(form, x) - through(form, x)[:, -1:]
        case forms.Quadratic():
            whitened = np.einsum("crf,pcf->pcr", form.whitening, x[:, None] - form.means)
            return form.bias - (whitened**2).sum(axis=2) / 2
        case forms.Network():
            for layer in form.layers[:-1]:
                hidden = ACTIVATIONS[form.activation](through(layer, x))
                x = np.hstack([x, hidden]) if form.cascade else hidden
            return through(form.layers[-1], x)
        case forms.Prototypes():
            nearest = cdist(x, form.points).argsort(axis=1, kind="stable")[:, : form.neighbours]
            return one_hot[form.classes[nearest]].mean(axis=1)
        case forms.KernelMachine():
            return np.mean([one_hot[winners] for winners in _contests(form, x)], axis=0)
        case forms.Table():
            levels = np.rint(np.clip(x / form.top, 0, 1) * (len(form.classes) - 1)).astype(int)
            return one_hot[form.classes[tuple(levels.T)]]
        case forms.Projected():
            return scores(form.inner, through(form.layer, x))
        case forms.Ensemble(rule="vote"):
            return np.mean([one_hot[scores(member, x).argmax(axis=1)] for member in form.members], axis=0)
        case forms.Ensemble(rule="average"):
            return np.mean([shares(member, x) for member in form.members], axis=0)
        case forms.Ensemble():
            return through(form.combiner, np.hstack([shares(member, x) for member in form.members]))
        case forms.TwoStage():
            first = scores(form.first, x)
            lead = np.diff(np.sort(first, axis=1)[:, -2:], axis=1)
            return np.where(lead < form.margin, scores(form.second, x), first)


def shares(form, x):
    return scores(form, x) if form.gives_shares else softmax(scores(form, x), axis=1)


def _contests(form, x):
    similarity = {
        "gaussian": lambda: np.exp(-form.gamma * cdist(x, form.vectors) ** 2),
        "exponential": lambda: np.exp(-form.gamma * cdist(x, form.vectors)),
        "polynomial": lambda: (form.gamma * x @ form.vectors.T + form.offset) ** form.degree,
    }[form.kernel]()
    owners = np.repeat(np.arange(len(form.counts)), form.counts)
    for intercept, (a, b) in zip(form.intercepts, combinations(range(len(form.counts)), 2), strict=True):
        weights = (owners == a) * form.coefficients[b - 1] + (owners == b) * form.coefficients[a]
        yield np.where(similarity @ weights + intercept > 0, a, b)


def unknown(novelty, outlines):
    projection = (outlines - novelty.centre) @ novelty.axes.T
    left = ((outlines - novelty.centre - projection @ novelty.axes) ** 2).sum(axis=1)
    whitened = np.einsum("cra,pca->pcr", novelty.whitening, projection[:, None] - novelty.means)
    return ~(((whitened**2).sum(axis=2) <= 1) & (left[:, None] <= novelty.leftovers)).any(axis=1)

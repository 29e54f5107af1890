"""A model of each form, with random weights."""

from functools import cache

import numpy as np

from inline.models import forms
from inline.models.model import Model
from inline.models.novelty_fitting import fit_novelty
from inline.spectra.layers import Layer
from inline.spectra.preprocessing import Preprocessing
from tests.twins import pictures

NAMES = (
    *("linear", "quadratic", "identity", "relu", "logistic", "tanh", "cascade", "1-nn", "5-nn"),
    *("gaussian", "exponential", "polynomial", "projected", "rescaled", "vote", "average", "combine", "two-stage"),
)


def form(name, rng, x, classes):
    """One that gives several classes on features like `x`."""
    features, centre, spread = x.shape[1], x.mean(axis=0), np.sqrt(x.var(axis=0).sum())

    def layer(outputs, inputs):
        return Layer(rng.normal(0, 1, (outputs, inputs)), rng.normal(0, 0.1, outputs))

    def first_layer(outputs, others=0):
        weights = rng.normal(0, 1 / spread, (outputs, features))
        return Layer(np.hstack([weights, rng.normal(0, 1, (outputs, others))]), -weights @ centre)

    def several(*names):
        return tuple(form(name, rng, x, classes) for name in names)

    points = x[rng.choice(len(x), 3 * classes + 1, replace=False)] + rng.normal(0, 0.1 * x.std(axis=0))
    match name:
        case "linear":
            return forms.Linear((only := first_layer(classes)).weights, only.bias)
        case "quadratic":
            whitening = rng.normal(0, 1 / spread, (classes, 5, features))
            return forms.Quadratic(points[:classes], whitening, rng.normal(0, 1, classes))
        case "identity" | "relu" | "logistic" | "tanh":
            return forms.Network((first_layer(11), layer(9, 11), layer(classes, 9)), name)
        case "cascade":
            return forms.Network((first_layer(5), first_layer(3, 5), first_layer(classes, 8)), "tanh", cascade=True)
        case "1-nn" | "5-nn":
            return forms.Prototypes(points, np.arange(len(points)) % classes, int(name[0]))
        case "gaussian" | "exponential" | "polynomial":
            counts = np.bincount(np.arange(len(points)) % classes)
            coefficients, pairs = rng.normal(0, 1, (classes - 1, len(points))), classes * (classes - 1) // 2
            gamma = {"gaussian": spread**-2, "exponential": 1 / spread, "polynomial": 1 / (centre @ centre)}[name]
            return forms.KernelMachine(points, counts, coefficients, rng.normal(0, 0.01, pairs), name, gamma, 3, -0.9)
        case "projected" | "rescaled":
            outer = first_layer(4) if name == "projected" else Layer(np.diag(rng.uniform(1, 2, features)), -centre)
            return forms.Projected(outer, form("gaussian", rng, x @ outer.weights.T + outer.bias, classes))
        case "vote" | "average" | "combine":
            combiner = layer(classes, 3 * classes) if name == "combine" else None
            return forms.Ensemble(several("linear", "5-nn", "relu"), name, combiner)
        case "two-stage":
            return forms.TwoStage(*several("linear", "exponential"), margin=0.3)


def model(name, rng, wavelengths_nm, classes=5, preprocessing=None):
    preprocessing = preprocessing or Preprocessing.default_for(wavelengths_nm)
    truth = np.arange(200 * classes) % classes
    spectra = pictures.class_spectra(rng, truth, len(wavelengths_nm))
    return Model(
        tuple(f"class {number}" for number in range(classes)),
        tuple(range(2, 2 * classes + 1, 2)),
        tuple(wavelengths_nm),
        len(wavelengths_nm),
        preprocessing,
        form(name, rng, preprocessing.apply(spectra, wavelengths_nm).astype(float), classes),
        novelty(tuple(wavelengths_nm), classes, preprocessing),
    )


@cache
def novelty(wavelengths_nm, classes, preprocessing):
    truth = np.arange(200 * classes) % classes
    spectra = pictures.class_spectra(np.random.default_rng(0), truth, len(wavelengths_nm))
    return fit_novelty(spectra, truth, preprocessing, wavelengths_nm)

"""Small models that learn to give an exact model's answers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inline.models.forms import Form, scores_of
from inline.spectra.layers import Layer
from inline.training.classifiers import predict
from inline.training.folds import Indices
from inline.training.lessons import sample_rows
from inline.training.moments import Reals
from inline.training.networks import fit_network
from inline.training.scaling import behind, scaling, through, whitening
from inline.vectors import Floats

MOST_PER_CLASS = 6000
SPREAD = 0.3
DOUBTFUL_SHARE = 0.15
LINEAR_STEPS = 1200


class Size(NamedTuple):
    axes: int  # that the features are projected on
    hidden: tuple[int, ...]
    steps: int
    made_up: int


SIZES = (Size(16, (32,), 3000, 30_000), Size(32, (64, 32), 6000, 60_000), Size(64, (128, 64), 12_000, 100_000))


class Student(NamedTuple):
    name: str
    form: Form


def leads(form: Form, features: Floats) -> Floats:
    """How far each pixel's best class is ahead of the next."""
    ordered = np.sort(scores_of(form, features), axis=1)
    return np.asarray(ordered[:, -1] - ordered[:, -2])


def students(teacher: Form, features: Floats, answers: Indices, seed: int) -> Iterator[Student]:
    """The cheapest first. Each also learns from pixels made up near those that the one before found doubtful.

    `answers` are the teacher's, for `features`.
    """
    rng, class_count = np.random.default_rng(seed), teacher.shape[0]
    rows = sample_rows(answers, MOST_PER_CLASS, seed)
    taught, answers = features[rows], answers[rows]
    quiet = scaling("noise", taught, answers)
    assert quiet is not None
    main_axes = whitening(through(quiet, taught).astype(np.float64)) @ quiet.weights
    real = taught

    layer = scaling("whiten", taught, answers)
    line = fit_network(through(layer, taught), answers, class_count, (), steps=LINEAR_STEPS, seed=seed)
    student = behind(layer, line)
    yield Student("linear", student)
    assert layer is not None
    normals = line.layers[0].weights @ layer.weights
    for size in SIZES:
        lead = leads(student, features)
        made_up = _near(features[lead <= np.quantile(lead, DOUBTFUL_SHARE)], real, size.made_up, rng)
        taught, answers = np.vstack([taught, made_up]), np.concatenate([answers, predict(teacher, made_up)])
        layer = _projection(normals, main_axes, size.axes, taught)
        network = fit_network(through(layer, taught), answers, class_count, size.hidden, steps=size.steps, seed=seed)
        student = behind(layer, network)
        yield Student(f"network {'-'.join(map(str, (layer.outputs, *size.hidden)))}", student)


def _near(doubtful: Floats, others: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Pixels, half of them doubtful, each moved part of the way along the difference between two others."""
    starts = np.vstack([rows[rng.integers(len(rows), size=count // 2)] for rows in (doubtful, others)])
    first, second = (others[rng.integers(len(others), size=len(starts))] for _ in range(2))
    return np.asarray(starts + (first - second) * rng.normal(0, SPREAD, (len(starts), 1)).astype(np.float32))


def _projection(normals: Reals, main_axes: Reals, count: int, features: Floats) -> Layer:
    """The normals of the linear boundaries, which carry the noise that matters, and then the widest axes; whitened."""
    normals = normals[1:] - normals[0]
    axes = np.vstack([normals, main_axes])[: max(count, len(normals))] if count < len(main_axes) else main_axes
    centre = features.mean(axis=0, dtype=np.float64)
    projected = through(Layer(axes, -axes @ centre), features).astype(np.float64)
    spreads = projected.std(axis=0) + 1e-12
    weights = whitening(projected / spreads) / spreads @ axes
    return Layer(weights, -weights @ centre)

"""Labelled captures for the tests of training."""

from functools import cache

import numpy as np

from inline.files.captures import capture_of
from inline.files.labels import Labels
from inline.simulation.optics import Optics
from inline.simulation.settings import BeltSettings
from inline.simulation.teaching import teaching_set
from inline.spectra.background import Belt
from inline.spectra.references import References
from inline.spectra.scans import scan_of
from inline.training.scores import Scores

SPECTROGRAPH, COLOUR = Optics(), Optics(wavelengths_nm=None, bits=8)


@cache
def fries(optics=SPECTROGRAPH, lines=1500, seed=0):
    seen = teaching_set(BeltSettings(seed=seed), optics, lines, faint_apart=True)
    references = References.of(seen.dark.mean(axis=0), seen.white.mean(axis=0), optics.full_scale)
    capture = capture_of(seen.raw.swapaxes(1, 2), optics.wavelengths_nm)
    scan = scan_of(capture, references, Belt.of_lines(seen.empty_belt, references))
    return scan, Labels(seen.labels, seen.class_names)


def example(cube, numbers, background="none", **capture):
    return scan_of(capture_of(cube, **capture), None, background), Labels(numbers)


def tray(seed=0, bands=6, piece_spread=0.0, noise=0.02, numbers=(1, 2, 5)):
    """Thirty square pieces on a black belt. `piece_spread` is how far each piece strays from its class."""
    rng, means = np.random.default_rng(seed), np.random.default_rng(99).uniform(0.3, 0.7, (len(numbers), bands))
    cube, labels = np.zeros((52, 62, bands), np.float32), np.zeros((52, 62), np.uint8)
    for piece in range(30):
        line, sample, kind = piece // 6 * 10 + 2, piece % 6 * 10 + 2, piece % len(numbers)
        place = np.s_[line : line + 8, sample : sample + 8]
        cube[place] = rng.normal(means[kind] + rng.normal(0, piece_spread, bands), noise, (8, 8, bands))
        labels[place] = numbers[kind]
    return cube, labels


def scores_of(model):
    return Scores.of(model.scores)


def labels_of(model, spectra):
    return np.array(model.class_numbers)[model.predict(spectra)]

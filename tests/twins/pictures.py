"""Small made-up belts whose truth is known."""

import numpy as np

from inline.spectra.references import References
from inline.spectra.tiles import Tiles

FULL_SCALES = {"uint8": 255, "uint16": 4095, "float32": 4095}


def references(rng, bands, samples, dtype="uint16", rows=1):
    full_scale = FULL_SCALES[dtype]
    dark = rng.uniform(0.02, 0.03, (rows, bands, samples)) * full_scale
    return References.of(dark, dark + rng.uniform(0.7, 0.8, dark.shape) * full_scale, full_scale)


def raw_of(reflectance, references, dtype="uint16", first_row=0):
    """From lines × samples × bands to lines × bands × samples."""
    rows = (first_row + np.arange(len(reflectance))) % references.rows
    counts = references.dark[rows] + reflectance.transpose(0, 2, 1) * (references.white - references.dark)[rows]
    return np.ascontiguousarray(np.clip(counts.round(), 0, references.full_scale), dtype)


def blue_belt(rng, lines, samples, bands):
    colour = 0.08 + 0.25 * np.exp(-((np.linspace(0, 1, bands) / 0.3) ** 2))
    return colour * rng.normal(1, 0.05, (lines, samples, 1)) + rng.normal(0, 0.004, (lines, samples, bands))


def runs(rng, lines, samples, share=0.4):
    """A mask with runs of every length."""
    lengths = rng.geometric(1 / rng.choice([1.5, 8, 40]), lines * samples)
    return np.repeat(rng.random(len(lengths)) < share, lengths)[: lines * samples].reshape(lines, samples)


def class_spectra(rng, classes, bands, noise=0.01):
    axis, classes = np.linspace(0, 1, bands), np.asarray(classes)[..., None]
    means = 0.45 + 0.3 * axis + 0.06 * np.sin(2 * axis * (classes + 1) + classes)
    return means * rng.normal(1, 0.05, classes.shape) + rng.normal(0, noise, means.shape)


def tiles_of(calibrator, raw, **options):
    buffer = Tiles.buffer(calibrator.most_tiles(len(raw)), calibrator.bands)
    return buffer[: calibrator.run(raw, buffer, **options)]


def product_of(calibrator, raw, **options):
    return Tiles.over(tiles_of(calibrator, raw, **options), calibrator.bands).mask(len(raw), calibrator.samples)

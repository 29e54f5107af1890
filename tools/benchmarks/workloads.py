"""Made-up raw lines, and the line's two pixel stages set to work on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inline import labels
from inline.models.labeller import Labeller
from inline.models.model import Model
from inline.models.novelty_fitting import fit_novelty
from inline.spectra.background import Belt
from inline.spectra.calibration import Calibrator
from inline.spectra.preprocessing import Preprocessing
from inline.spectra.references import References
from inline.spectra.tiles import Tiles
from tools.benchmarks.timing import Job

INPUT_BYTES = RING_BYTES = 128 * 2**20  # each is larger than any cache
DISTINCT_PIXELS = 2**16
TRAINING_PIXELS = 250  # a class
PIECE_PIXELS = (12, 60)  # the width of a run of product


@dataclass
class Workload:
    """The default is the wide one. Classes overlap, so that a support vector machine needs about 1,000 vectors."""

    samples: int = 1024
    bands: int = 224
    classes: int = 7
    dtype: str = "uint16"
    coverage: float = 1.0
    strip_lines: int = 8

    @cached_property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing("snv-mod", smoothing=7) if self.bands >= 32 else Preprocessing()

    @cached_property
    def references(self) -> References:
        """Eight-bit colour counts as calibrated."""
        if self.dtype == "uint8":
            return References.identity(self.bands, self.samples, scale=255)
        rng = np.random.default_rng(0)
        dark = rng.uniform(95, 105, (self.bands, self.samples))
        return References.of(dark, dark + rng.normal(3400, 50, dark.shape), full_scale=4095)

    @cached_property
    def training(self):
        """Reflectance, and classes."""
        classes = np.repeat(np.arange(self.classes), TRAINING_PIXELS)
        return self._product(np.random.default_rng(1), classes), classes

    @cached_property
    def raw(self):
        rng, lines = np.random.default_rng(2), max(self.strip_lines, DISTINCT_PIXELS // self.samples)
        widths = rng.integers(*PIECE_PIXELS, lines * self.samples // PIECE_PIXELS[0] + 1)
        classes, covered = (
            np.repeat(drawn, widths)[: lines * self.samples]
            for drawn in (
                rng.integers(0, self.classes, len(widths)),
                np.diff(np.arange(len(widths) + 1) * self.coverage // 1),
            )
        )
        pixels = np.where(covered[:, None], self._product(rng, classes), self._belt(rng, len(classes)))
        dark, white = self.references.dark, self.references.white
        counts = dark + pixels.reshape(lines, self.samples, -1).transpose(0, 2, 1) * (white - dark)
        some = counts.round().clip(0, self.references.full_scale or 255).astype(self.dtype, order="C")
        return np.tile(some, (-(-INPUT_BYTES // some.nbytes), 1, 1))

    @cached_property
    def calibrator(self) -> Calibrator:
        return Calibrator(self.references, Belt.of_spectra(self._belt(np.random.default_rng(3), 2000)))

    @cached_property
    def ring(self):
        tiles = self.calibrator.most_tiles(self.strip_lines)
        slots = max(2, RING_BYTES // (tiles * Tiles.bytes_per_tile(self.bands)))
        return list(Tiles.buffer(slots * tiles, self.bands).reshape(slots, tiles, -1))

    def model(self, form) -> Model:
        names, numbers = tuple(map(str, range(self.classes))), tuple(range(1, self.classes + 1))
        novelty = fit_novelty(*self.training, self.preprocessing)
        return Model(names, numbers, None, self.bands, self.preprocessing, form, novelty)

    def job(self, model: Model, lines: int | None = None, unknown: bool = False) -> Job:
        """Raw counts to label codes: each strip is calibrated into the next slot of a ring, and labelled from there."""
        labeller, raw = Labeller(model, None, self.bands, unknown), self.raw[:lines]
        codes, calibrator, ring = np.zeros((len(raw), self.samples), np.uint8), self.calibrator, self.ring

        def work():
            for number, start in enumerate(range(0, len(raw), self.strip_lines)):
                strip, tiles = slice(start, start + self.strip_lines), ring[number % len(ring)]
                labeller.label(tiles[: calibrator.run(raw[strip], tiles)], codes[strip])
            return codes

        return work, len(raw)

    def agreement(self, model: Model, expected) -> float:
        """The share of our labels that match a peer's classes for the first lines, lines × samples."""
        return float(np.mean(self.job(model, len(expected))[0]() - labels.FIRST_CLASS == expected))

    def _product(self, rng, classes):
        axis, number = np.linspace(0, 1, self.bands), classes[:, None]
        contrast = 0.02 if self.bands >= 32 else 0.08
        means = 0.3 + 0.4 * axis + contrast * np.sin(3 * axis * (number + 1) + number)
        return means * rng.normal(1, 0.1, number.shape) + rng.normal(0, 0.02, means.shape)

    def _belt(self, rng, pixels):
        blue = 0.05 + 0.2 * np.exp(-10 * np.linspace(0, 1, self.bands) ** 2)
        return blue * rng.normal(1, 0.03, (pixels, 1)) + rng.normal(0, 0.004, (pixels, self.bands))

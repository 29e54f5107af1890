"""How many lines a second a model labels on this machine."""

import time

import numpy as np

from inline.models.labeller import Labeller
from inline.models.model import Model
from inline.spectra.calibration import Calibrator
from inline.spectra.references import References
from inline.spectra.tiles import Tiles
from inline.training.examples import Material
from inline.training.scores import Speed
from inline.vectors import Floats

STRIP_LINES = 8
MOST_BYTES, MOST_PIXELS = 16 << 20, 1 << 16
LEAST_SECONDS, MOST_SECONDS = 0.03, 0.1


class Stopwatch:
    """Times calibration and classification, in CPU time, on lines packed with the user's own product pixels."""

    def __init__(self, material: Material, samples: int | None, bands: tuple[int, ...] | None = None) -> None:
        """Given `bands`, the camera reads out only those."""
        capture, self.wavelengths_nm = material.examples[0][0].capture, material.wavelengths_nm
        self.samples = samples or capture.samples
        lines = min(MOST_BYTES // (material.bands * capture.dtype.itemsize), MOST_PIXELS) // self.samples
        spectra = _product(material, max(1, lines // STRIP_LINES) * STRIP_LINES * self.samples)
        if bands and self.wavelengths_nm:
            spectra, self.wavelengths_nm = spectra[:, bands], tuple(self.wavelengths_nm[band] for band in bands)
        self.bands, scale = spectra.shape[1], 1.0
        if capture.dtype.kind == "u":
            scale = np.iinfo(capture.dtype).max / max(float(spectra.max()), 1.0)
            spectra = np.rint(spectra.clip(0) * scale)
        raw = spectra.astype(capture.dtype).reshape(-1, STRIP_LINES, self.samples, self.bands)
        self.strips = np.ascontiguousarray(raw.swapaxes(2, 3))
        self.calibrator = Calibrator(References.identity(self.bands, self.samples, scale), None)

    def speed(self, model: Model) -> Speed:
        labeller = Labeller(model, self.wavelengths_nm, self.bands)
        tiles = Tiles.buffer(self.calibrator.most_tiles(STRIP_LINES), self.bands)
        labels = np.zeros((STRIP_LINES, self.samples), np.uint8)
        order = np.random.default_rng(0).permutation(len(self.strips)).tolist()
        labeller.label(tiles[: self.calibrator.run(self.strips[order[-1]], tiles)], labels)
        start, done, seconds = time.thread_time(), 0, 0.0
        while seconds < (MOST_SECONDS if done < len(order) else LEAST_SECONDS):
            labeller.label(tiles[: self.calibrator.run(self.strips[order[done % len(order)]], tiles)], labels)
            done, seconds = done + 1, time.thread_time() - start
        return Speed(float(f"{done * STRIP_LINES / seconds:.3g}"), self.samples, self.bands)


def _product(material: Material, count: int) -> Floats:
    """Labelled and unlabelled pixels in their own shares. Neighbours stay together, as they are in a line's tiles."""
    parts = material.labelled.features, material.unlabelled.features
    rows = np.linspace(0, sum(map(len, parts)), count, endpoint=False).astype(np.intp)
    return np.concatenate([parts[0][rows[rows < len(parts[0])]], parts[1][rows[rows >= len(parts[0])] - len(parts[0])]])

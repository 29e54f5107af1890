"""What the belt looks like. Product is whatever differs from it, darker or brighter."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError
from inline.spectra.archive import pack, require, unpack
from inline.spectra.calibration import Calibrator
from inline.spectra.references import References, medians

if TYPE_CHECKING:
    from inline.files.captures import Capture

FORMAT = 1
MOST_PROBES = 8
MOST_PIXELS = 8192  # that a belt is learnt from
BORDER_LINES = 256  # whose two ends stand for a capture's sides
NOISE_MARGIN = 4.5  # standard deviations beyond the typical belt pixel: under one false pixel in a million
LEAST_DIFFERENCE = 0.012  # of reflectance, root mean square: less is never product, however clean the belt
LEAST_TEXTURE = 0.08  # the belt's brightness may always vary by this share
DEEPEST_SHADOW = 0.3
COLOURED = 0.15  # the sine of the angle between a belt's spectrum and grey, from which shadow can be told from stone

Doubles = NDArray[np.float64]


class Belt(msgspec.Struct, frozen=True, eq=False):
    """A pixel is belt if, at the probe bands, it is within `threshold` of `spectrum` at some allowed brightness."""

    spectrum: NDArray[np.float64]  # reflectance, by band
    spread: NDArray[np.float64]  # by band, once brightness is allowed for
    probes: NDArray[np.int64]
    darkest: float
    brightest: float
    threshold: float  # on the sum over the probes of (difference / spread)²

    def __post_init__(self) -> None:
        require(self.spectrum.ndim == 1 and self.spectrum.shape == self.spread.shape, "spectrum and spread differ")
        require((self.spread > 0).all(), "a spread is not positive")
        require(self.probes.ndim == 1 and self.probes.dtype.kind == "i", "probes are not band numbers")
        require(0 <= self.probes.min() <= self.probes.max() < len(self.spectrum), "a probe is not a band")

    @classmethod
    def of_spectra(cls, spectra: NDArray[Any]) -> Belt:
        """From pixels × bands of reflectance, more than half of them belt."""
        if len(spectra) > MOST_PIXELS:
            spectra = spectra[np.random.default_rng(0).choice(len(spectra), MOST_PIXELS, replace=False)]
        pixels = np.nan_to_num(spectra.astype(np.float64), nan=0, posinf=0, neginf=0)
        core = _closest_half(pixels)
        belt, taken = cls._fitted(core, _probe_bands(core)), np.zeros(len(pixels), np.bool_)
        for _ in range(6):  # the half understates the spread; take in what it accounts for, and fit again
            near = belt.distances(pixels) <= belt.threshold
            if not near.any() or (near == taken).all():
                break
            belt, taken = cls._fitted(pixels[near], belt.probes), near
        if _colourfulness(belt.spectrum[belt.probes]) < COLOURED:
            return belt
        return msgspec.structs.replace(belt, darkest=min(belt.darkest, DEEPEST_SHADOW))

    @classmethod
    def of_lines(cls, raw: NDArray[Any], references: References) -> Belt:
        """From raw lines × bands × samples of empty belt."""
        return cls._of_rows(lambda line: raw[line : line + 1], len(raw), references)

    @classmethod
    def of_capture(cls, capture: Capture, references: References) -> Belt:
        """From a capture of empty belt."""
        return cls._of_rows(lambda line: capture.read(line, line + 1), capture.lines, references)

    @classmethod
    def of_border(cls, capture: Capture, references: References) -> Belt:
        """From a capture's outermost pixels. Product may touch a good part of them."""
        calibrator, lines = Calibrator(references, None), _evenly(capture.lines, BORDER_LINES)
        across = _evenly(capture.samples, max(BORDER_LINES, capture.samples * len(lines) // capture.lines))
        first, *last = (
            calibrator.reflectance(capture.read(line, line + 1), line)[0].T[across]
            for line in sorted({0, capture.lines - 1})
        )
        return cls.of_spectra(np.concatenate([first, _ends_of(capture, references, lines[1:-1]), *last]))

    @classmethod
    def _of_rows(cls, read: Any, lines: int, references: References) -> Belt:
        if not lines:
            raise InputError("the belt reference has no lines")
        calibrator = Calibrator(references, None)
        chosen = _evenly(lines, max(32, MOST_PIXELS // references.samples)).tolist()
        return cls.of_spectra(np.concatenate([calibrator.reflectance(read(line), line)[0].T for line in chosen]))

    @classmethod
    def _fitted(cls, pixels: Doubles, probes: NDArray[np.int64]) -> Belt:
        spectrum, threshold = pixels.mean(axis=0), (np.sqrt(len(probes)) + NOISE_MARGIN) ** 2
        least_spread = LEAST_DIFFERENCE * np.sqrt(len(probes) / threshold)
        brightness = np.ones(len(pixels))
        if _rms(spectrum[probes]) > LEAST_DIFFERENCE:
            brightness = pixels[:, probes] @ spectrum[probes] / (spectrum[probes] @ spectrum[probes])
        residuals = pixels - brightness[:, None] * spectrum
        freedom = len(probes) / max(1, len(probes) - 1)  # fitting the brightness takes up some of the noise
        spread = np.maximum(np.sqrt(freedom) * residuals.std(axis=0), least_spread)
        texture = max(LEAST_TEXTURE, NOISE_MARGIN * float(brightness.std()))
        return cls(spectrum, spread, probes, max(0.0, 1 - texture), 1 + texture, float(threshold))

    def distances(self, spectra: NDArray[Any]) -> Doubles:
        """What `threshold` is compared with, for pixels × bands."""
        pixels, belt = (values[..., self.probes] / self.spread[self.probes] for values in (spectra, self.spectrum))
        brightness = np.clip(pixels @ belt / max(belt @ belt, 1e-12), self.darkest, self.brightest)
        distances: Doubles = np.square(pixels - brightness[:, None] * belt).sum(axis=1)
        return distances

    def to_bytes(self) -> bytes:
        return pack("belt", FORMAT, self)

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "the belt reference") -> Belt:
        return unpack(data, name, "belt", FORMAT, cls)


def _ends_of(capture: Capture, references: References, lines: NDArray[np.int64]) -> NDArray[np.float32]:
    """The reflectance of the first and last pixel of each line, as pixels × bands."""
    if not len(lines):
        return np.empty((0, capture.bands), np.float32)
    columns, narrow = references.for_ends(lines)
    ends = Calibrator(narrow, None).reflectance(capture.read_columns(lines, columns))[..., [0, -1]]
    return ends.swapaxes(1, 2).reshape(-1, capture.bands)


def _evenly(count: int, most: int) -> NDArray[np.int64]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def _rms(values: Doubles) -> float:
    return float(np.sqrt(np.square(values).mean()))


def _colourfulness(spectrum: Doubles) -> float:
    return float(spectrum.std()) / max(_rms(spectrum), 4 * LEAST_DIFFERENCE)


def _closest_half(pixels: Doubles) -> Doubles:
    core = pixels
    for _ in range(4):
        distances = np.abs(pixels - medians(core.T)).sum(axis=1)
        core = pixels[distances <= medians(distances)]
    return core


def _probe_bands(pixels: Doubles) -> NDArray[np.int64]:
    """Bands from all over the spectrum, leaving out its noisy ends."""
    if pixels.shape[1] <= MOST_PROBES:
        return np.arange(pixels.shape[1])
    noise = np.abs(np.gradient(pixels - pixels.mean(axis=0), axis=1)).mean(axis=0)
    quiet = np.flatnonzero(noise <= max(3 * np.median(noise), LEAST_DIFFERENCE / 4))
    return np.unique(quiet[((np.arange(MOST_PROBES) + 0.5) * len(quiet) / MOST_PROBES).astype(np.int64)])

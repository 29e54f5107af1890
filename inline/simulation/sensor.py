"""From reflectance to raw counts: lamp, lens, sensor and noise."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.simulation.noise import key_of, scrambled
from inline.simulation.optics import Optics
from inline.vectors import kernel

Singles = NDArray[np.float32]

WHITE_LEVEL = 0.72  # of full scale, in the best lit cell
DARK_LEVEL = 0.035
FULL_WELL_ELECTRONS = 30_000
READ_NOISE_ELECTRONS = 25
_NOISE_STARTS = 1 << 16


class Sensor:
    """One camera's fixed patterns. They depend on the optics alone, so its references hold for every seed."""

    def __init__(self, optics: Optics) -> None:
        self._optics = optics
        random = np.random.default_rng(key_of(optics.rows, optics.bands, optics.samples))
        shape = (optics.rows, optics.bands, optics.samples)
        across = np.linspace(-1, 1, optics.samples)
        along = np.linspace(-1, 1, optics.rows + 2)[1:-1, None, None]
        # The lens darkens the edges, and a row of lamps ripples.
        light = (1 - 0.24 * across**2 - 0.12 * along**2) * (1 + 0.04 * np.sin(8 * across + 1) + 0.03 * across)
        gains = light * _band_gains(optics)[:, None] * (1 + 0.012 * random.standard_normal(shape, np.float32))
        self.white = (WHITE_LEVEL * optics.full_scale * gains / light.max()).astype(np.float32)
        offsets = 0.05 * random.standard_normal(shape, np.float32) + 0.04 * random.standard_normal(optics.samples)
        self.dark = (DARK_LEVEL * optics.full_scale * (1 + offsets)).astype(np.float32)
        noise = random.standard_normal(_NOISE_STARTS + optics.samples)
        self.noise = ((noise - noise.mean()) / noise.std()).astype(np.float32)

    def flat(self, reflectance: float, lines: int) -> NDArray[Any]:
        """Raw lines of an even surface: 1 is the white tile, 0 the closed shutter."""
        optics = self._optics
        raw = np.empty((lines, optics.bands, optics.samples), optics.dtype)
        surface = np.full(raw.shape[1:], reflectance, np.float32)
        key = key_of(reflectance)
        for line in range(lines):
            expose(surface, self.white, self.dark, self.noise, optics.full_scale, 1.0, key, line, raw[line])
        return raw


def _band_gains(optics: Optics) -> NDArray[np.float64]:
    """A halogen lamp seen by silicon: a spectrograph is starved of blue. Filter cameras are balanced band by band."""
    if optics.wavelengths_nm is None or optics.rows > 1:
        return np.linspace(1, 0.88, optics.bands)
    return np.asarray(0.1 + 0.9 * np.exp(-0.5 * ((np.array(optics.wavelengths_nm) - 680) / 135) ** 2))


@kernel
def expose(
    reflectance: Singles,
    white: Singles,
    dark: Singles,
    noise: Singles,
    full_scale: int,
    lamp: float,
    key: int,
    line: int,
    into: NDArray[Any],
) -> None:
    """One line of bands × samples. Each band reads its noise from a random place in the table."""
    bands, samples = reflectance.shape
    row = line % len(white)
    most, brightness = np.float32(full_scale), np.float32(lamp)
    count_per_electron = np.float32(full_scale / FULL_WELL_ELECTRONS)
    read_variance = np.float32((READ_NOISE_ELECTRONS * count_per_electron) ** 2)
    for band in range(bands):
        start = np.uint64(scrambled(key, line * bands + band) % _NOISE_STARTS)
        for sample in range(samples):
            mean = dark[row, band, sample] + brightness * white[row, band, sample] * reflectance[band, sample]
            spread = np.sqrt(read_variance + count_per_electron * mean)
            count = mean + spread * noise[start + np.uint64(sample)] + np.float32(0.5)
            into[band, sample] = np.int32(min(max(count, np.float32(0)), most))

"""Reading the lamp's brightness off the belt, between the pieces."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from inline.vectors import Floats

if TYPE_CHECKING:
    from inline.spectra.background import Belt

BARE_SHARE = 0.2  # of a line: the least bare belt to go by


def shows_lamp(belt: Belt) -> bool:
    """False for a belt so black that it looks the same with the lamp off."""
    return bool(np.square(belt.spectrum[belt.probes] / belt.spread[belt.probes]).sum() >= 2 * belt.threshold)


def level_from_belt(pixels: Floats, belt: Belt) -> float:
    """From a line's reflectance at the probe bands, probes × pixels. NaN if the belt is black or hidden.

    Bare belt keeps its colour under any lamp. Among the pixels truest to that colour, the most common brightness is
    the lamp's; shadows are spread thinly below it.
    """
    spread = belt.spread[belt.probes]
    spectrum, seen = belt.spectrum[belt.probes] / spread, pixels / spread[:, None]
    power, enough = spectrum @ spectrum, max(2, int(BARE_SHARE * pixels.shape[1]))
    if not shows_lamp(belt):
        return np.nan
    brightness = spectrum @ seen / power
    off_colour = np.square(seen - spectrum[:, None] * brightness).sum(axis=0)
    possible = off_colour <= belt.threshold * np.maximum(brightness, 1) ** 2
    if np.count_nonzero(possible) < enough:
        return np.nan
    brightness = brightness[possible]
    tint = off_colour[possible] / (brightness**2 + 1e-4)
    levels = np.sort(brightness[tint <= 4 * np.partition(tint, enough - 1)[enough - 1] + 1e-6])
    low, high = levels[: len(levels) - enough + 1], levels[enough - 1 :]
    densest = np.argmin((high - low) / (np.abs(high) + 0.01))
    return float(levels[densest + enough // 2])

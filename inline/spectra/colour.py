"""Pseudo-colour: any number of bands averaged into red, green and blue."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

CHANNELS_NM = ((590, 700), (495, 590), (400, 495))  # red, green, blue
SCREEN_GAMMA = 2.2


def colour_weights(bands: int, wavelengths_nm: ArrayLike | None = None) -> NDArray[np.float32]:
    """Bands × 3, so that `spectra @ weights` is red, green and blue.

    Three bands of no stated wavelength are those already. Bands that the eye cannot see are shared out in thirds, with
    the longest waves as red.
    """
    weights = np.zeros((bands, 3), np.float32)
    if wavelengths_nm is not None:
        nm = np.asarray(wavelengths_nm, np.float64)
        seen = [(nm >= low) & (nm < high) for low, high in CHANNELS_NM]
        if sum(inside.any() for inside in seen) >= 2:
            for channel, inside in enumerate(seen):
                nearest = np.abs(nm - np.mean(CHANNELS_NM[channel])).argmin()
                weights[inside if inside.any() else nearest, channel] = 1
    elif bands == 3:
        weights[:] = np.eye(3)
    if not weights.any():
        for channel, third in enumerate((2, 1, 0)):
            first = third * bands // 3
            weights[first : max((third + 1) * bands // 3, first + 1), channel] = 1
    weights /= weights.sum(axis=0)
    return weights


def white_level(rgb: NDArray[np.float32]) -> float:
    """1 for what looks like reflectance; for raw counts or a very dark picture, its brightest but for a few."""
    some = rgb.ravel()[:: rgb.size // 30_000 * 3 + 1]
    some = some[np.isfinite(some)]
    brightest = float(np.quantile(some, 0.999)) if len(some) else 1.0
    return 1.0 if 0.1 <= brightest <= 2 or brightest < 1e-30 else brightest


def screen_levels(rgb: ArrayLike, white: float = 1.0, gamma: float = SCREEN_GAMMA) -> NDArray[np.uint8]:
    """Reflectance as levels of 0 to 255. A photograph has its gamma already: give it `gamma=1`. NaN is black."""
    shares = np.fmin(np.fmax(np.asarray(rgb, np.float32) / np.float32(white), 0), 1)
    levels: NDArray[np.uint8] = (shares ** np.float32(1 / gamma) * 255 + 0.5).astype(np.uint8)
    return levels


def pseudo_colour(
    spectra: ArrayLike, wavelengths_nm: ArrayLike | None = None, white: float = 1.0, gamma: float = SCREEN_GAMMA
) -> NDArray[np.uint8]:
    """The 8-bit colours of reflectance whose last axis is the bands."""
    values = np.asarray(spectra, np.float32)
    return screen_levels(values @ colour_weights(values.shape[-1], wavelengths_nm), white, gamma)

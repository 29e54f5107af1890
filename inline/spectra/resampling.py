"""Making the bands that a model wants out of those that a camera has."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError

SAME_BAND_NM = 0.05  # headers round their wavelengths
FINE_GAP_NM = 15.0  # reflectance is smooth enough to interpolate across this, however fine the model's bands
WIDEST_GAP_NM = 30.0  # and never across more than this


def band_mixture(
    groups: NDArray[np.int64], model_nm: NDArray[Any] | None, camera_nm: Sequence[float] | NDArray[Any] | None
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """A row of `groups` lists the model's bands whose mean is wanted. Gives the camera's bands and their weights."""
    if model_nm is None or camera_nm is None:
        return groups, np.full(groups.shape, 1 / groups.shape[1])
    camera, wanted = np.asarray(camera_nm, float), model_nm[groups]
    if camera.shape == model_nm.shape and np.abs(camera - model_nm).max() <= SAME_BAND_NM:
        return band_mixture(groups, None, None)
    position = np.interp(wanted, camera, np.arange(len(camera)))
    nearest = position.round().astype(np.int64)
    matched = np.abs(camera[nearest] - wanted) <= SAME_BAND_NM
    if matched.all():
        return band_mixture(nearest, None, None)

    below = np.where(matched, nearest, position.astype(np.int64))
    above = np.where(matched, nearest, np.minimum(below + 1, len(camera) - 1))
    spacing = float(np.median(np.diff(model_nm))) if len(model_nm) > 1 else 0.0
    overhang = min(spacing, FINE_GAP_NM) / 2  # an end band is about this wide
    if wanted.min() < camera[0] - overhang or wanted.max() > camera[-1] + overhang:
        raise InputError(
            f"the model needs wavelengths from {wanted.min():g} to {wanted.max():g} nm, "
            f"but the picture has {camera[0]:g} to {camera[-1]:g} nm"
        )
    too_wide = camera[above] - camera[below] > np.clip(2 * spacing, FINE_GAP_NM, WIDEST_GAP_NM)
    if too_wide.any():
        raise InputError(
            f"the model needs the wavelength {wanted[too_wide][0]:g} nm, but the picture's nearest bands are at "
            f"{camera[below[too_wide][0]]:g} and {camera[above[too_wide][0]]:g} nm: too far apart to resample"
        )
    share = np.where(matched, 0, position - below)
    return np.hstack([below, above]), np.hstack([1 - share, share]) / groups.shape[1]

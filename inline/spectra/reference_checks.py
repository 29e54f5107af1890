"""Whether lines from a running camera show what they should: darkness, the white tile, or clean and empty belt."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError
from inline.spectra.calibration import Calibrator
from inline.spectra.references import WEAK_BAND, References
from inline.spectra.tiles import Tiles

STEADY, MOST_UNSTEADY_SHARE = 0.03, 0.2  # of full scale; of the frames
BRIGHTEST_DARK, MOST_DARK_CONTRAST = 0.25, 0.015  # of full scale
MOST_DARK_RISE = 0.02  # of full scale, above the last dark
DIMMEST_WHITE = 0.25  # of full scale, in the brightest bands
DIMMEST_NEW_WHITE = 0.5  # of the last white, in any band
MOST_PRODUCT_SHARE = 0.005
STREAK_SHARE = 0.8  # of the lines


def steady_mean(frames: NDArray[Any], full_scale: float) -> NDArray[np.float32]:
    """Of frames × rows × bands × samples, less the odd damaged one."""
    profiles = frames.mean(axis=(1, 2), dtype=np.float32)
    steady = np.quantile(abs(profiles - np.median(profiles, axis=0)), 0.99, axis=1) < STEADY * full_scale
    if 1 - steady.mean() > MOST_UNSTEADY_SHARE:
        raise InputError("the picture keeps changing: is product passing, or the lamp flickering?")
    mean: NDArray[np.float32] = frames[steady].mean(axis=0, dtype=np.float32)
    return mean


def require_dark(dark: NDArray[np.float32], full_scale: float, old: NDArray[np.float32] | None) -> None:
    """`old` is the last dark at this exposure."""
    levels = np.median(dark, axis=(0, 2))
    if levels.max() > BRIGHTEST_DARK * full_scale or np.ptp(levels) > MOST_DARK_CONTRAST * full_scale:
        raise InputError(
            f"light reaches the camera ({levels.min():.0f} to {levels.max():.0f} counts): close its shutter or cap it"
        )
    if old is not None and (rise := np.median(dark) - np.median(old)) > MOST_DARK_RISE * full_scale:
        raise InputError(
            f"this is {rise:.0f} counts above the last dark: close the camera's shutter or cap it. "
            "If its black level really has changed, delete the old dark first."
        )


def require_white(new: References, old: References | None) -> None:
    spans = np.median(new.white - new.dark, axis=(0, 2))
    if new.full_scale and (share := spans.max() / new.full_scale) < DIMMEST_WHITE:
        raise InputError(f"the white reaches only {share:.0%} of full scale: is the white tile under the camera?")
    if old and old.exposure_us == new.exposure_us:
        before = np.median(old.white - old.dark, axis=(0, 2))
        lit = before > 4 * WEAK_BAND * before.max()
        if (share := (spans[lit] / before[lit]).min()) < DIMMEST_NEW_WHITE:
            raise InputError(
                f"in some bands this is only {share:.0%} of the last white: is the white tile under the camera? "
                "If the light really has changed so much, delete the old white first."
            )


def product_in(raw: NDArray[Any], calibrator: Calibrator, lamp: float = 1.0) -> NDArray[np.bool_]:
    tiles = Tiles.buffer(calibrator.most_tiles(len(raw)), calibrator.bands)
    return Tiles.over(tiles[: calibrator.run(raw, tiles, 0, lamp)], calibrator.bands).mask(len(raw), calibrator.samples)


def require_empty(product: NDArray[np.bool_]) -> None:
    if product.mean() > MOST_PRODUCT_SHARE:
        raise InputError(f"{product.mean():.1%} of the belt differs from the rest: it must be empty and clean")


def streaks_in(product: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The ranges of columns that hardly ever look like belt."""
    edges = np.flatnonzero(np.diff(product.mean(axis=0) > STREAK_SHARE, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))

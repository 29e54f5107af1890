"""What is done to a spectrum before a model sees it: pick bands, bin, smooth, crop, then normalise or differentiate."""

from collections.abc import Sequence
from typing import Any, Literal, Self, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError
from inline.spectra.features import Pixels, Plan
from inline.spectra.resampling import band_mixture
from inline.spectra.tiles import in_batches
from inline.vectors import Floats

Method = Literal["none", "snv", "snv-mod", "d1", "d2"]
METHODS: tuple[Method, ...] = get_args(Method)
Wavelengths = Sequence[float] | NDArray[Any] | None

THESIS_SMOOTHING, THESIS_CROP_NM = 7, (450.0, 870.0)
MOST_SMOOTHING = 51
DENSE_BANDS, DENSE_SPACING_NM = 32, 12.0
SILICON_LIMIT_NM = 1100.0  # the crop suits the cameras that it was chosen for
POLYNOMIAL_ORDER = 2


class Preprocessing(msgspec.Struct, frozen=True):
    method: Method = "none"
    smoothing: int = 0  # the Savitzky-Golay window, in bands; 0 for none, though a derivative takes at least 3
    crop_nm: tuple[float, float] | None = None
    binning: int = 1  # this many neighbouring bands become their mean
    bands: tuple[int, ...] | None = None  # the only ones to use, counted from 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"there is no preprocessing {self.method!r}; choose from {', '.join(METHODS)}")
        if self.smoothing and (self.smoothing % 2 == 0 or not 0 < self.smoothing <= MOST_SMOOTHING):
            raise InputError(
                f"smoothing takes 0 or an odd number of bands up to {MOST_SMOOTHING}: not {self.smoothing}"
            )
        if self.binning < 1:
            raise InputError(f"binning takes 1 band or more, not {self.binning}")

    @classmethod
    def default_for(cls, wavelengths_nm: Wavelengths, method: Method | None = None) -> Self:
        """The thesis's chain where the spectra are dense, and otherwise the method alone."""
        nm = np.asarray(() if wavelengths_nm is None else wavelengths_nm, float)
        if method == "none" or len(nm) < DENSE_BANDS or np.median(np.diff(nm)) > DENSE_SPACING_NM:
            return cls(method or "none")
        low, high = THESIS_CROP_NM
        suits = nm[-1] <= SILICON_LIMIT_NM and np.mean((nm >= low) & (nm <= high)) > 0.55
        return cls(method or "snv-mod", THESIS_SMOOTHING, THESIS_CROP_NM if suits else None)

    def apply(self, spectra: NDArray[Any], wavelengths_nm: Wavelengths = None) -> Floats:
        """Pixels × bands to pixels × features, through the line's own kernel."""
        plan = self.plan(spectra.shape[1], wavelengths_nm)
        return in_batches(spectra, spectra.shape[1], lambda tiles: Pixels(tiles, plan).features())

    def plan(self, bands: int, wavelengths_nm: Wavelengths = None, camera_nm: Wavelengths = None) -> Plan:
        """For spectra of these bands; or, given `camera_nm`, for that camera's spectra, resampled to these bands."""
        chosen = np.arange(bands) if self.bands is None else np.array(self.bands, np.int64)
        if not len(chosen) or chosen.min() < 0 or chosen.max() >= bands:
            raise InputError(f"the chosen bands {self.bands} are not among the {bands} that there are")
        taps, least = self._taps(), 2 if self.method.startswith("snv") else 1
        binning = min(self.binning, len(chosen) + 1)
        groups = chosen[: len(chosen) // binning * binning].reshape(-1, binning)
        reach = len(taps) // 2
        kept = np.arange(reach, len(groups) - reach)
        nm = None if wavelengths_nm is None else np.asarray(wavelengths_nm, float)
        if self.crop_nm is not None:
            if nm is None:
                raise InputError("a crop in nanometres needs wavelengths, and these spectra have none")
            centres = nm[groups[kept]].mean(axis=1)
            kept = kept[(centres >= self.crop_nm[0]) & (centres <= self.crop_nm[1])]
        if len(kept) < least:
            raise InputError(f"{self} leaves {len(kept)} of {bands} bands, and needs {least}")
        sources, weights = band_mixture(groups[kept[0] - reach : kept[-1] + reach + 1], nm, camera_nm)
        return Plan.of(sources, weights, taps, snv=least == 2, keep_mean=self.method == "snv-mod")

    def __str__(self) -> str:
        steps = {
            f"{len(self.bands or ())} chosen bands": self.bands,
            f"binning by {self.binning}": self.binning > 1,
            f"smoothing over {self.smoothing} bands": self.smoothing > 1,
            "crop to {:g}–{:g} nm".format(*self.crop_nm or (0, 0)): self.crop_nm,
            self.method: self.method != "none",
        }
        return ", ".join(text for text, used in steps.items() if used) or "none"

    def _taps(self) -> NDArray[np.float64]:
        """Savitzky-Golay: a derivative, by band, at the middle of the parabola fitted to a window."""
        derivative = {"d1": 1, "d2": 2}.get(self.method, 0)
        if not derivative and self.smoothing <= POLYNOMIAL_ORDER + 1:
            return np.ones(1)
        reach = max(self.smoothing // 2, 1)
        powers = np.vander(np.arange(-reach, reach + 1.0), POLYNOMIAL_ORDER + 1, increasing=True)
        return np.asarray(np.linalg.pinv(powers)[derivative] * max(derivative, 1), np.float64)

"""A simulated camera: where it looks, and in which colours."""

from statistics import NormalDist
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from drivers.settings import Count, Positive, Settings
from inline.simulation.materials import Floats

_COLOUR_NM, _COLOUR_WIDTHS_NM = (605.0, 538.0, 462.0), (64.0, 70.0, 52.0)  # R, G, B
_FILTER_TAPS = 24


def spread_nm(first: float, last: float, bands: int) -> tuple[float, ...]:
    """Evenly spaced band centres."""
    return tuple(np.linspace(first, last, bands).round(2).tolist())


class Optics(Settings):
    samples: Count = 318
    mm_per_pixel: Positive = 1.0
    across_offset_mm: float = 0.0  # where sample 0 starts
    # None is a colour camera, whose bands are R, G, B.
    wavelengths_nm: Annotated[tuple[Annotated[float, Field(ge=350, le=1100)], ...], Field(min_length=1)] | None = (
        spread_nm(430, 900, 104)
    )
    bandwidths_nm: tuple[Annotated[float, Field(gt=0, le=150)], ...] | None = None  # filters' widths at half height
    bits: Annotated[int, Field(ge=8, le=16)] = 12
    rows: Count = 1  # an area camera's: line n is its row n % rows
    white_strip: tuple[int, int] | None = None  # the first sample that sees it, and the first that no longer does

    @property
    def bands(self) -> int:
        return len(self.wavelengths_nm or _COLOUR_NM)

    @property
    def dtype(self) -> str:
        return "uint8" if self.bits == 8 else "uint16"

    @property
    def full_scale(self) -> int:
        return (1 << self.bits) - 1

    @property
    def across_mm(self) -> Floats:
        """The centre of each sample."""
        return self.across_offset_mm + (np.arange(self.samples, dtype=np.float64) + 0.5) * self.mm_per_pixel

    @property
    def taps_nm(self) -> Floats:
        """Bands × taps: wavelengths that each carry an equal share of a band's response."""
        if self.wavelengths_nm and not self.bandwidths_nm:
            return np.array(self.wavelengths_nm)[:, None]
        centres = np.array(self.wavelengths_nm or _COLOUR_NM)[:, None]
        widths = np.array(self.bandwidths_nm or _COLOUR_WIDTHS_NM)[:, None]
        taps = [NormalDist(0, 1 / 2.355).inv_cdf((tap + 0.5) / _FILTER_TAPS) for tap in range(_FILTER_TAPS)]
        return np.asarray(centres + widths * taps)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.bandwidths_nm and len(self.bandwidths_nm) != self.bands:
            raise ValueError(f"{len(self.bandwidths_nm)} bandwidths_nm do not match {self.bands} bands")
        if self.white_strip and not 0 <= self.white_strip[0] < self.white_strip[1] <= self.samples:
            raise ValueError(f"white_strip must be two rising sample numbers from 0 to {self.samples}")
        return self

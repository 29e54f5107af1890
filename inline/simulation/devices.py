"""The line file's tables for simulated hardware. They say what is really so, whatever the line is told elsewhere."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from drivers.cameras.base import FrameFormat
from drivers.settings import Count, NotNegative, Positive, Settings, Share
from inline.grading.geometry import Nozzles
from inline.simulation.settings import BeltSettings

SIMULATED_PORT = "simulated"
Nanometres = Annotated[float, Field(ge=350, le=1100, strict=True)]


class Simulation(BeltSettings):
    speed_m_per_s: Positive | None = None  # without one, the [belt] table's
    outlets: dict[str, Nozzles] = Field(default_factory=dict)  # one that is left out is where the line thinks it is
    maintenance: StrictBool = False  # the controller's input
    clock_error_ppm: Annotated[float, Field(ge=-10_000, le=10_000, strict=True)] = 100.0
    usb_delay_ms: tuple[NotNegative, NotNegative] = (0.5, 1.5)
    corrupted_share: Share = 0.0  # of the frames on the serial cable


class Spectrum(Settings):
    from_nm: Nanometres = 430.0
    to_nm: Nanometres = 900.0
    bands: Annotated[int, Field(ge=2, le=1024, strict=True)] = 104


class SimulatedCameraSettings(Settings):
    kind: Literal["simulated"]
    samples: Annotated[Count, Field(le=16_384)] = 318
    spectrum: Spectrum | Annotated[tuple[Nanometres, ...], Field(min_length=1)] | Literal["colour"] = Spectrum()
    bandwidths_nm: tuple[Positive, ...] | None = None  # of filters, at half height
    bits: Annotated[int, Field(ge=8, le=16, strict=True)] = 12
    rate_hz: Annotated[Positive, Field(le=1e6)] = 1000.0  # lines a second, or an area camera's frames
    rows: Annotated[Count, Field(le=8192)] = 1
    area: StrictBool = False
    triggered: StrictBool = False  # by the belt, so that it slows down with it
    exposure_us: Positive = 500.0
    mm_per_pixel: Positive = 1.0
    offset_mm: Annotated[float, Field(strict=True)] = 0.0
    across_mm: Annotated[float, Field(strict=True)] = 0.0
    white_strip: tuple[int, int] | None = None
    views: tuple[
        Count, ...
    ] = ()  # of whole fruit: those that it takes, counted from 1, in equal stretches of its frame
    loop_lines: Count | None = None  # this many are drawn beforehand and repeated, which takes far less CPU

    @model_validator(mode="after")
    def _rises(self) -> Self:
        listed = self.wavelengths_nm or ()
        if sorted(set(listed)) != list(listed):
            raise ValueError("the spectrum's wavelengths must rise")
        if self.bandwidths_nm and len(self.bandwidths_nm) != len(listed):
            raise ValueError("bandwidths_nm needs a width for each of the spectrum's wavelengths")
        if self.views and (not self.area or self.rows % len(self.views) or self.loop_lines):
            raise ValueError("views need area = true, rows that divide evenly among them, and no loop_lines")
        return self

    @property
    def wavelengths_nm(self) -> tuple[float, ...] | None:
        if isinstance(spectrum := self.spectrum, Spectrum):
            step_nm = (spectrum.to_nm - spectrum.from_nm) / (spectrum.bands - 1)
            return tuple(round(spectrum.from_nm + band * step_nm, 2) for band in range(spectrum.bands))
        return spectrum if isinstance(spectrum, tuple) else None

    @property
    def frames_per_s(self) -> float:
        return self.rate_hz if self.area else self.rate_hz / self.rows

    def format(self) -> FrameFormat:
        listed, dtype = self.wavelengths_nm, "uint8" if self.bits == 8 else "uint16"
        return FrameFormat(self.rows, len(listed or "RGB"), self.samples, dtype, 2**self.bits - 1, listed, self.area)

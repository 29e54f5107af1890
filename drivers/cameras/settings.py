"""A camera's `device` table in the line file. Only opening a camera imports harvesters and numba."""

from abc import abstractmethod
from itertools import pairwise
from statistics import fmean
from typing import Annotated, Literal, Self

from pydantic import Field, PrivateAttr, StrictBool, StrictInt, field_validator, model_validator

from drivers.cameras.base import Camera, FrameFormat
from drivers.cameras.layout import Layout
from drivers.cameras.pixel_formats import PixelFormat, format_named
from drivers.cameras.wavelengths import read_wavelengths_nm
from drivers.settings import Count, NotNegative, Positive, RelativePath, Settings

FeatureValue = StrictBool | StrictInt | float | str
Pixels = Annotated[Count, Field(le=32_768)]
Binning = Annotated[Count, Field(le=128)]
LARGEST_IMAGE_PIXELS = 1 << 26


class Trigger(Settings):
    source: str  # such as Line0 or Encoder0
    activation: str | None = None  # such as RisingEdge
    missed_counter: str | None = None  # the feature in which the camera counts the triggers that it missed


class GenICamSettings(Settings):
    producer: RelativePath | None = None  # a .cti file; without one, those on GENICAM_GENTL64_PATH
    serial: str | None = Field(None, coerce_numbers_to_str=True)
    pixel_format: str
    samples: Pixels  # the sensor's pixels across the belt
    rate_hz: Annotated[Positive, Field(le=1e6)]  # lines a second, or an area camera's frames; when triggered, the most
    exposure_us: Positive | None = None  # without one, the camera keeps its own
    trigger: Trigger | None = None
    flip_across: bool = False
    full_scale: Count | None = None  # for a sensor that saturates below its pixel format's highest count
    timestamps: Literal["buffer", "chunk", "none"] = "buffer"
    stamped_at: Literal["exposure start", "exposure end"] = "exposure start"
    delivery_ms: NotNegative = 0.0  # from a frame's last exposure to its arrival; counts only without a clock latch
    check_picture: bool = True
    features: tuple[dict[str, FeatureValue], ...] = ()  # set in order; a list of tables can use a selector twice

    @field_validator("features", mode="before")
    @classmethod
    def _one_table_or_several(cls, features: object) -> object:
        return [features] if isinstance(features, dict) else features

    @field_validator("pixel_format")
    @classmethod
    def _known_format(cls, name: str) -> str:
        format_named(name)
        return name

    @property
    def pixels(self) -> PixelFormat:
        return format_named(self.pixel_format)

    @property
    def triggered(self) -> bool:
        return self.trigger is not None

    @property
    def exposures_per_frame(self) -> int:
        return 1

    @property
    def frames_per_s(self) -> float:
        return self.rate_hz / self.exposures_per_frame

    @property
    def saturation(self) -> int:
        return self.full_scale or (1 << self.pixels.bits) - 1

    @abstractmethod
    def layout(self) -> Layout: ...

    @abstractmethod
    def format(self) -> FrameFormat: ...

    @abstractmethod
    def open(self) -> Camera: ...

    def _check_image(self) -> None:
        layout = self.layout()
        if layout.width * layout.height > LARGEST_IMAGE_PIXELS:
            raise ValueError(f"an image of {layout.width} × {layout.height} is over the limit of 64 megapixels")
        if self.pixels.row_bits(layout.width) % 8:
            raise ValueError(
                f"a row of {layout.width} pixels in {self.pixel_format} ends inside a byte; "
                "use a width that 4 divides, or a format that is not packed"
            )
        if self.saturation >= 1 << self.pixels.bits:
            raise ValueError(f"full_scale is {self.full_scale}, more than {self.pixel_format} can hold")
        if self.exposure_us and self.exposure_us > 1e6 / self.rate_hz:
            raise ValueError(
                f"exposure_us is {self.exposure_us:g}, but rate_hz = {self.rate_hz:g} "
                f"leaves {1e6 / self.rate_hz:g} µs for each exposure"
            )


class ImSpectorSettings(GenICamSettings):
    """A spectrograph: each image is one line of the belt, spread into its spectrum."""

    kind: Literal["imspector"] = "imspector"
    pixel_format: str = "Mono12"
    bands: Pixels  # the sensor's pixels along the spectrum
    bands_are: Literal["rows", "columns"] = "rows"
    wavelengths: RelativePath | None = None  # a .wls file or an ENVI header
    wavelength_polynomial: tuple[float, ...] | None = Field(None, min_length=2, max_length=8)  # constant term first
    flip_spectrum: bool = False  # the sensor's first band is the calibration's last
    spectral_binning: Binning = 1
    spatial_binning: Binning = 1
    binning_in: Literal["camera", "software"] = "camera"
    regions_nm: tuple[tuple[Positive, Positive], ...] = Field((), max_length=512)
    regions_in: Literal["camera", "software"] = "software"

    _kept_nm: dict[int, float] = PrivateAttr()  # by binned band on the sensor, with wavelengths rising

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.pixels.colour:
            raise ValueError(f"a spectrograph sends a Mono pixel format, not {self.pixel_format}")
        if self.spectral_binning > self.bands or self.spatial_binning > self.samples:
            raise ValueError(f"the binning is larger than the sensor's {self.samples} samples or {self.bands} bands")
        if self.camera_picks_regions and (self.bands_are != "rows" or self.camera_binning != (1, 1)):
            raise ValueError('regions_in = "camera" needs bands_are = "rows", and binning_in = "software" to bin')
        binned_nm = self._binned_wavelengths_nm()
        for low, high in self.regions_nm:
            if not any(low <= nm <= high for nm in binned_nm):
                raise ValueError(
                    f"no band lies in the region from {low:g} up to {high:g} nm; "
                    f"the camera sees {min(binned_nm):g} to {max(binned_nm):g} nm"
                )
        self._kept_nm = {
            band: nm
            for band, nm in sorted(enumerate(binned_nm), key=lambda pair: pair[1])
            if not self.regions_nm or any(low <= nm <= high for low, high in self.regions_nm)
        }
        self._check_image()
        return self

    def _binned_wavelengths_nm(self) -> list[float]:
        """One for each binned band, in the sensor's order."""
        if self.wavelengths and not self.wavelength_polynomial:
            source, listed = str(self.wavelengths), list(read_wavelengths_nm(self.wavelengths))
        elif self.wavelength_polynomial and not self.wavelengths:
            source, terms = "wavelength_polynomial", list(enumerate(self.wavelength_polynomial))
            listed = [sum(factor * band**power for power, factor in terms) for band in range(self.bands)]
        else:
            raise ValueError("give either wavelengths (a .wls file or an ENVI header) or wavelength_polynomial")
        if stray := [nm for nm in listed if not 100 <= nm <= 20_000]:
            raise ValueError(f"{source} gives a wavelength of {stray[0]:g}; they must be in nm, from 100 to 20,000")
        rising = listed[-1] > listed[0]
        for before, after in pairwise(listed):
            if after == before or (after > before) != rising:
                raise ValueError(f"the wavelengths of {source} repeat or turn back at {before:g} nm")
        if self.flip_spectrum:
            listed.reverse()
        size = self.spectral_binning
        count = self.bands // size
        if len(listed) == self.bands:
            return [fmean(listed[band * size : (band + 1) * size]) for band in range(count)]
        if len(listed) != count:
            binned = f", or {count} after binning" if size > 1 else ""
            raise ValueError(f"{source} lists {len(listed)} wavelengths, but the sensor has {self.bands} bands{binned}")
        return listed

    @property
    def camera_binning(self) -> tuple[int, int]:
        """Spatial, then spectral."""
        return (self.spatial_binning, self.spectral_binning) if self.binning_in == "camera" else (1, 1)

    @property
    def camera_picks_regions(self) -> bool:
        return bool(self.regions_nm) and self.regions_in == "camera"

    def sensor_regions(self) -> list[range]:
        """The runs of sensor rows that hold the kept bands."""
        size, kept = self.spectral_binning, self._kept_nm
        firsts = sorted(band for band in kept if band - 1 not in kept)
        lasts = sorted(band for band in kept if band + 1 not in kept)
        return [range(first * size, (last + 1) * size) for first, last in zip(firsts, lasts, strict=True)]

    def layout(self) -> Layout:
        spatial, spectral = self.camera_binning
        size = self.spectral_binning // spectral
        bands = list(self._kept_nm)
        across, along = self.samples // spatial, self.bands // spectral
        if self.camera_picks_regions:
            place = {band: place for place, band in enumerate(sorted(bands))}
            bands, along = [place[band] for band in bands], len(bands) * size
        transposed = self.bands_are == "columns"
        width, height = (along, across) if transposed else (across, along)
        slices = tuple(band * size + step for band in bands for step in range(size))
        binning = size, self.spatial_binning // spatial
        return Layout(self.pixels, width, height, transposed, slices, self.flip_across, self.saturation, *binning)

    def format(self) -> FrameFormat:
        wavelengths_nm = tuple(self._kept_nm.values())
        samples = self.samples // self.spatial_binning
        return FrameFormat(1, len(wavelengths_nm), samples, self.pixels.dtype, self.saturation, wavelengths_nm)

    def open(self) -> Camera:
        from drivers.cameras.imspector import ImSpector

        return ImSpector(self)


class PrismSettings(GenICamSettings):
    """A 3-CCD colour camera."""

    kind: Literal["3ccd"] = "3ccd"
    pixel_format: str = "RGB8"
    scan: Literal["area", "line"]
    rows: Pixels  # an area sensor's pixels along the belt, or the lines that a line-scan camera sends at once
    flip_rows: bool = False  # the belt enters an area camera's picture at its first row
    sideways: bool = False  # the belt runs along the rows of an area camera's sensor

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.pixels.colour:
            raise ValueError(f"a 3-CCD camera sends an RGB or BGR pixel format, not {self.pixel_format}")
        if self.scan == "line" and (self.flip_rows or self.sideways):
            raise ValueError("flip_rows and sideways are for area cameras; a line-scan camera's rows come in order")
        self._check_image()
        return self

    @property
    def exposures_per_frame(self) -> int:
        return self.rows if self.scan == "line" else 1

    def layout(self) -> Layout:
        width, height = (self.rows, self.samples) if self.sideways else (self.samples, self.rows)
        slices = tuple(range(self.rows)[:: -1 if self.flip_rows else 1])
        return Layout(self.pixels, width, height, self.sideways, slices, self.flip_across, self.saturation)

    def format(self) -> FrameFormat:
        return FrameFormat(self.rows, 3, self.samples, self.pixels.dtype, self.saturation, None, self.scan == "area")

    def open(self) -> Camera:
        from drivers.cameras.prism import Prism

        return Prism(self)

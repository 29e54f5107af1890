"""Captures in every format, read and written as strips of lines × bands × samples."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from drivers.envi_header import join_list, split_list
from inline.errors import InputError
from inline.files import envi_names
from inline.files.arrays import Cube, SomeLines, open_npy, size_text
from inline.files.envi import envi_writer, open_envi
from inline.files.images import (
    PICTURE_SUFFIXES,
    TIFF_SUFFIXES,
    read_picture,
    read_tiff,
)
from inline.files.lumo import LUMO_DARK, LUMO_WHITE, lumo_header, lumo_reference
from inline.files.strip_writers import Append, image_writer, npy_writer
from inline.files.text import refusing_bad_files
from inline.files.writing import Inputs

LEAST_FOR_KERNEL = 1 << 20  # values
LINES_AT_ONCE = 32  # of scattered lines, those as close as this are read together
PER_BAND_FIELDS = ("wavelength", "fwhm", "bbl", "band names", "data gain values", "data offset values")


@dataclass(frozen=True, eq=False)
class Capture:
    path: Path
    cube: Cube = field(repr=False)  # as stored: lines × samples, or lines × samples × bands
    wavelengths_nm: NDArray[np.float64] | None = None  # rising
    band_order: NDArray[np.intp] | None = None  # the stored band of each wavelength, where they differ
    scale: float = 1.0  # without references, value / scale is reflectance
    full_scale: float | None = None  # the count at which the camera saturates
    exposure_us: float | None = None
    fields: dict[str, str] = field(default_factory=dict, repr=False)
    dark: Path | None = None
    white: Path | None = None

    def __post_init__(self) -> None:
        if len(self.cube.shape) not in (2, 3) or 0 in self.cube.shape:
            raise InputError(f"{self.path} is {size_text(self.cube.shape)}, and a capture is lines × samples × bands")

    @property
    def lines(self) -> int:
        return self.cube.shape[0]

    @property
    def samples(self) -> int:
        return self.cube.shape[1]

    @property
    def bands(self) -> int:
        return (*self.cube.shape, 1)[2]

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of what `read` gives."""
        stored = self.cube.dtype
        return np.dtype(f"u{stored.itemsize}" if stored.kind in "bu" and stored.itemsize <= 2 else "f4")

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """Contiguous lines × bands × samples. It may be a view on the file, which cannot be written to."""
        strip = np.atleast_3d(self.cube[start:stop])
        by_pixel = self.bands > 1 and strip.flags.c_contiguous and strip.flags.aligned
        if strip.size >= LEAST_FOR_KERNEL and by_pixel and strip.dtype == self.dtype:
            from inline.files.interleaving import by_band  # `inline info` does without numba

            strip = by_band(strip)
        else:
            strip = strip.swapaxes(1, 2)
        with np.errstate(over="ignore"):
            return np.require(strip if self.band_order is None else strip[:, self.band_order], self.dtype, ["C", "A"])

    def read_columns(self, lines: NDArray[np.integer], columns: NDArray[np.integer]) -> NDArray[Any]:
        """As `read`, but only some columns of some rising lines."""
        parts = []
        for near in np.split(lines, np.flatnonzero(np.diff(lines // LINES_AT_ONCE)) + 1):
            parts.append(np.atleast_3d(self.cube[near[0] : near[-1] + 1])[np.ix_(near - near[0], columns)])
        return replace(self, cube=np.concatenate(parts)).read()

    def part(self, lines: range) -> Self:
        return replace(self, cube=SomeLines(self.cube, lines))


def open_capture(path: Path | str) -> Capture:
    path = Path(path)
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir():
        return replace(_open_envi_capture(lumo_header(path)), path=path)
    if suffix == ".npy":
        return Capture(path, open_npy(path))
    if suffix in PICTURE_SUFFIXES + TIFF_SUFFIXES:
        cube = read_tiff(path) if suffix in TIFF_SUFFIXES else read_picture(path)
        is_counts = cube.dtype.kind == "u" and cube.dtype.itemsize <= 2
        return Capture(path, cube, scale=float(np.iinfo(cube.dtype).max) if is_counts else 1.0)
    return _open_envi_capture(path)


def capture_of(array: NDArray[Any], wavelengths_nm: ArrayLike | None = None, scale: float = 1.0) -> Capture:
    """A capture in memory, from lines × samples × bands."""
    return _with_wavelengths(Capture(Path("array"), np.asarray(array), scale=scale), wavelengths_nm)


def _with_wavelengths(capture: Capture, wavelengths_nm: ArrayLike | None) -> Capture:
    if wavelengths_nm is None:
        return capture
    listed = np.asarray(wavelengths_nm, np.float64)
    if listed.shape != (capture.bands,):
        raise InputError(f"{capture.path} has {capture.bands} bands, and {listed.size} wavelengths are given")
    if (np.diff(listed) >= 0).all():
        return replace(capture, wavelengths_nm=listed)
    order = np.argsort(listed, kind="stable")
    fields = dict(capture.fields)
    for key in PER_BAND_FIELDS:
        if len(items := split_list(fields.get(key, ""))) == capture.bands:
            fields[key] = join_list(items[band] for band in order)
    return replace(capture, wavelengths_nm=listed[order], band_order=order, fields=fields)


@refusing_bad_files()
def _open_envi_capture(path: Path) -> Capture:
    header, cube = open_envi(path)
    exposure_ms, bits = header.positive("tint"), header.positive("bit depth")
    capture = Capture(
        path,
        cube,
        scale=header.positive("reflectance scale factor") or 1.0,
        full_scale=header.positive("full scale") or header.positive("ceiling") or (bits and 2 ** min(bits, 64) - 1),
        exposure_us=exposure_ms and exposure_ms * 1000,
        fields=header.fields,
        dark=lumo_reference(header.path, LUMO_DARK),
        white=lumo_reference(header.path, LUMO_WHITE),
    )
    return _with_wavelengths(capture, header.wavelengths_nm())


@contextmanager
def capture_writer(
    path: Path,
    samples: int,
    bands: int,
    dtype: DTypeLike,
    wavelengths_nm: ArrayLike | None = None,
    fields: Mapping[str, object] | None = None,
    inputs: Inputs = (),
) -> Iterator[Append]:
    """Yields a function that appends strips. The file appears whole when the block ends, or not at all.

    Only ENVI keeps wavelengths and fields. `tint` is the exposure in ms, and `full scale` the saturation count.
    """
    suffix = path.suffix.lower()
    if suffix in envi_names.SUFFIXES:
        described = {key: value for key, value in (fields or {}).items() if not key.startswith("wavelength")}
        if wavelengths_nm is not None:
            listed = join_list(np.asarray(wavelengths_nm, np.float64).tolist())
            described |= {"wavelength units": "Nanometers", "wavelength": listed}
        writer = envi_writer(path, samples, bands, dtype, described, inputs)
    elif suffix == ".npy":
        writer = npy_writer(path, samples, bands, np.dtype(dtype), inputs)
    elif suffix in TIFF_SUFFIXES or (suffix in PICTURE_SUFFIXES and bands in (1, 3)):
        writer = image_writer(path, samples, bands, np.dtype(dtype), inputs)
    else:
        raise InputError(f"cannot write {bands} bands as {suffix}; end the name {path.name} with .hdr, .npy or .tif")
    with writer as append:

        def append_checked(strip: NDArray[Any]) -> None:
            if strip.shape[1:] != (bands, samples):
                raise ValueError(f"a strip of {strip.shape} does not fit lines of {bands} bands × {samples} samples")
            append(strip)

        yield append_checked

"""Dark and white references: what a camera's counts mean, cell by cell."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError
from inline.lanes import Floats
from inline.spectra.archive import pack, require, unpack

if TYPE_CHECKING:
    from inline.files.captures import Capture

FORMAT = 1
STRIP_BYTES = 8 * 2**20  # of a capture, read at a time
MOST_DEAD_SHARE = 0.02
MOST_SATURATED_SHARE = 0.002  # fewer are hot cells
SATURATED = 0.995  # of full scale: the mean of a partly clipped cell stays just under it
LEAST_SPAN = 0.02  # of full scale, between dark and white in the brightest bands
WEAK_BAND = 0.05  # of the brightest bands' span: the ends of a real spectrum, too noisy to judge cells by
DEAD_CELL = 0.25  # of the span of the band's typical cell, and of the cell's neighbours
EXPOSURE_TOLERANCE = 0.01


class References(msgspec.Struct, frozen=True, eq=False):
    """Arrays are rows × bands × samples, where a line-scan camera has one row."""

    dark: NDArray[np.float32]
    white: NDArray[np.float32]
    dead: NDArray[np.bool_]  # such a cell takes the reflectance of the nearest live one in its band
    full_scale: float | None = None  # counts from here up are glare
    exposure_us: float | None = None

    def __post_init__(self) -> None:
        require(self.dark.ndim == 3 and self.dark.size, "references are rows × bands × samples")
        require(self.dark.shape == self.white.shape == self.dead.shape, "dark and white differ in shape")
        require(self.dead.dtype == bool, "dead cells are not a mask")

    @classmethod
    def of(
        cls, dark: NDArray[Any], white: NDArray[Any], full_scale: float | None = None, exposure_us: float | None = None
    ) -> References:
        """From mean lines, with or without their rows axis. Refuses references that would give wrong reflectance."""
        dark, white = (np.array(mean, np.float32, ndmin=3) for mean in (dark, white))
        if dark.shape != white.shape:
            raise InputError(f"the dark reference is {_size(*dark.shape)}, but the white is {_size(*white.shape)}")
        unreadable = ~np.isfinite(dark) | ~np.isfinite(white)
        dark[unreadable] = white[unreadable] = 0
        band_spans = medians((white - dark).swapaxes(0, 1).reshape(dark.shape[1], -1))
        _require_light(band_spans, dark, full_scale)
        dead = unreadable | _saturated(white, full_scale) | _unresponsive(white - dark, band_spans)
        return cls(dark, white, dead, full_scale, exposure_us)

    @classmethod
    def identity(cls, bands: int, samples: int, scale: float = 1.0, full_scale: float | None = None) -> References:
        """For input that is calibrated already: reflectance is value / scale."""
        dark = np.zeros((1, bands, samples), np.float32)
        return cls(dark, dark + np.float32(scale), np.zeros(dark.shape, bool), full_scale)

    @property
    def rows(self) -> int:
        return int(self.dark.shape[0])

    @property
    def bands(self) -> int:
        return int(self.dark.shape[1])

    @property
    def samples(self) -> int:
        return int(self.dark.shape[2])

    @property
    def dead_cells(self) -> int:
        return int(self.dead.sum())

    def gain(self) -> Floats:
        """1 / (white − dark), and 0 where a cell says nothing."""
        span = (self.white - self.dark).astype(np.float32)
        gain: Floats = np.divide(1, span, out=np.zeros_like(span), where=(span != 0) & ~self.dead)
        return gain

    def for_ends(self, lines: NDArray[np.integer]) -> tuple[NDArray[np.intp], References]:
        """The columns that calibrate the two ends of some lines, and their references, with a row for each line.

        They include the outermost live cells, which stand in for dead ones.
        """
        rows = lines % self.rows if self.rows > 1 else [0]
        live, last = self.gain()[rows] != 0, self.samples - 1
        columns = np.union1d([0, last], [live.argmax(axis=2), last - live[..., ::-1].argmax(axis=2)])
        dark, white, dead = (cells[..., columns][rows] for cells in (self.dark, self.white, self.dead))
        return columns, msgspec.structs.replace(self, dark=dark, white=white, dead=dead)

    def require_fit(self, bands: int, samples: int, exposure_us: float | None = None, rows: int | None = None) -> None:
        """Refuses a picture that these references were not taken for."""
        shape = (self.rows if rows is None else rows, bands, samples)
        if shape != self.dark.shape:
            raise InputError(f"the references are {_size(*self.dark.shape)}, but the picture is {_size(*shape)}")
        require_same_exposure("the references", self.exposure_us, exposure_us)

    def to_bytes(self) -> bytes:
        return pack("references", FORMAT, self)

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "the references") -> References:
        return unpack(data, name, "references", FORMAT, cls)


def exposures_differ(taken_us: float | None, wanted_us: float | None) -> bool:
    """One that is not known differs from none."""
    return bool(taken_us and wanted_us and abs(taken_us / wanted_us - 1) > EXPOSURE_TOLERANCE)


def require_same_exposure(what: str, taken_us: float | None, wanted_us: float | None) -> None:
    if exposures_differ(taken_us, wanted_us):
        raise InputError(f"the exposure of {what} is {taken_us:g} µs, but the picture's is {wanted_us:g} µs")


def strip_lines(capture: Capture) -> int:
    """How many lines to read at a time."""
    return int(np.clip(STRIP_BYTES // (4 * capture.bands * capture.samples), 1, 4096))


def mean_line(capture: Capture, rows: int = 1) -> Floats:
    """The mean of a reference capture, rows × bands × samples. An area camera's frames follow one another."""
    if capture.lines % rows:
        raise InputError(f"{capture.path} has {capture.lines} lines, which is not a whole number of {rows}-row frames")
    total = np.zeros((rows, capture.bands, capture.samples))
    lines = max(1, strip_lines(capture) // rows) * rows
    for start in range(0, capture.lines, lines):
        strip = capture.read(start, min(start + lines, capture.lines))
        with np.errstate(invalid="ignore"):
            total += strip.reshape(-1, *total.shape).sum(axis=0, dtype=np.float64)
    return (total / (capture.lines // rows)).astype(np.float32)


def medians(values: NDArray[Any]) -> NDArray[Any]:
    """Along the last axis. numpy sorts with vector instructions, several times as fast as it finds a median."""
    ordered, count = np.array(values, order="C"), values.shape[-1]
    ordered.sort()
    return np.asarray(ordered[..., (count - 1) // 2 : count // 2 + 1].mean(axis=-1))


def _size(rows: int, bands: int, samples: int) -> str:
    return f"{f'{rows} rows × ' if rows > 1 else ''}{samples} samples × {bands} bands"


def _require_light(band_spans: Floats, dark: Floats, full_scale: float | None) -> None:
    least = max(LEAST_SPAN * (full_scale or 0), 0.25 * abs(float(medians(dark.ravel()))))
    if np.median(band_spans) < -least:
        raise InputError("the white reference is darker than the dark one: are they swapped?")
    if np.quantile(band_spans, 0.9) <= least:
        raise InputError(
            f"the white reference is near the dark one, at most {max(band_spans.max(), 0):.3g} above it: "
            "check the lamp, the shutter and the white tile"
        )


def _saturated(white: Floats, full_scale: float | None) -> NDArray[np.bool_]:
    saturated = white >= SATURATED * (full_scale or np.inf)
    if saturated.sum() > max(1, MOST_SATURATED_SHARE * white.size):
        raise InputError(
            f"the white reference is saturated in {saturated.mean():.1%} of its cells (full scale is {full_scale:g}): "
            "shorten the exposure"
        )
    return saturated


def _unresponsive(span: Floats, band_spans: Floats) -> NDArray[np.bool_]:
    """Cells that hardly answer to light, in bands that have light."""
    lit = (band_spans > WEAK_BAND * np.quantile(band_spans, 0.9))[:, None]
    beside = np.pad(span, ((0, 0), (0, 0), (1, 1)), mode="reflect")
    brighter_neighbour = np.minimum(np.maximum(beside[..., :-2], beside[..., 2:]), band_spans[:, None])
    dead: NDArray[np.bool_] = lit & (span < np.maximum(DEAD_CELL * brighter_neighbour, WEAK_BAND * band_spans[:, None]))
    if dead.sum() > max(span.shape[1], MOST_DEAD_SHARE * span.size):
        columns = np.flatnonzero(dead.mean(axis=(0, 1)) >= dead.mean())
        raise InputError(
            f"the white reference is near the dark one in {dead.mean():.1%} of its cells, mostly from sample "
            f"{columns[0]} to {columns[-1]}: the white tile must fill the view"
        )
    return dead

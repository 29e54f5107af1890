"""Raw lines to time a camera's stages on: its own newest recording, or made-up product if there is none."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError
from inline.files.captures import Capture, open_capture
from inline.grading.geometry import Geometry
from inline.settings.line import LineFile
from inline.settings.places import state_folder
from inline.spectra.calibration import Calibrator

COVERAGE = 0.3
PIECE_MM, WIDTH_MM, FRUIT_MM = 75.0, 9.0, 70.0


def recordings_of(file: LineFile, camera: str) -> Iterator[Capture]:
    """Those that fit the camera as it is set now, the newest first."""
    form, folders = file.line.cameras[camera].format, (file.path.parent / "teaching", state_folder(file.path))
    paths = [path for folder in folders for path in folder.rglob(f"{camera}.hdr")]
    for path in sorted(paths, key=lambda path: path.stat().st_mtime, reverse=True):
        with suppress(InputError, OSError):
            capture = open_capture(path)
            if (capture.samples, capture.bands, str(capture.dtype)) == (form.samples, form.bands, form.dtype):
                yield capture


def made_up(place: Geometry, calibrator: Calibrator, dtype: str, start: int, stop: int) -> NDArray[Any]:
    """Something unlike the belt, on the share of it that a line is sized for."""
    assert calibrator.belt
    belt, references = calibrator.belt.spectrum, calibrator.references
    other = (belt + np.linspace(0.2, 0.6, len(belt))) % 0.85
    noisy = other[:, None] + np.random.default_rng(0).normal(0, 0.01, (len(belt), place.samples))
    dark, span = references.dark[0], references.white[0] - references.dark[0]
    covered, empty = ((dark + spectra * span).astype(dtype) for spectra in (noisy, belt[:, None]))
    return np.asarray(np.where(_product(place, start, stop)[:, None], covered, empty))


def _product(place: Geometry, start: int, stop: int) -> NDArray[np.bool_]:
    """Slanted fries that lie side by side in pairs; or for views, round fruit."""
    along_mm, across_mm = np.ogrid[start:stop, : place.samples]
    along_mm, across_mm = along_mm * place.mm_per_line, across_mm * place.mm_per_pixel
    if place.views_deg:
        pitch_mm = FRUIT_MM * math.sqrt(math.pi / 4 / COVERAGE)
        from_centre_mm = np.hypot(along_mm % pitch_mm - pitch_mm / 2, across_mm % pitch_mm - pitch_mm / 2)
        return np.asarray(from_centre_mm < FRUIT_MM / 2)
    lengthwise, sideways = 0.8 * along_mm + 0.6 * across_mm, 0.8 * across_mm - 0.6 * along_mm
    return np.asarray(
        (lengthwise % (1.2 * PIECE_MM) < PIECE_MM) & (sideways % (2 * WIDTH_MM / 1.2 / COVERAGE) < 2 * WIDTH_MM)
    )

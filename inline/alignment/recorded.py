"""One camera's recording, with each line's place on the belt."""

import tomllib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError
from inline.files.captures import Capture, open_capture
from inline.files.text import read_text
from inline.grading.geometry import Geometry
from inline.records.recordings import AS_RUN, Recording, is_recording, read_positions
from inline.settings.line import Line, LineFile
from inline.settings.reference_files import flips_of


class Recorded(NamedTuple):
    camera: str
    capture: Capture
    geometry: Geometry
    spans_mm: NDArray[np.float64]  # each line's from and to, rising; one that shows belt again has no length
    began: str | None = None  # if the line recorded it

    def mean_row(self, rows: int) -> float:
        """Of an area camera's frames, each of which gives only the rows that the one before did not show."""
        return float(np.average(np.arange(len(self.spans_mm)) % rows, weights=np.diff(self.spans_mm)[:, 0] + 1e-12))


def line_as_run(folder: Path, line_path: Path) -> Line:
    """The settings that made a recording, which the line file may no longer hold."""
    if not is_recording(folder):
        raise InputError(f"{folder} is not a folder that `inline ctl LINE record` wrote")
    return LineFile.parse(line_path, read_text(folder / AS_RUN)).line


def open_recorded(path: Path, line: Line) -> Recorded:
    """Placed by the line's present geometry. Captures from elsewhere are taken to have started at the same moment."""
    capture = open_capture(path)
    name = _camera_of(capture, line)
    mount, geometry = line.cameras[name], line.geometries[list(line.cameras).index(name)]
    began = Recording.read(path.parent).began if is_recording(path.parent) else None
    if began:
        _require_same_direction(path, name, line)
        spans_mm = _recorded_spans_mm(path, capture.lines) + float(capture.fields.get("offset mm", mount.offset_mm))
    elif mount.format.area:
        raise InputError(
            f"{path}: an area camera's frames can be placed only in a recording from `inline ctl LINE record`"
        )
    else:
        spans_mm = (np.arange(capture.lines)[:, None] + [-0.5, 0.5]) * geometry.mm_per_line
    recorded = Recorded(name, capture, geometry, spans_mm - mount.offset_mm, began)
    if mount.format.area:
        rescaled = 1 - float(capture.fields.get("mm per pixel", mount.mm_per_pixel)) / mount.mm_per_pixel
        recorded.spans_mm[:] += recorded.mean_row(mount.format.rows) * geometry.mm_per_line * rescaled
    return recorded


def _camera_of(capture: Capture, line: Line) -> str:
    shape, named = (capture.samples, capture.bands), capture.fields.get("camera")
    fitting = [name for name, mount in line.cameras.items() if (mount.format.samples, mount.format.bands) == shape]
    if not fitting:
        raise InputError(f"{capture.path} is {shape[0]} samples × {shape[1]} bands, which no camera of the line gives")
    if named in fitting or len(fitting) == 1:
        return named if named in fitting else fitting[0]
    raise InputError(f"{capture.path} could be from {' or '.join(fitting)}; add `camera = NAME` to its header")


def _require_same_direction(path: Path, name: str, line: Line) -> None:
    device = tomllib.loads(read_text(path.parent / AS_RUN))["cameras"].get(name, {}).get("device", {})
    if flips_of(device) != flips_of(dict(line.cameras[name].device)):
        raise InputError(f"{path} was recorded before {name}'s picture was flipped; make a new recording")


def _recorded_spans_mm(path: Path, lines: int) -> NDArray[np.float64]:
    positions_path, spans_mm = path.with_suffix(".csv"), np.full((lines, 2), np.nan)
    for position in read_positions(positions_path):
        if position.line is not None:
            if not 0 <= position.line < lines:
                raise InputError(f"{positions_path} places line {position.line}, but {path} has {lines} lines")
            spans_mm[position.line] = position.from_mm, position.to_mm
    unplaced = np.isnan(spans_mm[:, 0])
    if unplaced.all():
        raise InputError(f"{positions_path} places no line")
    reached_mm = np.fmax.accumulate(np.fmax(spans_mm[:, 1], np.nanmin(spans_mm)))
    spans_mm[unplaced] = reached_mm[unplaced, None]
    return spans_mm

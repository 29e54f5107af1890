"""A line's stored references: ENVI files with their exposure and the time at which they were taken."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError
from inline.files.captures import Capture, capture_writer, open_capture
from inline.settings.line import LineFile, ReferenceKind
from inline.spectra.background import Belt
from inline.spectra.calibration import Calibrator
from inline.spectra.references import References, mean_line, require_same_exposure

TAKEN, FLIPPED = "acquisition time", "flipped"
FLIPS = ("flip_across", "flip_rows", "sideways")
DIMMEST_STRIP = 0.25  # reflectance


def write_reference(
    file: LineFile, camera: str, kind: ReferenceKind, lines: NDArray[Any], exposure_us: float | None
) -> None:
    """Dark and white are counts. The belt is reflectance, so that it stays right when they are taken again."""
    form, path = file.line.cameras[camera].format, file.reference_path(camera, kind)
    fields: dict[str, Any] = {TAKEN: datetime.now(UTC).isoformat(timespec="seconds")}
    fields[FLIPPED] = flips_of(dict(file.line.cameras[camera].device))
    if kind != "belt":
        fields |= {"full scale": form.full_scale} | ({"tint": exposure_us / 1000} if exposure_us else {})
    path.parent.mkdir(parents=True, exist_ok=True)
    with capture_writer(path, form.samples, form.bands, lines.dtype, form.wavelengths_nm, fields) as append:
        append(lines)


def open_reference(file: LineFile, camera: str, kind: ReferenceKind, exposure_us: float | None = None) -> Capture:
    """Refuses one that is missing, or of another shape or exposure."""
    mount, path = file.line.cameras[camera], file.reference_path(camera, kind)
    if not path.exists():
        raise InputError(
            f"the {kind} reference {path} is missing. To take it, start with `inline run --standby`, "
            f"then `inline ctl LINE reference {kind}`."
        )
    capture, form = open_capture(path), mount.format
    if (capture.samples, capture.bands) != (form.samples, form.bands):
        raise InputError(
            f"the {kind} reference {path} is {capture.samples} samples × {capture.bands} bands, "
            f"but the camera gives {form.samples} samples × {form.bands} bands"
        )
    theirs, ours = capture.wavelengths_nm, form.wavelengths_nm
    if theirs is not None and ours and not np.allclose(theirs, ours, rtol=0, atol=1):
        raise InputError(f"the {kind} reference {path} was taken at other wavelengths than the camera now gives")
    flips = flips_of(dict(mount.device))
    if capture.fields.get(FLIPPED, flips) != flips:
        raise InputError(f"the {kind} reference {path} was taken before the picture was flipped; take it again")
    require_same_exposure(f"the {kind} reference {path}", capture.exposure_us, exposure_us or mount.device.exposure_us)
    return capture


def times_taken(captures: Mapping[str, Capture]) -> dict[str, str]:
    """Other programs' headers may give no time, or one in a form of their own."""
    times = {}
    for kind, capture in captures.items():
        with suppress(KeyError, ValueError):
            times[kind] = datetime.fromisoformat(capture.fields[TAKEN]).astimezone(UTC).isoformat(timespec="seconds")
    return times


def flips_of(device: Mapping[str, Any]) -> str:
    return " ".join(flip for flip in FLIPS if device.get(flip)) or "no"


def references_of(file: LineFile, camera: str, dark: Capture, white: Capture) -> References:
    """As the line uses them. A white strip is duller than the tile, so its own white is what the belt reference saw."""
    references, strip = tile_references(file, camera, dark, white), file.line.cameras[camera].white_strip
    if not strip:
        return references
    belt, columns = open_reference(file, camera, "belt"), slice(*strip)
    lines = belt.read(0, references.rows * max(1, min(belt.lines, 128) // references.rows))
    reflectance = Calibrator(_reading(belt, references), None).reflectance(lines)[..., columns]
    require_strip(reflectance)
    levels = references.white.copy()
    span = (levels - references.dark)[..., columns]
    levels[..., columns] = references.dark[..., columns] + span * np.median(reflectance, axis=0)
    return msgspec.structs.replace(references, white=levels)


def require_strip(reflectance: NDArray[np.float32]) -> None:
    if (level := np.median(reflectance)) < DIMMEST_STRIP:
        raise InputError(
            f"the columns of white_strip reflect only {level:.0%} in the belt reference: is the strip in view there?"
        )


def tile_references(file: LineFile, camera: str, dark: Capture, white: Capture) -> References:
    mount = file.line.cameras[camera]
    rows, full_scale = mount.area_rows, mount.format.full_scale
    require_same_exposure(f"the white reference {white.path}", white.exposure_us, dark.exposure_us)
    return References.of(mean_line(dark, rows), mean_line(white, rows), full_scale, white.exposure_us)


def belt_of(capture: Capture, references: References) -> Belt:
    return Belt.of_capture(capture, _reading(capture, references))


def _reading(belt: Capture, references: References) -> References:
    """A belt reference is reflectance, or a recording in counts."""
    if belt.dtype == np.float32 and belt.full_scale is None and np.nanmedian(belt.read(0, 1)) < 2:
        return References.identity(belt.bands, belt.samples, belt.scale)
    return references

"""Taking references on a running line, and checking the line against them after a wash-down."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError
from inline.files.captures import capture_of
from inline.line.memory import ring_in
from inline.line.state import State
from inline.line.supervisor import Supervisor
from inline.settings.line import LineFile, ReferenceKind
from inline.settings.loading import naming
from inline.settings.reference_files import (
    open_reference,
    references_of,
    require_strip,
    tile_references,
    write_reference,
)
from inline.spectra import reference_checks as checks
from inline.spectra.background import Belt
from inline.spectra.calibration import Calibrator
from inline.spectra.references import mean_line
from inline.stages.calibrate import calibrator_of
from inline.stages.messages import Expect, Shutter
from inline.stages.ring import attach
from inline.stages.watch import is_bad_light
from inline.vectors import Floats

LINES, LEAST_FRAMES = 128, 4
SETTLE_S, FRAMES_WAIT_S = 0.4, 10.0


async def take_reference(supervisor: Supervisor, camera: str, kind: ReferenceKind) -> dict[str, Any]:
    """Stores it if it passes its checks. It takes effect at once, unless the camera lacks one of the others."""
    file, inventory = supervisor.file, supervisor.inventory
    if file.line.cameras[camera].device.kind == "replay":
        raise InputError(f"{camera} plays a recording, which has references of its own")
    with naming(f"{camera}: the {kind} reference is refused"):
        async with _showing(supervisor, camera, kind):
            frames = await supervisor.in_background(lambda: grab_frames(supervisor, camera))
        report = supervisor.crew.one("camera", inventory.calibrations[camera].camera).report
        exposure_us = report.gauges.get("exposure_us") if report else None
        await supervisor.in_background(lambda: _check_and_store(file, camera, kind, frames, exposure_us))
    if missing := [other for other in get_args(ReferenceKind) if not file.reference_path(camera, other).exists()]:
        return {"in_use": False, "why_not": f"not yet in use: take the {' and the '.join(missing)} reference next."}
    try:
        calibration = await supervisor.in_background(lambda: inventory.read_calibration(camera))
    except InputError as error:
        return {"in_use": False, "why_not": str(error)}
    await supervisor.crew.change(calibration)
    inventory.adopt(calibration)
    return {"in_use": True, "dead_cells": calibration.dead_cells}


async def require_clean(supervisor: Supervisor) -> None:
    """Lamp, window and belt must look as they did in the references."""
    for camera, mount in supervisor.file.line.cameras.items():
        if mount.device.kind != "replay" and supervisor.inventory.calibrations[camera].number:
            with naming(f"{camera} is not fit to sort"):
                async with _showing(supervisor, camera, "belt"):
                    await supervisor.in_background(partial(_require_clean, supervisor, camera))


@asynccontextmanager
async def _showing(supervisor: Supervisor, camera: str, kind: ReferenceKind) -> AsyncIterator[None]:
    crew = supervisor.crew
    stage = crew.one("camera", supervisor.inventory.calibrations[camera].camera)
    try:
        for child in crew.children:
            child.tell(Expect(kind))
        await stage.order(Shutter(closed=kind == "dark"))
        await asyncio.sleep(SETTLE_S)
        yield
    finally:
        stage.tell(Shutter(closed=False))
        for child in crew.children:
            child.tell(Expect(None))
        if supervisor.machine.wanted == State.SORTING:
            await asyncio.sleep(SETTLE_S)


def grab_frames(supervisor: Supervisor, camera: str) -> NDArray[Any]:
    """The next ones, as frames × rows × bands × samples. A line-scan camera's have one row."""
    line, index = supervisor.file.line, supervisor.inventory.calibrations[camera].camera
    rows = line.cameras[camera].area_rows
    ring = ring_in(line, "raw", index, lambda name: attach(supervisor.crew.memory[name]))
    frames: list[NDArray[Any]] = []
    entry, until_s = ring.written, time.monotonic() + FRAMES_WAIT_S
    while len(frames) < max(LEAST_FRAMES, LINES // rows):
        if entry >= ring.written:
            if time.monotonic() > until_s:
                raise InputError("too few frames came; a camera that the encoder triggers needs the belt to run")
            time.sleep(0.005)
            continue
        frame = ring.view(entry, rows).copy()
        if ring.holds(entry):
            frames.append(frame)
        entry = entry + rows if ring.holds(entry) else ring.written
    return np.stack(frames)


def _check_and_store(
    file: LineFile, camera: str, kind: ReferenceKind, frames: NDArray[Any], exposure_us: float | None
) -> None:
    make = {"dark": _dark_of, "white": _white_of, "belt": _belt_of}[kind]
    write_reference(file, camera, kind, make(file, camera, frames, exposure_us), exposure_us)


def _dark_of(file: LineFile, camera: str, frames: NDArray[Any], exposure_us: float | None) -> Floats:
    full_scale, old = file.line.cameras[camera].format.full_scale, None
    with suppress(InputError):
        old = mean_line(open_reference(file, camera, "dark", exposure_us))
    lines = checks.steady_mean(frames, full_scale)
    checks.require_dark(lines, full_scale, old)
    return lines


def _white_of(file: LineFile, camera: str, frames: NDArray[Any], exposure_us: float | None) -> Floats:
    dark, old = open_reference(file, camera, "dark", exposure_us), None
    with suppress(InputError):
        old = tile_references(file, camera, dark, open_reference(file, camera, "white", exposure_us))
    lines = checks.steady_mean(frames, file.line.cameras[camera].format.full_scale)
    white = replace(capture_of(lines.swapaxes(1, 2)), exposure_us=exposure_us)
    checks.require_white(tile_references(file, camera, dark, white), old)
    return lines


def _belt_of(file: LineFile, camera: str, frames: NDArray[Any], exposure_us: float | None) -> Floats:
    strip, raw = file.line.cameras[camera].white_strip, np.concatenate(frames)
    dark, white = open_reference(file, camera, "dark", exposure_us), open_reference(file, camera, "white", exposure_us)
    references = tile_references(file, camera, dark, white)
    calibrator = Calibrator(references, Belt.of_lines(raw, references), strip)
    lines = calibrator.reflectance(raw[: max(LINES, references.rows)])
    if abs(np.median(lines) - 1) < 0.05:
        raise InputError("this looks like the white reference: is the tile still there, or was the white of the belt?")
    checks.require_empty(checks.product_in(raw, calibrator))
    if strip:
        require_strip(lines[..., slice(*strip)])
        with suppress(InputError):  # a new belt must not hide how far the lamp has drifted since the white
            lines /= _lamp_level(raw, Calibrator(references_of(file, camera, dark, white), None), strip)
    return lines


def _lamp_level(raw: NDArray[Any], calibrator: Calibrator, strip: tuple[int, int] | None) -> float:
    levels = [calibrator.lamp_level(raw[row], strip, row) for row in range(0, len(raw), 16)]
    readable = [level for level in levels if not np.isnan(level)]
    return float(np.median(readable)) if readable else np.nan


def _require_clean(supervisor: Supervisor, camera: str) -> None:
    mount, stored = supervisor.file.line.cameras[camera], supervisor.inventory.calibrations[camera]
    calibrator = calibrator_of(stored, mount)
    raw = np.concatenate(grab_frames(supervisor, camera))
    level = _lamp_level(raw, calibrator, mount.white_strip)
    if is_bad_light(level, mount, calibrator):
        raise InputError(f"the light is at {level:.0%} of the references'. Check the lamp and the window.")
    if streaks := checks.streaks_in(checks.product_in(raw, calibrator, level if mount.white_strip else 1.0)):
        places = (
            " to ".join(f"{mount.across_mm + edge * mount.mm_per_pixel:.0f}" for edge in one) for one in streaks[:5]
        )
        raise InputError(
            f"the belt does not look like its reference at {', '.join(places)} mm across. "
            "Dry the window and clear the belt there."
        )

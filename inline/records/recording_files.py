"""Writes one recording, which appears whole or not at all."""

import csv
import shutil
import tomllib
from collections.abc import Sequence
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from numpy.typing import NDArray

from inline.files.captures import capture_writer
from inline.files.lumo import LUMO_DARK, LUMO_WHITE
from inline.records.recordings import AS_RUN, DESCRIPTION, UNFINISHED, VERDICTS, Position, Recording
from inline.settings.bundles import Calibration, Setup
from inline.settings.line import CameraMount, LineFile
from inline.simulation.devices import SIMULATED_PORT
from inline.spectra.references import References


class RecordingWriter:
    def __init__(self, folder: Path, file: LineFile, setup: Setup, calibrations: Sequence[Calibration]):
        self._folder, self._draft = folder, folder.with_name(UNFINISHED + folder.name)
        self._file, self._setup, self._calibrations = file, setup, calibrations
        self._open = ExitStack()
        self._cameras: list[tuple[Any, Any]] = []  # what appends its lines, and what its positions

    def begin(self) -> None:
        self._draft.mkdir(parents=True)
        for (name, mount), calibration in zip(self._file.line.cameras.items(), self._calibrations, strict=True):
            exposure_us = calibration.exposure_us or mount.device.exposure_us
            append = self._open.enter_context(self._capture(name, name, mount.format.dtype, exposure_us))
            positions = csv.writer(self._open.enter_context((self._draft / f"{name}.csv").open("w", newline="")))
            positions.writerow(Position._fields)
            self._cameras.append((append, positions))

    def _capture(self, stem: str, camera: str, dtype: str, exposure_us: float | None) -> Any:
        mount = self._file.line.cameras[camera]
        form = mount.format
        fields: dict[str, object] = {"camera": camera, "offset mm": mount.offset_mm, "mm per pixel": mount.mm_per_pixel}
        fields |= {"full scale": form.full_scale} if form.full_scale < float("inf") else {}
        fields |= {"tint": exposure_us / 1000} if exposure_us else {}
        return capture_writer(self._draft / f"{stem}.hdr", form.samples, form.bands, dtype, form.wavelengths_nm, fields)

    def add(self, camera: int, lines: Sequence[NDArray[Any]], positions: Sequence[Position]) -> None:
        append, rows = self._cameras[camera]
        for strip in lines:
            append(strip)
        rows.writerows((*one[:4], one.lost.name.lower() if one.lost else "", one.lines) for one in positions)

    def finish(self, recording: Recording, verdicts: Sequence[bytes]) -> None:
        self._open.close()
        for camera, calibration in zip(self._file.line.cameras, self._calibrations, strict=True):
            if calibration.number:
                self._write_references(camera, calibration)
        if self._setup.number:
            self._write_recipe()
        (self._draft / "line.toml").write_text(_replaying(self._file), "utf-8")
        (self._draft / AS_RUN).write_text(self._file.text, "utf-8")
        (self._draft / VERDICTS).write_bytes(b"".join(verdict + b"\n" for verdict in verdicts))
        (self._draft / DESCRIPTION).write_bytes(msgspec.json.format(msgspec.json.encode(recording)))
        self._draft.rename(self._folder)

    def abandon(self, error: Exception) -> None:
        try:
            self._open.__exit__(type(error), error, None)
        finally:
            shutil.rmtree(self._draft, ignore_errors=True)

    def _write_references(self, camera: str, calibration: Calibration) -> None:
        """Exactly as they were in use, and as ENVI under the names that the file commands look for."""
        (self._draft / f"{camera}.references").write_bytes(calibration.references)
        (self._draft / f"{camera}.belt").write_bytes(calibration.belt)
        references = References.from_bytes(calibration.references)
        for prefix, lines in ((LUMO_DARK, references.dark), (LUMO_WHITE, references.white)):
            with self._capture(prefix + camera, camera, "float32", calibration.exposure_us) as append:
                append(lines)

    def _write_recipe(self) -> None:
        for camera, content in self._setup.models.items():
            (self._draft / f"{camera}.model").write_bytes(content)
        (self._draft / "recipe.toml").write_text(_renamed(self._setup.recipe_text, *self._setup.models), "utf-8")


# These two are cached because tomlkit leaves reference cycles, and the process that records seldom collects garbage.
@lru_cache(1)
def _renamed(recipe_text: str, *cameras: str) -> str:
    """The recipe, with the recording's own copies for those cameras' models."""
    recipe: Any = tomlkit.parse(recipe_text)
    for camera in cameras:
        recipe["models"][camera] = f"{camera}.model"
    return tomlkit.dumps(recipe)


@lru_cache(1)
def _replaying(file: LineFile) -> str:
    """The same line with the recording for its cameras. It reaches no real valve, and opens no port."""
    tables, line = tomllib.loads(file.text), file.line
    for key in ("simulation", "network", "cores", "start_in"):
        tables.pop(key, None)
    for key in ("encoder_counts_per_mm", "running_input"):
        tables["belt"].pop(key, None)
    for name, mount in line.cameras.items():
        kept = {key: value for key, value in tables["cameras"][name].items() if key not in ("dark", "white", "belt")}
        tables["cameras"][name] = kept | {"device": _replay_device(name, mount)}
    tables["controllers"] = {
        name: {"port": SIMULATED_PORT, "longest_on_ms": min(one.longest_on_ms, 1000.0), "duty": one.duty}
        for name, one in line.controllers.items()
    }
    return tomlkit.dumps(tables | {"recipe": "recipe.toml"})


def _replay_device(name: str, mount: CameraMount) -> dict[str, Any]:
    form = mount.device.format()
    frames = {"rows": form.rows, "samples": form.samples, "area": form.area, "triggered": mount.device.triggered}
    rate_hz = float(mount.device.frames_per_s * form.rows)
    return {"kind": "replay", "capture": f"{name}.hdr", "rate_hz": rate_hz, "recorded": frames}

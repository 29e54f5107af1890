"""The recipe and references that a running line has in use, and why it lacks any that it lacks."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from inline.errors import InputError
from inline.line.choices import Choices
from inline.line.reports import Report
from inline.line.state import State
from inline.settings.bundles import Bundle, Calibration, Setup
from inline.settings.line import LineFile
from inline.settings.places import state_folder
from inline.spectra.references import exposures_differ
from inline.stages.faults import Fault


class Inventory:
    def __init__(self, file: LineFile):
        self._file = file
        self.choices = Choices.load(state_folder(file.path))
        self.setup = Setup(0, [() for _ in file.line.cameras])
        self.calibrations = {name: Calibration(0, camera) for camera, name in enumerate(file.line.cameras)}
        self.recipe_summary: dict[str, Any] = {}
        self._lacking: dict[str | None, str] = {}  # by camera, or None for the recipe
        self.on_adoption: Callable[[Bundle], None] = lambda _: None
        self._numbers = itertools.count(1)

    def wanted_state(self) -> State:
        """A line that was stopped, or left in a wash-down, does not start by being restarted."""
        usual = State(self._file.line.start_in)
        return self.choices.state if self.choices.state in (State.STANDBY, State.CLEANING) else usual

    def recipe_path(self) -> Path:
        if self.choices.recipe and self.choices.instead_of == self._relative(self._file.line.recipe):
            return self._file.path.parent / self.choices.recipe
        return self._file.line.recipe

    def _relative(self, path: Path) -> str:
        return os.path.relpath(path, self._file.path.parent)

    def load(self, lenient: bool) -> list[Bundle]:
        """When lenient, what is refused becomes a fault, so that it can be supplied to the running line."""
        for camera in [None, *self.calibrations]:
            try:
                self.adopt(self.read_setup(self.recipe_path()) if camera is None else self.read_calibration(camera))
            except (InputError, OSError) as error:
                self._lacking[camera] = str(error)
        if self._lacking and not lenient:
            raise InputError("\n".join(self._lacking.values()))
        return [self.setup, *(calibration for calibration in self.calibrations.values() if calibration.number)]

    def read_setup(self, recipe_path: Path) -> Setup:
        from inline.settings.loading import load_setup  # slow to import, so it waits until the stages are starting

        return load_setup(self._file.line, recipe_path, next(self._numbers))

    def read_calibration(self, camera: str) -> Calibration:
        from inline.settings.loading import load_calibration

        return load_calibration(self._file, camera, next(self._numbers))

    def adopt(self, bundle: Bundle) -> None:
        self.on_adoption(bundle)
        if isinstance(bundle, Calibration):
            camera = list(self.calibrations)[bundle.camera]
            self.calibrations[camera] = bundle
            self._lacking.pop(camera, None)
            return
        self.setup = bundle
        self._lacking.pop(None, None)
        self.recipe_summary = {
            "name": bundle.recipe().name,
            "path": self._relative(Path(bundle.recipe_path)),
            "digest": bundle.recipe_digest,
            "models": bundle.model_digests,
            "classes": dict(zip(self.calibrations, bundle.class_names, strict=True)),
        }

    def choose_recipe(self, path: Path) -> None:
        self.choices.recipe, self.choices.instead_of = self._relative(path), self._relative(self._file.line.recipe)

    def faults(self, camera_reports: Sequence[Report | None]) -> Iterator[tuple[Fault, str]]:
        for camera, cause in self._lacking.items():
            yield Fault.NO_REFERENCES if camera else Fault.NO_RECIPE, cause
        for (camera, calibration), report in zip(self.calibrations.items(), camera_reports, strict=True):
            taken_us, now_us = calibration.exposure_us, report.gauges.get("exposure_us") if report else None
            if exposures_differ(taken_us, now_us):
                yield Fault.NO_REFERENCES, f"{camera}: they are for {taken_us:g} µs, and the exposure is {now_us:g} µs"

    def reference_summary(self) -> dict[str, dict[str, Any]]:
        return {
            camera: {
                "digest": one.digest,
                "exposure_us": one.exposure_us,
                "dead_cells": one.dead_cells,
                "taken": one.taken,
            }
            for camera, one in self.calibrations.items()
        }

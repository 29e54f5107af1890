"""The line file: hardware and geometry."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Discriminator, Field, StrictBool, Tag, model_validator

from drivers.cameras.base import FrameFormat
from drivers.cameras.settings import ImSpectorSettings, PrismSettings
from drivers.settings import NotNegative, Positive, RelativePath, Settings, Share
from drivers.valves.settings import ModbusValves, SerialValves
from inline.errors import InputError
from inline.files.settings import parse_settings
from inline.files.text import read_text
from inline.grading.geometry import Geometry, Outlet
from inline.grading.recipe import STRAIGHT_ON, Name
from inline.settings.operation import Keeping, Network
from inline.settings.places import find_line_file, state_folder
from inline.settings.replay import ReplaySettings
from inline.simulation.devices import SIMULATED_PORT, SimulatedCameraSettings, Simulation

Key = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$")]
Millimetres = Annotated[float, Field(ge=-100_000, le=100_000, strict=True)]
Degrees = Annotated[float, Field(ge=-3600, le=3600, strict=True)]
ReferenceKind = Literal["dark", "white", "belt"]
Column = Annotated[int, Field(ge=0, strict=True)]
Device = Annotated[
    ImSpectorSettings | PrismSettings | ReplaySettings | SimulatedCameraSettings, Field(discriminator="kind")
]


def _driver_of(controller: Any) -> Any:
    return controller.get("driver", "serial") if isinstance(controller, dict) else getattr(controller, "driver", None)


Controller = Annotated[
    Annotated[SerialValves, Tag("serial")] | Annotated[ModbusValves, Tag("modbus")],
    Discriminator(_driver_of, custom_error_type="driver", custom_error_message='driver is "serial" or "modbus"'),
]


class BeltDrive(Settings):
    speed_m_per_s: Annotated[Positive, Field(le=20)]  # with an encoder, the highest
    encoder_counts_per_mm: Positive | None = None
    running_input: StrictBool = False  # the controller's belt-running input is wired
    longest_piece_mm: Annotated[float, Field(ge=50, le=5000, strict=True)] = 500.0
    gap_air_mm: NotNegative = 100.0  # the most unseen belt that is blown clear in any `gap_window_mm`
    gap_window_mm: Positive = 5000.0

    @property
    def speed_mm_s(self) -> float:
        return self.speed_m_per_s * 1000


class CameraMount(Settings):
    device: Device
    mm_per_pixel: Annotated[float, Field(ge=0.001, le=100, strict=True)]
    mm_per_line: Positive | None = None  # of an area camera's rows, or between an encoder's triggers
    offset_mm: Millimetres = 0.0  # downstream; for an area camera, of its first row
    across_mm: Millimetres = 0.0  # where sample 0 starts
    dark: RelativePath | None = None
    white: RelativePath | None = None
    belt: RelativePath | None = None
    white_strip: tuple[Column, Column] | None = None  # its first column, and the one after its last
    least_lamp: Share = 0.7  # of the brightness at which the white was taken
    # Whole fruit: how far it has turned in each view that this camera takes.
    views_deg: Annotated[tuple[Degrees, ...], Field(max_length=12)] = ()
    workers: Annotated[int, Field(ge=1, le=64, strict=True)] | None = None  # unless given, chosen

    @cached_property
    def format(self) -> FrameFormat:
        """Several views in one frame are laid side by side."""
        form, views = self.device.format(), max(len(self.views_deg), 1)
        return replace(form, rows=form.rows // views, samples=form.samples * views)

    @property
    def area_rows(self) -> int:
        """The lines that are taken at one moment, each with references of its own."""
        return self.format.rows if self.format.area else 1

    @property
    def lines_per_s(self) -> float:
        return self.device.frames_per_s * self.format.rows

    @property
    def line_bytes(self) -> int:
        return self.format.bands * self.format.samples * np.dtype(self.format.dtype).itemsize

    @model_validator(mode="after")
    def _views_fit(self) -> Self:
        views, form = len(self.views_deg), self.device.format()
        if views > 1 and (not form.area or form.rows % views):
            raise ValueError("views_deg: several views in one frame need an area camera whose rows they divide evenly")
        return self

    @model_validator(mode="after")
    def _strip_is_in_view(self) -> Self:
        if self.white_strip and not self.white_strip[0] < self.white_strip[1] <= self.format.samples:
            raise ValueError(f"white_strip must be [first, past the last] within {self.format.samples} samples")
        return self


class Line(Settings):
    name: Name = "line"
    recipe: RelativePath
    start_in: Literal["sorting", "standby"] = "sorting"
    real_time: StrictBool = True
    cores: Annotated[tuple[Column, ...], Field(max_length=1024)] | None = None  # for the stages; unless given, chosen
    belt: BeltDrive
    cameras: Annotated[dict[Key, CameraMount], Field(min_length=1, max_length=8)]
    controllers: Annotated[dict[Key, Controller], Field(min_length=1, max_length=8)]
    outlets: Annotated[dict[Key, Outlet], Field(min_length=1, max_length=16)]
    records: Keeping = Keeping()
    network: Network = Network()
    simulation: Simulation | None = None

    @property
    def mounts(self) -> list[CameraMount]:
        return list(self.cameras.values())

    @property
    def main_controller(self) -> str:
        """The one with the encoder, the permit and the ready output."""
        return next(iter(self.controllers))

    def camera_named(self, name: str) -> CameraMount:
        if name not in self.cameras:
            raise InputError(f"the line's cameras are {', '.join(self.cameras)}")
        return self.cameras[name]

    def outlets_on(self, controller: str) -> dict[str, Outlet]:
        return {
            name: one for name, one in self.outlets.items() if (one.controller or self.main_controller) == controller
        }

    def valves_on(self, controller: str) -> int:
        return max(outlet.first_valve + outlet.valves for outlet in self.outlets_on(controller).values())

    @cached_property
    def geometries(self) -> list[Geometry]:
        return [self._geometry(mount) for mount in self.mounts]

    @property
    def farthest_mm(self) -> float:
        """The distance of the last nozzles."""
        return max(outlet.distance_mm for outlet in self.outlets.values())

    @property
    def upstream_mm(self) -> float:
        """The offset of the first place that any camera sees."""
        cameras = zip(self.mounts, self.geometries, strict=True)
        return min(mount.offset_mm - mount.device.format().rows * place.mm_per_line for mount, place in cameras)

    def _geometry(self, mount: CameraMount) -> Geometry:
        form, mm_per_line = mount.format, self._mm_per_line(mount)
        views = mount.views_deg, form.rows * mm_per_line
        return Geometry(form.samples, mount.mm_per_pixel, mm_per_line, mount.across_mm, *views)

    def _mm_per_line(self, mount: CameraMount) -> float:
        usual_mm = mount.mm_per_pixel if mount.format.area else self.belt.speed_mm_s / mount.lines_per_s
        return mount.mm_per_line or usual_mm

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if STRAIGHT_ON in self.outlets:
            raise ValueError(f"outlets.{STRAIGHT_ON}: that name is for product that is left alone")
        for name, outlet in self.outlets.items():
            if outlet.controller not in (None, *self.controllers):
                raise ValueError(f"outlets.{name}.controller: there is no [controllers.{outlet.controller}]")
        for name in self.controllers:
            self._check_valves(name)
        if self.belt.encoder_counts_per_mm and self.controllers[self.main_controller].driver != "serial":
            raise ValueError("belt.encoder_counts_per_mm: the first controller reads the encoder, so it must be serial")
        if len({bool(mount.views_deg) for mount in self.mounts}) > 1:
            raise ValueError("cameras: either every camera has views_deg, or none has")
        all_triggered = all(mount.device.triggered for mount in self.mounts)
        if self.belt.encoder_counts_per_mm and all_triggered and not self.belt.running_input:
            raise ValueError(
                "belt.running_input: every camera is triggered by the belt, so a dead encoder would look like a stop; "
                "wire the belt-running input and set this to true"
            )
        for name, mount in self.cameras.items():
            if mount.device.kind == "simulated" and not self.simulation:
                raise ValueError(f"cameras.{name} is simulated, so the file needs a [simulation] table")
            if mount.mm_per_line and not (mount.format.area or mount.device.triggered):
                raise ValueError(
                    f"cameras.{name}.mm_per_line: leave it out, since a free-running camera's lines are as far "
                    "apart as the belt's speed and the camera's rate make them"
                )
        return self

    def _check_valves(self, controller: str) -> None:
        outlets = sorted(self.outlets_on(controller).items(), key=lambda pair: pair[1].first_valve)
        if not outlets:
            raise ValueError(f"controllers.{controller}: no outlet uses it")
        free, before = 0, ""
        for name, outlet in outlets:
            if outlet.first_valve < free:
                raise ValueError(f"outlets.{name}.first_valve: valve {outlet.first_valve} belongs to outlets.{before}")
            if outlet.least_on_ms > self.controllers[controller].longest_pulse_ms:
                raise ValueError(f"outlets.{name}.least_on_ms is more than controllers.{controller} allows a pulse")
            free, before = outlet.first_valve + outlet.valves, name


def is_of_a_line(text: str) -> bool:
    """Tells a line file from a recipe, even if it has mistakes."""
    return bool(re.search(r"^[ \t[]*cameras[].]", text, re.MULTILINE))


class LineFile(NamedTuple):
    """A line's settings with the text that they came from, so that a restarted stage gets the very same."""

    path: Path
    text: str
    line: Line

    def __hash__(self) -> int:
        return hash((self.path, self.text))

    @classmethod
    def read(cls, given: Path) -> "LineFile":
        path = find_line_file(given)
        return cls.parse(path, read_text(path))

    @classmethod
    def parse(cls, path: Path, text: str) -> "LineFile":
        return cls(path, text, parse_settings(text, Line, path))

    def reference_path(self, camera: str, kind: ReferenceKind) -> Path:
        given: Path | None = getattr(self.line.cameras[camera], kind)
        return given or self.path.parent / "references" / camera / f"{kind}.hdr"

    def controller(self, name: str) -> SerialValves | ModbusValves:
        """Its settings, with the port at which the virtual controller appears in place of `simulated`."""
        settings = self.line.controllers[name]
        if settings.port != SIMULATED_PORT:
            return settings
        return settings.model_copy(update={"port": str(state_folder(self.path) / f"{name}.port")})

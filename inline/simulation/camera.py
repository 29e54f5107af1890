"""A camera over the simulated belt. It hands the line raw counts, and nothing else."""

import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drivers.cameras.base import Frame
from drivers.errors import DeviceError
from inline.errors import InputError
from inline.settings.line import LineFile
from inline.settings.replay import Pace
from inline.simulation.cups import CupScene
from inline.simulation.devices import SimulatedCameraSettings
from inline.simulation.optics import Optics
from inline.simulation.rendering import Renderer
from inline.simulation.scene import Scene
from inline.simulation.settings import BeltSettings
from inline.simulation.views import ViewRenderer
from inline.simulation.world import IN_VIEW, NOT_FED_MM, World

WHITE_FRAMES = 37
BUFFERED_S = 0.5  # frames that wait longer for the host are lost


def optics_of(settings: SimulatedCameraSettings) -> Optics:
    return Optics(
        samples=settings.samples,
        mm_per_pixel=settings.mm_per_pixel,
        across_offset_mm=settings.across_mm,
        wavelengths_nm=settings.wavelengths_nm,
        bandwidths_nm=settings.bandwidths_nm,
        bits=settings.bits,
        rows=settings.rows // max(len(settings.views), 1) if settings.area else 1,
        white_strip=settings.white_strip,
    )


def renderer_of(scene: BeltSettings, settings: SimulatedCameraSettings) -> Renderer | ViewRenderer:
    if scene.whole_fruit != bool(settings.views) or max(settings.views, default=0) > scene.views:
        needs = f"views from 1 to {scene.views}" if scene.whole_fruit else "no views"
        raise InputError(f"a simulated camera over {scene.product} needs {needs} in its device table")
    if scene.whole_fruit:  # a frame's first rows are furthest downstream
        return ViewRenderer(CupScene(scene), optics_of(settings), [view - 1 for view in reversed(settings.views)])
    return Renderer(Scene(scene), optics_of(settings))


class SimulatedCamera:
    def __init__(
        self, file: LineFile, camera: int, world: World | None = None, clock: Callable[[], float] | None = None
    ):
        """With a clock of its own it runs in virtual time, and never waits."""
        settings, scene = file.line.mounts[camera].device, file.line.simulation
        assert isinstance(settings, SimulatedCameraSettings)
        assert scene
        self._settings, self._camera, self._full_speed_mm_s = settings, camera, file.line.belt.speed_mm_s
        self._world, self._clock, self._waits = world or World.open(file), clock or time.monotonic, clock is None
        self._renderer = renderer_of(scene, settings)
        self.exposure_us: float | None = settings.exposure_us
        self._closed = False
        self._white = lru_cache(2)(lambda lamp: self._renderer.white(WHITE_FRAMES * settings.rows, lamp))
        self._last: NDArray[Any] = self._renderer.lines(np.zeros(settings.rows))
        self._loop: NDArray[Any] | None = None
        self._line_mm = self._full_speed_mm_s / settings.rate_hz
        if settings.loop_lines:
            self._loop = self._renderer.lines(1000 + self._line_mm * np.arange(settings.loop_lines))
        if settings.views:  # compiles the kernels, before there are frames to miss
            self._renderer.lines(np.arange(settings.rows, dtype=np.float64) * settings.mm_per_pixel)
        self._require_plugged_in()

    def _require_plugged_in(self) -> None:
        if self._world.state["camera_pulled"][self._camera]:
            raise DeviceError("the simulated camera's cable is pulled")

    def _pulse_time(self, time_s: float) -> float:
        """The time by which frames are paced. For a triggered camera, it runs as the belt does."""
        return self._world.travel_mm(time_s) / self._full_speed_mm_s if self._settings.triggered else time_s

    def start(self) -> None:
        settings, start_s = self._settings, self._pulse_time(self._clock())
        if settings.views and settings.triggered:  # by the cups: as the edge of one reaches the frame's first row
            period_s = 1 / settings.frames_per_s
            phase_s = settings.offset_mm / self._full_speed_mm_s - period_s / 2
            start_s += (phase_s - start_s) % period_s
        self._pace = Pace(settings.frames_per_s, start_s)

    def grab(self, into: NDArray[Any], timeout_s: float) -> list[Frame]:
        self._require_plugged_in()
        if self._waits:
            self._pace.wait(self._pulse_time(self._clock()), timeout_s)
        now_s = self._clock()
        self._pace.skip_until(self._pulse_time(now_s) - BUFFERED_S)
        if not (frames := self._pace.due(self._pulse_time(now_s), len(into))):
            return []
        settings = self._settings
        lines = into[: len(frames)].reshape(-1, *into.shape[2:])
        if settings.rows > 1 and not settings.area:  # a frame is stamped in the middle of its first row
            frames = [Frame(one.id, one.time_s - (settings.rows - 1) / settings.rate_hz / 2) for one in frames]
        self._draw(frames, now_s, lines)
        if settings.triggered:
            return [Frame(one.id, self._time_of(one.time_s * self._full_speed_mm_s, now_s)) for one in frames]
        return frames

    def _along_mm(self, frames: list[Frame], now_s: float) -> NDArray[np.float64]:
        """Where in the scene each row looks."""
        settings, world = self._settings, self._world
        row_times = [
            one.time_s + (not settings.area) * row / settings.rate_hz for one in frames for row in range(settings.rows)
        ]
        if settings.triggered:
            shift_mm = world.scene_mm(now_s) - world.travel_mm(now_s)
            along_mm = np.array(row_times) * self._full_speed_mm_s + shift_mm
        else:
            along_mm = np.array([world.scene_mm(time_s) for time_s in row_times])
        if settings.area:
            along_mm += np.tile(np.arange(settings.rows) * settings.mm_per_pixel, len(frames))
        return np.asarray(along_mm - settings.offset_mm)

    def _time_of(self, travel_mm: float, now_s: float) -> float:
        early_s, late_s = now_s - 60, now_s
        for _ in range(26):
            middle_s = (early_s + late_s) / 2
            early_s, late_s = (middle_s, late_s) if self._world.travel_mm(middle_s) < travel_mm else (early_s, middle_s)
        return late_s

    def _draw(self, frames: list[Frame], now_s: float, lines: NDArray[Any]) -> None:
        state, rows = self._world.state, self._settings.rows
        first_line = frames[0].id * rows
        if state["camera_frozen"][self._camera]:
            lines.reshape(-1, *self._last.shape)[:] = self._last
        elif IN_VIEW[state["in_view"]] == "white" and not self._closed:
            for first in range(0, len(lines), rows):
                frame = (first_line + first) // rows % WHITE_FRAMES
                lines[first : first + rows] = self._white(float(state["lamp"]))[frame * rows : (frame + 1) * rows]
        elif self._loop is not None:
            for index, line in enumerate(lines):
                line[:] = self._loop[(first_line + index) % len(self._loop)]
        else:
            along_mm = self._along_mm(frames, now_s) - NOT_FED_MM * bool(state["in_view"])
            self._renderer.render(along_mm, lines, first_line, 0.0 if self._closed else float(state["lamp"]))
            if state["wet_mm"][1]:
                self._blur(lines, *state["wet_mm"].tolist())
            if first_line // rows % 64 == 0:
                self._last[:] = lines[:rows]

    def _blur(self, lines: NDArray[Any], *edges_mm: float) -> None:
        """Water scatters the lamp's light into the lens, and hides most of what is behind it."""
        first, stop = (max(0, round((mm - self._settings.across_mm) / self._settings.mm_per_pixel)) for mm in edges_mm)
        lines[..., first:stop] = 0.3 * lines[..., first:stop] + 0.3 * self._white(1.0)[0, :, first:stop]

    def shutter(self, closed: bool) -> bool:
        self._closed = closed
        return True

    def close(self) -> None:
        pass

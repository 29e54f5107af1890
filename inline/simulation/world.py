"""The state of the simulated plant, shared by its cameras and its controller, and open to whoever wants to upset it."""

import math
import mmap
from pathlib import Path
from typing import Any, Self

import numpy as np

from inline.settings.line import Line, LineFile
from inline.settings.places import state_folder
from inline.simulation.devices import SIMULATED_PORT
from inline.stages.table import Kind

PLANT = Kind("simulated-plant", "inline.simulation.plant:PlantStage", priority=45)
IN_VIEW = (None, "dark", "white", "belt")  # product, or what an operator shows for a reference
NOT_FED_MM = 1e7  # puts the cameras far before the scene's first piece

_RAMP = [("start_s", "f8"), ("start_mm", "f8"), ("from_mm_s", "f8"), ("to_mm_s", "f8"), ("ramp_s", "f8")]
_STATE = np.dtype(
    [
        *_RAMP,
        ("feed_mm", "f8"),  # the travel at which the scene's beginning passes offset 0
        ("lamp", "f8"),  # 1 is the brightness of the references
        *[(name, "?") for name in ("permit", "air", "maintenance", "encoder_stuck", "cable_pulled")],
        ("in_view", "u1"),  # an index into IN_VIEW
        ("wet_mm", "f8", 2),  # from and to, across the belt: water on the windows
        ("camera_pulled", "?", 8),
        ("camera_frozen", "?", 8),
    ],
    align=True,
)


class World:
    """`state` is a record with the fields above."""

    def __init__(self, memory: mmap.mmap):
        self.state: Any = np.frombuffer(memory, _STATE)[0]
        self._ramp = np.frombuffer(memory, np.float64, len(_RAMP))

    @classmethod
    def create(cls, file: LineFile, start_s: float, shared: bool = True) -> Self:
        if shared:
            _path(file).unlink(missing_ok=True)
            _path(file).write_bytes(bytes(_STATE.itemsize))
        world = cls.open(file) if shared else cls(mmap.mmap(-1, _STATE.itemsize))
        simulation, state = file.line.simulation, world.state
        speed_mm_s = 1000 * ((simulation and simulation.speed_m_per_s) or file.line.belt.speed_m_per_s)
        world._ramp[:] = start_s, 0, speed_mm_s, speed_mm_s, 0
        state["feed_mm"], state["lamp"] = math.inf, 1
        state["permit"] = state["air"] = True
        state["maintenance"] = bool(simulation and simulation.maintenance)
        return world

    @classmethod
    def open(cls, file: LineFile) -> Self:
        with _path(file).open("r+b") as record:
            return cls(mmap.mmap(record.fileno(), 0))

    def travel_mm(self, time_s: float) -> float:
        start_s, start_mm, from_mm_s, to_mm_s, ramp_s = self._ramp.tolist()
        seconds = time_s - start_s
        if seconds <= 0:
            return float(start_mm + from_mm_s * seconds)
        ramping_s = min(seconds, ramp_s)
        shortfall_mm = (to_mm_s - from_mm_s) * (ramping_s - ramping_s**2 / (2 * ramp_s)) if ramp_s else 0.0
        return float(start_mm + to_mm_s * seconds - shortfall_mm)

    def speed_mm_s(self, time_s: float) -> float:
        return (self.travel_mm(time_s + 0.001) - self.travel_mm(time_s)) * 1000

    def change_speed(self, now_s: float, to_m_per_s: float, m_per_s2: float = 2.0) -> None:
        from_mm_s, to_mm_s = self.speed_mm_s(now_s), 1000 * to_m_per_s
        self._ramp[:] = now_s, self.travel_mm(now_s), from_mm_s, to_mm_s, abs(to_mm_s - from_mm_s) / (1000 * m_per_s2)

    def scene_mm(self, time_s: float) -> float:
        """The scene's position that is at offset 0."""
        travel_mm, feed_mm = self.travel_mm(time_s), float(self.state["feed_mm"])
        return travel_mm - feed_mm if feed_mm < math.inf else travel_mm % (NOT_FED_MM / 2) - NOT_FED_MM


def is_simulated(line: Line) -> bool:
    return bool(line.simulation) or any(one.port == SIMULATED_PORT for one in line.controllers.values())


def _path(file: LineFile) -> Path:
    return state_folder(file.path) / "world"

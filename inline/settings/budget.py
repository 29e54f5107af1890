"""The time from camera to nozzle, and what it is spent on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from inline.errors import InputError
from inline.settings.line import Line

WIRE_MS = 20.0  # a USB adapter's worst delay, and one resend
LEAST_SOFTWARE_MS = 10.0
SOFTWARE_SHARE = 0.45  # of the spare time


@dataclass(frozen=True)
class Budget:
    """For the outlet that leaves least time, at the belt's highest speed."""

    outlet: str
    distance_mm: float
    speed_mm_s: float
    travel_ms: float  # from the last camera
    frame_ms: float  # a line waits for the rest of its frame
    valve_ms: float  # response, margin, half the least on-time, and how long a ready coil outlives the host

    @classmethod
    def of(cls, line: Line) -> Self:
        speed_mm_s = line.belt.speed_mm_s
        frame_ms, offset_mm = max(
            ((1000 / mount.device.frames_per_s, mount.offset_mm) for mount in line.mounts),
            key=lambda camera: camera[0] + 1000 * camera[1] / speed_mm_s,
        )
        main = line.controllers[line.main_controller]
        coil_ms = main.ready_margin_ms if main.driver == "modbus" else 0.0
        budgets = [
            cls(
                name,
                outlet.distance_mm,
                speed_mm_s,
                1000 * (outlet.distance_mm - offset_mm) / speed_mm_s,
                frame_ms,
                outlet.response_ms + 1000 * outlet.margin_mm / speed_mm_s + outlet.least_on_ms / 2 + coil_ms,
            )
            for name, outlet in line.outlets.items()
        ]
        return min(budgets, key=lambda budget: budget.spare_ms)

    @property
    def spare_ms(self) -> float:
        """Shared between a piece's own passage under the camera and the software."""
        return self.travel_ms - self.frame_ms - self.valve_ms - WIRE_MS

    @property
    def software_ms(self) -> float:
        return self.spare_ms * SOFTWARE_SHARE

    @property
    def first_look_mm(self) -> float:
        """A piece that is longer along the belt is graded before it has ended."""
        return (self.spare_ms - self.software_ms) * self.speed_mm_s / 1000

    @property
    def hold_mm(self) -> float:
        """How long `classify` may wait for the rest of a piece, out of the software's share."""
        return self.software_ms / 2 * self.speed_mm_s / 1000

    @property
    def last_chance_mm(self) -> float:
        """Lines that have travelled this far unread are given up, while there is still time to blow them clear."""
        return self.distance_mm - (self.valve_ms + WIRE_MS + self.spare_ms / 5) * self.speed_mm_s / 1000

    def require(self, line_path: Path) -> None:
        if self.software_ms < LEAST_SOFTWARE_MS:
            short_mm = (LEAST_SOFTWARE_MS / SOFTWARE_SHARE - self.spare_ms) * self.speed_mm_s / 1000
            raise InputError(
                f"{line_path}: outlets.{self.outlet}.distance_mm: "
                f"the belt takes {self.travel_ms:.0f} ms from the last camera to "
                f"these nozzles, too little for the frame ({self.frame_ms:.0f} ms), the wire ({WIRE_MS:.0f} ms), the "
                f"valves ({self.valve_ms:.0f} ms) and a verdict. Move them {short_mm:.0f} mm on, or slow the belt."
            )

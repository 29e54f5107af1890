"""Where cameras' pixels and outlets' nozzles lie on the belt."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field, StrictBool, model_validator

from drivers.settings import NotNegative, Positive, Settings

Valve = Annotated[int, Field(ge=0, le=255, strict=True)]
Stretch = tuple[int, float, float]  # one of an outlet's lanes, and from where to where along the belt it has work


@dataclass(frozen=True)
class Geometry:
    """How a camera's pixels lie on the belt. Sample 0 starts at `across_mm`."""

    samples: int
    mm_per_pixel: float
    mm_per_line: float
    across_mm: float = 0.0
    views_deg: tuple[float, ...] = ()  # how far the fruit has turned in each view that it takes; none if it sees belt
    view_mm: float = 0.0  # along the belt, between views that share a frame

    @property
    def across_to_mm(self) -> float:
        return self.across_mm + self.samples * self.mm_per_pixel


class Nozzles(Settings):
    """Where a row of nozzles or gates is, and how long its air takes to arrive."""

    distance_mm: Positive  # downstream of the place that the cameras' offsets start from
    first_valve: Valve = 0  # on the controller
    valves: Annotated[int, Field(ge=1, le=256, strict=True)]
    pitch_mm: Positive
    across_mm: Annotated[float, Field(strict=True)] = 0.0  # where the row begins
    reversed: StrictBool = False  # the first valve is at the far end of the row
    response_ms: NotNegative = 0.0  # from the electric edge until the air reaches the product, flight included

    def valve_at(self, lane: int) -> int:
        return self.first_valve + (self.valves - 1 - lane if self.reversed else lane)

    def lane_of(self, valve: int) -> int:
        return self.valves - 1 - (valve - self.first_valve) if self.reversed else valve - self.first_valve

    def across_of(self, first_valve: int, count: int) -> tuple[float, float]:
        lane = min(self.lane_of(first_valve), self.lane_of(first_valve + count - 1))
        return self.across_mm + lane * self.pitch_mm, self.across_mm + (lane + count) * self.pitch_mm


class Outlet(Nozzles):
    controller: str | None = None  # without one, the first
    margin_mm: NotNegative = 2.0  # before and after the piece
    side_margin_mm: Annotated[float, Field(strict=True)] = 0.0
    least_on_ms: Positive = 4.0
    rest_ms: Annotated[float, Field(ge=6, strict=True)] = 8.0  # shut, after the longest on-time
    group_mm: NotNegative = 8.0  # neighbours share a pulse if that adds no more air than this to any of them
    disabled: tuple[Valve, ...] = ()

    @model_validator(mode="after")
    def _valves_exist(self) -> Self:
        last = self.first_valve + self.valves - 1
        if last > 255:
            raise ValueError(f"the last valve would be number {last}, and a controller has 0 to 255")
        for valve in self.disabled:
            if not self.first_valve <= valve <= last:
                raise ValueError(f"valve {valve} is disabled, but this outlet has {self.first_valve} to {last}")
            if not {valve - 1, valve + 1} & set(range(self.first_valve, last + 1)) - set(self.disabled):
                raise ValueError(f"valve {valve} is disabled and has no working neighbour to cover for it")
        return self

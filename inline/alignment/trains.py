"""The test shots that mark a sheet: a train of dots from one valve, and of dashes from another.

The trains repeat at different lengths, as a vernier's scales do, so that a dot and a dash together tell which shots
made them, and nobody has to time the sheet.
"""

from msgspec import Struct

from inline.errors import InputError
from inline.files.settings import did_you_mean
from inline.grading.geometry import Outlet
from inline.settings.line import Line

DOT_EVERY_MM, DASH_EVERY_MM = 90.0, 108.0  # so the sheet always holds a whole one; they meet every 540 mm
DASH_MM, LONGEST_DOT_MM = 25.0, 20.0  # a dash is that much longer than a dot
APART_MM, MOST_APART_MM = 60.0, 130.0
SLOWEST_MM_S = 150.0
REACH_MM = 250.0  # from where the line file expects the air; the trains repeat beyond that


class Train(Struct):
    valve: int
    on_ms: float
    every_ms: float
    middles_mm: list[float] = []  # the travel halfway through each electric pulse


def outlet_named(line: Line, name: str | None) -> str:
    """Without a name, the first."""
    if name and name not in line.outlets:
        raise InputError(f"the line has no outlet {name!r}{did_you_mean(name, line.outlets)}")
    return name or next(iter(line.outlets))


def plan_trains(name: str, outlet: Outlet, speed_mm_s: float, longest_pulse_ms: float) -> tuple[Train, Train]:
    """The dots and the dashes, from valves on either side of the row's middle."""
    middle = outlet.first_valve + (outlet.valves - 1) / 2
    working = [
        one for one in range(outlet.first_valve, outlet.first_valve + outlet.valves) if one not in outlet.disabled
    ]
    dot = min(working, key=lambda valve: abs(valve - middle + APART_MM / 2 / outlet.pitch_mm))
    others = [valve for valve in working if 0 < abs(valve - dot) * outlet.pitch_mm <= MOST_APART_MM]
    if not others:
        raise InputError(f"outlet {name} has no two nozzles that one sheet reaches; measure it with a tape")
    dash = min(others, key=lambda valve: abs(valve - dot - APART_MM / outlet.pitch_mm))

    if speed_mm_s < SLOWEST_MM_S:
        raise InputError(
            f"the belt must run at {SLOWEST_MM_S / 1000:g} m/s or more, and runs at {speed_mm_s / 1000:.2f}"
        )
    ms_per_mm, dot_ms = 1000 / speed_mm_s, outlet.least_on_ms
    if dot_ms > LONGEST_DOT_MM * ms_per_mm:
        raise InputError(
            f"outlet {name}'s least_on_ms would make marks {dot_ms / ms_per_mm:.0f} mm long at this speed; "
            f"slow the belt to {LONGEST_DOT_MM / dot_ms:.2g} m/s, or measure with a tape"
        )
    dash_ms = min(dot_ms + DASH_MM * ms_per_mm, longest_pulse_ms)
    return Train(dot, dot_ms, DOT_EVERY_MM * ms_per_mm), Train(dash, dash_ms, DASH_EVERY_MM * ms_per_mm)

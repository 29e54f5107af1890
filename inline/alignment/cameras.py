"""Each camera's scale, direction and place, from one sheet that has passed under them all.

The first camera keeps its place and direction, since distances start from it.
"""

import math
from collections.abc import Mapping

from inline.alignment.finding import Sighting, find_sheets
from inline.alignment.recorded import Recorded
from inline.alignment.results import Result
from inline.errors import InputError
from inline.settings.line import Line

LEAST_STRETCH = 0.01  # less may be the printer's error, so the belt's figures are left alone
MOST_TWIST_MM = 1.5  # along the belt, from one end of a camera's line to the other
LEAST_TWIST_DEG = 0.2  # that the sheet can show


def align_cameras(line: Line, recordings: Mapping[str, Recorded]) -> Result:
    """`line` is the one that made the recordings."""
    sheet, result = _same_sheet({name: find_sheets(recordings[name]) for name in line.cameras}), Result()
    line_scan = [name for name, mount in line.cameras.items() if not mount.format.area]
    stretch = sheet[(line_scan or list(sheet))[0]].stretch
    result.remarks.append(f"By the sheet, the line counts {stretch * 100:.1f} mm for each 100 mm of belt.")
    if abs(stretch - 1) < LEAST_STRETCH:
        stretch = 1.0
    elif counts_per_mm := line.belt.encoder_counts_per_mm:
        result.set(("belt", "encoder_counts_per_mm"), counts_per_mm, counts_per_mm * stretch, 4)
    else:
        result.set(("belt", "speed_m_per_s"), line.belt.speed_m_per_s, line.belt.speed_m_per_s / stretch, 4)

    first_name, first_mount = next(iter(line.cameras.items()))
    first = sheet[first_name]
    centre_mm = first_mount.across_mm + first.sample * first.mm_per_pixel
    first_passed_mm = _passed_mm(line, recordings[first_name], first, stretch)
    for (name, mount), geometry in zip(line.cameras.items(), line.geometries, strict=True):
        seen, sample = sheet[name], sheet[name].sample
        result.set(("cameras", name, "mm_per_pixel"), mount.mm_per_pixel, seen.mm_per_pixel, 5)
        if mount.mm_per_line and (mount.format.area or stretch != 1):
            mm_per_line = _row_mm(line, name, seen) if mount.format.area else mount.mm_per_line / stretch
            result.set(("cameras", name, "mm_per_line"), mount.mm_per_line, mm_per_line, 5)
        if seen.mirrored != first.mirrored:
            sample = geometry.samples - sample
            _flip(line, name, result)
        if name != first_name:
            offset_mm = first_mount.offset_mm + _passed_mm(line, recordings[name], seen, stretch) - first_passed_mm
            result.set(("cameras", name, "offset_mm"), mount.offset_mm, offset_mm, 2)
            result.set(("cameras", name, "across_mm"), mount.across_mm, centre_mm - sample * seen.mm_per_pixel, 2)
        twist_mm = abs(math.tan(math.radians(seen.twist_deg))) * geometry.samples * seen.mm_per_pixel
        if twist_mm > MOST_TWIST_MM and abs(seen.twist_deg) > LEAST_TWIST_DEG:
            result.remarks.append(
                f"{name} is turned {abs(seen.twist_deg):.1f}° from square to the belt, which is {twist_mm:.0f} mm "
                "over its view. No setting mends that: turn the camera, and measure again."
            )
    return result


def _same_sheet(sightings: Mapping[str, list[Sighting]]) -> dict[str, Sighting]:
    """Of several sheets, the one about whose place the cameras agree best."""
    choices = [
        {name: min(seen, key=lambda other: abs(other.along_mm - one.along_mm)) for name, seen in sightings.items()}
        for one in next(iter(sightings.values()))
    ]
    sheet = min(
        choices, key=lambda choice: sum(abs(a.along_mm - b.along_mm) for a in choice.values() for b in choice.values())
    )
    turns = [one.along_per_mm / one.stretch for one in sheet.values()]
    if any(turn @ turns[0] < math.cos(math.radians(10)) for turn in turns):
        raise InputError(
            "the cameras saw the sheet at different angles. Tape it down; and if an area camera shows it "
            "reversed along the belt, change that camera's flip_rows."
        )
    return sheet


def _row_mm(line: Line, name: str, seen: Sighting) -> float:
    """An area camera's pixels keep their shape."""
    mount = line.cameras[name]
    return seen.mm_per_pixel * (mount.mm_per_line or mount.mm_per_pixel) / mount.mm_per_pixel


def _passed_mm(line: Line, recorded: Recorded, seen: Sighting, stretch: float) -> float:
    """The true travel at which the sheet's centre was under the camera's line, or its first row."""
    mount = line.cameras[recorded.camera]
    row = recorded.mean_row(mount.format.rows) if mount.format.area else 0
    travel_mm = seen.along_mm + mount.offset_mm - row * recorded.geometry.mm_per_line
    return travel_mm / stretch + row * _row_mm(line, recorded.camera, seen)


def _flip(line: Line, name: str, result: Result) -> None:
    mount = line.cameras[name]
    flipped = getattr(mount.device, "flip_across", False)
    result.values["cameras", name, "device", "flip_across"] = flipped, not flipped
    if mount.white_strip:
        mirrored = [mount.format.samples - column for column in reversed(mount.white_strip)]
        result.values["cameras", name, "white_strip"] = list(mount.white_strip), mirrored
    result.remarks.append(f"{name} sees the belt mirrored. Once it is flipped, it needs new references.")

"""An outlet's distance, delay, direction and place, from the marks that its air has left on a sheet."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inline.alignment.cameras import LEAST_STRETCH
from inline.alignment.finding import Sighting
from inline.alignment.results import Result
from inline.alignment.trains import REACH_MM, Train
from inline.errors import InputError
from inline.settings.line import Line

Point = tuple[float, float]  # x and y on the sheet's grid

AGREE_MM, AGREE_PITCH = 4.0, 0.06
LEAST_SPEED_CHANGE = 0.25
LONGEST_RESPONSE_MS, RESPONSE_SLACK_MS = 150.0, 3.0


class Strike(NamedTuple):
    """What one pass of the sheet shows."""

    speed_mm_s: float
    lag_mm: float  # travel at the electric pulse, less the position that its air struck: distance − speed × response
    across_mm: float  # where the row begins
    reversed: bool


def require_true_scale(line: Line, sheet: Sighting) -> None:
    errors = sheet.stretch - 1, sheet.mm_per_pixel / line.mounts[0].mm_per_pixel - 1
    for error, way in zip(errors, ("along", "across"), strict=True):
        if abs(error) > 1.5 * LEAST_STRETCH:
            raise InputError(
                f"the line's scale {way} the belt is out by {abs(error):.1%}. Run `inline align cameras` first, "
                "and restart the line; without an encoder, the belt must run at the line file's speed."
            )


def strike_of(line: Line, name: str, sheet: Sighting, trains: Sequence[Train], marks: Sequence[Point]) -> Strike:
    """The sheet is as the first camera saw it. Trains and marks are the dot's, then the dash's."""
    outlet, camera, (dots, dashes) = line.outlets[name], line.mounts[0], trains
    (dot_mm, dot_sample), (dash_mm, dash_sample) = (sheet.place_of(*mark) for mark in marks)

    apart_mm, valves = (dash_sample - dot_sample) * camera.mm_per_pixel, dashes.valve - dots.valve
    if abs(abs(apart_mm) - abs(valves) * outlet.pitch_mm) > max(AGREE_MM, AGREE_PITCH * abs(apart_mm)):
        raise InputError(
            f"those marks are {abs(apart_mm):.0f} mm apart across the belt, but valves {dots.valve} and {dashes.valve} "
            f"should be {abs(valves) * outlet.pitch_mm:g} mm apart. Check the readings, pitch_mm and the wiring."
        )
    turned = outlet.model_copy(update={"reversed": apart_mm * valves < 0})
    middle_mm = camera.across_mm + (dot_sample + dash_sample) / 2 * camera.mm_per_pixel
    across_mm = middle_mm - (turned.lane_of(dots.valve) + turned.lane_of(dashes.valve) + 1) / 2 * outlet.pitch_mm

    speeds_mm_s = np.gradient(dots.middles_mm) / dots.every_ms * 1000
    expected_mm = outlet.distance_mm - np.median(speeds_mm_s) * outlet.response_ms / 1000
    dot_lags, dash_lags = np.array(dots.middles_mm) - dot_mm, np.array(dashes.middles_mm) - dash_mm
    if dot_lags[0] > expected_mm - REACH_MM / 2 or dot_lags[-1] < expected_mm + REACH_MM / 2:
        raise InputError("the sheet passed the nozzles too near the start or the end of the shots; pass it again")
    misfits = abs(dot_lags[:, None] - dash_lags) + np.where(abs(dot_lags - expected_mm) > REACH_MM, np.inf, 0)[:, None]
    dot, dash = np.unravel_index(misfits.argmin(), misfits.shape)
    if misfits[dot, dash] > AGREE_MM:
        raise InputError(
            f"no shots fit both marks within {AGREE_MM:g} mm. Read the middle of each, with x first; "
            f"and distance_mm must be right to {REACH_MM:g} mm beforehand."
        )
    return Strike(float(speeds_mm_s[dot]), float(dot_lags[dot] + dash_lags[dash]) / 2, across_mm, turned.reversed)


def align_nozzles(line: Line, name: str, strikes: Sequence[Strike]) -> Result:
    outlet, result = line.outlets[name], Result()
    speeds_mm_s, lags_mm, across_mm, directions = np.array(strikes).T
    if np.ptp(directions) or np.ptp(across_mm) > AGREE_MM:
        raise InputError("the passes disagree about the nozzles' place across the belt: were dot and dash mixed up?")
    response_ms = outlet.response_ms
    if np.ptp(speeds_mm_s) >= LEAST_SPEED_CHANGE * speeds_mm_s.max():
        response_ms = -1000 * np.polyfit(speeds_mm_s, lags_mm, 1)[0]
        if not -RESPONSE_SLACK_MS < response_ms < LONGEST_RESPONSE_MS:
            raise InputError(
                f"the passes give a response of {response_ms:.0f} ms, so a mark was misread or a sheet slipped"
            )
        response_ms = max(response_ms, 0.0)
        result.set(("outlets", name, "response_ms"), outlet.response_ms, response_ms, 1)
    else:
        result.remarks.append(
            f"With one speed, response_ms stays {response_ms:g}, and distance_mm takes up its error. "
            f"The aim is then right at {speeds_mm_s.mean() / 1000:.2f} m/s."
        )
    distances_mm = lags_mm + speeds_mm_s * response_ms / 1000
    if np.ptp(distances_mm) > 2 * AGREE_MM:
        raise InputError(
            f"the passes disagree by {np.ptp(distances_mm):.0f} mm, so a mark was misread or a sheet slipped"
        )
    result.set(("outlets", name, "distance_mm"), outlet.distance_mm, distances_mm.mean(), 1)
    result.set(("outlets", name, "across_mm"), outlet.across_mm, across_mm.mean(), 1)
    result.values["outlets", name, "reversed"] = outlet.reversed, strikes[0].reversed
    return result

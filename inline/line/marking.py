"""Fires the test shots of `inline align nozzles`, and notes where the belt was at each."""

import asyncio
import math
import time

from inline.alignment.trains import REACH_MM, Train, outlet_named, plan_trains
from inline.errors import InputError
from inline.line.control import MarkSheet
from inline.line.memory import TRAVEL
from inline.line.supervisor import Supervisor
from inline.stages.messages import Fire
from inline.stages.ring import attach
from inline.stages.travel import Travel, travel_of

READINGS_S = 0.05  # for the encoder's readings to arrive
OUTCOMES_S = 0.3
START_S = 0.5  # for the recording, which begins after the shots
SPEED_S, SETTLE_S = 0.1, 10.0
STEADY, STEADY_MM = 0.02, 1.0  # how closely two stretches of SPEED_S must agree


async def _steady_speed_mm_s(travel: Travel) -> float:
    """The integrator may have changed the belt's speed only a moment ago."""
    until_s = time.monotonic() + SETTLE_S
    while (from_s := time.monotonic()) < until_s:
        await asyncio.sleep(2 * SPEED_S + READINGS_S)
        first_mm, middle_mm, last_mm = (travel.at(from_s + step * SPEED_S) for step in range(3))
        if math.isclose(middle_mm - first_mm, last_mm - middle_mm, rel_tol=STEADY, abs_tol=STEADY_MM):
            return (last_mm - middle_mm) / SPEED_S
    raise InputError(f"the belt's speed was still changing after {SETTLE_S:g} s; let it settle, and try again")


async def mark_sheet(supervisor: Supervisor, request: MarkSheet) -> tuple[Train, Train]:
    """Goes on until a sheet that passes the cameras within the request's time has also passed the nozzles."""
    line, counts = supervisor.file.line, supervisor.tally.counts
    name = outlet_named(line, request.outlet)
    outlet, travel = line.outlets[name], travel_of(line.belt, attach(supervisor.crew.memory[TRAVEL]))
    controller, unfired = outlet.controller or line.main_controller, counts["test_shots/unfired"]
    speed_mm_s = await _steady_speed_mm_s(travel)
    trains = plan_trains(name, outlet, speed_mm_s, line.controllers[controller].longest_pulse_ms)
    seconds = request.seconds + START_S + (outlet.distance_mm - line.mounts[0].offset_mm + REACH_MM) / speed_mm_s

    middles: list[tuple[float, list[float]]] = []
    for train in trains:
        shots = math.ceil(seconds * 1000 / train.every_ms)
        fire = Fire(controller, [train.valve] * shots, train.on_ms, train.every_ms)
        first_s = await supervisor.crew.one("reject").order(fire) + train.on_ms / 2000
        middles += [(first_s + shot * train.every_ms / 1000, train.middles_mm) for shot in range(shots)]
    for time_s, travels_mm in sorted(middles):
        await asyncio.sleep(time_s + READINGS_S - time.monotonic())
        travels_mm.append(travel.at(time_s))

    await asyncio.sleep(OUTCOMES_S)
    if missed := counts["test_shots/unfired"] - unfired:
        raise InputError(f"{missed} test shots were not fired; check the permit and maintenance inputs, and the duty")
    return trains

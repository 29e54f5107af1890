"""Fires the test shots of `inline align nozzles`, and notes where the belt was at each."""

import asyncio
import math
import time

from inline.alignment.trains import Train, plan_trains
from inline.errors import InputError
from inline.line.memory import TRAVEL
from inline.line.supervisor import Supervisor
from inline.stages.messages import Fire
from inline.stages.ring import attach
from inline.stages.travel import travel_of

READINGS_S = 0.05  # for the encoder's readings to arrive
OUTCOMES_S = 0.6


async def mark_sheet(supervisor: Supervisor, name: str, seconds: float) -> tuple[Train, Train]:
    line, counts = supervisor.file.line, supervisor.tally.counts
    outlet, travel = line.outlets[name], travel_of(line.belt, attach(supervisor.crew.memory[TRAVEL]))
    controller, unfired = outlet.controller or line.main_controller, counts["test_shots/unfired"]
    trains = plan_trains(name, outlet, travel.speed_mm_s(), line.controllers[controller].longest_pulse_ms)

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

"""How far from the commanded belt position the valves switch, under everything that can go wrong at once.

`python -m tests.rigs.valve_accuracy [SEEDS [SHOTS_PER_S]]` measures the firmware at the simulated chip's pins.
"""

import random
import sys
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from drivers.valves.base import Outcome
from tests.rigs.valve_bench import START_S, Bench
from tests.rigs.valve_chip import Chip

SPEED_MM_S = 3000
COUNTS_PER_MM = 5
NOZZLES_MM = 300  # how far ahead a shot is known
RESPONSE_S = 0.005  # from a pin's edge to the air's
BEGIN_S = START_S + 8.5  # the controller's clock wraps at 10 s, and its count after a metre

# Seconds and mm/s: up at 2 m/s², along, down to a stop, a wait, and up again.
_RAMPS = np.array([(0, 0), (1.5, 3000), (2.5, 3000), (4, 0), (4.6, 0), (6.1, 3000), (8, 3000)])
_TIMES_S = np.arange(0, 8, 0.001)
_TRAVEL_MM = np.cumsum(np.interp(_TIMES_S - 0.0005, *_RAMPS.T)) * 0.001


class Accuracy(NamedTuple):
    outcomes: Counter
    worst_mm: float
    surplus_openings: int  # or, below zero, missing ones
    longest_open_ms: float
    worst_reading_mm: float  # of the encoder's readings, at the host times given for them
    resent_pulses: int
    bench: Bench


def _ramping_mm(time_s):
    return float(np.interp(time_s - BEGIN_S, _TIMES_S, _TRAVEL_MM))


def _steady_mm(time_s):
    return (time_s - BEGIN_S) * SPEED_MM_S


def measure(kind, *, ramps, seed, shots_per_s=400):
    """With ramps the pulses go by the encoder; without, by the clock."""
    belt_mm, last_mm = (_ramping_mm, 10_500) if ramps else (_steady_mm, 12_000)
    bench = Bench(
        kind,
        encoder=(lambda time_s: COUNTS_PER_MM * belt_mm(time_s)) if ramps else None,
        controller={"clock_error_ppm": 5000 * (-1) ** seed},
        cable={"usb_delay_ms": (1, 16), "corrupted_share": 0.01, "seed": seed},
    ).connect()
    bench.bank.lead_s = RESPONSE_S
    bench.run(BEGIN_S - bench.now_s)

    def position(mm):
        return mm * COUNTS_PER_MM if ramps else BEGIN_S + mm / SPEED_MM_S - RESPONSE_S

    # Shots come at random moments, out of order, and never share a valve at one time, so each edge has one owner.
    draw, shots, readings = random.Random(seed), defaultdict(list), []
    free_from_mm, known_mm = np.zeros(256), 0.0
    while (known_mm := known_mm + draw.expovariate(shots_per_s / SPEED_MM_S)) < last_mm:
        while belt_mm(bench.now_s) < known_mm:
            bench.step()
        start_mm = round(known_mm + NOZZLES_MM + draw.uniform(0, 60))
        end_mm, width = start_mm + draw.randint(10, 50), draw.randint(1, 5)
        places = (draw.randrange(257 - width) for _ in range(1000))
        first = next(first for first in places if free_from_mm[first : first + width].max() < start_mm)
        free_from_mm[first : first + width] = end_mm + 30
        pulse_id = bench.submit(first, width, position(start_mm), position(end_mm))
        for valve in range(first, first + width):
            shots[valve].append((pulse_id, start_mm, end_mm))
        readings += bench.bank.take_readings()
    bench.finish()

    openings = bench.controller.take_openings()
    errors_mm, matched = [], set()
    for valve, opened_s, closed_s in openings:
        opened_mm, closed_mm = belt_mm(opened_s + RESPONSE_S), belt_mm(closed_s + RESPONSE_S)
        pulse_id, start_mm, end_mm = min(shots[valve], key=lambda shot, at=opened_mm: abs(shot[1] - at))
        matched.add((valve, pulse_id))
        errors_mm.append(opened_mm - start_mm)
        if bench.outcomes[pulse_id] is Outcome.FIRED:  # the stop cuts a few short
            errors_mm.append(closed_mm - end_mm)
    fired = (Outcome.FIRED, Outcome.LIMITED)
    expected = sum(bench.outcomes[shot[0]] in fired for on_valve in shots.values() for shot in on_valve)
    return Accuracy(
        Counter(outcome.name for outcome in bench.outcomes.values()),
        max(map(abs, errors_mm)),
        len(openings) - len(matched) or len(openings) - expected,
        1000 * max(closed_s - opened_s for _, opened_s, closed_s in openings),
        max((abs(count / COUNTS_PER_MM - belt_mm(time_s)) for time_s, count in readings), default=0.0),
        bench.bank.counters.resent_pulses,
        bench,
    )


def main(seeds=10, shots_per_s=400):
    for ramps in (False, True):
        runs = [measure(Chip, ramps=ramps, seed=seed, shots_per_s=shots_per_s) for seed in range(seeds)]
        print("By the encoder, through ramps and a stop:" if ramps else "By the clock, at 3 m/s:")
        print(f"  outcomes {dict(sum((run.outcomes for run in runs), Counter()))}")
        print(f"  worst edge of each run, mm: {' '.join(f'{run.worst_mm:.2f}' for run in runs)}")
        print(f"  surplus or missing openings {sum(abs(run.surplus_openings) for run in runs)}")
        print(f"  pulses sent again {sum(run.resent_pulses for run in runs)}")
        print(f"  longest opening {max(run.longest_open_ms for run in runs):.1f} ms")
        if ramps:
            print(f"  worst encoder reading {max(run.worst_reading_mm for run in runs):.2f} mm")
        print(f"  peak RAM {max(run.bench.controller.peak_ram_bytes() for run in runs)} bytes")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

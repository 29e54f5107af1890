"""`inline check`: whether a line's files, timing, serial cable and computer are up to the job."""

import math
import os
from collections.abc import Iterator
from typing import Literal, NamedTuple

from drivers.valves.bank import open_valves
from drivers.valves.wire import BITS_PER_BYTE, bytes_per_s
from inline.grading.recipe import Recipe
from inline.line.capacity import load_of
from inline.line.inventory import Inventory
from inline.line.memory import memory_sizes
from inline.line.trial_lines import COVERAGE
from inline.settings.budget import WIRE_MS, Budget
from inline.settings.line import Line, LineFile

# The load that a line is sized for: fries at random angles, some of them shot; or fruit, each sent to an outlet.
FRIES_EJECTED, FRY_MM2, FRUIT_MM2, PULSES_PER_SHOT = 0.2, 700.0, 3800.0, 5.0


class Finding(NamedTuple):
    topic: str
    grade: Literal["ok", "warning", "problem"]
    text: str
    figures: dict[str, float]


def examine(file: LineFile) -> Iterator[Finding]:
    """Raises InputError for files that the daemon would refuse."""
    line, inventory = file.line, Inventory(file)
    budget = Budget.of(line)
    budget.require(file.path)
    inventory.load(lenient=False)
    for name in line.controllers:  # refuses a line that its driver cannot serve, and opens no port yet
        encoder = bool(line.belt.encoder_counts_per_mm) and name == line.main_controller
        open_valves(file.controller(name), line.valves_on(name), encoder)
    recipe = inventory.setup.recipe()
    dead = sum(calibration.dead_cells for calibration in inventory.calibrations.values())
    masked = f"; {dead} dead cells are masked" if dead else ""
    yield Finding(
        "Files",
        "ok",
        f"the recipe '{recipe.name}', its models and the references fit the line{masked}",
        {"dead_cells": dead},
    )
    yield _resolution(line, recipe)
    yield from _reach(line)
    yield _timing(budget)
    yield from _bandwidth(line)
    yield from _capacity(file, inventory)
    megabytes = sum(memory_sizes(line).values()) / 1e6
    yield Finding("Memory", "ok", f"{megabytes:.0f} MB of rings", {"ring_mb": megabytes})


def _resolution(line: Line, recipe: Recipe) -> Finding:
    # A round spot of twice a pixel's diagonal holds a whole pixel wherever it falls.
    finest = min(line.geometries, key=lambda one: math.hypot(one.mm_per_pixel, one.mm_per_line))
    smallest_mm = 2 * math.hypot(finest.mm_per_pixel, finest.mm_per_line)
    enough = smallest_mm <= recipe.smallest_defect_mm
    text = (
        f"the smallest defect resolved is {smallest_mm:.1f} mm across, with pixels of {finest.mm_per_pixel:.3g} × "
        f"{finest.mm_per_line:.3g} mm; the recipe's smallest is {recipe.smallest_defect_mm:g} mm"
    )
    return Finding("Resolution", "ok" if enough else "warning", text, {"smallest_defect_mm": smallest_mm})


def _reach(line: Line) -> Iterator[Finding]:
    seen = min(one.across_mm for one in line.geometries), max(one.across_to_mm for one in line.geometries)
    for name, outlet in line.outlets.items():
        row = outlet.across_mm, outlet.across_mm + outlet.valves * outlet.pitch_mm
        alike = all(abs(ours - theirs) <= outlet.pitch_mm for ours, theirs in zip(row, seen, strict=True))
        text = "outlet {} reaches from {:g} to {:g} mm across, the cameras from {:g} to {:g}".format(name, *row, *seen)
        yield Finding("Reach", "ok" if alike else "warning", text + "; keep product where both do" * (not alike), {})


def _timing(budget: Budget) -> Finding:
    passage_ms = budget.spare_ms - budget.software_ms
    text = (
        f"{budget.travel_ms:.0f} ms from camera to nozzle at outlet {budget.outlet}: "
        f"{budget.frame_ms:.1f} for the frame, {passage_ms:.0f} for {budget.first_look_mm:.0f} mm of a piece to pass, "
        f"{budget.software_ms:.0f} for the software, {WIRE_MS:.0f} for the wire "
        f"and {budget.valve_ms:.1f} for the valves"
    )
    figures = {
        "camera_to_nozzle_ms": budget.travel_ms,
        "software_ms": budget.software_ms,
        "first_look_mm": budget.first_look_mm,
    }
    return Finding("Time budget", "ok", text, figures)


def _bandwidth(line: Line) -> Iterator[Finding]:
    product, shots_per_mm2 = (
        ("fruit", 1 / FRUIT_MM2) if line.mounts[0].views_deg else ("fries", FRIES_EJECTED / FRY_MM2)
    )
    for name, controller in line.controllers.items():
        if controller.driver == "serial":
            outlets = line.outlets_on(name).values()
            width_mm = max(outlet.valves * outlet.pitch_mm for outlet in outlets)
            shots_per_s = width_mm * line.belt.speed_mm_s * COVERAGE * shots_per_mm2
            load = bytes_per_s(shots_per_s * PULSES_PER_SHOT) * BITS_PER_BYTE / controller.baud
            text = (
                f"controller {name} uses {load:.0%} of {controller.baud:,} baud at {shots_per_s:.0f} shots a second "
                f"({product} on {COVERAGE:.0%} of the belt)"
            )
            yield Finding("Serial", _graded(load), text, {"serial_load": load})


def _capacity(file: LineFile, inventory: Inventory) -> Iterator[Finding]:
    load, made_up = load_of(file, inventory.setup, list(inventory.calibrations.values()))
    cores, needed = len(os.sched_getaffinity(0)), file.line.mounts[0].lines_per_s
    text = (
        f"this computer's {cores} cores hold about {needed / load:,.0f} lines a second with the belt {COVERAGE:.0%} "
        f"covered, and the line needs {needed:,.0f}"
    )
    if made_up:
        text += f". That is on made-up lines; a recording of product by {' and '.join(made_up)} would tell better"
    yield Finding("Speed", _graded(load), text, {"lines_per_s": needed / load, "needed_lines_per_s": needed})


def _graded(load: float) -> Literal["ok", "warning", "problem"]:
    return "ok" if load < 0.75 else "warning" if load < 1 else "problem"

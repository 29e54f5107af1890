"""The line rate that this computer holds, from timing each stage's work on made-up product."""

import math
import os
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from inline.grading.geometry import Geometry
from inline.grading.grader import Cutoffs, Grader, warm_grading
from inline.grading.inspection import Inspection
from inline.grading.labelling import Labelling, warm_labelling
from inline.grading.readers import Reader, reader_of
from inline.grading.recipe import Recipe
from inline.grading.runs import runs_of
from inline.grading.views import each_view, split_views
from inline.labels import FIRST_CLASS
from inline.line.cores import workers_of
from inline.settings.budget import Budget
from inline.settings.bundles import Calibration, Setup
from inline.settings.line import CameraMount, Line
from inline.spectra.background import Belt
from inline.spectra.calibration import Calibrator
from inline.spectra.references import References
from inline.spectra.tiles import Tiles

COVERAGE = 0.3
PIECE_MM, WIDTH_MM, FRUIT_MM = 75.0, 9.0, 70.0
STRIP_LINES, BELT_MM, RING_BYTES, TRIAL_S = 8, 600.0, 96 << 20, 0.25
MESSAGING_CORES = 0.35  # the stages' sockets at their highest rate of messages, and the readers
PIECE_S = 60e-6  # to send, publish and record a verdict


def load_of(line: Line, setup: Setup, calibrations: list[Calibration]) -> float:
    """At 1, the busiest stage or the whole computer has no time to spare."""
    recipe, cores = setup.recipe(), len(os.sched_getaffinity(0))
    grading = _grading_s_per_mm(line, recipe, setup) * line.belt.speed_mm_s
    busiest, total = grading, grading
    for (name, mount), place, calibration in zip(line.cameras.items(), line.geometries, calibrations, strict=True):
        reader = reader_of(recipe.models[name], mount.format.wavelengths_nm, mount.format.bands)
        copying, *shared = (
            seconds * mount.lines_per_s for seconds in _pixel_s_per_line(mount, place, calibration, reader)
        )
        busiest, total = (
            max(busiest, copying, max(shared) / workers_of(line, cores)[list(line.cameras).index(name)]),
            total + copying + sum(shared),
        )
    return max(busiest, total / max(cores - MESSAGING_CORES, cores / 2))


def _product(place: Geometry, lines: int) -> NDArray[np.bool_]:
    """Slanted fries that lie side by side in pairs; or for views, round fruit."""
    along_mm, across_mm = np.ogrid[:lines, : place.samples]
    along_mm, across_mm = along_mm * place.mm_per_line, across_mm * place.mm_per_pixel
    if place.views_deg:
        pitch_mm = FRUIT_MM * math.sqrt(math.pi / 4 / COVERAGE)
        return np.asarray(
            np.hypot(along_mm % pitch_mm - pitch_mm / 2, across_mm % pitch_mm - pitch_mm / 2) < FRUIT_MM / 2
        )
    lengthwise, sideways = 0.8 * along_mm + 0.6 * across_mm, 0.8 * across_mm - 0.6 * along_mm
    return np.asarray(
        (lengthwise % (1.2 * PIECE_MM) < PIECE_MM) & (sideways % (2 * WIDTH_MM / 1.2 / COVERAGE) < 2 * WIDTH_MM)
    )


def _timed(work: Callable[..., object], *arguments: object) -> float:
    started_s = time.thread_time()
    work(*arguments)
    return time.thread_time() - started_s


def _pixel_s_per_line(mount: CameraMount, place: Geometry, calibration: Calibration, reader: Reader) -> list[float]:
    """To copy, to calibrate and to classify."""
    form, references, belt = (
        mount.format,
        References.from_bytes(calibration.references),
        Belt.from_bytes(calibration.belt),
    )
    calibrator, labelling = Calibrator(references, belt), Labelling[None](place, form.bands)
    calibrator.warm(form.dtype)
    warm_labelling(reader, form.bands)

    other = (belt.spectrum + np.linspace(0.2, 0.6, form.bands)) % 0.85
    noisy = other[:, None] + np.random.default_rng(0).normal(0, 0.01, (form.bands, form.samples))
    dark, span = references.dark[0], references.white[0] - references.dark[0]
    covered, empty = ((dark + spectra * span).astype(form.dtype) for spectra in (noisy, belt.spectrum[:, None]))
    product = _product(place, math.ceil(BELT_MM / place.mm_per_line / STRIP_LINES) * STRIP_LINES)
    ring = np.ones(
        (max(1, min(RING_BYTES // covered.nbytes // STRIP_LINES, 4096)), STRIP_LINES, *covered.shape), form.dtype
    )
    tiles = Tiles.buffer(calibrator.most_tiles(STRIP_LINES), form.bands)

    spent, lines = np.zeros(3), 0
    while lines < len(product) and (spent.sum() < TRIAL_S or lines < len(product) // 4):
        strip, slot = (
            np.where(product[lines : lines + STRIP_LINES, None], covered, empty),
            ring[lines // STRIP_LINES % len(ring)],
        )
        edges_mm = (np.arange(lines, lines + STRIP_LINES + 1) * place.mm_per_line).tolist()
        spent[:2] += _timed(np.copyto, slot, strip), _timed(calibrator.run, slot, tiles)
        spent[2] += _timed(labelling.add, None, tiles[: calibrator.run(slot, tiles)], edges_mm, (reader, reader))
        lines += STRIP_LINES
    return [float(seconds) / lines for seconds in spent]


def _grading_s_per_mm(line: Line, recipe: Recipe, setup: Setup) -> float:
    warm_grading(recipe)
    cutoffs = Cutoffs(Budget.of(line).first_look_mm, line.belt.longest_piece_mm)
    grader = Grader(each_view(line.geometries), Inspection(recipe, line.geometries, setup.class_names), cutoffs)
    spent_s = 0.0
    for camera, place in enumerate(line.geometries):
        labels = _product(place, math.ceil(BELT_MM / place.mm_per_line)) * np.uint8(FIRST_CLASS)
        for first in range(0, len(labels), STRIP_LINES):
            strip = labels[first : first + STRIP_LINES]
            edges_mm = np.arange(first, first + len(strip) + 1, dtype=np.float64) * place.mm_per_line
            for view in split_views(line.geometries, camera, edges_mm, runs_of(strip, strip)):
                started_s = time.thread_time()
                spent_s += PIECE_S * len(grader.add(*view)) + time.thread_time() - started_s
    return spent_s / BELT_MM

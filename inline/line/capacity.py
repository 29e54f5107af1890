"""The line rate that this computer holds, from timing each stage's work on made-up product."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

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
from inline.labels import FIRST_CLASS, UNKNOWN
from inline.line.cores import workers_of
from inline.settings.budget import Budget
from inline.settings.bundles import Calibration, Setup
from inline.settings.line import CameraMount, Line
from inline.spectra.background import Belt
from inline.spectra.calibration import Calibrator
from inline.spectra.references import References
from inline.spectra.tiles import Tiles
from inline.stages.table import posts_of

COVERAGE = 0.3
PIECE_MM, WIDTH_MM, FRUIT_MM = 75.0, 9.0, 70.0
STRIP_LINES, BELT_MM, TRIAL_S = 16, 600.0, 0.25
UNCACHED_BYTES = 96 << 20  # of lines and of tiles, so that they come from memory as in the rings
# What cannot be timed here, as `python -m tools.benchmarks line.limits` shows it in a running line.
BUSIEST = 0.95  # of a core
WAKING = 0.06  # of a core, for each stage's messages
COLD_GRADING = 2.0  # times slower, since the pixels have pushed its data out of the cache
PIECE_S = 100e-6  # to shoot, publish and record


def load_of(line: Line, setup: Setup, calibrations: list[Calibration]) -> float:
    """At 1, the busiest stage or the whole computer has no time to spare."""
    recipe, cores = setup.recipe(), len(os.sched_getaffinity(0))
    grading_s, pieces = (per_mm * line.belt.speed_mm_s for per_mm in _grading_per_mm(line, recipe, setup))
    busiest = COLD_GRADING * grading_s
    total = busiest + PIECE_S * pieces
    cameras = zip(line.cameras.items(), line.geometries, calibrations, workers_of(line, cores), strict=True)
    for (name, mount), place, calibration, workers in cameras:
        reader = reader_of(recipe.models[name], mount.format.wavelengths_nm, mount.format.bands)
        copying, *shared = _pixel_s_per_line(mount, place, calibration, reader) * mount.lines_per_s
        busiest, total = max(busiest, copying, max(shared) / workers), total + copying + sum(shared)
    spare = max(BUSIEST * cores - WAKING * len(list(posts_of(line))), cores / 3)
    return float(max(busiest / (BUSIEST - WAKING), total / spare))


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


@contextmanager
def _timing(spent_s: NDArray[Any], place: int) -> Iterator[None]:
    started_s = time.thread_time()
    yield
    spent_s[place] += time.thread_time() - started_s


def _pixel_s_per_line(mount: CameraMount, place: Geometry, calibration: Calibration, reader: Reader) -> NDArray[Any]:
    """To copy, to calibrate and to classify."""
    form, references = mount.format, References.from_bytes(calibration.references)
    belt = Belt.from_bytes(calibration.belt)
    calibrator, labelling = Calibrator(references, belt), Labelling[None](place, form.bands)
    calibrator.warm(form.dtype)
    warm_labelling(reader, form.bands)

    other = (belt.spectrum + np.linspace(0.2, 0.6, form.bands)) % 0.85
    noisy = other[:, None] + np.random.default_rng(0).normal(0, 0.01, (form.bands, form.samples))
    dark, span = references.dark[0], references.white[0] - references.dark[0]
    covered, empty = ((dark + spectra * span).astype(form.dtype) for spectra in (noisy, belt.spectrum[:, None]))
    lines = min(BELT_MM / place.mm_per_line, UNCACHED_BYTES / mount.line_bytes)
    product = _product(place, math.ceil(lines / STRIP_LINES) * STRIP_LINES).reshape(-1, STRIP_LINES, 1, form.samples)
    frames = np.where(product, covered, empty)
    ring, tiles = frames.copy(), Tiles.buffer(calibrator.most_tiles(len(frames) * STRIP_LINES), form.bands)
    tiles[:] = 0  # so that its pages exist

    spent, strips, first = np.zeros(3), 0, 0
    while strips < len(frames) and (spent.sum() < TRIAL_S or strips < len(frames) // 4):
        edges_mm = ((strips * STRIP_LINES + np.arange(STRIP_LINES + 1)) * place.mm_per_line).tolist()
        with _timing(spent, 0):
            ring[strips] = frames[strips]
        with _timing(spent, 1):
            stop = first + calibrator.run(ring[strips], tiles[first:])
        with _timing(spent, 2):
            labelling.add(None, tiles[first:stop], edges_mm, (reader, reader))
        strips, first = strips + 1, stop
    return spent / (strips * STRIP_LINES)


def _grading_per_mm(line: Line, recipe: Recipe, setup: Setup) -> NDArray[Any]:
    """Seconds, and pieces."""
    warm_grading(recipe)
    cutoffs = Cutoffs(Budget.of(line).first_look_mm, line.belt.longest_piece_mm)
    grader = Grader(each_view(line.geometries), Inspection(recipe, line.geometries, setup.class_names), cutoffs)
    spent = np.zeros(2)
    for camera, place in enumerate(line.geometries):
        product = _product(place, math.ceil(BELT_MM / place.mm_per_line))
        labels = product * np.where(np.roll(product, 1, axis=1) & np.roll(product, -1, axis=1), FIRST_CLASS, UNKNOWN)
        for first in range(0, len(labels), STRIP_LINES):
            strip = labels[first : first + STRIP_LINES].astype(np.uint8)
            edges_mm = np.arange(first, first + len(strip) + 1, dtype=np.float64) * place.mm_per_line
            for view in split_views(line.geometries, camera, edges_mm, runs_of(strip, strip)):
                with _timing(spent, 0):
                    spent[1] += len(grader.add(*view))
    return spent / BELT_MM

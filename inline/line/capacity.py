"""The line rate that this computer holds, from timing each stage's work."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.grading.grader import Cutoffs, Grader, warm_grading
from inline.grading.inspection import Inspection
from inline.grading.labelling import Labelling, warm_labelling
from inline.grading.readers import reader_of
from inline.grading.runs import Runs
from inline.grading.views import each_view, split_views
from inline.lanes import LANES
from inline.line.cores import workers_of
from inline.line.trial_lines import COVERAGE, made_up, recordings_of
from inline.settings.budget import Budget
from inline.settings.bundles import Calibration, Setup
from inline.settings.line import LineFile
from inline.spectra.tiles import Tiles
from inline.stages.calibrate import calibrator_of
from inline.stages.table import posts_of

STRIP_LINES, BELT_MM, TRIAL_S = 16, 600.0, 1.0
UNCACHED_BYTES = 96 << 20  # so that lines and tiles come from memory, as in the rings
LEAST_COVERAGE = 0.03  # of a recording that is worth timing
RECORDINGS_TRIED = 3
# What cannot be timed here, as `python -m tools.benchmarks line.limits` shows it in a running line.
BUSIEST = 0.9  # of a core, since product comes in bursts
WAKING = 0.06  # of a core, for each stage's messages
COLD_GRADING = 1.75  # times slower, since the pixels have pushed its data out of the cache
PIECE_S = 100e-6  # to shoot, publish and record


class Load(NamedTuple):
    share: float  # at 1, the busiest stage or the whole computer has no time to spare
    made_up: list[str]  # the cameras that have no recording of product


class _Timed(NamedTuple):
    s_per_line: dict[str, float]  # by stage
    coverage: float
    strips: list[tuple[list[float], Runs]]  # their edges and labels


def load_of(file: LineFile, setup: Setup, calibrations: list[Calibration]) -> Load:
    """What grows with the product is scaled to COVERAGE."""
    line, cores, lacking = file.line, len(os.sched_getaffinity(0)), list[str]()
    busiest = total = 0.0
    cameras = []
    for calibration, workers in zip(calibrations, workers_of(line, cores), strict=True):
        name, mount = list(line.cameras.items())[calibration.camera]
        trial = _PixelTrial(file, setup, calibration)
        recorded = (trial.run(one.read, one.lines) for one in islice(recordings_of(file, name), RECORDINGS_TRIED))
        if not (timed := next((one for one in recorded if one.coverage >= LEAST_COVERAGE), None)):
            timed = trial.run(partial(made_up, trial.place, trial.calibrator, mount.format.dtype), math.inf)
            lacking.append(name)
        cameras.append(timed)
        copying, *shared = (seconds * mount.lines_per_s for seconds in timed.s_per_line.values())
        shared = [load * COVERAGE / max(timed.coverage, LEAST_COVERAGE) for load in shared]
        busiest, total = max(busiest, copying, max(shared) / workers), total + copying + sum(shared)

    scale = line.belt.speed_mm_s * COVERAGE / max(cameras[0].coverage, LEAST_COVERAGE)
    grading_s, pieces = (per_mm * scale for per_mm in _grading_per_mm(file, setup, cameras))
    busiest, total = max(busiest, COLD_GRADING * grading_s), total + COLD_GRADING * grading_s + PIECE_S * pieces
    spare = max(BUSIEST * cores - WAKING * len(list(posts_of(line))), cores / 3)
    return Load(max(busiest / (BUSIEST - WAKING), total / spare), lacking)


@contextmanager
def _timing(spent_s: defaultdict[str, float], stage: str) -> Iterator[None]:
    started_s = time.thread_time()
    yield
    spent_s[stage] += time.thread_time() - started_s


class _PixelTrial:
    def __init__(self, file: LineFile, setup: Setup, calibration: Calibration):
        name, self._mount = list(file.line.cameras.items())[calibration.camera]
        form, self.place = self._mount.format, file.line.geometries[calibration.camera]
        self.calibrator = calibrator_of(calibration, self._mount)
        self._reader = reader_of(setup.recipe().models[name], form.wavelengths_nm, form.bands)
        self.calibrator.warm(form.dtype)
        warm_labelling(self._reader, form.bands)

    def run(self, read: Callable[[int, int], NDArray[Any]], lines: float) -> _Timed:
        place, bands, readers = self.place, self._mount.format.bands, (self._reader, self._reader)
        lines = math.ceil(min(lines, BELT_MM / place.mm_per_line))
        held = STRIP_LINES * math.ceil(min(lines, UNCACHED_BYTES / self._mount.line_bytes) / STRIP_LINES)
        labelling, tiles = Labelling[list[float]](place, bands), Tiles.buffer(self.calibrator.most_tiles(held), bands)
        spent_s, strips, filled, done = defaultdict[str, float](float), [], 0, 0
        while done < lines and sum(spent_s.values()) < TRIAL_S:
            if not (start := done % held):
                frames, first = read(done, min(done + held, lines)), 0
                ring, tiles[:] = frames.copy(), 0  # so that their pages exist
            strip = slice(start, start + STRIP_LINES)
            edges_mm = ((done + np.arange(len(ring[strip]) + 1)) * place.mm_per_line).tolist()
            with _timing(spent_s, "camera"):
                ring[strip] = frames[strip]
            with _timing(spent_s, "calibrate"):
                count = self.calibrator.run(ring[strip], tiles[first:], done)
            with _timing(spent_s, "classify"):
                strips += labelling.add(edges_mm, tiles[first : first + count], edges_mm, readers)
            first, filled, done = first + count, filled + count, done + len(edges_mm) - 1
        s_per_line = {stage: seconds / done for stage, seconds in spent_s.items()}
        return _Timed(s_per_line, filled * LANES / done / place.samples, strips + labelling.flush())


def _grading_per_mm(file: LineFile, setup: Setup, cameras: list[_Timed]) -> tuple[float, float]:
    """Seconds, and pieces."""
    line, recipe, spent_s, pieces = file.line, setup.recipe(), defaultdict[str, float](float), 0
    warm_grading(recipe)
    cutoffs = Cutoffs(Budget.of(line).first_look_mm, line.belt.longest_piece_mm)
    grader = Grader(each_view(line.geometries), Inspection(recipe, line.geometries, setup.class_names), cutoffs)
    belt_mm = min(timed.strips[-1][0][-1] for timed in cameras)
    strips = [(edges_mm, camera, runs) for camera, timed in enumerate(cameras) for edges_mm, runs in timed.strips]
    strips = [strip for strip in strips if strip[0][0] < belt_mm]
    with _timing(spent_s, "grade"):
        for edges_mm, camera, runs in sorted(strips, key=lambda strip: strip[0][0]):
            for view in split_views(line.geometries, camera, np.array(edges_mm), runs):
                pieces += len(grader.add(*view))
        pieces += len(grader.finish())
    return spent_s["grade"] / belt_mm, pieces / belt_mm

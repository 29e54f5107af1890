"""Verdicts from pictures that are views of the same fruit."""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from inline.errors import InputError
from inline.grading.geometry import Geometry
from inline.grading.grader import Grader
from inline.grading.inspection import Inspection
from inline.grading.readers import Reader
from inline.grading.recipe import Recipe
from inline.grading.runs import Runs
from inline.grading.sorting import labelled_strips
from inline.grading.verdicts import Verdict
from inline.spectra.scans import Scan

MOST_VIEWS = 12


def views_of(text: str, captures: int) -> tuple[float, ...]:
    """Angles such as "0,120,240"; or a count, of views that share one turn evenly."""
    try:
        turns_deg = tuple(float(part.strip("°")) for part in text.replace(",", " ").split())
    except ValueError:
        turns_deg = ()
    if len(turns_deg) == 1 and turns_deg[0] in range(1, MOST_VIEWS + 1):
        turns_deg = tuple(360 * view / turns_deg[0] for view in range(int(turns_deg[0])))
    if not 0 < len(turns_deg) <= MOST_VIEWS or not all(map(math.isfinite, turns_deg)):
        raise InputError(f"write --views as up to {MOST_VIEWS} angles, like 0,120,240, or as their number; not {text}")
    if captures % len(turns_deg):
        raise InputError(f"--views has {len(turns_deg)} views of each fruit, which {captures} captures cannot be")
    return turns_deg


def sort_views(
    scans: Sequence[Scan], readers: Sequence[Reader], recipe: Recipe, geometry: Geometry, views_deg: Sequence[float]
) -> Iterator[Verdict]:
    """What lies in the same place in each picture is the same fruit."""
    views = [
        replace(geometry, samples=scan.capture.samples, views_deg=(turn_deg,))
        for scan, turn_deg in zip(scans, views_deg, strict=True)
    ]
    grader = Grader(views, Inspection(recipe, views, [reader.class_names for reader in readers]))

    def strips(view: int) -> Iterator[tuple[list[float], int, Runs]]:
        return ((edges_mm, view, runs) for edges_mm, runs in labelled_strips(scans[view], readers[view], views[view]))

    for edges_mm, view, runs in heapq.merge(*map(strips, range(len(views))), key=lambda strip: strip[0][0]):
        yield from (graded.verdict for graded in grader.add(view, np.array(edges_mm), runs))
    yield from (graded.verdict for graded in grader.finish())

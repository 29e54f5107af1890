"""Pieces and verdicts from a recording, by the same objects as on the line."""

from collections.abc import Iterator

import numpy as np

from inline.grading.geometry import Geometry
from inline.grading.grader import Grader
from inline.grading.inspection import Inspection
from inline.grading.labelling import Labelling
from inline.grading.readers import Reader
from inline.grading.recipe import Recipe
from inline.grading.runs import Runs
from inline.grading.verdicts import Verdict
from inline.spectra.scans import Scan


def labelled_strips(scan: Scan, reader: Reader, geometry: Geometry) -> Iterator[tuple[list[float], Runs]]:
    """Each strip's edges and runs."""
    labelling: Labelling[list[float]] = Labelling(geometry, scan.capture.bands)
    for first, lines, tiles in scan.strips():
        edges_mm = (np.arange(first, first + lines + 1) * geometry.mm_per_line).tolist()
        yield from labelling.add(edges_mm, tiles, edges_mm, (reader, reader))
    yield from labelling.flush()


def sort_scan(scan: Scan, reader: Reader, recipe: Recipe, geometry: Geometry) -> Iterator[Verdict]:
    """In the order in which the pieces end."""
    grader = Grader([geometry], Inspection(recipe, [geometry], [reader.class_names]))
    for edges_mm, runs in labelled_strips(scan, reader, geometry):
        yield from (graded.verdict for graded in grader.add(0, np.array(edges_mm), runs))
    yield from (graded.verdict for graded in grader.finish())


def recipe_for_pixels(geometry: Geometry) -> Recipe:
    """With no recipe, nothing says how large the product is: the usual sizes then count in pixels."""
    usual, pixel_mm2 = Recipe(), geometry.mm_per_pixel * geometry.mm_per_line
    return Recipe(
        ignore_below_mm2=usual.ignore_below_mm2 * pixel_mm2, unknown_spot_mm2=usual.unknown_spot_mm2 * pixel_mm2
    )

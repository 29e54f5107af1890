"""Pieces and verdicts from a recording, by the same objects as on the line."""

import math
from collections.abc import Iterator

import numpy as np

from inline.grading.geometry import Geometry
from inline.grading.grader import Cutoffs, Grader
from inline.grading.inspection import Inspection
from inline.grading.label_images import labelled_images
from inline.grading.readers import Reader
from inline.grading.recipe import Recipe
from inline.grading.runs import Runs, runs_of
from inline.grading.verdicts import Verdict
from inline.spectra.scans import Scan

# A piece is held until it ends, so one whose lines pass both of these is cut into lengths, as on the line.
LONGEST_LINES, LONGEST_PIXELS = 4096, 1 << 23
CLUMP_WIDTHS = 200  # a clump that is to be taken apart is cut sooner, since that costs more than its length


def labelled_strips(scan: Scan, reader: Reader, geometry: Geometry) -> Iterator[tuple[list[float], Runs]]:
    """Each strip's edges and runs."""
    for first, codes in labelled_images(scan, reader, geometry):
        yield (np.arange(first, first + len(codes) + 1) * geometry.mm_per_line).tolist(), runs_of(codes, codes)


def sort_scan(scan: Scan, reader: Reader, recipe: Recipe, geometry: Geometry) -> Iterator[Verdict]:
    """In the order in which the pieces end."""
    grader = Grader([geometry], Inspection(recipe, [geometry], [reader.class_names]), _cutoffs(recipe, geometry))
    for edges_mm, runs in labelled_strips(scan, reader, geometry):
        yield from (graded.verdict for graded in grader.add(0, np.array(edges_mm), runs))
    yield from (graded.verdict for graded in grader.finish())


def _cutoffs(recipe: Recipe, geometry: Geometry) -> Cutoffs:
    longest_mm = max(LONGEST_LINES, LONGEST_PIXELS // geometry.samples) * geometry.mm_per_line
    return Cutoffs(longest_mm=min(longest_mm, CLUMP_WIDTHS * (recipe.piece_width_mm or math.inf)))


def recipe_for_pixels(geometry: Geometry) -> Recipe:
    """With no recipe, nothing says how large the product is: the usual sizes then count in pixels."""
    usual, pixel_mm2 = Recipe(), geometry.mm_per_pixel * geometry.mm_per_line
    return Recipe(
        ignore_below_mm2=usual.ignore_below_mm2 * pixel_mm2, unknown_spot_mm2=usual.unknown_spot_mm2 * pixel_mm2
    )

"""A printed sheet to pass under the cameras, so that they can be aligned."""

import math
from random import Random

from inline.alignment.sheet import MARKS_MM, SHEET_MM
from inline.simulation.materials import MIXES
from inline.simulation.shapes import Drawing, Layer

CLASSES = ("paper", "print")


def draw_sheet(random: Random, along_mm: float, belt_width_mm: float) -> Drawing:
    """Laid by hand: up to 10 mm from the middle of the belt, and up to 3° askew."""
    angle = math.radians(random.uniform(-3, 3))
    across_mm = belt_width_mm / 2 + random.uniform(-10, 10)
    sheet = Layer(
        SHEET_MM[0] / 2, SHEET_MM[1] / 2, 0.0, 1, along_mm, across_mm, math.cos(angle), math.sin(angle), grain=0.01
    )
    marks = [Layer(size / 2, size / 2, 1.0, 2, x, y) for x, y, size in MARKS_MM]
    return Drawing("sheet", "good", [sheet, *marks], [(MIXES["paper"],) * 2] + [(MIXES["print"],) * 2] * len(marks))

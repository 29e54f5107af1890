"""Which part of a piece the air should reach."""

import math

import numpy as np
from numpy.typing import NDArray

from inline.grading.inspection import Inspection
from inline.grading.measuring import Shape, paint
from inline.grading.pieces import Records
from inline.grading.verdicts import Piece
from inline.vectors import kernel

Cover = NDArray[np.float64]  # rectangles: across from, across to, along from, along to, in mm
Places = NDArray[np.float64]  # of each camera: where its sample 0 starts, and its pixels' width

LEAST_FILL = 0.55  # of its length × width: what fills less is a clump, whose centre may be in none of its pieces


def aim(piece: Piece, patches: Records, places: Places, inspection: Inspection, former: bool, from_mm: float) -> Cover:
    """Nothing before `from_mm` is covered. A piece whose shape is in doubt is covered whole."""
    recipe, centre = inspection.recipe, (piece.along_mm, piece.across_mm)
    reach_mm = recipe.aim_share * piece.length_mm / 2
    if piece.solid and piece.solid.alone and piece.whole and recipe.aim != "piece":
        # The middle of a cup. A band across a round fruit would hold a gate open for most of the time.
        return np.array([[at_mm + side_mm for at_mm in centre[::-1] for side_mm in (-reach_mm, reach_mm)]])
    in_time = piece.along_mm - piece.length_mm / 2 * abs(math.cos(math.radians(piece.angle_deg))) > from_mm
    if recipe.aim == "piece" or not (piece.whole and in_time and is_single(piece)) or piece.in_gap:
        reach_mm = math.inf
    elif recipe.aim == "defect":
        found = _defect_centre(patches, places, inspection.defect_codes, former)
        centre = centre if math.isnan(found[0]) else found
    cover = _cover(patches, places, from_mm, *centre, math.radians(piece.angle_deg), reach_mm)
    return cover if len(cover) else _cover(patches, places, from_mm, *centre, 0.0, math.inf)


def is_single(piece: Piece | Shape) -> bool:
    return piece.area_mm2 >= LEAST_FILL * piece.length_mm * piece.width_mm


def warm_aiming(patches: Records, places: Places, inspection: Inspection, at_defects: bool) -> None:
    if at_defects:
        _defect_centre(patches, places, inspection.defect_codes, False)
    _cover(patches, places, 0.0, 0.0, 0.0, 0.0, 0.0)


@kernel
def _cover(
    patches: Records, places: Places, from_mm: float, along_mm: float, across_mm: float, angle: float, reach_mm: float
) -> Cover:
    """What of the patches lies within `reach_mm` of a point, measured along the piece's length."""
    cover, count, cos, sin = np.empty((len(patches), 4)), 0, math.cos(angle), math.sin(angle)
    for patch in patches:
        edge_mm, pixel_mm = places[patch.camera, 0], places[patch.camera, 1]
        start_mm, stop_mm = edge_mm + patch.start * pixel_mm, edge_mm + patch.stop * pixel_mm
        out_mm = ((patch.from_mm + patch.to_mm) / 2 - along_mm) * cos
        if abs(sin) > 1e-6:
            one_mm, other_mm = across_mm + (reach_mm - out_mm) / sin, across_mm - (reach_mm + out_mm) / sin
            start_mm, stop_mm = max(start_mm, min(one_mm, other_mm)), min(stop_mm, max(one_mm, other_mm))
        elif abs(out_mm) > reach_mm:
            continue
        if patch.to_mm <= from_mm or stop_mm <= start_mm:
            continue
        if count and cover[count - 1, 1] == start_mm and cover[count - 1, 3] == patch.to_mm:
            cover[count - 1, 1] = stop_mm
        else:
            cover[count, 0], cover[count, 1] = start_mm, stop_mm
            cover[count, 2], cover[count, 3] = patch.from_mm, patch.to_mm
            count += 1
    return cover[:count]


@kernel
def _defect_centre(patches: Records, places: Places, codes: NDArray[np.bool_], former: bool) -> tuple[float, float]:
    """Of the defective pixels whose four neighbours are defective too, which leaves out the rim and the specks."""
    count, along_mm, across_mm = 0, 0.0, 0.0
    for camera in range(len(codes)):
        image, rows_mm, _, first_column = paint(patches, camera, 1, former)
        bad = codes[camera]
        for row in range(1, len(image) - 1):
            for column in range(1, image.shape[1] - 1):
                if bad[image[row, column - 1]] and bad[image[row, column]] and bad[image[row, column + 1]]:  # noqa: SIM102
                    if bad[image[row - 1, column]] and bad[image[row + 1, column]]:
                        count += 1
                        along_mm += (rows_mm[row, 0] + rows_mm[row, 1]) / 2
                        across_mm += places[camera, 0] + (first_column + column + 0.5) * places[camera, 1]
    return (along_mm / count, across_mm / count) if count else (math.nan, math.nan)

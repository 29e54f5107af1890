"""A piece's size and shape, its area by class, and the spots that a recipe's limits ask about."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.grading.pieces import Records
from inline.labels import BELT
from inline.vectors import exact, kernel, routine, step

# How one camera's pixels are measured. Defects do not count within `rim` pixels of the belt, where the two mix,
# nor where they are the minority within `clean_up_rows` and `clean_up_samples` of a pixel.
GAUGE = np.dtype(
    [("across_mm", "f8"), ("mm_per_pixel", "f8"), ("rim", "i8"), ("clean_up_rows", "i8"), ("clean_up_samples", "i8")],
    align=True,
)
# Columns of a piece's shape and of a group's spots.
AREA, ALONG, ACROSS, LENGTH, WIDTH, ANGLE, TAIL = range(7)
TOTAL, LARGEST, LONGEST = range(3)

Floats = NDArray[np.float64]
Image = NDArray[np.uint8]
Corner = tuple[int, int]  # an image's first row and column


class Shape(NamedTuple):
    area_mm2: float
    along_mm: float  # the centre
    across_mm: float
    length_mm: float
    width_mm: float
    angle_deg: float
    tail_mm: float


@kernel
def measure(patches: Records, gauges: Records, groups: NDArray[np.bool_], former: bool) -> tuple[Floats, Floats]:
    """Returns the area of each camera × code, and each group's spots in the camera that sees the worst.

    groups[camera, group, code] says which labels make up a group. The rim's area stands at the belt's code, since it is
    partly belt.
    """
    cameras, group_count, codes = groups.shape
    areas, spots = np.zeros((cameras, codes)), np.zeros((group_count, LONGEST + 1))
    for camera in range(cameras):
        gauge = gauges[camera]
        margin = max(1, gauge.rim, gauge.clean_up_rows, gauge.clean_up_samples)
        image, rows_mm, first_row, first_column = paint(patches, camera, margin, former)
        waiting, corner = np.zeros(image.shape, np.uint8), (first_row, first_column)
        _remove_rim(image.reshape(-1), waiting.reshape(-1), image.shape[1], gauge.rim)
        _add_areas(patches, camera, gauge, former, image, corner, areas[camera])
        for group in range(group_count):
            members = groups[camera, group]
            pixels = _mark_evidence(patches, camera, gauge, former, image, corner, members, areas[camera], waiting)
            if pixels:
                spot, sizes = np.empty((pixels, 2), np.int64), np.zeros(LONGEST + 1)
                _measure_spots(waiting, rows_mm, gauge.mm_per_pixel, spot, sizes)
                for size in range(len(sizes)):
                    spots[group, size] = max(spots[group, size], _rounded(sizes[size]))
        for code in range(codes):
            areas[camera, code] = _rounded(areas[camera, code])
    return areas, spots


@kernel
def outline(patches: Records, gauges: Records) -> tuple[float, float, float, float, float, float, float]:
    """The fields of its shape, in the camera that sees most."""
    shape = np.zeros(TAIL + 1)
    for camera in range(len(gauges)):
        _outline(patches, camera, gauges[camera], shape)
    for field in range(len(shape)):
        shape[field] = _rounded(shape[field])
    return shape[AREA], shape[ALONG], shape[ACROSS], shape[LENGTH], shape[WIDTH], shape[ANGLE], shape[TAIL]


@exact
def _rounded(value: float) -> float:
    return float(np.rint(value * 1000) / 1000)


@routine
def _outline(patches: Records, camera: int, gauge: Any, shape: Floats) -> None:
    """Area, centre, and extent along the principal axes of the second moments, unless `shape` has a larger area."""
    origin_mm, pixel_mm, tail_mm = patches[0].from_mm, gauge.mm_per_pixel, -np.inf
    area = sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
    for patch in patches:
        tail_mm = max(tail_mm, patch.to_mm)
        if patch.camera == camera:
            long, wide = patch.to_mm - patch.from_mm, (patch.stop - patch.start) * pixel_mm
            x, y = patch.from_mm - origin_mm + long / 2, patch.start * pixel_mm + wide / 2
            weight = long * wide
            area += weight
            sum_x, sum_y, sum_xy = sum_x + weight * x, sum_y + weight * y, sum_xy + weight * x * y
            sum_xx += weight * (x * x + long * long / 12)
            sum_yy += weight * (y * y + wide * wide / 12)
    shape[TAIL] = tail_mm
    if area <= shape[AREA]:
        return
    mean_x, mean_y = sum_x / area, sum_y / area
    xx, yy, xy = sum_xx / area - mean_x**2, sum_yy / area - mean_y**2, sum_xy / area - mean_x * mean_y
    has_axes = math.hypot(xx - yy, 2 * xy) > 1e-6 * (xx + yy)
    angle = math.atan2(2 * xy, xx - yy) / 2 if has_axes else 0.0
    cos, sin = math.cos(angle), math.sin(angle)

    low_u = low_v = np.inf
    high_u = high_v = -np.inf
    line_mm = 0.0
    for patch in patches:
        if patch.camera == camera:
            line_mm += (patch.to_mm - patch.from_mm) ** 2 * (patch.stop - patch.start) * pixel_mm / area
            x = (patch.from_mm + patch.to_mm) / 2 - origin_mm
            for y in ((patch.start + 0.5) * pixel_mm, (patch.stop - 0.5) * pixel_mm):
                u, v = x * cos + y * sin, y * cos - x * sin
                low_u, high_u, low_v, high_v = min(low_u, u), max(high_u, u), min(low_v, v), max(high_v, v)
    # The true edge lies half a pixel beyond the outermost centres, less as its slant brings some of them up to it.
    slant = min(abs(cos), abs(sin))
    size_u = high_u - low_u + max(0.0, max(line_mm * abs(cos), pixel_mm * abs(sin)) - slant * (high_v - low_v))
    size_v = high_v - low_v + max(0.0, max(line_mm * abs(sin), pixel_mm * abs(cos)) - slant * (high_u - low_u))
    size_v = max(size_v, area / size_u)  # on a diagonal the centres line up, and none comes nearer
    if size_v > size_u:
        angle -= math.copysign(math.pi / 2, angle)
    shape[AREA], shape[ALONG], shape[ACROSS] = area, origin_mm + mean_x, gauge.across_mm + mean_y
    shape[LENGTH], shape[WIDTH] = max(size_u, size_v), min(size_u, size_v)
    shape[ANGLE] = math.degrees(angle)


@kernel
def paint(patches: Records, camera: int, margin: int, former: bool) -> tuple[Image, Floats, int, int]:
    """One camera's labels of a piece with belt all round, each row's from and to, and the first row and column."""
    first_row = first_column = 1 << 62
    last_row = last_column = 0
    for patch in patches:
        if patch.camera == camera:
            first_row, last_row = min(first_row, patch.row - margin), max(last_row, patch.row + 1 + margin)
            first_column, last_column = min(first_column, patch.start - margin), max(last_column, patch.stop + margin)
    image = np.zeros((max(0, last_row - first_row), max(0, last_column - first_column)), np.uint8)
    rows_mm = np.zeros((len(image), 2))
    _paint(patches, camera, former, (first_row, first_column), image, rows_mm)
    return image, rows_mm, first_row, first_column


@step
def _place(patch: Any, corner: Corner) -> tuple[Any, Any, Any]:
    """Its row, first column and stop in an image. Unsigned, so that numba need not test for an index from the end."""
    return np.uintp(patch.row - corner[0]), np.uintp(patch.start - corner[1]), np.uintp(patch.stop - corner[1])


@routine
def _paint(patches: Records, camera: int, former: bool, corner: Corner, image: Image, rows_mm: Floats) -> None:
    for patch in patches:
        if patch.camera == camera:
            (row, start, stop), code = _place(patch, corner), patch.former if former else patch.label
            for column in range(start, stop):
                image[row, column] = code
            rows_mm[row, 0], rows_mm[row, 1] = patch.from_mm, patch.to_mm


@routine
def _remove_rim(image: Image, spare: Image, width: int, rim: int) -> None:
    """The image has at least `rim` pixels of belt all round, so its rows are taken end to end. `spare` is left zero."""
    for _ in range(rim):
        for stride, before, after in ((1, image, spare), (width, spare, image)):
            behind, ahead, middle, into = before[: -2 * stride], before[2 * stride :], before[stride:], after[stride:]
            for pixel in range(len(behind)):
                into[pixel] = middle[pixel] * (min(behind[pixel], ahead[pixel]) != BELT)
    for pixel in range(len(spare) if rim else 0):
        spare[pixel] = 0


@routine
def _add_areas(
    patches: Records, camera: int, gauge: Any, former: bool, image: Image, corner: Corner, areas: Floats
) -> None:
    for patch in patches:
        if patch.camera == camera:
            (row, start, stop), inside = _place(patch, corner), 0
            for column in range(start, stop):
                inside += image[row, column] != BELT
            pixel_mm2 = gauge.mm_per_pixel * (patch.to_mm - patch.from_mm)
            areas[patch.former if former else patch.label] += inside * pixel_mm2
            areas[BELT] += (patch.stop - patch.start - inside) * pixel_mm2


@routine
def _mark_evidence(
    patches: Records,
    camera: int,
    gauge: Any,
    former: bool,
    image: Image,
    corner: Corner,
    members: NDArray[np.bool_],
    areas: Floats,
    found: Image,
) -> int:
    """Marks a group's pixels, less those that are the minority of the product around them, and counts them."""
    count, present = 0, False
    for code in range(len(members)):
        present |= members[code] and areas[code] > 0
    for patch in patches[: len(patches) if present else 0]:
        if patch.camera == camera and members[patch.former if former else patch.label]:
            row = patch.row - corner[0]
            for column in range(patch.start - corner[1], patch.stop - corner[1]):
                if image[row, column] != BELT and _lead(image, members, gauge, row, column) > 0:
                    found[row, column], count = True, count + 1
    return count


@step
def _lead(image: Image, members: NDArray[np.bool_], gauge: Any, row: int, column: int) -> int:
    lead = 0
    for near_row in range(row - gauge.clean_up_rows, row + gauge.clean_up_rows + 1):
        for near in range(column - gauge.clean_up_samples, column + gauge.clean_up_samples + 1):
            code = image[near_row, near]
            lead += 1 if members[code] else -1 if code != BELT else 0
    return lead


@routine
def _measure_spots(waiting: Image, rows_mm: Floats, pixel_mm: float, spot: NDArray[np.int64], sizes: Floats) -> None:
    """Leaves nothing waiting."""
    for row in range(len(waiting)):
        pixels, marked = waiting[row], np.uint8(0)
        for column in range(len(pixels)):
            marked |= pixels[column]
        for column in range(len(pixels) if marked else 0):
            if pixels[column]:
                area_mm2, length_mm = _spot_size(spot[: _flood(waiting, row, column, spot)], rows_mm, pixel_mm)
                sizes[TOTAL] += area_mm2
                sizes[LARGEST], sizes[LONGEST] = max(sizes[LARGEST], area_mm2), max(sizes[LONGEST], length_mm)


@step
def _flood(waiting: Image, row: int, column: int, spot: NDArray[np.int64]) -> int:
    """Moves the pixels that are connected to one from `waiting` into `spot`, and returns their number."""
    waiting[row, column] = False
    spot[0, 0], spot[0, 1] = row, column
    done, size = 0, 1
    while done < size:
        row, column = spot[done, 0], spot[done, 1]
        done += 1
        for near_row in range(row - 1, row + 2):
            for near_column in range(column - 1, column + 2):
                if waiting[near_row, near_column]:
                    waiting[near_row, near_column] = False
                    spot[size, 0], spot[size, 1] = near_row, near_column
                    size += 1
    return size


@step
def _spot_size(spot: NDArray[np.int64], rows_mm: Floats, pixel_mm: float) -> tuple[float, float]:
    """The area, and the length by two sweeps: to the farthest pixel from any one, then to the farthest from that."""
    area_mm2 = 0.0
    for pixel in range(len(spot)):
        area_mm2 += (rows_mm[spot[pixel, 0], 1] - rows_mm[spot[pixel, 0], 0]) * pixel_mm
    end, squared = 0, 0.0
    for _ in range(2):
        along_mm, column = rows_mm[spot[end, 0], 0], spot[end, 1]
        for pixel in range(len(spot)):
            reach = (rows_mm[spot[pixel, 0], 0] - along_mm) ** 2 + ((spot[pixel, 1] - column) * pixel_mm) ** 2
            if reach > squared:
                end, squared = pixel, reach
    return area_mm2, math.sqrt(squared) + pixel_mm

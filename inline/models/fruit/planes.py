"""A fruit's picture as rows × planes × columns, and what is done to whole planes.

The picture has a blank row above and below, and at least MARGIN blank columns on each side. The last plane is the
weight: 1 on the fruit and 0 off it, where the other planes are 0 too.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from inline.vectors import (
    LANES,
    Floats,
    empty_vectors,
    kernel,
    lane_numbers,
    load,
    load_within,
    prefetch,
    routine,
    splat,
    step,
    store,
    store_block,
    where,
)

MARGIN = LANES
GAUSSIAN_REACH = 2.5  # standard deviations

Bytes = NDArray[np.uint8]


@step
def empty_planes(rows: int, planes: int, columns: int) -> Floats:
    """For a picture of rows × columns, without its margins."""
    vectors = (columns + 2 * MARGIN + LANES - 1) // LANES
    return empty_vectors(1, (rows + 2) * planes * vectors).reshape(rows + 2, planes, vectors * LANES)


@step
def blank_planes(rows: int, planes: int, columns: int) -> Floats:
    blank = empty_planes(rows, planes, columns)
    blank.ravel()[:] = 0
    return blank


@routine
def _fill_planes(
    lines: Floats, first_column: int, mask: Bytes, region: Bytes, mixture: Floats, hole: Floats, planes: Floats
) -> None:
    for row in range(len(planes)):
        for place in range(0, planes.shape[2], LANES):
            line, column, inside = row - 1, place - MARGIN, 0
            if 0 <= line < len(mask) and 0 <= column < mask.shape[1]:
                inside = (load_within(region, (line, column)) > 0.0) & (lane_numbers() < mask.shape[1] - column)
            store(planes, (row, len(hole), place), where(inside, 1.0, 0.0))
            if not inside:
                for channel in range(len(hole)):
                    store(planes, (row, channel, place), 0.0)
                continue
            seen = load_within(mask, (line, column)) > 0.0
            for channel in range(len(hole)):
                value = splat(0.0)
                for band in range(lines.shape[1]):
                    if mixture[channel, band] != 0:
                        prefetch(lines, (line + 1, band, first_column + column))
                        value += load_within(lines, (line, band, first_column + column)) * mixture[channel, band]
                store(planes, (row, channel, place), where(inside, where(seen, value, hole[channel]), 0.0))


@kernel
def planes_of(lines: Floats, first_column: int, mask: Bytes, region: Bytes, mixture: Floats, hole: Floats) -> Floats:
    """From lines × bands × samples, in which the mask starts at a column. `mixture` is channels × bands."""
    planes = empty_planes(len(mask), len(hole) + 1, mask.shape[1])
    _fill_planes(lines, first_column, mask, region, mixture, hole, planes)
    return planes


@kernel
def block_sums(planes: Floats, side: int, spare_planes: int) -> Floats:
    rows, columns = -(-(len(planes) - 2) // side), -(-(planes.shape[2] - 2 * MARGIN) // side)
    sums, line = blank_planes(rows, planes.shape[1] + spare_planes, columns), np.zeros(planes.shape[2], np.float32)
    for row in range(rows):
        for plane in range(planes.shape[1]):
            for column in range(0, planes.shape[2], LANES):
                total = splat(0.0)
                for fine_row in range(1 + row * side, min(1 + (row + 1) * side, len(planes))):
                    total += load(planes, (fine_row, plane, column))
                store(line, (column,), total)
            for column in range(MARGIN, MARGIN + columns):
                first, block = MARGIN + (column - MARGIN) * side, np.float32(0)
                for fine in range(first, first + side):
                    block += line[np.uintp(fine)]
                sums[row + 1, plane, column] = block
    return sums


def downsampled(planes: Floats, side: int) -> Floats:
    """Each block's mean over the fruit. A block with any fruit in it is fruit."""
    if side == 1:
        return planes
    sums = block_sums(planes, side, 0)
    sums /= np.maximum(sums[:, -1:], 1)
    return sums


@cache
def gaussian_taps(sigma: float) -> Floats:
    reach = min(math.ceil(GAUSSIAN_REACH * sigma), 2 * MARGIN - 1)
    taps: Floats = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2).astype(np.float32)
    taps /= taps.sum()
    return taps


@step
def _filter(values: Floats, first: int, stride: int, taps: Floats, into: Floats, first_place: int, count: int) -> None:
    """Sums of values that lie a stride apart, for four vectors at a time so that none waits for another."""
    for start in range(0, count, 4 * LANES):
        place, a = min(start, count - 4 * LANES), splat(0.0)
        b = c = d = a
        for tap in range(len(taps)):
            at, weight = first + place + tap * stride, splat(taps[tap])
            a, b = a + load(values, (at,)) * weight, b + load(values, (at + LANES,)) * weight
            c, d = c + load(values, (at + 2 * LANES,)) * weight, d + load(values, (at + 3 * LANES,)) * weight
        store_block(into, (first_place + place,), (a, b, c, d))


@step
def blur_row(planes: Floats, row: int, taps: Floats, scratch: Floats, into: Floats) -> None:
    """One row of as many planes as `into` holds, blurred both ways. Their margins keep them apart, end to end.

    `scratch` is longer than `into` by two blank margins at each end.
    """
    reach, stride = len(taps) // 2, planes.shape[1] * planes.shape[2]
    top, stop = max(row - reach, 0), min(row + reach + 1, len(planes))
    own = taps[top - row + reach : stop - row + reach]
    _filter(planes.reshape(-1), top * stride, stride, own, scratch, 2 * MARGIN, into.size)
    _filter(scratch, 2 * MARGIN - reach, 1, taps, into.reshape(-1), 0, into.size)


@kernel
def statistics(planes: Floats) -> tuple[Floats, NDArray[np.float64]]:
    """Each channel's mean and then each one's standard deviation over the fruit; and the fruit's ellipse.

    The ellipse is its centre (row, column) and a, b, c: a·row² + b·row·column + c·column² is 1 on its outline.
    """
    channels = planes.shape[1] - 1
    sums, moments = np.zeros((2, channels)), np.zeros(6)
    for row in range(1, len(planes) - 1):
        for channel in range(channels):
            line, total, squares = planes[row, channel], np.float32(0), np.float32(0)
            for column in range(len(line)):
                total += line[column]
                squares += line[column] * line[column]
            sums[0, channel] += total
            sums[1, channel] += squares
        line, count, across, across_squared = planes[row, channels], 0.0, 0.0, 0.0
        for column in range(len(line)):
            place = float(np.int32(column))
            count += line[column]
            across += line[column] * place
            across_squared += line[column] * place * place
        for index, value in enumerate((count, count * row, across, count * row * row, across * row, across_squared)):
            moments[index] += value
    area, values = moments[0], np.empty(2 * channels, np.float32)
    for channel in range(channels):
        values[channel] = sums[0, channel] / area
        values[channels + channel] = math.sqrt(max(sums[1, channel] / area - (sums[0, channel] / area) ** 2, 0))
    down, aside = moments[1] / area, moments[2] / area
    rr, cc = moments[3] / area - down * down + 1 / 12, moments[5] / area - aside * aside + 1 / 12
    rc = moments[4] / area - down * aside
    scale = 1 / (4 * (rr * cc - rc * rc))
    return values, np.array([down, aside, cc * scale, -2 * rc * scale, rr * scale])

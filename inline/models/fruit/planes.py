"""A fruit's picture as rows × planes × columns, and what is done to whole planes.

The picture has a blank row above and below, and at least MARGIN blank columns on each side. The last plane is the
weight: 1 on the fruit and 0 off it, where the other planes are 0 too.
"""

import math

import numpy as np
from numpy.typing import NDArray

from inline.models.fruit.region import Mask
from inline.vectors import LANES, Floats, empty_vectors, kernel, load, splat, step, store

MARGIN = LANES
GAUSSIAN_REACH = 2.5  # standard deviations


@step
def blank_planes(rows: int, planes: int, columns: int) -> Floats:
    """For a picture of rows × columns, without its margins."""
    vectors = (columns + 2 * MARGIN + LANES - 1) // LANES
    blank: Floats = empty_vectors(1, (rows + 2) * planes * vectors).reshape(rows + 2, planes, vectors * LANES)
    blank.ravel()[:] = 0
    return blank


@kernel
def planes_of(reflectance: Floats, mask: Mask, region: Mask, mixture: Floats, hole: Floats) -> Floats:
    """From lines × bands × samples that are zero off the mask. `mixture` is channels × bands."""
    rows, bands, columns = reflectance.shape
    planes = blank_planes(rows, len(hole) + 1, columns)
    for row in range(rows):
        seen, inside = mask[row], region[row]
        for channel in range(len(hole)):
            line, stand_in = planes[row + 1, channel, MARGIN:], hole[channel]
            for band in range(bands):
                weight, values = mixture[channel, band], reflectance[row, band]
                if weight != 0:
                    for column in range(columns):
                        line[column] += weight * values[column]
            for column in range(columns):
                line[column] += stand_in * np.float32(inside[column] > seen[column])
        line = planes[row + 1, len(hole), MARGIN:]
        for column in range(columns):
            line[column] = inside[column]
    return planes


@kernel
def block_sums(planes: Floats, side: int) -> Floats:
    rows, columns = -(-(len(planes) - 2) // side), -(-(planes.shape[2] - 2 * MARGIN) // side)
    sums, line = blank_planes(rows, planes.shape[1], columns), np.zeros(planes.shape[2], np.float32)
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
    sums = block_sums(planes, side)
    sums /= np.maximum(sums[:, -1:], 1)
    return sums


def gaussian_taps(sigma: float) -> Floats:
    reach = min(math.ceil(GAUSSIAN_REACH * sigma), MARGIN)
    taps: Floats = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2).astype(np.float32)
    taps /= taps.sum()
    return taps


@step
def blur_row(planes: Floats, row: int, taps: Floats, scratch: Floats, into: Floats) -> None:
    """One row of every plane, blurred both ways, into planes × columns. `scratch` is a row with blank margins."""
    reach = len(taps) // 2
    for plane in range(planes.shape[1]):
        for column in range(MARGIN, planes.shape[2] - MARGIN, LANES):
            total = splat(0.0)
            for near in range(max(row - reach, 0), min(row + reach + 1, len(planes))):
                total += load(planes, (near, plane, column)) * taps[np.uintp(near - row + reach)]
            store(scratch, (column,), total)
        for column in range(MARGIN, planes.shape[2] - MARGIN, LANES):
            total = splat(0.0)
            for tap in range(len(taps)):
                total += load(scratch, (column + tap - reach,)) * taps[tap]
            store(into, (plane, column), total)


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

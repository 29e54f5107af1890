"""The arithmetic of calibration: reflectance = (raw − dark) × gain, where gain = 1 / (white − dark).

`Calibrator` prepares the arguments. `cells` is rows × bands × (dark, gain) × padded samples.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.spectra.tiles import COLUMN_SHIFT, GLARE_BIT, LINE_SHIFT, NO_PIXEL
from inline.vectors import (
    ALL_LANES,
    CACHE_LINE,
    LANES,
    Floats,
    Vector,
    empty_vectors,
    fence,
    first_lane,
    kernel,
    load,
    load_within,
    maximum,
    minimum,
    prefetch,
    splat,
    step,
    store,
    stream,
    where,
)

Integers = NDArray[np.int64]

GROUP_PIXELS = 4096  # lines are taken in groups that share each band's references while those are in the cache
BANDS_AHEAD = 2  # of prefetching


@step
def _reflectance(counts: Vector, cells: Floats, cell: int, padded: int) -> Vector:
    return (counts - load(cells, (cell,))) * load(cells, (cell + padded,))


@step
def _stand_in(raw: NDArray[Any], cells: Floats, line: int, band: int, row: int, column: int) -> Any:
    return (np.float32(raw[line, band, column]) - cells[row, band, 0, column]) * cells[row, band, 1, column]


@kernel
def calibrate_all(raw: NDArray[Any], cells: Floats, stand_ins: Integers, first_row: int) -> Floats:
    lines, bands, samples = raw.shape
    rows, padded = len(cells), cells.shape[3]
    counts, flat_cells, result = raw.reshape(-1), cells.reshape(-1), np.empty(raw.size + LANES, np.float32)
    for line in range(lines):
        row = (first_row + line) % rows
        for band in range(bands):
            start, cell = (line * bands + band) * samples, (row * bands + band) * 2 * padded
            for column in range(0, samples, LANES):
                values = _reflectance(load_within(counts, start + column), flat_cells, cell + column, padded)
                store(result, (start + column,), values)
        for dead in range(len(stand_ins)):
            band, column = stand_ins[dead, 0], stand_ins[dead, 2]
            if stand_ins[dead, 1] == row:
                value = _stand_in(raw, cells, line, band, row, stand_ins[dead, 3])
                result[(line * bands + band) * samples + column] = value
    return result[: raw.size].reshape(raw.shape)


@step
def _unlike_belt(seen: Floats, belt: Floats) -> Any:
    """The mask of the lanes that are not belt at any allowed brightness. `seen` is in units of the belt's spread."""
    probes = len(belt) - 1
    brightness = distance = splat(0.0)
    for probe in range(probes):
        brightness += load(seen, (0, probe)) * belt[probe, 2]
    brightness = minimum(maximum(brightness, belt[probes, 0]), belt[probes, 1])
    for probe in range(probes):
        difference = load(seen, (0, probe)) - brightness * belt[probe, 1]
        distance += difference * difference
    return distance > belt[probes, 2]


@kernel
def calibrate_product(
    raw: NDArray[Any],
    cells: Floats,
    stand_ins: Integers,
    full_scale: float,
    lanes_in_view: NDArray[np.uint16],
    probes: Integers,
    belt: Floats,
    first_row: int,
    boost: float,
    tiles: Floats,
) -> int:
    """Finds a group of lines' product from the probe bands, then calibrates and packs it band by band.

    A span is up to sixteen neighbouring product pixels: where they start in `raw` and `cells`, and in the packed order.
    """
    if len(tiles) and tiles.ctypes.data % CACHE_LINE:
        raise ValueError("tiles must start on a cache line")
    lines, bands, samples = raw.shape
    rows, padded = len(cells), cells.shape[3]
    counts, flat_cells = raw.reshape(-1), cells.reshape(-1)
    group = max(1, min(lines, GROUP_PIXELS // samples))
    room = group * samples // LANES + 2
    packed, seen = empty_vectors(1, room).reshape(-1), empty_vectors(1, len(probes))
    tags, spans = np.empty(room * LANES, np.int32), np.empty((room * LANES, 3), np.uint32)
    tag_bits, readable, written = tags.view(np.float32), np.float32(full_scale) ** 2, 0

    for first in range(0, lines, group):
        pixels = span_count = 0
        for line in range(first, min(first + group, lines)):
            row, follower, span_end = (first_row + line) % rows, -1, 0
            for start in range(0, samples, LANES):
                for probe in range(len(probes)):
                    at, cell = (line * bands + probes[probe]) * samples + start, (row * bands + probes[probe]) * 2
                    prefetch(counts, (at + bands * samples,))
                    value = _reflectance(load_within(counts, at), flat_cells, cell * padded + start, padded)
                    silent = (load(flat_cells, ((cell + 1) * padded + start,)) == 0.0) | ~(value == value)
                    store(seen, (0, probe), where(silent, belt[probe, 1], value * (belt[probe, 0] * boost)))
                product = _unlike_belt(seen, belt) & lanes_in_view[start // LANES]
                while product:
                    lane = first_lane(product)
                    column, length = start + lane, first_lane(~(product >> lane))
                    product &= -1 << (lane + length)
                    if column != follower:
                        span_end = column
                    follower = column + length
                    if span_end < follower:
                        spans[span_count, 0] = (line - first) * bands * samples + span_end
                        spans[span_count, 1] = row * bands * 2 * padded + span_end
                        spans[span_count, 2] = pixels + span_end - column
                        span_count, span_end = span_count + 1, span_end + LANES
                    for i in range(LANES):
                        tags[np.uintp(pixels + i)] = line << LINE_SHIFT | (column + i) << COLUMN_SHIFT
                    pixels += length
        tile_count, dead = (pixels + LANES - 1) // LANES, 0
        spans[span_count, 2] = pixels
        store(packed, (pixels,), 0.0)

        for band in range(bands if pixels else 0):
            band_start, band_cells = (first * bands + band) * samples, band * 2 * padded
            for span in range(span_count):
                at, cell, place = band_start + spans[span, 0], band_cells + spans[span, 1], np.intp(spans[span, 2])
                prefetch(counts, (at + BANDS_AHEAD * samples,))
                value = load_within(counts, at)
                glare = (value * value < readable) ^ ALL_LANES
                value = _reflectance(value, flat_cells, cell, padded) * boost
                if glare:
                    value = where(value * value < 1e30, value, 0.0)
                    glare &= ~(load(flat_cells, (cell + padded,)) == 0.0)
                    for i in range(spans[span + 1, 2] - place):
                        tags[place + i] |= glare >> i & GLARE_BIT
                store(packed, (place,), value)
            while dead < len(stand_ins) and stand_ins[dead, 0] == band:
                row, column, live = stand_ins[dead, 1], stand_ins[dead, 2], stand_ins[dead, 3]
                for line in range(first + (row - first_row - first) % rows, min(first + group, lines), rows):
                    place = _place_of(tags, pixels, line << LINE_SHIFT | column << COLUMN_SHIFT)
                    if place >= 0:
                        stand_in = _stand_in(raw, cells, line, band, row, live) * np.float32(boost)
                        packed[place] = stand_in if np.isfinite(stand_in) else 0
                dead += 1
            for tile in range(tile_count):
                stream(tiles, (written + tile, band), load(packed, (tile * LANES,)))

        for spare in range(pixels, tile_count * LANES):
            tags[spare] = NO_PIXEL
        for tile in range(tile_count):
            stream(tiles, (written + tile, bands), load(tag_bits, (tile * LANES,)))
        written += tile_count
    fence()
    return written


@step
def _place_of(tags: NDArray[np.int32], pixels: int, tag: int) -> int:
    """Where a pixel is in the packed order, or −1 if it is belt. Tags rise."""
    low, high = 0, pixels
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if tags[middle] < tag else (low, middle)
    return low if low < pixels and tags[low] & ~GLARE_BIT == tag else -1

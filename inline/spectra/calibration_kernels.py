"""The arithmetic of calibration: reflectance = (raw − dark) × gain, where gain = 1 / (white − dark).

`Calibrator` prepares the arguments. `cells` is rows × bands × (dark, gain) × padded samples. A dead cell's gain is NaN,
and in place of its dark it has the number of columns to the cell that stands in for it, or 0.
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
    empty_vectors,
    fence,
    first_lane,
    first_run,
    kernel,
    load,
    load_within,
    maximum,
    minimum,
    prefetch,
    routine,
    splat,
    step,
    store,
    store_block,
    stream,
    where,
)

Raw = NDArray[Any]
Tags = NDArray[np.int32]
# A span is up to sixteen neighbouring product pixels. Its row here says where it starts in the first band of its
# group's raw lines and of the cells, and its place among the group's product pixels. A last column lists odd spans.
Spans = NDArray[np.uint32]
IN_RAW, IN_CELLS, PLACE, ODD, SPAN_FIELDS = range(5)

View = tuple[NDArray[np.uint16], NDArray[np.int64], Floats]  # the lanes in view, the probe bands, and the belt test
Band = tuple[Raw, Floats, Floats]  # counts, dark and gain: flat, from the start of one band

GROUP_PIXELS = 8192  # lines are taken in groups that share each band's references while those are in the cache
SPANS_AHEAD, MOST_BANDS_AHEAD = 200, 16  # of prefetching


@step
def _reflectance(counts: Raw, dark: Floats, gain: Floats, at: int, cell: int) -> Any:
    """Of one cell, or of its stand-in."""
    if np.isnan(gain[cell]):
        step_aside = int(dark[cell])
        if not step_aside:
            return np.float32(0)
        at, cell = at + step_aside, cell + step_aside
    return (np.float32(counts[at]) - dark[cell]) * gain[cell]


@routine
def _calibrate_row(counts: Raw, dark: Floats, gain: Floats, into: Floats) -> None:
    for start in range(0, len(counts), LANES):
        store(into, (start,), (load_within(counts, (start,)) - load(dark, (start,))) * load(gain, (start,)))
        dead = (load(gain, (start,)) == load(gain, (start,))) ^ ALL_LANES
        while dead:
            column, dead = start + first_lane(dead), dead & (dead - 1)
            into[column] = _reflectance(counts, dark, gain, column, column)


@kernel
def calibrate_all(raw: Raw, cells: Floats, first_row: int) -> Floats:
    lines, bands, samples = raw.shape
    result = np.empty(raw.size + LANES, np.float32)
    for line in range(lines):
        for band in range(bands):
            references, into = cells[(first_row + line) % len(cells), band], result[(line * bands + band) * samples :]
            _calibrate_row(raw[line, band], references[0], references[1], into)
    return result[: raw.size].reshape(raw.shape)


@routine
def _add_probe(band: Band, ahead: tuple[int, int], weight: float, level: float, share: float, sums: Floats) -> None:
    """Adds each tile's differences from the belt to its sums of their squares and of their brightness.

    A cell that says nothing agrees with the belt.
    """
    counts, dark, gain = band
    for tile in range(len(sums)):
        at = tile * LANES
        prefetch(counts, (at + ahead[0],))
        if ahead[1]:  # an area camera has too many cells for the cache
            prefetch(dark, (at + ahead[1],))
            prefetch(gain, (at + ahead[1],))
        off = (load_within(counts, (at,)) - load(dark, (at,))) * load(gain, (at,)) * weight - level
        off = where(off == off, off, 0.0)
        store_block(sums, (tile,), (load(sums, (tile, 0)) + off * off, load(sums, (tile, 1)) + off * share))


@step
def _product_lanes(sums: Floats, tile: int, belt: Floats, length: float) -> Any:
    """The mask of the lanes that are not belt at any allowed brightness. Leaves the tile's sums at zero."""
    darkest, brightest, threshold = belt[len(belt) - 1, 0], belt[len(belt) - 1, 1], belt[len(belt) - 1, 2]
    squares, brighter = load(sums, (tile, 0)), load(sums, (tile, 1))
    store_block(sums, (tile,), (splat(0.0), splat(0.0)))
    allowed = minimum(maximum(brighter, darkest - 1), brightest - 1)
    return (squares + allowed * length * (allowed - brighter * 2.0) <= threshold) ^ ALL_LANES


@step
def _add_spans(product: int, tag: int, in_raw: int, in_cells: int, spans: Spans, count: int, tags: Tags) -> int:
    """Appends a mask's pixels, given its first lane's tag and offsets. spans[count] holds the next free place."""
    while product:
        lane, stop, product = first_run(product)
        length, place = stop - lane, spans[count, PLACE]
        for i in range(LANES):
            tags[np.uintp(place + i)] = tag + (lane + i << COLUMN_SHIFT)
        room = 0
        if count and tags[place - 1] == tags[place] - (1 << COLUMN_SHIFT):
            room = np.intp(spans[count - 1, PLACE]) + LANES - place  # they follow on from the last span, and fill it
        if length > room:
            spans[count, IN_RAW], spans[count, IN_CELLS] = in_raw + lane + room, in_cells + lane + room
            spans[count, PLACE], count = place + room, count + 1
        spans[count, PLACE] = place + length
    return count


@step
def _pack_span(
    band: Band, spans: Spans, span: int, ahead: int, full_scale: float, boost: float, packed: Floats, odd: int
) -> int:
    """Calibrates a span. If it holds glare, a dead cell or no number, lists it as odd. Returns the list's length."""
    counts, dark, gain = band
    at, cell = spans[np.uintp(span), IN_RAW], spans[np.uintp(span), IN_CELLS]
    prefetch(counts, (at + ahead,))
    prefetch(counts, (at + ahead + LANES - 1,))
    seen = load_within(counts, (at,))
    value = (seen - load(dark, (cell,))) * load(gain, (cell,)) * boost
    store(packed, (spans[np.uintp(span), PLACE],), value)
    if (seen + value * 0.0 < full_scale) == ALL_LANES:
        return odd
    spans[np.uintp(odd), ODD] = span
    return odd + 1


@routine
def _pack_band(
    band: Band, spans: Spans, ahead: int, full_scale: float, boost: float, packed: Floats, ready: Floats, into: Floats
) -> int:
    """Calibrates one band into `packed`. Meanwhile the band before, which is `ready`, streams into its tiles' rows."""
    odd = 0
    for span in range(len(into)):
        odd = _pack_span(band, spans, span, ahead, full_scale, boost, packed, odd)
        stream(into, (span,), load(ready, (span * LANES,)))
    for span in range(len(into), len(spans)):
        odd = _pack_span(band, spans, span, ahead, full_scale, boost, packed, odd)
    return odd


@routine
def _mend(band: Band, spans: Spans, odd: int, full_scale: float, boost: float, packed: Floats, tags: Tags) -> None:
    """Fills dead cells in. Marks as glare the pixels that are saturated or not numbers, and makes the latter zero."""
    counts, dark, gain = band
    for entry in range(odd):
        span = np.intp(spans[entry, ODD])
        at, cell, place = np.intp(spans[span, IN_RAW]), np.intp(spans[span, IN_CELLS]), np.intp(spans[span, PLACE])
        plain = load_within(counts, (at,)) + load(packed, (place,)) * 0.0 < full_scale
        lanes = ~plain & ((1 << spans[span + 1, PLACE] - place) - 1)
        while lanes:
            lane, lanes = first_lane(lanes), lanes & (lanes - 1)
            value = _reflectance(counts, dark, gain, at + lane, cell + lane) * np.float32(boost)
            packed[place + lane] = value if np.isfinite(value) else 0
            if not np.isnan(gain[cell + lane]):
                tags[place + lane] |= GLARE_BIT


@routine
def _write_tiles(
    counts: Raw,
    cells: Floats,
    flat_cells: Floats,
    samples: int,
    spans: Spans,
    full_scale: float,
    boost: float,
    packed: Floats,
    tags: Tags,
    tiles: Floats,
) -> None:
    """All bands of a group's product pixels, and then their tags."""
    bands, padded, pixels = cells.shape[1], cells.shape[3], spans[-1, PLACE]
    ahead = min(1 + SPANS_AHEAD // len(spans), MOST_BANDS_AHEAD) * samples
    for number in range(bands):
        band = counts[number * samples :], flat_cells[2 * number * padded :], flat_cells[(2 * number + 1) * padded :]
        now, before, into = packed[number % 2], packed[1 - number % 2], tiles[: len(tiles) if number else 0, number - 1]
        odd = _pack_band(band, spans[:-1], ahead, full_scale, boost, now, before, into)
        if odd:
            _mend(band, spans, odd, full_scale, boost, now, tags)
        store(now, (pixels,), 0.0)
    for spare in range(pixels, len(tiles) * LANES):
        tags[spare] = NO_PIXEL
    for tile in range(len(tiles)):
        stream(tiles, (tile, bands - 1), load(packed, ((bands - 1) % 2, tile * LANES)))
        stream(tiles, (tile, bands), load(tags, (tile * LANES,)))


@routine
def _find_spans(
    counts: Raw,
    cells: Floats,
    flat_cells: Floats,
    samples: int,
    lines: tuple[int, int, int],
    view: View,
    boost: float,
    sums: Floats,
    spans: Spans,
    tags: Tags,
) -> int:
    """Lists the product in some lines (the first, the stop, and line 0's row), and returns the number of spans."""
    (lanes_in_view, probes, belt), (first, stop, first_row), (rows, bands, _, padded) = view, lines, cells.shape
    ahead, length = (bands * samples, 2 * bands * padded if rows > 1 else 0), 0.0
    for probe in range(len(probes)):
        length += belt[probe, 1] * belt[probe, 1]
    count = spans[0, PLACE] = 0
    for line in range(first, stop):
        in_raw, in_cells = (line - first) * bands * samples, (first_row + line) % rows * bands * 2 * padded
        for probe in range(len(probes)):
            dark = flat_cells[in_cells + 2 * probes[probe] * padded :]
            band = counts[in_raw + probes[probe] * samples :], dark, dark[padded:]
            _add_probe(band, ahead, belt[probe, 0] * boost, belt[probe, 1], belt[probe, 2], sums)
        for tile in range(len(sums)):
            product, start = _product_lanes(sums, tile, belt, length) & lanes_in_view[tile], tile * LANES
            tag = line << LINE_SHIFT | start << COLUMN_SHIFT
            count = _add_spans(product, tag, in_raw + start, in_cells + start, spans, count, tags)
    return count


@kernel
def calibrate_product(
    raw: Raw,
    cells: Floats,
    full_scale: float,
    lanes_in_view: NDArray[np.uint16],
    probes: NDArray[np.int64],
    belt: Floats,
    first_row: int,
    boost: float,
    tiles: Floats,
) -> int:
    """Finds a group of lines' product from the probe bands, then calibrates and packs it band by band."""
    if len(tiles) and tiles.ctypes.data % CACHE_LINE:
        raise ValueError("tiles must start on a cache line")
    lines, bands, samples = raw.shape
    group = max(1, min(lines, GROUP_PIXELS // samples))
    room = (group * samples // LANES + 3) * LANES
    packed, sums = empty_vectors(2, room // LANES).reshape(2, room), empty_vectors(len(lanes_in_view), 2)
    sums.ravel()[:] = 0
    spans, tags = np.empty((room, SPAN_FIELDS), np.uint32), np.empty(room, np.int32)
    counts, flat_cells, view, written = raw.reshape(-1), cells.reshape(-1), (lanes_in_view, probes, belt), 0
    for first in range(0, lines, group):
        group_counts, own = counts[first * bands * samples :], (first, min(first + group, lines), first_row)
        count = _find_spans(group_counts, cells, flat_cells, samples, own, view, boost, sums, spans, tags)
        if count:
            start, written = written, written + (spans[count, PLACE] + LANES - 1) // LANES
            into = tiles[start:written]
            _write_tiles(
                group_counts, cells, flat_cells, samples, spans[: count + 1], full_scale, boost, packed, tags, into
            )
    fence()
    return written

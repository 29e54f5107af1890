"""Turns a camera's bytes into a frame of counts, in the caller's memory."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from drivers.cameras.layout import Layout
from drivers.cameras.pixel_formats import Packing

Bytes = NDArray[np.uint8]
Counts = NDArray[Any]
Indices = NDArray[np.int64]

kernel = njit(cache=True, nogil=True, error_model="numpy")


class Unpacker:
    """Most layouts are decoded straight into the frame. Transposing and binning each add one pass."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        pixels = layout.pixels
        channels = 3 if pixels.colour else 1
        slices = np.array(layout.slices, np.int64)
        across = layout.samples * layout.sample_binning
        self._shape = (len(slices) // layout.slice_binning, channels, layout.samples)
        self._row = np.empty(layout.width * len(pixels.channels), pixels.dtype)
        self._format = (int(pixels.packing), len(pixels.channels), pixels.channels[0] == "B")
        self._plane_rows = layout.height if pixels.planar else 0
        self._rows, self._columns, self._flip = slices, slices, layout.flip_across
        self._upright = self._unbinned = None
        if layout.transposed:
            self._rows, self._flip = np.arange(layout.height)[:: -1 if layout.flip_across else 1][:across].copy(), False
            self._upright = np.empty((across, channels, layout.width), pixels.dtype)
        if layout.slice_binning * layout.sample_binning > 1:
            self._unbinned = np.empty(
                (len(slices), channels, across if layout.transposed else layout.width), pixels.dtype
            )

    def warm(self) -> Counts:
        layout = self._layout
        raw = np.frombuffer(bytes(layout.stored_rows * layout.row_bytes), np.uint8)
        return self.unpack(raw, layout.row_bytes, np.empty(self._shape, layout.pixels.dtype))

    def unpack(self, raw: Bytes, stride: int, frame: Counts) -> Counts:
        """Fills a contiguous frame from rows `stride` bytes apart, and returns it as slices × channels × samples."""
        layout = self._layout
        frame = frame.reshape(self._shape)
        unbinned = frame if self._unbinned is None else self._unbinned
        decoded = unbinned if self._upright is None else self._upright
        _decode(raw, stride, self._rows, self._plane_rows, *self._format, self._flip, self._row, decoded)
        if self._upright is not None:
            _transpose(decoded, self._columns, unbinned)
        if self._unbinned is not None:
            _bin(unbinned, layout.slice_binning, layout.sample_binning, layout.full_scale, frame)
        return frame


@kernel
def _decode(
    raw: Bytes,
    stride: int,
    rows: Indices,
    plane_rows: int,
    packing: int,
    channels: int,
    blue_first: bool,
    flip: bool,
    scratch: Counts,
    into: Counts,
) -> None:
    for index, row in enumerate(rows):
        if channels == 1 or plane_rows:
            for plane in range(channels):
                _decode_row(raw[(plane * plane_rows + row) * stride :], packing, into[index, plane])
        else:
            _decode_row(raw[row * stride :], packing, scratch)
            first, last = (2, 0) if blue_first else (0, 2)
            _separate(scratch, channels, into[index, first], into[index, 1], into[index, last])
        if flip:
            for channel in range(into.shape[1]):
                _reverse(into[index, channel], scratch)


@kernel
def _decode_row(raw: Bytes, packing: int, values: Counts) -> None:
    count = len(values)
    if values.itemsize == 1:
        for i in range(count):
            values[i] = raw[i]
    elif packing == Packing.WORDS:
        words = raw[: 2 * count].view(np.uint16)
        for i in range(count):
            values[i] = words[i]
    elif packing == Packing.STREAM_10:
        for i in range(count // 4):
            a, b, c, d, e = raw[5 * i], raw[5 * i + 1], raw[5 * i + 2], raw[5 * i + 3], raw[5 * i + 4]
            values[4 * i] = a | (b & 3) << 8
            values[4 * i + 1] = b >> 2 | (c & 15) << 6
            values[4 * i + 2] = c >> 4 | (d & 63) << 4
            values[4 * i + 3] = d >> 6 | e << 2
    elif packing == Packing.STREAM_12:
        for i in range(count // 2):
            values[2 * i] = raw[3 * i] | (raw[3 * i + 1] & 15) << 8
            values[2 * i + 1] = raw[3 * i + 1] >> 4 | raw[3 * i + 2] << 4
    elif packing == Packing.PAIRS_10:
        for i in range(count // 2):
            values[2 * i] = raw[3 * i] << 2 | raw[3 * i + 1] & 3
            values[2 * i + 1] = raw[3 * i + 2] << 2 | raw[3 * i + 1] >> 4 & 3
    elif packing == Packing.PAIRS_12:
        for i in range(count // 2):
            values[2 * i] = raw[3 * i] << 4 | raw[3 * i + 1] & 15
            values[2 * i + 1] = raw[3 * i + 2] << 4 | raw[3 * i + 1] >> 4
    elif packing == Packing.WORD_OF_THREE:
        pixels = raw[: count // 3 * 4].view(np.uint32)
        for i in range(count // 3):
            values[3 * i] = pixels[i] & 1023
            values[3 * i + 1] = pixels[i] >> 10 & 1023
            values[3 * i + 2] = pixels[i] >> 20 & 1023
    else:
        for i in range(count // 3):
            values[3 * i] = raw[4 * i + 1] << 2 | raw[4 * i] & 3
            values[3 * i + 1] = raw[4 * i + 2] << 2 | raw[4 * i] >> 2 & 3
            values[3 * i + 2] = raw[4 * i + 3] << 2 | raw[4 * i] >> 4 & 3


@kernel
def _separate(values: Counts, channels: int, first: Counts, second: Counts, third: Counts) -> None:
    # Only a constant stride is vectorised.
    if channels == 3:
        for i in range(len(first)):
            first[i], second[i], third[i] = values[3 * i], values[3 * i + 1], values[3 * i + 2]
    else:
        for i in range(len(first)):
            first[i], second[i], third[i] = values[4 * i], values[4 * i + 1], values[4 * i + 2]


@kernel
def _reverse(values: Counts, scratch: Counts) -> None:
    count = len(values)
    for i in range(count):
        scratch[i] = values[np.uint64(count - 1 - i)]
    for i in range(count):
        values[i] = scratch[i]


@kernel
def _transpose(image: Counts, columns: Indices, into: Counts) -> None:
    rows, channels, _ = image.shape
    for top in range(0, rows, 32):  # a block's rows stay in the first cache
        block = image[top : top + 32]
        for channel in range(channels):
            for index in range(len(columns)):
                column, part = np.uint64(columns[index]), into[index, channel, top:]
                for row in range(len(block)):
                    part[row] = block[row, channel, column]


@kernel
def _bin(image: Counts, slice_binning: int, sample_binning: int, full_scale: int, into: Counts) -> None:
    """Rounded means. A bin with one saturated cell is saturated, since its mean would hide the glare."""
    sums, peaks = np.empty(image.shape[2], np.int32), np.empty(image.shape[2], image.dtype)
    for index in range(len(into)):
        sums[:], peaks[:] = 0, 0
        for member in range(slice_binning):
            values = image[index * slice_binning + member, 0]
            for i in range(len(values)):
                sums[i] += values[i]
                peaks[i] = max(peaks[i], values[i])
        if sample_binning == 1:  # only a constant stride is vectorised
            _average(sums, peaks, 1, slice_binning, full_scale, into[index, 0])
        elif sample_binning == 2:
            _average(sums, peaks, 2, slice_binning, full_scale, into[index, 0])
        else:
            _average(sums, peaks, sample_binning, slice_binning, full_scale, into[index, 0])


@njit(inline="always")
def _average(sums: Counts, peaks: Counts, stride: int, summed: int, full_scale: int, means: Counts) -> None:
    # As exact as a division: the half keeps each quotient clear of a whole number.
    share, rounding = 1 / (stride * summed), stride * summed // 2 + 0.5
    for i in range(len(means)):
        total, saturated = 0, False
        for member in range(stride):
            cell = np.uint64(i * stride + member)
            total, saturated = total + sums[cell], saturated | (peaks[cell] >= full_scale)
        means[i] = full_scale if saturated else np.int32((np.int32(total) + rounding) * share)

"""Spectra that lie pixel by pixel, put band by band. Many times as fast as numpy, which bounds such files' speed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.files.arrays import read_only
from inline.vectors import kernel, prefetch

BLOCK = 32  # pixels, whose spectra stay in the cache while each band is picked out
LEAST_AHEAD = 4096  # values, of prefetching


def by_band(strip: NDArray[Any]) -> NDArray[Any]:
    """From a contiguous lines × samples × bands to lines × bands × samples."""
    lines, samples, bands = strip.shape
    result = np.empty((lines, bands, samples), strip.dtype)
    _transpose_blocks(read_only(strip.reshape(lines, -1)), samples, bands, result.reshape(lines, -1))
    left_over = samples - samples % BLOCK
    result[:, :, left_over:] = strip[:, left_over:].swapaxes(1, 2)
    return result


@kernel
def _transpose_blocks(source: NDArray[Any], samples: int, bands: int, into: NDArray[Any]) -> None:
    ahead = max(BLOCK * bands, LEAST_AHEAD)
    for line in range(len(source)):
        pixels, planes = source[line], into[line]
        for first in range(0, samples - BLOCK + 1, BLOCK):
            for band in range(bands):
                read, written = np.uintp(first * bands + band), np.uintp(band * samples + first)
                for half in range(2):
                    prefetch(pixels, (first * bands + ahead + band * BLOCK + half * BLOCK // 2,))
                for pixel in range(BLOCK):
                    planes[written + np.uintp(pixel)] = pixels[read + np.uintp(pixel * bands)]

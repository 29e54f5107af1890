"""Lays the views in one camera's frame side by side, so that each has rows that tile the belt."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drivers.cameras.base import Camera, Frame, FrameFormat

BLUR_SAMPLES = 2


def fold(frame: NDArray[Any], white_strip: tuple[int, int] | None, into: NDArray[Any]) -> None:
    """A white strip stays in the first view alone. In the others, the column beside it takes its place."""
    rows, bands, samples = len(into), *frame.shape[1:]
    views = into.reshape(rows, bands, -1, samples)
    views[:] = frame.reshape(-1, rows, bands, samples).transpose(1, 2, 0, 3)
    if white_strip:
        first, stop = max(white_strip[0] - BLUR_SAMPLES, 0), min(white_strip[1] + BLUR_SAMPLES, samples)
        views[:, :, 1:, first:stop] = views[:, :, 1:, stop if stop < samples else first - 1, None]


class FoldedCamera:
    def __init__(self, device: Camera, form: FrameFormat, white_strip: tuple[int, int] | None):
        """`form` is the device's own."""
        self._device, self._white_strip, self.exposure_us = device, white_strip, device.exposure_us
        self._frame = np.empty((1, form.rows, form.bands, form.samples), form.dtype)

    def start(self) -> None:
        self._device.start()

    def grab(self, into: NDArray[Any], timeout_s: float) -> list[Frame]:
        if frames := self._device.grab(self._frame, timeout_s):
            fold(self._frame[0], self._white_strip, into[0])
        return frames

    def shutter(self, closed: bool) -> bool:
        return self._device.shutter(closed)

    def close(self) -> None:
        self._device.close()

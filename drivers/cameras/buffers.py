"""Takes raw buffers from harvesters, and checks each against the image that the settings promise."""

from collections.abc import Callable
from typing import Any

import numpy as np
from genicam import gentl
from harvesters.core import Callback

from drivers.cameras.layout import Layout
from drivers.cameras.pixel_formats import name_of
from drivers.cameras.producers import POLL_MS
from drivers.cameras.unpacking import Bytes

# Any time limit under the poll gives one poll. A limit of 0 would wait for ever.
ONE_POLL_S = POLL_MS / 2000


class MisfitError(Exception):
    """A buffer does not hold the expected image."""


class IncompleteError(Exception):
    """harvesters has discarded a buffer that was not filled."""


class _OnIncomplete(Callback):  # type: ignore[misc]
    def emit(self, context: object = None) -> None:
        raise IncompleteError


class Buffers:
    """A producer need not answer every question about a buffer. One that it fails to answer is not asked again."""

    def __init__(self, acquirer: Any, layout: Layout) -> None:
        self._acquirer = acquirer
        self._stream = acquirer.data_streams[0].module
        self._layout = layout
        self._expected = (layout.width, layout.height, layout.pixels.code)
        self._unanswered: set[str] = set()
        self.give_back: Callable[[Any], None] = self._stream.queue_buffer
        acquirer.add_callback(acquirer.Events.INCOMPLETE_BUFFER, _OnIncomplete())

    def fetch(self) -> Any:
        """A raw buffer, or None after one poll. Raises IncompleteError."""
        return self._acquirer.try_fetch(timeout=ONE_POLL_S, is_raw=True)

    def waiting(self) -> int:
        return self.ask(self._stream, "num_awaiting_delivery") or 0

    def ask(self, module: Any, question: str, default: int | None = None) -> Any:
        if question not in self._unanswered:
            try:
                return getattr(module, question)
            except gentl.GenericException:
                self._unanswered.add(question)
        return default

    def image(self, buffer: Any) -> tuple[Bytes, int]:
        """The image's bytes and the distance between its rows. They last until the buffer is given back."""
        layout, ask = self._layout, self.ask
        width, height = ask(buffer, "width", layout.width), ask(buffer, "height", layout.height)
        delivered = ask(buffer, "delivered_image_height") or height
        code = ask(buffer, "pixel_format", layout.pixels.code)
        if not width or not delivered:
            raise MisfitError("the camera sends empty frames: its Width or Height is 0")
        if (width, height or delivered, code) != self._expected:
            raise MisfitError(
                f"the camera sends {width} × {height or delivered} {name_of(code)}, "
                f"but its settings give {layout.width} × {layout.height} {layout.pixels.name}"
            )
        if delivered != layout.height:
            raise MisfitError(f"the camera sent {delivered} of a frame's {layout.height} rows")
        stride, offset = layout.row_bytes + ask(buffer, "padding_x", 0), ask(buffer, "image_offset", 0)
        needed = (layout.stored_rows - 1) * stride + layout.row_bytes
        raw = buffer.raw_buffer
        filled = min(len(raw), ask(buffer, "size_filled") or len(raw)) - offset
        if filled < needed:
            raise MisfitError(f"the camera sent {max(filled, 0)} of a frame's {needed} bytes")
        return np.frombuffer(raw, np.uint8, needed, offset), stride

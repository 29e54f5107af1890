"""Pixels in shared memory. One writer, which never waits; readers check afterwards that they were not overtaken."""

import math
import mmap
import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_HEADER_BYTES = mmap.PAGESIZE
_WRITTEN, _CLAIMED = range(2)  # the header: how many entries have been written, and how many may have been begun


class RingShape(NamedTuple):
    slots: int
    slot_shape: tuple[int, ...]
    dtype: str

    @property
    def bytes(self) -> int:
        return _HEADER_BYTES + self.slots * math.prod(self.slot_shape) * np.dtype(self.dtype).itemsize


class Ring:
    """Entries are numbered for ever, across restarts of the writer. Entry n lies in slot n modulo the size."""

    def __init__(self, shape: RingShape, memory: memoryview):
        self.size = shape.slots
        self._header = memory[:_HEADER_BYTES].cast("q")
        self._slots = np.frombuffer(memory, shape.dtype, offset=_HEADER_BYTES).reshape(-1, *shape.slot_shape)

    @property
    def written(self) -> int:
        return self._header[_WRITTEN]

    @property
    def room_before_wrap(self) -> int:
        return self.size - self.written % self.size

    def claim(self, count: int) -> tuple[int, NDArray[Any]]:
        """Adjacent slots to write into, and the first one's entry number."""
        first = self.written
        if (slot := first % self.size) + count > self.size:
            first, slot = first + self.size - slot, 0
        self._header[_CLAIMED] = max(self._header[_CLAIMED], first + count)
        return first, self._slots[slot : slot + count]

    def publish(self, first: int, count: int) -> None:
        self._header[_WRITTEN] = first + count

    def view(self, first: int, count: int) -> NDArray[Any]:
        """Entries that were written together. Ask `holds` before and after using them."""
        slot = first % self.size
        return self._slots[slot : slot + count]

    def holds(self, first: int) -> bool:
        """The writer takes the oldest first, so while an entry stands, so do those that were written with it."""
        return self._header[_CLAIMED] - self.size <= first < self._header[_WRITTEN]


class SharedMemory:
    """Memory with no name in any file system: it goes when the last process that uses it does, however that ends."""

    def __init__(self, name: str, size: int):
        self._descriptor = os.memfd_create(f"inline-{name}")
        os.posix_fallocate(self._descriptor, 0, size)
        self.address = f"/proc/{os.getpid()}/fd/{self._descriptor}"

    def close(self) -> None:
        os.close(self._descriptor)


def attach(address: str) -> memoryview:
    descriptor = os.open(address, os.O_RDWR)
    try:
        return memoryview(mmap.mmap(descriptor, 0, mmap.MAP_SHARED | mmap.MAP_POPULATE))
    finally:
        os.close(descriptor)

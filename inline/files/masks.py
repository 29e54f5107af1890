"""A mask of any length: eight pixels to a byte, and in a temporary file once that is large."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import IO

import numpy as np
from numpy.typing import NDArray

HELD_BYTES = 1 << 20


@dataclass(frozen=True)
class PackedMask:
    file: IO[bytes]
    shape: tuple[int, int]
    lock: Lock = field(default_factory=Lock)
    dtype = np.dtype(np.bool_)

    def __getitem__(self, lines: slice) -> NDArray[np.bool_]:
        wanted, line_bytes = range(self.shape[0])[lines], -(-self.shape[1] // 8)
        with self.lock:
            self.file.seek(wanted.start * line_bytes)
            packed = np.frombuffer(self.file.read(len(wanted) * line_bytes), np.uint8)
        return np.unpackbits(packed.reshape(-1, line_bytes), axis=1, count=self.shape[1]).view(np.bool_)


@contextmanager
def packed_mask(strips: Iterable[NDArray[np.bool_]], shape: tuple[int, int]) -> Iterator[PackedMask]:
    with SpooledTemporaryFile(HELD_BYTES) as file:
        for strip in strips:
            file.write(np.packbits(strip, axis=1).data)
        yield PackedMask(file, shape)

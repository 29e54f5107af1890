"""How vectors lie in memory. It needs no numba, so neither do the processes that only pass pixels on."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

LANES = 16
CACHE_LINE = 64

Floats = NDArray[np.float32]


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)

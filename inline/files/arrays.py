"""Arrays that lie uncompressed in a file, and are mapped only while they are read."""

import math
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError

MOST_UNPACKED_BYTES = 2 << 30


@dataclass(frozen=True)
class StoredArray:
    path: Path
    offset: int
    dtype: np.dtype[Any]
    stored_shape: tuple[int, ...]
    axes: tuple[int, ...]  # the stored axes, in the order that users see

    def __post_init__(self) -> None:
        needed, size = self.offset + self.nbytes, self.path.stat().st_size
        if size < needed:
            raise InputError(f"{self.path} is truncated: it has {size:,} bytes, and {self} need {needed:,}")

    def __str__(self) -> str:
        return f"{size_text(self.shape)} values of {self.dtype.name}"

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.stored_shape[axis] for axis in self.axes)

    @property
    def nbytes(self) -> int:
        return math.prod(self.stored_shape) * self.dtype.itemsize

    def __getitem__(self, lines: slice) -> NDArray[Any]:
        """A view on a mapping of its own, whose pages leave the process when the view is dropped."""
        mapped = np.memmap(self.path, self.dtype, "r", self.offset, self.stored_shape)
        return np.asarray(mapped).transpose(self.axes)[lines]


Cube = StoredArray | NDArray[Any]


def size_text(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape))


def check_unpacked_size(path: Path, size: int) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to {size:,} bytes, and the limit for a compressed file is {MOST_UNPACKED_BYTES:,}; "
            "save it uncompressed"
        )


def open_npy(path: Path) -> StoredArray:
    with path.open("rb") as file:
        try:
            version = np.lib.format.read_magic(file)
            read = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
            shape, fortran_order, dtype = read(file)
        except (ValueError, SyntaxError, TokenError) as error:
            raise InputError(f"{path} is not a .npy file that can be read: {error}") from error
        offset = file.tell()
    if dtype.kind not in "buif":
        raise InputError(f"{path} holds values of type {dtype}, which are not plain numbers")
    if not shape or min(shape) < 1:
        raise InputError(f"{path} is empty: its shape is {shape}")
    step = -1 if fortran_order else 1
    return StoredArray(path, offset, dtype, shape[::step], tuple(range(len(shape)))[::step])

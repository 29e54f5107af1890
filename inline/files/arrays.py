"""Arrays that lie uncompressed in a file, and are mapped only while they are read."""

import math
import mmap
from collections.abc import Iterator
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from tokenize import TokenError
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError

MOST_UNPACKED_BYTES = 2 << 30
STRIP_VALUES = 1 << 21


class Cube(Protocol):
    """An array whose first axis is lines, and which may be unread until some of them are asked for."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, lines: slice, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class StoredArray:
    path: Path
    offset: int
    dtype: np.dtype[Any]
    stored_shape: tuple[int, ...]
    axes: tuple[int, ...]  # the stored axes, in the order that users see. Lines are the first or the second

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
        """Usually a view on a mapping of its own, whose pages leave the process when the view is dropped."""
        with self.path.open("rb", buffering=0) as file:
            if self.axes[0]:
                return self._from_planes(file, *lines.indices(self.shape[0])[:2]).transpose(self.axes)
            mapped = mmap.mmap(file.fileno(), self.offset + self.nbytes, access=mmap.ACCESS_READ)
        return np.ndarray(self.stored_shape, self.dtype, mapped, self.offset).transpose(self.axes)[lines]

    def _from_planes(self, file: FileIO, first: int, stop: int) -> NDArray[Any]:
        """Read, since a mapping would take in megabytes around each plane's few lines."""
        planes, lines, samples = self.stored_shape
        part = np.empty((max(stop - first, 0), samples), self.dtype)
        strip, raw = np.empty((len(part), planes, samples), self.dtype), part.reshape(-1).view(np.uint8).data
        for plane in range(planes):
            file.seek(self.offset + (plane * lines + first) * samples * self.dtype.itemsize)
            if file.readinto(raw) != len(raw):
                raise InputError(f"{self.path} was cut short while it was being read")
            strip[:, plane] = part
        return strip.swapaxes(0, 1)


@dataclass(frozen=True)
class SomeLines:
    cube: Cube
    lines: range

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.lines), *self.cube.shape[1:])

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.cube.dtype

    def __getitem__(self, wanted: slice) -> NDArray[Any]:
        lines = self.lines[wanted]
        return self.cube[lines.start : lines.stop]


def strips_of(cube: Cube) -> Iterator[tuple[int, NDArray[Any]]]:
    """Each strip's first line, and its values."""
    step = max(1, STRIP_VALUES // max(1, math.prod(cube.shape[1:])))
    return ((first, cube[first : first + step]) for first in range(0, cube.shape[0], step))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """For a kernel, which numba would otherwise compile once for writable strips and once for the others."""
    view = array.view()
    view.setflags(write=False)
    return view


def size_text(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape))


def check_unpacked_size(path: Path, size: int, advice: str = "save it uncompressed, as ENVI or TIFF") -> None:
    if size > MOST_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to {size:,} bytes, and the limit for a file that must be read whole is "
            f"{MOST_UNPACKED_BYTES:,}; {advice}"
        )


def open_npy(path: Path) -> Cube:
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
    stored = StoredArray(path, offset, dtype, shape[:: -1 if fortran_order else 1], tuple(range(len(shape))))
    if not fortran_order:
        return stored
    check_unpacked_size(path, stored.nbytes, "save it in C order")  # each of its lines is spread over the whole file
    return stored[:].T

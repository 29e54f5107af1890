"""Writes strips of lines × bands × samples, however many, to `.npy` files and images."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError
from inline.files.arrays import StoredArray
from inline.files.images import MOST_PICTURE_PIXELS, TIFF_SUFFIXES, write_picture, write_tiff
from inline.files.writing import Inputs, replacing

Append = Callable[[NDArray[Any]], None]


@contextmanager
def npy_writer(path: Path, samples: int, bands: int, dtype: np.dtype[Any], inputs: Inputs) -> Iterator[Append]:
    with replacing(path, inputs) as temporary, temporary.open("wb") as file:

        def write_header(lines: int) -> None:  # numpy pads it, so that the first axis can grow in place
            described = {"descr": dtype.str, "fortran_order": False, "shape": (lines, int(samples), int(bands))}
            np.lib.format.write_array_header_1_0(file, described)

        def append(strip: NDArray[Any]) -> None:
            file.write(np.ascontiguousarray(strip.swapaxes(1, 2), dtype).data)

        write_header(0)
        start = file.tell()
        yield append
        lines = int((file.tell() - start) // (samples * bands * dtype.itemsize))
        file.seek(0)
        write_header(lines)


@contextmanager
def image_writer(path: Path, samples: int, bands: int, dtype: np.dtype[Any], inputs: Inputs) -> Iterator[Append]:
    """These formats need the number of lines first, so the strips wait in a file."""
    is_tiff, lines = path.suffix.lower() in TIFF_SUFFIXES, 0
    with replacing(path, inputs) as temporary, TemporaryDirectory(dir=temporary.parent, prefix=".partial-") as scratch:
        with (spool := Path(scratch, "strips")).open("wb") as file:

            def append(strip: NDArray[Any]) -> None:
                nonlocal lines
                lines += len(strip)
                if not is_tiff and lines * samples > MOST_PICTURE_PIXELS:
                    raise InputError(f"{path} would have over {MOST_PICTURE_PIXELS:,} pixels; end its name with .hdr")
                file.write(np.ascontiguousarray(strip, dtype).data)

            yield append
        strips = StoredArray(spool, 0, dtype, (lines, bands, samples), (0, 2, 1))
        (write_tiff if is_tiff else write_picture)(temporary, strips)

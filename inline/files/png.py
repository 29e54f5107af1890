"""A PNG of one number for each pixel, written a strip at a time. The image libraries want the whole picture first."""

import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, INDEXED = 0, 3


@contextmanager
def png_writer(
    file: BinaryIO, shape: tuple[int, ...], palette: bytes | None, notes: Mapping[str, str]
) -> Iterator[Callable[[NDArray[Any]], None]]:
    """With a palette the numbers have 8 bits, and otherwise 16. Notes are ASCII."""

    def write_chunk(kind: bytes, content: bytes) -> None:
        file.write(struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content)))

    def append(numbers: NDArray[Any]) -> None:
        rows = np.ascontiguousarray(numbers, ">u1" if palette else ">u2").view(np.uint8)
        if packed := packer.compress(np.pad(rows, ((0, 0), (1, 0))).data):  # a row starts with its filter: none
            write_chunk(b"IDAT", packed)

    packer = zlib.compressobj(1)
    file.write(SIGNATURE)
    write_chunk(b"IHDR", struct.pack(">IIBBxxx", shape[1], shape[0], *((8, INDEXED) if palette else (16, GREY))))
    if palette:
        write_chunk(b"PLTE", palette)
    for key, text in notes.items():
        write_chunk(b"tEXt", f"{key}\0{text}".encode("ascii"))
    yield append
    write_chunk(b"IDAT", packer.flush())
    write_chunk(b"IEND", b"")

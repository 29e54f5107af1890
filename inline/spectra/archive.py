"""The container of all that is stored for later: a zip of one JSON header and plain `.npy` arrays, never a pickle."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError

MOST_BYTES = 512 * 2**20  # unpacked
MOST_HEADER_BYTES = 8 * 2**20
MOST_ARRAYS = 4096
HEADER = "header.json"

Content = TypeVar("Content")
_OF_THE_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, OSError, KeyError, RuntimeError)
_OF_ITS_CONTENT = (msgspec.DecodeError, ValueError, TokenError, SyntaxError, OverflowError, MemoryError, InputError)


class _Header(msgspec.Struct):
    kind: str
    version: int
    content: msgspec.Raw = msgspec.Raw(b"null")


def pack(kind: str, version: int, content: object) -> bytes:
    """The same content always gives the same bytes."""
    entries: dict[str, bytes] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name, saved = f"{len(entries)}.npy", io.BytesIO()
        np.save(saved, np.ascontiguousarray(value), allow_pickle=False)
        entries[name] = saved.getvalue()
        return name

    header = _Header(kind, version, msgspec.Raw(msgspec.json.encode(content, enc_hook=set_aside)))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in {HEADER: msgspec.json.encode(header), **entries}.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return packed.getvalue()


def unpack(data: bytes, name: str, kind: str, version: int, content: type[Content]) -> Content:
    """`name` is what a refusal calls the data; `version` is the newest that this release knows."""
    if not data.startswith(b"PK"):
        raise InputError(f"{name} is not a {kind} file")
    with _refusing_damage(name, kind):
        archive = zipfile.ZipFile(io.BytesIO(data))
        entries, header_bytes = archive.infolist(), archive.getinfo(HEADER).file_size
        require({entry.compress_type for entry in entries} <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}, "compression")
    unpacked_bytes = sum(entry.file_size for entry in entries)
    if unpacked_bytes > MOST_BYTES or len(entries) > MOST_ARRAYS or header_bytes > MOST_HEADER_BYTES:
        raise InputError(
            f"{name} is too large: the limits are {MOST_BYTES >> 20} MiB unpacked, "
            f"{MOST_ARRAYS} arrays and a header of {MOST_HEADER_BYTES >> 20} MiB"
        )
    unread = {entry.filename: entry for entry in entries}

    def read(entry_name: str) -> bytes:
        """Once only, and no more than the directory states, so that the limit holds."""
        with archive.open(entry := unread.pop(entry_name)) as file:
            return file.read(entry.file_size + 1)

    with _refusing_damage(name, kind):
        header = msgspec.json.decode(read(HEADER), type=_Header)
    if header.kind != kind:
        raise InputError(f"{name} is a {header.kind} file, not a {kind} file")
    if header.version > version:
        raise InputError(f"{name} has {kind} format {header.version}, newer than this release's {version}: upgrade")
    with _refusing_damage(name, kind):
        return msgspec.json.decode(header.content, type=content, dec_hook=lambda _, entry: _array(read(entry)))


@contextmanager
def _refusing_damage(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (*_OF_THE_ZIP, *_OF_ITS_CONTENT) as error:
        raise InputError(f"{name} is damaged, or not a {kind} file: {error}") from error


def _array(data: bytes) -> NDArray[Any]:
    array: NDArray[Any] = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ValueError("an array holds something other than finite numbers")
    return array


def require(condition: object, cause: str) -> None:
    """For the checks in a stored structure's `__post_init__`. Kernels check no bounds, so these must."""
    if not condition:
        raise ValueError(cause)

"""The container of all that is stored for later: a zip of one JSON header and plain `.npy` arrays, never a pickle."""

import io
import zipfile
import zlib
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
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, KeyError, ValueError, RuntimeError, MemoryError)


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
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_size(archive, name)
            header = msgspec.json.decode(archive.read(HEADER), type=_Header)
            if header.kind != kind:
                raise InputError(f"{name} is a {header.kind} file, not a {kind} file")
            if header.version > version:
                raise InputError(
                    f"{name} has {kind} format {header.version}, newer than this release's {version}: upgrade inline"
                )
            unread = {entry.filename: entry for entry in archive.infolist()}
            return msgspec.json.decode(
                header.content, type=content, dec_hook=lambda _, entry: _array(archive.read(unread.pop(entry)))
            )
    except (*_DAMAGE, TokenError, SyntaxError, OverflowError, msgspec.DecodeError) as error:
        raise InputError(f"{name} is damaged, or not a {kind} file: {error}") from error


def _check_size(archive: zipfile.ZipFile, name: str) -> None:
    entries = archive.infolist()
    if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
        raise ValueError("unknown compression")
    too_large = sum(entry.file_size for entry in entries) > MOST_BYTES or len(entries) > MOST_ARRAYS
    if too_large or archive.getinfo(HEADER).file_size > MOST_HEADER_BYTES:
        raise InputError(
            f"{name} is too large: the limits are {MOST_BYTES >> 20} MiB unpacked, "
            f"{MOST_ARRAYS} arrays and a header of {MOST_HEADER_BYTES >> 20} MiB"
        )


def _array(data: bytes) -> NDArray[Any]:
    array: NDArray[Any] = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ValueError("an array holds something other than finite numbers")
    return array


def require(condition: object, cause: str) -> None:
    """For the checks in a stored structure's `__post_init__`. Kernels check no bounds, so these must."""
    if not condition:
        raise ValueError(cause)

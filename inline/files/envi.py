"""ENVI: a text header beside a file of plain numbers."""

import gzip
import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from drivers.envi_header import LAYOUT_KEYS, Header, format_header, read_header
from inline.errors import InputError
from inline.files.arrays import Cube, StoredArray, check_unpacked_size
from inline.files.envi_names import data_files_of, header_of
from inline.files.text import refusing_bad_files
from inline.files.writing import Inputs, replacing

DATA_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
INTERLEAVES = {"bil": "lbs", "bip": "lsb", "bsq": "bls"}  # lines, samples and bands, from the slowest axis
PADDING_BYTES = 512


@refusing_bad_files()
def open_envi(path: Path) -> tuple[Header, Cube]:
    """From the header or the data file. The cube is lines × samples × bands."""
    header_path = path if path.suffix.lower() == ".hdr" else header_of(path)
    if header_path is None:
        raise InputError(
            f"{path} is not a .npy file or an image, and has no ENVI header ({path.stem}.hdr or {path.name}.hdr)"
        )
    header = read_header(header_path)
    sizes = {key[0]: header.whole_number(key, 1) for key in ("lines", "samples", "bands")}
    dtype, order = _dtype(header), INTERLEAVES[_interleave(header, path)]
    header.wavelengths_nm()  # a fault in the header comes before a missing data file
    data = _data_file(header_path) if path == header_path else path
    shape, axes = tuple(sizes[axis] for axis in order), tuple(map(order.index, "lsb"))
    offset = header.whole_number("header offset", 0, default=0)
    if header.whole_number("file compression", 0, default=0):
        return header, _unzip(data, offset, dtype, shape).transpose(axes)
    cube = StoredArray(data, offset, dtype, shape, axes)
    size, needed = data.stat().st_size, offset + cube.nbytes
    if size - needed >= max(cube.nbytes // sizes["l"], PADDING_BYTES):
        raise InputError(f"{data} has {size:,} bytes, but its header describes only {needed:,}: {cube}")
    return header, cube


def _dtype(header: Header) -> np.dtype[Any]:
    code, byte_order = header.whole_number("data type", 1), header.whole_number("byte order", 0, default=0)
    if code not in DATA_TYPES:
        kind = "is complex numbers, which no camera gives" if code in (6, 9) else "is not one of ENVI's"
        raise InputError(f"{header.path}: data type {code} {kind}")
    if byte_order > 1:
        raise InputError(f"{header.path}: byte order must be 0 or 1, not {byte_order}")
    return np.dtype("<>"[byte_order] + DATA_TYPES[code])


def _interleave(header: Header, path: Path) -> str:
    if "interleave" in header.fields:
        interleave = header.fields["interleave"].partition(";")[0].strip().lower()
        if interleave not in INTERLEAVES:
            raise InputError(f"{header.path}: interleave must be bil, bip or bsq, not {interleave:.40}")
        return interleave
    data = _data_file(path) if path == header.path else path
    if data.suffix[1:].lower() in INTERLEAVES:
        return data.suffix[1:].lower()
    if header.number("bands") > 1:
        raise InputError(f"{header.path} does not give interleave (bil, bip or bsq)")
    return "bsq"


def _data_file(header: Path) -> Path:
    found = data_files_of(header)
    if not found:
        raise InputError(f"{header} has no data file beside it, such as {header.stem} or {header.stem}.raw")
    if len(found) > 1:
        raise InputError(f"{header} could describe {' or '.join(file.name for file in found)}; give the data file")
    return found[0]


def _unzip(path: Path, offset: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    needed = offset + math.prod(shape) * dtype.itemsize
    check_unpacked_size(path, needed)
    try:
        with gzip.open(path) as file:
            content = file.read(needed)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} should be compressed with gzip, and cannot be unpacked: {error}") from error
    if len(content) < needed:
        raise InputError(f"{path} is truncated: it unpacks to {len(content):,} bytes, and its header needs {needed:,}")
    return np.frombuffer(content, dtype, offset=offset).reshape(shape)


def output_pair(path: Path) -> tuple[Path, Path]:
    """The header and the data file that writing `path` makes. Another capture's header is left alone."""
    if path.suffix.lower() == ".hdr":
        existing = data_files_of(path) if path.is_file() else []
        named_after_data = path.with_suffix("").suffix[1:].lower() in (*INTERLEAVES, "raw", "img", "dat")
        return path, existing[0] if existing else path.with_suffix("" if named_after_data else ".raw")
    header = header_of(path)
    if header is None:
        return path.with_suffix(".hdr"), path
    belongs_to_another = any(file.name != path.name for file in data_files_of(header))
    return path.with_name(path.name + ".hdr") if belongs_to_another else header, path


@contextmanager
def envi_writer(
    path: Path, samples: int, bands: int, dtype: DTypeLike, fields: Mapping[str, object], inputs: Inputs
) -> Iterator[Callable[[NDArray[Any]], None]]:
    """Appends strips of lines × bands × samples. `.bip` is written as BIP, and everything else as BIL."""
    header_path, data_path = output_pair(path)
    stored, inputs = np.dtype(dtype).newbyteorder("<"), list(inputs)
    interleave = "bip" if data_path.suffix.lower() == ".bip" else "bil"
    if data_path.suffix.lower() == ".bsq" and bands > 1:
        raise InputError(f"cannot write {path}: captures are written line by line, so name it .bil, .bip or .hdr")
    with replacing(header_path, inputs) as new_header, replacing(data_path, inputs) as new_data:
        with new_data.open("wb") as file:

            def append(strip: NDArray[Any]) -> None:
                file.write(np.ascontiguousarray(strip if interleave == "bil" else strip.swapaxes(1, 2), stored).data)

            yield append
            lines = file.tell() // (samples * bands * stored.itemsize)
        layout = {
            "samples": samples,
            "lines": lines,
            "bands": bands,
            "header offset": 0,
            "file type": fields.get("file type", "ENVI Standard"),
            "data type": next(code for code, name in DATA_TYPES.items() if name == stored.str[1:]),
            "interleave": interleave,
            "byte order": 0,
        }
        stale = {*LAYOUT_KEYS, "file compression"} - {"wavelength"}
        extra = {key: value for key, value in fields.items() if key not in stale}
        new_header.write_text(format_header(layout | extra), encoding="utf-8")

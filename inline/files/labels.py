"""Label images: a class number for each pixel, where 0 is unlabelled or belt."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from drivers.envi_header import join_list, split_list
from inline.errors import InputError
from inline.files import envi_names
from inline.files.arrays import open_npy, strips_of
from inline.files.colours import PALETTE, paint
from inline.files.envi import envi_writer, open_envi, output_pair
from inline.files.images import PICTURE_SUFFIXES, TIFF_SUFFIXES, blank_tiff, open_picture, read_tiff
from inline.files.label_numbers import PictureLines, mask_in_jpeg, numbers_in, palette_colours
from inline.files.png import png_writer
from inline.files.writing import Inputs, check_output, replacing

NAMES_KEY = "class names"


@dataclass(frozen=True, eq=False)
class Labels:
    numbers: NDArray[Any]  # lines × samples
    names: dict[int, str] = field(default_factory=dict)  # a painted colour is named like #ff0000
    path: Path | None = None
    colours: dict[int, str] = field(default_factory=dict)  # of a palette image's numbers

    def sizes(self) -> NDArray[np.intp]:
        """The pixels that have each number."""
        sizes = np.zeros(int(self.numbers.max(initial=0)) + 1, np.intp)
        for _, strip in strips_of(self.numbers):
            if strip.any():
                sizes += np.bincount(strip[strip > 0], minlength=len(sizes))
        sizes[0] = self.numbers.size - sizes.sum()
        return sizes


def read_labels(path: Path | str) -> Labels:
    path = Path(path)
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if suffix == ".npy":
        return Labels(*numbers_in(open_npy(path), path), path)
    if suffix in PICTURE_SUFFIXES:
        return _read_picture(path)
    if suffix in TIFF_SUFFIXES:
        return Labels(*numbers_in(read_tiff(path), path), path)
    header, cube = open_envi(path)
    if cube.shape[2] != 1:
        raise InputError(f"{path} has {cube.shape[2]} bands, and labels have one")
    names = split_list(header.fields.get(NAMES_KEY, ""))
    named = {number: name for number, name in enumerate(names) if number and name not in ("", str(number))}
    return Labels(numbers_in(cube, path)[0], named, path)


def _read_picture(path: Path) -> Labels:
    picture = open_picture(path)
    if picture.format == "JPEG":
        return Labels(mask_in_jpeg(np.asarray(picture.convert("RGB")), path), path=path)
    try:
        names = msgspec.json.decode(picture.info.get(NAMES_KEY, "{}"), type=dict[int, str])
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: its class names are damaged: {error}") from error
    if picture.mode == "P" and "#000000" not in (colours := palette_colours(picture)).values():
        return Labels(numbers_in(PictureLines(picture), path)[0], names, path, colours)
    is_grey = picture.mode.startswith("I") or (picture.mode == "L" and "transparency" not in picture.info)
    numbers, painted = numbers_in(PictureLines(picture, painted=not is_grey), path)
    return Labels(numbers, names | painted, path)


def check_labels_output(path: Path, inputs: Inputs = ()) -> None:
    """Call it before long work, to refuse early what `write_labels` would refuse at the end."""
    suffix, inputs = path.suffix.lower(), list(inputs)
    if suffix not in (".png", ".npy", *TIFF_SUFFIXES, *envi_names.SUFFIXES):
        raise InputError(f"cannot write labels as {suffix}; end the name {path.name} with .png, .hdr, .npy or .tif")
    check_output(path, inputs)
    for file in output_pair(path) if suffix in envi_names.SUFFIXES else ():
        check_output(file, inputs)


def write_labels(path: Path, labels: Labels, inputs: Inputs = ()) -> None:
    numbers, _ = numbers_in(labels.numbers, path)
    with labels_writer(path, numbers.shape, int(numbers.max()), labels.names, inputs) as append:
        for _, strip in strips_of(numbers):
            append(strip)


@contextmanager
def labels_writer(
    path: Path, shape: tuple[int, ...], highest: int, names: Mapping[int, str], inputs: Inputs = ()
) -> Iterator[Callable[[NDArray[Any]], object]]:
    """Yields a function that appends strips, of numbers up to `highest`. PNG and ENVI keep the names."""
    inputs, suffix, dtype = list(inputs), path.suffix.lower(), np.dtype("<u1" if highest < 256 else "<u2")
    check_labels_output(path, inputs)
    if suffix in envi_names.SUFFIXES:
        with envi_writer(path, shape[1], 1, dtype, _classification(max([highest, *names]), names), inputs) as append:
            yield lambda strip: append(strip[:, None])
        return
    with replacing(path, inputs) as temporary, ExitStack() as stack:
        start = blank_tiff(temporary, shape, dtype) if suffix in TIFF_SUFFIXES else 0
        file = stack.enter_context(temporary.open("rb+" if start else "wb"))
        if suffix == ".png":
            notes = {NAMES_KEY: json.dumps({int(number): name for number, name in names.items()})}
            yield stack.enter_context(png_writer(file, shape, PALETTE.tobytes() if highest < 256 else None, notes))
            return
        if start:
            file.seek(start)
        else:
            np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        yield lambda strip: file.write(np.ascontiguousarray(strip, dtype).data)


def _classification(highest: int, names: Mapping[int, str]) -> dict[str, object]:
    every = range(highest + 1)
    return {
        "file type": "ENVI Classification",
        "classes": len(every),
        NAMES_KEY: join_list(names.get(number, number or "Unclassified") for number in every),
        "class lookup": join_list(paint(every).ravel().tolist()),
    }

"""Label images: a class number for each pixel, where 0 is unlabelled or belt."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from drivers.envi_header import join_list, split_list
from inline.errors import InputError
from inline.files import envi_names
from inline.files.arrays import open_npy, size_text
from inline.files.colours import PALETTE, paint
from inline.files.envi import envi_writer, open_envi, output_pair
from inline.files.images import PICTURE_SUFFIXES, TIFF_SUFFIXES, open_picture, read_tiff, write_image
from inline.files.writing import Inputs, check_output, replacing

HIGHEST_NUMBER = 65535
MOST_PAINTED_COLOURS = 64
NAMES_KEY = "class names"
MOST_BLURRED_SHARE = 0.02  # of a JPEG mask's pixels, those that are neither dark nor light


@dataclass(frozen=True, eq=False)
class Labels:
    numbers: NDArray[Any]  # lines × samples
    names: dict[int, str] = field(default_factory=dict)  # a painted colour is named like #ff0000
    path: Path | None = None
    colours: dict[int, str] = field(default_factory=dict)  # of a palette image's numbers


def read_labels(path: Path | str) -> Labels:
    path = Path(path)
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if suffix == ".npy":
        return _labels_of(open_npy(path)[:], path)
    if suffix in PICTURE_SUFFIXES:
        return _read_picture(path)
    if suffix in TIFF_SUFFIXES:
        return _labels_of(read_tiff(path)[:], path)
    header, cube = open_envi(path)
    if cube.shape[2] != 1:
        raise InputError(f"{path} has {cube.shape[2]} bands, and labels have one")
    names = split_list(header.fields.get(NAMES_KEY, ""))
    named = {number: name for number, name in enumerate(names) if number and name not in ("", str(number))}
    return Labels(_labels_of(cube[:], path).numbers, named, path)


def _labels_of(values: NDArray[Any], path: Path) -> Labels:
    if values.ndim == 3 and values.shape[2] == 3 and values.dtype == np.uint8:
        return _from_colours(values, path)
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    if values.ndim != 2:
        raise InputError(f"{path} is {size_text(values.shape)}, and labels are lines × samples")
    wrong = ~((values >= 0) & (values <= np.int32(HIGHEST_NUMBER)))
    if values.dtype.kind == "f":
        wrong |= values != np.rint(values)
    if wrong.any():
        raise InputError(f"{path} holds {values[wrong][0]}, and labels are whole numbers from 0 to {HIGHEST_NUMBER}")
    return Labels(_compact(values), path=path)


def _compact(numbers: NDArray[Any]) -> NDArray[Any]:
    return np.array(numbers, np.uint8 if numbers.max(initial=0) < 256 else np.uint16, order="C")


def _read_picture(path: Path) -> Labels:
    picture = open_picture(path)
    if picture.format == "JPEG":
        return _from_jpeg(np.asarray(picture.convert("RGB")), path)
    try:
        names = msgspec.json.decode(picture.info.get(NAMES_KEY, "{}"), type=dict[int, str])
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: its class names are damaged: {error}") from error
    if picture.mode.startswith("I"):
        return Labels(_labels_of(np.asarray(picture), path).numbers, names, path)
    rgba = np.asarray(picture.convert("RGBA"))
    painted = rgba[..., :3] * (rgba[..., 3:] > 0)
    if picture.mode == "P":
        indices = np.array(picture)
        used, first_places = np.unique(indices, return_index=True)
        colours = dict(zip(used.tolist(), map(_hex, painted.reshape(-1, 3)[first_places]), strict=True))
        if all(colour != "#000000" for number, colour in colours.items() if number):
            return Labels(indices, names, path, {number: colour for number, colour in colours.items() if number})
    labels = _from_colours(painted, path)
    return Labels(labels.numbers, names | labels.names, path)


def _hex(colour: NDArray[np.uint8]) -> str:
    return "#" + colour.tobytes().hex()


def _from_colours(rgb: NDArray[Any], path: Path) -> Labels:
    """Black is unlabelled. Greys alone are numbers, and so are the colours of our own palette."""
    if (rgb == rgb[..., :1]).all():
        return Labels(rgb[..., 0].copy(), path=path)
    weights = np.array([1 << 16, 1 << 8, 1], np.int32)
    used, places = np.unique(rgb @ weights, return_inverse=True)
    ours = {code: number for number, code in enumerate((PALETTE @ weights).tolist())}
    codes, names = used.tolist(), {}
    if not ours.keys() >= set(codes):
        if len(codes) > MOST_PAINTED_COLOURS:
            raise InputError(
                f"{path} has {len(codes):,} colours, and labels may have {MOST_PAINTED_COLOURS}. "
                "Paint with a hard pencil, without anti-aliasing, on a black or transparent layer"
            )
        ours = {code: number for number, code in enumerate(sorted({0, *codes}))}
        names = {number: f"#{code:06x}" for code, number in ours.items() if number}
    return Labels(np.array([ours[code] for code in codes], np.uint8)[places].reshape(rgb.shape[:2]), names, path)


def _from_jpeg(rgb: NDArray[Any], path: Path) -> Labels:
    """JPEG blurs values, so only a black and white mask survives it."""
    light = rgb.mean(axis=2) > 127
    if (np.abs(rgb - 255 * light[..., None]).max(axis=2) > 64).mean() > MOST_BLURRED_SHARE:
        raise InputError(f"{path} is a JPEG that is not a black and white mask; JPEG blurs labels, so save them as PNG")
    return Labels(light * np.uint8(255), path=path)


def check_labels_output(path: Path, inputs: Inputs = ()) -> None:
    """Call it before long work, to refuse early what `write_labels` would refuse at the end."""
    suffix, inputs = path.suffix.lower(), list(inputs)
    if suffix not in (".png", ".npy", *TIFF_SUFFIXES, *envi_names.SUFFIXES):
        raise InputError(f"cannot write labels as {suffix}; end the name {path.name} with .png, .hdr, .npy or .tif")
    check_output(path, inputs)
    for file in output_pair(path) if suffix in envi_names.SUFFIXES else ():
        check_output(file, inputs)


def write_labels(path: Path, labels: Labels, inputs: Inputs = ()) -> None:
    """PNG and ENVI keep the names."""
    inputs = list(inputs)
    check_labels_output(path, inputs)
    numbers, suffix = _labels_of(labels.numbers, path).numbers, path.suffix.lower()
    if suffix in envi_names.SUFFIXES:
        every = range(max([int(numbers.max()), *labels.names]) + 1)
        fields = {
            "file type": "ENVI Classification",
            "classes": len(every),
            NAMES_KEY: join_list(labels.names.get(number, number or "Unclassified") for number in every),
            "class lookup": join_list(paint(every).ravel().tolist()),
        }
        with envi_writer(path, numbers.shape[1], 1, numbers.dtype, fields, inputs) as append:
            append(numbers[:, None])
        return
    with replacing(path, inputs) as temporary:
        if suffix == ".png":
            _write_png(temporary, numbers, labels.names)
        elif suffix == ".npy":
            with temporary.open("wb") as file:
                np.save(file, numbers)
        else:
            write_image(temporary, numbers[..., None])


def _write_png(path: Path, numbers: NDArray[Any], names: dict[int, str]) -> None:
    from PIL import Image, PngImagePlugin

    picture, notes = Image.fromarray(numbers), PngImagePlugin.PngInfo()
    if numbers.dtype == np.uint8:
        picture.putpalette(PALETTE.tobytes())
    notes.add_text(NAMES_KEY, json.dumps({int(number): name for number, name in names.items()}))
    picture.save(path, "PNG", pnginfo=notes)

"""PNG, JPEG, BMP and TIFF. The libraries are imported on use, since the daemon seldom needs them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError
from inline.files.arrays import Cube, StoredArray, check_unpacked_size, size_text, strips_of

if TYPE_CHECKING:
    from PIL.Image import Image

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp")
TIFF_SUFFIXES = (".tif", ".tiff")
PNG_BIT_DEPTH_AT = 24
MOST_PICTURE_PIXELS = 1 << 26  # of one that is written, since it is held whole


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        warnings.filterwarnings("ignore", module="PIL|tifffile")  # for good: `catch_warnings` is not safe in threads
        yield
    except InputError:
        raise
    except Exception as error:  # decoders raise every kind of error for a damaged file
        size = path.stat().st_size
        raise InputError(f"{path} ({size:,} bytes) is truncated, damaged or not an image: {error}") from error


def open_picture(path: Path) -> "Image":
    """Turned upright as viewers show it, so that labels painted on it fit."""
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None  # a long recording's labels pass Pillow's limit; ours is in bytes
    with _decoding(path), Image.open(path) as picture:
        check_unpacked_size(path, picture.width * picture.height * (1 if picture.mode in ("1", "L", "P") else 4))
        picture.load()
        ImageOps.exif_transpose(picture, in_place=True)
        return picture


def read_picture(path: Path) -> NDArray[Any]:
    """Lines × samples × grey or RGB."""
    picture = open_picture(path)
    is_grey = picture.mode in ("1", "L", "LA")
    if picture.mode.startswith(("I", "F")):
        return np.atleast_3d(np.asarray(picture))
    if picture.format == "PNG" and (content := path.read_bytes())[PNG_BIT_DEPTH_AT] == 16:
        from imagecodecs import png_decode  # Pillow would keep only 8 bits of colour

        deep: NDArray[Any] = png_decode(content)
        return deep[..., : 1 if deep.shape[2] < 3 else 3]
    with _decoding(path):
        return np.atleast_3d(np.asarray(picture.convert("L" if is_grey else "RGB")))


def read_tiff(path: Path) -> Cube:
    """Lines × samples × bands, where the bands are the pages or the samples of a pixel."""
    import tifffile

    with _decoding(path), tifffile.TiffFile(path) as tiff:
        parts = [series for series in tiff.series if not series.keyframe.is_reduced]
        first, page = parts[0], parts[0].keyframe
        _check_tiff_is_whole(path, tiff)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE:
            return read_picture(path)
        if any(part.shape != first.shape for part in parts):
            sizes = " and ".join(dict.fromkeys(size_text(part.shape) for part in parts))
            raise InputError(f"{path} has pages of different sizes, {sizes}, so they cannot be the bands of a capture")
        plane = [first.axes.index("Y"), first.axes.index("X")]
        axes = (*plane, *(axis for axis in range(first.ndim) if axis not in plane))
        has_alpha = any(kind != tifffile.EXTRASAMPLE.UNSPECIFIED for kind in page.extrasamples)
        lies_by_line = len(parts) == 1 and first.ndim <= 3 and axes[0] < axes[1]
        if lies_by_line and first.dataoffset is not None and not has_alpha:
            return StoredArray(path, first.dataoffset, first.dtype.newbyteorder(tiff.byteorder), first.shape, axes)
        check_unpacked_size(path, first.nbytes * len(parts))
        cube = np.dstack([part.asarray().transpose(axes).reshape(*_page_size(first), -1) for part in parts])
        return cube[..., :-1] if has_alpha and cube.shape[2] in (2, 4) else cube


def _page_size(series: Any) -> tuple[int, int]:
    return series.keyframe.imagelength, series.keyframe.imagewidth


def _check_tiff_is_whole(path: Path, tiff: Any) -> None:
    """A TIFF cut short still opens, with fewer pages."""
    size = path.stat().st_size
    needed = max(max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) for page in tiff.pages)
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    next_page = int.from_bytes(link, "little" if tiff.byteorder == "<" else "big")
    needed = max(needed, next_page + 1, tiff.pages.next_page_offset + tiff.tiff.offsetsize)
    if needed > size or next_page:
        raise InputError(
            f"{path} is truncated: it has {size:,} bytes, and its pages need {max(needed, size + 1):,} or more"
        )


def blank_tiff(path: Path, shape: tuple[int, ...], dtype: np.dtype[Any], rgb: bool = False) -> int:
    """Gives the place in the file where its values are to be written, in order and little-endian."""
    import tifffile

    photometric = "rgb" if rgb else "minisblack"
    place = tifffile.imwrite(path, shape=shape, dtype=dtype, byteorder="<", photometric=photometric, returnoffset=True)
    assert place
    return place[0]


def write_tiff(path: Path, cube: Cube) -> None:
    """Lines × samples × bands. A TIFF of other than three bands has a page for each."""
    (lines, samples, bands), dtype = cube.shape, cube.dtype.newbyteorder("<")
    start = blank_tiff(path, cube.shape if bands == 3 else (bands, lines, samples), dtype, rgb=bands == 3)
    with path.open("rb+") as file:
        for first, strip in strips_of(cube):
            for page, part in enumerate([strip] if bands == 3 else np.moveaxis(strip, 2, 0)):
                file.seek(start + (page * lines + first) * part[0].nbytes)
                file.write(np.ascontiguousarray(part, dtype).data)


def write_picture(path: Path, cube: Cube) -> None:
    """Lines × samples × grey or RGB. Reflectance 1 is the highest level."""
    import cv2

    is_png = path.suffix.lower() == ".png"
    levels = np.empty(cube.shape, np.uint16 if is_png and cube.dtype.itemsize > 1 else np.uint8)
    for first, strip in strips_of(cube):
        if strip.dtype.kind == "f":
            strip = np.rint(np.nan_to_num(strip).clip(0, 1) * np.iinfo(levels.dtype).max)
        elif strip.dtype == np.uint16 and not is_png:
            strip = strip >> 8
        levels[first : first + len(strip)] = strip[..., ::-1]
    encoded, content = cv2.imencode(path.suffix, levels)
    if not encoded:
        raise InputError(f"cannot write {size_text(cube.shape)} values as {path.suffix}; end the name with .hdr")
    path.write_bytes(content.data)

"""PNG, JPEG, BMP and TIFF. The libraries are imported on use, since the daemon seldom needs them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError
from inline.files.arrays import Cube, StoredArray, check_unpacked_size, size_text

if TYPE_CHECKING:
    from PIL.Image import Image

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp")
TIFF_SUFFIXES = (".tif", ".tiff")
PNG_BIT_DEPTH_AT = 24


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:  # decoders raise every kind of error for a damaged file
        size = path.stat().st_size
        raise InputError(f"{path} ({size:,} bytes) is truncated, damaged or not an image: {error}") from error


def open_picture(path: Path) -> "Image":
    """Turned upright as viewers show it, so that labels painted on it fit."""
    from PIL import Image, ImageOps

    with _decoding(path), Image.open(path) as picture:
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
        if len(parts) == 1 and first.ndim <= 3 and first.dataoffset is not None and not has_alpha:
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


def write_image(path: Path, cube: NDArray[Any]) -> None:
    """Lines × samples × bands. A TIFF of other than three bands has a page for each."""
    bands = cube.shape[2]
    if path.suffix.lower() in TIFF_SUFFIXES:
        import tifffile

        pages = cube if bands == 3 else np.moveaxis(cube, 2, 0)
        tifffile.imwrite(path, pages, photometric="rgb" if bands == 3 else "minisblack")
        return
    import cv2

    is_png = path.suffix.lower() == ".png"
    if cube.dtype.kind == "f":
        depth = np.uint16 if is_png else np.uint8
        cube = np.rint(np.nan_to_num(cube).clip(0, 1) * np.iinfo(depth).max).astype(depth)
    elif cube.dtype == np.uint16 and not is_png:
        cube = (cube >> 8).astype(np.uint8)
    path.write_bytes(cv2.imencode(path.suffix, np.ascontiguousarray(cube[..., ::-1]))[1].tobytes())

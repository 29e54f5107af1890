"""From the values or colours of a label image to class numbers, a strip at a time."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from inline.errors import InputError
from inline.files.arrays import Cube, size_text, strips_of
from inline.files.colours import PALETTE

if TYPE_CHECKING:
    from PIL.Image import Image

HIGHEST_NUMBER = 65535
MOST_PAINTED_COLOURS = 64
MOST_BLURRED_SHARE = 0.02  # of a JPEG mask's pixels, those that are neither dark nor light
GREY = 0x010101

Named = tuple[NDArray[Any], dict[int, str]]


@dataclass(frozen=True)
class PictureLines:
    """A picture as a cube: its values or, if `painted`, its colours, which are black where it is transparent."""

    picture: "Image"
    painted: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.picture.height, self.picture.width, 3)[: 2 + self.painted]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self[:1].dtype

    def __getitem__(self, lines: slice) -> NDArray[Any]:
        first, stop, _ = lines.indices(self.picture.height)
        strip = self.picture.crop((0, first, self.picture.width, stop))
        if not self.painted:
            return np.asarray(strip)
        rgba = np.asarray(strip.convert("RGBA"))
        return np.where(rgba[..., 3:] > 0, rgba[..., :3], 0)


def numbers_in(values: Cube, path: Path) -> Named:
    """A painted colour is named like #ff0000."""
    if values.shape[2:] == (3,) and values.dtype == np.uint8:
        return _from_colours(values, path)
    if len(values.shape) < 2 or values.shape[2:] not in ((), (1,)):
        raise InputError(f"{path} is {size_text(values.shape)}, and labels are lines × samples")
    return _gathered(values.shape, ((first, _checked(strip, path)) for first, strip in strips_of(values))), {}


def _checked(strip: NDArray[Any], path: Path) -> NDArray[Any]:
    if not np.can_cast(strip.dtype, np.uint16):
        wrong = ~((strip >= 0) & (strip <= np.int32(HIGHEST_NUMBER)))
        if strip.dtype.kind == "f":
            wrong |= strip != np.rint(strip)
        if wrong.any():
            raise InputError(f"{path} holds {strip[wrong][0]}, and labels are whole numbers from 0 to {HIGHEST_NUMBER}")
    return strip.reshape(strip.shape[:2])


def _gathered(shape: tuple[int, ...], strips: Iterable[tuple[int, NDArray[Any]]]) -> NDArray[Any]:
    """Strips with no label are never written to, so the system gives them no memory."""
    numbers: NDArray[Any] = np.zeros(shape[:2], np.uint8)
    for first, strip in strips:
        if (highest := strip.max(initial=0)) > np.iinfo(numbers.dtype).max:
            numbers = numbers.astype(np.uint16)
        if highest:
            numbers[first : first + len(strip)] = strip
    return numbers


def _codes(rgb: NDArray[Any]) -> NDArray[np.int32]:
    red, green, blue = np.moveaxis(rgb, -1, 0).astype(np.int32)
    return np.asarray(red << 16 | green << 8 | blue)


def _from_colours(rgb: Cube, path: Path) -> Named:
    """Black is unlabelled. Greys alone are numbers, and so are the colours of our own palette."""
    is_used = np.zeros(1 << 24, bool)
    for _, strip in strips_of(rgb):
        is_used[_codes(strip)] = True
    used, names = np.flatnonzero(is_used).tolist(), {}
    numbers = {code: number for number, code in enumerate(_codes(PALETTE).tolist())}
    if not any(code % GREY for code in used):
        numbers = {code: code // GREY for code in used}
    elif not numbers.keys() >= set(used):
        if len(used) > MOST_PAINTED_COLOURS:
            raise InputError(
                f"{path} has {len(used):,} colours, and labels may have {MOST_PAINTED_COLOURS}. "
                "Paint with a hard pencil, without anti-aliasing, on a black or transparent layer"
            )
        numbers = {code: number for number, code in enumerate(sorted({0, *used}))}
        names = {number: f"#{code:06x}" for code, number in numbers.items() if number}
    table = np.zeros(len(is_used), np.uint8)
    table[used] = [numbers[code] for code in used]
    return _gathered(rgb.shape, ((first, table[_codes(strip)]) for first, strip in strips_of(rgb))), names


def palette_colours(picture: "Image") -> dict[int, str]:
    """Of the numbers but 0 that a palette image uses."""
    swatches = picture.crop((0, 0, 256, 1))
    swatches.frombytes(bytes(range(256)))
    codes = _codes(PictureLines(swatches, painted=True)[:])[0]
    return {number: f"#{codes[number]:06x}" for number, count in enumerate(picture.histogram()) if number and count}


def mask_in_jpeg(rgb: NDArray[Any], path: Path) -> NDArray[Any]:
    """JPEG blurs values, so only a black and white mask survives it."""
    light = rgb.sum(axis=2, dtype=np.int16) > 3 * 127
    if (np.where(light, ~rgb.min(axis=2), rgb.max(axis=2)) > 64).mean() > MOST_BLURRED_SHARE:
        raise InputError(f"{path} is a JPEG that is not a black and white mask; JPEG blurs labels, so save them as PNG")
    return np.asarray(light * np.uint8(255))

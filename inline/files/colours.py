"""One palette for every picture of classes."""

import colorsys

import numpy as np
from numpy.typing import ArrayLike, NDArray

DISTINCT = (
    "000000 f2c230 a5682a 5fd04a 1d7f5a e03131 3d8bfd f783d0 8b5cf6 22d3ee ff8a1f "
    "c5f08a 8a1c4f 1e3a9f ffd9b8 7d8a1c b8c4ff 0e7490 9ca3af d926a9 f5f5f0"
)
GOLDEN_TURN = 0.381966


def _colour(number: int) -> bytes:
    if number < len(listed := DISTINCT.split()):
        return bytes.fromhex(listed[number])
    shades = colorsys.hsv_to_rgb(number * GOLDEN_TURN % 1, (0.9, 0.55)[number % 2], (0.95, 0.75, 0.55)[number % 3])
    return bytes(round(255 * shade) for shade in shades)


# RGB by label number; 0 is black. A model's class i is drawn in the colour of its label number.
PALETTE = np.frombuffer(b"".join(map(_colour, range(256))), np.uint8).reshape(256, 3)


def paint(numbers: ArrayLike) -> NDArray[np.uint8]:
    """The RGB of each label number. Past 255 the colours repeat, without black."""
    numbers = np.asarray(numbers, np.int64)
    return PALETTE[np.where(numbers > 0, (numbers - 1) % 255 + 1, 0)]


def hex_colour(number: int) -> str:
    return "#" + paint(number).tobytes().hex()

"""Randomness that is a function of place, so that it never depends on what was rendered before."""

import math
import zlib

import numpy as np

from inline.vectors import kernel

_SIDE = 128


def _smooth_field() -> np.typing.NDArray[np.float32]:
    """A field that repeats, with a standard deviation of 1 and blobs about four cells across."""
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(_SIDE), np.fft.rfftfreq(_SIDE), indexing="ij"))
    white = np.random.default_rng(1).standard_normal((_SIDE, _SIDE))
    field = np.fft.irfft2(np.fft.rfft2(white) * np.exp(-0.5 * (frequency / 0.13) ** 2))
    return np.pad((field - field.mean()) / field.std(), (0, 1), mode="wrap").astype(np.float32)


_FIELD = _smooth_field()


def key_of(*names: object) -> int:
    return zlib.crc32(repr(names).encode())


@kernel
def scrambled(key: int, number: int) -> int:
    """31 random bits for each number, by the finishing steps of SplitMix64."""
    bits = np.uint64(key) * np.uint64(0xD1342543DE82EF95) + np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(bits >> np.uint64(33)))


@kernel
def uniform(key: int, number: int) -> float:
    return scrambled(key, number) / 2.0**31


@kernel
def texture(x: float, y: float) -> float:
    """The smooth field, between its cells."""
    row, column = math.floor(x), math.floor(y)
    down, right = x - row, y - column
    row, column = row & (_SIDE - 1), column & (_SIDE - 1)
    near = _FIELD[row, column] + right * (_FIELD[row, column + 1] - _FIELD[row, column])
    far = _FIELD[row + 1, column] + right * (_FIELD[row + 1, column + 1] - _FIELD[row + 1, column])
    return float(near + down * (far - near))


@kernel
def ramp(inside_mm: float, blur_mm: float) -> float:
    """The share of a blurred pixel that lies inside an edge, from how far inside its centre is."""
    share = min(max(0.5 + inside_mm / blur_mm, 0.0), 1.0)
    return share * share * (3 - 2 * share)

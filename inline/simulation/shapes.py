"""Flat pieces and the patches on them, as a list of layers: each piece is followed by its patches, lowest first."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from inline.simulation.materials import Mix
from inline.simulation.noise import texture
from inline.simulation.truth import TrueDefect
from inline.vectors import kernel

Layers = NDArray[Any]


class Layer(NamedTuple):
    """A bent, tapered box with round corners and a ragged edge. Lengths are in mm.

    A piece lies in the belt's frame, and a patch in its piece's: x along the piece's length, y across it.
    """

    half_length: float
    half_width: float
    corner: float  # radius, as a share of the half width
    label: float  # its class number
    x: float = 0.0
    y: float = 0.0
    cos: float = 1.0
    sin: float = 0.0
    bend: float = 0.0  # sideways, for each mm² from the centre
    taper: float = 0.0  # share of the width gained at one end and lost at the other
    slant: float = 0.0  # of the cut ends
    ragged: float = 0.0  # standard deviation of the edge
    soft: float = 0.0  # width over which a patch fades in
    pattern: float = 0.0  # where its textures start
    grain: float = 0.0  # standard deviation of its brightness
    brightness: float = 1.0
    tilt: float = 0.0  # brightness gained at one side and lost at the other
    rounding: float = 0.0  # brightness lost at the edge
    gloss: float = 0.0
    patches: float = 0.0


LAYER = np.dtype([(field, np.float64) for field in Layer._fields])


@dataclass
class Drawing:
    """A piece that has no place on the belt yet."""

    kind: str
    grade: str
    layers: list[Layer]
    shades: list[tuple[Mix, Mix]]  # for each layer
    defects: tuple[TrueDefect, ...] = ()


@kernel
def to_own_frame(layer: Any, x: float, y: float) -> tuple[float, float]:
    """A point as seen from the layer's spine."""
    u = (x - layer.x) * layer.cos + (y - layer.y) * layer.sin
    v = (y - layer.y) * layer.cos - (x - layer.x) * layer.sin
    return u, v - layer.bend * u * u


@kernel
def from_own_frame(layer: Any, u: float, v: float) -> tuple[float, float]:
    v += layer.bend * u * u
    return layer.x + u * layer.cos - v * layer.sin, layer.y + u * layer.sin + v * layer.cos


@kernel
def half_width_at(layer: Any, u: float) -> float:
    return float(layer.half_width * (1 + layer.taper * min(max(u / layer.half_length, -1.0), 1.0)))


@kernel
def outside(layer: Any, u: float, v: float) -> float:
    """How far a point of the layer's own frame is outside its edge; negative inside."""
    half_width = half_width_at(layer, u)
    corner = layer.corner * min(half_width, layer.half_length)
    past_end = abs(u + layer.slant * min(max(v, -half_width), half_width)) - layer.half_length + corner
    past_side = abs(v) - half_width + corner
    distance = math.sqrt(max(past_end, 0.0) ** 2 + max(past_side, 0.0) ** 2) + min(max(past_end, past_side), 0.0)
    return float(distance - corner + layer.ragged * texture(layer.pattern + 0.9 * u, 0.9 * v - layer.pattern))


@kernel
def reach(layer: Any) -> tuple[float, float]:
    """How far from its centre a layer can extend in x and in y."""
    length = layer.half_length + abs(layer.slant) * layer.half_width * 2 + 3 * layer.ragged
    width = layer.half_width * (1 + abs(layer.taper)) + abs(layer.bend) * length**2 + 3 * layer.ragged
    return length * abs(layer.cos) + width * abs(layer.sin), length * abs(layer.sin) + width * abs(layer.cos)


@kernel
def _fit(pair: Layers, area_mm2: float) -> None:
    piece, patch = pair[0], pair[1]
    steps = 28
    for _ in range(12):
        reach_u, reach_v = reach(patch)
        cells = 0
        for row in range(steps):
            for column in range(steps):
                u = patch.x + reach_u * ((2 * row + 1) / steps - 1)
                v = patch.y + reach_v * ((2 * column + 1) / steps - 1)
                patch_u, patch_v = to_own_frame(patch, u, v)
                cells += outside(patch, patch_u, patch_v) < 0 and outside(piece, u, v) < 0
        ratio = area_mm2 / (max(cells, 1) * 4 * reach_u * reach_v / steps**2)
        if abs(ratio - 1) < 0.015:
            break
        patch.half_length *= min(ratio, 2.0) ** 0.6
        patch.half_width *= min(ratio, 2.0) ** 0.6


def fitted(patch: Layer, piece: Layer, area_mm2: float) -> Layer:
    """The patch, grown or shrunk until the part of it that is on the piece has this area."""
    pair = np.array([piece, patch], LAYER)
    _fit(pair, area_mm2)
    return Layer(*pair[1].item())

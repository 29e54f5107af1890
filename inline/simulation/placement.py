"""Where flat pieces come to lie."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.simulation.noise import uniform
from inline.simulation.shapes import Layers, from_own_frame, half_width_at, outside, reach, to_own_frame
from inline.vectors import kernel

APART, TOUCHING, RANDOM = range(3)
PLACEMENTS = {"apart": APART, "touching": TOUCHING, "random": RANDOM}
GAP_MM = 3.0  # the least between pieces that lie apart
_EDGE_MM = 2.0  # kept free at each side of the belt
_TRIES = 300
_SLIDING_SHARE = 0.6
_SLIDE_STEP_MM, _SLIDE_STEPS = 0.5, 50


@kernel
def _distance(other: Any, piece: Any, u: float, v: float) -> float:
    x, y = from_own_frame(piece, u, v)
    other_u, other_v = to_own_frame(other, x, y)
    return outside(other, other_u, other_v)


@kernel
def _comes_near(piece: Any, other: Any, gap_mm: float) -> bool:
    """Walks along the piece's spine, in long steps where the other is far, and tries its sides."""
    u = -piece.half_length
    while True:
        half_width = half_width_at(piece, u)
        clear = _distance(other, piece, u, 0.0) - 1.4 * half_width - gap_mm
        if clear < 1:
            for v in (-half_width, 0.0, half_width):
                if _distance(other, piece, u - piece.slant * v, v) < gap_mm:
                    return True
        if u >= piece.half_length:
            return False
        u = min(u + max(0.6 * clear, 2.0), piece.half_length)


@kernel
def _is_free(pieces: Layers, lies: NDArray[np.bool_], index: int, gap_mm: float) -> bool:
    piece = pieces[index]
    reach_x, reach_y = reach(piece)
    for other_index in range(index):
        other = pieces[other_index]
        other_x, other_y = reach(other)
        near = (
            abs(other.x - piece.x) < reach_x + other_x + gap_mm and abs(other.y - piece.y) < reach_y + other_y + gap_mm
        )
        if near and lies[other_index] and (_comes_near(piece, other, gap_mm) or _comes_near(other, piece, gap_mm)):
            return False
    return True


@kernel
def place(
    pieces: Layers, first: int, start_mm: float, end_mm: float, width_mm: float, placement: int, key: int
) -> NDArray[np.bool_]:
    """Centres pieces[first:] between start_mm and end_mm, among those before. Returns which pieces found a place.

    Touching pieces slide sideways until they meet a neighbour, and lie on top where there is no room left.
    """
    lies = np.arange(len(pieces)) < first
    gap_mm = GAP_MM if placement == APART else 0.0
    for index in range(first, len(pieces)):
        piece = pieces[index]
        draw = 4 * _TRIES * index
        room = 0.0
        for attempt in range(_TRIES):
            angle = 2 * math.pi * uniform(key, draw + 4 * attempt)
            piece.cos, piece.sin = math.cos(angle), math.sin(angle)
            room = width_mm / 2 - _EDGE_MM - reach(piece)[1]
            piece.x = start_mm + (end_mm - start_mm) * uniform(key, draw + 4 * attempt + 1)
            piece.y = width_mm / 2 + room * (2 * uniform(key, draw + 4 * attempt + 2) - 1)
            gives_up = placement == RANDOM or (placement == TOUCHING and attempt > 0.9 * _TRIES)
            if room > 0 and (gives_up or _is_free(pieces, lies, index, gap_mm)):
                lies[index] = True
                break
        if placement == TOUCHING and uniform(key, draw + 3) < _SLIDING_SHARE:
            for _ in range(_SLIDE_STEPS):
                x, y = from_own_frame(piece, 0.0, _SLIDE_STEP_MM)
                if not (start_mm <= x < end_mm and abs(y - width_mm / 2) < room and _is_free(pieces, lies, index, 0.0)):
                    break
                piece.x, piece.y = x, y
    return lies

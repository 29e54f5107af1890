"""An endless belt of flat pieces: a pure function of the settings and the place, so that separate processes agree."""

import math
from dataclasses import dataclass
from functools import lru_cache
from random import Random

import numpy as np

from inline.errors import InputError
from inline.simulation import fries, target
from inline.simulation.materials import PIGMENTS, Floats, amounts
from inline.simulation.noise import key_of
from inline.simulation.placement import PLACEMENTS, place
from inline.simulation.settings import BeltSettings
from inline.simulation.shapes import LAYER, Drawing, Layer, Layers
from inline.simulation.truth import TruePiece

STRETCH_MM = 200.0  # no piece, nor its shadow, reaches half as far along the belt from its centre
_STRETCHES_PER_SHEET = 3


@dataclass(frozen=True)
class Stretch:
    """The pieces whose centres lie on one stretch of belt."""

    pieces: list[TruePiece]
    layers: Layers
    pigments: Floats  # layers × 2 shades × pigments


class Scene:
    """`stream` sets apart belts that have the same seed: teaching has a stream of its own."""

    def __init__(self, settings: BeltSettings, stream: str = "sorting") -> None:
        if settings.whole_fruit:
            raise InputError(f"{settings.product} ride in cups, not on a flat belt")
        self.settings = settings
        self.stream = stream
        self.class_names = dict(enumerate(target.CLASSES if settings.product == "target" else fries.CLASSES, 1))
        self.stretch = lru_cache(maxsize=64)(self._stretch)
        self._laid = lru_cache(maxsize=8)(self._lay)

    def pieces(self, start_mm: float, end_mm: float) -> list[TruePiece]:
        """Those centred from start_mm up to end_mm, in the order in which they pass."""
        last_mm = min(end_mm, self.settings.length_mm or math.inf)
        indices = range(int(max(start_mm, 0) // STRETCH_MM), int(last_mm // STRETCH_MM) + 1)
        pieces = (piece for index in indices for piece in self.stretch(index).pieces)
        return sorted((piece for piece in pieces if start_mm <= piece.along_mm < end_mm), key=lambda p: p.along_mm)

    def _stretch(self, index: int) -> Stretch:
        end_mm = self.settings.length_mm or math.inf
        drawings = self._laid(index) if 0 <= index * STRETCH_MM < end_mm else []
        drawings = [drawing for drawing in drawings if _lies_within(drawing.layers[0], end_mm)]
        pigments = [amounts(mix) for drawing in drawings for pair in drawing.shades for mix in pair]
        return Stretch(
            [_truth_of(drawing) for drawing in drawings],
            np.array([layer for drawing in drawings for layer in drawing.layers], LAYER),
            np.array(pigments).reshape(-1, 2, len(PIGMENTS)),
        )

    def _lay(self, index: int) -> list[Drawing]:
        """Even stretches are laid on their own, and odd ones between their neighbours."""
        settings, start_mm = self.settings, index * STRETCH_MM
        random = Random(f"{self.stream} {settings.seed} {index}")
        if settings.product == "target":
            if index % _STRETCHES_PER_SHEET != 1:
                return []
            sheet = target.draw_sheet(random, start_mm + STRETCH_MM / 2, settings.width_mm)
            sheet.layers[0] = sheet.layers[0]._replace(patches=len(sheet.layers) - 1)
            return [sheet]

        # Pieces that fall at random hide each other, so it takes more of them to cover as much.
        cover = -math.log1p(-settings.coverage) if settings.placement == "random" else settings.coverage
        expected = cover * STRETCH_MM * settings.width_mm / fries.mean_area_mm2(settings)
        count = np.random.default_rng(random.getrandbits(64)).poisson(expected)
        drawings = [fries.draw_piece(settings, random, start_mm) for _ in range(count)]
        drawings.sort(key=lambda drawing: -drawing.layers[0].half_length)  # the short ones fill the gaps
        around = self._laid(index - 1) + self._laid(index + 1) if index % 2 else []
        bodies = np.array([drawing.layers[0] for drawing in around + drawings], LAYER)
        key = key_of(self.stream, settings.seed, index)
        placement = PLACEMENTS[settings.placement]
        lies = place(bodies, len(around), start_mm, start_mm + STRETCH_MM, float(settings.width_mm), placement, key)
        for drawing, body in zip(drawings, bodies[len(around) :].tolist(), strict=True):
            drawing.layers[0] = Layer(*body)._replace(patches=len(drawing.layers) - 1)
        return [drawing for drawing, found in zip(drawings, lies[len(around) :], strict=True) if found]


def _lies_within(body: Layer, end_mm: float) -> bool:
    reach_mm = body.half_length * abs(body.cos) + body.half_width + 12
    return reach_mm <= body.x <= end_mm - reach_mm


def _truth_of(drawing: Drawing) -> TruePiece:
    body = drawing.layers[0]
    area_mm2 = 4 * body.half_length * body.half_width - (4 - math.pi) * (body.corner * body.half_width) ** 2
    angle_deg = math.degrees(math.atan2(body.sin, body.cos))
    size_mm = (2 * body.half_length, 2 * body.half_width)
    return TruePiece(body.x, body.y, *size_mm, angle_deg, area_mm2, drawing.kind, drawing.grade, drawing.defects)

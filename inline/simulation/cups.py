"""Lanes of cups, in which whole fruit rolls from one view to the next."""

import math
from dataclasses import dataclass
from functools import lru_cache
from random import Random

import numpy as np

from inline.errors import InputError
from inline.simulation.bodies import BODY, RINGS, SITE, SPOKES, Records, build_mesh, measure_patch
from inline.simulation.fruit import CLASSES, Fruit, draw_fruit, grade_of
from inline.simulation.materials import Floats, amounts
from inline.simulation.settings import BeltSettings
from inline.simulation.shapes import LAYER, Layers
from inline.simulation.truth import TrueDefect, TruePiece

SLIP_DEG = 3.0  # standard deviation of each turn, and of the wobble that comes with it
_OFF_CENTRE_MM = 2.0
_IN_VIEW_MM2 = 20.0  # a defect is in view when half of it is, or this much
_CALIPERS = np.array([(math.cos(turn), math.sin(turn)) for turn in np.linspace(0, math.pi, 24, endpoint=False)])


@dataclass(frozen=True)
class Solid:
    """A fruit in its cup, ready to be drawn."""

    truth: TruePiece
    body: Records  # one
    mesh: Floats
    stem: Floats  # points along it, in the fruit's frame
    layers: Layers
    sites: Records
    pigments: Floats  # layers × 2 shades × pigments
    poses: Floats  # views × 3 × 3: from its own frame to along, across, up


class CupScene:
    """Endless, and a pure function of the settings and the cup. Cup 0 starts at along = 0."""

    def __init__(self, settings: BeltSettings, stream: str = "sorting", measured: bool = True) -> None:
        """Unless it is `measured`, which takes time, the truth lists no defects."""
        if not settings.whole_fruit:
            raise InputError(f"only whole fruit rides in cups, and the product is {settings.product}")
        self.settings = settings
        self.stream = stream
        self._measured = measured
        self.class_names = dict(enumerate(CLASSES[settings.product], 1))
        self.solids = lru_cache(maxsize=16)(self._solids)

    def cup_mm(self, cup: int) -> float:
        """Where along the belt a row of cups is centred."""
        return (cup + 0.5) * self.settings.cup_pitch_mm

    def lane_mm(self, lane: int) -> float:
        return (lane + 0.5) * self.settings.width_mm / self.settings.lanes

    def cups(self, start_mm: float, end_mm: float) -> range:
        """The rows of cups that have any part from start_mm to end_mm, and may hold fruit."""
        pitch_mm = self.settings.cup_pitch_mm
        end_mm = min(end_mm, self.settings.length_mm // pitch_mm * pitch_mm) if self.settings.length_mm else end_mm
        return range(int(max(start_mm, 0) // pitch_mm), math.ceil(end_mm / pitch_mm))

    def pieces(self, start_mm: float, end_mm: float) -> list[TruePiece]:
        """Those centred from start_mm up to end_mm, by cup and then by lane."""
        pieces = (solid.truth for cup in self.cups(start_mm, end_mm) for solid in self.solids(cup))
        return [piece for piece in pieces if start_mm <= piece.along_mm < end_mm]

    def _solids(self, cup: int) -> list[Solid]:
        settings = self.settings
        randoms = (Random(f"{self.stream} {settings.seed} {cup} {lane}") for lane in range(settings.lanes))
        return [
            self._seat(draw_fruit(settings, random), cup, lane, random)
            for lane, random in enumerate(randoms)
            if random.random() < settings.filled_share
        ]

    def _seat(self, fruit: Fruit, cup: int, lane: int, random: Random) -> Solid:
        body, layers, sites = np.array([fruit.body], BODY), np.array(fruit.layers, LAYER), np.array(fruit.sites, SITE)
        mesh = np.empty((RINGS, SPOKES, 3, 3))
        surface_mm2 = build_mesh(body, fruit.waves, mesh)
        points = mesh[:, :, 0].reshape(-1, 3)
        diameter_mm = float(np.ptp(_CALIPERS @ points[:, :2].T, axis=1).max())
        poses = _poses(fruit, self.settings.views, random)

        defects = []
        for index, layer in enumerate(fruit.layers if self._measured else ()):
            if (kind := self.class_names[int(layer.label)]) in self.settings.defects:
                areas = measure_patch(body, fruit.waves, layers, sites, index, poses[:, 2].copy())
                if areas[0] > 0:
                    defects.append(_defect(kind, *areas.tolist()))
        truth = TruePiece(
            along_mm=self.cup_mm(cup) + random.uniform(-_OFF_CENTRE_MM, _OFF_CENTRE_MM),
            across_mm=self.lane_mm(lane) + random.uniform(-_OFF_CENTRE_MM, _OFF_CENTRE_MM),
            length_mm=float(np.ptp(points[:, 2])),
            width_mm=diameter_mm,
            angle_deg=math.degrees(math.atan2(poses[0, 1, 2], poses[0, 0, 2])),
            area_mm2=surface_mm2,
            kind="apple" if fruit.product == "apples" else "potato",
            grade=grade_of(fruit.product, diameter_mm, surface_mm2, defects),
            defects=tuple(defects),
            diameter_mm=diameter_mm,
            lane=lane,
            grade_in_view=grade_of(fruit.product, diameter_mm, surface_mm2, (one for one in defects if one.in_view)),
        )
        pigments = np.array([[amounts(mix) for mix in pair] for pair in fruit.shades])
        return Solid(truth, body, mesh, _stem(fruit, mesh[0, 0, 0], random), layers, sites, pigments, poses)


def _defect(kind: str, area_mm2: float, seen_mm2: float, *each_view_mm2: float) -> TrueDefect:
    return TrueDefect(
        kind,
        size_mm=2 * math.sqrt(area_mm2 / math.pi),
        area_mm2=area_mm2,
        seen_shares=tuple(seen / area_mm2 for seen in each_view_mm2),
        in_view=seen_mm2 >= min(area_mm2 / 2, _IN_VIEW_MM2),
    )


def _stem(fruit: Fruit, foot: Floats, random: Random) -> Floats:
    height = np.arange(0, fruit.stem_mm, 0.4)
    lean = height**2 / 40
    return np.asarray(foot + np.stack([lean * random.uniform(-1, 1), lean * random.uniform(-1, 1), height], axis=1))


def _turn(axis: int, degrees: float) -> Floats:
    matrix, first, second = np.eye(3), (axis + 1) % 3, (axis + 2) % 3
    matrix[first, first] = matrix[second, second] = math.cos(math.radians(degrees))
    matrix[second, first] = math.sin(math.radians(degrees))
    matrix[first, second] = -matrix[second, first]
    return matrix


def _poses(fruit: Fruit, views: int, random: Random) -> Floats:
    """An apple lies any way up; a tuber lies along the rollers. Both turn once in all, their tops moving forwards."""
    from_rollers_deg = math.degrees(math.acos(random.uniform(-1, 1))) if fruit.stem_mm else random.gauss(0, 5)
    poses = [_turn(1, random.uniform(0, 360)) @ _turn(0, from_rollers_deg - 90) @ _turn(2, random.uniform(0, 360))]
    for _ in range(views - 1):
        poses.append(_turn(2, random.gauss(0, SLIP_DEG)) @ _turn(1, random.gauss(360 / views, SLIP_DEG)) @ poses[-1])
    return np.array(poses)

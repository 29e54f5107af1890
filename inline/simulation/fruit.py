"""Apples and potatoes: their shapes, skins and defects, and the rules that give each its true grade."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

import numpy as np

from inline.simulation.bodies import Body, Site
from inline.simulation.materials import MIXES, Floats, Mix, blended, greened, shades, shades_over, varied
from inline.simulation.settings import BeltSettings
from inline.simulation.shapes import Layer
from inline.simulation.truth import TrueDefect

CLASSES = {
    "apples": ("skin", "stem", "calyx", "bruise", "russet", "scab", "rot"),
    "potatoes": ("skin", "skin spot", "greening", "scab", "rot"),
}
REJECT = "reject"


class Grade(NamedTuple):
    name: str
    least_diameter_mm: float
    most_mm2: dict[str, float]  # in all, for each kind of defect
    most_share: dict[str, float]  # of the whole surface


# Regulation (EU) 2023/2429 and 7 CFR 51.3410 and 51.3416. The limits for Extra's russet and for greening are our own.
GRADES = {
    "apples": (
        Grade("Extra", 60, {"rot": 0, "scab": 0, "bruise": 0}, {"russet": 1 / 100}),
        Grade("Class I", 60, {"rot": 0, "scab": 25, "bruise": 100}, {"russet": 1 / 20}),
        Grade("Class II", 60, {"rot": 0, "scab": 100, "bruise": 150}, {"russet": 1 / 3}),
    ),
    "potatoes": (
        Grade("No. 1", 50.8, {"rot": 0}, {"scab": 0.25, "greening": 0.05}),
        Grade("No. 2", 38.1, {"rot": 0}, {"scab": 0.5, "greening": 0.1}),
    ),
}


class _Blemish(NamedTuple):
    least: float  # in all, log-uniform: in mm², or as a share of the surface where under 1
    most: float
    most_patches: int
    soft_mm: float
    ragged: float
    grain: float


_BLEMISHES = {
    ("apples", "bruise"): _Blemish(25, 400, 2, 2.0, 0.15, 0.0),
    ("apples", "russet"): _Blemish(0.005, 0.45, 3, 0.8, 0.6, 0.09),
    ("apples", "scab"): _Blemish(8, 250, 4, 0.4, 0.35, 0.15),
    ("apples", "rot"): _Blemish(20, 800, 1, 0.8, 0.2, 0.05),
    ("potatoes", "greening"): _Blemish(0.015, 0.3, 1, 4.0, 0.3, 0.0),
    ("potatoes", "scab"): _Blemish(0.04, 0.75, 5, 0.6, 0.7, 0.16),
    ("potatoes", "rot"): _Blemish(20, 800, 1, 1.0, 0.35, 0.08),
}
_SECOND_KIND_SHARE = 0.25
_SMALLEST_PATCH_MM2, _LARGEST_EXTRA_MM2 = 7.0, 350.0
_LAYER_RADIUS = 5.0  # every patch is drawn at this size and scaled, so that large ones have large rags


@dataclass
class Fruit:
    """A fruit that has no place in a cup yet. Its first layer is the skin."""

    product: str
    body: Body
    waves: Floats
    stem_mm: float = 0.0
    layers: list[Layer] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    shades: list[tuple[Mix, Mix]] = field(default_factory=list)

    @property
    def radius_mm(self) -> float:
        """Of a sphere with about the same surface."""
        x, y, z = self.body[:3]
        return math.sqrt((x * y + y * z + z * x) / 3)

    def add(
        self, kind: str, area_mm2: float, centre: Floats, pair: tuple[Mix, Mix], random: Random, **look: float
    ) -> None:
        stretch = math.sqrt(random.uniform(1, 1.8))
        number = CLASSES[self.product].index(kind) + 1
        layer = Layer(
            _LAYER_RADIUS * stretch, _LAYER_RADIUS / stretch, 1.0, number, pattern=random.uniform(0, 1e4), **look
        )
        scale = _LAYER_RADIUS * self.radius_mm / math.sqrt(area_mm2 / math.pi)
        furthest = (layer.half_length + 3.5 * layer.ragged) / scale + (layer.soft + 1) / self.radius_mm
        east = _direction(random)
        east -= centre * (east @ centre)
        self.layers.append(layer)
        self.sites.append(Site._make([*centre, *east / math.hypot(*east), scale, max(1 - furthest**2 / 2, -0.999)]))
        self.shades.append(pair)


def grade_of(product: str, diameter_mm: float, surface_mm2: float, defects: Iterable[TrueDefect]) -> str:
    totals = dict.fromkeys(CLASSES[product], 0.0)
    for defect in defects:
        totals[defect.kind] += defect.area_mm2
    for grade in GRADES[product]:
        limits = grade.most_mm2 | {kind: share * surface_mm2 for kind, share in grade.most_share.items()}
        if diameter_mm >= grade.least_diameter_mm and all(totals[kind] <= most for kind, most in limits.items()):
            return grade.name
    return REJECT


def draw_fruit(settings: BeltSettings, random: Random) -> Fruit:
    apple = settings.product == "apples"
    fruit = _apple(random) if apple else _potato(random)
    if not apple:
        for _ in range(random.randint(4, 24)):
            area_mm2, pair = math.pi * random.uniform(0.5, 1.5) ** 2, shades(MIXES["skin spot"], random)
            fruit.add("skin spot", area_mm2, _direction(random), pair, random, soft=0.4, ragged=0.3)
    if random.random() < settings.blemished_share:
        count = min(1 + (random.random() < _SECOND_KIND_SHARE), len(settings.defects))
        if settings.each_kind_share is not None:
            count = max(sum(random.random() < settings.each_kind_share for _ in settings.defects), 1)
        for kind in sorted(random.sample(settings.defects, count), key=CLASSES[settings.product].index):
            _blemish(fruit, kind, random)
        for _ in range(settings.extra_patches):
            _blemish(fruit, random.choice(settings.defects), random, extra=True)
    if apple:
        for kind, z, least_mm2, most_mm2 in ("stem", 1.0, 60, 200), ("calyx", -1.0, 35, 90):
            pole, pair = np.array([0, 0, z]), shades(MIXES[kind], random)
            fruit.add(kind, random.uniform(least_mm2, most_mm2), pole, pair, random, soft=1.0, ragged=0.7, grain=0.15)
    return fruit


def _direction(random: Random, most_z: float = 1.0) -> Floats:
    z, turn = random.uniform(-most_z, most_z), random.uniform(0, 2 * math.pi)
    return np.array([math.sqrt(1 - z * z) * math.cos(turn), math.sqrt(1 - z * z) * math.sin(turn), z])


def _lumps(random: Random, height: float) -> Floats:
    """Four waves over the surface: height, phase and wave vector."""
    return np.array([[random.uniform(0, height), random.uniform(0, 7), *_direction(random) * k] for k in (2, 3, 4, 5)])


def _skinned(fruit: Fruit, pair: tuple[Mix, Mix], grain: float, random: Random) -> Fruit:
    fruit.layers.append(Layer(0, 0, 0, 1, pattern=random.uniform(0, 1e4), grain=grain))
    fruit.sites.append(Site(0, 0, 1, 1, 0, 0, 1, -1))
    fruit.shades.append(pair)
    return fruit


def _apple(random: Random) -> Fruit:
    radius = min(max(random.gauss(72, 7), 52), 86) / 2
    sun_x, sun_y, sun_z = _direction(random, 0.6) * random.uniform(0.6, 1.4)
    body = Body(
        radius,
        radius * random.uniform(0.95, 1),
        radius * random.uniform(0.9, 1.02),
        taper=random.uniform(0.03, 0.14),
        top_cavity=random.uniform(0.25, 0.36),
        bottom_cavity=random.uniform(0.15, 0.25),
        sun_x=sun_x,
        sun_y=sun_y,
        sun_z=sun_z,
        second_shade=random.uniform(0.2, 1.0),
        streak=5.0,
        gloss=random.uniform(0.3, 1.0),
    )
    ground = varied(MIXES["apple"], random, 0.25)
    blush = ground | {"anthocyanin": random.uniform(3, 10)}
    apple = Fruit("apples", body, _lumps(random, 0.012), stem_mm=random.uniform(10, 22))
    return _skinned(apple, (ground, blush), 0.015, random)


def _potato(random: Random) -> Fruit:
    radius = min(max(random.gauss(58, 10), 32), 78) / 2
    half_length = min(radius * random.uniform(1.15, 1.6), 44)
    taper, gloss = random.uniform(-0.15, 0.15), random.uniform(0, 0.25)
    body = Body(radius, radius * random.uniform(0.8, 0.95), half_length, taper, gloss=gloss)
    return _skinned(Fruit("potatoes", body, _lumps(random, 0.025)), shades(MIXES["potato"], random), 0.04, random)


def _blemish(fruit: Fruit, kind: str, random: Random, extra: bool = False) -> None:
    """An extra one is only its first patch, and only if that is small."""
    look = _BLEMISHES[fruit.product, kind]
    total_mm2 = look.least * (look.most / look.least) ** random.random()
    if look.most < 1:
        total_mm2 *= 4 * math.pi * fruit.radius_mm**2
    parts = [random.uniform(0.5, 1) for _ in range(random.randint(1, look.most_patches))]
    parts = parts[: max(int(total_mm2 / (2 * _SMALLEST_PATCH_MM2)), 1)]
    if extra and total_mm2 * parts[0] / sum(parts) > _LARGEST_EXTRA_MM2:
        return
    skin = fruit.shades[0]
    if kind == "greening":
        dip = random.uniform(0.25, 0.65)
        pair = greened(skin[0], dip), greened(skin[1], dip)
    elif kind == "bruise":  # under the skin, whose colour stays
        browned = blended({}, varied(MIXES["bruise"], random, 0.25), random.uniform(0.5, 1))
        pair = skin[0] | browned, skin[1] | browned
    else:
        pair = shades_over(skin, MIXES["soft rot" if (fruit.product, kind) == ("apples", "rot") else kind], random)
    for part in parts[: 1 if extra else None]:
        centre = _direction(random, 0.9 if fruit.stem_mm else 1.0)  # not in a cavity
        area_mm2 = total_mm2 * part / sum(parts)
        fruit.add(kind, area_mm2, centre, pair, random, soft=look.soft_mm, ragged=look.ragged, grain=look.grain)

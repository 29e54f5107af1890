"""French fries, their defects, and the foreign material that comes with them."""

import math
from random import Random

from inline.simulation.materials import FOREIGN_MIXES, MIXES, Mix, greened, shades, shades_over
from inline.simulation.settings import BeltSettings
from inline.simulation.shapes import Drawing, Layer, fitted
from inline.simulation.truth import FOREIGN_KINDS, SHORT_MM, TrueDefect

CLASSES = (
    *("flesh", "peel", "greening", "green peel", "rot", "damage", "browning"),
    *("faint greening", "ink", *FOREIGN_KINDS),
)
NUMBERS = {name: number for number, name in enumerate(CLASSES, 1)}

_WIDTHS_MM = (7.5, 10.5)
_SHORT_LENGTHS_MM = (25.0, SHORT_MM)
_LONG_LENGTHS_MM = (SHORT_MM, 120.0, 65.0)  # triangular: least, most, commonest
_FOREIGN_SIZES_MM = (5.0, 20.0)
LARGEST_DEFECT_MM = 14.0
MINOR_KINDS = ("damage", "browning")
MAJOR_MM = 8.0  # from this size on, even those kinds are major
_VISIBLE_DIPS = (0.3, 0.7)
_PEEL_SHARE = 0.35
_SECOND_DEFECT_SHARE = 0.15
_SOFT_EDGES_MM = {"greening": 1.5, "green peel": 0.8, "rot": 0.8, "damage": 0.5, "browning": 1.2, "ink": 0.1}


def mean_area_mm2(settings: BeltSettings) -> float:
    length = settings.short_share * sum(_SHORT_LENGTHS_MM) / 2 + (1 - settings.short_share) * sum(_LONG_LENGTHS_MM) / 3
    return (1 - settings.foreign_share) * length * sum(_WIDTHS_MM) / 2 + settings.foreign_share * 170


def minor_share_at(settings: BeltSettings, along_mm: float) -> float:
    first, second = settings.minor_share or (0.0, 0.0)
    return first + (second - first) * math.sin(math.pi * along_mm / settings.swing_mm) ** 2


def draw_piece(settings: BeltSettings, random: Random, along_mm: float) -> Drawing:
    if random.random() < settings.foreign_share:
        return _foreign(random)
    fry = _good_fry(settings, random)
    chance = random.random()
    if chance < settings.defective_share:
        _spoil(fry, settings, random, "major" if settings.minor_share else "any")
    elif chance < settings.defective_share + minor_share_at(settings, along_mm):
        _spoil(fry, settings, random, "minor")
    return fry


def _log_uniform(random: Random, least: float, most: float) -> float:
    return float(least * (most / least) ** random.random())


def _good_fry(settings: BeltSettings, random: Random) -> Drawing:
    short = random.random() < settings.short_share
    half_length = (random.uniform(*_SHORT_LENGTHS_MM) if short else random.triangular(*_LONG_LENGTHS_MM)) / 2
    body = Layer(
        half_length,
        random.uniform(*_WIDTHS_MM) / 2,
        corner=0.3,
        label=NUMBERS["flesh"],
        bend=random.uniform(-0.0015, 0.0015),
        taper=random.uniform(-0.08, 0.08),
        slant=random.uniform(-0.4, 0.4),
        ragged=0.08,
        pattern=random.uniform(0, 1e4),
        grain=0.03,
        brightness=random.uniform(0.85, 1.1),
        tilt=random.uniform(-0.1, 0.1),
        rounding=random.uniform(0.15, 0.35),
        gloss=random.uniform(0.2, 1.0),
    )
    fry = Drawing("fry", "good", [body], [shades(MIXES["flesh"], random)])
    if random.random() < _PEEL_SHARE:
        _add_peel(fry, random)
    return fry


def _add_peel(fry: Drawing, random: Random) -> None:
    """Over an end, along a side or, on a fry from the outside of the tuber, over much of a face."""
    body = fry.layers[0]
    side, style = random.choice((-1, 1)), random.random()
    if style < 0.5:
        half_length, x, y = random.uniform(3, 9), side * body.half_length, 0.0
    else:
        half_length, x = random.uniform(0.3, 1.0) * body.half_length, random.uniform(-0.5, 0.5) * body.half_length
        y = side * (8 + body.half_width - random.uniform(2, 5)) if style < 0.85 else 0.0
    peel = Layer(half_length, 8.0, 0.4, NUMBERS["peel"], x, y, ragged=0.4, soft=0.3, grain=0.08)
    fry.layers.append(peel._replace(pattern=random.uniform(0, 1e4)))
    fry.shades.append(shades_over(fry.shades[0], MIXES["peel"], random))


def _spoil(fry: Drawing, settings: BeltSettings, random: Random, severity: str) -> None:
    body = fry.layers[0]
    two = severity == "any" and body.half_length > 35 and random.random() < _SECOND_DEFECT_SHARE
    # Two defects keep to their own ends, so that neither hides the other.
    for least, most in ((-1.0, -0.5), (0.5, 1.0)) if two else ((-1.0, 1.0),):
        kind = random.choice(MINOR_KINDS if severity == "minor" else settings.defects)
        smallest = max(settings.smallest_defect_mm, MAJOR_MM if severity == "major" and kind in MINOR_KINDS else 0)
        half_the_fry = math.sqrt(8 * body.half_length * body.half_width / math.pi)
        size = _log_uniform(random, smallest, MAJOR_MM if severity == "minor" else min(LARGEST_DEFECT_MM, half_the_fry))
        faint = kind == "greening" and random.random() < settings.faint_share
        major = kind not in MINOR_KINDS or size >= MAJOR_MM
        defect = TrueDefect(kind, size, math.pi * size**2 / 4, faint, major)
        fry.layers.append(_patch(defect, body, settings.smallest_defect_mm, random.uniform(least, most), random))
        fry.shades.append(_defect_shades(defect, fry.shades[0], settings.faint_dip, random))
        fry.defects += (defect,)
    fry.grade = "major" if any(defect.major for defect in fry.defects) else "minor"


def _patch(defect: TrueDefect, body: Layer, smallest_mm: float, place: float, random: Random) -> Layer:
    """Centred so that a disc of the smallest size is on the fry. A larger one may run over the edge, and grows."""
    stretch = math.sqrt(random.uniform(1, min(defect.size_mm / smallest_mm, 2.5)))
    angle = random.uniform(0, math.pi)
    patch = Layer(
        defect.size_mm / 2 * stretch,
        defect.size_mm / 2 / stretch,
        corner=1.0,
        label=NUMBERS["faint greening" if defect.faint else defect.kind],
        x=place * (body.half_length - smallest_mm / 2 - abs(body.slant) * body.half_width),
        y=random.uniform(-1, 1) * max(body.half_width * (1 - abs(body.taper)) - smallest_mm / 2, 0),
        cos=math.cos(angle),
        sin=math.sin(angle),
        ragged=0.035 * defect.size_mm,
        soft=min(_SOFT_EDGES_MM[defect.kind], defect.size_mm / 2),
        pattern=random.uniform(0, 1e4),
        grain=0.0 if defect.kind == "greening" else 0.07,
    )
    return fitted(patch, body, defect.area_mm2)


def _defect_shades(defect: TrueDefect, flesh: tuple[Mix, Mix], faint_dip: float, random: Random) -> tuple[Mix, Mix]:
    if defect.kind == "ink":
        return flesh[0] | {"ink": MIXES["ink"]["ink"]}, flesh[1] | {"ink": MIXES["ink"]["ink"] / 2}
    if defect.kind not in ("greening", "green peel"):
        return shades_over(flesh, MIXES[defect.kind], random)
    first, second = flesh if defect.kind == "greening" else shades_over(flesh, MIXES["peel"], random)
    dip = faint_dip if defect.faint else random.uniform(*_VISIBLE_DIPS)
    return greened(first, dip), greened(second, dip)


def _foreign(random: Random) -> Drawing:
    kind = random.choice(FOREIGN_KINDS)
    half_width = _log_uniform(random, *((5.0, 9.0) if kind == "wood" else _FOREIGN_SIZES_MM)) / 2
    body = Layer(
        half_width * random.uniform(1, 5 if kind == "wood" else 1.6),
        half_width,
        corner=0.9 if kind == "stone" else 0.15,
        label=NUMBERS[kind],
        taper=random.uniform(-0.3, 0.3),
        slant=random.uniform(-0.3, 0.3),
        ragged=0.05 if kind == "plastic" else 0.25,
        pattern=random.uniform(0, 1e4),
        grain={"stone": 0.1, "plastic": 0.01, "wood": 0.07, "foil": 0.35}[kind],
        brightness=random.uniform(0.85, 1.1),
        tilt=random.uniform(-0.15, 0.15),
        rounding=0.4 if kind == "stone" else 0.1,
        gloss={"stone": 0.4, "plastic": 0.8, "wood": 0.0, "foil": 2.2}[kind],
    )
    return Drawing(kind, "foreign", [body], [shades(random.choice(FOREIGN_MIXES[kind]), random)])

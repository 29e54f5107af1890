"""What is known of a piece, and what the recipe makes of it."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from inline.grading.recipe import REJECT, STRAIGHT_ON, Grade, Recipe
from inline.grading.views import RECHECK

Classes = tuple[str, ...]


class Spots(Struct, frozen=True):
    """The pixels of some classes that count as evidence: not those on the rim, nor those cleaned away."""

    classes: Classes
    total_mm2: float = 0.0
    spot_mm2: float = 0.0  # the largest connected one
    length_mm: float = 0.0  # the longest


class Solid(Struct, frozen=True):
    """What views add to a piece. Its areas by class and its spots then lie on the curved surface."""

    diameter_mm: float
    surface_mm2: float
    inspected_share: float  # of the surface
    irregularity: float
    views: int
    views_due: int
    alone: bool  # its outlines are those of one fruit


class Piece(Struct):
    id: int
    along_mm: float  # the centre
    across_mm: float
    area_mm2: float
    length_mm: float
    width_mm: float
    angle_deg: float  # of its length, from the belt's direction
    classes_mm2: dict[str, float]
    spots: list[Spots]
    readable_share: float
    whole: bool = True  # false while it is still passing, and for a part of an endless one
    in_gap: bool = False  # some of it may lie in belt that was not seen
    solid: Solid | None = None


class Decision(NamedTuple):
    grade: str
    outlet: str
    limit: str | None  # the limit that kept it from the grade above, by name
    reason: str | None  # the same with its figures


class Verdict(Struct):
    piece: Piece
    verdict: Literal["pass", "eject"]
    grade: str
    outlet: str
    limit: str | None
    reason: str | None

    @classmethod
    def of(cls, piece: Piece, decision: Decision) -> "Verdict":
        return cls(piece, "pass" if decision.outlet == STRAIGHT_ON else "eject", *decision)


RIM = "rim"  # among the areas by class
FOREIGN: Classes = ("unknown",)
Breach = tuple[str, str]  # a limit's name, and how it is broken
SpotsOf = Callable[[Classes], Spots | None]


def decide(piece: Piece, recipe: Recipe) -> Decision:
    """The first grade whose limits the piece meets."""
    found = {spots.classes: spots for spots in piece.spots}
    breach: Breach | None = next(_hazards(piece, found.get(FOREIGN), recipe), None)
    if breach is None and (doubt := next(_doubts(piece, recipe), None)):
        # What was seen may be enough to reject it.
        breaches = [next(_defects(piece, found.get, grade, by_share=False), None) for grade in recipe.grades]
        if breaches[-1] and all(breaches):
            return Decision(REJECT, recipe.reject_outlet, *breaches[-1])
        return Decision(RECHECK, recipe.recheck_outlet, *doubt)
    if breach is None:
        for grade in recipe.grades:
            above: Breach | None = breach
            breach = next(_breaches(piece, found.get, grade), None)
            if breach is None:
                return Decision(grade.name, grade.outlet, *(above or (None, None)))
    assert breach is not None
    return Decision(REJECT, recipe.reject_outlet, *breach)


def _hazards(piece: Piece, unknown: Spots | None, recipe: Recipe) -> Iterator[Breach]:
    """What no grade admits."""
    if unknown and unknown.spot_mm2 > recipe.unknown_spot_mm2:
        yield "unknown", f"unknown: a spot of {unknown.spot_mm2:g} mm², over {recipe.unknown_spot_mm2:g}"
    if unknown and piece.whole and unknown.total_mm2 > (piece.area_mm2 - piece.classes_mm2.get(RIM, 0)) / 2:
        yield "unknown", "unknown: most of the piece"
    if piece.in_gap and not piece.solid:
        yield "gap", "gap: it reaches into belt that was not seen"
    if piece.readable_share < recipe.least_readable_share:
        yield "unreadable", f"unreadable: {piece.readable_share:.0%} readable, under {recipe.least_readable_share:.0%}"


def _doubts(piece: Piece, recipe: Recipe) -> Iterator[Breach]:
    """Why a fruit must go round again."""
    if not (solid := piece.solid):
        return
    if solid.views < solid.views_due:
        yield "view missing", f"view missing: seen in {solid.views} of {solid.views_due}"
    if piece.in_gap:
        yield "view missing", "view missing: a camera lost the belt that it lies on"
    if not (solid.alone and piece.whole):
        yield "not one fruit", "not one fruit: it touches another, or is too long to be seen whole in time"
    if solid.inspected_share < (least := recipe.whole_fruit.least_inspected_share):
        yield "inspected", f"inspected: {solid.inspected_share:.0%} of the surface, under {least:.0%}"


def _defects(piece: Piece, spots_of: SpotsOf, grade: Grade, by_share: bool = True) -> Iterator[Breach]:
    surface_mm2 = max(piece.solid.surface_mm2 * piece.solid.inspected_share, 1e-9) if piece.solid else piece.area_mm2
    for limit in grade.defects:
        if spots := spots_of(limit.classes):
            for value, most, text in (
                (spots.spot_mm2, limit.spot_mm2, "a spot of {:g} mm², over {:g}"),
                (spots.total_mm2, limit.total_mm2, "{:g} mm² in all, over {:g}"),
                (spots.length_mm, limit.length_mm, "a spot {:g} mm long, over {:g}"),
                (
                    spots.total_mm2 / surface_mm2,
                    limit.share if by_share else None,
                    "{:.1%} of the surface, over {:.1%}",
                ),
            ):
                if most is not None and value > most:
                    yield limit.title, f"{limit.title}: {text.format(value, most)}"


def _breaches(piece: Piece, spots_of: SpotsOf, grade: Grade) -> Iterator[Breach]:
    yield from _defects(piece, spots_of, grade)
    sizes = [
        ("length", piece.length_mm, grade.length_mm, " mm"),
        ("width", piece.width_mm, grade.width_mm, " mm"),
        ("area", piece.area_mm2, grade.area_mm2, " mm²"),
        ("diameter", piece.solid.diameter_mm if piece.solid else piece.width_mm, grade.diameter_mm, " mm"),
    ]
    if piece.whole and piece.width_mm:  # a part of a piece has a shape of its own
        sizes += [
            ("elongation", round(piece.length_mm / piece.width_mm, 3), grade.elongation, ""),
            ("fill", round(piece.area_mm2 / (piece.length_mm * piece.width_mm), 3), grade.fill, ""),
            ("irregularity", piece.solid.irregularity if piece.solid else 0.0, grade.irregularity, ""),
        ]
    for name, value, allowed, unit in sizes:
        if allowed.max is not None and value > allowed.max:
            yield name, f"{name}: {value:g}{unit}, over {allowed.max:g}"
        if allowed.min is not None and piece.whole and value < allowed.min:
            yield name, f"{name}: {value:g}{unit}, under {allowed.min:g}"

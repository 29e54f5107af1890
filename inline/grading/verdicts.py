"""What is known of a piece, and what the recipe makes of it."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from inline.grading.recipe import REJECT, STRAIGHT_ON, Grade, Recipe

Classes = tuple[str, ...]


class Spots(Struct, frozen=True):
    """The pixels of some classes that count as evidence: not those on the rim, nor those cleaned away."""

    classes: Classes
    total_mm2: float = 0.0
    spot_mm2: float = 0.0  # the largest connected one
    length_mm: float = 0.0  # the longest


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


FOREIGN: Classes = ("unknown",)
Breach = tuple[str, str]  # a limit's name, and how it is broken


def decide(piece: Piece, recipe: Recipe) -> Decision:
    """The first grade whose limits the piece meets."""
    found = {spots.classes: spots for spots in piece.spots}
    breach: Breach | None = next(_hazards(piece, found.get(FOREIGN), recipe), None)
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
    if piece.in_gap:
        yield "gap", "gap: it reaches into belt that was not seen"
    if piece.readable_share < recipe.least_readable_share:
        yield "unreadable", f"unreadable: {piece.readable_share:.0%} readable, under {recipe.least_readable_share:.0%}"


def _breaches(piece: Piece, spots_of: Callable[[Classes], Spots | None], grade: Grade) -> Iterator[Breach]:
    for limit in grade.defects:
        if spots := spots_of(limit.classes):
            for value, most, text in (
                (spots.spot_mm2, limit.spot_mm2, "a spot of {:g} mm², over {:g}"),
                (spots.total_mm2, limit.total_mm2, "{:g} mm² in all, over {:g}"),
                (spots.length_mm, limit.length_mm, "a spot {:g} mm long, over {:g}"),
                (spots.total_mm2 / piece.area_mm2, limit.share, "{:.1%} of the surface, over {:.1%}"),
            ):
                if most is not None and value > most:
                    yield limit.title, f"{limit.title}: {text.format(value, most)}"
    for name, value, allowed, unit in (
        ("length", piece.length_mm, grade.length_mm, "mm"),
        ("width", piece.width_mm, grade.width_mm, "mm"),
        ("area", piece.area_mm2, grade.area_mm2, "mm²"),
    ):
        if allowed.max is not None and value > allowed.max:
            yield name, f"{name}: {value:g} {unit}, over {allowed.max:g}"
        if allowed.min is not None and piece.whole and value < allowed.min:
            yield name, f"{name}: {value:g} {unit}, under {allowed.min:g}"

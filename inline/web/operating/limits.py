"""A recipe's limits as a form, the edits that come back from it, and what they would have done."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import tomlkit

from inline.errors import InputError
from inline.grading.recipe import REJECT, STRAIGHT_ON, Range, Recipe
from inline.grading.tolerance import LotKeeper
from inline.grading.verdicts import Decision, Piece, decide

DEFECT_FIELDS = {
    "spot_mm2": ("largest spot", "mm²"),
    "total_mm2": ("total area", "mm²"),
    "length_mm": ("longest spot", "mm"),
    "share": ("share of surface", "%"),
}
UNITS = {"mm": "mm", "mm2": "mm²"}
EVERY_PIECE = "Every piece"
RESTART_MM = 10_000  # a piece this far behind the others is of a later run, whose belt began at 0 again


class Limit(msgspec.Struct):
    key: str  # dotted, as in the file
    group: str
    title: str
    unit: str  # a % is stored as a share
    value: float | None
    optional: bool = True


def limits_of(recipe: Recipe) -> Iterator[Limit]:
    for index, grade in enumerate(recipe.grades):
        group, at = f"Grade “{grade.name}”", f"grades.{index}"
        for number, defect in enumerate(grade.defects):
            for field, (title, unit) in DEFECT_FIELDS.items():
                if (value := getattr(defect, field)) is not None:
                    yield Limit(f"{at}.defects.{number}.{field}", group, f"{defect.title}: {title}", unit, value)
        for field, allowed in grade:
            for end, word in (("min", "least"), ("max", "most")) if isinstance(allowed, Range) else ():
                if (value := getattr(allowed, end)) is not None or field == "length_mm":
                    name, _, unit = field.partition("_")
                    yield Limit(f"{at}.{field}.{end}", group, f"{name}: at {word}", UNITS.get(unit, ""), value)
    for index, one in enumerate(recipe.tolerances):
        group, at = f"The lot’s tolerance “{one.name}”", f"tolerances.{index}"
        yield Limit(f"{at}.share", group, f"{one.name}: most that may pass", "%", one.share, False)
        if one.classes:
            yield Limit(f"{at}.spot_mm2", group, f"{one.name}: a spot over", "mm²", one.spot_mm2, False)
        else:
            yield Limit(f"{at}.shorter_than_mm", group, f"{one.name}: shorter than", "mm", one.shorter_than_mm, False)
    yield Limit("unknown_spot_mm2", EVERY_PIECE, "foreign: largest spot", "mm²", recipe.unknown_spot_mm2, False)
    yield Limit("least_readable_share", EVERY_PIECE, "readable: at least", "%", recipe.least_readable_share, False)


def class_limits_of(recipe: Recipe) -> list[dict[str, Any]]:
    """Whatever names classes: each grade's defect limits, then the tolerances."""
    named = [(f"grade {grade.name}", one.title, one.classes) for grade in recipe.grades for one in grade.defects]
    named += [("the lot’s tolerance", one.name, one.classes) for one in recipe.tolerances if one.classes]
    return [dict(zip(("group", "title", "classes"), one, strict=True)) for one in named]


def with_limits(text: str, recipe: Recipe, changes: Mapping[str, float | None]) -> str:
    """The file with those values, and with its comments kept. None takes a limit away."""
    document, known = tomlkit.parse(text), {limit.key for limit in limits_of(recipe)}
    for key, value in changes.items():
        if key not in known:
            raise InputError(f"the recipe has no limit {key}")
        *steps, last = key.split(".")
        table: Any = document
        for step in steps:
            if step == "grades":
                grades_in(document)
            table = table[int(step)] if step.isdigit() else table.setdefault(step, tomlkit.inline_table())
        if value is None:
            table.pop(last, None)
        else:
            table[last] = float(value)
    return tomlkit.dumps(document)


def grades_in(document: tomlkit.TOMLDocument) -> Any:
    """Writes out the grade that a recipe without any has."""
    return document.setdefault("grades", [{"name": grade.name} for grade in Recipe().grades])


def measures_as(old: Recipe, new: Recipe) -> bool:
    """Whether pieces that were measured for one recipe hold all that the other would have measured."""
    alike = all(getattr(old, key) == getattr(new, key) for key in ("rim_pixels", "clean_up_mm", "piece_width_mm"))
    return alike and set(new.class_groups) <= set(old.class_groups)


def _judged(pieces: Sequence[Piece], recipe: Recipe) -> Iterator[Decision]:
    """By the grades, then by the lot's tolerances, whose books start empty."""
    lot, seen_mm, furthest_mm = LotKeeper(recipe), 0.0, math.inf
    for piece in pieces:
        if piece.along_mm < furthest_mm - RESTART_MM:
            furthest_mm = piece.along_mm
        seen_mm, furthest_mm = seen_mm + max(piece.along_mm - furthest_mm, 0), max(piece.along_mm, furthest_mm)
        decision = decide(piece, recipe)
        tolerance = lot.refuses(piece, seen_mm) if decision.outlet == STRAIGHT_ON else None
        yield Decision(REJECT, recipe.reject_outlet, tolerance.name, None) if tolerance else decision


def compare(pieces: Sequence[Piece], old: Recipe, new: Recipe) -> dict[str, Any]:
    decided = list(zip(_judged(pieces, old), _judged(pieces, new), strict=True))
    ejected = Counter((before.outlet != STRAIGHT_ON, after.outlet != STRAIGHT_ON) for before, after in decided)
    return {
        "pieces": len(pieces),
        "ejected": [ejected[True, True] + ejected[True, False], ejected[True, True] + ejected[False, True]],
        "newly_ejected": ejected[False, True],
        "newly_passed": ejected[True, False],
        "grades": [Counter(pair[side].grade for pair in decided) for side in (0, 1)],
        "limits": [Counter(pair[side].limit for pair in decided if pair[side].limit) for side in (0, 1)],
    }

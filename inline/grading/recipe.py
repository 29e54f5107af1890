"""The recipe file: what to eject, in mm and mm²."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from drivers.settings import Count, NotNegative, Positive, RelativePath, Settings, Share
from inline.grading.views import RECHECK, WholeFruit

STRAIGHT_ON = "straight"  # the outlet of whatever is left alone
REJECT = "reject"  # the grade of a piece that meets no grade's limits, and its usual outlet

Name = Annotated[str, Field(min_length=1, max_length=200)]


class Range(Settings):
    min: NotNegative | None = None
    max: NotNegative | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g})")
        return self


class DefectLimit(Settings):
    """The most that a grade allows of some classes, taken together."""

    classes: Annotated[tuple[Name, ...], Field(min_length=1)]
    name: Name | None = None
    spot_mm2: NotNegative | None = None
    total_mm2: NotNegative | None = None
    length_mm: NotNegative | None = None
    share: Share | None = None

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if all(limit is None for limit in (self.spot_mm2, self.total_mm2, self.length_mm, self.share)):
            raise ValueError("give at least one of spot_mm2, total_mm2, length_mm and share")
        return self

    @property
    def title(self) -> str:
        return self.name or " or ".join(self.classes)


class Grade(Settings):
    name: Name
    outlet: Name = STRAIGHT_ON
    area_mm2: Range = Range()
    length_mm: Range = Range()
    width_mm: Range = Range()
    diameter_mm: Range = Range()
    elongation: Range = Range()  # length / width
    fill: Range = Range()  # area / (length × width)
    irregularity: Range = Range()  # of whole fruit: the outline against its ellipse
    defects: Annotated[tuple[DefectLimit, ...], Field(max_length=64)] = ()


class Tolerance(Settings):
    """The share of the outgoing pieces that may have a minor defect, or be short."""

    name: Name
    share: Share
    classes: tuple[Name, ...] = ()
    spot_mm2: NotNegative = 4.0  # a larger spot of those classes makes a piece count
    shorter_than_mm: Positive | None = None

    @model_validator(mode="after")
    def _counts_one_thing(self) -> Self:
        if bool(self.classes) == (self.shorter_than_mm is not None):
            raise ValueError("give either classes or shorter_than_mm")
        return self


class SplitMerge(Settings):
    """Finds a colour camera's dark defects with no trained model. They get the class `defect`."""

    method: Literal["split-merge"]
    min_size: Count = 20
    threshold: Positive = 20.0


class Recipe(Settings):
    name: Name = "unnamed"
    models: dict[str, RelativePath | SplitMerge] = Field(default_factory=dict)  # by camera
    smallest_defect_mm: Positive = 4.0
    ignore_below_mm2: NotNegative = 10.0
    unknown_spot_mm2: NotNegative = 4.0
    least_readable_share: Share = 0.5
    rim_pixels: Annotated[int, Field(ge=0, le=50, strict=True)] = 1
    clean_up_mm: Annotated[NotNegative, Field(le=20)] = 0.0
    ejected_share: Range = Range(max=0.5)
    reject_outlet: Name = REJECT
    grades: Annotated[tuple[Grade, ...], Field(min_length=1, max_length=16)] = (Grade(name="good"),)
    whole_fruit: WholeFruit = WholeFruit()

    tolerances: Annotated[tuple[Tolerance, ...], Field(max_length=8)] = ()
    tolerance_window_m: Annotated[Positive, Field(le=10_000)] = 60.0  # any stretch of belt this long is within them
    tolerance_margin: Share = 0.03  # of each tolerance, kept back for the defects that the cameras miss

    piece_width_mm: Annotated[float, Field(ge=0.5, le=500, strict=True)] | None = None  # to take clumps apart by
    aim: Literal["piece", "centre", "defect"] = "piece"
    aim_share: Annotated[Positive, Field(le=1)] = 0.4  # of a piece's length, about its centre or its defect

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        names = [REJECT, RECHECK, *(grade.name for grade in self.grades)]
        if len(set(names)) < len(names):
            raise ValueError(f"each grade needs a name of its own, and '{REJECT}' and '{RECHECK}' are taken")
        if len({tolerance.name for tolerance in self.tolerances}) < len(self.tolerances):
            raise ValueError("each tolerance needs a name of its own")
        if STRAIGHT_ON in (self.reject_outlet, self.recheck_outlet):
            raise ValueError(f"neither reject_outlet nor recheck_outlet can be '{STRAIGHT_ON}': bad product would pass")
        return self

    @property
    def recheck_outlet(self) -> str:
        return self.whole_fruit.recheck_outlet or self.reject_outlet

    @property
    def class_groups(self) -> list[tuple[str, ...]]:
        """Each set of classes whose spots some limit or tolerance asks about."""
        limits = [limit.classes for grade in self.grades for limit in grade.defects]
        return list(dict.fromkeys([*limits, *(one.classes for one in self.tolerances if one.classes)]))

    @property
    def outlets(self) -> set[str]:
        return {self.reject_outlet, self.recheck_outlet, *(grade.outlet for grade in self.grades)} - {STRAIGHT_ON}

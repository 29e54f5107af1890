"""What lies on the simulated belt."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from drivers.settings import Positive, Settings, Share

DEFECT_KINDS = {
    "fries": ("greening", "green peel", "rot", "damage", "browning"),
    "potatoes": ("greening", "scab", "rot"),
    "apples": ("bruise", "russet", "scab", "rot"),
    "target": (),
}
MOST_COVERAGE_APART = 0.25
_NARROWEST_LANE_MM = 100


class BeltSettings(Settings):
    product: Literal["fries", "potatoes", "apples", "target"] = "fries"
    seed: Annotated[int, Field(ge=0, strict=True)] = 0
    width_mm: Annotated[float, Field(ge=40, le=4000, strict=True)] = 318.0
    length_mm: Positive | None = None  # the belt is empty from here on
    defect_kinds: Annotated[tuple[str, ...], Field(min_length=1)] | None = None  # None: the product's usual ones

    # Fries
    coverage: Annotated[float, Field(ge=0, le=0.5, strict=True)] = 0.1
    placement: Literal["apart", "touching", "random"] = "apart"
    defective_share: Share = 0.2
    smallest_defect_mm: Annotated[float, Field(ge=0.2, le=7, strict=True)] = 4.0
    faint_share: Share = 0.3  # of the greening
    faint_dip: Annotated[float, Field(gt=0, le=0.5, strict=True)] = 0.1  # reflectance lost at 675 nm
    foreign_share: Share = 0.0
    short_share: Share = 0.12
    minor_share: tuple[Share, Share] | None = None  # least and most; defective_share then counts major defects alone
    swing_mm: Positive = 120_000.0  # belt from one low of minor_share to the next

    # Whole fruit
    lanes: Annotated[int, Field(ge=1, le=16, strict=True)] = 3
    cup_pitch_mm: Annotated[float, Field(ge=100, le=500, strict=True)] = 100.0
    filled_share: Share = 1.0  # of the cups
    blemished_share: Share = 0.6
    each_kind_share: Share | None = None  # of the blemished fruit that has each kind of defect; else one kind or two
    extra_patches: Annotated[int, Field(ge=0, le=50, strict=True)] = 0  # the most, on a blemished fruit
    views: Annotated[int, Field(ge=1, le=12, strict=True)] = 3  # in which a fruit turns once

    @property
    def defects(self) -> tuple[str, ...]:
        return self.defect_kinds or DEFECT_KINDS[self.product]

    @property
    def whole_fruit(self) -> bool:
        return self.product in ("potatoes", "apples")

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        known = DEFECT_KINDS[self.product] + (("ink",) if self.product == "fries" else ())
        if strangers := [kind for kind in self.defects if kind not in known]:
            raise ValueError(
                f"defect_kinds: {self.product} cannot have {strangers[0]!r}; choose from {', '.join(known) or 'none'}"
            )
        if self.placement == "apart" and self.coverage > MOST_COVERAGE_APART:
            raise ValueError(
                f"pieces cannot lie apart at a coverage above {MOST_COVERAGE_APART}; "
                'set placement to "touching" or "random"'
            )
        if self.whole_fruit and self.width_mm < self.lanes * _NARROWEST_LANE_MM:
            raise ValueError(f"{self.lanes} lanes need a width_mm of at least {self.lanes * _NARROWEST_LANE_MM}")
        if self.minor_share and self.defective_share + max(self.minor_share) > 1:
            raise ValueError("defective_share and minor_share add up to more than 1")
        return self

"""What is really on the belt. Only scoring and teaching may look at it."""

from dataclasses import dataclass

FOREIGN_KINDS = ("stone", "plastic", "wood", "foil")
SHORT_MM = 50.8  # two inches


@dataclass(frozen=True, slots=True)
class TrueDefect:
    kind: str
    size_mm: float  # across a circle of the same area
    area_mm2: float  # on the piece's surface
    faint: bool = False  # greening that colour does not show
    major: bool = True
    seen_shares: tuple[float, ...] = (1.0,)  # of its area, in each view
    in_view: bool = True


@dataclass(frozen=True, slots=True)
class TruePiece:
    along_mm: float
    across_mm: float
    length_mm: float
    width_mm: float
    angle_deg: float  # of its length, from along towards across
    area_mm2: float  # seen from above; for whole fruit, the whole surface
    kind: str  # fry, potato, apple, sheet, or one of FOREIGN_KINDS
    grade: str
    defects: tuple[TrueDefect, ...] = ()
    diameter_mm: float = 0.0  # whole fruit: the greatest, at right angles to its axis
    lane: int = 0
    grade_in_view: str | None = None  # whole fruit: by its size and the defects that are in view

    @property
    def foreign(self) -> bool:
        return self.kind in FOREIGN_KINDS

    @property
    def defective(self) -> bool:
        return bool(self.defects)

    @property
    def short(self) -> bool:
        return self.kind == "fry" and self.length_mm < SHORT_MM

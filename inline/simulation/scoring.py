"""How well a line sorted, from the true pieces and the air alone. A piece is ejected when air covers its centre."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inline.simulation.truth import TruePiece

STRAIGHT_ON = "straight on"
_SIZES_MM = {"under 4 mm": 4.0, "4–5 mm": 5.0, "5–6 mm": 6.0, "6–8 mm": 8.0, "8–12 mm": 12.0, "12 mm and up": np.inf}


@dataclass(frozen=True)
class Tally:
    total: int = 0
    ejected: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.total + other.total, self.ejected + other.ejected)

    @property
    def share(self) -> float | None:
        return self.ejected / self.total if self.total else None


@dataclass(frozen=True)
class Score:
    """Scores add up. A defective piece counts once in each table, under its largest defect."""

    by_state: dict[str, Tally] = field(default_factory=dict)  # good, defective, foreign
    by_grade: dict[str, Tally] = field(default_factory=dict)
    by_class: dict[str, Tally] = field(default_factory=dict)
    by_size: dict[str, Tally] = field(default_factory=dict)
    by_foreign_kind: dict[str, Tally] = field(default_factory=dict)
    by_length: dict[str, Tally] = field(default_factory=dict)  # fries: short, long

    def __add__(self, other: "Score") -> "Score":
        return Score.of(
            (table.name, name, tally)
            for part in (self, other)
            for table in fields(Score)
            for name, tally in getattr(part, table.name).items()
        )

    @classmethod
    def of(cls, entries: Iterable[tuple[str, str, Tally]]) -> Self:
        """From entries of table, row and tally."""
        tables: defaultdict[str, dict[str, Tally]] = defaultdict(dict)
        for table, name, tally in entries:
            tables[table][name] = tables[table].get(name, Tally()) + tally
        sizes = tables.pop("by_size", {})
        in_order = {table: dict(sorted(rows.items())) for table, rows in tables.items()}
        return cls(**in_order, by_size={name: sizes[name] for name in _SIZES_MM if name in sizes})

    @property
    def pieces(self) -> int:
        return sum(tally.total for tally in self.by_state.values())

    @property
    def good(self) -> int:
        return self.by_state.get("good", Tally()).total

    @property
    def good_ejected(self) -> int:
        return self.by_state.get("good", Tally()).ejected

    @property
    def defective(self) -> int:
        return self.by_state.get("defective", Tally()).total

    @property
    def defective_ejected(self) -> int:
        return self.by_state.get("defective", Tally()).ejected

    @property
    def foreign(self) -> int:
        return self.by_state.get("foreign", Tally()).total

    @property
    def foreign_ejected(self) -> int:
        return self.by_state.get("foreign", Tally()).ejected


@dataclass(frozen=True)
class OutletScore:
    """Pieces counted by where they went. Scores add up."""

    by_grade: Counter[tuple[str, str]] = field(default_factory=Counter)  # true grade, outlet
    by_grade_in_view: Counter[tuple[str, str]] = field(default_factory=Counter)  # the grade that its views show
    by_defect_in_view: Counter[tuple[str, str]] = field(default_factory=Counter)  # each kind that they show

    def __add__(self, other: "OutletScore") -> "OutletScore":
        return OutletScore(*(getattr(self, table.name) + getattr(other, table.name) for table in fields(self)))


def ejected(pieces: Sequence[TruePiece], air: ArrayLike) -> NDArray[np.bool_]:
    """For each piece, whether air covers its centre. Air is rows of belt mm: across from, to, along from, to."""
    shots = np.asarray(air, np.float64).reshape(-1, 4)
    along, across = np.array([(piece.along_mm, piece.across_mm) for piece in pieces]).reshape(-1, 2).T
    order = np.argsort(along)
    firsts, stops = np.searchsorted(along[order], shots[:, 2:].T)
    # Every pairing of a shot with a piece that passes while it lasts.
    counts = np.maximum(stops - firsts, 0)
    shot = np.repeat(np.arange(len(shots)), counts)
    piece = order[firsts[shot] + np.arange(len(shot)) - (np.cumsum(counts) - counts)[shot]]
    hit = np.zeros(len(pieces), np.bool_)
    hit[piece[(shots[shot, 0] <= across[piece]) & (across[piece] < shots[shot, 1])]] = True
    return hit


def _rows(piece: TruePiece) -> Iterable[tuple[str, str]]:
    yield "by_state", "foreign" if piece.foreign else "defective" if piece.defective else "good"
    yield "by_grade", piece.grade
    if piece.foreign:
        yield "by_foreign_kind", piece.kind
    if piece.kind == "fry":
        yield "by_length", "short" if piece.short else "long"
    if piece.defects:
        largest = max(piece.defects, key=lambda defect: defect.size_mm)
        yield "by_class", f"faint {largest.kind}" if largest.faint else largest.kind
        yield "by_size", next(name for name, below in _SIZES_MM.items() if largest.size_mm < below)


def score(pieces: Sequence[TruePiece], air: ArrayLike) -> Score:
    hits = zip(pieces, ejected(pieces, air).tolist(), strict=True)
    counts = Counter((*row, hit) for piece, hit in hits for row in _rows(piece))
    return Score.of((table, name, Tally(count, count * hit)) for (table, name, hit), count in counts.items())


def outlets_reached(pieces: Sequence[TruePiece], air: Mapping[str, ArrayLike]) -> list[str]:
    """For each piece, the first outlet whose air covers it. `air` lists the outlets in the order of the belt."""
    reached = np.full(len(pieces), STRAIGHT_ON, object)
    for outlet in reversed(list(air)):
        reached[ejected(pieces, air[outlet])] = outlet
    return list(reached)


def score_outlets(pieces: Sequence[TruePiece], air: Mapping[str, ArrayLike]) -> OutletScore:
    result = OutletScore()
    for piece, outlet in zip(pieces, outlets_reached(pieces, air), strict=True):
        result.by_grade[piece.grade, outlet] += 1
        result.by_grade_in_view[piece.grade_in_view or piece.grade, outlet] += 1
        result.by_defect_in_view.update({(defect.kind, outlet) for defect in piece.defects if defect.in_view})
    return result

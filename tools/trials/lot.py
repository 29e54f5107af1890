"""Sorting to a lot's grade, against the best that knowing the truth would allow."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from inline.simulation.scoring import ejected
from tools.trials import lines

TOLERANCE, MINUTE_MM = 0.05, 60_000
SWING = {"simulation.minor_share": [0.02, 0.2], "simulation.defective_share": 0.05, "simulation.foreign_share": 0.005}


class LotResult(NamedTuple):
    pieces: int
    worst_minute: float
    severe: int
    severe_passed: int
    yield_share: float  # of the pieces fed: those that passed and are not severe
    best_yield_share: float


def sort_to_grade(folder: Path, seed: int, minutes: float) -> LotResult:
    trial = lines.run(
        folder, minutes * 60, {**SWING, "simulation.seed": seed}, recipe_file="recipe-to-grade.toml"
    ).trial
    pieces = sorted(trial.pieces(), key=lambda piece: piece.along_mm)
    along_mm, grades = np.array([piece.along_mm for piece in pieces]), np.array([piece.grade for piece in pieces])
    passed, good, minor = ~ejected(pieces, trial.air["reject"]), grades == "good", grades == "minor"
    severe = ~good & ~minor

    # Every minute that starts at a piece and ends within the run.
    starts = np.flatnonzero(along_mm + MINUTE_MM <= trial.length_mm)
    ends = np.searchsorted(along_mm, along_mm[starts] + MINUTE_MM)
    totals = np.pad(np.cumsum([passed & minor, passed], axis=1), ((0, 0), (1, 0)))
    blemished, outgoing = totals[:, ends] - totals[:, starts]
    yields = np.mean(passed & ~severe), (good.sum() + _most_minor(along_mm, good, minor)) / len(pieces)
    return LotResult(len(pieces), (blemished / outgoing).max(), severe.sum(), (passed & severe).sum(), *yields)


def _most_minor(along_mm, good, minor) -> float:
    """An upper bound on the minor pieces that can pass with all the good ones: a linear programme over seconds."""
    seconds = (along_mm // 1000).astype(int)
    good_fed, minor_fed = (np.bincount(seconds, kind) for kind in (good, minor))
    minutes = sparse.diags([1.0] * 60, range(60), (len(good_fed) - 59, len(good_fed)))
    room = TOLERANCE / (1 - TOLERANCE) * (minutes @ good_fed)
    return -optimize.linprog(-np.ones(len(minor_fed)), minutes, room, bounds=[(0, fed) for fed in minor_fed]).fun

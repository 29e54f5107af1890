"""What each shot did to the pieces: which escaped it, and which it took along although they were meant to pass."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inline.grading.verdicts import Verdict
from inline.stages.messages import ShotOutcome


class Judged(NamedTuple):
    verdict: Verdict
    counted_by: list[str]  # tolerances


class Aftermath:
    def __init__(self, keep_mm: float):
        self._keep_mm = keep_mm
        self._judged: OrderedDict[int, Judged] = OrderedDict()
        self._passing = np.full((1024, 3), -np.inf)  # a ring of along, across and number
        self._count = 0

    def add(self, judged: Judged) -> None:
        piece = judged.verdict.piece
        self._judged[piece.id] = judged
        while (oldest := next(iter(self._judged.values())).verdict.piece).along_mm < piece.along_mm - self._keep_mm:
            del self._judged[oldest.id]
        if judged.verdict.verdict == "pass":
            if len(self._judged) > len(self._passing):
                self._count = len(self._passing)
                self._passing = np.concatenate([self._passing, np.full_like(self._passing, -np.inf)])
            self._passing[self._count % len(self._passing)] = piece.along_mm, piece.across_mm, piece.id
            self._count += 1

    def target_of(self, shot: ShotOutcome) -> Judged | None:
        return None if shot.piece is None else self._judged.pop(shot.piece, None)

    def taken_along(self, shot: ShotOutcome) -> Iterator[Judged]:
        """Pieces meant to pass whose centres the air covered. Each is given once."""
        if not shot.air:
            return
        along_mm = self._passing[:, 0]
        first_mm, last_mm = min(air[2] for air in shot.air), max(air[3] for air in shot.air)
        for along, across, number in self._passing[(along_mm >= first_mm) & (along_mm < last_mm)].tolist():
            hit = any(left <= across < right and start <= along < stop for left, right, start, stop in shot.air)
            if hit and (judged := self._judged.pop(int(number), None)):
                yield judged

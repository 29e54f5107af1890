"""What is done about belt that was not seen: bridge it, blow it clear, or admit that it passes."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Literal

from inline.settings.line import BeltDrive
from inline.stages.messages import Loss

Handling = Literal["bridged", "ejected", "passed"]

# These began some lines before they were noticed, and last until someone mends them.
LASTING = frozenset({Loss.LAMP, Loss.FROZEN, Loss.NO_REFERENCES, Loss.NO_POSITION})


@dataclass
class OpenGap:
    """A camera's losses since its last good line."""

    from_mm: float
    handled_mm: float
    loss: Loss
    lines: int = 0  # not reported yet


class AirBudget:
    def __init__(self, belt: BeltDrive):
        self._most_mm, self._window_mm = belt.gap_air_mm, belt.gap_window_mm
        self._spent: deque[tuple[float, float]] = deque()  # where, and how much
        self._total_mm = 0.0

    def spend(self, from_mm: float, to_mm: float) -> bool:
        while self._spent and self._spent[0][0] < from_mm - self._window_mm:
            self._total_mm -= self._spent.popleft()[1]
        if self._total_mm + to_mm - from_mm > self._most_mm + 1e-6:
            return False
        self._spent.append((to_mm, to_mm - from_mm))
        self._total_mm = math.fsum(length_mm for _, length_mm in self._spent)
        return True

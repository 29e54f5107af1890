"""What is done about belt that was not seen: bridge it, blow it clear, or admit that it passes."""

import math
from collections import deque
from dataclasses import dataclass

from inline.settings.line import BeltDrive
from inline.stages.events import Gap
from inline.stages.messages import Loss

# These began some lines before they were noticed, and last until someone mends them.
LASTING = frozenset({Loss.LAMP, Loss.FROZEN, Loss.NO_REFERENCES, Loss.NO_POSITION})


class AirBudget:
    def __init__(self, belt: BeltDrive):
        self._most_mm, self._window_mm = belt.gap_air_mm, belt.gap_window_mm
        self._spent: deque[tuple[float, float]] = deque()  # where, and how much

    def spend(self, from_mm: float, to_mm: float) -> bool:
        while self._spent and self._spent[0][0] < from_mm - self._window_mm:
            self._spent.popleft()
        if math.fsum(length_mm for _, length_mm in self._spent) + to_mm - from_mm > self._most_mm + 1e-6:
            return False
        self._spent.append((to_mm, to_mm - from_mm))
        return True


@dataclass
class _OpenGap:
    from_mm: float
    handled_mm: float
    loss: Loss
    lines: int = 0  # not reported yet


class Ledger:
    """One camera's belt: how far it has come, and its losses since its last good line."""

    def __init__(self, camera: str, air: AirBudget):
        self._camera, self._air = camera, air
        self._open: _OpenGap | None = None
        self.received_mm = -math.inf

    def lose(self, to_mm: float, lines: int, loss: Loss, bridged_below_mm: float, in_reach: bool) -> Gap | None:
        """Returns nothing while the gap may yet be bridged."""
        gap = self._open = self._open or _OpenGap(self.received_mm, self.received_mm, loss)
        gap.loss, gap.lines, self.received_mm = loss, gap.lines + lines, max(to_mm, self.received_mm)
        short = loss not in LASTING and self.received_mm - gap.from_mm < bridged_below_mm - 1e-3
        if short or self.received_mm == gap.handled_mm:
            return None
        ejected = in_reach and loss not in LASTING and self._air.spend(gap.handled_mm, self.received_mm)
        told = Gap(
            self._camera, gap.handled_mm, self.received_mm, gap.lines, loss.value, "ejected" if ejected else "passed"
        )
        gap.handled_mm, gap.lines = self.received_mm, 0
        return told

    def resume(self, to_mm: float) -> Gap | None:
        """Good lines up to there. Returns the gap that the first of them must stretch back over."""
        gap, self._open, from_mm = self._open, None, self.received_mm
        self.received_mm = max(to_mm, from_mm)
        if gap and (gap.lines or gap.handled_mm < from_mm):
            return Gap(self._camera, gap.handled_mm, from_mm, gap.lines, gap.loss.value, "bridged")
        return None

"""Sorting to a lot's grade: of the pieces that a tolerance counts, lets by as many as it allows, the mildest first."""

import math
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Sequence

import numpy as np

from inline.grading.recipe import Recipe, Tolerance
from inline.grading.verdicts import Piece

BINS = 120  # to a window
REMEMBERED = 100  # severities, to tell a mild piece from a bad one
SAVINGS = 0.4  # of a window's allowance: the most that good product can save up for a bad spell
CHOOSY = 0.05  # of a window's allowance: with less in hand, only the milder pieces pass
SLOWEST_FEED = 0.8  # of the recent rate: what is counted on to come


def severity(piece: Piece, tolerance: Tolerance) -> float | None:
    """None for a piece that the tolerance does not count."""
    if tolerance.shorter_than_mm is not None:
        shortfall_mm = tolerance.shorter_than_mm - piece.length_mm
        return shortfall_mm if shortfall_mm > 0 and piece.whole else None
    spots = (spots for spots in piece.spots if spots.classes == tolerance.classes)
    return next((found.total_mm2 for found in spots if found.spot_mm2 > tolerance.spot_mm2), None)


class Account:
    """One tolerance's books, kept by belt position, for every window that is still open."""

    def __init__(self, tolerance: Tolerance, window_mm: float, margin: float):
        self.tolerance, self._share, self._bin_mm = tolerance, tolerance.share * (1 - margin), window_mm / BINS
        self._passed, self._counted = np.zeros((2, BINS + 1))  # pieces that went on, by bin, the newest last
        self._first_bin = self._bin = -math.inf
        self._savings = self._room = 0.0
        self._allowance = 1.0  # of a whole window
        self._recent: deque[float] = deque()
        self._ranked: list[float] = []

    @property
    def outgoing_share(self) -> float:
        return float(self._counted.sum() / max(self._passed.sum(), 1))

    def is_in_new_bin(self, along_mm: float) -> bool:
        return along_mm // self._bin_mm > self._bin

    def open_bin(self, along_mm: float) -> None:
        newest = along_mm // self._bin_mm
        self._first_bin = self._first_bin if self._bin > -math.inf else newest
        steps, self._bin = int(min(newest - self._bin, BINS + 1)), newest
        for counts in (self._passed, self._counted):
            counts[:] = np.concatenate([counts[steps:], np.zeros(steps)])
        seen = int(min(max(newest - self._first_bin, 1), BINS))
        self._allowance = self._share * self._passed.sum() * BINS / seen
        # A window that began so many bins ago must end within the tolerance, even if nothing more that counts passes.
        to_come = np.arange(BINS + 1) * SLOWEST_FEED * self._passed[-BINS // 10 - 1 : -1].sum() / min(seen, BINS // 10)
        self._room = float(
            (np.cumsum((self._share * self._passed - self._counted)[::-1])[::-1] + self._share * to_come).min()
        )

    def admits(self, severity: float) -> bool:
        rank = bisect_left(self._ranked, severity) / max(len(self._ranked), 1)
        self._recent.append(severity)
        insort(self._ranked, severity)
        if len(self._recent) > REMEMBERED:
            self._ranked.remove(self._recent.popleft())
        return min(self._savings, self._room) >= 1 + rank * CHOOSY * self._allowance

    def enter(self, along_mm: float, counted: bool, pieces: int = 1) -> None:
        """A piece that goes on; or with -1, one that turns out not to have."""
        if (index := int(min(along_mm // self._bin_mm - self._bin, 0)) - 1) >= -len(self._passed):
            self._passed[index] += pieces
            self._counted[index] += pieces * counted
        change = pieces * (self._share - counted)
        self._savings = min(self._savings + change, max(SAVINGS * self._allowance, 2))
        self._room += change


class LotKeeper:
    def __init__(self, recipe: Recipe, settle_mm: float = 0.0):
        """News of what the air really did takes effect `settle_mm` on, so that it is never a matter of timing."""
        window_mm = recipe.tolerance_window_m * 1000
        self.accounts = [Account(tolerance, window_mm, recipe.tolerance_margin) for tolerance in recipe.tolerances]
        self.terms = recipe.tolerances, window_mm, recipe.tolerance_margin
        self._settle_mm = settle_mm
        self._corrections: list[tuple[float, Sequence[str], int]] = []

    def standing(self) -> dict[str, dict[str, float]]:
        """Each tolerance beside the outgoing share over the last window."""
        return {one.tolerance.name: {"share": one.outgoing_share, "most": one.tolerance.share} for one in self.accounts}

    def counted_by(self, piece: Piece) -> list[str]:
        return [one.tolerance.name for one in self.accounts if severity(piece, one.tolerance) is not None]

    def refuses(self, piece: Piece, seen_mm: float) -> Tolerance | None:
        """For a piece that its grade would let by. Enters it in the books unless it is refused."""
        if self.accounts and self.accounts[0].is_in_new_bin(seen_mm):
            self._open_bin(seen_mm)
        severities = [severity(piece, account.tolerance) for account in self.accounts]
        answers = zip(self.accounts, severities, strict=True)
        if refused := [account.tolerance for account, how in answers if how is not None and not account.admits(how)]:
            return refused[0]
        for account, how in zip(self.accounts, severities, strict=True):
            account.enter(seen_mm, how is not None)
        return None

    def correct(self, along_mm: float, counted_by: Sequence[str], pieces: int) -> None:
        """With 1, a piece escaped the air; with -1, air meant for another took it."""
        if self.accounts:
            insort(self._corrections, (along_mm, counted_by, pieces), key=lambda correction: correction[0])

    def _open_bin(self, seen_mm: float) -> None:
        while self._corrections and self._corrections[0][0] < seen_mm - self._settle_mm:
            along_mm, counted_by, pieces = self._corrections.pop(0)
            for account in self.accounts:
                account.enter(along_mm, account.tolerance.name in counted_by, pieces)
        for account in self.accounts:
            account.open_bin(seen_mm)

"""Watches the share of pieces that is rejected."""

from collections import Counter, deque

from inline.grading.recipe import Range

PIECES, LOOK_EVERY = 500, 50
PLACE_MM = 20


class ShareWatch:
    def __init__(self) -> None:
        self._rejected_at: deque[int | None] = deque(maxlen=PIECES)
        self._count = 0

    def add(self, rejected: bool, across_mm: float) -> bool:
        """Returns whether it is time to look again."""
        self._rejected_at.append(int(across_mm // PLACE_MM) if rejected else None)
        self._count += 1
        return self._count % LOOK_EVERY == 0 and self._count >= 4 * LOOK_EVERY

    def complaint(self, allowed: Range) -> str | None:
        places = Counter(place for place in self._rejected_at if place is not None)
        share = places.total() / len(self._rejected_at)
        seen = f"{share:.0%} of the last {len(self._rejected_at)} pieces"
        if allowed.max is not None and share > allowed.max:
            from_mm = places.most_common(1)[0][0] * PLACE_MM
            return f"{seen}, over {allowed.max:.0%}; most at {from_mm} to {from_mm + PLACE_MM} mm across the belt"
        if allowed.min is not None and share < allowed.min:
            return f"{seen}, under {allowed.min:.0%}"
        return None

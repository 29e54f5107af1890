"""A strip's work, shared among threads whenever each part is worth waking one for."""

import time
from collections.abc import Callable
from concurrent.futures import Executor
from itertools import pairwise
from typing import TypeVar

Result = TypeVar("Result")
Workers = tuple[Executor, int]  # and how many may work at once, the caller included

LEAST_PART_S = 200e-6


class Sharing:
    """For one kind of work, whose cost it learns as it goes."""

    def __init__(self, workers: Workers | None):
        self._pool, self._count = workers[0] if workers else None, workers[1] if workers else 1
        self._unit_s = 1.0

    def parts(self, units: int, work: Callable[[int, int], Result]) -> list[Result]:
        """Calls work(start, stop) on stretches that together make range(units), and gives the results in order."""
        if not self._pool or self._count == 1 or not units:
            return [work(0, units)]
        count = max(1, min(self._count, units, int(units * self._unit_s / LEAST_PART_S)))
        cuts = [units * part // count for part in range(count + 1)]
        others = [self._pool.submit(work, *ends) for ends in pairwise(cuts[1:])]
        started_s = time.perf_counter()
        own = work(0, cuts[1])
        self._unit_s = (time.perf_counter() - started_s) / cuts[1]
        return [own, *(other.result() for other in others)]

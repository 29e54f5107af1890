"""What a benchmark reports, and a fair way to time rivals."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

Job = tuple[Callable[[], object], float]  # some work, and how many units one call does


@dataclass
class Row:
    name: str
    unit: str
    ours: float
    peers: Mapping[str, float] = field(default_factory=dict)
    target: float | None = None  # for the ratio to the best peer
    note: str = ""
    lower_is_better: bool = False  # a time or a latency, whose target is the most that the ratio may be
    least: float = -math.inf  # for a target with no peer
    most: float = math.inf

    @property
    def ratio(self) -> float | None:
        best = min if self.lower_is_better else max
        return self.ours / best(self.peers.values()) if self.peers else None

    @property
    def bounds(self) -> str:
        ends = ("at least", self.least), ("at most", self.most)
        return " and ".join(f"{words} {value:,g}" for words, value in ends if math.isfinite(value))

    @property
    def met(self) -> bool | None:
        if self.target is None or self.ratio is None:
            return self.least <= self.ours <= self.most if self.bounds else None
        return self.ratio <= self.target if self.lower_is_better else self.ratio >= self.target


def rates(jobs: Mapping[str, Job], rounds: int = 5) -> dict[str, float]:
    """Each job's best rate, in units per second of CPU time. Jobs take turns, so a busy spell hits them alike."""
    best = dict.fromkeys(jobs, 0.0)
    for _ in range(1 + rounds):  # the first compiles and warms
        for name, (work, units) in jobs.items():
            start = time.process_time()
            work()
            best[name] = max(best[name], units / max(time.process_time() - start, 1e-9))
    return best

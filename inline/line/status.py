"""A line's figures since it started, and the snapshot of them that `inline status` and telemetry give."""

from collections import Counter, deque
from collections.abc import Iterable
from typing import Any, Self

from msgspec import Struct

from inline.stages.faults import Fault

LATENCIES = 10_000
RATE_S = 2.0


class Latency(Struct):
    """From the capture of the line that settles a piece to the writing of its pulses. None until there is a shot."""

    p50: float | None = None
    p99: float | None = None
    max: float | None = None


class StageHealth(Struct):
    name: str
    pid: int | None
    restarts: int
    up: bool


class Notice(Struct):
    code: int
    name: str
    consequence: str
    text: str
    advice: str
    detail: str

    @classmethod
    def of(cls, fault: Fault, detail: str) -> Self:
        return cls(fault.code, fault.key, fault.consequence, fault.text, fault.advice, detail)


class Status(Struct):
    line: str
    state: str
    ready: bool
    faults: list[Notice]
    alarms: list[Notice]
    stages: list[StageHealth]
    readers: list[StageHealth]  # processes that sorting does not depend on
    lines: int
    lines_lost: int
    lines_per_s: float
    pieces: int
    ejected: int
    late: int
    counters: dict[str, int]
    gauges: dict[str, dict[str, Any]]  # by stage
    latency_ms: Latency
    recipe: dict[str, Any]
    references: dict[str, dict[str, Any]]  # by camera
    lot: dict[str, str] | None  # its name and product
    previews: dict[str, str]  # by camera, the address of its ring
    real_time: bool
    cores: str  # how the stages are pinned, or why they are not
    pid: int
    uptime_s: float


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._latencies_ms: deque[float] = deque(maxlen=LATENCIES)
        self._longest_ms = 0.0
        self._lines: deque[tuple[float, int]] = deque()

    def add_latencies(self, latencies_ms: Iterable[float]) -> None:
        for latency_ms in latencies_ms:
            self._latencies_ms.append(latency_ms)
            self._longest_ms = max(self._longest_ms, latency_ms)

    def note_lines(self, now_s: float) -> None:
        self._lines.append((now_s, self.counts["lines"]))
        while now_s - self._lines[0][0] > RATE_S:
            self._lines.popleft()

    def lines_per_s(self) -> float:
        if len(self._lines) < 2:
            return 0.0
        (first_s, first), (last_s, last) = self._lines[0], self._lines[-1]
        return round((last - first) / (last_s - first_s), 1)

    def latency(self) -> Latency:
        """The percentiles are of the latest shots."""
        if not (ordered := sorted(self._latencies_ms)):
            return Latency()
        p50, p99 = (ordered[min(int(share * len(ordered)), len(ordered) - 1)] for share in (0.5, 0.99))
        return Latency(round(p50, 3), round(p99, 3), round(self._longest_ms, 3))

"""What every stage is given, and what it offers its runner."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from inline.settings.bundles import Bundle
from inline.settings.line import LineFile
from inline.stages.events import Event
from inline.stages.faults import Fault
from inline.stages.messages import Command, Commit, Message
from inline.stages.ring import Ring
from inline.stages.travel import Travel

Made = TypeVar("Made")
KEPT_BUNDLES = 4


@dataclass(frozen=True)
class Context:
    file: LineFile
    clock: Callable[[], float]  # host monotonic seconds, or virtual ones
    travel: Travel
    camera: int = 0  # for a stage that serves one
    raw: Ring | None = None
    tiles: Ring | None = None
    restarts: int = 0
    workers: int = 1


class Stage:
    def __init__(self, context: Context):
        self.context, self.line = context, context.file.line
        self.finished = False
        self.counts: Counter[str] = Counter()  # since the runner last took them
        self.events: list[Event] = []
        self.gauges: dict[str, Any] = {}
        self._raised: dict[Fault, tuple[str, float]] = {}

    def receive(self, messages: Sequence[Message]) -> Iterator[Message]:
        """Takes whatever was waiting. Each message that it yields is sent at once."""
        return iter(())

    def interrupted(self) -> None:
        """Messages were lost before those that come next."""

    def poll(self) -> Iterator[Message]:
        """Called after each `receive`, and when `due_s` comes or one of `descriptors` is readable."""
        return iter(())

    def due_s(self) -> float:
        return math.inf

    def descriptors(self) -> list[int]:
        return []

    def prepare(self, bundle: Bundle) -> None:
        """Called from another thread while the stage works."""

    def obey(self, command: Command) -> Any:
        """Returns the answer, or raises InputError."""

    def close(self) -> None:
        pass

    def start_with(self, bundles: Sequence[Bundle], commits: Sequence[Commit]) -> None:
        for bundle in bundles:
            self.prepare(bundle)
        for commit in commits:
            self.obey(commit)

    def take_news(self) -> tuple[dict[str, int], dict[str, Any], list[Event]]:
        """The counts and events since the last call, and the gauges."""
        news = dict(self.counts), dict(self.gauges), self.events
        self.counts, self.events = Counter(), []
        self.gauges.pop("latencies_ms", None)
        return news

    def raise_fault(self, fault: Fault, detail: str, for_s: float = math.inf) -> None:
        self._raised[fault] = detail, self.context.clock() + for_s

    def set_fault(self, fault: Fault, detail: str | None) -> None:
        """Holds a fault for as long as there is a detail."""
        if detail:
            self.raise_fault(fault, detail)
        else:
            self._raised.pop(fault, None)

    def faults(self) -> dict[Fault, str]:
        now_s = self.context.clock()
        return {fault: detail for fault, (detail, until_s) in self._raised.items() if now_s < until_s}


class Prepared(Generic[Made]):
    """What a stage has made of each bundle, by number. Those older than the last few in use are forgotten."""

    def __init__(self) -> None:
        self._made: dict[int, Made] = {}
        self._used: list[int] = []

    def __setitem__(self, number: int, made: Made) -> None:
        self._made[number] = made

    def __getitem__(self, number: int) -> Made:
        if number not in self._used:
            self._used = sorted([*self._used, number])[-KEPT_BUNDLES:]
            for old in [old for old in list(self._made) if old < min(number, self._used[0])]:
                del self._made[old]
        return self._made[number]

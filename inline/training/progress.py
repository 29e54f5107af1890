"""Telling a caller how far the work has come."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from inline.parallel import Item, Result, in_threads

# Takes what is being done, and the share of all the work that is finished. It may raise to stop the work.
Listener = Callable[[str, float], None]


@dataclass(frozen=True)
class Progress:
    """One stretch of the work."""

    listener: Listener | None = None
    doing: str = ""
    start: float = 0.0
    end: float = 1.0

    def part(self, doing: str, start: float, end: float) -> "Progress":
        span = self.end - self.start
        part = Progress(self.listener, doing or self.doing, self.start + start * span, self.start + end * span)
        part.at(0)
        return part

    def at(self, share: float) -> None:
        if self.listener and self.doing:
            self.listener(self.doing, self.start + share * (self.end - self.start))

    def over(self, items: Sequence[Item]) -> Iterator[Item]:
        for done, item in enumerate(items, 1):
            yield item
            self.at(done / len(items))

    def in_threads(self, work: Callable[[Item], Result], items: Sequence[Item], most: int = 1024) -> list[Result]:
        return [result for _, result in zip(self.over(items), in_threads(work, items, most), strict=True)]


SILENT = Progress()

"""What the supervisor and the stages hand to the readers."""

from collections import Counter
from typing import Any

from msgspec import Struct, field

from inline.settings.bundles import Bundle
from inline.stages.base import Stage
from inline.stages.messages import Labelled, Wire


class Entry(Struct, array_like=True, gc=False):
    time: float  # UTC seconds since 1970
    topic: str
    content: bytes  # JSON


class Store(Wire):
    """A batch of the journal. It is sent again until it is on the disk, and is stored once."""

    run: str
    number: int
    time: float
    lot: str
    counts: dict[str, int] = field(default_factory=Counter)
    entries: list[Entry] = field(default_factory=list)
    bundles: list[Bundle] = field(default_factory=list)  # to archive


class Record(Wire):
    """Raw lines: the next so many seconds, or those around each of the next so many ejections."""

    seconds: float | None = None
    ejections: int | None = None


class Overheard(Wire):
    """What `grade` has been given and has said since its last report."""

    labelled: list[Labelled]
    verdicts: list[bytes]  # JSON


class Reader(Stage):
    """A process that sorting does not depend on."""

    def overhear(self, heard: Overheard) -> None:
        pass

    def carry_out(self, order: Store | Record) -> Any:
        """Returns the answer, or a future of it, or raises InputError."""

"""What stages tell the world. Each kind is a telemetry topic, named by its tag."""

from typing import Literal

from msgspec import Struct

from inline.grading.verdicts import Verdict


class Event(Struct, tag_field="topic"):
    pass


class Provenance(Struct, frozen=True):
    """SHA-256 digests, cut to 16 hexadecimal digits. Models and references are by camera."""

    recipe: str
    models: dict[str, str]
    references: dict[str, str]


class VerdictGiven(Verdict, Event, tag="verdict", tag_field="topic"):
    made_by: Provenance


class ShotEnded(Event, tag="shot"):
    piece: int | None
    outlet: str
    outcome: str
    pulses: list[tuple[int, int, float, float]]  # first valve, valve count, from mm, to mm


class Escape(Event, tag="escape"):
    piece: int | None
    outlet: str
    along_mm: float
    cause: str


class Gap(Event, tag="gap"):
    camera: str
    from_mm: float
    to_mm: float
    lines: int
    cause: str
    handled: Literal["bridged", "ejected", "passed"]


class ReadyChanged(Event, tag="ready"):
    ready: bool
    along_mm: float  # the belt at the nearest nozzles

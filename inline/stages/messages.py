"""What passes between the stages, and what the supervisor tells them. Cameras go by their place in the line file."""

import math
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from drivers.valves.base import Arming
from inline.grading.geometry import Stretch
from inline.settings.bundles import Bundle, Calibration

FIRED, LATE, OUT_OF_REACH, VALVES_OFF = "fired", "late", "out of reach", "valves off"  # outcomes of shots


class Wire(Struct, tag=True, array_like=True, gc=False):
    pass


class Loss(StrEnum):
    """Why lines were not inspected."""

    DROPPED = "dropped by the camera"
    DAMAGED = "damaged"
    NO_POSITION = "belt position unknown"
    OVERLOAD = "not reached in time"
    INTERRUPTED = "a stage was interrupted"
    LAMP = "bad light"
    FROZEN = "frozen picture"
    NO_REFERENCES = "no references"


class Frames(Wire):
    """Frames that lie side by side in a camera's ring."""

    camera: int
    entry: int  # of the first frame's first line
    ids: list[int]
    times_s: list[float]
    damaged: list[int]  # ids
    restarts: int  # of the camera's process, since ids start afresh with each


class Strip(Wire):
    """Lines that follow each other on the belt, or with `loss`, a gap.

    Line i covers edges_mm[i] to edges_mm[i + 1]. One with no length shows belt that was seen already.
    """

    camera: int
    lines: int
    edges_mm: list[float]
    entry: int = 0
    loss: Loss | None = None
    calibration: int = 0  # by number
    setup: int = 0
    former_setup: int = 0  # differs for as long as pieces that began before `setup_from_mm` can last
    setup_from_mm: float = 0.0
    lamp: float = 0.0  # what reflectance is divided by: 0 until `calibrate`, or a recording, says
    frame_s: float | None = None  # when an area camera took it. A line camera's lines have the times of their places.

    def lost(self, loss: Loss) -> "Strip":
        return replace(self, edges_mm=[self.edges_mm[0], self.edges_mm[-1]], loss=loss)

    def part(self, start: int, stop: int) -> "Strip":
        return replace(self, lines=stop - start, edges_mm=self.edges_mm[start : stop + 1], entry=self.entry + start)

    def continues(self, other: "Strip") -> bool:
        return (
            not (self.loss or other.loss)
            and (self.entry, self.edges_mm[0]) == (other.entry + other.lines, other.edges_mm[-1])
            and (self.calibration, self.setup, self.former_setup, self.lamp)
            == (other.calibration, other.setup, other.former_setup, other.lamp)
        )


class Tiled(Wire):
    strip: Strip
    entry: int = 0  # in the ring of tiles
    tiles: int = 0

    @property
    def camera(self) -> int:
        return self.strip.camera


class Labelled(Wire):
    strip: Strip
    runs: bytes = b""

    @property
    def camera(self) -> int:
        return self.strip.camera


class Shot(Struct, array_like=True, gc=False):
    piece: int | None  # None for a gap
    outlet: str
    stretches: list[Stretch]
    to_mm: float  # where its cover ends
    along_mm: float
    across_mm: float
    seen_mm: float  # the travel at which its last line was captured
    frame_s: float | None = None  # or the time, if an area camera's frame settled it


class Verdicts(Wire):
    shots: list[Shot]
    decided_mm: float  # every shot that starts before here has been sent
    blind_mm: float  # belt before here may be neither inspected nor blown clear
    complete_mm: float


class ShotOutcome(Wire):
    piece: int | None
    outlet: str
    along_mm: float
    outcome: str  # "fired", or why not
    air: list[tuple[float, float, float, float]]  # across from, across to, along from, along to; if it was fired


class End(Wire):
    """A camera's last message, which each stage passes on behind its own."""

    camera: int


Message = Frames | Strip | Tiled | Labelled | Verdicts | ShotOutcome | End


class Start(Wire):
    """To a camera."""

    at_s: float = 0.0  # the same for each, so that recordings play in step


class Stop(Wire):
    """To a camera, which answers with End."""


class Shutter(Wire):
    closed: bool


class Expect(Wire):
    """Which reference is being taken, if any. A simulated plant then does what an operator would."""

    kind: str | None


class Prepare(Wire):
    """Make ready to use these, without holding up the lines that are passing."""

    bundle: Bundle


class Commit(Wire):
    """To `assemble`, once every stage has prepared: a setup starts at a belt position, a calibration at once."""

    number: int
    camera: int | None = None  # of a calibration

    @classmethod
    def of(cls, bundle: Bundle) -> "Commit":
        return cls(bundle.number, bundle.camera if isinstance(bundle, Calibration) else None)


class Arm(Wire):
    arming: Arming
    deliberate: bool = False  # an operator's start, which lifts the permit latch
    lease_s: float = math.inf  # sorting stops unless it is said again within this time


class Fire(Wire):
    """Test shots, one valve after another."""

    controller: str
    valves: list[int]
    on_ms: float
    every_ms: float


Command = Start | Stop | Shutter | Expect | Prepare | Commit | Arm | Fire

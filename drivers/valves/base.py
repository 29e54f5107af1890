"""What the line needs from a bank of valves.

A driver never blocks and starts no thread. Times are the host's monotonic seconds. A *position* is such a time or,
on a line with an encoder, an encoder count; test shots are always in seconds, since the belt may be standing.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import NamedTuple, Protocol

MOST_WAITING = 20_000  # pulses in the host, beyond which the outcome is FULL


class Pulse(NamedTuple):
    """Pulses may come in any order and may overlap: a valve is open while any covers it, within its limits."""

    id: int
    first_valve: int  # from 0
    valve_count: int
    start: float  # a position
    end: float


class Outcome(IntEnum):
    """What became of a pulse. Each pulse gets exactly one."""

    FIRED = 0  # reported once it has ended
    LATE = 1  # never fired
    FULL = 2  # never fired: no room in the queue
    LIMITED = 3  # the on-time or duty limit held at least one of its valves shut, for some or all of it
    CLEARED = 4  # refused or cut short: not armed, or the permit or maintenance input opened
    LOST = 5  # the link went down or the host fell silent; it may or may not have fired


class Arming(Enum):
    OFF = "off"  # at once: clears the queue and closes every valve
    LIVE = "live"
    TEST = "test"  # fires only while the maintenance input is on
    DRAIN = "drain"  # ready low and no new pulses, but those already submitted while live still fire

    def mode_after(self, mode: "Arming") -> "Arming":
        """OFF, LIVE or TEST, given the last such. A change of mode clears the queue."""
        if self is Arming.DRAIN:
            return Arming.LIVE if mode is Arming.LIVE else Arming.OFF
        return self


class Status(NamedTuple):
    """The controller as last heard. While it is not connected, every input reads False."""

    connected: bool = False
    why_not: str | None = "the valve controller has not answered yet"
    ready: bool = False  # the output as it really is
    permit: bool = False
    maintenance: bool = False
    air: bool = False
    belt_running: bool = False
    latched: bool = False  # the permit has opened: nothing fires until `rearm`


@dataclass
class Counters:
    connections: int = 0
    resets: int = 0  # restarts of the controller; the encoder count carries on, but misses the travel meanwhile
    ready_lapses: int = 0  # times that the controller dropped ready because uninspected belt arrived
    bad_frames: int = 0  # in either direction
    resent_pulses: int = 0


class ValveBank(Protocol):
    """Starts disconnected and `OFF`. Arming and `set_ready` are remembered across a reconnection."""

    status: Status  # replaced when it changes, so `is` tells
    counters: Counters
    # With an encoder, both edges of a pulse come this long before their counts, at whatever speed the belt then has.
    lead_s: float

    def service(self, now_s: float) -> list[tuple[int, Outcome]]:
        """Does all reading, writing and reconnecting. Returns the id and outcome of each pulse that has finished."""

    def fileno(self) -> int | None:
        """Call `service` when this is readable. It changes with each reconnection, and is None in between."""

    def due_s(self) -> float:
        """The latest time for the next `service`. It may be in the past."""

    def submit(self, pulses: Iterable[Pulse]) -> None:
        """The next `service` sends them. Raises ValueError for valves that the bank lacks."""

    def arm(self, arming: Arming) -> None: ...

    def rearm(self) -> None:
        """An operator's deliberate start: lifts the permit latch, if the permit is closed now."""

    def set_ready(self, wanted: bool, inspected_until: float) -> None:
        """Every pulse that starts before that position has been submitted. Ready falls when the belt gets there."""

    def take_readings(self) -> list[tuple[float, int]]:
        """The encoder's (time, unwrapped count), every 4 or 8 ms since the last call. Empty without an encoder."""

    @property
    def idle(self) -> bool:
        """Every pulse has had its outcome, and the controller, if connected, has heard the latest arming."""

    def close(self) -> None:
        """Tells the controller to close every valve and drop ready, and lets go of the port."""


def check_pulse(pulse: Pulse, valve_count: int) -> None:
    if not 0 <= pulse.first_valve < pulse.first_valve + pulse.valve_count <= valve_count:
        raise ValueError(f"{pulse} is outside the bank of {valve_count} valves")
    if not 0 <= pulse.end - pulse.start < float("inf"):
        raise ValueError(f"{pulse} does not end after it starts")

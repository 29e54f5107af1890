"""Pulses between `submit` and their outcome: held back, given a slot in the controller, sent, and sent again."""

import heapq
from collections import deque
from collections.abc import Callable
from itertools import islice
from math import inf
from typing import NamedTuple

from drivers.valves import wire
from drivers.valves.base import MOST_WAITING, Outcome, Pulse


class _Placed(NamedTuple):
    slot: int
    pulse: Pulse
    start: int  # ticks or counts
    length: int


class Outbox:
    """Pulses are numbered as they get their slots, and the controller takes them only in that order."""

    def __init__(self) -> None:
        self.finished: list[tuple[int, Outcome]] = []
        self.sent = 0  # the number of the next pulse to go on the wire
        self.acknowledged = 0
        self._held: list[tuple[float, Pulse]] = []
        self._unacknowledged: deque[_Placed] = deque()
        self._ids: dict[int, int] = {}  # by slot
        self._free: list[int] = []
        self._reserve = 0
        self._starved = False

    @property
    def empty(self) -> bool:
        return not (self._held or self._ids)

    @property
    def in_controller(self) -> int:
        return len(self._ids)

    @property
    def unsent(self) -> int:
        return self.acknowledged + len(self._unacknowledged) - self.sent

    def restart(self, slots: int) -> None:
        """For a new session, or for none, with no slots."""
        self.drop_held(Outcome.LOST)
        self.finished += [(pulse_id, Outcome.LOST) for pulse_id in self._ids.values()]
        self._ids.clear()
        self._unacknowledged.clear()
        self._free = list(range(slots))
        self._reserve = slots * 3 // 4
        self.sent = self.acknowledged = 0

    def hold(self, pulse: Pulse) -> None:
        if len(self._held) < MOST_WAITING:
            heapq.heappush(self._held, (pulse.start, pulse))
        else:
            self.finished.append((pulse.id, Outcome.FULL))

    def drop_held(self, outcome: Outcome) -> None:
        self.finished += [(pulse.id, outcome) for _, pulse in self._held]
        self._held.clear()

    def place(self, position: float, reachable: float, horizon: float, convert: Callable[[float], int]) -> None:
        """Gives slots to the earliest pulses, a command's worth at a time, so that an urgent one can still go first.

        Most of the queue is kept for pulses that start before the horizon. Those before `reachable` may arrive late.
        """
        held, free = self._held, self._free
        room = wire.MOST_PULSES - self.unsent
        # Under overload, a slot spent on a pulse that arrives late would only make the next one late too.
        too_near = reachable if self._starved else position
        while held:
            start, pulse = held[0]
            if start <= too_near:
                self.finished.append((pulse.id, Outcome.FULL if self._starved else Outcome.LATE))
            elif room > 0 and len(free) > (0 if start < horizon else self._reserve):
                slot, first = free.pop(), convert(start)
                length = min(max(convert(pulse.end) - first, 1), wire.LONGEST_PULSE)
                self._ids[slot] = pulse.id
                room -= 1
                self._unacknowledged.append(_Placed(slot, pulse, first, length))
            else:
                break
            heapq.heappop(held)
        self._starved = bool(held) and held[0][0] < horizon

    def next_batch(self) -> tuple[int, bytes]:
        """Takes as many unsent pulses as one command can carry. Returns their base and their bytes."""
        batch: list[_Placed] = []
        base = last = 0
        for placed in islice(self._unacknowledged, self.sent - self.acknowledged, None):
            low, high = (min(base, placed.start), max(last, placed.start)) if batch else (placed.start, placed.start)
            if high - low > 0xFFFF or len(batch) == wire.MOST_PULSES:
                break
            base, last = low, high
            batch.append(placed)
        self.sent += len(batch)
        return base, b"".join(
            wire.PULSE.pack(slot, pulse.first_valve, pulse.first_valve + pulse.valve_count - 1, start - base, length)
            for slot, pulse, start, length in batch
        )

    def earliest_unsent(self) -> float:
        earliest = self._held[0][0] if self._held else inf
        for placed in islice(self._unacknowledged, self.sent - self.acknowledged, None):
            earliest = min(earliest, placed.pulse.start)
        return earliest

    def acknowledge(self, next_pulse: int) -> None:
        while self.acknowledged < next_pulse and self._unacknowledged:
            self._unacknowledged.popleft()
            self.acknowledged += 1
        self.sent = max(self.sent, self.acknowledged)

    def rewind(self) -> int:
        """Returns how many pulses will be sent again."""
        again, self.sent = self.sent - self.acknowledged, self.acknowledged
        return again

    def finish(self, slot: int, outcome: Outcome) -> None:
        if slot in self._ids:
            self.finished.append((self._ids.pop(slot), outcome))
            self._free.append(slot)

"""A valve controller in Python that keeps to docs/protocol.md, driven by explicit time in the host's seconds."""

import heapq
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from math import floor, inf
from typing import NamedTuple

from drivers.valves import wire
from drivers.valves.base import Outcome
from drivers.valves.clock import unwrap
from drivers.valves.limits import Valves
from drivers.valves.wire import Mode

TICKS_PER_S = 62_500
REPORT_TICKS = 256
SPEED_TICKS = 1024  # the belt's speed is its travel over this long
CROSSING_S = 1e-5  # how finely the moment of reaching a count is found
_START, _END = 0, 1


@dataclass(frozen=True)
class Inputs:
    permit: bool = True
    maintenance: bool = False
    air: bool = True
    belt_running: bool = True


class Opening(NamedTuple):
    valve: int
    opened_s: float
    closed_s: float


class VirtualController:
    """`encoder` gives the count at any time up to the latest given to `advance`, and may be replaced."""

    paces_input = False

    def __init__(
        self,
        start_s: float = 0.0,
        *,
        encoder: Callable[[float], float] = lambda _: 0.0,
        clock_error_ppm: float = 100.0,
        valves: int = 256,
        slots: int = 255,
    ) -> None:
        self.now_s = start_s
        self.encoder = encoder
        self.inputs = Inputs()
        self.ready = False
        self.sent: deque[tuple[float, bytes]] = deque()  # frames for the host, with their times
        self._ready_changes: list[tuple[float, bool]] = []
        self._tick_s = 1 / (TICKS_PER_S * (1 + clock_error_ppm / 1e6))
        self._valve_count, self._slot_count = valves, slots
        self._openings: list[Opening] = []
        self._valves = Valves(valves, lambda *opening: self._openings.append(Opening(*opening)))
        self._pulses: dict[int, range] = {}  # by slot
        self._started: set[int] = set()
        self._edges: list[tuple[int, int, int]] = []  # a heap of position, start or end, slot
        self._outcomes = bytearray(512)
        self._outcomes_made = self._outcomes_sent = 0
        self._count_at_reset = 0
        self._silent_s: float = inf
        self._inspected: float = -inf
        self._reset()

    def reset(self) -> None:
        """As when its power dips."""
        self._reset()
        self._count_at_reset = floor(self.encoder(self.now_s))

    def set_inputs(self, inputs: Inputs) -> None:
        opened = self.inputs.permit and not inputs.permit
        self.inputs = inputs
        if opened:
            self._trip()
        if not self._may_fire():
            self._clear(Outcome.CLEARED)
        self._update_ready()

    def take_openings(self) -> list[Opening]:
        """Each time that a valve was open and has closed again, since the last call."""
        openings, self._openings = self._openings, []
        return openings

    def open_valves(self) -> dict[int, float]:
        """Those open now, and since when."""
        return dict(self._valves.open_since_s)

    def take_ready_changes(self) -> list[tuple[float, bool]]:
        changes, self._ready_changes = self._ready_changes, []
        return changes

    def advance(self, until_s: float) -> None:
        while self.now_s < until_s:
            step_s = min(until_s, self.next_report_s, self._silent_s, self._valves.next_cut_s)
            mark = min(self._edges[0][0] if self._edges else inf, self._inspected if self.ready else inf)
            if mark < inf and self._position(step_s) >= mark:
                self.now_s = self._reaches_s(mark, step_s)
                self._pass(mark)
                continue
            self.now_s = step_s
            if step_s >= self._valves.next_cut_s:
                self._valves.cut(step_s)
            if step_s >= self._silent_s:
                self._silent_s, self._mode = inf, Mode.OFF
                self._clear(Outcome.LOST)
                self._update_ready()
            if step_s >= self.next_report_s:
                self._report()

    def receive(self, data: bytes) -> None:
        for message in self._deframer.feed(data):
            pulse_bytes = len(message) - wire.COMMAND.size
            if message[0] == wire.HELLO_KIND:
                self._hear_hello(message)
            elif message[0] == wire.COMMAND_KIND and pulse_bytes >= 0 and pulse_bytes % wire.PULSE.size == 0:
                if self._session:
                    self._hear_command(message)
            else:
                self._deframer.bad_frames += 1

    def _reset(self) -> None:
        self._reset_s = self.now_s
        self.next_report_s = self.now_s + REPORT_TICKS * self._tick_s
        self._deframer = wire.Deframer()
        self._first_session = self._trip_number = 0
        self._latched = False
        self._begin(session=0, has_encoder=False)
        if not self.inputs.permit:
            self._trip()

    def _begin(self, session: int, has_encoder: bool) -> None:
        self._clear(Outcome.LOST)
        self._session, self._has_encoder = session, has_encoder
        self._first_session = self._first_session or session
        self._mode, self._ready_wanted, self._inspected = Mode.OFF, False, -inf
        self._half_pace = False
        self._silent_s, self._silence_s, self._command_s = inf, inf, -inf
        self._command = self._next_pulse = self._lapses = self._lead_ticks = self._lead_counts = 0
        self._outcomes_made = self._outcomes_sent = self._deframer.bad_frames = 0
        self._update_ready()

    def _hear_hello(self, message: bytes) -> None:
        if len(message) == wire.HELLO.size and message[1] == wire.VERSION:
            _, _, session, flags, longest_ms, duty, silence_ms = wire.HELLO.unpack(message)
            self._begin(session, bool(flags & wire.HAS_ENCODER))
            self._valves.longest_s, self._valves.duty = min(longest_ms, 1000) / 1000, min(max(duty, 1), 256) / 256
            self._silence_s = min(silence_ms, 1000) / 1000
            if flags & wire.KEEP_LATCHED:
                self._trip()
        sessions, sizes = (self._session, self._first_session), (TICKS_PER_S, self._valve_count, self._slot_count)
        self._send(wire.DESCRIPTION.pack(wire.DESCRIPTION_KIND, wire.VERSION, *sessions, *sizes, False))

    def _hear_command(self, message: bytes) -> None:
        _, self._command, flags, trip, outcome, self._lead_ticks, inspected, first, base = wire.COMMAND.unpack_from(
            message
        )
        self._command_s, self._silent_s = self.now_s, self.now_s + self._silence_s
        mode = Mode((flags & wire.MODE_BITS) % 3)
        if mode is not self._mode:
            self._clear(Outcome.CLEARED)
            self._mode, self._inspected = mode, -inf
        if trip == self._trip_number and self.inputs.permit:
            self._latched = False
        if flags & wire.REPEAT_OUTCOMES:
            self._outcomes_sent = outcome
        self._ready_wanted, self._half_pace = bool(flags & wire.READY_WANTED), bool(flags & wire.HALF_PACE)
        if first == self._next_pulse:
            position = self._position(self.now_s)
            for slot, first_valve, last_valve, after, length in wire.PULSE.iter_unpack(message[wire.COMMAND.size :]):
                self._queue(slot, range(first_valve, last_valve + 1), unwrap(base + after, position), length, position)
                self._next_pulse = self._next_pulse + 1 & 0xFFFF
            self._inspected = unwrap(inspected, position) if self._ready_wanted else -inf
        self._update_ready()

    def _queue(self, slot: int, valves: range, start: int, length: int, position: int) -> None:
        if slot >= self._slot_count or slot in self._pulses:
            self._finish(slot, Outcome.FULL)
        elif not (self._may_fire() and length and valves and valves.stop <= self._valve_count):
            self._finish(slot, Outcome.CLEARED)
        elif start <= position:
            self._finish(slot, Outcome.LATE)
        else:
            self._pulses[slot] = valves
            heapq.heappush(self._edges, (start, _START, slot))
            heapq.heappush(self._edges, (start + length, _END, slot))

    def _pass(self, mark: float) -> None:
        while self._edges and self._edges[0][0] <= mark:
            _, edge, slot = heapq.heappop(self._edges)
            if edge == _START:
                self._started.add(slot)
                self._valves.cover(self._pulses[slot], self.now_s)
            else:
                self._started.remove(slot)
                limited = self._valves.uncover(self._pulses.pop(slot), self.now_s)
                self._finish(slot, Outcome.LIMITED if limited else Outcome.FIRED)
        if self.ready and self._inspected <= mark:
            self._inspected = -inf
            self._update_ready()
            self._lapses += 1

    def _clear(self, outcome: Outcome) -> None:
        for slot, valves in self._pulses.items():
            if slot in self._started:
                self._valves.uncover(valves, self.now_s)
            self._finish(slot, outcome)
        self._pulses, self._started, self._edges = {}, set(), []

    def _finish(self, slot: int, outcome: Outcome) -> None:
        at = 2 * self._outcomes_made
        self._outcomes[at : at + 2] = slot, outcome
        self._outcomes_made = self._outcomes_made + 1 & 0xFF

    def _trip(self) -> None:
        self._latched, self._trip_number = True, self._trip_number % 255 + 1

    def _may_fire(self) -> bool:
        armed = self._mode is Mode.LIVE or (self._mode is Mode.TEST and self.inputs.maintenance)
        return armed and not self._latched

    def _update_ready(self) -> None:
        wanted = self._ready_wanted and self._mode is Mode.LIVE and not self._latched and self.inputs.air
        ready = wanted and self._position(self.now_s) < self._inspected
        if ready != self.ready:
            self.ready = ready
            self._ready_changes.append((self.now_s, ready))

    def _report(self) -> None:
        now_s, inputs = self.now_s, self.inputs
        self.next_report_s += (REPORT_TICKS << self._half_pace) * self._tick_s
        count = self._count(now_s)
        if self._lead_ticks or self._lead_counts:
            travel = count - self._count(max(now_s - SPEED_TICKS * self._tick_s, self._reset_s))
            self._lead_counts = round(max(travel, 0) * self._lead_ticks / SPEED_TICKS)
        flags = wire.PERMIT * inputs.permit | wire.MAINTENANCE * inputs.maintenance | wire.AIR * inputs.air
        flags |= wire.BELT_RUNNING * inputs.belt_running | wire.READY * self.ready | wire.LATCHED * self._latched
        first = self._outcomes_sent
        last = first + min(self._outcomes_made - first & 0xFF, wire.MOST_OUTCOMES)
        self._outcomes_sent = last & 0xFF
        header = wire.REPORT.pack(
            wire.REPORT_KIND,
            flags | wire.GREETED * bool(self._session),
            self._ticks(now_s) & 0xFFFFFFFF,
            count & 0xFFFFFFFF,
            self._command,
            int(min((now_s - self._command_s) / self._tick_s, wire.OLDEST_AGE)),
            self._next_pulse,
            first,
            self._trip_number,
            self._lapses & 0xFF,
            self._deframer.bad_frames & 0xFF,
        )
        self._send(header + self._outcomes[2 * first : 2 * last] + self._outcomes[: max(2 * last - 512, 0)])

    def _send(self, message: bytes) -> None:
        self.sent.append((self.now_s, wire.frame(message)))

    def _ticks(self, time_s: float) -> int:
        return wire.FIRST_TICK + floor((time_s - self._reset_s) / self._tick_s + 1e-3)

    def _count(self, time_s: float) -> int:
        return wire.FIRST_COUNT + floor(self.encoder(time_s)) - self._count_at_reset

    def _position(self, time_s: float) -> int:
        if self._has_encoder and self._mode is Mode.LIVE:
            return self._count(time_s) + self._lead_counts
        return self._ticks(time_s)

    def _reaches_s(self, mark: float, by_s: float) -> float:
        before_s = self.now_s
        if not (self._has_encoder and self._mode is Mode.LIVE):
            return min(max(self._reset_s + (mark - wire.FIRST_TICK) * self._tick_s, before_s), by_s)
        while by_s - before_s > CROSSING_S:
            middle_s = (before_s + by_s) / 2
            before_s, by_s = (before_s, middle_s) if self._position(middle_s) >= mark else (middle_s, by_s)
        return by_s

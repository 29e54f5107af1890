"""One conversation with a controller, from its description on: commands out, reports in, and no I/O."""

from collections import deque
from math import inf
from typing import NamedTuple

from drivers.errors import DeviceError
from drivers.valves import wire
from drivers.valves.base import Counters, Outcome
from drivers.valves.clock import ClockFit, unwrap, within_reach
from drivers.valves.outbox import Outbox
from drivers.valves.wire import Mode

AHEAD_S = 0.2  # a pulse this near takes any free slot, which leaves time to send it several times
LEAST_AHEAD_COUNTS = 256  # for a belt that is starting
JITTERY_S = 0.008  # on such a link, reports that wait behind each other tell the clock fit little
BURST_S = 0.002  # of slack, so that a new pulse need not wait behind a heartbeat
SPEED_READINGS = 8
MOST_READINGS = 4096  # kept for a caller that does not take them
_OUTCOMES = tuple(Outcome)


class Wishes(NamedTuple):
    mode: Mode
    ready: bool
    inspected_until: float
    lead_s: float


class _Sent(NamedTuple):
    number: int
    written_s: float
    earliest_arrival_s: float
    pulses_sent: int


class Session:
    def __init__(
        self, outbox: Outbox, counters: Counters, clock: ClockFit, baud: int, count_offset: int | None, count: int
    ) -> None:
        """Counts are the controller's plus the offset. With no offset, they carry on from `count`."""
        self.clock = clock
        self.count, self.count_offset = count, count_offset
        self.readings: deque[tuple[float, int]] = deque(maxlen=MOST_READINGS)
        self.flags = 0
        self.commands = 0  # sent so far, which is the last one's number
        self.echoed = 0
        self.rested_s = -inf  # the earliest time for the next command
        self.repeat_outcomes = False
        self._outbox, self._counters = outbox, counters
        self._byte_s = wire.BITS_PER_BYTE / baud
        self._recent: deque[tuple[float, int]] = deque(maxlen=SPEED_READINGS)
        self._unechoed: deque[_Sent] = deque()
        self._slowest_echo_s = 0.0  # lately
        self._last_echoed: _Sent | None = None
        # Until a report echoes these commands, it cannot show whether sending or asking again has worked.
        self._rewound_at = self._asked_at = 0
        self._next_outcome = self._trip = self._trip_acknowledged = self._lapses = self._bad_frames = 0

    def unanswered_since_s(self) -> float:
        return self._unechoed[0].written_s if self._unechoed else inf

    def rearm(self) -> None:
        if self.flags & wire.PERMIT and self.flags & wire.LATCHED:
            self._trip_acknowledged = self._trip

    def place_pulses(self, now_s: float, in_counts: bool, lead_s: float) -> None:
        reach_s = self._slowest_echo_s + max(self.rested_s - now_s, 0)
        if not in_counts:
            self._outbox.place(now_s, now_s + reach_s, now_s + AHEAD_S, self.clock.ticks)
            return
        (then_s, then), (last_s, last) = self._recent[0], self._recent[-1]
        speed = (last - then) / (last_s - then_s) if last_s > then_s else 0.0
        horizon = self.count + max(speed * AHEAD_S, LEAST_AHEAD_COUNTS)
        self._outbox.place(self.count, self.count + speed * (reach_s + lead_s), horizon, self._to_count)

    def command(self, wishes: Wishes, in_counts: bool, now_s: float) -> bytes:
        outbox = self._outbox
        self.commands += 1
        first_pulse = outbox.sent
        base, pulses = outbox.next_batch() if outbox.unsent else (0, b"")
        flags, inspected = wishes.mode.value, 0
        if wishes.ready:
            # The controller takes this only with every earlier pulse, so only those still to be sent hold it back.
            until = min(wishes.inspected_until, outbox.earliest_unsent())
            flags, inspected = (
                flags | wire.READY_WANTED,
                self._to_count(until) if in_counts else self.clock.ticks(until),
            )
        if self.clock.jitter_s > JITTERY_S:
            flags |= wire.HALF_PACE
        if self.repeat_outcomes:
            flags, self._asked_at, self.repeat_outcomes = flags | wire.REPEAT_OUTCOMES, self.commands, False
        header = wire.COMMAND.pack(
            wire.COMMAND_KIND,
            self.commands & 0xFFFF,
            flags,
            self._trip_acknowledged,
            self._next_outcome,
            min(max(self.clock.span_ticks(wishes.lead_s), 0), 0xFFFF),
            inspected & 0xFFFFFFFF,
            first_pulse & 0xFFFF,
            base & 0xFFFFFFFF,
        )
        frame = wire.frame(header + pulses)
        wire_s = len(frame) * self._byte_s
        self.rested_s = max(self.rested_s + BURST_S, now_s) - BURST_S + wire_s / wire.BUSIEST_SHARE
        self._unechoed.append(_Sent(self.commands, now_s, now_s + wire_s, outbox.sent))
        return frame

    def hear(self, report: bytes, read_s: float) -> None:
        _, flags, ticks, count, echo, age, next_pulse, first_outcome, trip, lapses, bad = wire.REPORT.unpack_from(
            report
        )
        if not flags & wire.GREETED:
            raise DeviceError("the valve controller has restarted: check its power supply")
        self.flags, self._trip = flags, trip
        if trip != self._trip_acknowledged or not flags & wire.LATCHED:
            self._trip_acknowledged = 0
        self._counters.ready_lapses += lapses - self._lapses & 0xFF
        self._counters.bad_frames += bad - self._bad_frames & 0xFF
        self._lapses, self._bad_frames = lapses, bad
        ticks = self.clock.extend(ticks)
        if self.count_offset is None:
            self.count_offset = self.count - count
        self.count = unwrap(count + self.count_offset, self.count)

        self._outbox.acknowledge(unwrap(next_pulse, self._outbox.acknowledged, 16))
        self._hear_echo(
            unwrap(echo, self.commands, 16), age, read_s - (len(report) + wire.FRAMING_BYTES) * self._byte_s
        )
        self._hear_outcomes(first_outcome, report[wire.REPORT.size :])
        if self.clock.settled:
            # A new fit may move the clock back a little, and readings must stay in order.
            time_s = max(self.clock.seconds(ticks), self._recent[-1][0] + 1e-6 if self._recent else -inf)
            self._recent.append((time_s, self.count))
            self.readings.append((time_s, self.count))

    def _hear_echo(self, number: int, age: int, latest_stamp_s: float) -> None:
        while self._unechoed and self._unechoed[0].number <= number:
            self._last_echoed = self._unechoed.popleft()
        sent = self._last_echoed
        if sent is None or sent.number != number:
            return
        if number != self.echoed:
            self._slowest_echo_s = max(latest_stamp_s - sent.written_s, 0.95 * self._slowest_echo_s)
        self.echoed = number
        if age != wire.OLDEST_AGE:
            ticks = self.clock.latest_ticks
            self.clock.exchange(sent.earliest_arrival_s, ticks - age, ticks, latest_stamp_s)
            if self.clock.contradicted:
                raise DeviceError("the valve controller's clock does not keep step with this computer's")
        if number >= self._rewound_at and self._outbox.acknowledged < sent.pulses_sent:
            self._counters.resent_pulses += self._outbox.rewind()
            self._rewound_at = self.commands + 1

    def _hear_outcomes(self, first: int, pairs: bytes) -> None:
        if first != self._next_outcome:
            self.repeat_outcomes = self.repeat_outcomes or self.echoed >= self._asked_at
            return
        for slot, code in zip(pairs[::2], pairs[1::2], strict=False):
            self._outbox.finish(slot, _OUTCOMES[code] if code < len(_OUTCOMES) else Outcome.LOST)
        self._next_outcome = first + len(pairs) // 2 & 0xFF

    def _to_count(self, count: float) -> int:
        return round(within_reach(count, self.count)) - (self.count_offset or 0)

"""The valve bank behind a serial controller: finds it, keeps a session with it, and finds it again."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from math import inf

from drivers.errors import DeviceError
from drivers.valves import wire
from drivers.valves.base import Arming, Counters, Outcome, Pulse, Status, check_pulse
from drivers.valves.clock import ClockFit
from drivers.valves.outbox import Outbox
from drivers.valves.ports import Port
from drivers.valves.session import Session, Wishes
from drivers.valves.settings import SerialValves
from drivers.valves.wire import Mode

REOPEN_S = 0.2
HELLO_S = 0.15  # longer than any round trip, since only an answer to the latest counts
UNANSWERED_S = 0.5  # before saying so
GREETING_S = 3.0  # before opening the port afresh; a boot loader takes about a second
CLOCK_KEPT_S = 5.0  # a fit is still good after a break this long

_MODES = {Arming.OFF: Mode.OFF, Arming.LIVE: Mode.LIVE, Arming.TEST: Mode.TEST}
_log = logging.getLogger(__name__)


class SerialLink:
    """A `ValveBank`."""

    def __init__(self, settings: SerialValves, valve_count: int, encoder: bool, port: Port) -> None:
        self.status = Status()
        self.counters = Counters()
        self.lead_s = 0.0
        self._settings, self._valve_count, self._encoder, self._port = settings, valve_count, encoder, port
        self._outbox = Outbox()
        self._deframer = wire.Deframer()
        self._session: Session | None = None
        self._opened_s: float | None = None
        self._heard_bytes = False
        self._hello = 0
        self._first_session: int | None = None  # tells one life of the controller from the next
        self._count = 0
        self._count_offset: int | None = -wire.FIRST_COUNT
        self._clock: ClockFit | None = None
        self._flags = -1
        self._arming = self._mode = Arming.OFF
        self._clearing = False  # the controller is kept off until it has given back the last mode's pulses
        self._ready_wanted, self._inspected_until = False, -inf
        self._news_in = 0  # the first command to carry the latest arming
        self._submitted = False
        self._now_s = self._next_s = self._next_batch_s = -inf

    def fileno(self) -> int | None:
        return self._port.fileno()

    def due_s(self) -> float:
        if self._outbox.finished or self._submitted:
            return self._now_s
        return self._command_due_s(self._session) if self._session else self._next_s

    def submit(self, pulses: Iterable[Pulse]) -> None:
        for pulse in pulses:
            check_pulse(pulse, self._valve_count)
            if not self.status.connected:
                self._outbox.finished.append((pulse.id, Outcome.LOST))
            elif self._arming in (Arming.OFF, Arming.DRAIN):
                self._outbox.finished.append((pulse.id, Outcome.CLEARED))
            else:
                self._outbox.hold(pulse)
                self._submitted = True

    def arm(self, arming: Arming) -> None:
        if arming is self._arming:
            return
        self._arming = arming
        mode = arming.mode_after(self._mode)
        if mode is not self._mode:
            self._mode = mode
            self._outbox.drop_held(Outcome.CLEARED)
            self._clearing = self._outbox.in_controller > 0
        self._tell_at_once()

    def rearm(self) -> None:
        if self._session:
            self._session.rearm()
            self._tell_at_once()

    def set_ready(self, wanted: bool, inspected_until: float) -> None:
        if wanted != self._ready_wanted:
            self._tell_at_once()
        self._ready_wanted, self._inspected_until = wanted, inspected_until

    def take_readings(self) -> list[tuple[float, int]]:
        if not (self._encoder and self._session):
            return []
        readings = list(self._session.readings)
        self._session.readings.clear()
        return readings

    @property
    def idle(self) -> bool:
        heard = self._session is None or self._session.echoed >= self._news_in
        return heard and self._outbox.empty and not self._outbox.finished

    def close(self) -> None:
        if self._session:
            off = self._session.command(Wishes(Mode.OFF, False, 0, 0), False, self._now_s)
            with suppress(DeviceError):
                self._port.write(off * 2, self._now_s)  # twice, as nobody will be here to repeat it
        self._disconnect("the valve controller's port has been closed")
        self._next_s = inf

    def service(self, now_s: float) -> list[tuple[int, Outcome]]:
        self._now_s, self._submitted = now_s, False
        try:
            if self._opened_s is None and now_s >= self._next_s:
                self._port.open(now_s)
                self._opened_s, self._heard_bytes = now_s, False
            if self._opened_s is not None:
                self._read(now_s)
                if self._session:
                    self._converse(self._session, now_s)
                elif now_s >= self._next_s:
                    self._greet(now_s, now_s - self._opened_s)
        except DeviceError as error:
            self._disconnect(str(error))
        finished, self._outbox.finished = self._outbox.finished, []
        return finished

    def _tell_at_once(self) -> None:
        if self._session:
            self._next_s, self._news_in = self._now_s, self._session.commands + 1

    def _disconnect(self, why: str) -> None:
        if self._session:
            self._count, self._count_offset = self._session.count, self._session.count_offset
            self._clock = self._session.clock if self._session.clock.settled else None
        self._port.close()
        self._outbox.restart(slots=0)
        self._session = self._opened_s = None
        self._next_s = self._now_s + REOPEN_S
        self._say_why_not(why)

    def _say_why_not(self, why: str) -> None:
        self._flags = -1
        if why != self.status.why_not:
            self.status = Status(why_not=why, latched=self.status.latched)

    def _greet(self, now_s: float, waited_s: float) -> None:
        if waited_s > UNANSWERED_S:
            symptom = "sends no valid answer" if self._heard_bytes else "does not answer"
            why = (
                f"the valve controller on {self._port.name} {symptom}: "
                f"check its cable, power and firmware, and that it runs at {self._settings.baud} baud"
            )
            if waited_s > GREETING_S:
                raise DeviceError(why)
            self._say_why_not(why)
        self._hello = int(now_s * 1e6) % 0xFFFFFFFF + 1
        flags = wire.HAS_ENCODER * self._encoder | wire.KEEP_LATCHED * self.status.latched
        settings = self._settings
        limits = int(settings.longest_on_ms), int(settings.duty * 256), int(settings.silence_ms)
        self._port.write(wire.frame(wire.HELLO.pack(wire.HELLO_KIND, wire.VERSION, self._hello, flags, *limits)), now_s)
        self._next_s = now_s + HELLO_S

    def _read(self, now_s: float) -> None:
        data, read_s = self._port.read(now_s)
        if not data:
            return
        self._heard_bytes = True
        self._deframer.bad_frames = 0
        for message in self._deframer.feed(data):
            if self._session is None:
                if message[0] == wire.DESCRIPTION_KIND:
                    self._begin(message)
            elif message[0] == wire.REPORT_KIND and len(message) >= wire.REPORT.size:
                self._session.hear(message, read_s)
        if self._session:
            self.counters.bad_frames += self._deframer.bad_frames

    def _begin(self, description: bytes) -> None:
        if description[1:2] != bytes([wire.VERSION]) or len(description) != wire.DESCRIPTION.size:
            raise DeviceError(f"the valve controller does not speak protocol version {wire.VERSION}: load its firmware")
        _, _, session, first_session, ticks_per_s, valves, slots, hung = wire.DESCRIPTION.unpack(description)
        if session != self._hello or not ticks_per_s:
            return
        if valves < self._valve_count:
            raise DeviceError(f"the valve controller has {valves} outputs, but the line has {self._valve_count} valves")
        reset = self._first_session not in (None, first_session)
        if hung and first_session != self._first_session:
            _log.warning("The valve controller's own watchdog caused its last restart")
        self._first_session = first_session
        self.counters.resets += reset
        self._outbox.restart(slots)
        offset = None if reset else self._count_offset
        clock = self._clock
        if reset or not clock or clock.contradicted or self._now_s - clock.seconds(clock.latest_ticks) > CLOCK_KEPT_S:
            clock = ClockFit(ticks_per_s)
        self._clock = None
        self._session = Session(self._outbox, self.counters, clock, self._settings.baud, offset, self._count)
        self._next_s, self._news_in = self._now_s, 0

    def _converse(self, session: Session, now_s: float) -> None:
        if now_s - session.unanswered_since_s() > self._settings.silence_ms / 1000:
            raise DeviceError(f"the valve controller on {self._port.name} has stopped answering: check cable and power")
        settled, outbox = session.clock.settled and session.echoed > 0, self._outbox
        if settled and session.flags != self._flags:
            self._show(session.flags)
        if self._clearing and not outbox.in_controller:
            self._clearing = False
            self._tell_at_once()
        mode = _MODES[self._mode] if settled and not self._clearing else Mode.OFF
        in_counts = self._encoder and mode is Mode.LIVE
        if mode is not Mode.OFF and not outbox.empty:
            session.place_pulses(now_s, in_counts, self.lead_s)
        if now_s >= self._command_due_s(session):
            ready = self._ready_wanted and self._arming is Arming.LIVE and mode is Mode.LIVE
            # The caller made its claim before hearing that these were lost.
            ready = ready and all(outcome is not Outcome.LOST for _, outcome in outbox.finished)
            waiting = outbox.unsent
            self._port.write(
                session.command(Wishes(mode, ready, self._inspected_until, self.lead_s), in_counts, now_s), now_s
            )
            self._next_s = now_s + wire.HEARTBEAT_S
            if 0 < waiting < wire.MOST_PULSES:
                # Frames closer than the link's jitter only wait for each other, and then tell the clock fit nothing.
                self._next_batch_s = now_s + min(max(wire.BATCH_S, session.clock.jitter_s), wire.HEARTBEAT_S)

    def _command_due_s(self, session: Session) -> float:
        due_s = min(self._next_s, self._next_batch_s) if self._outbox.unsent else self._next_s
        return max(self._now_s if session.repeat_outcomes else due_s, session.rested_s)

    def _show(self, flags: int) -> None:
        self.counters.connections += not self.status.connected
        self._flags = flags
        bits = wire.READY, wire.PERMIT, wire.MAINTENANCE, wire.AIR, wire.BELT_RUNNING, wire.LATCHED
        self.status = Status(True, None, *(bool(flags & bit) for bit in bits))

"""Slow gates and PLC outputs over Modbus. The host keeps time, and the device turns everything off if it dies."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from math import inf
from typing import NamedTuple

from drivers.errors import DeviceError
from drivers.valves import modbus
from drivers.valves.base import Arming, Counters, Outcome, Pulse, Status, check_pulse
from drivers.valves.ports import Port
from drivers.valves.settings import ModbusValves
from drivers.valves.timetable import Timetable

POLL_S = 0.02
REPLY_CHECK_S = 0.005  # a connection that is still being made does not show as readable
REOPEN_S = 0.2
MOST_MISSES = 3


class _Job(NamedTuple):
    request: modbus.Request
    on_reply: Callable[[bytes], None] = lambda _: None


class ModbusGates:
    """A `ValveBank`, without an encoder."""

    def __init__(self, settings: ModbusValves, valve_count: int, port: Port) -> None:
        _check_addresses(settings, valve_count)
        self.status = Status()
        self.counters = Counters()
        self.lead_s = 0.0
        self._settings, self._valve_count = settings, valve_count
        self._client = modbus.Client(port, settings.unit, None if settings.host else settings.baud)
        self._timetable = Timetable(valve_count, settings.longest_on_ms / 1000, settings.duty, settings.late_ms / 1000)
        self._inputs = {name: address for name, address in settings.inputs if address is not None}
        self._levels = {"permit": True, "maintenance": False, "air": True, "belt_running": False}
        self._arming = self._mode = Arming.OFF
        self._latched = False
        self._ready_wanted, self._inspected_until_s, self._ready_until_s = False, -inf, -inf
        self._open = self._greeted = self._gates_went_last = False
        self._chores: list[Callable[[], _Job]] = []  # the rest of the greeting, or of this round of polling
        self._job: _Job | None = None
        self._written: list[float] | None = None  # what the gates last confirmed; None when in doubt
        self._misses = 0
        self._now_s = self._next_s = self._sent_s = self._answered_s = -inf

    def fileno(self) -> int | None:
        return self._client.port.fileno()

    def due_s(self) -> float:
        if self._timetable.finished:
            return self._now_s
        if not self._open:
            return self._next_s
        if self._job:
            return self._now_s + REPLY_CHECK_S
        due_s = self._now_s if self._chores or self._gates_changed() else self._next_s
        return max(min(due_s, self._timetable.next_edge_s()), self._client.free_s)

    def submit(self, pulses: Iterable[Pulse]) -> None:
        for pulse in pulses:
            check_pulse(pulse, self._valve_count)
            if self._greeted and self._may_fire() and self._arming is not Arming.DRAIN:
                self._timetable.add(pulse)
            else:
                self._timetable.finished.append((pulse.id, Outcome.CLEARED if self._greeted else Outcome.LOST))

    def arm(self, arming: Arming) -> None:
        mode = arming.mode_after(self._mode)
        if mode is not self._mode:
            self._timetable.clear(Outcome.CLEARED, self._now_s)
        self._arming, self._mode = arming, mode

    def rearm(self) -> None:
        self._latched = self._latched and not self.status.permit

    def set_ready(self, wanted: bool, inspected_until: float) -> None:
        self._ready_wanted, self._inspected_until_s = wanted, inspected_until

    def take_readings(self) -> list[tuple[float, int]]:
        return []

    @property
    def idle(self) -> bool:
        stale = self._gates_changed() or (self.status.ready and self._arming is not Arming.LIVE)
        return self._timetable.empty and not (self._greeted and stale)

    def close(self) -> None:
        """Without waiting for `idle` first, it may be left to the device to turn some outputs off."""
        self.arm(Arming.OFF)
        if self._greeted and not self._job:
            with suppress(DeviceError):
                self._client.send(self._write_gates().request, self._now_s)
        self._disconnect("the valve controller's port has been closed")
        self._next_s = inf

    def service(self, now_s: float) -> list[tuple[int, Outcome]]:
        self._now_s = now_s
        try:
            if not self._open and now_s >= self._next_s:
                self._connect()
            if self._open:
                self._listen()
                self._speak()
                self._show()
        except DeviceError as error:
            self._disconnect(str(error))
        finished, self._timetable.finished = self._timetable.finished, []
        return finished

    def _connect(self) -> None:
        self._client.port.open(self._now_s)
        self._open, self._misses, self._chores = True, 0, []
        if watchdog := self._settings.watchdog:
            writes = [*watchdog.first_write, (watchdog.address, watchdog.value)]
            jobs = [_Job(modbus.write_register(*write)) for write in writes]
            jobs.append(_Job(modbus.read_register(watchdog.address), self._check_watchdog))
            self._chores = [partial(_Job, *job) for job in jobs]
        self._chores += self._round()

    def _disconnect(self, why: str) -> None:
        self._client.port.close()
        self._timetable.clear(Outcome.LOST, self._now_s)
        self._open = self._greeted = False
        self._job = self._written = None
        self._ready_until_s = -inf
        # Trying again sooner would feed the watchdog, and keep alive a coil that we have failed to turn off.
        self._next_s = self._now_s + REOPEN_S + self._settings.ready_margin_ms / 1000
        if why != self.status.why_not:
            self.status = Status(why_not=why, latched=self._latched)

    def _round(self) -> list[Callable[[], _Job]]:
        return [self._write_gates, *[self._read_inputs] * bool(self._inputs), self._write_ready]

    def _listen(self) -> None:
        job, name, watchdog = self._job, self._client.port.name, self._settings.watchdog
        if self._greeted and watchdog and self._now_s - self._answered_s > watchdog.timeout_ms / 1000:
            raise DeviceError(f"the Modbus device at {name} was out of touch for longer than its watchdog allows")
        data = self._client.receive(job.request if job else None, self._now_s)
        if job and data is not None:
            self._job, self._misses, self._answered_s = None, 0, self._sent_s
            job.on_reply(data)
        elif job and self._now_s - self._sent_s > self._settings.timeout_ms / 1000:
            self._job = self._written = None
            self._misses += 1
            self.counters.bad_frames += 1
            self._timetable.settle_starts(False, self._now_s)
            if self._misses == MOST_MISSES or not self._greeted:
                raise DeviceError(f"the Modbus device at {name} does not answer: check its cable, unit and settings")

    def _speak(self) -> None:
        if self._job or self._now_s < self._client.free_s:
            return
        if not self._chores and not self._greeted:
            self._greeted = True
            self.counters.connections += 1
        if not self._chores and self._now_s >= self._next_s:
            self._chores, self._next_s = self._round(), self._now_s + POLL_S
        self._job = self._next_job()
        if self._job:
            self._sent_s = self._now_s
            self._client.send(self._job.request, self._now_s)

    def _next_job(self) -> _Job | None:
        # Any request feeds the watchdog, and so would keep a stale ready coil alive.
        if self._now_s < self._ready_until_s and self._now_s >= self._ready_due_until_s():
            return self._write_ready()
        # Gates come first, but not so often that the permit goes unread.
        chore_overdue = self._gates_went_last and self._chores and self._now_s >= self._next_s
        self._gates_went_last = False
        if self._greeted and not chore_overdue:
            self._timetable.advance(self._now_s)
            if self._gates_changed():
                self._gates_went_last = True
                return self._write_gates()
            self._timetable.settle_starts(True, self._now_s)  # their gates were open already
        return self._chores.pop(0)() if self._chores else None

    def _ready_due_until_s(self) -> float:
        return self._inspected_until_s - self._settings.ready_margin_ms / 1000 if self._ready_allowed() else -inf

    def _show(self) -> None:
        if self._greeted:
            status = Status(True, None, self._now_s < self._ready_until_s, latched=self._latched, **self._levels)
            self.counters.ready_lapses += self.status.ready and not status.ready and self._ready_allowed()
            self.status = self.status if status == self.status else status

    def _may_fire(self) -> bool:
        armed = self._mode is Arming.LIVE or (self._mode is Arming.TEST and self._levels["maintenance"])
        return armed and not self._latched

    def _ready_allowed(self) -> bool:
        return (
            self._greeted
            and self._ready_wanted
            and self._arming is Arming.LIVE
            and self._may_fire()
            and self._levels["air"]
        )

    def _gates_changed(self) -> bool:
        return self._timetable.open_until_s() != self._written

    def _write(self, address: int, until_s: list[float]) -> modbus.Request:
        if not self._settings.one_shot:
            return modbus.write_coils(address, [each_s > self._now_s for each_s in until_s])
        unit_s = self._settings.one_shot.unit_ms / 1000
        return modbus.write_registers(address, [int(max(each_s - self._now_s, 0) / unit_s) for each_s in until_s])

    def _write_gates(self) -> _Job:
        until_s = self._timetable.open_until_s()
        if until_s != self._written:
            self._written = None

        def confirm(_: bytes) -> None:
            self._written = until_s
            self._timetable.settle_starts(True, self._now_s)

        return _Job(self._write(self._settings.first_output, until_s), confirm)

    def _write_ready(self) -> _Job:
        settings = self._settings
        # Long enough to outlast one unanswered request.
        until_s = min(self._ready_due_until_s(), self._now_s + 2 * settings.timeout_ms / 1000)
        held_s = inf if settings.watchdog and until_s > self._now_s else until_s
        if settings.ready_output is None:
            self._ready_until_s = held_s
            return self._write_gates()

        def confirm(_: bytes) -> None:
            self._ready_until_s = held_s

        return _Job(self._write(settings.ready_output, [until_s]), confirm)

    def _read_inputs(self) -> _Job:
        first = min(self._inputs.values())

        def note(data: bytes) -> None:
            bits = int.from_bytes(data, "little")
            self._levels |= {name: bool(bits >> address - first & 1) for name, address in self._inputs.items()}
            self._latched |= not self._levels["permit"]
            if not self._may_fire():
                self._timetable.clear(Outcome.CLEARED, self._now_s)

        return _Job(modbus.read_inputs(first, max(self._inputs.values()) - first + 1), note)

    def _check_watchdog(self, data: bytes) -> None:
        watchdog, value = self._settings.watchdog, int.from_bytes(data, "big")
        if watchdog and value != watchdog.value:
            raise DeviceError(
                f"the Modbus device at {self._client.port.name} did not take its watchdog setting: "
                f"register {watchdog.address} holds {value}, not {watchdog.value}"
            )


def _check_addresses(settings: ModbusValves, valve_count: int) -> None:
    gates = range(settings.first_output, settings.first_output + valve_count)
    most = modbus.MOST_REGISTERS if settings.one_shot else modbus.MOST_COILS
    inputs = [address for _, address in settings.inputs if address is not None]
    if valve_count > most or gates.stop > 0x10000:
        raise DeviceError(f"{valve_count} gates from address {gates.start} do not fit one Modbus write of up to {most}")
    if settings.ready_output in gates:
        raise DeviceError(f"ready_output {settings.ready_output} is also a gate: they are {gates.start} to {gates[-1]}")
    if inputs and max(inputs) - min(inputs) >= 2000:
        raise DeviceError("the Modbus inputs must lie within 2000 addresses of each other")

"""The Modbus driver against pymodbus's server. The driver's time stands still while a reply is on its way."""

import random
import re
import select

import pytest
from pydantic import ValidationError

from drivers.errors import DeviceError
from drivers.valves.bank import open_valves
from drivers.valves.base import Arming, Outcome, Pulse
from drivers.valves.ports import SerialPort, TcpPort
from drivers.valves.settings import ModbusValves
from tests.rigs.modbus_device import ModbusDevice

WATCHDOG = {"watchdog": {"address": 40, "value": 3, "timeout_ms": 300, "first_write": [[41, 0xBECF]]}}
ONE_SHOT = {"one_shot": {"unit_ms": 2}}
PERMIT, MAINTENANCE, AIR = 2, 3, 9
READY = 20


class Plant:
    def __init__(self, transport):
        self.now_s, self.outcomes, self.bank = 0.0, {}, None
        self.device = ModbusDevice(transport, lambda: self.now_s)
        self.device.inputs[PERMIT] = self.device.inputs[AIR] = True
        self.reply_s, self.patience_s = 0.001, 20
        self.spoil = lambda data: data
        self.inspected_ahead_s = None
        self._awaited = False

    def open(self, safeguard, **changes):
        inputs = {"permit": PERMIT, "maintenance": MAINTENANCE, "air": AIR}
        fields = {"first_output": 4, "ready_output": READY, "inputs": inputs, "timeout_ms": 60}
        self.settings = settings = ModbusValves(
            driver="modbus", **fields | safeguard | self.device.connection | changes
        )
        port = SerialPort(settings.port, settings.baud) if settings.port else TcpPort("127.0.0.1", settings.tcp_port)
        read, write = port.read, port.write

        def write_and_note(data, now_s):
            self._awaited = True
            write(data, now_s)

        def wait_and_read(now_s):
            if self._awaited:
                select.select([port.fileno()], [], [], self.patience_s)
            self._awaited = False
            data, read_s = read(now_s)
            return self.spoil(data) if data else data, read_s

        port.read, port.write = wait_and_read, write_and_note
        self.bank = open_valves(settings, 10, encoder=False, port=port)
        self.bank.arm(Arming.LIVE)
        return self

    def connect(self):
        self.run_until(lambda: self.bank.status.connected)
        return self

    def run_until(self, condition, limit_s=3):
        until_s = self.now_s + limit_s
        while not condition():
            assert self.now_s < until_s, self.bank.status
            self.now_s = self.now_s + self.reply_s if self._awaited else max(self.bank.due_s(), self.now_s + 1e-4)
            if self.inspected_ahead_s:
                self.bank.set_ready(True, self.now_s + self.inspected_ahead_s)
            self.outcomes.update(self.bank.service(self.now_s))

    def run(self, span_s):
        until_s = self.now_s + span_s
        self.run_until(lambda: self.now_s >= until_s, span_s + 1)

    def finish(self):
        self.run_until(lambda: self.bank.idle)

    def shoot(self, pulse_id, gate, after_s, for_s, count=1):
        self.bank.submit([Pulse(pulse_id, gate, count, self.now_s + after_s, self.now_s + after_s + for_s)])

    def on_times(self, address):
        """When an output was on, by what the device was told and with no help from a host that has gone quiet."""
        spans, watchdog = [], self.settings.watchdog
        for time_s, kind, first, values in self.device.writes:
            if (kind == "coils") == bool(watchdog) and first <= address < first + len(values):
                held_s = values[address - first] * (watchdog.timeout_ms / 1000 if watchdog else 0.002)
                if spans and spans[-1][1] >= time_s:
                    spans[-1][1] = time_s + held_s
                elif held_s:
                    spans.append([time_s, time_s + held_s])
        return spans


@pytest.fixture(params=["tcp", "rtu"])
def plant(request):
    plant = Plant(request.param)
    yield plant
    if plant.bank:
        plant.bank.close()
    plant.device.close()


@pytest.fixture(params=[WATCHDOG, ONE_SHOT], ids=["watchdog", "one-shot"])
def safeguard(request):
    return request.param


def about(*times_s):
    return pytest.approx(times_s, abs=0.008)


def test_gates_follow_overlapping_pulses_within_their_limits(plant, safeguard):
    plant.open(safeguard, longest_on_ms=400).connect()
    at_s = plant.now_s
    plant.shoot("second", 1, 0.2, 0.15, count=2)
    plant.shoot("first", 0, 0.1, 0.15, count=2)
    plant.shoot("long", 9, 0.1, 0.6)
    plant.shoot("late", 5, -0.06, 0.3)
    plant.finish()
    assert plant.outcomes == {
        "first": Outcome.FIRED,
        "second": Outcome.FIRED,
        "long": Outcome.LIMITED,
        "late": Outcome.LATE,
    }
    expected = {0: (0.1, 0.25), 1: (0.1, 0.35), 2: (0.2, 0.35), 9: (0.1, 0.496)}
    for gate in range(10):
        assert [time_s - at_s for span in plant.on_times(4 + gate) for time_s in span] == about(*expected.get(gate, ()))


def test_the_watchdog_is_set_before_any_coil_is_written(plant):
    plant.open(WATCHDOG).connect()
    assert [write[1:] for write in plant.device.writes[:3]] == [
        ("registers", 41, [0xBECF]),
        ("registers", 40, [3]),
        ("coils", 4, [False] * 10),
    ]


def test_a_watchdog_that_does_not_read_back_is_refused(plant):
    plant.device.ignored_register = 40
    plant.open(WATCHDOG).run(1)
    assert "register 40 holds 0, not 3" in plant.bank.status.why_not
    assert {kind for _, kind, _, _ in plant.device.writes} == {"registers"}


def test_a_host_that_stops_leaves_nothing_on_and_ready_falls_before_uninspected_belt(plant, safeguard):
    plant.open(safeguard, longest_on_ms=600).connect().inspected_ahead_s = 0.4
    plant.shoot(1, 0, 0.02, 5)
    plant.run(0.1)
    assert plant.bank.status.ready
    assert plant.on_times(4)[0][1] < plant.now_s + 0.55
    assert plant.now_s < plant.on_times(READY)[0][1] < plant.now_s + 0.4


def test_ready_falls_when_inspection_stalls(plant, safeguard):
    plant.open(safeguard).connect()
    until_s = plant.now_s + 0.5
    plant.bank.set_ready(True, until_s)
    plant.run(0.6)
    ((_, fell_s),) = plant.on_times(READY)
    assert until_s - 0.3 <= fell_s <= until_s
    assert not plant.bank.status.ready
    assert plant.bank.counters.ready_lapses == 1


def test_permit_and_maintenance(plant, safeguard):
    plant.open(safeguard).connect().inspected_ahead_s = 1
    plant.shoot("cut", 0, 0.02, 1)
    plant.run(0.1)
    plant.device.inputs[PERMIT] = False
    opened_s = plant.now_s
    plant.run(0.05)
    plant.bank.rearm()
    plant.device.inputs[PERMIT] = True
    plant.run(0.05)
    plant.shoot("latched", 1, 0.02, 0.05)
    assert plant.bank.status.latched
    assert plant.on_times(4)[-1][1] < opened_s + 0.04
    assert plant.on_times(READY)[-1][1] < opened_s + 0.04
    plant.bank.rearm()
    plant.run_until(lambda: plant.bank.status.ready)

    plant.bank.arm(Arming.TEST)
    plant.shoot("no key", 1, 0.02, 0.05)
    plant.device.inputs[MAINTENANCE] = True
    plant.run_until(lambda: plant.bank.status.maintenance)
    plant.shoot("test", 2, 0.02, 0.05)
    plant.finish()
    assert plant.outcomes == dict.fromkeys(["cut", "latched", "no key"], Outcome.CLEARED) | {"test": Outcome.FIRED}
    assert (len(plant.on_times(5)), len(plant.on_times(6)), plant.bank.status.ready) == (0, 1, False)


def test_on_a_slow_bus_busy_gates_do_not_hide_the_permit(plant, safeguard):
    plant.reply_s = 0.015
    plant.open(safeguard).connect()
    for turn in range(200):
        plant.shoot(turn, turn % 10, 0.01 * turn, 0.05)
    plant.run(0.5)
    plant.device.inputs[PERMIT] = False
    plant.run_until(lambda: plant.bank.status.latched, 0.15)
    plant.finish()


def test_bare_outputs_with_no_inputs_or_ready_coil_still_sort(plant, safeguard):
    plant.reply_s = 0.025
    plant.open(safeguard, inputs={}, ready_output=None).connect().inspected_ahead_s = 1
    plant.shoot(1, 0, 0.1, 0.2)
    plant.finish()
    assert plant.outcomes == {1: Outcome.FIRED}
    assert plant.bank.status.ready
    assert len(plant.on_times(4)) == 1


def test_a_device_that_goes_away_is_named_and_found_again(plant, safeguard):
    plant.open(safeguard).connect().shoot(1, 0, 1, 0.1)
    plant.patience_s = 0.02
    plant.device.stop()
    plant.run_until(lambda: not plant.bank.status.connected)
    assert (plant.settings.port or f"127.0.0.1:{plant.settings.tcp_port}") in plant.bank.status.why_not
    assert plant.outcomes == {1: Outcome.LOST}
    plant.device.start()
    plant.patience_s = 20
    plant.connect().shoot(2, 0, 0.05, 0.05)
    plant.finish()
    assert plant.outcomes[2] is Outcome.FIRED


def test_a_wrong_address_is_named(plant, safeguard):
    plant.open(safeguard, first_output=3000).run(0.1)
    assert re.search(r"refused to write 10 \w+ from 3000: it has no such address", plant.bank.status.why_not)


def test_spoilt_replies_crash_nothing_and_no_gate_opens_late(plant):
    draw = random.Random(0)

    def spoil(data):
        at = draw.randrange(len(data))
        return draw.choice([*[data] * 20, draw.randbytes(9) + data, data[:at], data[:at] + draw.randbytes(600)])

    plant.open(ONE_SHOT).connect().spoil = spoil
    at_s = plant.now_s
    for turn in range(30):
        plant.shoot(turn, turn % 10, 0.1 * turn + 0.05, 0.08)
    plant.run(3.2)
    assert len(plant.outcomes) == 30
    assert plant.bank.counters.bad_frames > 3
    assert Outcome.FIRED in plant.outcomes.values()
    for gate in range(10):
        for opened_s, _ in plant.on_times(4 + gate):
            assert (opened_s - at_s - 0.05 - 0.1 * gate + 1e-6) % 1 < 0.051


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"port": "x"}, "a gate would stay open"),
        ({"port": "x"} | WATCHDOG | ONE_SHOT, "either a watchdog or a one_shot"),
        (ONE_SHOT, "either port"),
        ({"host": "plc.example"} | ONE_SHOT, "not a valid IPv4 or IPv6 address"),
    ],
)
def test_unsafe_or_unclear_settings_are_refused(fields, cause):
    with pytest.raises(ValidationError, match=cause):
        ModbusValves(driver="modbus", **fields)


@pytest.mark.parametrize(
    ("gates", "encoder", "cause"), [(4, True, "encoder"), (21, False, "also a gate"), (124, False, "up to 123")]
)
def test_a_line_that_modbus_cannot_serve_is_refused(gates, encoder, cause):
    with pytest.raises(DeviceError, match=cause):
        open_valves(ModbusValves(driver="modbus", port="x", ready_output=20, **ONE_SHOT), gates, encoder)

"""The host's side of the serial link, on bad days."""

import random
import select
import time
import tracemalloc
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.errors import DeviceError
from drivers.valves import wire
from drivers.valves.bank import open_valves
from drivers.valves.base import MOST_WAITING, Arming, Outcome, Pulse
from drivers.valves.settings import SerialValves
from tests.rigs.valve_bench import START_S, Bench
from tests.rigs.valve_chip import Served


@given(st.lists(st.binary(min_size=1, max_size=252)), st.binary(), st.integers(1, 300))
def test_frames_come_through_noise_however_the_stream_is_cut(messages, noise, cut):
    messages = [*messages, b"\xc0\xdb\xdc\xdd\xdb\xc0"]
    stream, deframer = b"".join(noise + wire.frame(message) for message in messages), wire.Deframer()
    assert [found for at in range(0, len(stream), cut) for found in deframer.feed(stream[at : at + cut])] == messages


def test_an_endless_frame_takes_no_memory():
    deframer = wire.Deframer()
    tracemalloc.start()
    for _ in range(1000):
        deframer.feed(b"x" * 4096)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100_000
    assert deframer.feed(wire.frame(b"y" * 253) + wire.frame(b"sound")) == [b"sound"]
    assert deframer.bad_frames == 2


def test_the_stated_bandwidth_is_enough_and_much_less_is_not():
    def fired_share(baud):
        bench = Bench(baud=baud, cable={"baud": baud}).connect()
        for turn in range(2000):
            bench.shoot(turn % 256, 100 + turn, 10)
        bench.finish(4)
        return Counter(bench.outcomes.values())[Outcome.FIRED] / 2000

    baud = round(10 * wire.bytes_per_s(1000))
    assert fired_share(baud) == 1
    assert fired_share(baud // 2) < 0.8


def test_a_small_queue_is_enough_for_pulses_far_ahead_and_an_urgent_one_still_gets_in():
    bench = Bench(controller={"slots": 48}).connect()
    for turn in random.Random(0).sample(range(300), 300):
        bench.shoot(turn % 200, 500 + 8 * turn, 10)
    bench.run(0.1)
    bench.shoot(255, 10, 5)
    bench.finish(4)
    assert list(bench.outcomes.values()) == [Outcome.FIRED] * 301


def test_a_flood_is_refused_at_the_stated_limit():
    bench = Bench().connect()
    for _ in range(MOST_WAITING + 5):
        bench.shoot(0, 9000, 5)
    bench.step()
    assert list(bench.outcomes.values()) == [Outcome.FULL] * 5


@pytest.mark.parametrize("pulse", [(255, 2, 1, 2), (-1, 1, 1, 2), (0, 0, 1, 2), (0, 1, 2, 1), (0, 1, float("nan"), 1)])
def test_an_impossible_pulse_is_the_callers_mistake(pulse):
    with pytest.raises(ValueError, match="Pulse"):
        Bench().submit(*pulse)


@pytest.mark.parametrize("seed", range(3))
def test_on_a_wretched_link_each_outcome_is_true_and_nothing_fires_twice_or_late(seed):
    bench = Bench(cable={"corrupted_share": 0.2, "usb_delay_ms": (1, 6), "seed": seed}).connect()
    starts_s = {}
    for turn in range(1500):
        starts_s[bench.shoot(turn % 256, 60, 5)] = turn % 256, bench.now_s + 0.06
        bench.run(0.002)
    bench.finish()
    assert bench.outcomes.keys() == starts_s.keys()
    assert set(bench.outcomes.values()) <= {Outcome.FIRED, Outcome.LATE}
    fired = [starts_s[pulse] for pulse in starts_s if bench.outcomes[pulse] is Outcome.FIRED]
    assert len(fired) > 1400
    assert [opening[:2] for opening in bench.controller.take_openings()] == [
        (valve, pytest.approx(start_s, abs=0.001, rel=0)) for valve, start_s in fired
    ]
    assert bench.bank.counters.bad_frames > 300


def test_sixteen_bit_numbers_wrap_without_a_hitch():
    bench = Bench(cable={"corrupted_share": 0.01}).connect()
    for turn in range(70_000):
        bench.shoot(turn % 256, 100, 5)
        bench.now_s += 0.002  # so that each has a command of its own
        bench.step()
    bench.finish()
    assert Counter(bench.outcomes.values()) == {Outcome.FIRED: 70_000}
    assert bench.bank.counters.connections == 1


@pytest.mark.parametrize("outage_s", [0.3, 7])
def test_an_unplugged_cable_is_named_and_sorting_resumes_with_the_true_count(outage_s):
    bench = Bench(encoder=lambda time_s: 1000 * (time_s - START_S)).connect()
    bench.bank.set_ready(True, float("inf"))
    queued = bench.submit(0, 1, 50_000, 50_010)
    bench.run(0.02)
    bench.cable.plugged = False
    bench.run(outage_s)
    meanwhile = bench.submit(0, 1, 60_000, 60_010)
    bench.step()
    assert bench.bank.status[:3] == (False, "the valve controller's cable is unplugged", False)
    assert not bench.controller.ready
    assert bench.outcomes == {queued: Outcome.LOST, meanwhile: Outcome.LOST}
    bench.cable.plugged = True
    bench.run_until(lambda: bench.bank.status.ready, 1)
    time_s, count = bench.bank.take_readings()[-1]
    assert count == pytest.approx(1000 * (time_s - START_S), abs=1.5)
    assert (bench.bank.counters.connections, bench.bank.counters.resets) == (2, 0)


def test_a_line_of_noise_is_named():
    bench = Bench().connect()
    bench.cable.read = lambda now_s: (b"\xfe\x00\xc0\x80", now_s)
    bench.run_until(lambda: not bench.bank.status.connected, 0.3)
    assert "stopped answering" in bench.bank.status.why_not
    bench.run(1)
    assert "sends no valid answer" in bench.bank.status.why_not
    assert "500000 baud" in bench.bank.status.why_not


def test_a_controller_with_too_few_outputs_is_refused():
    bench = Bench(controller={"valves": 64})
    bench.run(1)
    assert bench.bank.status.why_not == "the valve controller has 64 outputs, but the line has 256 valves"
    with pytest.raises(DeviceError, match="up to 256"):
        open_valves(bench.settings, 257, encoder=False)


def test_another_protocol_version_is_refused():
    bench = Bench()
    bench.step()
    bench.controller.sent.append((bench.now_s, wire.frame(bytes([wire.DESCRIPTION_KIND, 2, 0]))))
    bench.run(0.01)
    assert "does not speak protocol version 1" in bench.bank.status.why_not


def test_a_clock_that_jumps_is_fitted_afresh():
    bench = Bench().connect()
    bench.run(1)
    read, write = bench.cable.read, bench.cable.write
    bench.cable.read = lambda now_s: (read(now_s + 0.02)[0], now_s)
    bench.cable.write = lambda data, now_s: write(data, now_s + 0.02)
    bench.run_until(lambda: not bench.bank.status.connected, 0.5)
    assert "does not keep step" in bench.bank.status.why_not
    bench.connect().shoot(0, 50, 5)
    start_s = bench.now_s + 0.05
    bench.finish()
    assert bench.controller.take_openings()[0].opened_s == pytest.approx(start_s + 0.02, abs=0.001, rel=0)


@pytest.mark.parametrize("seed", range(20))
def test_sound_frames_of_nonsense_from_the_controller_crash_nothing(seed):
    bench, draw = Bench(encoder=(lambda time_s: time_s * 999) if seed % 2 else None).connect(), random.Random(seed)
    bench.inspected_ahead_s = 0.1
    deframer, read = wire.Deframer(), bench.cable.read

    def spoil(message):
        spoilt = bytearray(message + draw.randbytes(draw.choice([0, 0, 1, 40])))
        for _ in range(draw.randrange(4)):
            spoilt[draw.randrange(len(spoilt))] = draw.choice([0, 255, draw.randrange(256)])
        return bytes(spoilt[: draw.choice([None, None, draw.randint(1, 25)])])

    def read_spoilt(now_s):
        share = draw.choice([0.01, 0.1]) if bench.bank.status.connected else 0.02 * (seed % 5)
        messages = deframer.feed(read(now_s)[0])
        return b"".join(wire.frame(spoil(each) if draw.random() < share else each) for each in messages), now_s

    bench.cable.read = read_spoilt
    pulses = []
    for _ in range(300):
        start = (bench.now_s + 0.05) * (999 if seed % 2 else 1)
        pulses.append(bench.submit(draw.randrange(256), 1, start, start + 0.01))
        bench.run(0.01)
    bench.bank.close()
    bench.step()
    assert sorted(bench.outcomes) == pulses


def test_through_pyserial_and_a_terminal_in_real_time(kind, tmp_path):
    settings = SerialValves(port=str(tmp_path / "valves"), silence_ms=1000)
    bank, outcomes = open_valves(settings, 256, encoder=False), {}

    def serve_until(condition):
        limit_s = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < limit_s, bank.status
            readable = [] if bank.fileno() is None else [bank.fileno()]
            select.select(readable, [], [], min(max(bank.due_s() - time.monotonic(), 0), 0.1))
            outcomes.update(bank.service(time.monotonic()))

    def fires(valve):
        """A busy machine may make a pulse late, so this tries until one is not."""
        while outcomes.get(valve) is not Outcome.FIRED:
            serve_until(lambda: bank.status.ready)
            start_s = time.monotonic() + 0.15
            bank.submit([Pulse(valve, valve, 1, start_s, start_s + 0.01)])
            serve_until(lambda: bank.idle)
        opening = controller.take_openings()[-1]
        assert opening[:2] == (valve, pytest.approx(start_s, abs=0.05, rel=0))

    bank.arm(Arming.LIVE)
    bank.set_ready(True, float("inf"))
    serve_until(lambda: "unplugged, or has another name" in bank.status.why_not)
    with Served(tmp_path / "valves", kind) as controller:
        fires(7)
        rival = open_valves(settings, 256, encoder=False)
        rival.service(time.monotonic())
        assert "another program is using it" in rival.status.why_not
        controller.cable.plugged = False
        serve_until(lambda: settings.port in (bank.status.why_not or "") and not controller.ready)
        controller.cable.plugged = True
        fires(200)
        bank.close()
        serve_until(lambda: not controller.ready)

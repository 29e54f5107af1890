"""What docs/protocol.md promises of a controller, asked of the virtual one and of the firmware on a simulated chip."""

from collections import Counter

import numpy as np
import pytest

from drivers.valves.base import Arming, Outcome, Status
from inline.simulation.controller import Inputs
from tests.rigs.valve_accuracy import measure
from tests.rigs.valve_bench import START_S, Bench

EDGE_S = 0.0004


def near(time_s):
    return pytest.approx(time_s, abs=EDGE_S, rel=0)


def belt(*seconds_and_counts):
    """An encoder that moves evenly between those points."""
    return lambda time_s: float(np.interp(time_s - START_S, seconds_and_counts[::2], seconds_and_counts[1::2]))


def test_every_valve_opens_alone_and_on_time(kind):
    bench = Bench(kind).connect()
    start_s = bench.now_s + 0.05
    for valve in reversed(range(256)):
        bench.submit(valve, 1, start_s + valve * 0.002, start_s + valve * 0.002 + 0.005)
    bench.finish()
    assert bench.controller.take_openings() == [
        (valve, near(start_s + valve * 0.002), near(start_s + valve * 0.002 + 0.005)) for valve in range(256)
    ]
    assert list(bench.outcomes.values()) == [Outcome.FIRED] * 256


def test_one_pulse_can_open_the_whole_bank(kind):
    bench = Bench(kind).connect()
    start_s = bench.now_s + 0.05
    bench.shoot(0, 50, 20, valve_count=256)
    bench.finish()
    assert sorted(bench.controller.take_openings()) == [
        (valve, pytest.approx(start_s, abs=0.001, rel=0), pytest.approx(start_s + 0.02, abs=0.001, rel=0))
        for valve in range(256)
    ]


def test_a_valve_is_open_while_any_pulse_covers_it(kind):
    bench = Bench(kind).connect()
    at_s = bench.now_s
    bench.shoot(31, 70, 30, valve_count=2)
    bench.shoot(30, 50, 30, valve_count=2)
    bench.shoot(31, 55, 5)
    bench.finish()
    assert sorted(bench.controller.take_openings()) == [
        (30, near(at_s + 0.05), near(at_s + 0.08)),
        (31, near(at_s + 0.05), near(at_s + 0.10)),
        (32, near(at_s + 0.07), near(at_s + 0.10)),
    ]


@pytest.mark.parametrize("after_ms", [-20, 0.3])
def test_a_late_pulse_never_fires(kind, after_ms):
    bench = Bench(kind).connect()
    late, timely = bench.shoot(1, after_ms, 50), bench.shoot(2, 20, 5)
    bench.finish()
    assert bench.outcomes == {late: Outcome.LATE, timely: Outcome.FIRED}
    assert [opening.valve for opening in bench.controller.take_openings()] == [2]


@pytest.mark.parametrize("pulses", [[(20, 5000)], [(20, 60), (70, 60), (120, 60)], [(20, 60), (80, 60), (140, 60)]])
def test_the_longest_on_time_wins_over_long_overlapping_and_abutting_pulses(kind, pulses):
    bench = Bench(kind, longest_on_ms=100, duty=1).connect()
    ids = [bench.shoot(5, after_ms, for_ms) for after_ms, for_ms in pulses]
    bench.finish()
    openings = bench.controller.take_openings()
    assert 0.09 <= sum(closed_s - opened_s for _, opened_s, closed_s in openings) <= 0.1
    assert bench.outcomes[ids[-1]] is Outcome.LIMITED
    again = bench.shoot(5, 20, 10)
    bench.finish()
    assert bench.outcomes[again] is Outcome.FIRED


@pytest.mark.parametrize("longest_on_ms", [20, 63, 250])
def test_the_longest_planned_pulse_is_never_cut(kind, longest_on_ms):
    bench = Bench(kind, longest_on_ms=longest_on_ms).connect()
    for valve in range(20):
        bench.shoot(valve, 30 + 0.25 * valve, bench.settings.longest_pulse_ms)
    bench.finish()
    assert list(bench.outcomes.values()) == [Outcome.FIRED] * 20


def test_the_duty_limit_holds_one_valve_back_and_spares_the_others(kind):
    bench = Bench(kind, longest_on_ms=100, duty=0.25).connect()
    greedy = [bench.shoot(0, 50 + 50 * turn, 40) for turn in range(40)]
    modest = [bench.shoot(1, 50 + 50 * turn, 10) for turn in range(40)]
    bench.finish(3)
    open_s = sum(closed_s - opened_s for valve, opened_s, closed_s in bench.controller.take_openings() if valve == 0)
    assert 0.25 * 2 <= open_s <= 0.25 * 2 + 0.11
    assert {bench.outcomes[pulse] for pulse in greedy} == {Outcome.FIRED, Outcome.LIMITED}
    assert {bench.outcomes[pulse] for pulse in modest} == {Outcome.FIRED}


def test_a_burst_beyond_the_queue_is_refused_and_the_rest_fires(kind):
    bench = Bench(kind).connect()
    for turn in range(400):
        bench.shoot(turn % 256, 190 + 0.01 * turn, 10)
    bench.finish()
    assert Counter(bench.outcomes.values()) == {Outcome.FIRED: 255, Outcome.FULL: 145}
    assert len(bench.controller.take_openings()) == 255


def test_ready_falls_by_itself_as_uninspected_belt_arrives(kind):
    bench = Bench(kind).connect()
    until_s = bench.now_s + 0.1
    bench.bank.set_ready(True, until_s)
    bench.run_until(lambda: bench.bank.status.ready)
    bench.stall(0.15)
    assert bench.controller.take_ready_changes()[1:] == [(near(until_s), False)]
    bench.run(0.02)
    assert not bench.bank.status.ready
    assert bench.bank.counters.ready_lapses == 1


def test_ready_does_not_cover_a_pulse_that_the_controller_never_got(kind):
    bench = Bench(kind).connect()
    bench.inspected_ahead_s = 0.06
    bench.run(0.03)
    bench.cable.corrupted_share = 1
    start_s = bench.now_s + 0.07
    bench.shoot(0, 70, 5)
    bench.run(0.003)
    bench.cable.corrupted_share = 0
    bench.bank.set_ready(True, bench.now_s + 0.2)
    bench.stall(0.01)
    bench.cable.read(bench.now_s)  # the reports that would show the loss are lost too
    bench.bank.service(bench.now_s)
    bench.stall(0.1)
    assert bench.controller.take_openings() == []
    (_, rose), (fell_s, _) = bench.controller.take_ready_changes()
    assert rose
    assert fell_s < start_s


def test_ready_does_not_cover_pulses_that_the_host_is_holding_back(kind):
    bench = Bench(kind, silence_ms=1000).connect()
    first_s = bench.now_s + 0.4
    for valve in range(100):
        bench.shoot(valve, 400 + 2 * valve, 1)
    bench.bank.set_ready(True, float("inf"))
    bench.run(0.1)
    bench.stall(0.6)
    fired = len(bench.controller.take_openings())
    assert 0 < fired < 100
    assert bench.controller.take_ready_changes()[-1] == (near(first_s + 0.002 * fired), False)


def test_a_silent_host_closes_every_valve_and_drops_ready(kind):
    bench = Bench(kind, silence_ms=60).connect()
    bench.bank.set_ready(True, float("inf"))
    pulses = [bench.shoot(0, 20, 200), bench.shoot(1, 150, 10)]
    bench.run(0.03)
    silent_s = bench.now_s
    bench.stall(0.3)
    ((valve, _, closed_s),) = bench.controller.take_openings()
    assert valve == 0
    assert 0.045 < closed_s - silent_s < 0.063
    assert not bench.controller.ready
    bench.step()
    assert bench.outcomes == dict.fromkeys(pulses, Outcome.LOST)
    bench.stall(0.005)
    assert not bench.controller.ready  # the caller gets a chance to withdraw its claim
    bench.run_until(lambda: bench.controller.ready)


def test_off_closes_at_once_and_drain_lets_queued_shots_finish(kind):
    bench = Bench(kind).connect()
    bench.inspected_ahead_s = 0.1
    queued = bench.shoot(0, 600, 10)
    bench.run_until(lambda: bench.controller.ready)
    bench.bank.arm(Arming.DRAIN)
    refused = bench.shoot(1, 50, 10)
    bench.run(0.005)
    assert not bench.controller.ready
    bench.finish()
    assert bench.outcomes == {queued: Outcome.FIRED, refused: Outcome.CLEARED}

    bench.bank.arm(Arming.LIVE)
    cut, waiting = bench.shoot(2, 20, 200), bench.shoot(3, 100, 10)
    bench.run_until(bench.controller.open_valves)
    bench.bank.arm(Arming.OFF)
    bench.bank.arm(Arming.LIVE)  # before the controller can have heard
    bench.run(0.005)
    assert not bench.controller.open_valves()
    bench.finish()
    assert bench.outcomes[cut] is bench.outcomes[waiting] is Outcome.CLEARED
    assert [opening.valve for opening in bench.controller.take_openings()] == [0, 2]


def test_test_shots_need_the_maintenance_input_and_go_by_the_clock(kind):
    bench = Bench(kind, encoder=belt(0, 0)).connect(Arming.TEST)
    bench.inspected_ahead_s = 1
    refused = bench.shoot(0, 20, 10)
    bench.finish()
    bench.controller.set_inputs(Inputs(maintenance=True))
    bench.run_until(lambda: bench.bank.status.maintenance)
    fired, cut = bench.shoot(1, 20, 10), bench.shoot(2, 20, 200)
    bench.run(0.05)
    bench.controller.set_inputs(Inputs())
    bench.stall(0.001)
    assert not bench.controller.open_valves()
    bench.finish()
    assert bench.outcomes == {refused: Outcome.CLEARED, fired: Outcome.FIRED, cut: Outcome.CLEARED}
    assert bench.controller.take_ready_changes() == []


def test_an_open_permit_clears_everything_until_a_deliberate_start(kind):
    bench = Bench(kind).connect()
    bench.inspected_ahead_s = 0.1
    bench.bank.rearm()  # an earlier start counts for nothing
    pulses = [bench.shoot(0, 20, 200), bench.shoot(1, 100, 10)]
    bench.run(0.03)
    bench.controller.set_inputs(Inputs(permit=False))
    bench.stall(0.001)
    assert not bench.controller.open_valves()
    assert not bench.controller.ready
    bench.run_until(lambda: bench.bank.status.latched)
    bench.bank.rearm()  # nor does one with the permit still open
    bench.run(0.02)
    bench.controller.set_inputs(Inputs())
    pulses.append(bench.shoot(2, 30, 10))
    bench.finish()
    assert bench.outcomes == dict.fromkeys(pulses, Outcome.CLEARED)

    for restart in bench.restart_host, bench.controller.reset:
        restart()
        bench.run(0.05)
        bench.connect().run(0.02)
        assert bench.bank.status.latched
        assert not bench.controller.ready
    bench.bank.rearm()
    bench.run_until(lambda: bench.bank.status.ready)
    assert not bench.bank.status.latched


def test_inputs_are_reported_and_lost_air_drops_ready(kind):
    bench = Bench(kind).connect()
    bench.inspected_ahead_s = 0.1
    bench.run_until(lambda: bench.bank.status.ready)
    assert bench.bank.status == Status(True, None, ready=True, permit=True, air=True, belt_running=True)
    bench.controller.set_inputs(Inputs(air=False, belt_running=False))
    bench.stall(0.001)
    assert not bench.controller.ready
    bench.run(0.01)
    assert bench.bank.status == Status(True, None, permit=True)


def test_a_reset_closes_the_valves_and_the_line_resumes_with_its_count_unbroken(kind):
    bench = Bench(kind, encoder=belt(0.1, 0, 0.4, 3000, 2, 3000, 3, 13_000)).connect()
    bench.run_until(lambda: bench.now_s > START_S + 0.45)
    pulse = bench.submit(0, 1, 3500, 3600)
    bench.run(0.02)
    bench.controller.reset()
    bench.run_until(lambda: not bench.bank.status.connected)
    assert "restarted" in bench.bank.status.why_not
    bench.connect()
    assert bench.outcomes == {pulse: Outcome.LOST}
    assert bench.bank.counters.resets == 1
    assert bench.bank.take_readings()[-1][1] == 3000
    bench.submit(1, 1, 3500, 3600)
    bench.finish()
    assert bench.controller.take_openings() == [(1, near(START_S + 2.05), near(START_S + 2.06))]


def test_nothing_is_on_after_a_reset(kind):
    bench = Bench(kind).connect()
    bench.inspected_ahead_s = 0.1
    bench.shoot(0, 20, 200, valve_count=100)
    bench.run(0.03)
    reset_s = bench.now_s
    bench.controller.reset()
    bench.stall(0.05)
    assert [opening.closed_s for opening in bench.controller.take_openings()] == [near(reset_s)] * 100
    assert bench.controller.take_ready_changes()[1:] == [(near(reset_s), False)]
    assert not bench.controller.open_valves()


def test_a_belt_that_stops_and_rocks_leaves_no_valve_open_and_fires_nothing_twice(kind):
    rocking = belt(0.6, 0, 0.7, 1020, 0.72, 980, 0.74, 1020, 0.76, 980, 1.2, 980, 1.3, 1980)
    bench = Bench(kind, encoder=rocking, longest_on_ms=100).connect()
    stopped_in, beyond = bench.submit(0, 1, 1000, 1100), bench.submit(1, 1, 1480, 1580)
    bench.finish()
    (_, opened_s, closed_s), second = bench.controller.take_openings()
    assert closed_s - opened_s <= 0.1
    assert second == (1, near(START_S + 1.25), near(START_S + 1.26))
    assert bench.outcomes == {stopped_in: Outcome.LIMITED, beyond: Outcome.FIRED}
    bench.run(0.2)
    assert bench.bank.take_readings()[-1][1] == 1980


@pytest.mark.parametrize("ramps", [False, True])
def test_edges_land_within_a_millimetre_on_a_bad_link(kind, ramps):
    result = measure(kind, ramps=ramps, seed=int(ramps))
    assert result.worst_mm < 1
    assert result.worst_reading_mm < 1
    assert result.surplus_openings == 0
    assert result.resent_pulses > 0
    assert result.longest_open_ms <= 250
    assert result.outcomes["FIRED"] > 1300
    assert set(result.outcomes) == ({"FIRED", "LIMITED"} if ramps else {"FIRED"})

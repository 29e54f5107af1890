"""The clock against made-up arrivals, so that a busy machine changes nothing."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.cameras.frame_ids import FrameIds
from drivers.cameras.timing import FrameClock, Latch, Timing

RATE_HZ, TICKS_PER_S, ARRIVAL_S = 500, 125e6, 0.001
STEADY = 100 + np.arange(20 * RATE_HZ) / RATE_HZ


def run(true_s, ticks_at, latched=False, triggered=False, stalls=(), latch_error_s=0, delivery_s=0, open_ended=False):
    """Returns the clock, and each frame's error in ms."""
    random = np.random.default_rng(0)
    arrivals = true_s + ARRIVAL_S + delivery_s + random.exponential(0.0005, len(true_s))
    for start_s, end_s in stalls:
        arrivals[(start_s <= arrivals) & (arrivals < end_s)] = end_s
    now_s = empty_s = synchronised_s = true_s[0]

    def latch():
        there_s, back_s = 0.0001 + random.exponential(0.0001, 2) + 0.01 * (random.random(2) < 0.1)
        return Latch(ticks_at(now_s + there_s + latch_error_s), now_s, now_s + there_s + back_s)

    timing = Timing(1 / RATE_HZ, triggered, 0, ARRIVAL_S, open_ended)
    clock, times_s = FrameClock(timing, TICKS_PER_S, latch if latched else None), []
    for frame_id, (taken_s, arrived_s) in enumerate(zip(true_s, np.maximum.accumulate(arrivals), strict=True)):
        if not any(arrived_s == end_s for _, end_s in stalls):
            empty_s = arrived_s - 0.002
        now_s = arrived_s
        times_s.append(clock.time_s(frame_id, ticks_at(taken_s), arrived_s, empty_s))
        if now_s > synchronised_s + 0.2:
            synchronised_s = now_s
            clock.synchronise()
    assert (np.diff(times_s) > 0).all()
    return clock, (np.array(times_s) - true_s) * 1000


def crystal(ppm=0, wrap=1 << 64):
    return lambda time_s: ((1 << 60) + int(time_s * (1 + ppm / 1e6) * TICKS_PER_S)) % wrap


@pytest.mark.parametrize("latched", [False, True])
@pytest.mark.parametrize("ppm", [-200, 0, 200])
@pytest.mark.parametrize("wrap", [1 << 64, 1 << 32, int(TICKS_PER_S)])
def test_follows_drift_through_wraps_and_stalls(latched, ppm, wrap):
    true_s = 100 + np.arange(36 * RATE_HZ if wrap == 1 << 32 else 6 * RATE_HZ) / RATE_HZ
    clock, errors_ms = run(true_s, crystal(ppm, wrap), latched, stalls=[(102, 102.4)])
    assert clock.method == ("timestamps and a latch" if latched else "timestamps and arrivals")
    assert np.abs(errors_ms[RATE_HZ // 2 :]).max() < 0.2
    assert np.abs(np.diff(errors_ms[RATE_HZ:])).max() < 0.02


def test_a_latch_needs_no_knowledge_of_the_delivery_time():
    assert np.abs(run(STEADY, crystal(50), latched=True, delivery_s=0.03)[1]).max() < 0.25


@pytest.mark.parametrize("error_s", [-5, -0.3, 5])
def test_a_latch_on_another_clock_is_given_up(error_s):
    clock, errors_ms = run(STEADY, crystal(), latched=True, latch_error_s=error_s)
    assert clock.method == "timestamps and arrivals"
    assert np.abs(errors_ms[RATE_HZ:]).max() < 0.1


@pytest.mark.parametrize("latched", [False, True])
@pytest.mark.parametrize("jump_s", [-50, -0.2, -0.02, 0.005, 0.2, 50])
def test_a_clock_that_is_set_costs_a_moment_only(latched, jump_s):
    _, errors_ms = run(STEADY, lambda time_s: crystal()(time_s + jump_s * (time_s > 110)), latched)
    assert np.abs(errors_ms).max() < 6
    assert np.abs(errors_ms[11 * RATE_HZ :]).max() < 0.3


@pytest.mark.parametrize("ticks", [None, 0, 7])
@pytest.mark.parametrize("pace", [1, 1.0003, 0.99, 1.5])
def test_without_timestamps_a_free_camera_is_timed_by_its_ids(ticks, pace):
    true_s = 100 + (STEADY - 100) * pace
    clock, errors_ms = run(true_s, lambda _: ticks, stalls=[(110, 110.4)])
    assert clock.method == "frame ids and arrivals"
    assert np.abs(errors_ms[3 * RATE_HZ :]).max() < 0.1


@pytest.mark.parametrize("latched", [False, True])
@pytest.mark.parametrize("factor", [1 / 8, 8])
def test_a_wrong_tick_frequency_does_no_lasting_harm(latched, factor):
    _, errors_ms = run(STEADY, lambda time_s: int(time_s * factor * TICKS_PER_S), latched)
    assert np.abs(errors_ms[5 * RATE_HZ :]).max() < 0.3


@pytest.mark.parametrize("latched", [False, True])
def test_a_triggered_camera_stops_with_the_belt_and_goes_on(latched):
    true_s = STEADY + 600 * (STEADY > 110)
    _, errors_ms = run(true_s, crystal(30), latched, triggered=True)
    assert np.abs(errors_ms[RATE_HZ : 10 * RATE_HZ]).max() < 0.2
    assert np.abs(errors_ms[10 * RATE_HZ :]).max() < 2
    assert np.abs(errors_ms[11 * RATE_HZ :]).max() < 0.2


@pytest.mark.parametrize("stop_s", [35, 50, 100, 600])
def test_a_line_scan_clock_that_wraps_unseen_during_a_stop_is_found_again(stop_s):
    true_s = STEADY + stop_s * (STEADY > 110)
    _, errors_ms = run(true_s, crystal(30, 1 << 32), latched=True, triggered=True, open_ended=True)
    assert np.abs(errors_ms[10 * RATE_HZ + 2 :]).max() < 0.3


def test_a_backlog_at_the_start_is_soon_forgotten():
    _, errors_ms = run(STEADY, crystal(), stalls=[(100, 100.1)])
    assert np.abs(errors_ms[RATE_HZ:]).max() < 0.1


@given(st.integers(0, 3000), st.lists(st.integers(1, 900), min_size=8, max_size=30))
def test_ids_count_every_frame_across_a_wrap(before_wrap, steps):
    counts = np.cumsum([0, *steps]).tolist()
    for sent in (lambda n: (65534 - before_wrap + n) % 65535 + 1, lambda n: (n - before_wrap) % (1 << 32)):
        ids = FrameIds()
        assert [ids.next(sent(count)) for count in counts] == counts


@pytest.mark.parametrize(
    ("sent", "counted"),
    [
        ([65534, 65535, 0, 1], [0, 1, 2, 3]),
        ([900, 901, 1, 2], [0, 1, 2, 3]),
        ([0, 0, 0], [0, 1, 2]),
        ([None, 5, None, None, 8, None, 12], [0, 1, 2, 3, 4, 5, 8]),
    ],
)
def test_ids_that_wrap_to_zero_restart_stand_still_or_are_missing(sent, counted):
    ids = FrameIds()
    assert [ids.next(each) for each in sent] == counted

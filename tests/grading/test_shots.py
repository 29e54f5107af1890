import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inline.grading.geometry import Outlet
from inline.grading.shots import ShotPlanner
from inline.grading.valve_lanes import ValveLanes
from tests.twins.grading import lanes_over

STEP_MM = 0.25


def planner(longest_on_ms=250.0, **keys):
    outlet = Outlet(**{"distance_mm": 300.0, "valves": 16, "pitch_mm": 5.0, **keys})
    return ValveLanes(outlet), ShotPlanner(outlet, longest_on_ms)


def plan(shots, *rectangles, earliest_mm=-1e9):
    lanes, planner = shots
    stretches, to_mm = lanes.under(np.array(rectangles, np.float64))
    assert to_mm == max(rectangle[3] for rectangle in rectangles)
    return planner.plan(stretches, 1.0, earliest_mm)


def fry(across_mm, along_mm, slope, lines):
    return [
        (across_mm + slope * line, across_mm + slope * line + 9, along_mm + line, along_mm + line + 1)
        for line in range(lines)
    ]


@given(st.floats(0, 60), st.floats(-1, 1), st.integers(1, 80), st.sampled_from([0.0, 8.0]))
def test_each_valve_over_a_piece_covers_it_with_no_more_air_than_grouping_allows(across_mm, slope, lines, group_mm):
    cover = fry(round(across_mm, 2) + 0.001, 100, round(slope, 2), lines)
    openings = plan(planner(group_mm=group_mm), *cover)
    opened = {one.first_valve + step: (one.from_mm, one.to_mm) for one in openings for step in range(one.valve_count)}
    needed = lanes_over(np.array(cover), 16, 5.0, margin_mm=2.0)
    assert opened.keys() == needed.keys()
    for lane, (from_mm, to_mm) in needed.items():
        assert opened[lane][0] <= from_mm < to_mm <= opened[lane][1]
        assert opened[lane][1] - opened[lane][0] <= to_mm - from_mm + group_mm


def test_a_speck_gets_the_least_on_time_about_its_middle():
    assert plan(planner(least_on_ms=20.0), (11, 13, 100, 102)) == [(2, 1, 91, 111)]


def test_valves_are_numbered_as_they_are_wired():
    assert plan(planner(first_valve=100, reversed=True, across_mm=-10.0), (0, 9, 100, 110)) == [(112, 2, 98, 112)]


def test_a_disabled_valves_neighbours_cover_for_it():
    assert plan(planner(disabled=(2,)), (11, 13, 100, 110)) == [(1, 1, 98, 112), (3, 1, 98, 112)]


def test_a_shot_that_is_too_late_is_not_fired_at_all_and_books_nothing():
    shots = planner()
    assert plan(shots, (11, 13, 100, 150), earliest_mm=99) is None
    assert plan(shots, (11, 13, 100, 150), earliest_mm=97) == [(2, 1, 98, 152)]


def test_a_second_look_adds_only_what_is_new_and_is_not_late_for_what_is_booked():
    shots = planner()
    plan(shots, (11, 13, 100, 150))
    assert plan(shots, (11, 13, 100, 180), earliest_mm=120) == [(2, 1, 152, 182)]
    assert plan(shots, (11, 13, 120, 170)) == []


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(1, 150)), min_size=1, max_size=8))
def test_overlapping_shots_never_keep_a_valve_open_too_long_and_lose_only_rests(spans):
    shots, longest_mm, rest_mm = planner(50.0, margin_mm=0.0, least_on_ms=1.0), 50, 8
    is_open, wanted = np.zeros((2, round(460 / STEP_MM)), bool)
    for from_mm, length_mm in spans:
        wanted[round(from_mm / STEP_MM) : round((from_mm + length_mm) / STEP_MM)] = True
        for opening in plan(shots, (1, 2, from_mm, from_mm + length_mm)):
            is_open[round(opening.from_mm / STEP_MM) : round(opening.to_mm / STEP_MM)] = True

    def stretches_mm(flags):
        return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2) * STEP_MM

    assert not (is_open & ~wanted).any()
    opened_mm = last_mm = -1000
    for from_mm, to_mm in stretches_mm(is_open):
        opened_mm, last_mm = from_mm if from_mm - last_mm >= rest_mm else opened_mm, to_mm
        assert to_mm - opened_mm <= longest_mm
    assert np.diff(stretches_mm(wanted & ~is_open)).max(initial=0) <= 2 * rest_mm


def test_two_disabled_valves_at_the_end_of_the_row_are_refused():
    with pytest.raises(ValueError, match="valve 0 is disabled and has no working neighbour"):
        planner(disabled=(0, 1))

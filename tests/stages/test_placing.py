"""Frames in, strips out: they must tile the belt whatever the frames' timing."""

import mmap
from itertools import count

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from inline.grading.geometry import Geometry
from inline.settings.line import BeltDrive, CameraMount
from inline.stages.messages import Frames, Loss
from inline.stages.placing import Placer
from inline.stages.travel import RECORD_BYTES, travel_of

COUNTS_PER_MM = 10.0


def placer_of(encoder=False, **device):
    belt = BeltDrive(speed_m_per_s=1.0, encoder_counts_per_mm=COUNTS_PER_MM if encoder else None)
    travel = travel_of(belt, mmap.mmap(-1, RECORD_BYTES))
    mount = CameraMount(device={"kind": "simulated", **device}, mm_per_pixel=1.0, offset_mm=25.0)
    return Placer(0, mount, Geometry(318, 1.0, 1.0), travel), travel


def place(placer, rows, ids, times_s, damaged=()):
    return list(placer.place(Frames(0, ids[0] * rows, ids, times_s, [one for one in ids if one in damaged], 0)))


def require_tiling(strips):
    assert [strip.edges_mm[0] for strip in strips[1:]] == [strip.edges_mm[-1] for strip in strips[:-1]]
    assert all(np.all(np.diff(strip.edges_mm) >= 0) for strip in strips)


@given(st.sampled_from([1, 8]), st.lists(st.sampled_from(["whole"] * 4 + ["dropped", "damaged"]), max_size=40))
def test_every_line_of_a_line_scan_camera_is_placed_or_lost_with_its_cause(rows, fates):
    placer, fates = placer_of(rows=rows)[0], ["whole", *fates, "whole"]
    damaged = [number for number, fate in enumerate(fates) if fate == "damaged"]
    arrived = [number for number, fate in enumerate(fates) if fate != "dropped"]
    strips = [strip for number in arrived for strip in place(placer, rows, [number], [number * rows / 1000], damaged)]
    require_tiling(strips)
    assert sum(strip.lines for strip in strips if strip.loss) == rows * (len(fates) - fates.count("whole"))
    assert (Loss.DAMAGED in {strip.loss for strip in strips}) == bool(damaged)
    for strip in strips:
        if not strip.loss:
            assert strip.edges_mm == pytest.approx(np.arange(strip.lines + 1) + strip.entry - 25.5)


@given(st.sampled_from([1, 8]), st.lists(st.lists(st.sampled_from("wwwwwwxd"), min_size=1, max_size=3), max_size=20))
@example(1, [["d"], ["w"], ["x", "w"]])
def test_regular_frames_are_placed_at_once_as_they_would_be_one_by_one(rows, batches):
    quick, careful, numbers = placer_of(rows=rows)[0], placer_of(rows=rows)[0], count()
    careful._is_regular = lambda *_: False
    for batch in [["w"], *batches]:
        fates = {next(numbers): fate for fate in batch}  # whole, dropped (x) or damaged
        if ids := [number for number, fate in fates.items() if fate != "x"]:
            frames = ids, [number * rows / 1000 for number in ids], [one for one in ids if fates[one] == "d"]
            assert place(quick, rows, *frames) == place(careful, rows, *frames)


@given(st.lists(st.floats(0, 30), min_size=1, max_size=30))
def test_overlapping_area_frames_show_each_bit_of_belt_once(advances_mm):
    placer, travels_mm = placer_of(rows=32, area=True)[0], np.cumsum([0, *advances_mm])
    strips = [strip for number, mm in enumerate(travels_mm) for strip in place(placer, 32, [number], [mm / 1000])]
    require_tiling(strips)
    assert not any(strip.loss for strip in strips)
    assert strips[-1].edges_mm[-1] == pytest.approx(travels_mm[-1] + 32 - 25.5, abs=0.501)
    for strip in strips:
        for line, (from_mm, to_mm) in enumerate(zip(strip.edges_mm, strip.edges_mm[1:], strict=False)):
            frame, row = divmod(strip.entry + line, 32)
            assert from_mm == to_mm or to_mm == pytest.approx(travels_mm[frame] + row + 1 - 25.5, abs=0.001)


def test_a_lost_area_frame_is_no_gap_where_its_neighbours_meet():
    placer, _ = placer_of(rows=32, area=True)
    ids = [0, 1, 3, 4, 5, 8]
    strips = place(placer, 32, ids, [number * 0.015 for number in ids], damaged=[4])
    require_tiling(strips)
    assert [(strip.lines, strip.loss) for strip in strips if strip.loss] == [(13, Loss.DROPPED)]


@pytest.mark.parametrize("stop_s", [0.5, 30])
def test_a_triggered_frame_that_spans_a_stop_keeps_its_place(stop_s):
    placer, travel = placer_of(encoder=True, rows=32, triggered=True)

    def read_encoder(from_s, to_s):
        times_s = np.arange(from_s, to_s, 0.004)
        travels_mm = np.interp(times_s, [0, 0.06, 0.06 + stop_s, 1.06 + stop_s], [0, 60, 60, 1060])
        travel.write(list(zip(times_s, np.rint(travels_mm * COUNTS_PER_MM), strict=True)))

    read_encoder(0, 0.04)
    strips = place(placer, 32, [0], [0.0])
    read_encoder(0.04, stop_s + 0.1)
    strips += place(placer, 32, [1, 2], [0.032, stop_s + 0.064])
    assert not any(strip.loss for strip in strips)
    assert [edge for strip in strips for edge in strip.edges_mm[1:]] == pytest.approx(np.arange(96) - 24.5)

"""Cameras of different position, resolution and rate on one belt, in virtual time."""

import pytest

from inline.simulation.trial import VirtualTrial
from inline.stages.events import Gap
from tests.rigs.shots import require_each_piece_once
from tests.rigs.two_cameras import AREA, write_line

COLOUR_CAMERAS = {
    "line-scan, 8 rows a frame": {},
    "line-scan, upstream and coarse": {"rows": 1, "offset_mm": -85.0, "rate_hz": 770.0},
    "area, frames overlapping by 40%": AREA,
    "area, frames overlapping by 90%": AREA | {"rate_hz": 300.0},
}


@pytest.mark.parametrize("colour", COLOUR_CAMERAS)
def test_each_piece_gets_one_verdict_at_its_true_place(tmp_path, colour):
    file = write_line(tmp_path, {"infrared": {}, "colour": COLOUR_CAMERAS[colour]})
    run = VirtualTrial(file, 1500, step_s=0.008)
    trial = run.run()
    require_each_piece_once(run)
    assert not trial.troubles
    assert not trial.counts["lines_lost"]


@pytest.mark.parametrize("rate_hz", [30.5, 50.0, 177.0])
def test_area_frames_alone_tile_the_belt(tmp_path, rate_hz):
    run = VirtualTrial(write_line(tmp_path, {"colour": AREA | {"rate_hz": rate_hz}}), 1500, step_s=0.008)
    trial = run.run()
    require_each_piece_once(run)
    assert not trial.counts["lines_lost"]


def test_area_frames_that_do_not_meet_are_a_fault(tmp_path):
    changes = {"simulation.speed_m_per_s": 1.2, "belt.encoder_counts_per_mm": 4.0}
    run = VirtualTrial(write_line(tmp_path, {"colour": AREA | {"rate_hz": 30.5}}, changes), 1500, step_s=0.008)
    run.run_for(2)
    assert {gap.handled for gap in run.events if isinstance(gap, Gap)} == {"ejected", "passed"}
    assert "More belt went unseen than can be blown clear." in run.trial.troubles


def test_a_defect_that_only_one_camera_sees_ejects_the_piece(tmp_path):
    def ejected(*cameras):
        belt = {"simulation.defect_kinds": ["ink", "greening"], "simulation.faint_share": 1.0}
        file = write_line(tmp_path / "-".join(cameras), cameras, belt | {"simulation.defective_share": 0.4})
        score = VirtualTrial(file, 3000, step_s=0.008).run().score()
        assert score.good_ejected <= 0.03 * score.good
        assert min(tally.total for tally in score.by_class.values()) > 15
        return score.by_class["ink"].share, score.by_class["faint greening"].share

    assert ejected("infrared", "colour") == ejected("colour", "infrared") == (1, 1)
    assert ejected("infrared")[0] < 0.3
    assert ejected("colour")[1] < 0.3


def test_an_area_cameras_latency_runs_from_its_frame(tmp_path):
    run = VirtualTrial(write_line(tmp_path, {"colour": AREA}, {"simulation.defect_kinds": ["rot"]}), 1000, 0.002)
    run.run()
    latency = run.line.tally.latency()
    assert 10 <= latency.p50 <= latency.max <= 12.1  # the frame comes half its period after its exposure's middle

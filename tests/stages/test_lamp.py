"""A lamp that drifts, in virtual time."""

import pytest

from inline.simulation.trial import VirtualTrial
from inline.stages.faults import Fault
from tests.rigs.two_cameras import AREA, write_line

STRIP = {"samples": 340, "white_strip": [326, 340]}


def dimmed_run(folder, cameras, lamp):
    run = VirtualTrial(write_line(folder, cameras, {"simulation.defect_kinds": ["rot"]}), 3000, step_s=0.008)

    def dim(trial):
        run.world.state["lamp"] = 1 + (lamp - 1) * min(1, 3 * trial.done_share)

    return run, run.run(dim)


@pytest.mark.parametrize(
    "cameras",
    [{"spectral": STRIP}, {"colour": AREA | {"samples": 490, "white_strip": [470, 490]}}],
    ids=["line", "area"],
)
def test_drift_is_followed_from_a_white_strip(tmp_path, cameras):
    run, trial = dimmed_run(tmp_path, cameras, 0.75)
    score = trial.score()
    assert run.line.stages["calibrate"].gauges["lamp"] == pytest.approx(0.75, abs=0.01)
    assert score.defective_ejected == score.defective > 20
    assert score.good_ejected <= 2
    assert not trial.troubles


def test_without_a_strip_the_belt_shows_the_drift_and_a_spectrograph_bears_it(tmp_path):
    run, trial = dimmed_run(tmp_path, ["spectral"], 0.75)
    score = trial.score()
    assert run.line.stages["calibrate"].gauges["lamp"] == pytest.approx(0.75, abs=0.03)
    assert score.defective_ejected == score.defective > 20
    assert score.good_ejected <= 2


@pytest.mark.parametrize("camera", [{}, STRIP], ids=["belt", "strip"])
@pytest.mark.parametrize("lamp", [0.0, 0.6])
def test_a_lamp_that_fails_or_dims_too_far_is_a_fault(tmp_path, camera, lamp):
    run = VirtualTrial(write_line(tmp_path, {"spectral": camera}), 1000, step_s=0.008)
    run.run_for(1)
    run.world.state["lamp"] = lamp
    run.run_for(0.15)
    assert "spectral: the light is at" in run.line.faults()[Fault.LAMP]

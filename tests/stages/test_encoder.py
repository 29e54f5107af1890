"""A belt that changes speed, in virtual time."""

import pytest

from inline.simulation.scoring import score
from inline.simulation.trial import VirtualTrial
from inline.stages.events import Gap
from inline.stages.faults import Consequence, Fault
from tests.rigs.shots import aim_errors_mm, require_each_piece_once
from tests.rigs.two_cameras import AREA, write_line

pytestmark = pytest.mark.lengthy
ENCODER = {"belt.encoder_counts_per_mm": 4.0, "simulation.defect_kinds": ["greening"]}
WIRED = ENCODER | {"belt.running_input": True}
TRIGGERED = {"triggered": True}
CAMERAS = {
    "free-running": {"infrared": {}, "colour": {}},
    "triggered": {"infrared": TRIGGERED, "colour": TRIGGERED},
    "free-running area": {"infrared": TRIGGERED, "colour": AREA},
    "triggered area": {"infrared": {}, "colour": AREA | TRIGGERED},
}


def trial_of(folder, cameras, changes, length_mm=3000):
    return VirtualTrial(write_line(folder, cameras, changes), length_mm)


def drive(run, m_per_s, seconds):
    run.world.change_speed(run.now_s, m_per_s)
    for _ in range(round(seconds * 10)):
        run.run_for(0.1)


def faults(run):
    return {fault: detail for fault, detail in run.line.faults().items() if fault.consequence != Consequence.ALARM}


def is_ready(run):
    return run.trial.ready[-1][1]


@pytest.mark.parametrize("cameras", CAMERAS)
def test_shots_stay_on_target_through_ramps_a_stop_and_a_restart(tmp_path, cameras):
    run = trial_of(tmp_path, CAMERAS[cameras], WIRED)
    for m_per_s, seconds in ((1.0, 1.5), (0.4, 0.6), (1.0, 0.6), (0.0, 3.5), (0.6, 0.8), (1.0, 0.1)):
        drive(run, m_per_s, seconds)
        assert not faults(run)
    trial = run.run()

    require_each_piece_once(run)
    assert not [event for event in run.events if isinstance(event, Gap)]
    errors_mm = aim_errors_mm(run)
    assert len(errors_mm) > 80
    assert errors_mm.max() < 1
    result = trial.score()
    assert result.defective - result.defective_ejected <= trial.counts["escaped"] <= 3  # under the nozzles at the stop
    assert result.good_ejected <= 0.03 * result.good


def test_a_stop_leaves_no_valve_open(tmp_path):
    run = trial_of(tmp_path, ["infrared"], ENCODER | {"simulation.defective_share": 1.0})
    drive(run, 1.0, 1.6)
    drive(run, 0.0, 0.5)
    controller = run.plant.cables["valves"].controller
    assert controller.open_valves()
    drive(run, 0.0, 0.3)
    assert not controller.open_valves()
    assert run.trial.longest_on_ms <= 250
    drive(run, 1.0, 0.5)
    assert run.trial.counts["escaped"]


@pytest.mark.parametrize(
    ("cameras", "changes", "cause"),
    [
        ({"infrared": {}}, ENCODER, "the picture is changing"),
        ({"colour": AREA}, ENCODER, "the picture is changing"),
        ({"colour": TRIGGERED}, WIRED, "changing"),
        ({"infrared": {}}, WIRED | {"simulation.coverage": 0.0}, "the belt-running input is on"),
    ],
)
def test_a_dead_encoder_is_a_fault_that_clears_when_the_belt_stops(tmp_path, cameras, changes, cause):
    run = trial_of(tmp_path, cameras, changes)
    drive(run, 1.0, 1.2)
    assert is_ready(run)
    run.world.state["encoder_stuck"] = True
    drive(run, 1.0, 0.1)
    assert Fault.ENCODER_DEAD in faults(run)
    drive(run, 1.0, 1.2)
    assert any(cause in stage.faults().get(Fault.ENCODER_DEAD, "") for stage in run.line.stages.values())

    drive(run, 0.0, 3)
    assert not faults(run)
    run.world.state["encoder_stuck"] = False
    drive(run, 1.0, 1.5)
    assert not faults(run)
    assert is_ready(run)


UPSETS = {
    "lamp": (0.3, Fault.LAMP),
    "camera_frozen": (True, Fault.PICTURE_FROZEN),
    "cable_pulled": (True, Fault.CONTROLLER_LOST),
    "air": (False, Fault.NO_AIR),
}


@pytest.mark.parametrize("camera", [{}, TRIGGERED], ids=["free-running", "triggered"])
@pytest.mark.parametrize("upset", UPSETS)
def test_a_fault_clears_with_the_belt_stopped_and_the_aim_is_true_afterwards(tmp_path, upset, camera):
    run, (value, fault) = trial_of(tmp_path, {"infrared": camera}, WIRED, 4500), UPSETS[upset]
    drive(run, 1.0, 1.2)
    usual = run.world.state[upset].copy()
    run.world.state[upset] = value
    drive(run, 1.0, 0.6)
    assert fault in faults(run)
    assert not is_ready(run)

    drive(run, 0.0, 0.7)
    run.world.state[upset] = usual
    drive(run, 0.0, 2)
    assert not faults(run)

    drive(run, 1.0, 0.1)
    trial = run.run()
    assert is_ready(run)
    require_sorted_while_ready(trial)


def require_sorted_while_ready(trial):
    later = [piece for piece in trial.pieces() if piece.along_mm > trial.ready[-1][0]]
    result = score(later, trial.air["reject"])
    assert result.defective_ejected == result.defective > 5
    assert result.good_ejected <= 0.03 * result.good


def test_a_belt_that_runs_too_fast_is_a_fault_until_it_slows(tmp_path):
    run = trial_of(tmp_path, ["infrared"], ENCODER)
    drive(run, 1.4, 0.6)
    assert Fault.BELT_TOO_FAST in faults(run)
    drive(run, 0.0, 2)
    assert not faults(run)

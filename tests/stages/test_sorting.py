"""The six stages, the serial protocol and the virtual controller together, in virtual time."""

import numpy as np
import pytest

from drivers.valves.base import Arming
from inline.line.inventory import Inventory
from inline.settings.line import LineFile
from inline.simulation.scoring import ejected
from inline.simulation.trial import VirtualTrial
from inline.stages.classify import ClassifyStage
from inline.stages.events import Escape, Gap, VerdictGiven
from inline.stages.faults import Fault
from inline.stages.messages import Arm, Start, Stop
from tests.rigs.daemon import edit

pytestmark = pytest.mark.lengthy
FEED_MM = 1500.0


def started(folder, length_mm=3000.0, step_s=0.004, changes=()):
    run = VirtualTrial(LineFile.read(edit(folder / "line.toml", dict(changes))), length_mm, step_s)
    run.world.state["feed_mm"] = FEED_MM * run.trial.file.line.belt.speed_m_per_s
    return run


def sorting(folder, **options):
    run = started(folder, **options)
    run.run_for(2.2 - run.now_s)
    assert [high for _, high in run.trial.ready] == [True]
    return run


def events(run, kind):
    return [event for event in run.events if isinstance(event, kind)]


def drop_lines(run, count):
    """The camera loses its next frames. Returns the scene's stretch that they showed."""
    camera, from_mm = run.cameras[0], run.world.scene_mm(run.now_s)
    grab = camera.grab

    def lossy(into, timeout_s):
        nonlocal count
        frames = grab(into, timeout_s)
        lost, count = min(count, len(frames)), max(0, count - len(frames))
        into[: len(frames) - lost] = into[lost : len(frames)]
        return frames[lost:]

    camera.grab = lossy
    return from_mm, from_mm + count


def ready_is_low_over(run, from_mm, to_mm):
    before = [high for along_mm, high in run.trial.ready if along_mm <= from_mm]
    return not before[-1] and not any(from_mm < along_mm < to_mm for along_mm, _ in run.trial.ready)


def test_defective_fries_are_blown_out_and_good_ones_are_not(line_folder):
    trial = started(line_folder, 40_000.0, 0.016).run()
    score = trial.score()
    assert score.defective > 300
    assert score.defective_ejected >= 0.99 * score.defective
    assert score.good_ejected <= 0.01 * score.good
    assert (trial.counts["lines_lost"], trial.counts["late"], trial.troubles) == (0, 0, {})


@pytest.mark.parametrize("wrong", [{"distance_mm": 400.0}, {"distance_mm": 200.0}, {"reversed": True}])
def test_a_line_that_is_wrong_about_its_nozzles_misses(line_folder, wrong):
    changes = {f"outlets.reject.{key}": value for key, value in wrong.items()}
    score = started(line_folder, 6000.0, 0.016, changes).run().score()
    assert score.defective_ejected < 0.2 * score.defective


def test_shots_allow_for_the_valves_response(line_folder):
    slow = {"belt.speed_m_per_s": 3.0, "cameras.spectrograph.device.rate_hz": 3000.0}
    slow |= {"simulation.outlets.reject.response_ms": 20.0}
    ignored = started(line_folder, 6000.0, changes=slow).run().score()
    allowed = started(line_folder, 6000.0, changes={"outlets.reject.response_ms": 20.0}).run().score()
    assert ignored.defective_ejected < 0.3 * ignored.defective
    assert allowed.defective_ejected >= allowed.defective - 1


def test_verdicts_do_not_depend_on_how_lines_are_cut_into_strips_nor_on_workers(line_folder):
    def verdicts(step_s, workers):
        changes = {
            "cameras.spectrograph.workers": workers,
            "simulation.placement": "touching",
            "simulation.coverage": 0.3,
        }
        run = started(line_folder, 1500.0, step_s, changes)
        run.run()
        return [event for event in events(run, VerdictGiven) if event.piece.along_mm < FEED_MM + 1200]

    single = verdicts(0.001, 1)
    assert len(single) > 30
    assert verdicts(0.007, 1) == verdicts(0.05, 2) == single


def test_a_gap_shorter_than_the_smallest_defect_is_bridged(line_folder):
    whole, run = sorting(line_folder), sorting(line_folder)
    drop_lines(run, 3)
    whole.run(), run.run()
    assert [(gap.lines, gap.to_mm - gap.from_mm, gap.handled) for gap in events(run, Gap)] == [(3, 3, "bridged")]
    assert [one.verdict for one in events(run, VerdictGiven)] == [one.verdict for one in events(whole, VerdictGiven)]
    assert (run.trial.counts["lines"], run.trial.counts["lines_lost"]) == (whole.trial.counts["lines"], 3)


def test_a_longer_gap_is_blown_clear_with_ready_high(line_folder):
    run = sorting(line_folder)
    from_mm, to_mm = drop_lines(run, 40)
    air = np.array(run.run().air["reject"])
    assert [(gap.lines, gap.handled) for gap in events(run, Gap)] == [(40, "ejected")]
    covering = air[(air[:, 2] <= from_mm) & (air[:, 3] >= to_mm)]
    assert len(set(covering[:, 0])) == 64
    touching = [piece for piece in run.trial.pieces() if from_mm - 5 < piece.along_mm < to_mm + 5]
    assert ejected(touching, air).all()
    assert [high for _, high in run.trial.ready] == [True]
    assert list(run.trial.troubles) == [Fault.LINES_LOST.text]


def test_beyond_the_air_budget_ready_is_low_until_the_gap_has_passed(line_folder):
    run = sorting(line_folder)
    from_mm, to_mm = drop_lines(run, 150)
    run.run()
    assert [gap.handled for gap in events(run, Gap)] == ["passed"]
    assert ready_is_low_over(run, from_mm, to_mm)
    assert run.trial.ready[-1][1]
    assert Fault.BELT_UNSEEN.text in run.trial.troubles


@pytest.mark.parametrize("stage", ["camera", "assemble", "calibrate", "classify", "grade", "reject"])
def test_when_a_stage_stalls_ready_is_low_before_its_belt_arrives_and_no_shot_is_late(line_folder, stage):
    run = sorting(line_folder, length_mm=4000.0)
    from_mm = run.world.scene_mm(run.now_s)
    stages = run.line.stages
    run.line.stages = {name: one for name, one in stages.items() if name != stage}
    for _ in range(100):
        run.run_for(0.008)
        run.plant.cables["valves"].advance(run.now_s)
    to_mm, run.line.stages = run.world.scene_mm(run.now_s), stages
    trial = run.run()
    assert ready_is_low_over(run, from_mm, to_mm - 300)
    assert trial.ready[-1][1]
    passed = [piece for piece in trial.pieces() if piece.defective and not ejected([piece], trial.air["reject"])[0]]
    assert passed
    assert all(ready_is_low_over(run, piece.along_mm, piece.along_mm) for piece in passed)
    strays = [shot for shot in trial.air["reject"] if not from_mm - 60 < shot[2] < to_mm + 60 and shot[2] < 3900]
    bad = np.array([(piece.along_mm, piece.across_mm) for piece in trial.pieces()])
    assert all(np.hypot(*(bad - (shot[2], shot[0])).T).min() < 70 for shot in strays)


def test_a_verdict_that_comes_too_late_is_counted_as_escaped_and_never_fired(line_folder):
    run = sorting(line_folder)
    stages, before = run.line.stages, len(run.trial.air["reject"])
    run.line.stages = {name: one for name, one in stages.items() if name != "grade"}
    run.run_for(0.9)
    run.line.tell("camera", Stop())
    run.line.stages = stages
    late_until_mm = run.world.scene_mm(run.now_s) - 300
    run.run_for(0.6)
    late = [escape for escape in events(run, Escape) if escape.cause == "late"]
    assert len(late) == run.trial.counts["late"] == run.trial.counts["escaped"] > 0
    assert Fault.ESCAPED.text in run.trial.troubles
    assert not [shot for shot in run.trial.air["reject"][before:] if late_until_mm - 550 < shot[2] < late_until_mm]


@pytest.mark.parametrize(
    ("upset", "value", "fault"),
    [
        ("lamp", 0.0, Fault.LAMP),
        ("lamp", 0.55, Fault.LAMP),
        ("camera_frozen", True, Fault.PICTURE_FROZEN),
        ("air", False, Fault.NO_AIR),
    ],
)
def test_a_fault_holds_ready_low_over_all_the_belt_that_it_touched_and_clears_by_itself(
    line_folder, upset, value, fault
):
    run = sorting(line_folder)
    from_mm, healthy = run.world.scene_mm(run.now_s), np.copy(run.world.state[upset])
    run.world.state[upset] = value
    run.run_for(0.5)
    assert fault in run.line.faults()
    to_mm, run.world.state[upset] = run.world.scene_mm(run.now_s), healthy
    run.run()
    upstream_mm = 300 if upset == "air" else 0  # air fails at the nozzles, and the rest at the camera
    assert ready_is_low_over(run, from_mm - upstream_mm + 1, to_mm - upstream_mm)
    assert run.trial.ready[-1][1]
    assert fault not in run.line.faults()


def test_a_triggered_camera_that_never_sends_a_frame_is_a_fault(line_folder):
    run = started(line_folder, changes={"cameras.spectrograph.device.triggered": True})
    run.cameras[0].grab = lambda *_: []
    run.line.tell("assemble", Start())
    run.run_for(3.5)
    assert "no frames although the belt is moving" in run.line.faults()[Fault.CAMERA_LOST]


def test_after_the_permit_has_opened_only_a_deliberate_start_resumes(line_folder):
    run = sorting(line_folder)
    run.world.state["permit"] = False
    run.run_for(0.1)
    shots, run.world.state["permit"] = len(run.trial.air["reject"]), True
    run.run_for(1.5)
    assert (len(run.trial.air["reject"]), run.trial.ready[-1][1]) == (shots, False)
    assert Fault.PERMIT_OPEN in run.line.faults()
    run.line.tell("reject", Arm(Arming.LIVE, deliberate=True))
    run.run_for(1.5)
    assert len(run.trial.air["reject"]) > shots
    assert run.trial.ready[-1][1]


def test_a_streak_and_a_high_share_raise_alarms_that_name_the_place(line_folder):
    edit(line_folder / "recipe.toml", {"ejected_share.max": 0.1})
    run = started(line_folder, 6000.0, 0.016)
    run.world.state["wet_mm"] = 100, 110
    trial = run.run()
    assert float(trial.troubles[Fault.STREAK.text].split()[0]) == pytest.approx(105, abs=15)
    assert "over 10%; most at" in trial.troubles[Fault.EJECTED_SHARE.text]
    assert trial.longest_on_ms <= 250


def test_ready_that_is_low_for_the_valves_limits_comes_with_an_alarm(line_folder):
    changes = {"controllers.valves.longest_on_ms": 30.0, "simulation.defective_share": 0.9}
    trial = started(line_folder, 1000.0, 0.016, changes).run()
    assert [high for _, high in trial.ready][:2] == [True, False]
    assert trial.troubles[Fault.VALVE_STRAINED.text].startswith("reject, valve ")


def test_classify_can_restart_in_the_middle_of_a_change_of_model(line_folder):
    run = sorting(line_folder)
    inventory = Inventory(run.trial.file)
    bundles = [*inventory.load(lenient=False), inventory.read_setup(line_folder / "recipe.toml")]
    run.line.change(bundles[-1])
    run.run_for(0.1)
    restarted = run.line.stages["classify"] = ClassifyStage(run.line.stages["classify"].context)
    restarted.start_with(bundles, [])
    assert run.run().counts["lines_lost"] == 0


def test_a_change_of_recipe_and_model_starts_at_a_belt_position_and_open_pieces_finish_under_the_old(line_folder):
    unchanged, run = sorting(line_folder), sorting(line_folder)
    inventory = Inventory(run.trial.file)
    inventory.load(lenient=False)
    (line_folder / "plain.toml").write_text(
        "[models]\nspectrograph = { method = 'split-merge' }\n[[grades]]\nname = 'long'\nlength_mm = { min = 60.0 }"
    )
    from_mm = run.line.change(inventory.read_setup(line_folder / "plain.toml"))
    unchanged.run(), run.run()
    before, after = (
        {event.piece.id: event for event in events(one, VerdictGiven) if event.piece.along_mm < FEED_MM + 3000}
        for one in (unchanged, run)
    )
    assert (after.keys(), run.trial.counts["lines_lost"]) == (before.keys(), 0)
    old = [event for event in after.values() if event == before[event.piece.id]]
    new = [event for event in after.values() if event.made_by != before[event.piece.id].made_by]
    assert len(old) + len(new) == len(after)
    assert max(event.piece.id for event in old) < min(event.piece.id for event in new)
    ends_mm = (
        one.along_mm + one.length_mm / 2 * abs(np.cos(np.radians(one.angle_deg))) for one in (e.piece for e in old)
    )
    assert max(ends_mm) > from_mm + 2
    assert all(event.piece.along_mm > from_mm and "sound" in event.piece.classes_mm2 for event in new)


@pytest.mark.parametrize("slow", ["calibrate", "classify", "grade"])
def test_a_stage_that_is_far_behind_gives_up_the_belt_that_has_passed_and_says_why(line_folder, slow):
    run, waiting = sorting(line_folder), []
    stage = run.line.stages[slow]
    receive, stage.receive = stage.receive, lambda messages: waiting.extend(messages) or ()
    run.run_for(0.5)
    stage.receive = lambda messages: receive([*(waiting.pop(0) for _ in range(len(waiting))), *messages])
    run.run_for(0.05)
    assert 190 < run.trial.counts["lost/not reached in time"] == run.trial.counts["lines_lost"] < 300
    assert Fault.OVERLOADED in run.line.faults()
    assert events(run, Gap)[0].handled == "passed"
    assert [high for _, high in run.run().ready] == [True, False, True]

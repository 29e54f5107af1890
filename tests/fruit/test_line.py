"""The shipped lines for whole fruit, in virtual time, with a model that is taught on few fruit."""

import pytest

from inline.settings.line import LineFile
from inline.simulation import fruit_teaching, starter
from inline.simulation.scoring import STRAIGHT_ON, outlets_reached
from inline.simulation.trial import VirtualTrial
from inline.stages.events import VerdictGiven

pytestmark = pytest.mark.lengthy


@pytest.fixture(scope="module", params=["apples", "potatoes"])
def line(request, tmp_path_factory) -> LineFile:
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(fruit_teaching.PIXEL_TRAYS, request.param, 2)
        patch.setitem(fruit_teaching.SPOT_TRAYS, request.param, 2)
        patch.setattr(fruit_teaching, "PER_CLASS", 12_000)
        return starter.write_starter(tmp_path_factory.mktemp(request.param), request.param)


def test_each_fruit_gets_one_verdict_and_leaves_by_its_outlet(line):
    virtual = VirtualTrial(line, 2000, step_s=0.01)
    trial = virtual.run()
    pieces = trial.pieces()
    reached, right = outlets_reached(pieces, trial.air_in_order()), trial.right_outlets()
    verdicts = [event for event in virtual.events if isinstance(event, VerdictGiven)]
    verdicts.sort(key=lambda one: (one.piece.along_mm // 100, one.piece.across_mm))
    assert not trial.troubles
    assert [right[one.grade] for one in verdicts[: len(pieces)]] == reached
    assert [one.piece.solid.diameter_mm for one in verdicts[: len(pieces)]] == pytest.approx(
        [piece.diameter_mm for piece in pieces], rel=0.05
    )
    assert sum(right[piece.grade] == outlet for piece, outlet in zip(pieces, reached, strict=True)) > 0.75 * len(pieces)


def test_fruit_that_a_camera_missed_is_never_packed(line):
    virtual = VirtualTrial(line, 1500, step_s=0.01)
    while virtual.world.scene_mm(virtual.now_s) < 870:
        virtual.run_for(0.01)
    grab, lost = virtual.cameras[-1].grab, []

    def losing_one_frame(into, timeout_s):
        frames = grab(into, timeout_s)
        if frames and not lost:
            lost.extend(frames)
            return []
        return frames

    virtual.cameras[-1].grab = losing_one_frame
    trial = virtual.run()
    pieces = trial.pieces()
    reached = outlets_reached(pieces, trial.air_in_order())
    missed = [outlet for piece, outlet in zip(pieces, reached, strict=True) if 600 < piece.along_mm < 700]
    assert len(missed) == 3
    assert set(missed) <= {"recheck", "reject"}
    assert {"recheck", STRAIGHT_ON} <= set(reached)

"""Views of a ball with round spots, whose true areas are known exactly."""

import math

import numpy as np
import pytest

from inline.errors import InputError
from inline.grading.geometry import Geometry
from inline.grading.grader import Grader
from inline.grading.inspection import Inspection
from inline.grading.recipe import Recipe
from inline.grading.runs import runs_of
from inline.grading.solids import camera_axes
from inline.grading.sorting_views import views_of
from inline.grading.views import each_view, split_views
from inline.labels import FIRST_CLASS
from inline.stages.folding import fold

SIDE, PIXEL_MM, RADIUS_MM, TURNS = 200, 0.5, 35.0, (0.0, 120.0, 240.0)
NAMES = ("skin", "scab", "rot")
NO_ROT = {"classes": ["rot"], "total_mm2": 0.0}
GRADES = [
    {"name": "best", "defects": [NO_ROT, {"classes": ["scab"], "total_mm2": 25.0}]},
    {"name": "second", "outlet": "second", "defects": [NO_ROT, {"classes": ["scab"], "share": 0.3}]},
]


def recipe(grades=GRADES, **whole_fruit):
    return Recipe(grades=grades, whole_fruit={"blur_pixels": 0.0, "recheck_outlet": "again", **whole_fruit})


def view(turn_deg, spots=(), half_axes=(RADIUS_MM,) * 3):
    """A spot is its class, the turn at which it faces the camera, and its area."""
    axes = camera_axes([turn_deg])[0]
    along, across = (np.indices((SIDE, SIDE)) - (SIDE - 1) / 2) * PIXEL_MM
    out = np.hypot(along / np.linalg.norm(axes[0] * half_axes), across / half_axes[1])
    normals = np.dstack([along / RADIUS_MM, across / RADIUS_MM, np.sqrt(np.clip(1 - out**2, 0, 1))]) @ axes
    image = np.full((SIDE, SIDE), FIRST_CLASS, np.uint8)
    for name, facing_deg, area_mm2 in spots:
        within = normals @ camera_axes([facing_deg])[0, 2] > 1 - area_mm2 / (2 * math.pi * RADIUS_MM**2)
        image[within] = FIRST_CLASS + NAMES.index(name)
    return image * (out < 1)


def verdict_of(images, limits=None, cameras=None):
    cameras = cameras or [Geometry(SIDE, PIXEL_MM, PIXEL_MM, views_deg=(turn,)) for turn in TURNS]
    grader = Grader(each_view(cameras), Inspection(limits or recipe(), cameras, [NAMES] * len(cameras)))
    graded = [
        one
        for camera, image in enumerate(images)
        for part in split_views(cameras, camera, np.arange(len(image) + 1) * PIXEL_MM, runs_of(image, image))
        for one in grader.add(*part)
    ]
    (only,) = [*graded, *grader.finish()]
    return only.verdict


@pytest.mark.parametrize("facing_deg", [0, 40, 60, 185])
@pytest.mark.parametrize("area_mm2", [20, 400, 4000])
def test_a_spot_has_its_true_area_wherever_it_lies_and_however_often_it_is_seen(facing_deg, area_mm2):
    piece = verdict_of([view(turn, [("scab", facing_deg, area_mm2)]) for turn in TURNS]).piece
    (spots,) = piece.spots
    assert spots.total_mm2 == spots.spot_mm2 == pytest.approx(area_mm2, rel=0.06)
    arc_mm = 2 * RADIUS_MM * math.acos(1 - area_mm2 / (2 * math.pi * RADIUS_MM**2))
    assert spots.length_mm == pytest.approx(arc_mm, rel=0.15)
    assert piece.solid.surface_mm2 == pytest.approx(4 * math.pi * RADIUS_MM**2, rel=0.01)
    assert piece.solid.diameter_mm == pytest.approx(2 * RADIUS_MM, abs=0.4)


@pytest.mark.parametrize("slip_deg", [-7, 7])
def test_a_small_spot_between_two_views_counts_once_although_the_fruit_slipped(slip_deg):
    verdict = verdict_of([view(turn, [("scab", 60, 20)]) for turn in (0, 120 + slip_deg, 240)])
    assert verdict.piece.classes_mm2["scab"] == pytest.approx(20, rel=0.1)
    assert verdict.grade == "best"


def test_spots_on_different_sides_add_up():
    verdict = verdict_of([view(turn, [("scab", 0, 20), ("scab", 120, 20)]) for turn in TURNS])
    assert (verdict.grade, verdict.outlet, verdict.limit) == ("second", "second", "scab")
    assert verdict.piece.spots[0].spot_mm2 == pytest.approx(20, rel=0.06)


def test_a_small_fruit_turns_further_on_rollers():
    images = [view(turn, [("scab", 45, 20)]) for turn in (0, 90, 180)]
    assert verdict_of(images, recipe(turns_at_mm=52.5)).piece.classes_mm2["scab"] == pytest.approx(20, rel=0.1)


def test_one_view_inspects_what_lies_within_the_steepest_angle():
    cameras = [Geometry(SIDE, PIXEL_MM, PIXEL_MM, views_deg=(0.0,))]
    verdict = verdict_of([view(0)], recipe(steepest_deg=60.0, least_inspected_share=0.5), cameras)
    assert verdict.piece.solid.inspected_share == pytest.approx(0.25, abs=0.01)
    assert (verdict.grade, verdict.limit) == ("recheck", "inspected")


@pytest.mark.parametrize(("name", "outlet", "limit"), [("scab", "again", "view missing"), ("rot", "reject", "rot")])
def test_with_a_view_missing_a_fruit_goes_round_again_unless_it_is_known_to_be_bad(name, outlet, limit):
    verdict = verdict_of([view(0, [(name, 0, 100)]), view(120) * 0, view(240)])
    assert (verdict.outlet, verdict.limit) == (outlet, limit)


def test_two_fruit_that_touch_go_round_again():
    ball = view(0, half_axes=(22, 22, 22))
    pair = np.roll(ball, 42, axis=1) | np.roll(ball, -42, axis=1)
    assert verdict_of([pair] * 3).limit == "not one fruit"


def test_a_stem_is_no_part_of_the_size():
    images = [view(turn) for turn in TURNS]
    images[0][5:100, 97:103] = FIRST_CLASS
    assert verdict_of(images).piece.solid.diameter_mm == pytest.approx(2 * RADIUS_MM, abs=0.5)


def test_a_tubers_girth_is_found_between_its_views_and_its_shape_can_be_limited():
    images = [view(turn + 30, half_axes=(30, 45, 22)) for turn in TURNS]
    grades = [{"name": "round", "elongation": {"max": 1.3}}, {"name": "long", "irregularity": {"max": 0.02}}]
    verdict = verdict_of(images, recipe(grades, diameter="across length"))
    assert verdict.piece.solid.diameter_mm == pytest.approx(60, abs=0.6)
    assert (verdict.grade, verdict.limit) == ("long", "elongation")


def test_one_camera_that_sees_a_fruit_three_times_gives_the_same_verdict_as_three():
    views = [view(turn, [("scab", 100, 300), ("rot", 200, 50)]) for turn in TURNS]
    folded = np.zeros((5, SIDE, 1, 3 * SIDE), np.uint8)
    for number, image in enumerate(views):
        frame = np.zeros((3, SIDE, 1, SIDE), np.uint8)
        frame[2 - number, :, 0] = image
        fold(frame.reshape(-1, 1, SIDE), None, folded[number])
    camera = Geometry(3 * SIDE, PIXEL_MM, PIXEL_MM, views_deg=TURNS, view_mm=SIDE * PIXEL_MM)
    rolled, apart = verdict_of([folded.reshape(5 * SIDE, -1)], cameras=[camera]).piece, verdict_of(views).piece
    assert rolled.classes_mm2 == pytest.approx(apart.classes_mm2, rel=0.01)
    assert rolled.solid.views == 3


def test_a_recipe_for_whole_fruit_is_refused_without_views():
    with pytest.raises(InputError, match="needs views"):
        Inspection(recipe(), [Geometry(8, 1.0, 1.0)], [NAMES])


def test_views_as_people_type_them():
    assert views_of("3", 3) == views_of("0°, 120°, 240°", 6) == views_of("0 120 240", 3) == TURNS
    for text, captures in (("a,b", 2), ("", 1), ("nan", 1), ("0,120,240", 4)):
        with pytest.raises(InputError, match="--views"):
            views_of(text, captures)

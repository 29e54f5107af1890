import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inline.grading.geometry import Geometry
from inline.grading.inspection import Inspection
from inline.grading.runs import runs_of
from inline.labels import GLARE, UNKNOWN
from tests.rigs.belts import CLASSES, FLESH, GREEN, ROT, blobs, comparable, feed, graded, grader_for, recipe
from tests.twins import grading as twin

seeds = st.integers(0, 10_000)
cuts = st.sets(st.integers(1, 59))


def bar(lines, samples=30, at=(5, 10), size=(40, 9)):
    labels = np.zeros((lines, samples), np.uint8)
    labels[at[0] : at[0] + size[0], at[1] : at[1] + size[1]] = FLESH
    return labels


@given(seeds)
def test_runs_match_their_twin(seed):
    labels = blobs(seed)
    former = np.where(labels, blobs(seed + 1) | 1, 0).astype(np.uint8)
    assert runs_of(labels, former).tolist() == twin.runs_of(labels, former)


@given(seeds, st.integers(0, 2), st.sampled_from([0.0, 3.0]), st.sampled_from([(1.0, 1.0), (0.5, 1.25)]))
def test_pieces_and_their_measures_match_their_twins(seed, rim, clean_up_mm, sizes_mm):
    labels, pixel_mm2 = blobs(seed), math.prod(sizes_mm)
    limits = recipe(ignore_below_mm2=0.0, rim_pixels=rim, clean_up_mm=clean_up_mm)
    found = [one.verdict.piece for one in graded(labels, limits, (), *sizes_mm)]
    expected = twin.pieces_of(labels)
    assert len(found) == len(expected)
    window = [2 * int(clean_up_mm / 2 // size_mm) + 1 for size_mm in reversed(sizes_mm)]
    for image in expected:
        shape = twin.shape_of(image, *sizes_mm)
        piece = min(found, key=lambda one: math.dist((one.area_mm2, one.along_mm, one.across_mm), shape[:3]))
        measured = piece.area_mm2, piece.along_mm, piece.across_mm, piece.length_mm, piece.width_mm
        assert measured == pytest.approx(shape, abs=2e-3)

        inner = twin.without_rim(image, rim)
        areas = {
            name: (inner == code).sum() * pixel_mm2 for name, code in zip(CLASSES, (FLESH, ROT, GREEN), strict=True)
        }
        areas["rim"] = (image != inner).sum() * pixel_mm2
        assert piece.classes_mm2 == pytest.approx({name: area for name, area in areas.items() if area})
        sizes = twin.spots_of(inner, [ROT], window) * pixel_mm2
        assert [(spots.total_mm2, spots.spot_mm2) for spots in piece.spots] == (
            [(sizes.sum(), sizes.max())] if len(sizes) else []
        )


@given(seeds, cuts, st.sampled_from([(math.inf, math.inf), (8.0, 25.0)]))
def test_verdicts_do_not_depend_on_where_strips_are_cut(seed, cuts, sizes_mm):
    labels, sizes = blobs(seed), dict(zip(("first_look_mm", "longest_mm"), sizes_mm, strict=True))
    assert comparable(graded(labels, recipe(), cuts, **sizes)) == comparable(graded(labels, recipe(), **sizes))


@given(seeds, st.randoms(use_true_random=False))
def test_two_cameras_give_the_same_verdicts_in_whatever_order_their_strips_come(seed, random):
    coarse = blobs(seed)
    images, steps_mm = [coarse, coarse.repeat(2, axis=0).repeat(2, axis=1)], [1.0, 0.5]

    def run(next_camera, next_lines):
        grader = grader_for([Geometry(48, 1.0, 1.0), Geometry(96, 0.5, 0.5)], recipe(), first_look_mm=20.0)
        done, looks = [0, 0], []
        while waiting := [camera for camera in (0, 1) if done[camera] < len(images[camera])]:
            camera = next_camera(waiting)
            start, done[camera] = done[camera], min(done[camera] + next_lines(), len(images[camera]))
            looks += feed(grader, images[camera], start, done[camera], steps_mm[camera], camera)
        return looks + grader.finish()

    whole = run(min, lambda: 1000)
    assert comparable(run(random.choice, lambda: random.randint(1, 15))) == comparable(whole)
    assert sum(one.ended for one in whole) == len(graded(coarse, recipe()))


@pytest.mark.parametrize("angle_deg", [0, 17, 45, 80, 90, 135])
def test_length_and_width_are_along_the_pieces_own_axes(angle_deg):
    fine = np.zeros((1000, 1000), np.uint8)
    cv2.fillPoly(fine, [cv2.boxPoints(((503, 503), (90, 700), -angle_deg)).round().astype(np.int32)], 255)
    labels = np.where(cv2.resize(fine, (100, 100), interpolation=cv2.INTER_AREA) > 127, FLESH, 0).astype(np.uint8)
    (piece,) = (one.verdict.piece for one in graded(labels, recipe()))
    assert (piece.length_mm, piece.width_mm) == pytest.approx((70, 9), abs=0.8)
    assert piece.area_mm2 == pytest.approx(630, rel=0.12)
    assert (piece.angle_deg - angle_deg + 90) % 180 == pytest.approx(90, abs=1)


def test_a_spots_length_is_its_longest_way_across():
    labels = bar(50)
    labels[10:30, 14] = ROT
    (look,) = graded(labels, recipe(grade={"defects": [{"classes": ["rot"], "length_mm": 19.0}]}))
    assert look.verdict.reason == "rot: a spot 20 mm long, over 19"


def test_a_long_piece_is_graded_while_it_passes_and_no_minimum_applies_until_it_ends():
    labels = bar(300, size=(200, 9))
    labels[120:124, 13:17] = ROT
    looks = graded(labels, recipe(grade={"length_mm": {"min": 150.0}}), first_look_mm=80.0)
    assert [(one.seen_mm, one.verdict.verdict) for one in looks[:3]] == [(85, "pass"), (105, "pass"), (125, "eject")]
    assert [one.ended for one in looks] == [False] * (len(looks) - 1) + [True]
    assert {one.verdict.piece.id for one in looks} == {looks[0].verdict.piece.id}
    assert (looks[2].cover[:, 2].min(), looks[-1].cover[:, 3].max()) == (25, 205)


@pytest.mark.parametrize(("code", "limit"), [(ROT, "rot"), (UNKNOWN, "unknown")])
def test_a_piece_that_was_sent_to_a_grades_outlet_early_is_rejected_if_its_tail_is_bad(code, limit):
    labels = bar(130, size=(100, 9))
    labels[95:100, 12:17] = code
    looks = graded(labels, recipe(grade={"outlet": "gate"}), first_look_mm=80.0)
    assert looks[0].verdict.outlet == "gate"
    assert (looks[-1].verdict.grade, looks[-1].verdict.outlet, looks[-1].verdict.limit) == ("reject", "reject", limit)


def test_nothing_counts_as_decided_beyond_the_front_of_an_open_piece():
    labels, grader = bar(60), grader_for([Geometry(30, 1.0, 1.0)], recipe())
    feed(grader, labels, 0, 30)
    assert (grader.decided_mm, grader.complete_mm) == (5, 30)
    feed(grader, labels, 30, 60)
    assert grader.decided_mm == 60


def test_an_endless_streak_is_cut_and_its_parts_are_not_short():
    labels = bar(1000, at=(0, 10), size=(1000, 9))
    looks = graded(labels, recipe(grade={"length_mm": {"min": 150.0}}), range(0, 1000, 7), longest_mm=300.0)
    assert [(one.verdict.piece.length_mm, one.cut) for one in looks] == [(300, True)] * 3 + [(100, False)]
    assert {one.verdict.verdict for one in looks} == {"pass"}


def test_pieces_that_reach_into_a_gap_are_ejected():
    labels, grader = bar(120), grader_for([Geometry(30, 1.0, 1.0)], recipe())
    labels[70:110, 10:19] = FLESH
    looks = feed(grader, labels, 0, 20) + grader.add_gap(0, 20.0, 30.0) + feed(grader, labels, 30, 120)
    assert [one.verdict.limit for one in looks] == ["gap", "gap", None]


@pytest.mark.parametrize(("across_mm", "limit"), [(0.0, "gap"), (19.0, "gap"), (30.0, None)])
def test_a_cameras_gap_spares_the_pieces_beside_its_view(across_mm, limit):
    grader, empty = grader_for([Geometry(30, 1.0, 1.0, across_mm), Geometry(30, 1.0, 1.0)], recipe()), 0 * bar(60)
    looks = feed(grader, empty, 0, 20) + grader.add_gap(0, 20.0, 30.0) + feed(grader, empty, 30, 60)
    looks += feed(grader, bar(60), 0, 60, camera=1)
    assert [one.verdict.limit for one in looks] == [limit]


def test_a_piece_that_is_open_at_a_change_finishes_under_the_old_settings():
    geometry = [Geometry(30, 1.0, 1.0)]
    old = bar(60)
    old[30:55, 22:29] = FLESH
    new = np.where(old, np.where(np.arange(60)[:, None] >= 20, ROT, FLESH), 0).astype(np.uint8)
    grader = grader_for(geometry, recipe())
    grader.change(20.0, Inspection(recipe(name="new"), geometry, [CLASSES]))
    looks = feed(grader, new, 0, 60, former=old)
    assert [(one.inspection.recipe.name, one.verdict.verdict) for one in looks] == [
        ("unnamed", "pass"),
        ("new", "eject"),
    ]


@pytest.mark.parametrize(
    ("code", "rows", "columns", "limit"),
    [
        (UNKNOWN, slice(10, 13), slice(12, 15), "unknown"),
        (UNKNOWN, slice(10, 40, 2), 14, None),
        (GLARE, slice(8, 14), slice(10, 19), None),
        (GLARE, slice(8, 38), slice(10, 19), "unreadable"),
        (ROT, slice(5, 45), 10, None),
        (0, slice(5, 45), slice(12, 19), "unreadable"),
    ],
    ids=["foreign patch", "scattered unknowns", "some glare", "mostly glare", "mixed rim", "all rim"],
)
def test_safe_defaults(code, rows, columns, limit):
    labels = bar(50)
    labels[rows, columns] = code
    (look,) = graded(labels, recipe())
    assert (look.verdict.limit, look.verdict.verdict) == (limit, "eject" if limit else "pass")


def test_a_foreign_piece_goes_even_if_its_patch_is_under_the_limit():
    (look,) = graded(bar(20, size=(4, 4)) // FLESH * UNKNOWN, recipe())
    assert look.verdict.reason == "unknown: most of the piece"


def test_a_piece_gets_the_first_grade_that_it_meets_and_says_what_kept_it_from_the_one_above():
    grades = [
        {"name": "long", "length_mm": {"min": 50.0}},
        {"name": "short", "outlet": "gate", "length_mm": {"min": 20.0}},
    ]
    verdicts = [graded(bar(80, size=(length, 9)), recipe(grades=grades))[0].verdict for length in (60, 40, 10)]
    assert [(one.grade, one.outlet, one.reason) for one in verdicts] == [
        ("long", "straight", None),
        ("short", "gate", "length: 40 mm, under 50"),
        ("reject", "reject", "length: 10 mm, under 20"),
    ]

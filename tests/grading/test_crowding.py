import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inline.labels import UNKNOWN
from tests.rigs.belts import FLESH, ROT, blobs, comparable, graded, recipe

FRIES = recipe(piece_width_mm=9.0)


def laid(*fries, lines=160):
    """Each is along, across, length and angle."""
    labels = np.zeros((lines, 160), np.uint8)
    for along, across, length, angle_deg in fries:
        corners = cv2.boxPoints(((across, along), (9, length), -angle_deg))
        cv2.fillPoly(labels, [((corners - 0.5) * 16).round().astype(np.int32)], FLESH, shift=4)
    return labels


def pieces(looks):
    return sorted(
        (one.verdict for one in looks if one.ended),
        key=lambda one: (round(one.piece.along_mm / 9), one.piece.across_mm),
    )


@pytest.mark.parametrize(
    "fries",
    [
        [(80, 80, 90, 30)],
        [(70, 70, 80, 0), (90, 79, 70, 0)],
        [(70, 80, 90, 20), (90, 80, 70, 110)],
        [(40, 80, 80, 90), (80, 70, 72, 0)],
        [(50, 70, 70, 45), (72, 100, 70, 135), (99, 90, 80, 80)],
    ],
    ids=["single", "side by side", "crossed", "a T", "three"],
)
def test_touching_fries_come_apart_and_share_all_the_area(fries):
    labels = laid(*fries)
    assert len(graded(labels, recipe())) == 1
    found = [one.piece for one in pieces(graded(labels, FRIES))]
    assert len(found) == len(fries)
    for along, across, length, _ in fries:
        piece = min(found, key=lambda one: math.dist((one.along_mm, one.across_mm), (along, across)))
        assert (piece.along_mm, piece.across_mm) == pytest.approx((along, across), abs=4)
        assert piece.length_mm == pytest.approx(length, abs=10.5)  # where two meet, either may get that width
    assert sum(piece.area_mm2 for piece in found) == np.count_nonzero(labels)


def test_touching_round_pieces_come_apart():
    labels = np.zeros((160, 160), np.uint8)
    for centre, radius in (((50, 50), 24), ((96, 58), 23), ((62, 98), 26)):
        cv2.circle(labels, centre, radius, FLESH, -1)
    assert len(graded(labels, recipe())) == 1
    widths = sorted(one.piece.width_mm for one in pieces(graded(labels, recipe(piece_width_mm=50.0))))
    assert widths == pytest.approx([47, 49, 53], abs=3)


@pytest.mark.parametrize(("place", "code", "ejected"), [((55, 70), ROT, 1), ((55, 70), UNKNOWN, 1), ((80, 74), ROT, 2)])
def test_only_the_bad_one_of_two_goes_unless_the_defect_lies_where_they_touch(place, code, ejected):
    labels = laid((70, 70, 80, 0), (90, 79, 70, 0))
    labels[place[0] - 2 : place[0] + 2, place[1] - 2 : place[1] + 3] = code
    assert [one.verdict for one in pieces(graded(labels, FRIES))].count("eject") == ejected


def test_each_piece_of_a_long_clump_gets_one_verdict_in_time():
    fries = [(50 + 50 * step, 80, 80, 35 * (-1) ** step) for step in range(9)]
    looks = graded(laid(*fries, lines=520), FRIES, first_look_mm=150.0)
    assert [one.piece.along_mm for one in pieces(looks)] == pytest.approx([fry[0] for fry in fries], abs=9)
    assert max(one.seen_mm - one.front_mm for one in looks) <= 150


@settings(max_examples=10)
@given(st.integers(0, 10_000), st.sets(st.integers(1, 119)))
def test_taking_apart_does_not_depend_on_where_strips_are_cut(seed, cuts):
    labels, limits, sizes = blobs(seed, 120), recipe(piece_width_mm=5.0), {"first_look_mm": 30.0, "longest_mm": 80.0}
    assert comparable(graded(labels, limits, cuts, **sizes)) == comparable(graded(labels, limits, **sizes))


@pytest.mark.parametrize(("aim", "from_mm", "to_mm"), [("piece", 30, 130), ("centre", 60, 100), ("defect", 30, 62)])
def test_the_air_goes_where_the_recipe_aims(aim, from_mm, to_mm):
    labels = np.zeros((160, 30), np.uint8)
    labels[30:130, 10:19] = FLESH
    labels[40:44, 12:17] = ROT
    (look,) = graded(labels, recipe(aim=aim))
    assert (*look.cover.min(axis=0)[::2], *look.cover.max(axis=0)[1::2]) == (10, from_mm, 19, to_mm)


def test_a_clump_that_is_not_taken_apart_is_covered_whole():
    labels = laid((70, 80, 90, 20), (90, 80, 70, 110))
    labels[68:73, 78:83] = ROT
    (look,) = graded(labels, recipe())
    assert np.prod(look.cover[:, 1::2] - look.cover[:, ::2], axis=1).sum() == np.count_nonzero(labels)


def test_a_thin_foreign_body_is_judged_while_another_clumps_pieces_are_remembered():
    labels = laid(*[(50 + 50 * step, 60, 80, 35 * (-1) ** step) for step in range(4)], lines=320)
    labels[280:302, 140:143] = UNKNOWN
    last = graded(labels, FRIES, first_look_mm=150.0)[-1].verdict
    assert (last.piece.area_mm2, last.piece.across_mm, last.verdict) == (66, 141.5, "eject")


def test_a_string_that_trails_a_clump_is_judged_to_its_end():
    labels = laid(*[(50 + 50 * step, 80, 80, 35 * (-1) ** step) for step in range(4)], lines=700)
    labels[200:650, 79:82] = UNKNOWN
    covers = [one.cover for one in graded(labels, FRIES, first_look_mm=150.0) if one.cover is not None]
    assert np.concatenate(covers)[:, 3].max() == 650


def test_a_heap_is_judged_whole_and_its_defect_is_covered():
    labels = np.zeros((900, 160), np.uint8)
    labels[20:880, 10:150] = FLESH
    labels[600:605, 70:75] = ROT
    looks = graded(labels, FRIES, first_look_mm=150.0)
    assert all(one.verdict.piece.width_mm > 100 for one in looks)
    covers = np.concatenate([one.cover for one in looks if one.cover is not None])
    assert ((covers[:, 0] <= 70) & (covers[:, 1] >= 75) & (covers[:, 2] == 602)).any()
    assert covers[:, 2].min() > 300  # what passed before the defect came into view is spared


@pytest.mark.parametrize(("code", "block_end"), [(ROT, 180), (ROT, 270), (UNKNOWN, 249)])
def test_a_piece_that_waits_for_the_next_look_is_judged_when_a_heap_follows(code, block_end):
    labels = np.zeros((500, 200), np.uint8)
    fries = np.s_[20:100, 10:19], np.s_[91:100, 10:100], np.s_[100:190, 60:69], np.s_[135:144, 69:150]
    for part in (*fries, np.s_[144:200, 141:150], np.s_[150:block_end, 100:190]):
        labels[part] = FLESH
    labels[115:122, 61:68] = code
    covers = np.concatenate([one.cover for one in graded(labels, FRIES, first_look_mm=150.0) if one.cover is not None])
    assert ((covers[:, 0] <= 64) & (covers[:, 1] > 64) & (covers[:, 2] == 118)).any()


@pytest.mark.parametrize("fries", [3, 4, 9])
def test_a_thin_body_that_joins_a_clump_late_is_judged_where_it_lies_beside_settled_pieces(fries):
    labels = laid(*[(50 + 50 * step, 80, 80, 35 * (-1) ** step) for step in range(fries)], lines=520)
    labels[90:175, 120:123] = labels[172:175, 80:123] = FLESH
    labels[95:105, 120:123] = ROT
    looks = graded(labels, FRIES, first_look_mm=150.0)
    covers = np.concatenate([one.cover for one in looks if one.cover is not None])
    assert ((covers[:, 0] <= 121) & (covers[:, 1] > 121) & (covers[:, 2] == 100)).any()
    assert covers[:, 3].max() < 175  # the fries that follow are spared
    assert sum(one.verdict == "pass" for one in pieces(looks)) == fries


def test_a_lone_piece_that_is_looked_at_before_it_ends_is_measured_whole():
    labels = laid((70, 80, 110, 5))
    (early,), (whole,) = (pieces(graded(labels, FRIES, first_look_mm=look_mm)) for look_mm in (60.0, 150.0))
    assert early == whole

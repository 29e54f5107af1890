from collections import Counter

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import ndimage

from inline.simulation import bodies, shading
from inline.simulation.cups import CupScene
from inline.simulation.fruit import GRADES, REJECT, grade_of
from inline.simulation.settings import BeltSettings
from inline.simulation.teaching import teaching_set
from inline.simulation.truth import TrueDefect
from inline.simulation.views import ViewRenderer, view_optics

both_products = pytest.mark.parametrize("product", ["apples", "potatoes"])


def cameras(product, **settings):
    """The three views of one lane."""
    scene = CupScene(BeltSettings(product=product, lanes=1, width_mm=110, **settings))
    return scene, [ViewRenderer(scene, view_optics(scene.settings), view) for view in range(3)]


def test_the_surface_of_a_spheroid_is_the_formulas():
    mesh = np.empty((bodies.RINGS, bodies.SPOKES, 3, 3))
    area_mm2 = bodies.build_mesh(np.array([bodies.Body(24, 24, 40)], bodies.BODY), np.empty((0, 5)), mesh)
    eccentricity = 0.8
    assert area_mm2 == pytest.approx(2 * np.pi * 24 * (24 + 40 * np.arcsin(eccentricity) / eccentricity), rel=0.002)


@both_products
def test_views_show_as_much_of_each_defect_as_the_truth_says(product):
    scene, views = cameras(product, blemished_share=1)
    for cup in range(12):
        (solid,) = scene.solids(cup)
        fruit = solid.truth
        for view, camera in enumerate(views):
            along_mm, optics = camera.frame_mm(cup), camera.optics
            labels = camera.truth(along_mm, purity=0)
            surface = np.empty((*labels.shape, shading.SURFACE_VALUES), np.float32)
            centre = ((fruit.along_mm - along_mm[0]) / 0.45, (fruit.across_mm - optics.across_mm[0]) / 0.45)
            shading.project(solid.mesh, solid.stem, solid.poses[view], *centre, 0.45, surface)
            for number, kind in scene.class_names.items():
                if kind in scene.settings.defects:
                    facing = surface[labels == number][:, shading.NORMAL + 2]
                    drawn_mm2 = (0.45**2 / facing[facing > bodies.IN_VIEW_COS]).sum()
                    true_mm2 = sum(one.area_mm2 * one.seen_shares[view] for one in fruit.defects if one.kind == kind)
                    assert drawn_mm2 == pytest.approx(true_mm2, rel=0.04, abs=5)


def test_a_tuber_is_as_long_and_thick_in_its_views_as_the_truth_says():
    scene, views = cameras("potatoes", blemished_share=0)
    for cup, tuber in enumerate(scene.pieces(0, 800)):
        outlines = [camera.lines(camera.frame_mm(cup))[:, 3] > 28 for camera in views]
        boxes = [ndimage.find_objects(outline.astype(int))[0] for outline in outlines]
        along_mm, across_mm = 0.45 * np.array([[side.stop - side.start for side in box] for box in boxes]).max(axis=0)
        assert along_mm == pytest.approx(tuber.diameter_mm, rel=0.06)
        assert across_mm == pytest.approx(tuber.length_mm, rel=0.03)


def test_fruit_rolls_forwards_by_a_third_of_a_turn():
    scene, _ = cameras("apples")
    for cup in range(5):
        first, second, _ = scene.solids(cup)[0].poses
        on_top = first.T @ (0, 0, 1)
        assert second @ on_top == pytest.approx((np.sqrt(3) / 2, 0, -0.5), abs=0.15)


@both_products
def test_every_grade_occurs_and_defects_are_seen_once_twice_or_never(product):
    pieces = CupScene(BeltSettings(product=product)).pieces(0, 10_000)
    grades = Counter(piece.grade for piece in pieces)
    assert len(pieces) == 300
    assert min(grades[name] for name in (*(grade.name for grade in GRADES[product]), REJECT)) > 25
    defects = [defect for piece in pieces for defect in piece.defects]
    assert {sum(share > 0.5 for share in defect.seen_shares) for defect in defects} >= {0, 1, 2}
    assert all(piece.grade == piece.grade_in_view for piece in pieces if all(one.in_view for one in piece.defects))
    assert product == "potatoes" or any(piece.grade != piece.grade_in_view for piece in pieces)


@pytest.mark.parametrize(
    ("product", "diameter_mm", "areas_mm2", "grade"),
    [
        ("apples", 60, [], "Extra"),
        ("apples", 59.9, [], REJECT),
        ("apples", 70, [("scab", 25), ("bruise", 100), ("russet", 500)], "Class I"),
        ("apples", 70, [("scab", 13), ("scab", 13)], "Class II"),
        ("apples", 70, [("russet", 3300), ("bruise", 150)], "Class II"),
        ("apples", 70, [("bruise", 151)], REJECT),
        ("apples", 70, [("rot", 1)], REJECT),
        ("potatoes", 51, [("scab", 2500)], "No. 1"),
        ("potatoes", 50, [], "No. 2"),
        ("potatoes", 60, [("scab", 2600), ("greening", 900)], "No. 2"),
        ("potatoes", 60, [("scab", 5100)], REJECT),
    ],
)
def test_grades_follow_the_rules_on_the_whole_surface(product, diameter_mm, areas_mm2, grade):
    assert grade_of(product, diameter_mm, 10_000, [TrueDefect(kind, 0, area) for kind, area in areas_mm2]) == grade


def test_frames_are_a_function_of_the_cup_and_empty_past_the_end():
    (_, (camera, *_)), (scene, (other, *_)) = cameras("apples", length_mm=320), cameras("apples", length_mm=320)
    rows = camera.optics.rows
    frames = camera.lines(np.concatenate([camera.frame_mm(cup) for cup in range(-1, 4)])).reshape(5, rows, 4, -1)
    assert np.array_equal(other.lines(other.frame_mm(2), first_line=3 * rows), frames[3])
    assert (frames[:, :, 2] > 30).any(axis=(1, 2)).tolist() == [False, True, True, True, False]
    assert len(scene.pieces(0, np.inf)) == 3
    with pytest.raises(ValueError, match="not whole frames"):
        camera.lines(np.arange(5.0))


def test_the_papers_frame_holds_one_apple_that_its_threshold_finds():
    settings = BeltSettings(product="apples", lanes=1, width_mm=130, blemished_share=0)
    camera = ViewRenderer(CupScene(settings), view_optics(settings, 0.232).model_copy(update={"rows": 430}))
    frame = camera.lines(camera.frame_mm(0))
    assert (frame.shape, frame.dtype) == ((430, 4, 560), np.uint8)
    found, true = ndimage.binary_fill_holes(frame[:, 2] > 30), camera.truth(camera.frame_mm(0), 0) > 0
    assert (found != true).sum() < 0.02 * true.sum()


@pytest.mark.parametrize(
    ("product", "classes"),
    [
        ("apples", ["skin", "stem", "calyx", "bruise", "russet", "scab", "rot"]),
        ("potatoes", ["skin", "skin spot", "greening", "scab", "rot"]),
    ],
)
def test_a_teaching_set_labels_every_class(product, classes):
    settings = BeltSettings(product=product)
    optics = view_optics(settings)
    taught = teaching_set(settings, optics, 10 * optics.rows - 5)
    assert list(taught.class_names.values()) == classes
    assert taught.raw.shape == (10 * optics.rows, 4, optics.samples)
    assert taught.empty_belt.max() < 30


def test_lanes_too_narrow_for_fruit_are_refused():
    with pytest.raises(ValidationError, match="4 lanes need a width_mm of at least 400"):
        BeltSettings(product="apples", lanes=4)

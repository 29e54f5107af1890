import numpy as np
import pytest
from pydantic import ValidationError
from scipy import ndimage

from inline.simulation import fries, target
from inline.simulation.optics import Optics
from inline.simulation.rendering import Renderer
from inline.simulation.scene import Scene
from inline.simulation.settings import BeltSettings


def picture(scene, length_mm, pixel_mm, start_mm=0, purity=0.5):
    """True classes, lines × samples."""
    optics = Optics(samples=round(scene.settings.width_mm / pixel_mm), mm_per_pixel=pixel_mm, wavelengths_nm=(700,))
    return Renderer(scene, optics).truth(np.arange(start_mm + pixel_mm / 2, length_mm, pixel_mm), purity)


def test_a_scene_is_a_function_of_seed_and_place():
    settings = BeltSettings(seed=3, coverage=0.4, placement="touching")
    from_the_start = Scene(settings).pieces(0, 3000)
    assert Scene(settings).pieces(1234, 2345) == [piece for piece in from_the_start if 1234 <= piece.along_mm < 2345]
    for other in Scene(settings, "teaching"), Scene(settings.model_copy(update={"seed": 4})):
        assert not {piece.length_mm for piece in other.pieces(0, 3000)} & {piece.length_mm for piece in from_the_start}


def test_the_belt_is_empty_before_its_start_and_after_its_length():
    scene = Scene(BeltSettings(length_mm=930, coverage=0.5, placement="random"))
    labels = picture(scene, 1300, 1, start_mm=-200, purity=1e-6)
    assert labels[200:1130].any()
    assert not labels[:200].any()
    assert not labels[1130:].any()
    assert not labels[:, [0, -1]].any()
    assert scene.pieces(-np.inf, np.inf) == scene.pieces(0, 930)


@pytest.mark.parametrize(
    ("placement", "coverage"), [("apart", 0.1), ("apart", 0.25), ("touching", 0.3), ("touching", 0.5), ("random", 0.5)]
)
def test_coverage_is_as_set(placement, coverage):
    labels = picture(Scene(BeltSettings(coverage=coverage, placement=placement)), 20_000, 1, purity=0.35)
    assert (labels > 0).mean() == pytest.approx(coverage, rel=0.1)


def test_pieces_apart_keep_their_gap_and_their_true_centres():
    scene = Scene(BeltSettings(coverage=0.25, length_mm=2000, foreign_share=0.2))
    pieces = scene.pieces(0, 2000)
    on_piece = picture(scene, 2000, 0.5, purity=0.3) > 0
    assert ndimage.label(ndimage.binary_dilation(on_piece, iterations=1))[1] == len(pieces)
    regions, _ = ndimage.label(on_piece)
    areas_mm2 = np.bincount(regions.ravel()) / 4
    found = [regions[int(piece.along_mm * 2), int(piece.across_mm * 2)] for piece in pieces]
    assert len(set(found) - {0}) == len(pieces)
    assert areas_mm2[found] == pytest.approx([piece.area_mm2 for piece in pieces], rel=0.06, abs=15)


def test_touching_pieces_touch():
    scene = Scene(BeltSettings(coverage=0.25, placement="touching", length_mm=2000))
    assert ndimage.label(picture(scene, 2000, 0.5, purity=0.3))[1] < 0.8 * len(scene.pieces(0, 2000))


def test_shares_and_sizes_are_as_set():
    pieces = Scene(BeltSettings(foreign_share=0.1, short_share=0.3)).pieces(0, 60_000)
    fried = [piece for piece in pieces if not piece.foreign]
    assert len(fried) / len(pieces) == pytest.approx(0.9, abs=0.02)
    assert np.mean([piece.defective for piece in fried]) == pytest.approx(0.2, abs=0.025)
    assert np.mean([piece.short for piece in fried]) == pytest.approx(0.3, abs=0.025)
    assert {piece.kind for piece in pieces} == {"fry", "stone", "plastic", "wood", "foil"}
    assert 5 <= min(piece.width_mm for piece in pieces) < 5.2
    defects = [defect for piece in fried for defect in piece.defects]
    assert {defect.kind for defect in defects} == {"greening", "green peel", "rot", "damage", "browning"}
    assert 4 <= min(defect.size_mm for defect in defects) < 4.1
    assert np.histogram([piece.angle_deg % 180 for piece in fried], 6)[0].min() > len(fried) / 7.5


def test_every_defect_is_on_its_piece_at_its_stated_size():
    scene = Scene(BeltSettings(coverage=0.25, defective_share=1, length_mm=1500))
    labels = picture(scene, 1500, 0.25, purity=0.3)
    regions, _ = ndimage.label(labels)
    areas_mm2 = np.bincount(regions[labels > fries.NUMBERS["peel"]]) / 16
    for piece in scene.pieces(0, 1500):
        drawn_mm2 = areas_mm2[regions[int(piece.along_mm * 4), int(piece.across_mm * 4)]]
        assert drawn_mm2 == pytest.approx(sum(defect.area_mm2 for defect in piece.defects), rel=0.08)


def test_the_share_of_minor_defects_swings():
    scene = Scene(BeltSettings(width_mm=1500, defective_share=0.05, minor_share=(0.02, 0.2), swing_mm=40_000))
    for start_mm, minor in (18_000, 0.2), (38_000, 0.02):
        grades = np.array([piece.grade for piece in scene.pieces(start_mm, start_mm + 4000)])
        assert (grades == "minor").mean() == pytest.approx(minor, abs=0.03)
        assert (grades == "major").mean() == pytest.approx(0.05, abs=0.02)


def test_the_target_shows_its_marks_where_it_says():
    scene = Scene(BeltSettings(product="target"))
    (sheet,) = scene.pieces(0, 600)
    marks, count = ndimage.label(picture(scene, 600, 0.5) == 2)
    found = (np.array(ndimage.center_of_mass(marks > 0, marks, range(1, count + 1))) + 0.5) / 2 @ (1, 1j)
    on_sheet = (found - complex(sheet.along_mm, sheet.across_mm)) * np.exp(-1j * np.radians(sheet.angle_deg))
    assert count == len(target.MARKS_MM)
    assert all(np.abs(on_sheet - complex(x, y)).min() < 0.1 for x, y, _ in target.MARKS_MM)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"coverage": 0.4}, "cannot lie apart"),
        ({"defect_kinds": ["russet"]}, "fries cannot have 'russet'"),
        ({"defective_share": 0.9, "minor_share": (0.0, 0.2)}, "more than 1"),
    ],
)
def test_impossible_settings_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        BeltSettings(**settings)

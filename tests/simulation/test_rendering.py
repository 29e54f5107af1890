import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inline.simulation import fries, sensor
from inline.simulation.optics import Optics, spread_nm
from inline.simulation.rendering import Renderer
from inline.simulation.scene import Scene
from inline.simulation.settings import BeltSettings
from inline.simulation.teaching import teaching_set

COLOUR = Optics(wavelengths_nm=None, bits=8)


def reflectance(renderer, along_mm):
    """Lines × samples × bands."""
    dark = renderer.dark(64).mean(axis=0)
    return ((renderer.lines(along_mm) - dark) / (renderer.white(64).mean(axis=0) - dark)).transpose(0, 2, 1)


def contrast(optics, kind, **settings):
    """For each band, the median reflectance of defects over that of the same places on the same fries without them."""
    along_mm = np.arange(600.0)
    spoiled = Renderer(Scene(BeltSettings(coverage=0.25, defective_share=1, **settings)), optics)
    healthy = Renderer(Scene(spoiled.scene.settings), optics)
    for index in range(4):
        stretch = healthy.scene.stretch(index)
        for layer, label in enumerate(stretch.layers["label"]):
            if label == fries.NUMBERS["flesh"]:
                flesh = stretch.pigments[layer]
            elif label == fries.NUMBERS[kind]:
                stretch.pigments[layer] = flesh
    where = spoiled.truth(along_mm, 0.99) == fries.NUMBERS[kind]
    return np.median(reflectance(spoiled, along_mm)[where] / reflectance(healthy, along_mm)[where], axis=0)


@given(st.lists(st.integers(0, 300), max_size=6), st.integers(0, 5))
def test_lines_do_not_depend_on_how_calls_are_cut(cuts, seed):
    optics = Optics(samples=100, wavelengths_nm=spread_nm(450, 900, 5), rows=7)
    settings = BeltSettings(seed=seed, width_mm=100, coverage=0.4, placement="random")
    along_mm = 1.3 * np.arange(300)
    whole = Renderer(Scene(settings), optics).lines(along_mm, first_line=1000)
    renderer, edges = Renderer(Scene(settings), optics), [0, *sorted(cuts), 300]
    for start, stop in reversed(list(itertools.pairwise(edges))):
        assert np.array_equal(renderer.lines(along_mm[start:stop], 1000 + start), whole[start:stop])


@pytest.mark.parametrize(
    "optics",
    [
        Optics(samples=1024, mm_per_pixel=0.31, wavelengths_nm=spread_nm(400, 1000, 224)),
        Optics(samples=1024, mm_per_pixel=0.31, wavelengths_nm=spread_nm(450, 850, 8)),
        Optics(samples=700, mm_per_pixel=0.5, across_offset_mm=-17.3, wavelengths_nm=None, bits=8),
    ],
)
def test_every_camera_sees_the_same_belt(optics):
    scene = Scene(BeltSettings(coverage=0.25))
    along_mm = np.arange(200.0, 400, 4)
    labels = Renderer(scene, Optics()).truth(along_mm, 0.99)
    samples = ((np.arange(318) + 0.5 - optics.across_offset_mm) / optics.mm_per_pixel).astype(int).clip(0, 1023)
    band = np.abs(optics.taps_nm.mean(axis=1) - 610).argmin()
    seen = reflectance(Renderer(scene, optics), along_mm)[:, samples, band]
    assert seen[labels == fries.NUMBERS["flesh"]].min() > 0.3
    assert np.median(seen[labels == 0]) < 0.1


def test_counts_carry_dark_current_uneven_light_and_shot_noise():
    renderer = Renderer(Scene(BeltSettings()), Optics(wavelengths_nm=(450, 680)))
    dark, white = renderer.dark(400).astype(float), renderer.white(400).astype(float)
    assert dark.mean() == pytest.approx(sensor.DARK_LEVEL * 4095, rel=0.02)
    assert white[:, 1, :10].mean() < 0.85 * white[:, 1, 150:160].mean()
    assert white[:, 0].mean() < 0.4 * white[:, 1].mean()
    count_per_electron = 4095 / sensor.FULL_WELL_ELECTRONS
    slope = (white.var(axis=0).mean() - dark.var(axis=0).mean()) / (white.mean() - dark.mean())
    assert slope == pytest.approx(count_per_electron, rel=0.03)
    assert abs(np.corrcoef((white - white.mean(axis=0)).transpose(1, 0, 2).reshape(2, -1))[0, 1]) < 0.02


def test_glare_saturates_a_little_of_the_product_and_edges_are_mixed():
    renderer = Renderer(Scene(BeltSettings(coverage=0.25)), Optics(wavelengths_nm=(610, 700)))
    along_mm = np.arange(2000.0)
    touched, pure = renderer.truth(along_mm, 0.1) > 0, renderer.truth(along_mm) > 0
    assert 0.002 < (renderer.lines(along_mm).max(axis=1) == 4095)[pure].mean() < 0.02
    assert 0.1 < 1 - pure.sum() / touched.sum() < 0.35


def test_the_white_strip_follows_the_lamp():
    renderer = Renderer(Scene(BeltSettings()), Optics(samples=330, across_offset_mm=-12, white_strip=(0, 8)))
    dark, dimmed = renderer.dark(64).mean(axis=0), np.empty((64, 104, 330), np.uint16)
    renderer.render(np.arange(64.0), dimmed, 0, lamp=0.8)
    ratio = (dimmed.mean(axis=0) - dark) / (renderer.white(64).mean(axis=0) - dark)
    assert ratio[:, :8].mean() == pytest.approx(0.9 * 0.8, rel=0.005)


def test_an_area_camera_is_uneven_pixel_by_pixel():
    renderer = Renderer(Scene(BeltSettings()), Optics(samples=64, rows=48, wavelengths_nm=None, bits=8))
    frames = renderer.white(48 * 8).reshape(8, 48, 3, 64).astype(float)
    assert frames[:, 0].mean() < 0.95 * frames[:, 24].mean()
    assert np.diff(frames.mean(axis=0), axis=0).std() > 1.5 * np.diff(frames, axis=0).std()


def test_faint_greening_is_the_set_dip_at_675_nm_and_hides_from_colour():
    settings = {"defect_kinds": ["greening"], "faint_share": 1.0, "faint_dip": 0.1}
    dips = 1 - contrast(Optics(wavelengths_nm=(675, 800)), "faint greening", **settings)
    assert dips == pytest.approx([0.1, 0], abs=0.004)
    assert contrast(COLOUR, "faint greening", **settings).min() > 0.97


def test_ink_shows_in_colour_and_hides_from_the_infrared():
    assert contrast(COLOUR, "ink", defect_kinds=["ink"])[0] < 0.5
    assert contrast(Optics(wavelengths_nm=spread_nm(675, 900, 8)), "ink", defect_kinds=["ink"]) == pytest.approx(
        1, 0.04
    )


def test_an_array_of_another_shape_is_refused():
    with pytest.raises(ValueError, match="do not fit"):
        Renderer(Scene(BeltSettings()), Optics()).render(np.arange(2.0), np.empty((2, 318, 104), np.uint16), 0)


def test_a_teaching_set_has_the_seven_classes_and_no_foreign_material():
    taught = teaching_set(BeltSettings(foreign_share=0.5, defective_share=0, length_mm=10), COLOUR, 1500)
    assert list(taught.class_names.values()) == ["flesh", "peel", "greening", "green peel", "rot", "damage", "browning"]
    assert np.bincount(taught.labels.ravel()).min() > 300
    assert taught.raw.shape == (1500, 3, 318)
    assert taught.dark.mean() < taught.empty_belt.mean() < taught.white.mean()

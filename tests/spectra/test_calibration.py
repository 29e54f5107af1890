import mmap
from ctypes import CDLL, c_size_t, c_void_p

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inline.errors import InputError
from inline.spectra.background import Belt
from inline.spectra.calibration import Calibrator
from inline.spectra.references import References
from inline.spectra.tiles import Tiles
from tests.twins import pictures
from tests.twins import spectra as twin


@given(
    seed=st.integers(0, 999),
    samples=st.sampled_from([1, 5, 16, 17, 43, 318, 1500]),
    bands=st.sampled_from([1, 3, 8, 37]),
    rows=st.sampled_from([1, 3]),
    dtype=st.sampled_from(list(pictures.FULL_SCALES)),
    cut=st.integers(0, 9),
)
def test_tiles_hold_the_twins_product_however_the_strip_is_cut(seed, samples, bands, rows, dtype, cut):
    rng = np.random.default_rng(seed)
    references = pictures.references(rng, bands, samples, dtype, rows)
    references.dead[:, :, 1:] = rng.random((rows, bands, samples - 1)) < 0.02
    belt = Belt.of_spectra(pictures.blue_belt(rng, 1, 500, bands)[0])
    scene, covered = pictures.blue_belt(rng, 9, samples, bands), pictures.runs(rng, 9, samples)
    scene[covered] = rng.uniform(0.6, 1.1, (covered.sum(), bands))
    scene[covered & (rng.random(covered.shape) < 0.05), rng.integers(bands)] = 2
    raw = pictures.raw_of(scene, references, dtype, first_row=2)
    calibrator, expected = Calibrator(references, belt), twin.reflectance(raw, references, first_row=2)
    dead = references.dead[(2 + np.arange(9)) % rows]
    product = twin.is_product(np.where(dead.transpose(0, 2, 1), belt.spectrum, expected), belt)
    saturated = ((raw >= references.full_scale) & ~dead).any(axis=1)

    whole = Tiles.over(pictures.tiles_of(calibrator, raw, first_row=2), bands)
    parts = [
        Tiles.over(pictures.tiles_of(calibrator, raw[start:stop], first_row=2 + start), bands)
        for start, stop in ((0, cut), (cut, 9))
    ]

    assert np.array_equal(whole.mask(9, samples), product)
    assert np.array_equal(whole.glare[whole.used], saturated[product])
    np.testing.assert_allclose(whole.spectra(), expected[product], atol=1e-6)
    assert np.array_equal(np.vstack([part.spectra() for part in parts]), whole.spectra())
    assert np.array_equal(np.vstack([parts[0].mask(cut, samples), parts[1].mask(9 - cut, samples)]), product)
    assert np.array_equal(calibrator.reflectance(raw, 2).transpose(0, 2, 1)[product], whole.spectra())


def test_a_value_that_is_not_a_number_is_unreadable_and_a_blank_pixel_is_belt():
    rng = np.random.default_rng(0)
    scene = pictures.blue_belt(rng, 1, 40, 5).astype(np.float32)
    belt = Belt.of_spectra(scene[0])
    scene[0, 10:20] = 0.8
    scene[0, 11, 2], scene[0, 12, 0], scene[0, 13, 4], scene[0, 30] = np.nan, np.inf, -np.inf, np.nan

    tiles = Tiles.over(pictures.tiles_of(Calibrator(References.identity(5, 40), belt), scene.transpose(0, 2, 1)), 5)

    assert tiles.columns[tiles.used].tolist() == list(range(10, 20))
    assert tiles.columns[tiles.glare].tolist() == [11, 12, 13]
    assert np.isfinite(tiles.values).all()


def test_the_lamp_is_divided_out_and_left_out_columns_are_never_product():
    raw = np.full((2, 3, 50), 0.4, np.float32)

    tiles = Tiles.over(pictures.tiles_of(Calibrator(References.identity(3, 50), None, (14, 35)), raw, lamp=0.5), 3)

    assert tiles.columns[tiles.used].tolist() == [*range(14), *range(35, 50)] * 2
    np.testing.assert_allclose(tiles.spectra(), 0.8)


def test_nothing_past_the_end_of_a_strip_is_read():
    memory = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.uint8)
    assert CDLL(None).mprotect(c_void_p(memory.ctypes.data + mmap.PAGESIZE), c_size_t(mmap.PAGESIZE), 0) == 0
    raw = memory[mmap.PAGESIZE - 3 * 17 : mmap.PAGESIZE].reshape(1, 3, 17)
    raw[:] = 51
    calibrator = Calibrator(References.identity(3, 17, 255), Belt.of_spectra(np.zeros((9, 3))))

    assert pictures.product_of(calibrator, raw).all()
    np.testing.assert_allclose(calibrator.reflectance(raw), 0.2, rtol=1e-6)


def test_a_strip_or_a_buffer_that_does_not_fit_is_refused():
    calibrator, raw = Calibrator(References.identity(3, 32), None), np.zeros((2, 3, 32), np.uint8)
    with pytest.raises(ValueError, match="tiles can hold"):
        calibrator.run(raw, Tiles.buffer(3, 3))
    with pytest.raises(ValueError, match="3 bands × 32 samples"):
        calibrator.run(raw[:, :2], Tiles.buffer(4, 3))
    with pytest.raises(ValueError, match="cache line"):
        calibrator.run(raw, Tiles.buffer(5, 3).ravel()[4:1028].reshape(4, -1))
    with pytest.raises(InputError, match="has 4 bands, but the picture has 3"):
        Calibrator(References.identity(3, 32), Belt.of_spectra(np.zeros((9, 4))))


@pytest.mark.parametrize("bands", [1, 3, 60])
@pytest.mark.parametrize("lamp", [1.15, 1.0, 0.8, 0.3, 0.0])
def test_the_lamp_is_read_off_a_belt_that_is_mostly_covered(lamp, bands):
    rng = np.random.default_rng(1)
    references, scene = pictures.references(rng, bands, 600), pictures.blue_belt(rng, 1, 600, bands)
    calibrator = Calibrator(references, Belt.of_spectra(scene[0]))
    scene[0, 100:460] = pictures.class_spectra(rng, rng.integers(0, 4, 360), bands) * rng.uniform(0.5, 1.1, (360, 1))
    scene[0, 460:500] *= rng.uniform(0.5, 1, (40, 1))
    scene[0, :10] = 1
    raw = pictures.raw_of(scene * lamp, references)[0]

    assert calibrator.lamp_level(raw) == pytest.approx(lamp, abs=0.04)
    assert calibrator.lamp_level(raw, (0, 10)) == pytest.approx(lamp, abs=0.005)


def test_the_lamp_cannot_be_read_off_a_black_or_a_hidden_belt():
    rng = np.random.default_rng(2)
    references, product = References.identity(8, 200), pictures.class_spectra(rng, np.zeros(200), 8).T
    black, blue = rng.normal(0.003, 0.003, (200, 8)), pictures.blue_belt(rng, 1, 200, 8)[0]

    assert np.isnan(Calibrator(references, Belt.of_spectra(black)).lamp_level(black.T))
    assert np.isnan(Calibrator(references, Belt.of_spectra(blue)).lamp_level(product))
    assert np.isnan(Calibrator(references, None).lamp_level(blue.T))

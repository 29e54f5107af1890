import numpy as np
import pytest

from inline.errors import InputError
from inline.files.captures import capture_of
from inline.spectra.calibration import Calibrator
from inline.spectra.references import References, mean_line


@pytest.fixture
def means():
    """Dark and white with falling light at the edges, and none at the blue end."""
    rng = np.random.default_rng(0)
    light = np.linspace(0, 3400, 50)[:, None] * (1 - 0.6 * np.linspace(-1, 1, 200) ** 2)
    return rng.normal(100, 1, light.shape), rng.normal(100, 1, light.shape) + light


def test_weak_bands_and_dim_edges_are_not_dead(means):
    assert References.of(*means, full_scale=4095).dead_cells == 0


def test_dead_and_hot_cells_and_a_dead_column_take_a_neighbours_reflectance(means):
    dark, white = means
    white[20, 7], white[31, 0], dark[30, 199], white[30, 199] = dark[20, 7], np.nan, 4095, 4095
    white[10:, 90] = dark[10:, 90] + 3
    references = References.of(dark, white, full_scale=4095)

    raw = np.nan_to_num((dark + white) / 2).astype(np.float32)

    assert references.dead_cells == 43
    np.testing.assert_allclose(Calibrator(references, None).reflectance(raw[None])[0, 5:], 0.5, atol=1e-4)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda d, w: (d, w[:, :150]), "200 samples × 50 bands, but the white is 150 samples × 50 bands"),
        (lambda d, w: (d, np.minimum(w * 1.4, 4095)), "saturated in .*shorten the exposure"),
        (lambda d, w: (d, d + (w - d) / 100), "near the dark one, at most"),
        (lambda d, w: (d, d), "near the dark one, at most 0"),
        (lambda d, w: (w, d), "swapped"),
        (lambda d, w: (d, np.where(np.arange(200) < 160, w, d)), "from sample 160 to 199"),
        (lambda d, w: (d, np.where(np.arange(200) < 60, w, d)), "near the dark one"),
        (lambda d, w: (d, w * np.nan), "near the dark one"),
    ],
)
def test_references_that_would_give_wrong_reflectance_are_refused(means, spoil, cause):
    with pytest.raises(InputError, match=cause):
        References.of(*spoil(*means), full_scale=4095)


def test_stored_references_still_refuse_another_shape_or_exposure(means):
    references = References.from_bytes(References.of(*means, 4095, exposure_us=500).to_bytes())

    references.require_fit(50, 200, exposure_us=501)
    np.testing.assert_allclose(references.white[0], means[1], rtol=1e-6)
    with pytest.raises(InputError, match="200 samples × 50 bands, but the picture is 200 samples × 25 bands"):
        references.require_fit(25, 200)
    with pytest.raises(InputError, match="is 500 µs, but the picture's is 800 µs"):
        references.require_fit(50, 200, exposure_us=800)


def test_an_area_cameras_frames_are_averaged_row_by_row():
    frames = np.random.default_rng(0).integers(0, 65536, (300, 6, 700, 3), dtype=np.uint16)
    capture = capture_of(frames.reshape(-1, 700, 3))

    np.testing.assert_allclose(mean_line(capture, rows=6), frames.mean(axis=0).transpose(0, 2, 1), rtol=1e-6)
    with pytest.raises(InputError, match="7-row frames"):
        mean_line(capture, rows=7)

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inline import labels
from inline.errors import InputError
from inline.models.labeller import Labeller
from inline.spectra.background import Belt
from inline.spectra.calibration import Calibrator
from inline.spectra.preprocessing import Preprocessing
from inline.spectra.references import References
from inline.spectra.tiles import Tiles
from tests.twins import pictures, random_models

NM = np.linspace(430, 900, 48)


def codes_of(labeller, calibrator, raw):
    codes = np.zeros((len(raw), calibrator.samples), np.uint8)
    labeller.label(pictures.tiles_of(calibrator, raw), codes)
    return codes


@given(
    name=st.sampled_from(random_models.NAMES),
    samples=st.integers(1, 200),
    cuts=st.lists(st.integers(0, 12), max_size=5).map(sorted),
)
def test_codes_are_the_models_classes_whatever_the_cuts_and_threads(name, samples, cuts):
    rng = np.random.default_rng(samples)
    model, references = random_models.model(name, rng, NM), pictures.references(rng, len(NM), samples)
    scene, covered = pictures.blue_belt(rng, 12, samples, len(NM)), pictures.runs(rng, 12, samples)
    scene[covered] = pictures.class_spectra(rng, rng.integers(0, 7, covered.sum()), len(NM))
    raw = pictures.raw_of(scene, references)
    calibrator = Calibrator(references, Belt.of_spectra(pictures.blue_belt(rng, 1, 999, len(NM))[0]))
    labeller, expected = Labeller(model, NM, len(NM)), np.zeros(covered.shape, np.uint8)
    indices = model.predict(calibrator.reflectance(raw).transpose(0, 2, 1)[covered], unknown=True)
    expected[covered] = np.where(indices < 0, labels.UNKNOWN, labels.FIRST_CLASS + indices)

    with ThreadPoolExecutor(3) as pool:
        parts = list(pool.map(lambda strip: codes_of(labeller, calibrator, strip), np.split(raw, cuts)))

    assert np.array_equal(codes_of(labeller, calibrator, raw), expected)
    assert np.array_equal(np.vstack(parts), expected)


def test_glare_and_unknown_have_their_own_codes_unless_turned_off():
    rng = np.random.default_rng(0)
    model, scene = random_models.model("linear", rng, NM), pictures.class_spectra(rng, [[0, 1, 2]], len(NM))
    scene[0, 1, 5], scene[0, 2] = 1.5, scene[0, 2, ::-1]
    calibrator = Calibrator(References.identity(len(NM), 3, full_scale=1.5), None)
    raw, nearest = scene.transpose(0, 2, 1).astype(np.float32), labels.FIRST_CLASS + model.predict(scene[0])

    def codes(*arguments, **options):
        return codes_of(Labeller(*arguments, NM, len(NM), **options), calibrator, raw)[0].tolist()

    assert codes(model) == [nearest[0], labels.GLARE, labels.UNKNOWN]
    assert codes(model, unknown=False, glare=False) == nearest.tolist()
    assert codes(None) == [labels.PRODUCT, labels.GLARE, labels.PRODUCT]


@pytest.mark.parametrize("name", ["linear", "5-nn", "gaussian", "two-stage"])
def test_overwritten_tiles_write_nothing_outside_the_picture(name):
    rng = np.random.default_rng(0)
    tiles, canvas = Tiles.buffer(50, len(NM)), np.zeros((3, 4, 100), np.uint8)
    tiles[:] = rng.integers(0, 256, tiles.shape)
    Tiles.over(tiles, len(NM)).tags[:25] &= 0x000601FF
    labeller = Labeller(random_models.model(name, rng, NM), NM, len(NM))
    labeller.warm()

    labeller.label(tiles, canvas[1])

    assert canvas[1].any()
    assert not canvas[[0, 2]].any()


@pytest.mark.parametrize(
    ("preprocessing", "camera_nm"),
    [
        (Preprocessing("snv-mod", 7, (480, 850)), np.linspace(400, 1000, 224)),
        (Preprocessing("d1", 7, binning=2), np.linspace(427, 903, 61)),
        (Preprocessing(bands=(3, 10, 11, 40)), NM[[3, 10, 11, 40]]),
    ],
)
def test_another_cameras_bands_are_resampled(preprocessing, camera_nm):
    rng = np.random.default_rng(0)
    model = random_models.model("linear", rng, NM, preprocessing=preprocessing)
    seen = pictures.class_spectra(rng, np.arange(500) % 5, len(camera_nm)).astype(np.float32)
    calibrator = Calibrator(References.identity(len(camera_nm), 500), None)
    expected = model.predict(np.array([np.interp(NM, camera_nm, spectrum) for spectrum in seen]))

    codes = codes_of(Labeller(model, camera_nm, len(camera_nm), unknown=False), calibrator, seen.T[None])

    assert len(np.unique(expected)) > 1
    assert (codes[0] - labels.FIRST_CLASS == expected).mean() > 0.99


@pytest.mark.parametrize(
    ("camera_nm", "bands", "cause"),
    [
        (NM + 100, 48, "needs wavelengths from 430 to 900 nm, but the picture has 530 to 1000"),
        ([400, 600, 950], 3, "too far apart"),
        (None, 47, "made for 48 bands, but the picture has 47"),
    ],
)
def test_wavelengths_that_cannot_be_resampled_are_refused(camera_nm, bands, cause):
    with pytest.raises(InputError, match=cause):
        Labeller(random_models.model("linear", np.random.default_rng(0), NM), camera_nm, bands)

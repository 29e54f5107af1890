import numpy as np
import pytest

from inline.errors import InputError
from inline.spectra.preprocessing import METHODS, Preprocessing
from tests.twins import pictures
from tests.twins import spectra as twin

NM = np.linspace(400, 1000, 101)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "steps",
    [
        {},
        {"smoothing": 7, "crop_nm": (450, 870)},
        {"smoothing": 7, "binning": 3},
        {"bands": (3, 9, 10, 40, 41, 77, 100), "crop_nm": (430, 2000)},
    ],
)
def test_features_match_scipy(method, steps):
    spectra = pictures.class_spectra(np.random.default_rng(0), np.arange(37) % 5, len(NM))
    preprocessing = Preprocessing(method, **steps)

    np.testing.assert_allclose(preprocessing.apply(spectra, NM), twin.preprocess(spectra, preprocessing, NM), atol=1e-5)


def test_snv_is_right_on_a_nearly_flat_spectrum_and_finite_on_a_flat_one():
    spectra = np.array([0.9 + 1e-3 * np.sin(NM / 50), 0 * NM + 0.3, 0 * NM], np.float32)
    preprocessing = Preprocessing("snv-mod", 7)

    features = preprocessing.apply(spectra)

    np.testing.assert_allclose(features[:1], twin.preprocess(spectra[:1], preprocessing), atol=1e-3)
    np.testing.assert_allclose(features[1:], spectra[1:, 3:-3], atol=1e-6)


@pytest.mark.parametrize(
    ("wavelengths_nm", "expected"),
    [
        (np.linspace(430, 900, 104), Preprocessing("snv-mod", 7, (450, 870))),
        (np.linspace(400, 1000, 224), Preprocessing("snv-mod", 7, (450, 870))),
        (np.linspace(900, 1700, 224), Preprocessing("snv-mod", 7)),
        (np.linspace(400, 1000, 10), Preprocessing()),
        (None, Preprocessing()),
    ],
)
def test_the_thesis_chain_is_the_default_only_where_it_suits(wavelengths_nm, expected):
    assert Preprocessing.default_for(wavelengths_nm) == expected


@pytest.mark.parametrize(
    ("settings", "wavelengths_nm", "cause"),
    [
        ({"smoothing": 4}, NM, "odd number"),
        ({"binning": 0}, NM, "binning takes"),
        ({"binning": 500}, NM, "leaves 0 of 101 bands"),
        ({"method": "msc"}, NM, "choose from none, snv"),
        ({"bands": (0, 101)}, NM, "not among the 101"),
        ({"crop_nm": (450, 870)}, None, "needs wavelengths"),
        ({"crop_nm": (1200, 1300)}, NM, "leaves 0 of 101 bands"),
        ({"method": "snv", "bands": (4,)}, NM, "needs 2"),
    ],
)
def test_steps_that_cannot_work_are_refused(settings, wavelengths_nm, cause):
    with pytest.raises(InputError, match=cause):
        Preprocessing(**settings).apply(np.ones((1, 101)), wavelengths_nm)

import msgspec
import numpy as np
import pytest
from scipy import ndimage

from inline.files.captures import capture_of
from inline.models.novelty_fitting import fit_novelty
from inline.simulation.optics import Optics
from inline.simulation.rendering import Renderer
from inline.simulation.scene import Scene
from inline.simulation.settings import BeltSettings
from inline.simulation.teaching import teaching_set
from inline.spectra.references import References
from inline.spectra.scans import scan_of
from tests.twins import models as twin
from tests.twins import pictures, random_models
from tests.twins.spectra import outline

NEIGHBOURS = np.ones((3, 3))


def model_knowing(spectra, classes, wavelengths_nm):
    model = random_models.model("linear", np.random.default_rng(0), wavelengths_nm)
    return msgspec.structs.replace(model, novelty=fit_novelty(spectra, classes, model.preprocessing, wavelengths_nm))


@pytest.mark.parametrize("bands", [1, 3, 10, 104])
def test_the_kernel_draws_the_line_where_its_twin_does(bands):
    rng, nm = np.random.default_rng(0), np.linspace(430, 900, bands)
    model = random_models.model("linear", rng, nm)
    spectra = pictures.class_spectra(rng, np.arange(2000) % 7, bands) * rng.normal(1, 0.3, (2000, 1))
    expected = twin.unknown(model.novelty, outline(spectra, model.preprocessing, nm, model.plan.bins))

    assert 0.05 < expected.mean() < 0.95
    assert ((model.predict(spectra, unknown=True) < 0) == expected).mean() > 0.998


@pytest.mark.parametrize("bands", [3, 10, 104])
@pytest.mark.parametrize(("pixels", "noise"), [(10, 0.01), (100, 0.01), (3000, 0.01), (3000, 0)])
def test_product_stays_known_however_little_was_labelled(bands, pixels, noise):
    rng, classes, fresh = np.random.default_rng(1), np.arange(3 * pixels) % 3, np.arange(3000) % 3
    model = model_knowing(pictures.class_spectra(rng, classes, bands, noise), classes, np.linspace(430, 900, bands))
    product = pictures.class_spectra(rng, fresh, bands, noise)

    assert (model.predict(product, unknown=True) < 0).mean() < 0.02  # scattered, so too few to make a patch
    assert (model.predict(product[:, ::-1], unknown=True) < 0).mean() > 0.99


def test_one_pixel_a_class_or_a_constant_class_still_fits():
    spectra = np.repeat([[0.2] * 12, [0.0] * 12, [0.7] * 12], [300, 1, 1], axis=0)

    model = model_knowing(spectra, np.repeat([0, 1, 2], [300, 1, 1]), np.linspace(430, 900, 12))

    assert (model.predict(spectra, unknown=True) >= 0).all()


def test_on_the_simulated_belt_foreign_material_shows_a_patch_and_good_fries_do_not():
    optics = Optics()
    taught = teaching_set(BeltSettings(seed=11), optics, 2000)
    references = References.of(taught.dark.mean(axis=0), taught.white.mean(axis=0), optics.full_scale)
    scan = scan_of(capture_of(taught.raw.transpose(0, 2, 1)), references)
    labelled = (taught.labels > 0) & scan.product_mask(glare=False)
    model = model_knowing(scan.pixels(labelled), taught.labels[labelled], optics.wavelengths_nm)
    scene = Scene(BeltSettings(seed=12, defective_share=0, foreign_share=0.5, coverage=0.2))
    scan = scan_of(capture_of(Renderer(scene, optics).lines(np.arange(2000) + 0.5).transpose(0, 2, 1)), references)
    product = scan.product_mask()
    inside, unknown = ndimage.binary_erosion(product, NEIGHBOURS) & scan.product_mask(glare=False), product & False

    unknown[inside] = model.predict(scan.pixels(inside), unknown=True) < 0

    patches, pieces = ndimage.label(unknown, NEIGHBOURS)[0], ndimage.label(product, NEIGHBOURS)[0]
    flagged = set(pieces[unknown & (np.bincount(patches.ravel())[patches] > 4)])
    found = {}
    for piece in scene.pieces(60, 1940):
        found.setdefault(piece.kind, []).append(pieces[int(piece.along_mm), int(piece.across_mm)] in flagged)
    assert len(found["fry"]) > 100
    assert np.mean(found["fry"]) <= 0.02
    assert np.mean(found["stone"] + found["plastic"] + found["wood"]) >= 0.98
    assert np.mean(found["foil"]) >= 0.85  # the rest is all glare, which is ejected as unreadable

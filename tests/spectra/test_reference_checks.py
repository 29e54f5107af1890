import numpy as np
import pytest

from inline.errors import InputError
from inline.simulation.optics import Optics
from inline.simulation.rendering import Renderer
from inline.simulation.scene import Scene
from inline.simulation.settings import BeltSettings
from inline.spectra import reference_checks as checks
from inline.spectra.background import Belt
from inline.spectra.calibration import Calibrator
from inline.spectra.references import References


@pytest.fixture(scope="module", params=[Optics(), Optics(wavelengths_nm=None, bits=8)], ids=["spectral", "colour"])
def camera(request):
    return Renderer(Scene(BeltSettings()), request.param)


def mean_of(camera, lines):
    return checks.steady_mean(lines[:, None], camera.optics.full_scale)


def references_of(camera, white):
    return References.of(mean_of(camera, camera.dark(32)), mean_of(camera, white), camera.optics.full_scale)


def test_a_damaged_frame_is_left_out_but_passing_product_is_refused(camera):
    white = camera.white(32)
    clean = mean_of(camera, white[1:])
    white[0, :, 100:] = 0
    assert mean_of(camera, white) == pytest.approx(clean)
    with pytest.raises(InputError, match="keeps changing"):
        mean_of(camera, camera.lines(np.arange(100.0, 228)))


def test_a_dark_with_light_in_it_is_refused(camera):
    dark, full_scale = mean_of(camera, camera.dark(32)), camera.optics.full_scale
    checks.require_dark(dark, full_scale, dark)
    with pytest.raises(InputError, match="light reaches the camera"):
        checks.require_dark(mean_of(camera, camera.empty_belt(32)), full_scale, None)
    with pytest.raises(InputError, match="above the last dark"):
        checks.require_dark(dark + 0.05 * full_scale, full_scale, dark)


def test_the_belt_is_refused_as_a_white(camera):
    old = references_of(camera, camera.white(32))
    checks.require_white(references_of(camera, camera.white(32, lamp=0.8)), old)
    with pytest.raises(InputError, match="is the white tile under the camera"):
        checks.require_white(references_of(camera, camera.empty_belt(32)), old)


def test_a_belt_with_product_on_it_is_refused(camera):
    def check(raw):
        checks.require_empty(checks.product_in(raw, Calibrator(references, Belt.of_lines(raw, references))))

    references = references_of(camera, camera.white(32))
    check(camera.empty_belt(128))
    with pytest.raises(InputError, match="must be empty and clean"):
        check(camera.lines(np.arange(100.0, 228)))

import numpy as np
import pytest
from scipy import ndimage

from inline.files.captures import capture_of, open_capture
from inline.spectra.background import Belt
from inline.spectra.references import References
from inline.spectra.scans import open_scan, scan_of
from tests.twins import pictures


def product_in(picture):
    return scan_of(capture_of(picture.astype(np.float32))).product_mask()


@pytest.mark.parametrize("bands", [3, 8, 104])
def test_rot_and_stones_are_product_and_shadows_are_not(bands):
    picture = pictures.blue_belt(np.random.default_rng(0), 200, 300, bands)
    truth = np.zeros(picture.shape[:2], bool)
    picture[100:150] *= np.linspace(0.4, 1, 50)[:, None, None]
    picture[100:150, [0, -1]] = picture[:50, [0, -1]]
    for place, spectrum in enumerate([np.linspace(0.03, 0.15, bands), 0.08, picture.mean(), 0.01, 0.9]):
        picture[20:40, 50 * place + 10 : 50 * place + 40], truth[20:40, 50 * place + 10 : 50 * place + 40] = spectrum, 1

    assert np.array_equal(product_in(picture), truth)


@pytest.mark.parametrize("bands", [1, 3, 60])
@pytest.mark.parametrize(("level", "noise"), [(0, 0), (0.1, 0), (0.1, 0.004), (0.8, 0.015)])
def test_a_plain_belt_is_found_though_product_takes_a_third_of_the_border(bands, level, noise):
    rng = np.random.default_rng(1)
    picture, truth = rng.normal(level, noise, (120, 150, bands)), np.zeros((120, 150), bool)
    truth[:70, :100] = True
    picture[truth] = rng.uniform(0.3, 0.5, (truth.sum(), bands))
    picture[90:100, 20:30], truth[90:100, 20:30] = 0.03, True

    assert np.array_equal(product_in(picture), truth)


def test_the_noise_of_a_black_border_is_belt():
    rng = np.random.default_rng(2)
    picture = np.clip(rng.normal(0, 0.02, (300, 300, 3)), 0, 1)
    picture[100:200, 100:200] += 0.2

    assert product_in(picture).sum() == pytest.approx(10_000, abs=20)


def test_bands_of_pure_noise_or_none_at_all_do_not_hide_product():
    rng = np.random.default_rng(3)
    picture = pictures.blue_belt(rng, 60, 60, 100)
    picture[20:30, 20:30] = 0.05
    picture[..., :12] += rng.normal(0, 2, (60, 60, 12))
    picture[..., 50:70] = np.nan

    assert scan_of(capture_of(picture)).product_mask(glare=False).sum() == 100


def test_a_stored_belt_judges_as_before():
    pixels = pictures.blue_belt(np.random.default_rng(4), 1, 999, 20)[0]
    belt = Belt.of_spectra(pixels)

    assert np.array_equal(Belt.from_bytes(belt.to_bytes()).distances(pixels), belt.distances(pixels))


def test_the_400_lemons_are_found_whole(data):
    path = data / "lemon-sheet" / "lemon-dataset-raw-sprite.png"

    mask = open_scan(path).product_mask()

    assert ndimage.label(mask, np.ones((3, 3)))[1] == 400
    assert mask.sum() == pytest.approx(open_capture(path).read().any(axis=1).sum(), rel=1e-3)


def test_wheat_kernels_on_a_black_belt_are_found_with_their_dim_pixels(data):
    cubes = [open_capture(path) for path in sorted((data / "wheat-kernel-cubes" / "cubes").glob("*.hdr"))[::8]]
    belt = np.zeros((210 * len(cubes), 210, 10))
    for place, cube in enumerate(cubes):
        belt[210 * place + 5 :][: cube.lines, 5 : 5 + cube.samples] = cube.read().transpose(0, 2, 1) / 10_000

    assert np.array_equal(product_in(belt), belt.any(axis=2))


@pytest.mark.parametrize(("lines", "rows"), [(1, 1), (2, 1), (90, 1), (90, 30)])
def test_the_border_is_calibrated_as_whole_lines_are(lines, rows):
    rng = np.random.default_rng(0)
    dark, white = (rng.uniform(low, low + 200, (rows, 5, 70)).astype(np.float32) for low in (100, 3000))
    dead = rng.random(dark.shape) < 0.02
    dead[0, 1, :3] = dead[-1, 2, -2:] = dead[:, 4] = True
    references = References(dark, white, dead)
    capture = capture_of(rng.integers(900, 1100, (lines, 70, 5), np.uint16), [500, 400, 600, 700, 800])
    on_border = np.ones((lines, 70), bool)
    on_border[1:-1, 1:-1] = False
    expected = Belt.of_spectra(scan_of(capture, references, "none").pixels(on_border))
    assert Belt.of_border(capture, references).to_bytes() == expected.to_bytes()

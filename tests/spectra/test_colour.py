import numpy as np
import pytest

from inline.spectra.colour import colour_weights, pseudo_colour, screen_levels


def test_a_surface_that_reflects_one_part_of_the_visible_has_that_colour():
    nm = np.linspace(430, 900, 104)
    spectra = np.array([nm > 600, (nm > 500) & (nm < 580), nm < 490, nm > 720])
    assert pseudo_colour(spectra, nm).argmax(axis=1)[:3].tolist() == [0, 1, 2]
    assert pseudo_colour(spectra, nm)[3].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("bands", "wavelengths_nm", "red_green_blue"),
    [
        (3, None, [0, 1, 2]),
        (3, [460, 540, 620], [2, 1, 0]),
        (4, [450, 500, 750, 800], [2, 1, 0]),
        (6, [1000, 1100, 1200, 1300, 1400, 1500], [4, 2, 0]),
        (2, None, [1, 0, 0]),
        (1, [750], [0, 0, 0]),
    ],
)
def test_every_channel_is_an_average_of_the_right_bands(bands, wavelengths_nm, red_green_blue):
    weights = colour_weights(bands, wavelengths_nm)
    assert weights.argmax(axis=0).tolist() == red_green_blue
    np.testing.assert_allclose(weights.sum(axis=0), 1)


def test_levels_are_clipped_and_a_photograph_comes_back_unchanged():
    assert screen_levels([np.nan, -1, 0.218, 1, np.inf]).tolist() == [0, 0, 128, 255, 255]
    assert screen_levels(np.arange(256) / 255, gamma=1).tolist() == list(range(256))

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from inline.models.fruit.features import Fruit
from inline.models.fruit.method import NEIGHBOURS, FruitMethod
from inline.models.fruit.region import spots_of, with_holes_filled, without_rim
from inline.spectra.layers import Layer

HOLE = np.array([0.02, 0.03, 0.04])
AS_THEY_ARE = np.eye(3, dtype=np.float32)


def disc(side=61, hole=False):
    rows, columns = np.indices((side, side)) - side // 2
    mask = (np.hypot(rows, columns) <= side // 2) & ~(hole & (np.hypot(rows - 5, columns) < 4))
    picture = ndimage.gaussian_filter(np.random.default_rng(0).random((side, side, 3)), (2, 2, 0)) * 3 - 1
    return (picture.clip(0.05) * mask[..., None]).astype(np.float32), mask


def features_of(method, picture, mask):
    fruit = Fruit(method, AS_THEY_ARE, np.ascontiguousarray(picture.swapaxes(1, 2)), mask)
    return fruit.features_at(*np.nonzero(fruit.region)), fruit.region


@given(st.integers(0, 10_000))
def test_holes_are_filled_and_bays_are_not(seed):
    mask = np.random.default_rng(seed).random((14, 17)) < 0.65
    assert np.array_equal(with_holes_filled(mask), ndimage.binary_fill_holes(mask))


@given(st.integers(0, 10_000), st.booleans())
def test_spots_are_the_connected_pixels(seed, alike):
    image = np.pad(np.random.default_rng(seed).choice(np.uint8([0, 0, 1, 2, 3]), (12, 15)), 1)
    places, starts = spots_of(image, np.isin(np.arange(256), [1, 2]), alike)
    masks = [image == 1, image == 2] if alike else [np.isin(image, [1, 2])]
    labelled = [ndimage.label(mask, np.ones((3, 3))) for mask in masks]
    expected = {frozenset(np.flatnonzero(numbers == n + 1)) for numbers, count in labelled for n in range(count)}
    assert {frozenset(spot) for spot in np.split(places, starts[1:-1])} == expected


def test_erosion_takes_half_of_the_rectangle_from_each_side():
    left = without_rim(np.ones((40, 80), bool), 0.15)
    assert ndimage.find_objects(left.astype(int)) == [(slice(3, 37), slice(6, 74))]


@pytest.mark.parametrize("neighbours", [0, 4, 8])
def test_the_papers_features(neighbours):
    picture, mask = disc(hole=True)
    features, region = features_of(FruitMethod("fruit", HOLE, 0, neighbours=neighbours), picture, mask)
    picture[region & ~mask] = HOLE
    padded, expected = np.pad(picture, ((1, 1), (1, 1), (0, 0))), []
    rows, columns = np.nonzero(region)
    for down, aside in NEIGHBOURS[: neighbours + 1]:
        near = rows + 1 + down, columns + 1 + aside
        expected.append(padded[near])
    expected.append(np.tile([*picture[region].mean(axis=0), *picture[region].std(axis=0)], (len(rows), 1)))
    np.testing.assert_allclose(features[:, :-1], np.hstack(expected), atol=1e-4)
    np.testing.assert_allclose(features[:, -1], np.hypot(rows - 30, columns - 30) / 30, atol=0.005)


def test_texture_has_the_local_means_of_the_fruit_alone():
    picture, mask = disc(121)
    method = FruitMethod("texture", HOLE, 0, Layer(np.eye(3), np.zeros(3)), roots=False)
    features, _ = features_of(method, picture, mask)

    def mean(values, sigma):
        blurred = (ndimage.gaussian_filter(x, sigma, mode="constant", truncate=2.6) for x in (values, mask * 1.0))
        return np.divide(*(image[mask] for image in blurred))

    red = picture[..., 0]
    assert features.shape[1] == method.feature_count
    np.testing.assert_allclose(features[:, 0], red[mask], atol=1e-6)
    np.testing.assert_allclose(features[:, 3], mean(red, 1.5), atol=1e-4)
    np.testing.assert_allclose(features[:, 6] ** 4 - 0.005, np.sqrt(mean(red**2, 1.5) - mean(red, 1.5) ** 2), atol=2e-3)
    for column, sigma in ((9, 4), (21, 10), (33, 24)):
        assert np.std(features[:, column] - mean(red, sigma)) < 0.25 * np.std(mean(red, sigma))


def test_downsampling_sees_the_mean_of_each_block():
    picture = disc(64)[0][16:48, 16:48]
    features, _ = features_of(FruitMethod("fruit", HOLE, 0, downsample=4), picture, np.ones((32, 32), bool))
    means = picture.reshape(8, 4, 8, 4, 3).mean(axis=(1, 3)).repeat(4, 0).repeat(4, 1)
    np.testing.assert_allclose(features[:, :3], means.reshape(-1, 3), atol=1e-5)

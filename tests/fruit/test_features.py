import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from inline.labels import FIRST_CLASS
from inline.models.forms import Network, shares_of
from inline.models.fruit.edges import settle_edges
from inline.models.fruit.features import Fruit
from inline.models.fruit.method import NEIGHBOURS, SHAPE_FEATURES, TONES, FruitMethod
from inline.models.fruit.pixels import PixelClasses, pixel_classes
from inline.models.fruit.planes import MARGIN
from inline.models.fruit.region import spots_of, with_holes_filled, without_rim
from inline.models.fruit.spots import CORE, RING, spots_in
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
    for column, sigma in ((9, 4), (21, 10), (33, 24), (45, 60)):
        assert np.std(features[:, column] - mean(red, sigma)) < 0.25 * np.std(mean(red, sigma))
    apart = np.zeros_like(red)
    apart[mask] = abs(features[:, 9] - features[:, 21])
    np.testing.assert_allclose(features[:, 42] ** 4 - 0.005, mean(apart, 24), rtol=0.12)


@pytest.mark.parametrize("features", ["fruit", "texture"])
@pytest.mark.parametrize(
    ("hidden", "activation", "cascade"), [((5,), "logistic", False), ((19, 7), "relu", False), ((4, 3), "tanh", True)]
)
def test_a_network_gives_the_same_in_one_pass_as_from_its_features(features, hidden, activation, cascade):
    (picture, mask), rng = disc(hole=True), np.random.default_rng(1)
    method = FruitMethod(features, HOLE, 0, Layer(np.eye(3), np.zeros(3)) if features == "texture" else None)
    lines = np.pad(picture.swapaxes(1, 2), ((0, 0), (0, 0), (7, 3)), constant_values=np.nan)
    fruit, sizes = Fruit(method, AS_THEY_ARE, np.ascontiguousarray(lines), mask, 7), [method.feature_count, *hidden]
    given = fruit.features_at(*np.nonzero(fruit.region))
    shapes = zip([*hidden, 6], np.cumsum(sizes) if cascade else sizes, strict=True)
    layers = [Layer(weights := rng.normal(0, 1, shape), -weights.mean(axis=1)) for shape in shapes]
    network = Network(tuple(layers), activation, cascade)

    codes, shares = (one[1:-1, ..., MARGIN : MARGIN + 61] for one in pixel_classes(fruit, network))
    expected = shares_of(network, given)
    assert np.array_equal(codes > 0, fruit.region)
    assert np.mean(codes[fruit.region] == expected.argmax(axis=1) + FIRST_CLASS) > 0.999
    spotted = codes[fruit.region] != FIRST_CLASS
    np.testing.assert_allclose(shares.swapaxes(1, 2)[fruit.region][spotted], expected[spotted], atol=1e-3)


def test_a_spots_colour_is_its_cores_and_specks_within_it_join_it():
    mask, out = disc()[1], np.hypot(*(np.indices((61, 61)) - 30))
    picture = np.interp(out, [9, 11], [0.2, 0.6])[:, None] * np.float32([1, 1, 0.5])[:, None]
    fruit = Fruit(FruitMethod("fruit", HOLE, 0), AS_THEY_ARE, picture.astype(np.float32), mask)
    kinds = np.where(out < 10, 1 + (np.random.default_rng(0).random(out.shape) < 0.08), 0)
    margins = (1, 1), (MARGIN, fruit.planes.shape[2] - MARGIN - 61)
    shares = np.stack([np.pad((kinds == kind) & (kinds > 0), margins) for kind in range(3)], 1).astype(np.float32)

    spots = spots_in(fruit, PixelClasses(np.pad((kinds + FIRST_CLASS) * mask, margins).astype(np.uint8), shares))
    assert np.diff(spots.starts).tolist() == [np.count_nonzero(kinds)]
    last_channel = spots.features[0, SHAPE_FEATURES + 2 * TONES :]
    assert np.exp(last_channel[[CORE, RING]]) == pytest.approx([0.11, 0.11 / 0.31], rel=0.01)


def test_downsampling_sees_the_mean_of_each_block():
    picture = disc(64)[0][16:48, 16:48]
    features, _ = features_of(FruitMethod("fruit", HOLE, 0, downsample=4), picture, np.ones((32, 32), bool))
    means = picture.reshape(8, 4, 8, 4, 3).mean(axis=(1, 3)).repeat(4, 0).repeat(4, 1)
    np.testing.assert_allclose(features[:, :3], means.reshape(-1, 3), atol=1e-5)


@pytest.mark.parametrize(("drawn", "depth"), [(10.8, 0.1), (13.2, 0.4)])
def test_a_soft_edge_settles_at_half_contrast_whatever_the_shade(drawn, depth):
    mask, (rows, columns) = disc()[1], np.indices((61, 61)) - 30
    out = np.hypot(rows, columns)
    picture = (np.interp(out, [10.5, 13.5], [0.6 - depth, 0.6]) * (1 + columns / 300))[:, None].repeat(3, 1)
    planes = Fruit(FruitMethod("fruit", HOLE, 0), AS_THEY_ARE, picture.astype(np.float32), mask).planes
    codes = np.zeros(planes[:, 0].shape, np.uint8)
    codes[1:-1, MARGIN : MARGIN + 61] = mask * (FIRST_CLASS + (out < drawn))
    settle_edges(planes, codes, FIRST_CLASS)
    assert np.count_nonzero(codes == FIRST_CLASS + 1) == pytest.approx(np.pi * 12**2, rel=0.06)
    assert np.count_nonzero(codes) == np.count_nonzero(mask)

"""Each kernel against the same sums in plain numpy."""

import cv2
import numpy as np
import pytest
from scipy import ndimage, special, stats

from inline.segmentation.fuzzy import Metric, Partition
from inline.segmentation.regions import RegionGraph
from inline.segmentation.split_merge import split_and_merge
from inline.segmentation.windows import Windows


def plain_round(spectra, centres, conditions, guide, alpha):
    closeness = 1 / np.square(spectra - centres[:, None]).sum(axis=2)
    pull = guide / np.maximum(guide.sum(axis=0), 1)
    memberships = ((1 + alpha * (1 - pull.sum(axis=0))) * closeness / closeness.sum(axis=0) + alpha * pull) / (
        1 + alpha
    )
    weights = (memberships * conditions) ** 2
    return memberships, weights @ spectra / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(("pixels", "bands", "clusters", "alpha"), [(5, 1, 2, 0), (2100, 12, 4, 0), (333, 3, 3, 2)])
def test_a_round(pixels, bands, clusters, alpha):
    random = np.random.default_rng(pixels)
    spectra, centres = (1000 + 50 * random.random((count, bands), np.float32) for count in (pixels, clusters))
    conditions, guide = random.random(pixels), random.random((clusters, pixels)) * 0.6
    partition = Partition(spectra, centres)
    partition.conditions[:], partition.alpha = conditions, alpha
    if alpha:
        partition.guide[:] = guide
    partition.round()
    memberships, moved = plain_round(spectra.astype(float), centres, conditions, guide, alpha)
    np.testing.assert_allclose(partition.memberships, memberships, atol=1e-5)
    np.testing.assert_allclose(partition.centres, moved, atol=1e-3)
    assert (partition.winners() == memberships.argmax(axis=0)).all()


@pytest.mark.parametrize("metric", [Metric.MAHALANOBIS, Metric.LIKELIHOOD])
def test_a_round_with_covariances(metric):
    random = np.random.default_rng(0)
    spectra = (random.normal(size=(2500, 3)) @ random.normal(size=(3, 3))).astype(np.float32)
    partition = Partition(spectra, spectra[:3])
    partition.metric = metric
    partition.round()
    first, centres = partition.memberships.astype(float), partition.centres
    classified = partition.applied_to(spectra[:400]).winners()
    partition.round()
    scores = []
    for membership, centre in zip(first, centres, strict=True):
        offsets = spectra - centre
        covariance = offsets.T * membership**2 @ offsets / (membership**2).sum()
        distances = (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=1) * np.linalg.det(covariance) ** (1 / 3)
        likelihood = stats.multivariate_normal(centre, covariance).logpdf(spectra) + np.log(membership.mean())
        scores.append(likelihood if metric == Metric.LIKELIHOOD else -np.log(distances))
    np.testing.assert_allclose(partition.memberships, special.softmax(scores, axis=0), atol=2e-3)
    assert (classified == partition.winners()[:400]).all()


@pytest.mark.parametrize("size", [3, 7])
def test_windows(size):
    random = np.random.default_rng(size)
    mask = random.random((9, 40)) < 0.9
    memberships = random.dirichlet(np.ones(3), mask.sum()).T.astype(np.float32)
    majorities, deviations = Windows(mask, size).compare(np.ascontiguousarray(memberships))
    places = np.argwhere(mask)
    for pixel, place in enumerate(places):
        window = memberships[:, np.abs(places - place).max(axis=1) <= size // 2]
        assert window.sum(axis=1)[majorities[pixel]] == pytest.approx(window.sum(axis=1).max(), abs=1e-3)
        expected = np.abs(window - memberships[:, [pixel]]).sum(axis=1) / max(window.shape[1] - 1, 1)
        np.testing.assert_allclose(deviations[:, pixel], expected, atol=1e-6)


def test_the_split_is_k_means_from_evenly_spaced_centres():
    random = np.random.default_rng(0)
    levels = cv2.resize(random.integers(0, 256, (7, 9, 3), np.uint8), (45, 37))
    mask = random.random((37, 45)) < 0.95
    colours = cv2.cvtColor(levels, cv2.COLOR_RGB2Lab)[mask].astype(float)
    centres = colours.min(axis=0) + np.arange(1, 5)[:, None] * np.ptp(colours, axis=0) / 5
    for _ in range(100):
        nearest = np.square(colours[:, None] - centres).sum(axis=2).argmin(axis=1)
        centres = np.array([colours[nearest == cluster].mean(axis=0) for cluster in range(4)])
    clusters = np.full(mask.shape, -1)
    clusters[mask] = nearest
    split = split_and_merge(levels, mask, 1, 0).split
    regions = sum(ndimage.label(clusters == cluster, np.ones((3, 3)))[1] for cluster in range(4))
    assert split.max() == regions == len(set(zip(split[mask], nearest, strict=True)))
    assert not split[~mask].any()


def test_small_regions_join_their_largest_neighbour_and_merging_uses_the_means_so_far():
    regions = np.array([[1, 1, 1, 2, 3, 3, 3, 3, 0, 4]], np.int32)
    graph = RegionGraph.of(regions, 4, np.array([[10, 10, 10, 12, 20, 20, 20, 20, 0, 20]], np.uint8))
    assert graph.without_small(2).of_original.tolist() == [0, 1, 1, 2]
    assert graph.merged(9).of_original.tolist() == [0, 0, 1, 2]  # 12 and 20 are within 9, but 10.5 and 20 are not
    assert graph.merged(10).means.tolist() == [15.25, 20]

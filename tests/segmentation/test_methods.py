import subprocess
import sys

import numpy as np
import pytest

from inline.errors import InputError
from inline.segmentation import blocks, c_means, methods, sources
from inline.segmentation.femos import femos
from inline.segmentation.methods import METHODS, segment, segment_together
from inline.segmentation.options import TAKES, Method, Options
from inline.segmentation.pixels import Pixels
from inline.segmentation.sources import Source
from inline.segmentation.split_merge import find_defects
from inline.segmentation.summary import class_spectra, second_derivatives
from tools.papers import images
from tools.papers.experiments import matched

UNTAUGHT = [method for method in Method if method != Method.SS_FCM]
VARIANTS = [(method, {}) for method in UNTAUGHT] + [
    ("fcm", {"distance": "mahalanobis"}),
    ("csi-fcm", {"distance": "mahalanobis"}),
    ("sg-fcm", {"shape": "circles"}),
    ("femos", {"rule": "thesis", "criterion": "mahalanobis", "distance": "mahalanobis"}),
    ("femos", {"opening": 1}),
    ("split-merge", {"space": "grey", "defects": True}),
]


def spotted(noise=0.01, lines=40):
    """Bright product with dark bars, which are narrower than Niblack's window."""
    dark = np.broadcast_to(np.arange(50) % 20 >= 12, (lines, 50))
    clean = np.where(dark[..., None], [0.3, 0.2, 0.1], [0.8, 0.7, 0.4])
    return clean + np.random.default_rng(0).normal(0, noise, clean.shape), dark + np.uint8(1)


def two_classes(method, options):
    return options | ({"classes": 2} if "classes" in TAKES[method] and method != "split-merge" else {})


def test_every_method_is_in_both_tables():
    assert set(METHODS) == set(TAKES) == set(Method)


@pytest.mark.parametrize(("method", "options"), VARIANTS)
def test_each_method_parts_dark_from_light_alike_every_time_and_skips_what_is_not_product(method, options):
    image, truth = spotted(noise=0 if method in ("entropy", "niblack") else 0.01)  # these two cut into noise
    image[5, 5, 1], image[6, 6], image[7, 7, 0] = np.nan, np.inf, -3.4e38
    mask = np.ones(truth.shape, bool)
    mask[30:, :9] = False
    given = image.copy()
    first, second = (segment(image, method, mask=mask, seed=3, **two_classes(method, options)).labels for _ in range(2))
    np.testing.assert_array_equal(image, given)
    np.testing.assert_array_equal(first, second)
    mask[[5, 6, 7], [5, 6, 7]] = False
    np.testing.assert_array_equal(first > 0, mask)
    mixed = sum(np.bincount(truth[first == number], minlength=3)[1:].min() for number in range(1, first.max() + 1))
    assert mixed <= (20 if options.get("defects") else 0)  # a rim pixel follows any defect beside it


@pytest.mark.parametrize(("method", "options"), VARIANTS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 1, 3), (1, 30, 70), (20, 20, 3)])
@pytest.mark.parametrize("value", [0.0, 0.3])
def test_a_constant_image_or_a_single_pixel_is_one_class(method, options, shape, value):
    assert np.unique(segment(np.full(shape, value), method, **options).labels).tolist() in ([1], [2])


@pytest.mark.parametrize(
    "method", [method for method in UNTAUGHT if "classes" in TAKES[method] and method != "split-merge"]
)
def test_there_are_no_more_classes_than_distinct_values(method):
    image, truth = spotted(noise=0)
    np.testing.assert_array_equal(matched(segment(image, method, classes=5).labels, truth), truth)


@pytest.mark.parametrize("method", ["fcm", "kmeans", "competitive"])
def test_one_odd_pixel_among_equals_is_a_class(method):
    image = np.zeros((300, 300))
    image[123, 45] = 1
    np.testing.assert_array_equal(segment(image, method, classes=3).labels, image + 1)


@pytest.mark.parametrize("method", ["femos", "csi-fcm", "fmle", "kmeans", "otsu"])
@pytest.mark.parametrize("unit", [1e-6, 1e4])
def test_the_unit_does_not_matter(method, unit):
    image, truth = spotted()
    np.testing.assert_array_equal(matched(segment(image * unit, method, classes=2).labels, truth), truth)


def test_ss_fcm_keeps_the_numbers_given_and_finds_the_small_class_that_fcm_loses():
    image, truth = images.unequal_classes(5, 0)
    truth = np.array([0, 7, 2, 300])[truth]
    few = np.where(np.random.default_rng(0).random(truth.shape) < 0.02, truth, 0)
    assert np.sum(segment(image, "ss-fcm", labels=few).labels != truth) < 120


def test_mahalanobis_distance_parts_long_clusters_that_lie_side_by_side():
    random = np.random.default_rng(0)
    truth = random.integers(1, 3, (40, 50))
    image = np.dstack([random.uniform(0, 1, truth.shape) + 0.3 * truth, random.normal(0.3 * truth, 0.01)])
    assert np.mean(matched(segment(image, "fcm", classes=2).labels, truth) == truth) < 0.9
    assert (matched(segment(image, "fcm", classes=2, distance="mahalanobis").labels, truth) == truth).all()


def test_thresholds_work_on_the_band_asked_for():
    image = np.zeros((4, 4, 2))
    image[:2, :, 0] = image[:, :2, 1] = 1
    for band, light in ((450, image[..., 1]), (752, image[..., 0])):
        found = segment(image, "otsu", wavelengths_nm=[750, 450], band=band)
        np.testing.assert_array_equal(found.labels, light + 1)
    np.testing.assert_array_equal(segment(image, "isodata", band=2).labels, image[..., 1] + 1)
    assert segment(image, "otsu", classes=3).labels[[0, 0, 3], [0, 3, 3]].tolist() == [3, 2, 1]


def test_the_entropy_threshold_is_kapurs():
    image = np.random.default_rng(0).gamma(2, size=(60, 60)).astype(np.float32)
    counts, edges = np.histogram(image.astype(float), 256)

    def entropy(side):
        shares = side[side > 0] / side.sum()
        return -(shares * np.log(shares)).sum()

    best = max(range(1, 256), key=lambda cut: entropy(counts[:cut]) + entropy(counts[cut:]))
    np.testing.assert_array_equal(segment(image, "entropy").labels, (image >= edges[best]) + 1)


def test_pictures_of_different_sizes_share_their_classes():
    image, truth = spotted()
    parts = [np.s_[:, :], np.s_[:7, 12:20]]
    found = segment_together([Source.of_array(image[part]) for part in parts], Options(Method.SG_FCM, classes=2))
    for labels, part in zip(found.each, parts, strict=True):
        np.testing.assert_array_equal(labels, truth[part])


@pytest.mark.parametrize(
    ("method", "options"),
    [*(each for each in VARIANTS if each != ("split-merge", {})), ("fcm-majority", {"window": 5})],
)
def test_a_picture_too_large_to_hold_is_learnt_in_part_and_labelled_as_if_whole(method, options, monkeypatch):
    image, truth = spotted(noise=0 if method == "entropy" else 0.01, lines=1000)
    random = np.random.default_rng(1)
    if method in ("fcm-majority", "ggc-fcm", "sg-fcm"):
        specks = random.random(truth.shape) < 0.05
        image[specks] = image[:, ::-1][specks]
    mask = (np.arange(1000) % 45 < 38)[:, None] & (np.arange(50) > 2)
    whole = segment(image, method, mask=mask, **two_classes(method, options))
    hold_little(monkeypatch)
    found = segment(image, method, mask=mask, **two_classes(method, options))
    assert 4_000 < found.facts["pixels_learnt_from"] < 15_000
    assert np.sum(found.labels != whole.labels) <= (5 if method == "sg-fcm" else 0)  # its guide has a history


@pytest.mark.parametrize("distance", ["euclidean", "mahalanobis"])
@pytest.mark.parametrize("method", [c_means.fcm_majority, c_means.ggc_fcm, c_means.sg_fcm, c_means.csi_fcm])
def test_what_is_learnt_gives_the_same_classes_again_even_where_they_overlap(method, distance):
    image = spotted(noise=0.1)[0].astype(np.float32)
    pixels = Pixels(np.ones(image.shape[:2], bool), image.reshape(-1, 3))
    found = method(pixels, Options(Method.FCM, classes=5, distance=distance))
    assert np.mean(found.classifier.classify(pixels) == found.classes) > 0.995


def hold_little(monkeypatch):
    monkeypatch.setattr(methods, "EXCERPT_VALUES", 200_000)
    monkeypatch.setattr(methods, "MOST_VALUES", 200_000)
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 50_000)
    monkeypatch.setattr(sources, "STRIP_VALUES", 10_000)


def test_ss_fcm_finds_its_labels_wherever_they_lie_in_a_picture_too_large_to_hold(monkeypatch):
    hold_little(monkeypatch)
    image, truth = spotted(lines=1000)
    few = np.where(truth == 1, 4, 0).astype(np.uint16)
    few[999, 12:20], few[500, 13] = 300, 4
    expected = np.where(few, few, np.where(truth == 1, 4, 300))
    np.testing.assert_array_equal(segment(image, "ss-fcm", labels=few).labels, expected)


def test_a_little_product_on_a_long_empty_belt_is_all_learnt_from(monkeypatch):
    hold_little(monkeypatch)
    image, truth = spotted(lines=20_000)
    mask = np.zeros(truth.shape, bool)
    mask[70:80] = True
    np.testing.assert_array_equal(segment(image, "fcm", classes=2, mask=mask).labels, truth * mask)


def test_regions_are_refused_in_a_picture_too_large_to_hold():
    with pytest.raises(InputError, match=r"limit is 2\.1 GB.*femos"):
        segment(np.broadcast_to(np.float32(0), (7000, 4096, 3)), "split-merge")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"method": "fmc"}, "method is one of femos, fcm"),
        ({"method": "fcm", "min_size": 5}, "min-size means nothing to fcm; it is for split-merge"),
        ({"method": "sg-fcm", "window": 4}, "window must be odd"),
        ({"classes": 0}, "classes must be from 1 to 252"),
        ({"classes": 2.5}, "classes must be a whole number"),
        ({"method": "split-merge", "threshold": np.nan}, "threshold must be from 0 to 255"),
        ({"method": "otsu", "band": 750}, "no wavelengths, so band is a number from 1 to 3"),
        ({"method": "otsu", "band": 2, "wavelengths_nm": [450, 550, 650]}, "runs from 450 to 650 nm"),
        ({"method": "ss-fcm"}, "needs labels"),
        ({"method": "ss-fcm", "labels": np.ones((40, 50), int)}, "there are 1"),
        ({"method": "ss-fcm", "labels": np.ones((4, 5), int)}, "labels are 4 × 5, but the image is 40 × 50"),
        ({"mask": np.ones((4, 5))}, "mask is 4 × 5"),
        ({"mask": np.zeros((40, 50))}, "masked out"),
        ({"image": np.full((4, 5, 3), np.nan)}, "not a number"),
        ({"image": np.zeros((0, 5, 3))}, "lines × samples × bands"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        segment(**{"image": spotted()[0]} | arguments)


def piece():
    """A shaded piece whose rim is half belt, with a dark spot that reaches the rim, a speck, and glare."""
    mask, spot = np.zeros((2, 30, 80), bool)
    mask[3:27, 3:77] = spot[3:12, 20:30] = True
    shade = np.where(mask, 0.5, 0)
    shade[4:26, 4:76] = np.linspace(0.95, 1.05, 72)
    shade[spot], shade[20, 50], shade[15:21, 60:66] = 0.4, 0.3, 1.4
    return (shade[..., None] * [0.7, 0.6, 0.3]).astype(np.float32), mask, spot


@pytest.mark.parametrize("space", ["lab", "grey"])
def test_a_pieces_defects_are_its_dark_regions_and_not_its_rim_specks_or_glare(space):
    reflectance, mask, spot = piece()
    found = find_defects(reflectance, mask, 10, 30, space)
    assert found[spot].all()
    assert found.sum() <= spot.sum() + 2
    assert not find_defects(reflectance, mask, 10, 150, space).any()
    for tiny in (np.s_[:1, :1], np.s_[10:11, 10:11], np.s_[10:12, 10:70]):
        assert not find_defects(reflectance[tiny], mask[tiny], 10, 30, space).any()


def test_each_piece_is_judged_against_itself_with_settings_chosen_to_suit():
    reflectance, mask, spot = piece()
    image = np.vstack([reflectance, 0.7 * reflectance])
    found = segment(image, "split-merge", mask=np.vstack([mask, mask]), defects=True)
    assert np.sum((found.labels == 2) != np.vstack([spot, spot])) <= 4


def test_the_line_can_find_defects_without_heavy_libraries():
    heavy = "{'sklearn', 'skimage', 'matplotlib', 'cv2', 'scipy.ndimage'}"
    check = f"import sys, inline.segmentation.split_merge; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_an_absorption_line_is_a_peak_in_a_classs_second_derivative():
    nm = np.linspace(430, 900, 104)
    image = np.stack([nm / 1500, nm / 1500 - 0.05 * np.exp(-(((nm - 675) / 15) ** 2)), nm])[None]
    spectra = class_spectra(image, [[4, 9, 0]])
    assert list(spectra) == [4, 9]
    plain, green = second_derivatives(list(spectra.values()))
    assert np.nanmax(np.abs(plain)) < 1e-6
    assert nm[np.nanargmax(green)] == pytest.approx(675, abs=3)


def test_femos_parts_the_border_of_two_materials_from_a_third_that_looks_like_their_mixture():
    flesh, peel, damage = np.array([[0.8, 0.7, 0.4], [0.5, 0.3, 0.1], [0.65, 0.5, 0.29]])
    share = np.tile([0] * 19 + [0.5] + [1] * 19 + [0.5], (256, 2))[..., None]
    image = flesh + share * (peel - flesh)
    spots = np.zeros(image.shape[:2], bool)
    spots[np.arange(256) % 32 < 12, 4:14] = True
    image[spots] = damage
    image = (image + np.random.default_rng(0).normal(0, 0.004, image.shape)).astype(np.float32)
    found = segment(image)
    (border,) = (number for number, name in found.names.items() if name == "border")
    assert np.mean(found.labels[share[..., 0] == 0.5] == border) > 0.95
    assert np.mean(found.labels[spots] == border) < 0.05
    pixels = Pixels(np.ones(spots.shape, bool), image.reshape(-1, 3))
    learnt = femos(pixels, Options())
    assert np.mean(learnt.classifier.classify(pixels) == learnt.classes) > 0.995  # as a streamed capture is labelled

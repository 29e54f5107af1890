"""Whole fruit through `train`, `classify`, `compare` and `sort`, on pictures of two-coloured balls."""

import json

import numpy as np
import pytest
from PIL import Image

from inline.files.labels import Labels, read_labels, write_labels
from inline.models.model import Model
from inline.training.fruit_errors import Errors
from tests.rigs.commands import inline

NAMES = {1: "skin", 2: "stem", 3: "rot"}
RECIPE = """
unknown_spot_mm2 = 500.0
[whole_fruit]
blur_pixels = 0.0
[[grades]]
name = "sound"
defects = [{ classes = ["rot"], total_mm2 = 20.0 }]
"""


def ball(seed, rotten=True):
    """The stem has the rot's colour, and is as black as the belt in its middle."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((96, 96)) - 47.5
    turn, out = rng.uniform(0, 7), np.hypot(rows, columns) / 40
    forward = rows * np.cos(turn) + columns * np.sin(turn)
    from_stem, from_rot = (np.hypot(rows - far * np.cos(turn), columns - far * np.sin(turn)) for far in (22, -14))
    labels = np.select([out > 1, from_stem < 4, rotten & (from_rot < rng.uniform(9, 13))], [0, 2, 3], 1)
    skin = np.where(forward[..., None] > rng.uniform(-20, 20), (200, 60, 50), (190, 190, 70))
    picture = np.where(labels[..., None] > 1, (110, 80, 50), skin) * (1 - 0.4 * out[..., None] ** 2)
    picture[(labels == 0) | (from_stem < 2)] = 10
    return (picture + rng.normal(0, 1.5, picture.shape)).clip(0, 254).astype(np.uint8), labels.astype(np.uint8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("balls")
    for seed in range(14):
        picture, labels = ball(seed, rotten=seed % 4 != 1)
        Image.fromarray(picture).save(folder / f"{seed}.png")
        write_labels(folder / f"{seed}-labels.png", Labels(labels, NAMES))
    (folder / "recipe.toml").write_text(RECIPE)
    return folder


def lesson(folder):
    return [*(folder / f"{n}.png" for n in range(12)), "--labels", *(folder / f"{n}-labels.png" for n in range(12))]


@pytest.fixture(scope="module")
def model(folder):
    said = inline("train", *lesson(folder), "--features", "texture", "--folds", 2, "-o", folder / "a.model").stdout
    assert "texture" in said
    return folder / "a.model"


def test_a_stem_is_told_from_rot_of_the_same_colour_and_its_hole_is_filled(folder, model, tmp_path):
    inline("classify", folder / "12.png", "--model", model, "-o", tmp_path / "found.png")
    found, true = read_labels(tmp_path / "found.png").numbers, ball(12)[1]
    assert np.array_equal(found > 0, true > 0)
    assert np.mean(found[true == 2] == 2) > 0.9
    assert Errors.of(true[true > 0] == 3, found[true > 0] == 3).e3 < 0.02


def test_no_scale_of_texture_spans_the_fruit(model):
    assert Model.load(model).fruit.scales == (4, 10)


def test_views_make_one_verdict(folder, model):
    def verdicts(*seeds):
        views = [folder / f"{seed}.png" for seed in seeds]
        said = inline("sort", *views, "--views", 3, "--model", model, "--recipe", folder / "recipe.toml", "--json")
        return json.loads(said.stdout)["pieces"]

    sound, rotten = verdicts(13, 13, 13, 13, 12, 13)
    assert (sound["grade"], rotten["grade"], rotten["limit"]) == ("sound", "reject", "rot")
    assert sound["diameter_mm"] == pytest.approx(80, abs=1)
    assert sound["inspected_share"] > 0.95


def test_an_eroded_rim_counts_as_sound(folder, tmp_path):
    options = "--features", "fruit", "--classifier", "qda", "--erode", 30, "--downsample", 2, "--stem", "none"
    inline("train", *lesson(folder), *options, "-o", tmp_path / "a.model")
    assert Model.load(tmp_path / "a.model").fruit.judge is None
    inline("classify", folder / "12.png", "--model", tmp_path / "a.model", "-o", tmp_path / "found.png")
    found, out = read_labels(tmp_path / "found.png").numbers, np.hypot(*(np.indices((96, 96)) - 47.5))
    assert (found[(out > 29) & (out < 39)] == 1).all()
    assert (found[out < 20] == 3).any()


def test_compare_ranks_classifiers_thresholds_and_clusterings(folder, tmp_path):
    options = "--features", "texture", "--features", "pixel", "--classifier", "lda", "--folds", 2, "--json"
    results = json.loads(inline("compare", *lesson(folder), *options, "-o", tmp_path / "a.html").stdout)["results"]
    assert {one["method"] for one in results} == {
        *("lda", "otsu", "isodata", "entropy", "niblack", "kmeans", "competitive", "som")
    }
    assert (results[0]["method"], results[0]["sees"]) == ("lda", "texture")
    assert {kind: errors["fruit"] for kind, errors in results[0]["by_defect"].items()} == {"rot": 9, "healthy": 3}


def test_the_three_errors():
    true, found = np.arange(100) < 10, (np.arange(100) >= 5) & (np.arange(100) < 19)
    errors = Errors.of(true, found)
    assert (errors.e1, errors.e2, errors.e3) == pytest.approx((0.04, 0.14, (0.5 + 0.1) / 2))
    assert Errors.of(true & False, found).e3 == pytest.approx(0.14)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--erode", 15), "need --features"),
        (("--features", "fruit", "--erode", 0.15), "percentage"),
        (("--features", "texture", "--neighbours", 8), "goes with --features fruit"),
        (("--features", "fruit", "--sound", "skins"), "no class skins"),
    ],
)
def test_mistaken_options_are_refused(folder, tmp_path, options, cause):
    assert cause in inline("train", *lesson(folder), *options, "-o", tmp_path / "a.model", refused=True).stderr

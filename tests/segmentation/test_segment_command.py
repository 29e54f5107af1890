import json

import numpy as np
import pytest
from PIL import Image

from inline.files.captures import capture_writer
from inline.files.labels import Labels, read_labels, write_labels
from inline.simulation.optics import Optics
from inline.simulation.settings import BeltSettings
from inline.simulation.teaching import teaching_set
from tests.rigs.commands import inline
from tools.papers import images

REFERENCES = ("--dark", "dark.hdr", "--white", "white.hdr")


@pytest.fixture(scope="module")
def fries(tmp_path_factory):
    """A folder with two raw captures and their references, and the captures' true classes."""
    folder, optics = tmp_path_factory.mktemp("fries"), Optics()
    taught = teaching_set(BeltSettings(), optics, 700)
    recordings = {"a": taught.raw[:400], "b $x_$ 薯": taught.raw[400:], "dark": taught.dark, "white": taught.white}
    for name, raw in recordings.items():
        with capture_writer(
            folder / f"{name}.hdr", optics.samples, optics.bands, raw.dtype, optics.wavelengths_nm
        ) as add:
            add(raw)
    return folder, taught.labels


def test_femos_gives_several_captures_one_set_of_classes_that_train_reads(fries):
    folder, truth = fries
    captures = ("a.hdr", "b $x_$ 薯.hdr")
    done = inline("segment", *captures, *REFERENCES, "-o", "found.png", "--json", cwd=folder)
    report = json.loads(done.stdout)
    assert (report["labels"], done.stderr) == (["found-1.png", "found-2.png"], "")
    with Image.open(folder / report["picture"]) as picture:
        assert picture.width > 1000
    labels = np.vstack([read_labels(folder / name).numbers for name in report["labels"]])
    assert [each["pixels"] for each in report["classes"]] == np.bincount(labels.ravel())[1:].tolist()
    assert np.mean(labels[truth > 0] > 0) > 0.98
    assert np.mean(labels > 0) < 0.3  # the rest is belt
    pure = sum(np.bincount(truth[labels == each["number"]], minlength=2)[1:].max() for each in report["classes"])
    assert pure > 0.97 * np.sum(truth > 0)
    inline("train", *captures, *REFERENCES, "--labels", *report["labels"], "-o", "found.model", cwd=folder)


def test_a_photograph_is_all_product_when_there_is_no_background(tmp_path):
    image, truth = images.two_squares(2, 0)
    Image.fromarray(image.round().astype(np.uint8)).save(tmp_path / "squares.png")
    common = ("segment", "squares.png", "--method", "fcm", "--classes", "2", "--no-draw", "-o", "found.npy")
    assert "5,000" in inline(*common, "--background", "none", cwd=tmp_path).stdout
    np.testing.assert_array_equal(np.load(tmp_path / "found.npy"), 3 - truth)
    inline(*common, cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "found.npy") > 0, truth == 2)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["found.npy", "squares.png"]


def test_ss_fcm_keeps_the_names_that_it_was_given(tmp_path):
    image, truth = images.two_squares(2, 0)
    np.save(tmp_path / "squares.npy", image)
    write_labels(tmp_path / "few.png", Labels(truth * (np.arange(71) == 30)[:, None], {1: "ground", 2: "$square_$"}))
    options = ("--method", "ss-fcm", "--labels", "few.png", "--background", "none")
    inline("segment", "squares.npy", *options, "-o", "found.png", cwd=tmp_path)
    found = read_labels(tmp_path / "found.png")
    assert found.names == {1: "ground", 2: "$square_$"}
    np.testing.assert_array_equal(found.numbers, truth)


def test_a_single_pixel_is_one_class_and_is_drawn(tmp_path):
    np.save(tmp_path / "pixel.npy", np.full((1, 1, 1), 0.5))
    done = inline(
        "segment",
        "pixel.npy",
        "--method",
        "fcm",
        "--classes",
        3,
        "--background",
        "none",
        "-o",
        "found.png",
        cwd=tmp_path,
    )
    assert done.stderr == "Only 1 of the 3 classes could be told apart.\n"
    assert (tmp_path / "found.picture.png").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("plain.npy", "-o", "found.png"), "--background none"),
        (("blank.npy", "--background", "none", "-o", "found.png"), "not a number"),
        (("plain.npy", "-o", "plain.npy"), "would replace the input"),
        (("plain.npy", "-o", "found.png", "--picture", "found.png"), "would replace the labels"),
        (("plain.npy", "grey.npy", "--background", "none", "-o", "found.png"), "grey.npy has 1 bands"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(tmp_path, arguments, cause):
    for name, image in {
        "plain": np.ones((9, 9, 3)),
        "blank": np.full((9, 9, 3), np.nan),
        "grey": np.ones((9, 9)),
    }.items():
        np.save(tmp_path / f"{name}.npy", image)
    assert cause in inline("segment", *arguments, cwd=tmp_path, refused=True).stderr
    assert len(list(tmp_path.iterdir())) == 3
    assert np.load(tmp_path / "plain.npy").shape == (9, 9, 3)

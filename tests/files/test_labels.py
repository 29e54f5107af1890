import numpy as np
import pytest
from PIL import Image

from inline.errors import InputError
from inline.files.colours import PALETTE, paint
from inline.files.labels import Labels, read_labels, write_labels

NUMBERS = np.array([[0, 1, 1, 5], [2, 2, 0, 5]], np.uint8)
NAMES = {1: "flesh", 2: "peel, {green}", 5: "pourriture é"}


@pytest.mark.parametrize("suffix", [".png", ".hdr", ".npy", ".tif"])
@pytest.mark.parametrize("numbers", [NUMBERS, NUMBERS.astype(np.int64) * 100], ids=["low", "high"])
def test_what_is_written_is_read(tmp_path, suffix, numbers):
    write_labels(tmp_path / f"a{suffix}", Labels(numbers, NAMES))
    labels = read_labels(tmp_path / f"a{suffix}")
    assert np.array_equal(labels.numbers, numbers)
    assert labels.names == (NAMES if suffix in (".png", ".hdr") else {})


def test_every_number_has_its_own_colour():
    assert len(np.unique(PALETTE, axis=0)) == 256


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "LA", "I;16"])
def test_grey_levels_are_numbers(tmp_path, mode):
    Image.fromarray(NUMBERS).convert(mode).save(tmp_path / "a.png")
    assert np.array_equal(read_labels(tmp_path / "a.png").numbers, NUMBERS)


def test_our_colours_saved_as_rgb_keep_their_numbers(tmp_path):
    Image.fromarray(paint(NUMBERS)).save(tmp_path / "a.png")
    assert np.array_equal(read_labels(tmp_path / "a.png").numbers, NUMBERS)


def test_painted_colours_are_named_and_black_or_transparent_is_unlabelled(tmp_path):
    rgba = np.array([[[255, 0, 0, 255], [0, 0, 0, 255], [0, 255, 0, 255], [9, 9, 200, 0]]], np.uint8)
    Image.fromarray(rgba).save(tmp_path / "a.png")
    palette = Image.fromarray(np.array([[0, 1, 2, 1]], np.uint8))
    palette.putpalette([255, 0, 0, 0, 0, 0, 0, 255, 0])
    palette.save(tmp_path / "black-is-not-first.png")
    for path in tmp_path.iterdir():
        labels = read_labels(path)
        assert (labels.numbers.tolist(), labels.names) == ([[2, 0, 1, 0]], {1: "#00ff00", 2: "#ff0000"})


@pytest.mark.parametrize(("name", "cause"), [("a.png", "anti-aliasing"), ("a.jpg", "JPEG blurs")])
def test_a_photo_is_not_labels(tmp_path, name, cause):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 20, 3), np.uint8)).save(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        read_labels(tmp_path / name)


def test_a_jpeg_mask_has_two_values(data):
    path = data / "apple-rot-masks/masks/RA1_mask.jpg"
    assert np.array_equal(read_labels(path).numbers, 255 * (np.asarray(Image.open(path).convert("L")) > 127))


@pytest.mark.parametrize("value", [-1, 0.5, np.nan, 1e6])
def test_labels_are_whole_numbers(tmp_path, value):
    np.save(tmp_path / "a.npy", np.array([[1.0, value]]))
    with pytest.raises(InputError, match="whole numbers from 0"):
        read_labels(tmp_path / "a.npy")

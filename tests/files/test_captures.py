import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from inline.errors import InputError
from inline.files.captures import capture_of, capture_writer, open_capture

CUBE = np.random.default_rng(0).integers(0, 65536, (9, 8, 5), np.uint16)
RGB = (CUBE[..., :3] >> 8).astype(np.uint8)
PAGES = np.moveaxis(CUBE, 2, 0)


def cube_of(path):
    return open_capture(path).read().swapaxes(1, 2)


def write(path, cube=CUBE, **options):
    with capture_writer(path, cube.shape[1], cube.shape[2], cube.dtype, **options) as append:
        append(cube[:4].swapaxes(1, 2))
        append(cube[4:].swapaxes(1, 2))


@pytest.mark.parametrize("suffix", [".hdr", ".raw", ".bil", ".bip", ".bil.hdr", ".npy", ".tif"])
@pytest.mark.parametrize("cube", [CUBE, RGB, CUBE.astype(np.float32) / 7], ids=["deep", "rgb", "float"])
def test_what_is_written_is_read(tmp_path, suffix, cube):
    write(tmp_path / f"a{suffix}", cube)
    assert np.array_equal(cube_of(tmp_path / f"a{suffix}"), cube)
    assert not list(tmp_path.glob(".*"))


def test_numpy_reads_our_npy(tmp_path):
    write(tmp_path / "a.npy")
    assert np.array_equal(np.load(tmp_path / "a.npy"), CUBE)


def test_envi_keeps_wavelengths_and_fields(tmp_path):
    fields = {"tint": 0.25, "full scale": 4095, "lot": '{"a": 1,\n"b": 2}', "lines": 99}
    write(tmp_path / "a.hdr", wavelengths_nm=np.linspace(430, 900.1, 5), fields=fields)
    capture = open_capture(tmp_path / "a.hdr")
    assert np.allclose(capture.wavelengths_nm, np.linspace(430, 900.1, 5), rtol=1e-12)
    assert (capture.exposure_us, capture.full_scale, capture.lines) == (250, 4095, 9)
    assert capture.fields["lot"] == fields["lot"]


@pytest.mark.parametrize("array", [np.asfortranarray(CUBE), CUBE.astype(">u2"), CUBE.astype(float), CUBE[..., 0]])
def test_npy_in_any_layout(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    assert np.array_equal(cube_of(tmp_path / "a.npy"), np.atleast_3d(array))


@pytest.mark.parametrize(
    ("array", "cause"),
    [(np.array([{}]), "not plain numbers"), (np.ones(5), "lines × samples × bands"), (np.ones((0, 2, 3)), "empty")],
)
def test_npy_that_is_no_capture(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=cause):
        open_capture(tmp_path / "a.npy")


def test_wavelengths_rise():
    capture = capture_of(CUBE, [900, 800, 700, 600, 500])
    assert capture.wavelengths_nm.tolist() == [500, 600, 700, 800, 900]
    assert np.array_equal(capture.read(), CUBE[..., ::-1].swapaxes(1, 2))


SAVERS = {
    "pages.tif": lambda path: tifffile.imwrite(path, PAGES),
    "big-endian.tif": lambda path: tifffile.imwrite(path, PAGES, byteorder=">"),
    "appended.tif": lambda path: [tifffile.imwrite(path, page, append=True) for page in PAGES],
    "imagej.tif": lambda path: tifffile.imwrite(path, PAGES, imagej=True),
    "samples.tif": lambda path: tifffile.imwrite(path, CUBE, photometric="minisblack", planarconfig="contig"),
    "lzw.tif": lambda path: cv2.imwritemulti(str(path), list(PAGES)),
}


@pytest.mark.parametrize("name", SAVERS)
def test_tiff_as_programs_save_it(tmp_path, name):
    SAVERS[name](tmp_path / name)
    assert np.array_equal(cube_of(tmp_path / name), CUBE)
    assert open_capture(tmp_path / name).scale == 65535


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_pictures_are_rgb_at_full_depth_without_alpha(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    cv2.imwrite(str(path), CUBE[..., 2::-1])
    assert np.array_equal(cube_of(path), CUBE[..., :3])
    Image.fromarray(RGB).convert("RGBA").save(path)
    assert np.array_equal(cube_of(path), RGB)
    assert open_capture(path).scale == 255
    Image.fromarray(CUBE[..., 0]).save(path)
    assert np.array_equal(cube_of(path), CUBE[..., :1])


def test_a_photo_is_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=exif)
    assert cube_of(tmp_path / "a.jpg").shape == (8, 9, 3)


@pytest.mark.parametrize("name", ["a.npy", "a.raw", "a.png", "a.jpg", *SAVERS])
@pytest.mark.parametrize("kept", [0.3, 0.6, 0.9])
def test_a_truncated_file_is_refused(tmp_path, name, kept):
    path = tmp_path / name
    SAVERS.get(name, lambda path: write(path, RGB))(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match=r"truncated|not a \.npy"):
        open_capture(path)


@pytest.mark.parametrize("output", ["a.hdr", "a.raw", "link.raw"])
@pytest.mark.parametrize("source", ["a.hdr", "a.raw"])
def test_no_output_replaces_an_input(tmp_path, output, source):
    write(tmp_path / "a.hdr")
    (tmp_path / "link.raw").symlink_to("a.raw")
    with pytest.raises(InputError, match="would replace the input"):
        write(tmp_path / output, RGB, inputs=[None, tmp_path / source])
    assert np.array_equal(cube_of(tmp_path / "a.hdr"), CUBE)


def test_another_captures_header_is_left_alone(tmp_path):
    write(tmp_path / "a.raw")
    write(tmp_path / "a.bil", RGB)
    assert np.array_equal(cube_of(tmp_path / "a.hdr"), CUBE)
    assert np.array_equal(cube_of(tmp_path / "a.bil"), RGB)


@pytest.mark.parametrize("name", ["a.hdr", "a.npy", "a.tif"])
def test_a_failed_write_leaves_the_old_file_whole(tmp_path, name):
    write(tmp_path / name)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ValueError, match="does not fit"), capture_writer(tmp_path / name, 8, 5, "u2") as append:
        list(map(append, [CUBE.swapaxes(1, 2), RGB]))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(("name", "cause"), [("a.png", "5 bands as .png"), ("no/a.npy", "there is no folder")])
def test_an_output_that_cannot_be_written(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        write(tmp_path / name)

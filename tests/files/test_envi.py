import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.envi_header import format_header, join_list, read_header, split_list
from inline.errors import InputError
from inline.files.captures import capture_writer, open_capture

CUBE = np.arange(4 * 5 * 3).reshape(4, 5, 3) + 7
ORDERS = {"bil": (0, 2, 1), "bip": (0, 1, 2), "bsq": (2, 0, 1)}
HEADER = "ENVI\nsamples = 5\nlines = 4\nbands = 3\ndata type = 12\ninterleave = bil\n"


def cube_of(path):
    return open_capture(path).read().swapaxes(1, 2)


def scan(folder, header=HEADER, names=("scan.hdr", "scan.raw"), encoding="utf-8"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / names[0]).write_bytes(header.encode(encoding))
    CUBE.transpose(0, 2, 1).astype("<u2").tofile(folder / names[1])
    return folder / names[0]


@pytest.mark.parametrize("interleave", ORDERS)
@pytest.mark.parametrize("byte_order", [0, 1])
def test_every_interleave_type_and_byte_order(tmp_path, interleave, byte_order):
    types = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
    for code, name in types.items():
        header = HEADER.replace("= 12", f"= {code}").replace("bil", interleave)
        path = scan(tmp_path, header + f"byte order = {byte_order}\nheader offset = 3\n")
        stored = CUBE.transpose(ORDERS[interleave]).astype("<>"[byte_order] + name)
        (tmp_path / "scan.raw").write_bytes(b"xyz" + stored.tobytes())
        capture = open_capture(path)
        strip = capture.read(1, 3)
        assert np.array_equal(strip, CUBE[1:3].swapaxes(1, 2))
        assert strip.dtype == capture.dtype == {1: np.uint8, 12: np.uint16}.get(code, np.float32)
        assert strip.flags.c_contiguous


@pytest.mark.parametrize(
    "names", [("a.hdr", "a.raw"), ("a.bil.hdr", "a.bil"), ("a.hdr", "a"), ("A.HDR", "A.IMG"), ("a 1.5.hdr", "a 1.5")]
)
def test_either_file_opens_the_pair(tmp_path, names):
    scan(tmp_path, names=names)
    for name in names:
        assert np.array_equal(cube_of(tmp_path / name), CUBE)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_header_as_people_write_it(tmp_path, encoding):
    header = (
        "\nENVI \n; a comment = {\ndescription = {two\n lines = 9, at 20 °C}\n"
        "SAMPLES=5\nLines   = 4.0\nbands = 3 ; rgb\n"
        "Data  Type = 12\ninterleave = BIL\nbyte order =\nsensor type = \nwavelength units = µm\n"
        "wavelength =\n{\n0.7\n,0.45\n; gap\n,0.55,\n}\nfwhm = {7, 4, 5}\nreflectance scale factor = 1e4\ntint = 2.5\n"
    )
    capture = open_capture(scan(tmp_path, header.replace("\n", "\r\n"), encoding=encoding))
    assert capture.wavelengths_nm.tolist() == [450, 550, 700]
    assert np.array_equal(capture.read(), CUBE[..., [1, 2, 0]].swapaxes(1, 2))
    assert (capture.scale, capture.exposure_us, capture.fields["fwhm"]) == (10_000, 2500, "4, 5, 7")


@pytest.mark.parametrize("listed", ["", "wavelength = {}", "wavelength = {1, 2, 3}", "wavelength = {0, 0, 0}"])
def test_band_numbers_are_not_wavelengths(tmp_path, listed):
    assert open_capture(scan(tmp_path, HEADER + listed)).wavelengths_nm is None


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (HEADER.replace("= 4", "= 5"), "truncated: it has 120 bytes, and 5 × 5 × 3 values of uint16 need 150"),
        (HEADER.replace("= 4", "= 1e30"), "truncated"),
        (HEADER.replace("= 4", "= 0"), "lines must be a whole number, 1 or more"),
        (HEADER.replace("= 4", "= four"), "lines must be a number, not four"),
        (HEADER.replace("= 12", "= 6"), "complex"),
        (HEADER.replace("samples = 5\n", ""), "does not give samples"),
        (HEADER.replace("interleave = bil\n", ""), "does not give interleave"),
        (HEADER + "byte order = 2", "byte order must be 0 or 1"),
        (HEADER + "bands = 4", "bands twice"),
        (HEADER + "wavelength = {400, 500", "never closed"),
        (HEADER + "wavelength = {400, nan, 600}", "wavelength must be a number"),
        (HEADER + "tint = 2,5", "decimal point"),
        (HEADER + "file compression = 1", "gzip"),
        (HEADER + ";" * 2**20, "limit"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_faulty_header_is_refused_for_its_fault(tmp_path, header, cause):
    with pytest.raises(InputError, match=cause):
        open_capture(scan(tmp_path, header))


def test_data_much_longer_than_its_header_says_is_refused(tmp_path):
    path = scan(tmp_path)
    (tmp_path / "scan.raw").write_bytes(bytes(2400))
    with pytest.raises(InputError, match="has 2,400 bytes, but its header describes only 120"):
        open_capture(path)


def test_a_header_with_two_data_files_is_ambiguous(tmp_path):
    scan(tmp_path, names=("scan.hdr", "scan.img"))
    with pytest.raises(InputError, match=r"scan\.raw or scan\.img"):
        open_capture(scan(tmp_path))


def test_a_lumo_folder_brings_its_references(tmp_path):
    for name in ("fries_3", "DARKREF_fries_3", "WHITEREF_fries_3"):
        scan(tmp_path / "capture", names=(f"{name}.hdr", f"{name}.raw"))
    for path in (tmp_path, tmp_path / "capture", tmp_path / "capture/fries_3.raw"):
        capture = open_capture(path)
        assert (capture.dark.name, capture.white.name) == ("DARKREF_fries_3.hdr", "WHITEREF_fries_3.hdr")
    assert open_capture(capture.white).dark is None
    with (
        pytest.raises(InputError, match="would replace the input"),
        capture_writer(capture.white, 5, 3, "u2", inputs=[tmp_path]),
    ):
        pass
    scan(tmp_path / "capture")
    with pytest.raises(InputError, match="holds 2 captures"):
        open_capture(tmp_path)


@given(st.lists(st.text("a,{}%\n\r=;2C57B é").map(lambda text: f"<{text}>"), min_size=1, max_size=3))
def test_text_in_a_header_stays_text(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("header") / "a.hdr"
    path.write_text(format_header({"note": names[0], "names": join_list(names), "lines": 4}), encoding="utf-8")
    fields = read_header(path).fields
    assert (fields["note"], split_list(fields["names"]), fields["lines"]) == (names[0], names, "4")


# Data file, stored type, stored shape, and the axes that give lines × samples × bands.
OPENS = {
    "gdal/aea": (".dat", "u1", (1, 3, 434), (1, 2, 0)),
    "gdal/aea_compressed": (".dat", "u1", (1, 3, 434), (1, 2, 0)),
    "gdal/envi_rgbsmall_bil": (".img", "u1", (49, 3, 50), (0, 2, 1)),
    "gdal/envi_rgbsmall_bip": (".img", "u1", (49, 50, 3), (0, 1, 2)),
    "gdal/envi_rgbsmall_bsq": (".img", "u1", (3, 49, 50), (1, 2, 0)),
    "gdal/envirpc": (".img", "u1", (1, 1, 1), (0, 1, 2)),
    "gdal/envistat": ("", "u1", (6, 2, 2), (1, 2, 0)),
    "gdal/rotation": (".img", "u1", (1, 1, 1), (0, 1, 2)),
    "gdal/testenviclasses": ("", "u1", (1, 1, 1), (0, 1, 2)),
    "gdal/uint16_envi_bigendian": (".dat", ">u2", (1, 20, 20), (1, 2, 0)),
    "hylite/Radiometric_8x2_1x1": (".dat", "<f4", (1, 363, 384), (0, 2, 1)),
    "plantcv/darkReference": ("", "<u2", (1, 978, 1600), (0, 2, 1)),
}
REFUSED = {
    "hylite/image": "no data file",
    "plantcv/arcgis": "not an ENVI header",
    "plantcv/darkReference2": "35 wavelengths for 978 bands",
    "plantcv/darkReference3": "no data file",
    "plantcv/darkReference4": "interleave must be bil, bip or bsq, not bup",
    "plantcv/darkReference_arcgis": "not an ENVI header",
    "resonon/110.bip": "no data file",
}


def test_every_file_of_the_corpus_opens_right_or_is_refused_for_its_fault(data):
    corpus = data / "envi-corpus"
    assert {f"{path.parent.name}/{path.stem}" for path in corpus.glob("*/*.hdr")} == {*OPENS, *REFUSED}
    for name, (suffix, dtype, shape, axes) in OPENS.items():
        content = (corpus / (name + suffix)).read_bytes()
        content = gzip.decompress(content) if "compressed" in name else content
        expected = np.frombuffer(content, dtype, np.prod(shape)).reshape(shape).transpose(axes)
        assert np.array_equal(cube_of(corpus / f"{name}.hdr"), expected), name
        assert np.array_equal(cube_of(corpus / (name + suffix)), expected), name
    for name, cause in REFUSED.items():
        with pytest.raises(InputError, match=cause):
            open_capture(corpus / f"{name}.hdr")
    assert open_capture(corpus / "plantcv/darkReference").wavelengths_nm[[0, -1]].round().tolist() == [379, 1001]

import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError

from drivers.cameras.base import FrameFormat
from drivers.cameras.settings import ImSpectorSettings, PrismSettings

SPECTROGRAPH = {"samples": 64, "bands": 6, "rate_hz": 100, "wavelength_polynomial": [400, 100]}
COLOUR = {"samples": 64, "rows": 8, "rate_hz": 4000, "scan": "line"}


def from_file(folder, name, content, **changes):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    table = SPECTROGRAPH | {"bands": 3, "wavelength_polynomial": None, "wavelengths": name} | changes
    return ImSpectorSettings.model_validate(table, context={"folder": folder})


def test_the_format_is_known_without_harvesters_or_numba():
    program = (
        f"import sys, drivers.cameras.settings as s; s.ImSpectorSettings(**{SPECTROGRAPH}).format();"
        "print({'harvesters', 'genicam', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_line_scan_frame_holds_many_lines():
    line, area = PrismSettings(**COLOUR), PrismSettings(**COLOUR | {"scan": "area", "pixel_format": "RGB10V2Packed"})
    assert (line.format(), line.frames_per_s) == (FrameFormat(8, 3, 64, "uint8", 255, None, False), 500)
    assert (area.format(), area.frames_per_s) == (FrameFormat(8, 3, 64, "uint16", 1023, None, True), 4000)


@pytest.mark.parametrize(
    ("changes", "wavelengths_nm", "slices"),
    [
        ({"wavelength_polynomial": [400, 100, 1]}, (400, 501, 604, 709, 816, 925), (0, 1, 2, 3, 4, 5)),
        ({"wavelength_polynomial": [900, -100]}, (400, 500, 600, 700, 800, 900), (5, 4, 3, 2, 1, 0)),
        ({"flip_spectrum": True, "regions_nm": [[400, 550]]}, (400, 500), (5, 4)),
        ({"spectral_binning": 2}, (450, 650, 850), (0, 1, 2)),
        ({"spectral_binning": 4, "binning_in": "software"}, (550,), (0, 1, 2, 3)),
        ({"regions_nm": [[780, 1000], [450, 550], [790, 810]]}, (500, 800, 900), (1, 4, 5)),
        ({"regions_nm": [[780, 1000], [450, 550]], "regions_in": "camera"}, (500, 800, 900), (0, 1, 2)),
    ],
)
def test_wavelengths_rise_and_follow_binning_and_regions(changes, wavelengths_nm, slices):
    settings = ImSpectorSettings(**SPECTROGRAPH | changes)
    assert (settings.format().wavelengths_nm, settings.layout().slices) == (wavelengths_nm, slices)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.wls", "400.5 5.5\n500 5.5\n600 5.5\n"),
        ("a.wls", "\ufeff# FX10\r\n400,5\t5,5\r\n\r\n500\t5,5\r\n600\t5,5".encode("utf-16-le")),
        ("a.wls", "600\n500\n400.5"),
        ("a.hdr", "ENVI\nbands = 3\nwavelength units = Micrometers\nWavelength = {\n0.4005,\n0.5,\n0.6\n}\n"),
    ],
)
@pytest.mark.parametrize("binned", [{}, {"bands": 6, "spectral_binning": 2}])
def test_calibration_files(tmp_path, name, content, binned):
    assert from_file(tmp_path, name, content, **binned).format().wavelengths_nm == (400.5, 500, 600)


def test_a_real_fx10s_448_bands_bin_to_224(tmp_path, data):
    listed = np.loadtxt(data / "specim-fx10-lines" / "wavelengths.csv", delimiter=",", skiprows=1, ndmin=2)[:, -1]
    settings = from_file(tmp_path, "fx10.wls", "\n".join(f"{nm} 5.5" for nm in listed), bands=448, spectral_binning=2)
    assert settings.format().wavelengths_nm == pytest.approx(listed.reshape(224, 2).mean(axis=1))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.wls", "400 5\n500 5\n", "lists 2 wavelengths, but the sensor has 3 bands"),
        ("a.wls", "1 400\n2 500\n3 600\n", "line 1 should be a wavelength, a space and its width"),
        ("a.wls", "400,5\n500,5\n600,5\n", "line 1 should be"),
        ("a.wls", "400 5\nnan 5\n600 5\n", "line 2 should be"),
        ("a.wls", "0.4\n0.5\n0.6\n", "they must be in nm"),
        ("a.wls", "400\n600\n500\n", "turn back at 600 nm"),
        ("a.wls", "", "lists no wavelengths"),
        ("a.hdr", "ENVI\nbands = 3\n", "lists no wavelengths"),
    ],
)
def test_a_bad_calibration_is_refused(tmp_path, name, content, cause):
    with pytest.raises(ValidationError, match=cause):
        from_file(tmp_path, name, content)


@pytest.mark.parametrize(
    ("kind", "table", "cause"),
    [
        (ImSpectorSettings, SPECTROGRAPH | changes, cause)
        for changes, cause in [
            ({"wavelength_polynomial": None}, "give either wavelengths"),
            ({"wavelength_polynomial": None, "wavelengths": "absent.wls"}, "absent.wls: No such file"),
            ({"pixel_format": "RGB8"}, "sends a Mono pixel format"),
            ({"pixel_format": "BayerRG8"}, "not a pixel format that can be unpacked"),
            ({"pixel_format": "Mono10p", "samples": 66}, "ends inside a byte"),
            ({"regions_nm": [[410, 420]]}, "no band lies in the region"),
            ({"regions_nm": [[400, 900]], "regions_in": "camera", "spectral_binning": 2}, "binning_in"),
            ({"spectral_binning": 7}, "larger than the sensor"),
            ({"exposure_us": 10_001}, "leaves 10000 µs"),
            ({"full_scale": 4096}, "more than Mono12 can hold"),
        ]
    ]
    + [
        (PrismSettings, COLOUR | {"rows": 0}, "greater than 0"),
        (PrismSettings, COLOUR | {"rows": 30_000, "samples": 30_000}, "over the limit"),
        (PrismSettings, COLOUR | {"pixel_format": "Mono8"}, "RGB or BGR"),
        (PrismSettings, COLOUR | {"flip_rows": True}, "for area cameras"),
    ],
)
def test_settings_that_cannot_work_are_refused(kind, table, cause):
    with pytest.raises(ValidationError, match=cause):
        kind(**table)

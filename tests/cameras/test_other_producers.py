"""The drivers against two producers that others wrote. Both simulate their cameras, and use no network."""

import json
import sys
from pathlib import Path

import genicam
import numpy as np
import pytest

from drivers.cameras.settings import ImSpectorSettings, PrismSettings
from drivers.errors import DeviceError
from tests.cameras.streams import collect, streaming

VIKY = Path(genicam.__file__).parent / "viky.cti"
SPECTRUM = {"wavelength_polynomial": [400, 1], "pixel_format": "Mono8", "check_picture": False}


@pytest.fixture
def tlsimu():
    path = Path(sys.prefix) / "tlsimu" / "genicam" / "TLSimu.cti"
    if not path.is_file():
        pytest.skip("TLSimu is not installed; `tools/environment test` installs it")
    return path


def assert_streams(settings, count, method):
    with streaming(settings) as camera:
        frames, pixels = collect(camera, count)
        assert camera.timed_by == method
    assert not any(frame.damage for frame in frames)
    assert (np.diff([(frame.id, frame.time_s) for frame in frames], axis=0) > 0).all()
    assert not np.array_equal(pixels[0], pixels[-1])
    return pixels


@pytest.mark.parametrize(("serial", "channel"), [("0", 0), ("1", 1), ("2", 2)])
def test_vikys_red_green_and_blue_cameras(serial, channel):
    table = {"pixel_format": "RGBa8", "scan": "area", "rows": 200, "samples": 320, "rate_hz": 25}
    pixels = assert_streams(PrismSettings(producer=VIKY, serial=serial, **table), 8, "frame ids and arrivals")
    assert pixels.mean(axis=(0, 1, 3)).argmax() == channel


def test_viky_as_a_spectrograph():
    settings = ImSpectorSettings(producer=VIKY, serial="1", samples=400, bands=400, rate_hz=25, **SPECTRUM)
    assert_streams(settings, 8, "frame ids and arrivals")


def test_tlsimu_as_a_spectrograph_across_its_clocks_wrap(tlsimu):
    table = {"serial": "SN_InterfaceA_0", "samples": 512, "bands": 512, "rate_hz": 190, "regions_nm": [[500, 520]]}
    assert_streams(ImSpectorSettings(producer=tlsimu, **table, **SPECTRUM), 250, "timestamps and arrivals")


def test_tlsimu_as_a_colour_camera(tlsimu):
    table = {"serial": "SN_InterfaceB_1", "samples": 512, "rows": 512, "rate_hz": 190, "check_picture": False}
    assert_streams(PrismSettings(producer=tlsimu, scan="area", **table), 10, "timestamps and arrivals")


def test_tlsimu_accepts_a_format_and_sends_another(tlsimu):
    table = SPECTRUM | {"serial": "SN_InterfaceA_0", "samples": 512, "bands": 512, "pixel_format": "Mono12"}
    with pytest.raises(DeviceError, match="sends 512 × 512 Mono8, but its settings give 512 × 512 Mono12"):
        ImSpectorSettings(producer=tlsimu, rate_hz=190, **table).open()


def test_the_command_lists_both(inline, tlsimu):
    listed = json.loads(inline("cameras", "--producer", VIKY, "--producer", tlsimu, "--features", "--json").stdout)
    devices = [device for producer in listed["producers"] for device in producer["devices"]]
    widths = [each["value"] for device in devices for each in device["features"] if each["name"] == "Width"]
    assert widths == [400] * 3 + [512, 768] * 2

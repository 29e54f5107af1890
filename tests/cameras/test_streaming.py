"""Healthy cameras, through harvesters and our own producer."""

import multiprocessing
import signal
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from drivers.cameras.pixel_formats import FORMATS
from tests.cameras.streams import (
    LINES,
    WAVELENGTHS_NM,
    collect,
    memory_for,
    pictures,
    played,
    sample,
    spectrograph,
    streaming,
    time_errors_ms,
)
from tests.rigs.gentl.playback import SPECIM_FEATURES

pytestmark = pytest.mark.real_time
NO_LATCH = {"without": ["TimestampLatch", "TimestampLatchValue"]}


def assert_plays(device, reel, count=20, **changes):
    with streaming(device.settings(**changes)) as camera:
        frames, pixels = collect(camera, count)
    assert not any(frame.damage for frame in frames)
    assert np.array_equal(pixels, played(device, frames, reel))
    return frames


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_arrives_bit_exact_without_its_padding(rig, name):
    options = {"pixel_format": name, "padding_bytes": 5, "extra_bytes": 1000}
    if FORMATS[name].colour:
        lines = pictures(28, 3, bits=FORMATS[name].bits)
        assert_plays(rig.prism("P1", lines, 4, "line", 4000, **options), lines.reshape(7, 4, 3, 64))
    else:
        lines = pictures(7, bits=FORMATS[name].bits)
        assert_plays(
            rig.spectrograph("S1", lines, WAVELENGTHS_NM, 1000, without=SPECIM_FEATURES, **options), lines[:, None]
        )


def test_an_older_cameras_names(rig):
    names = {
        "RGB10p32": "RGB10V2Packed",
        "ExposureTime": "ExposureTimeAbs",
        "TimestampLatch": "GevTimestampControlLatch",
    }
    names |= {"AcquisitionFrameRate": "AcquisitionFrameRateAbs", "TimestampLatchValue": "GevTimestampValue"}
    device = rig.prism("P1", pictures(24, 3, bits=10), 8, "area", 100, "RGB10p32", renamed=names)
    with streaming(device.settings(exposure_us=250)) as camera:
        collect(camera, 2)
        assert (camera.exposure_us, camera.timed_by) == (250, "timestamps and a latch")
    assert device["AcquisitionFrameRate"] == 100


def test_an_area_camera_mounted_any_way_round(rig):
    lines = pictures(120, 3, 32, bits=8)
    device, frames = rig.prism("P1", lines, 24, "area", 200), lines.reshape(5, 24, 3, 32)
    assert_plays(device, frames[:, ::-1, :, ::-1], flip_rows=True, flip_across=True)
    assert_plays(device, frames.transpose(0, 3, 2, 1)[:, ::-1], sideways=True, flip_rows=True, rows=32, samples=24)


def test_a_spectrum_that_runs_backwards_along_the_columns(rig):
    device = rig.spectrograph("S1", LINES.transpose(0, 2, 1)[:, :, ::-1], WAVELENGTHS_NM, 500, without=SPECIM_FEATURES)
    assert_plays(device, LINES[:, None], bands_are="columns", flip_spectrum=True, samples=64, bands=16)


def test_binning_in_the_camera_whose_buffers_stay_larger_than_the_image(rig):
    device = spectrograph(rig, without=SPECIM_FEATURES, extra_bytes=3 * LINES[0].nbytes)
    device.set(sensor_width=128, sensor_height=64, Width=128, Height=64)
    assert_plays(device, LINES[:, None], samples=128, bands=64, spatial_binning=2, spectral_binning=4)
    assert (device["BinningHorizontal"], device["BinningVertical"]) == (2, 4)


@pytest.mark.parametrize("place", ["camera", "software"])
def test_band_regions_with_software_binning(rig, place):
    device = spectrograph(rig, OffsetY=100, MROI_Enable=1, MROI_H=[1, 1, 1, 1, 0, 0, 0, 0])
    pairs = (LINES[:, 0::2].astype(int) + LINES[:, 1::2] + 1) // 2
    changes = {"regions_nm": [[490, 600], [890, 910]], "spectral_binning": 2, "binning_in": "software"}
    assert_plays(device, pairs[:, None, [1, 2, 6]], regions_in=place, **changes)
    assert device["MROI_Enable"] == (place == "camera")
    if place == "camera":
        assert (device["MROI_Y"][:2], device["MROI_H"][:4]) == ([102, 112], [4, 2, 0, 0])


def test_what_the_last_user_left_on_is_switched_off(rig):
    left = {"EnStatusLine": 1, "TriggerMode": [1, 1], "ExposureAuto": 1, "AcquisitionMode": 1, "shutter_closed": 1}
    device = spectrograph(rig, dark=LINES // 16, **left)
    assert_plays(device, LINES[:, None])
    assert not np.any([np.any(device[name]) for name in left])


@pytest.mark.parametrize("dark", [274 + LINES % 4, 0 * LINES])
def test_the_shutter_gives_a_dark_reference(rig, dark):
    with streaming(spectrograph(rig, dark=dark).settings()) as camera:
        for closed, level in ((True, dark.mean()), (False, LINES.mean())):
            assert camera.shutter(closed)
            moved_s = time.monotonic()
            frames, pixels = collect(camera, 1, until=lambda frames, moved_s=moved_s: frames[-1].time_s > moved_s)
            assert (frames[-1].damage, pixels[-1].mean()) == (None, pytest.approx(level, rel=0.01))


def test_a_camera_without_a_shutter_says_so(rig):
    with closing(spectrograph(rig, without=SPECIM_FEATURES).settings().open()) as camera:
        assert not camera.shutter(closed=True)


def test_a_feature_can_bring_the_rate_within_reach(rig):
    device = spectrograph(rig, fastest_hz=100)
    assert_plays(device, LINES[:, None], features={"DeviceLinkThroughputLimit": 1e8})
    assert device["AcquisitionFrameRate"] == 500


def test_features_are_set_in_order_and_read_back(rig):
    device = spectrograph(rig)
    features = [{"Gain": 2, "MROI_Index": 3, "MROI_Y": 30.0}, {"MROI_Index": 4, "MROI_Y": 40, "TimestampLatch": True}]
    with closing(device.settings(features=features, exposure_us=1500).open()) as camera:
        camera.features.write("MROI_H", np.int64(7))
        assert camera.exposure_us == 1500
    assert (device["Gain"], device["MROI_Y"][3:5], device["MROI_H"][4]) == (2, [30, 40], 7)
    assert device["TimestampLatchValue"] > 0


@pytest.mark.parametrize(
    ("options", "refused", "changes", "method"),
    [
        ({"delivery_s": 0.02}, [], {}, "timestamps and a latch"),
        ({"no_tick_frequency": 1}, ["timestamp_ns"], {}, "timestamps and a latch"),
        ({}, ["timestamp", "timestamp_ns"], {"timestamps": "chunk"}, "timestamps and a latch"),
        ({"latch_offset_s": 77}, [], {}, "timestamps and arrivals"),
        ({**NO_LATCH, "delivery_s": 0.02}, ["timestamp"], {"delivery_ms": 20}, "timestamps and arrivals"),
        ({**NO_LATCH, "ticks_wrap": 125_000_000}, [], {}, "timestamps and arrivals"),
        ({}, ["timestamp", "timestamp_ns"], {}, "frame ids and arrivals"),
        ({"ticks_wrap": 1}, [], {}, "frame ids and arrivals"),
    ],
)
def test_a_frames_time_is_the_middle_of_its_first_exposure(rig, options, refused, changes, method):
    device = rig.prism("P1", pictures(28, 3, bits=8), 2, "line", 250, clock_ppm=100, jitter_s=0.002, **options)
    device.refuse(*refused)
    with streaming(device.settings(exposure_us=3000, **changes)) as camera:
        frames, _ = collect(camera, 140)
        assert camera.timed_by == method
    assert (np.diff([frame.time_s for frame in frames]) > 0).all()
    assert np.median(np.abs(time_errors_ms(device, frames[70:]))) < (0.1 if "latch" in method else 1)


def test_a_triggered_line_scan_camera_waits_out_a_stopped_belt(rig):
    times_s = np.concatenate([np.arange(42) / 400, 1 + np.arange(38) / 200])
    device = rig.prism("P1", pictures(80, 3, bits=8), 4, "line", 400, times_s=times_s)
    with closing(device.settings(trigger={"source": "Encoder0", "activation": "FallingEdge"}).open()) as camera:
        device.play_at(time.monotonic() + 1)
        camera.start()
        frames, _ = collect(camera, 20)
    assert [frame.time_s - device["origin_s"] for frame in frames] == pytest.approx(times_s[::4], abs=0.0005)
    assert [device[f"Trigger{name}"] for name in ("Mode", "Source", "Activation")] == [[0, 1], [0, 2], [0, 1]]


def test_a_wait_of_zero_returns(rig):
    with streaming(spectrograph(rig, times_s=[1e6]).settings(trigger={"source": "Line0"})) as camera:
        assert camera.grab(memory_for(camera), 0) == []


def test_13_khz_of_triggers_are_buffered_while_the_host_is_away(rig):
    device = spectrograph(rig, 13_000, times_s=np.arange(3000) / 13_000)
    with closing(device.settings(trigger={"source": "Line0"}).open()) as camera:
        device.play_at(time.monotonic() + 1.5)
        camera.start()
        time.sleep(max(0, device["origin_s"] + 0.25 - time.monotonic()))
        frames, pixels = collect(camera, 3000)
    assert [frame.id for frame in frames] == list(range(3000))
    assert np.array_equal(pixels, played(device, frames, LINES[:, None]))


def test_a_producer_that_says_little_about_its_buffers(rig):
    device = spectrograph(rig)
    device.refuse("padding_x", "padding_y", "width", "height", "delivered_image_height", "size_filled", "image_offset")
    assert_plays(device, LINES[:, None])


def test_the_interrupt_handler_stays_ours(rig):
    ours = signal.getsignal(signal.SIGINT)
    with streaming(spectrograph(rig).settings()):
        assert signal.getsignal(signal.SIGINT) is ours


def test_memory_of_another_shape_is_refused(rig):
    with streaming(spectrograph(rig).settings()) as camera, pytest.raises(ValueError, match="contiguous memory"):
        camera.grab(memory_for(camera)[..., ::-1], 0)


def test_two_cameras_stream_at_once_in_spawned_processes_chosen_by_serial(rig):
    colour = pictures(40, 3, bits=8)
    reels = {spectrograph(rig): LINES[:, None], rig.prism("4711", colour, 8, "area", 100): colour.reshape(5, 8, 3, 64)}
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        results = list(pool.map(sample, [device.settings() for device in reels]))
    for (device, reel), (frames, pixels) in zip(reels.items(), results, strict=True):
        assert np.array_equal(pixels, played(device, frames, reel))

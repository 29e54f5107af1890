"""Cameras and producers that misbehave, through harvesters."""

import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest

from drivers.errors import DeviceError
from tests.cameras.streams import LINES, WAVELENGTHS_NM, collect, memory_for, pictures, played, sample, streaming
from tests.cameras.streams import spectrograph as specim
from tests.rigs.gentl.playback import SPECIM_FEATURES, PlaybackRig

TRIGGERED = {"trigger": {"source": "Line0"}}


def spectrograph(rig, rate_hz=500, **options):
    return specim(rig, rate_hz, without=[*options.pop("without", ()), *SPECIM_FEATURES], **options)


def run_until_it_fails(camera):
    collect(camera, until=lambda frames: False)


def in_a_process(device, body):
    program = f"""
from tests.cameras.streams import *
from tests.rigs.gentl.playback import PlaybackCamera
device = PlaybackCamera({str(device.registers)!r}, {device.table})
camera = device.settings().open()
camera.start()
{body}"""
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("fault", "cause", "count"),
    [
        ("incomplete", "arrived incomplete", 9),
        ("truncated", "sent 1024 of a frame's 2048 bytes", 9),
        ("blank", "part of the picture is blank", 9),
        ("black", "part of the picture is blank", 9),
        ("scrambled", "trial period", 9),
    ],
)
def test_damaged_frames_are_named_and_keep_their_place(rig, fault, cause, count):
    device = spectrograph(rig)
    with streaming(device.settings()) as camera:
        collect(camera, 10)
        device.fault(fault, count)
        frames, pixels = collect(
            camera, 1, until=lambda frames: any(f.damage for f in frames) and not frames[-1].damage
        )
    damaged = np.array([bool(frame.damage) for frame in frames])
    assert [cause in frame.damage for frame in frames if frame.damage] == [True] * count
    assert np.array_equal(pixels[~damaged, 0], played(device, frames, LINES)[~damaged])
    assert np.diff([frame.time_s for frame in frames]) == pytest.approx(
        0.002 * np.diff([f.id for f in frames]), abs=5e-4
    )


def test_dropped_frames_are_a_jump_in_the_ids_even_across_a_wrap(rig):
    device = spectrograph(rig, first_id=65530, ids_wrap=1)
    with closing(device.settings().open()) as camera:
        camera.start()
        first, _ = collect(camera, 1)
        device.fault("drop", 12)
        frames, pixels = collect(camera, 1, until=lambda frames: not device["drop"] and len(frames) > 270)
    ids = [frame.id for frame in first + frames]
    assert ids[-1] + 1 - len(ids) == 12 + device["overruns"]
    assert np.array_equal(pixels[:, 0], played(device, frames, LINES))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda device: device.reformat(31, 31, "Mono8"), "sends 31 × 31 Mono8, but its settings give 64 × 16 Mono12"),
        (lambda device: device.reformat(64, 0, "Mono12"), "empty frames"),
        (lambda device: device.fault("frozen"), "the picture is frozen"),
        (lambda device: device.fault("incomplete"), "arrived incomplete"),
    ],
)
def test_lasting_damage_fails_the_camera_and_opening_it_again_cures_it(rig, fault, cause):
    device = spectrograph(rig, 100)
    with streaming(device.settings()) as camera:
        fault(device)
        frames, _ = collect(camera, 1, until=lambda frames: frames[-1].damage)
        assert cause in frames[-1].damage
        with pytest.raises(DeviceError, match=f"S1 sends only damaged frames: .*{cause}"):
            run_until_it_fails(camera)
    device.set(frozen=0, incomplete=0)
    assert not any(frame.damage for frame in sample(device.settings(), 8)[0])


def test_honest_darkness_glare_and_sharp_edges_are_no_damage(rig):
    random = np.random.default_rng(0)
    y, x = np.mgrid[:96, :1024]
    fruit = [np.hypot((x - 500) / 4, y - 8 * step) < 30 for step in range(12)]
    clipped_belt = np.where(fruit, 200, -2)[:, :, None] + random.normal(0, 1.5, (12, 96, 3, 1024))
    fries = np.where((x + y) // 8 % 2, 220, 20)[None, :, None] + random.normal(0, 2, (3, 96, 3, 1024))
    flat = np.broadcast_to(np.repeat([0, 255], 8)[:, None, None, None], (16, 96, 3, 1024))
    lines = np.concatenate([fries, clipped_belt, flat]).clip(0, 255).reshape(-1, 3, 1024)
    assert not any(frame.damage for frame in sample(rig.prism("P1", lines, 96, "area", 100).settings(), 40)[0])


def test_real_fx10_lines_pass_the_picture_check(rig, data):
    from scipy.io import netcdf_file

    lines = []
    for name in ("capture", "black", "white"):
        with netcdf_file(data / "specim-fx10-lines" / f"{name}.nc", mmap=False) as file:
            lines += list(file.variables[name][:].transpose(0, 2, 1))
    lines = np.array(lines, np.uint16)
    device = rig.spectrograph("FX10", lines, np.linspace(397, 1004, 448), 100, "Mono12Packed")
    frames, pixels = sample(device.settings(), 12)
    assert not any(frame.damage for frame in frames)
    assert np.array_equal(pixels[:, 0], played(device, frames, lines))


@pytest.mark.parametrize("changes", [{}, TRIGGERED])
def test_an_unplugged_camera_is_named(rig, changes):
    device = spectrograph(rig)
    with streaming(device.settings(**changes)) as camera:
        collect(camera, 5)
        device.unplug()
        with pytest.raises(DeviceError, match=r"Playback S1 .*unplugged"):
            run_until_it_fails(camera)


def test_silence_is_noticed_once_half_a_second_of_it_has_passed(rig):
    device = spectrograph(rig)
    with streaming(device.settings()) as camera:
        collect(camera, 5)
        device.fault("drop")
        into = memory_for(camera, 300)
        camera.grab(into, 0)
        time.sleep(0.5)
        with pytest.raises(DeviceError, match="answers, but has sent no frame for"):
            camera.grab(into, 0)


def test_a_host_that_was_away_does_not_blame_the_camera(rig):
    device = spectrograph(rig)
    with streaming(device.settings()) as camera:
        collect(camera, 5)
        time.sleep(0.8)
        frames, pixels = collect(camera, 300)
    assert device["overruns"] > 0
    assert np.array_equal(pixels[:, 0], played(device, frames, LINES))


def test_a_lost_camera_is_not_torn_down_and_a_new_process_finds_the_scene_in_step(rig):
    device = spectrograph(rig)
    done = in_a_process(device, "device.set(locks_on_close=1); device.unplug(); camera.close(); print('closed')")
    assert (done.returncode, done.stdout, done.stderr) == (0, "closed\n", "")
    with pytest.raises(DeviceError, match=r"no camera is attached to playback\.cti: check its power"):
        device.settings().open()
    device.set(locks_on_close=0)
    device.replug()
    frames, pixels = sample(device.settings())
    places = [round((frame.time_s - device["origin_s"]) * 500) for frame in frames]
    assert np.array_equal(pixels[:, 0], LINES[np.mod(places, len(LINES))])


def test_a_producer_that_locks_up_ends_its_process(rig):
    body = (
        "import drivers.cameras.producers as p; p.TEARDOWN_LIMIT_S = 0.2; device.set(locks_on_close=1); camera.close()"
    )
    done = in_a_process(spectrograph(rig), body)
    assert (done.returncode, done.stderr[:7]) == (1, "Timeout")


def test_triggers_that_the_camera_missed_are_reported(rig):
    device = spectrograph(rig, Counter1_Value=100)
    with streaming(device.settings(trigger={"source": "Line0", "missed_counter": "Counter1_Value"})) as camera:
        device.set(Counter1_Value=103)
        frames, _ = collect(camera, until=lambda frames: any(frame.damage for frame in frames))
    assert [frame.damage[:28] for frame in frames if frame.damage] == ["the camera missed 3 triggers"]


@pytest.mark.parametrize(
    ("options", "changes", "cause"),
    [
        ({}, {"serial": 12}, "no camera has the serial number 12; attached: Playback S1"),
        ({}, {"producer": "absent.cti"}, "the producer absent.cti does not exist"),
        ({}, {"producer": "."}, "is a folder"),
        ({}, {"producer": __file__}, "does not load"),
        ({}, {"producer": np._core._multiarray_umath.__file__}, "not a GenTL producer"),
        ({}, {"producer": None}, "GENICAM_GENTL64_PATH is not set.*Specim supplies none"),
        ({}, {"samples": 32}, "is set to 64 × 16 Mono12, but its settings give 32 × 16 Mono12"),
        ({"Height": 0, "without": ["BinningVertical"]}, {"bands": 16}, "is set to 64 × 0 Mono12"),
        ({}, {"features": {"gain": 1}}, "has no feature gain; did you mean Gain?"),
        ({}, {"features": {"Gain": 12}}, "Gain cannot be set to 12: the camera changed it to 10"),
        ({}, {"features": {"Gain": "high"}}, "it takes a number"),
        ({}, {"features": {"BinningVertical": 1.5}}, "it takes a whole number from 1 to 8"),
        ({}, {"features": {"BinningVertical": 9}}, "smaller than Max = 8$"),
        ({}, {"features": {"OffsetY": 1 << 70}}, "OffsetY cannot be set"),
        ({}, {"features": {"DeviceTemperature": 20}}, "read-only, at 41.5"),
        ({}, {"features": {"PixelFormat": "Mono8"}}, "is set to 64 × 16 Mono8"),
        ({}, {"features": {"AcquisitionFrameRate": 400}}, "runs at 400 Hz .* but rate_hz is 500"),
        ({"fastest_hz": 327}, {}, "AcquisitionFrameRate cannot be set to 500.*equal 327"),
        ({"ExposureTime": 4000}, TRIGGERED, "runs at 250 Hz with an exposure of 4000 µs"),
        ({}, {"trigger": {"source": "Line9"}}, "it takes Software, Line0, Encoder0"),
        ({}, {"regions_nm": [[400, 500]], "regions_in": "camera"}, 'set regions_in = "software"'),
        ({"without": ["BinningVertical"]}, {"spectral_binning": 2}, 'set binning_in = "software"'),
        ({"drop": 1 << 60}, {}, "sent no frame in 2.0 s: check the firewall"),
    ],
)
def test_opening_names_the_cause_and_leaves_the_camera_free(rig, options, changes, cause):
    device = spectrograph(rig, **options)
    with pytest.raises(DeviceError, match=cause):
        device.settings(**changes).open()
    device.set(Height=16, drop=0, ExposureTime=100, fastest_hz=1000)
    assert sample(device.settings(bands=16), 1)[0][0].damage is None


def test_triggered_lines_in_one_frame_need_a_latch(rig):
    device = rig.prism("P1", pictures(8, 3, bits=8), 4, "line", 400, without=["TimestampLatch", "TimestampLatchValue"])
    with pytest.raises(DeviceError, match="set rows = 1"):
        device.settings(**TRIGGERED).open()


def test_triggered_lines_in_one_frame_need_timestamps(rig):
    device = rig.prism("P1", pictures(8, 3, bits=8), 4, "line", 400)
    device.refuse("timestamp", "timestamp_ns")
    with pytest.raises(DeviceError, match="set rows = 1"):
        sample(device.settings(**TRIGGERED), 1)


def test_a_feature_that_cannot_be_read_matters_only_if_it_is_needed(rig):
    device = spectrograph(rig)
    device.make_unreadable("GevTimestampTickFrequency")
    with streaming(device.settings()) as camera:
        collect(camera, 2)
        assert camera.timed_by == "timestamps and a latch"
        with pytest.raises(DeviceError, match="GevTimestampTickFrequency cannot be read"):
            camera.features.read("GevTimestampTickFrequency")


def test_a_camera_in_use_stays_with_its_user(rig):
    device = spectrograph(rig)
    with streaming(device.settings()) as camera:
        assert "S1 does not open; another program may be using it" in in_a_process(device, "").stderr
        with pytest.raises(DeviceError, match="does not start"):
            device.settings().open()
        assert collect(camera, 5)[0][-1].damage is None


def test_the_search_path_finds_a_lone_camera_but_never_guesses_between_two(rig, tmp_path, monkeypatch):
    other = PlaybackRig(tmp_path / "other")
    monkeypatch.setenv("GENICAM_GENTL64_PATH", f"{other.folder}:{rig.folder}")
    settings = spectrograph(rig).settings(producer=None, serial=None)
    assert sample(settings, 1)[0]
    other.spectrograph("S2", LINES, WAVELENGTHS_NM, 500)
    with pytest.raises(DeviceError, match=r"2 cameras are attached .*; choose one with serial"):
        settings.open()

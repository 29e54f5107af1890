import json
import os
import re

from tests.cameras.streams import collect, spectrograph, streaming


def test_no_test_can_find_a_producer_that_is_installed_on_this_machine(inline):
    assert "GENICAM_GENTL64_PATH" not in os.environ
    assert "GENICAM_GENTL64_PATH is not set" in inline("cameras", refused=True).stderr


def test_lists_features_and_carries_on_past_an_unreadable_one(inline, rig):
    spectrograph(rig).make_unreadable("DeviceTemperature")
    shown = inline("cameras", "--features", env=os.environ | {"GENICAM_GENTL64_PATH": str(rig.folder)}).stdout
    for row in ("S1 +inline +Playback", "DeviceTemperature +unreadable", "Width +64 +yes", "EnStatusLine +false"):
        assert re.search(row, shown)


def test_says_why_nothing_is_attached(inline, rig):
    said = inline("cameras", "--producer", rig.producer, "--producer", "absent.cti", refused=True).stderr
    assert "no camera is attached to playback.cti: check its power" in said
    assert "absent.cti does not exist" in said
    spectrograph(rig)
    assert "attached: Playback S1" in inline("cameras", "--producer", rig.producer, "--serial", 9, refused=True).stderr


def test_a_streaming_camera_is_listed_and_left_alone(inline, rig):
    with streaming(spectrograph(rig).settings()) as camera:
        listed = json.loads(inline("cameras", "--producer", rig.producer, "--features", "--json").stdout)
        assert "another program may be using it" in listed["producers"][0]["devices"][0]["problem"]
        assert collect(camera, 300)[0][-1].damage is None

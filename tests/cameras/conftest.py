import pytest

from tests.rigs.gentl.playback import PlaybackRig


@pytest.fixture
def rig(tmp_path):
    return PlaybackRig(tmp_path / "rig")

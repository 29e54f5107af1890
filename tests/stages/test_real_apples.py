"""Real apples, each photographed in near infrared and in colour with some parallax, through every stage."""

import cv2
import pytest
import tomlkit

from drivers.valves.bank import open_valves
from inline.files.captures import open_capture
from inline.line.inventory import Inventory
from inline.line.virtual import VirtualLine
from inline.settings.line import LineFile
from inline.settings.replay import Pace
from inline.simulation.controller import VirtualController
from inline.simulation.controller_cable import Cable
from inline.stages.events import VerdictGiven
from inline.stages.messages import Start

MM_PER_PIXEL, RATE_HZ = 0.25, 1000.0
DARKEST_APPLE = 35  # of 255, in near infrared
CAMERAS = {"infrared": ("C0", 0.0), "colour": ("C1", 50.0)}  # the files' prefix, and the offset in mm


class Player:
    """Plays its picture once, when the apple comes under it."""

    exposure_us = None

    def __init__(self, mount, clock):
        self._lines, self._clock = open_capture(mount.device.capture).read(), clock
        self._pace, self._played = Pace(RATE_HZ, mount.offset_mm / MM_PER_PIXEL / RATE_HZ), 0

    def start(self):
        pass

    def grab(self, into, timeout_s):
        if self._played == len(self._lines):
            raise EOFError
        frames = self._pace.due(self._clock(), min(len(into), len(self._lines) - self._played))
        into[: len(frames), 0] = self._lines[self._played : self._played + len(frames)]
        self._played += len(frames)
        return frames


@pytest.mark.parametrize("apple", range(1, 6))
def test_an_apple_seen_by_two_cameras_is_one_piece(data, tmp_path, apple):
    cameras = {}
    for name, (prefix, offset_mm) in CAMERAS.items():
        path = data / "fruit-rgb-nir-pairs" / f"{prefix}_00000{apple}.png"
        device = {"kind": "replay", "capture": str(path.resolve()), "rate_hz": RATE_HZ}
        cameras[name] = {"device": device, "mm_per_pixel": MM_PER_PIXEL, "offset_mm": offset_mm}
    (tmp_path / "recipe.toml").write_text(
        tomlkit.dumps({"models": {name: {"method": "split-merge"} for name in cameras}})
    )
    line = {"recipe": "recipe.toml", "belt": {"speed_m_per_s": MM_PER_PIXEL * RATE_HZ / 1000}, "cameras": cameras}
    line |= {"controllers": {"valves": {"port": "simulated"}}}
    line |= {"outlets": {"reject": {"distance_mm": 600.0, "valves": 1, "pitch_mm": 80.0}}}
    file = LineFile.parse(tmp_path / "line.toml", tomlkit.dumps(line))

    now_s = 0.0
    players = [Player(mount, lambda: now_s) for mount in file.line.mounts]
    banks = {"valves": open_valves(file.line.controllers["valves"], 1, False, Cable(VirtualController(0.0)))}
    running = VirtualLine(file, Inventory(file).load(lenient=False), lambda: now_s, players, banks)
    running.tell("camera", Start())
    while now_s < 0.7:
        now_s += 0.01
        running.step()

    (piece,) = [event.piece for event in running.take_events() if isinstance(event, VerdictGiven)]
    _, bright = cv2.threshold(
        cv2.imread(cameras["infrared"]["device"]["capture"], 0), DARKEST_APPLE, 1, cv2.THRESH_BINARY
    )
    assert 0.95 < piece.area_mm2 / (bright.sum() * MM_PER_PIXEL**2) < 1.15

"""A line whose file names only real drivers: two GenICam cameras on our GenTL producer, and the firmware on simavr.

The cameras play one loop of simulated belt for ever. The daemon learns nothing else about it.
"""

import math
import time
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from inline.settings.line import LineFile
from inline.simulation.devices import SimulatedCameraSettings
from inline.simulation.scene import Scene
from inline.simulation.scoring import score
from inline.simulation.settings import BeltSettings
from tests.rigs.daemon import edit
from tests.rigs.gentl.playback import PlaybackRig
from tests.rigs.two_cameras import DEVICES, NOZZLES, renderer_of, write_line
from tests.rigs.valve_chip import Served

COUNTS_PER_MM = 4.0
WHOLE_FRAMES_MM = 40  # of both cameras
STRIP_LINES, REFERENCE_LINES = 280, 128


class Hardware:
    def __init__(self, file, cameras, chip, belt, travel_mm):
        self.file, self.cameras, self.chip, self.travel_mm = file, cameras, chip, travel_mm
        self._loop, self._loop_mm = Scene(belt).pieces(0, belt.length_mm), belt.length_mm
        self._air, self._ready = [], []

    def at_nozzles_mm(self, time_s=None):
        return self.travel_mm(time.monotonic() if time_s is None else time_s) - NOZZLES["distance_mm"]

    def air(self):
        """From the chip's pins: across from, across to, along from, along to."""
        pitch_mm, response_s = NOZZLES["pitch_mm"], NOZZLES["response_ms"] / 1000
        for valve, *edges_s in self.chip.take_openings():
            along_mm = (self.at_nozzles_mm(edge_s + response_s) for edge_s in edges_s)
            self._air.append((valve * pitch_mm, (valve + 1) * pitch_mm, *along_mm))
        return np.array(self._air).reshape(-1, 4)

    def ready_spans_mm(self):
        """The belt that passed the nozzles with the ready pin high, up to where every shot has ended."""
        self._ready += [self.at_nozzles_mm(time_s) for time_s, _ in self.chip.take_ready_changes()]
        edges_mm = [*self._ready, self.at_nozzles_mm() - 150]
        return [(start, end) for start, end in zip(edges_mm[::2], edges_mm[1::2], strict=False) if end > start]

    def ready_mm(self):
        return sum(end - start for start, end in self.ready_spans_mm())

    def score(self, from_mm=-math.inf, most_mm=math.inf):
        """Of the pieces that passed with ready high. The rest go over the divert flap."""
        pieces = []
        for start_mm, end_mm in self.ready_spans_mm():
            start_mm = max(start_mm, from_mm)
            end_mm = min(end_mm, start_mm + most_mm)
            most_mm -= max(0, end_mm - start_mm)
            for loop in range(int(start_mm // self._loop_mm), int(end_mm // self._loop_mm) + 1):
                passing = (replace(piece, along_mm=piece.along_mm + loop * self._loop_mm) for piece in self._loop)
                pieces += [piece for piece in passing if start_mm <= piece.along_mm < end_mm]
        return score(pieces, self.air())


@contextmanager
def hardware_line(folder, loop_mm, speed_m_per_s, seed=1, references=True):
    belt = BeltSettings(seed=seed, length_mm=float(WHOLE_FRAMES_MM * math.ceil(loop_mm / WHOLE_FRAMES_MM)))
    write_line(folder, references=references)
    rig = PlaybackRig(folder / "cameras")
    cameras = {name: _camera(rig, name, belt, speed_m_per_s) for name in ("spectral", "colour")}
    origin_s = time.monotonic()
    for camera in cameras.values():
        camera.play_at(origin_s)

    def travel_mm(time_s):
        return (time_s - origin_s) * speed_m_per_s * 1000

    changes = {f"cameras.{name}.device": camera.table | {"exposure_us": 500.0} for name, camera in cameras.items()}
    changes |= {"belt": {"speed_m_per_s": speed_m_per_s, "encoder_counts_per_mm": COUNTS_PER_MM}, "simulation": None}
    changes["controllers.valves"] = {"port": str(folder / "valves"), "longest_on_ms": 1000.0, "silence_ms": 1000.0}
    with Served(folder / "valves", encoder=lambda time_s: travel_mm(time_s) * COUNTS_PER_MM) as chip:
        chip.run_first()
        yield Hardware(LineFile.read(edit(folder / "line.toml", changes)), cameras, chip, belt, travel_mm)


def _camera(rig, name, belt, speed_m_per_s):
    device = SimulatedCameraSettings(**DEVICES[name])
    renderer, lines_per_mm = renderer_of(device, belt), device.rate_hz / 1000
    along_mm = (np.arange(round(belt.length_mm * lines_per_mm)) / lines_per_mm - device.offset_mm) % belt.length_mm
    scene = (
        renderer.lines(along_mm[first : first + STRIP_LINES], first) for first in range(0, len(along_mm), STRIP_LINES)
    )
    reels = {"idle": renderer.empty_belt, "dark": renderer.dark, "white": renderer.white}
    options = {reel: lines(REFERENCE_LINES) for reel, lines in reels.items()} | {"loop": True}
    rate_hz = device.rate_hz * speed_m_per_s
    if device.wavelengths_nm:
        return rig.spectrograph(name, scene, device.wavelengths_nm, rate_hz, **options)
    return rig.prism(name, scene, device.rows, "line", rate_hz, **options)

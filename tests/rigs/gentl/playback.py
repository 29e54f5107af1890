"""Cameras that play recorded frames in real time, behind a GenTL producer of our own.

    rig = PlaybackRig(folder)
    camera = rig.spectrograph("A", lines, wavelengths_nm, rate_hz=500, idle=empty_belt)
    camera.table            # for the line file
    camera.play_at(time.monotonic() + 1)
    camera.fault("drop", frames=3)

A camera's time runs whether or not anyone listens, so a driver that reconnects finds the scene where the belt is.
"""

import functools
import math
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import numpy as np

from drivers.cameras.settings import ImSpectorSettings, PrismSettings
from tests.rigs.gentl.description import CODES, FEATURES, REGISTERS, address_of, describe
from tests.twins.pixel_formats import pack

REELS = ("scene", "idle", "dark", "white")
FRAME_FAULTS = ("drop", "incomplete", "truncated", "blank", "black", "frozen", "scrambled")
QUESTIONS = {"timestamp": 3, "size_filled": 9, "width": 10, "height": 11, "padding_x": 14, "padding_y": 15}
QUESTIONS |= {"frame_id": 16, "image_offset": 18, "pixel_format": 20, "delivered_image_height": 22, "timestamp_ns": 28}
SPECIM_FEATURES = [name for name in FEATURES if name.startswith(("MROI", "MotorShutter", "En"))]
FOREVER = 1 << 60


@functools.cache
def _library():
    if not shutil.which("gcc"):
        raise unittest.SkipTest("the GenTL test producer needs gcc")
    sources = sorted(Path(__file__).parent.glob("*.c"))
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder) / "built"
        options = ["-O2", "-Wall", "-Werror", "-shared", "-fPIC", "-Wl,-Bsymbolic"]
        subprocess.run(["gcc", *options, *sources, "-o", built, "-lm", "-ldl"], check=True)
        return built.read_bytes()


class PlaybackRig:
    """A folder with the producer and up to four cameras, which share nothing with another folder's."""

    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.producer = self.folder / "playback.cti"
        self.producer.write_bytes(_library())
        (self.folder / "module.xml").write_text(describe())
        self.cameras = []

    def spectrograph(self, serial, lines, wavelengths_nm, rate_hz, pixel_format="Mono12", **options):
        """`lines` and the other reels are lines × bands × samples, or an iterator of such strips."""
        camera = self._add(serial, lambda strip: strip, lines, pixel_format, rate_hz, **options)
        calibration = self.folder / f"{serial}.wls"
        calibration.write_text("".join(f"{float(nm)!r} 5.5\n" for nm in wavelengths_nm))
        camera.table |= {"kind": "imspector", "bands": camera["sensor_height"], "wavelengths": str(calibration)}
        return camera

    def prism(self, serial, lines, rows, scan, rate_hz, pixel_format="RGB8", without=(), **options):
        """`lines` and the other reels are lines × RGB × samples, or an iterator of such strips, in whole frames."""

        def images_of(strip):
            return strip.reshape(-1, rows, *strip.shape[1:]).transpose(0, 1, 3, 2)

        options |= {"without": [*without, *SPECIM_FEATURES], "line_scan": scan == "line"}
        camera = self._add(serial, images_of, lines, pixel_format, rate_hz, **options)
        camera.table |= {"kind": "3ccd", "scan": scan, "rows": rows}
        return camera

    def _add(self, serial, images_of, scene, pixel_format, rate_hz, without=(), renamed=None, times_s=None, **options):
        """Options are the reels `idle`, `dark` and `white`, and any register in camera.h.

        The scene loops, unless there is an idle reel to play before and after it. A triggered camera takes its lines
        at `times_s` after the origin, or else at its rate.
        """
        stem = self.folder / f"camera{len(self.cameras)}"
        reels = {"scene": scene} | {name: options.pop(name) for name in REELS if name in options}
        for name, strips in reels.items():
            with stem.with_suffix(f".{name}").open("wb") as file:
                for strip in [strips] if isinstance(strips, np.ndarray) else strips:
                    images = images_of(strip)
                    packed = pack(images, pixel_format)
                    file.write(packed.tobytes())
        if times_s is not None:
            np.asarray(times_s, float).tofile(stem.with_suffix(".schedule"))
        stem.with_suffix(".serial").write_text(serial + "\0")
        stem.with_suffix(".xml").write_text(describe([name for name in FEATURES if name not in without], renamed))
        np.zeros(1, REGISTERS).tofile(stem.with_suffix(".registers"))

        height, width = images.shape[1:3]
        table = {"producer": str(self.producer), "serial": serial, "pixel_format": pixel_format}
        camera = PlaybackCamera(stem.with_suffix(".registers"), table | {"samples": width, "rate_hz": rate_hz})
        camera.set(Width=width, Height=height, sensor_width=width, sensor_height=height, PixelFormat=CODES["Mono8"])
        camera.set(stored_rows=packed.shape[1], stored_row_bytes=packed.shape[2], loop="idle" not in reels)
        camera.set(BinningHorizontal=1, BinningVertical=1, AcquisitionFrameRate=10, AcquisitionLineRate=100)
        camera.set(ExposureTime=min(1000, 5e5 / rate_hz), GevTimestampTickFrequency=125_000_000, DeviceTemperature=41.5)
        camera.set(rate_hz=rate_hz, origin_s=time.monotonic(), clock_offset_s=1234.5, first_id=1, unreadable_address=-1)
        camera.set(**{"fastest_hz": 1e6} | options)
        self.cameras.append(camera)
        return camera


class PlaybackCamera:
    """Reads and sets a camera's registers while another process streams from it."""

    def __init__(self, registers, table=None):
        self._registers = np.memmap(registers, REGISTERS, "r+")
        self.registers, self.table = registers, table

    def __getitem__(self, register):
        return self._registers[register][0].tolist()

    def set(self, **registers):
        for name, value in registers.items():
            self._registers[name] = value

    def settings(self, **changes):
        table = self.table | changes
        return {"imspector": ImSpectorSettings, "3ccd": PrismSettings}[table["kind"]](**table)

    def play_at(self, origin_s):
        """Puts the middle of the scene's first exposure at this time.monotonic(). Call it before streaming starts."""
        self.set(origin_s=origin_s)

    def time_of(self, frame):
        """The true time of a free-running camera's frame, counted from the scene's start."""
        return self["origin_s"] + frame * (self["Height"] if self["line_scan"] else 1) / self["rate_hz"]

    def fault(self, kind, frames=math.inf):
        """One of FRAME_FAULTS, for the next so many frames. 0 ends it."""
        assert kind in FRAME_FAULTS
        self.set(**{kind: min(frames, FOREVER)})

    def show(self, reel):
        """One of REELS, in place of the scene."""
        self.set(reel=REELS.index(reel))

    def reformat(self, width, height, pixel_format):
        """Lasts until the camera is opened again."""
        self.set(new_width=width, new_height=height, new_format=CODES[pixel_format])

    def refuse(self, *questions):
        self.set(refused_questions=sum(1 << QUESTIONS[question] for question in questions))

    def make_unreadable(self, feature):
        self.set(unreadable_address=address_of(feature))

    def unplug(self):
        self.set(unplugged=1, unplug_count=self["unplug_count"] + 1)

    def replug(self):
        """As after a loss of power, it has a new clock and has forgotten its pixel format."""
        self.set(PixelFormat=CODES["Mono8"], clock_offset_s=1 - time.monotonic(), unplugged=0)

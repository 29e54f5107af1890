"""`inline align` on one running line whose true geometry differs from its file's."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from inline.alignment.sheet import SHEET_MM
from inline.files.captures import capture_writer, open_capture
from inline.files.labels import Labels, read_labels, write_labels
from inline.settings.line import LineFile
from inline.simulation.scene import Scene
from inline.simulation.settings import BeltSettings
from inline.simulation.trial import VirtualTrial
from tests.rigs.commands import inline
from tests.rigs.daemon import edit, running
from tests.rigs.shifts import eventually
from tests.rigs.two_cameras import AREA, renderer_of, write_line

pytestmark = pytest.mark.real_time
TRUE_NOZZLES = {"distance_mm": 437.0, "response_ms": 12.0, "across_mm": -4.0, "reversed": True}
MISTAKEN = {
    "belt.encoder_counts_per_mm": 4.0,
    "cameras.colour.mm_per_pixel": 0.73,
    "cameras.colour.offset_mm": 20.0,
    "cameras.colour.across_mm": 9.0,
    "simulation": {"product": "target", "length_mm": 600.0, "maintenance": True},
    "simulation.outlets.reject": TRUE_NOZZLES | {"valves": 64, "pitch_mm": 5.0},
}


class Integrator:
    """Runs a guided command, and does on the simulated belt what it asks."""

    def __init__(self, daemon, process):
        self._daemon, self._process = daemon, process

    def wait_for(self, words):
        said = ""
        while words not in said:
            said += (more := self._process.stderr.read(1))
            assert more, said

    def answer(self, words, typed):
        self.wait_for(words)
        print(typed, file=self._process.stdin, flush=True)

    def pass_sheet(self):
        self.wait_for("Pass the sheet")
        eventually(lambda: self._daemon.ask("status")["gauges"]["pictures"]["recording"])
        world, self._known = self._daemon.world, len(self._daemon.heard("simulation"))
        world.state["feed_mm"] = world.travel_mm(time.monotonic() + 0.15) + 50

    def marks(self):
        """The middles of a dot and a dash, on the sheet's grid, to the nearest half millimetre."""
        (sheet,) = Scene(self._daemon.file.line.simulation).pieces(0, 600)
        seen = self._daemon.heard("simulation")[self._known :]
        air = np.array([shot for one in seen for shot in one["air"].get("reject", [])])
        along, across = air[:, 2:].mean(axis=1) - sheet.along_mm, air[:, :2].mean(axis=1) - sheet.across_mm
        turned = (along + 1j * across) * np.exp(-1j * np.radians(sheet.angle_deg))
        on_grid = np.round(2 * (np.column_stack([turned.real, turned.imag]) + np.divide(SHEET_MM, 2))) / 2
        whole, dashes = abs(turned.real) < 60, air[:, 3] - air[:, 2] > 20
        return on_grid[whole & ~dashes][0], on_grid[whole & dashes][0]

    def result(self):
        output, errors = self._process.communicate(timeout=60)
        assert self._process.returncode == 0, errors
        return json.loads(output)


@contextmanager
def guided(daemon, *arguments):
    command = [sys.executable, "-m", "inline", "align", *arguments, str(daemon.file.path), "--write", "--json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield Integrator(daemon, process)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def aligned(tmp_path_factory):
    """The line file before and after, and the recording of the sheet."""
    before = write_line(tmp_path_factory.mktemp("aligned"), {"infrared": {"rows": 6}, "colour": AREA}, MISTAKEN)
    with running(before.path, "--standby") as daemon:
        daemon.wait_for(lambda status: status["lines"] and all(one["up"] for one in status["readers"]), within_s=240)
        with guided(daemon, "cameras", "--seconds", "2") as integrator:
            integrator.pass_sheet()
            assert integrator.result()["written"]
        (recording,) = before.path.with_suffix(".state").glob("recordings/*Z")

        with guided(daemon, "nozzles", "--seconds", "3") as integrator:
            for m_per_s in (1.0, 0.5):
                daemon.world.change_speed(time.monotonic(), m_per_s, m_per_s2=50)
                integrator.answer("press Enter", "")
                integrator.pass_sheet()
                integrator.answer("dot: x", "the middle")
                for mark, point in zip(("dot", "dash"), integrator.marks(), strict=True):
                    integrator.answer(f"{mark}: x", point[0])
                    integrator.answer(f"{mark}: y", f"{point[1]} mm".replace(".", ","))
            assert integrator.result()["written"]
    return before, LineFile.read(before.path), Path(recording)


def test_an_area_cameras_true_geometry_is_found(aligned):
    colour = aligned[1].line.cameras["colour"]
    assert colour.mm_per_pixel == pytest.approx(0.7, rel=0.003)
    assert (colour.offset_mm, colour.across_mm) == pytest.approx((60, -3), abs=0.5)


def test_the_nozzles_true_geometry_is_found(aligned):
    outlet = aligned[1].line.outlets["reject"]
    assert outlet.reversed
    assert (outlet.distance_mm, outlet.response_ms, outlet.across_mm) == pytest.approx((437, 12, -4), abs=1.5)


def test_the_line_sorts_only_once_it_is_aligned(aligned):
    def ejected_share(file):
        fries = {"simulation.product": "fries", "simulation.length_mm": None, "simulation.defect_kinds": ["ink"]}
        copy = file.path.with_name("fries.toml")
        copy.write_text(file.text)
        return VirtualTrial(LineFile.read(edit(copy, fries)), 2000, 0.008).run().score().by_state["defective"].share

    assert ejected_share(aligned[0]) < 0.3
    assert ejected_share(aligned[1]) == 1


def test_labels_carry_over_between_recordings_made_before_the_alignment(aligned, tmp_path):
    _, file, recording = aligned
    grey = {name: open_capture(recording / f"{name}.hdr").read().mean(axis=1) for name in file.line.cameras}
    write_labels(tmp_path / "in.png", Labels(1 + (grey["infrared"] > 0.5 * grey["infrared"].max()), {2: "paper"}))
    source, target = recording / "infrared.hdr", recording / "colour.hdr"
    inline("align", "labels", file.path, source, tmp_path / "in.png", "--to", target, "-o", tmp_path / "out.png")
    carried = read_labels(tmp_path / "out.png")
    assert carried.names[2] == "paper"
    paper, labelled = grey["colour"] > 0.5 * grey["colour"].max(), carried.numbers == 2
    assert labelled.sum() * 0.7**2 == pytest.approx(SHEET_MM[0] * SHEET_MM[1], rel=0.1)
    assert paper[labelled].mean() > 0.995  # 0.1 to 0.2% are mixed pixels at its edges, by where the frames fall


def test_labels_do_not_carry_over_to_another_recording(aligned, tmp_path):
    _, file, recording = aligned
    other = shutil.copytree(recording, tmp_path / "other")
    described = json.loads((other / "recording.json").read_text())
    (other / "recording.json").write_text(json.dumps(described | {"began": "2031-03-09T06:00:00.000+00:00"}))
    source = open_capture(recording / "infrared.hdr")
    write_labels(tmp_path / "in.png", Labels(np.ones((source.lines, source.samples), np.uint8)))
    command = "align", "labels", file.path, source.path, "in.png", "--to", other / "colour.hdr", "-o", "out.png"
    assert "not of the same recording" in inline(*command, cwd=tmp_path, refused=True).stderr


def test_labels_carry_over_between_plain_captures(tmp_path):
    file, truths = write_line(tmp_path, ["infrared", "colour"], references=False), {}
    for (name, mount), geometry in zip(file.line.cameras.items(), file.line.geometries, strict=True):
        renderer = renderer_of(mount.device, BeltSettings(defective_share=0.9))
        along_mm, form = np.arange(0, 600, geometry.mm_per_line) - mount.offset_mm, mount.format
        with capture_writer(tmp_path / f"{name}.hdr", form.samples, form.bands, form.dtype) as append:
            append(renderer.lines(along_mm))
        truths[name] = renderer.truth(along_mm)
    write_labels(tmp_path / "in.png", Labels(truths["colour"]))
    command = "align", "labels", ".", "colour.hdr", "in.png", "--to", "infrared.hdr", "-o"
    inline(*command, "out.npy", cwd=tmp_path)
    carried = read_labels(tmp_path / "out.npy").numbers
    assert (carried == truths["infrared"])[carried > 0].mean() > 0.995
    assert np.count_nonzero(carried) > 0.7 * np.count_nonzero(truths["infrared"][:540])
    assert "would replace the input" in inline(*command, "in.png", cwd=tmp_path, refused=True).stderr

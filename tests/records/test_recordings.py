"""Previews and recordings of a line in virtual time."""

import gc
import mmap
import time
import weakref

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from inline.errors import InputError
from inline.labels import FIRST_CLASS
from inline.line.inventory import Inventory
from inline.line.replay import replay
from inline.records.orders import Overheard, Record
from inline.records.pictures import PicturesStage
from inline.records.previews import Layout, PreviewRing
from inline.records.recordings import Recording, read_positions, read_verdicts
from inline.settings.line import LineFile
from inline.settings.places import state_folder
from inline.simulation.trial import VirtualTrial
from inline.spectra.scans import open_scan
from inline.stages.events import VerdictGiven
from inline.stages.faults import Fault
from inline.stages.messages import Labelled
from tests.rigs.daemon import edit
from tests.rigs.two_cameras import AREA, write_line


class Watched:
    """A virtual line with the pictures' reader beside it."""

    def __init__(self, file):
        state_folder(file.path).mkdir()
        self.bundles = Inventory(file).load(lenient=False)
        self.run, self.previews, self._heard = VirtualTrial(file, 1e6, bundles=self.bundles), [], []
        for camera in range(len(file.line.cameras)):
            layout = Layout.of(file.line, camera)
            layout.stamp(memory := mmap.mmap(-1, layout.bytes))
            self.previews.append(PreviewRing(memory))
        stages = self.run.line.stages
        raw = [stage.context.raw for name, stage in stages.items() if name.startswith("camera")]
        self.pictures = PicturesStage(stages["grade"].context, raw, self.previews)
        self.pictures.start_with(self.bundles, [])
        receive = stages["grade"].receive
        stages["grade"].receive = lambda messages: self._heard.extend(messages) or receive(messages)
        self.folder = state_folder(file.path) / "recordings"

    @property
    def verdicts(self):
        return [event for event in self.run.events if isinstance(event, VerdictGiven)]

    def run_for(self, seconds):
        for _ in range(round(seconds / 0.05)):
            known = len(self.verdicts)
            self.run.run_for(0.048)
            labelled, self._heard[:] = [one for one in self._heard if isinstance(one, Labelled)], []
            self.pictures.overhear(Overheard(labelled, [msgspec.json.encode(one) for one in self.verdicts[known:]]))
            self.pictures.poll()

    def record(self, seconds, meanwhile=lambda: None):
        answer = self.pictures.carry_out(Record(seconds))
        self.run_for(0.3)
        meanwhile()
        self.run_for(seconds)
        result = answer.result(60)
        self.pictures.poll()
        return self.folder / result["folder"]


def require_same_verdicts(folder, least):
    again = list(replay(folder))
    assert len(again) >= least
    for one in again:
        assert replace(one.verdict.piece, id=0) == replace(one.on_the_line.piece, id=0)
        assert (one.verdict.grade, one.verdict.reason) == (one.on_the_line.grade, one.on_the_line.reason)
        assert one.verdict.made_by.references == one.on_the_line.made_by.references
    recording = Recording.read(folder)
    inner = [one for one in read_verdicts(folder) if recording.from_mm + 90 < one.piece.along_mm < recording.to_mm - 90]
    assert {one.piece.id for one in inner} <= {one.on_the_line.piece.id for one in again}
    return again


def test_previews_show_each_piece_where_its_verdict_says(line_folder):
    line = Watched(LineFile.read(line_folder))
    line.run_for(1.5)
    (ring,) = line.previews
    assert len(line.verdicts) > 20
    for piece in (verdict.piece for verdict in line.verdicts):
        spot = ring.read(piece.along_mm - 2, piece.along_mm + 2, (piece.across_mm - 2, piece.across_mm + 2))
        assert spot.seen.all()
        assert (spot.labels > 0).mean() > 0.5
    whole = ring.read(ring.newest_mm - 1000, ring.newest_mm)
    red, _, blue = whole.colours[whole.labels == FIRST_CLASS].mean(axis=0)
    assert red > blue + 20  # flesh is yellow
    parts = ring.read(whole.from_mm, whole.from_mm + 300.4), ring.read(whole.from_mm + 300.4, ring.newest_mm)
    assert np.array_equal(np.concatenate([part.colours for part in parts]), whole.colours)
    assert not ring.read(ring.newest_mm, ring.newest_mm + 50).seen.any()


def test_a_recording_with_a_gap_a_drifting_lamp_and_a_change_of_speed_gives_the_lines_verdicts(tmp_path):
    changes = {"belt.encoder_counts_per_mm": 4.0, "simulation.defect_kinds": ["greening"], "simulation.width_mm": 290.0}
    line = Watched(write_line(tmp_path, {"infrared": {"white_strip": [300, 316]}, "colour": AREA}, changes))

    def upset():
        line.run.world.state["lamp"] = 0.9
        line.run.world.change_speed(line.run.now_s, 0.7)
        line.run.cameras[0]._pace.skip_until(line.run.now_s + 0.02)

    line.run_for(1)
    folder = line.record(1.5, upset)
    positions = list(read_positions(folder / "infrared.csv"))
    assert any(one.lost and one.to_mm - one.from_mm > 4 for one in positions)
    assert min(one.lamp for one in positions if not one.lost) < 0.95
    assert any(one.verdict.piece.in_gap for one in require_same_verdicts(folder, least=25))
    assert "encoder" not in (folder / "line.toml").read_text()


def test_recordings_around_ejections_keep_within_their_quota(line_folder):
    line = Watched(LineFile.read(edit(line_folder / "line.toml", {"records.recordings_mb": 50.0})))
    (line.folder / "mine").mkdir(parents=True)
    line.run_for(0.8)
    line.pictures.carry_out(Record(ejections=4))
    made = set()
    while line.pictures.gauges["ejections_to_record"] or line.pictures.gauges["recording"]:
        line.run_for(0.05)
        time.sleep(0.01)
        made.add(line.pictures.gauges["last_recording"])
    *kept, mine = sorted(line.folder.iterdir())
    assert mine.name == "mine"
    assert 0 < len(kept) < len(made - {None}) == 4
    assert sum(path.stat().st_size for path in line.folder.rglob("*")) < 50e6
    number = int(Recording.read(kept[-1]).why.split()[1])
    again = require_same_verdicts(kept[-1], least=1)
    assert [one.verdict.verdict for one in again if one.on_the_line.piece.id == number] == ["eject"]
    scan = open_scan(kept[-1] / "spectrograph.hdr")  # which finds the references by itself
    assert 0.2 < scan.pixels(scan.product_mask()).mean() < 0.9


def test_the_quota_spares_the_recording_that_has_just_been_made(line_folder):
    line = Watched(LineFile.read(edit(line_folder / "line.toml", {"records.recordings_mb": 20.0})))
    (later := line.folder / "2999-01-01T00-00-00.000Z").mkdir(parents=True)  # from before the clock was set back
    (later / "recording.json").touch()
    line.run_for(0.8)
    folder = line.record(0.3)  # its lines just fit, and its references do not
    assert sum(path.stat().st_size for path in folder.iterdir()) > 20e6
    assert list(line.folder.iterdir()) == [folder]


def test_a_finished_recording_is_freed_without_a_collection(line_folder):
    line, takes = Watched(LineFile.read(line_folder)), []
    line.run_for(0.8)
    line.record(0.4)
    gc.collect()
    gc.disable()
    try:
        line.record(0.4, lambda: takes.append(weakref.ref(line.pictures._take)))
        line.pictures.close()
        assert takes[0]() is None
        assert gc.collect() < 50  # numpy reads each array's header with ast.literal_eval, which leaves a few closures
    finally:
        gc.enable()


def test_a_recording_ends_at_a_change_and_one_with_no_room_leaves_nothing(line_folder, monkeypatch):
    file = LineFile.read(line_folder)
    line, setup = Watched(file), replace(Inventory(file).read_setup(file.line.recipe), number=9)
    line.run_for(0.8)
    line.pictures.prepare(setup)
    folder = line.record(1, lambda: line.run.line.change(setup))
    assert Recording.read(folder).ended_early == "the recipe or the references were changed"
    require_same_verdicts(folder, least=3)

    with pytest.raises(InputError, match="only 1 MB are free"):
        line.record(1, lambda: monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 1e6})))
    line.pictures.close()
    line.pictures.poll()
    assert Fault.RECORDING_LOST in line.pictures.faults()
    assert list(line.folder.iterdir()) == [folder]

    (folder / "recording.json").write_text('{"version": 2}')
    with pytest.raises(InputError, match="upgrade inline"):
        list(replay(folder))


def test_a_recording_ends_and_says_why_when_messages_to_it_were_lost(line_folder):
    line = Watched(LineFile.read(line_folder))
    line.run_for(0.8)
    assert "did not reach the recorder" in Recording.read(line.record(1, line.pictures.interrupted)).ended_early

"""Records written by their keeper from a made-up journal, and the reports on them."""

import csv
import json
import mmap
import os
import shutil
import sqlite3
import time
from contextlib import closing
from html.parser import HTMLParser

import msgspec
import numpy as np
import pytest

from inline.grading.verdicts import Piece, Spots
from inline.line.inventory import Inventory
from inline.line.journal import Journal
from inline.records.keeper import KeeperStage
from inline.records.orders import Entry, Store
from inline.records.previews import Layout, PreviewRing
from inline.records.reading import Span, open_records
from inline.settings.line import LineFile
from inline.stages.base import Context
from inline.stages.events import Escape, Provenance, VerdictGiven
from tests.rigs.commands import called
from tests.rigs.daemon import edit

NOON = 1_900_000_800 // 86_400 * 86_400 + 43_200.0  # 2030-03-17
HOSTILE = [
    "=1+1",
    "<script>alert(1)</script>",
    "@SUM(A1)",
    '"><img src=x onerror=y>',
    "x;=1+1",
    "[bold]-2",
    "{{ 7*7 }}",
]
CLEAR_SCREEN = "\x1b[2J"


class Shift:
    def __init__(self, folder):
        self.file = LineFile.read(folder)
        (folder / "line.state").mkdir(exist_ok=True)
        layout = Layout.of(self.file.line, 0)
        layout.stamp(memory := mmap.mmap(-1, layout.bytes))
        colours = np.random.default_rng(0).integers(0, 255, (2000, layout.columns, 3), np.uint8)
        PreviewRing(memory).write(np.arange(2000), colours, np.full(colours.shape[:2], 4, np.uint8))
        self.keeper = KeeperStage(Context(self.file, time.monotonic, None), [PreviewRing(memory)])
        inventory = Inventory(self.file)
        self.keeper.start_with(inventory.load(lenient=False), [])
        self._setup, self._number = inventory.setup, 0

    def verdict(self, along_mm=500.0, limit=None, spot_mm2=0.0):
        spots = [Spots(("rot", "damage", "browning"), spot_mm2, spot_mm2, 2.0)] * bool(spot_mm2)
        piece = Piece(1, along_mm, 100.0, 400.0 if limit else 600.0, 67.0, 9.0, 0.0, {}, spots, 1.0)
        outcome = ("eject", "reject", "reject", limit, limit) if limit else ("pass", "good", "straight", None, None)
        made_by = Provenance(self._setup.recipe_digest, self._setup.model_digests, {})
        return "verdict", VerdictGiven(piece, *outcome, made_by)

    def store(self, at, lot, *events, again=False):
        verdicts = [data for topic, data in events if topic == "verdict"]
        counts = {"pieces": len(verdicts)} | {f"limit/{one.limit}": 1 for one in verdicts if one.limit}
        counts["ejected"] = sum(one.verdict == "eject" for one in verdicts)
        entries = [Entry(at, topic, msgspec.json.encode(data)) for topic, data in events]
        self._number += not again
        self.keeper.carry_out(Store("run", self._number, at, lot, counts, entries)).result(60)


def ready(high, along_mm):
    return "ready", {"ready": high, "along_mm": along_mm, "state": "sorting"}


@pytest.fixture
def shift(line_folder):
    edit(line_folder / "line.toml", {"records.keep_days": 10.0, "records.pictures_mb": 0.06})
    shift = Shift(line_folder)
    with closing(shift.keeper):
        shift.store(NOON - 1, "", ready(True, 0))
        yield shift


def test_a_report_has_the_lots_or_the_shifts_figures(shift, line_folder, inline):
    pieces = *[shift.verdict()] * 3, shift.verdict(limit="blemish")
    for again in (False, True):
        shift.store(NOON, "A", *pieces, ("escape", Escape(1, "reject", 500.0, "late")), again=again)
    shift.store(NOON + 3600, "B", shift.verdict())

    def report(*options, zone="UTC"):
        return json.loads(inline("report", line_folder, "--json", *options, env=os.environ | {"TZ": zone}).stdout)

    lot = report("--lot", "A")
    assert (lot["pieces"], lot["yield_by_count"], lot["yield_by_area"], lot["marked"]) == (4, 0.75, 0.81818, False)
    assert [(row["name"], row["value"]) for row in lot["tables"]["Lengths passed"]] == [("65 to 70 mm", 3)]
    assert [(row["name"], row["share"]) for row in lot["tables"]["Defects"]] == [("blemish", 0.25)]
    assert [row["time"] for row in lot["tables"]["Escapes"]] == ["2030-03-17T12:00:00.000Z"]
    assert report()["lot"] == "B"
    assert report("--since", "2030-03-17 14:30", "--hours", 8, zone="EET-2")["pieces"] == 1
    assert report("--since", "2030-03-17T11:00Z", "--until", "2030-03-17T13:00Z")["pieces"] == 4
    assert "no lot 'C'" in called("report", line_folder, "--lot", "C").stderr
    assert "not a time" in called("report", line_folder, "--since", "3/4/30").stderr
    assert "so far" in called("report", line_folder, "--since", "9999-12-31", "--hours", 100).stderr


def test_the_latest_lot_is_the_one_that_was_open_last_and_is_found_as_it_was_typed(shift, line_folder):
    def lot(*options):
        return json.loads(called("report", line_folder, "--json", *options).stdout)["lot"]

    for minute, name in enumerate(["Größe 7", "B", "Größe 7"]):
        shift.store(NOON + 60 * minute, name, shift.verdict())
    assert lot() == "Größe 7"
    shift.store(NOON + 600, "")
    assert lot() == lot("--lot", "\x02Gro\u0308ße \u200b 7\r\n") == "Größe 7"


def test_a_lot_is_marked_while_its_daemon_is_down_and_not_only_once_it_is_back(shift, line_folder):
    shift.store(NOON, "A", shift.verdict())
    shift.store(NOON + 60, "B", shift.verdict())
    lots = json.loads(called("report", line_folder, "--lots", "--json").stdout)["lots"]
    assert {lot["name"]: lot["marked"] for lot in lots} == {"A": False, "B": True}
    (low,) = json.loads(called("report", line_folder, "--json").stdout)["tables"]["Passed with ready low"]
    assert (low["name"], low["time"], low["until"]) == ("the daemon was not running", "2030-03-17T12:01:00.000Z", None)


def test_the_page_has_a_defect_that_is_too_rare_to_have_a_share(shift, line_folder, tmp_path):
    shift.keeper.carry_out(Store("run", 2, NOON, "A", {"pieces": 1_000_000, "limit/stone": 1})).result(60)
    assert called("report", line_folder, "-o", tmp_path / "lot.html").returncode == 0
    assert "stone" in (tmp_path / "lot.html").read_text("utf-8")


def test_a_report_on_a_stopped_line_makes_no_file_that_would_lock_the_daemon_out(line_folder, tmp_path):
    """SQLite's side files belong to whoever makes them."""
    shift, state = Shift(line_folder), line_folder / "line.state"
    shift.store(NOON, "A", shift.verdict())
    shift.keeper.close()
    before = {path: path.stat().st_ino for path in state.iterdir()}
    assert called("report", line_folder).returncode == 0
    assert {path: path.stat().st_ino for path in state.iterdir()} == before
    with closing(sqlite3.connect(shutil.copy(state / "records.sqlite", tmp_path))) as alone:
        assert alone.execute("SELECT name FROM lots").fetchall() == [("A",)]


def test_the_pieces_that_pass_with_ready_low_are_counted_by_their_place(shift):
    shift.store(NOON, "A", shift.verdict(90), shift.verdict(110), ready(False, 100))
    shift.store(NOON + 1, "A", shift.verdict(190), shift.verdict(210), ready(True, 200), shift.verdict(220))
    shift.store(NOON + 2, "empty belt", ready(False, 1000), ready(True, 1100))
    with open_records(shift.file.path) as records:
        assert [row["pieces"] for row in records.log("unready", Span("A"))] == [2]
        assert {lot["name"]: lot["marked"] for lot in records.lots()} == {"A": True, "empty belt": False}


def test_a_verdict_that_cannot_be_read_holds_up_no_other(shift):
    shift.store(NOON, "A", shift.verdict(float("nan")), shift.verdict())
    with open_records(shift.file.path) as records:
        assert (len(records.verdicts()), records.counts()["unrecorded/verdict"]) == (1, 1)


def test_users_text_stays_text_in_every_report(shift, line_folder, inline, tmp_path):
    for text in HOSTILE:
        request = {"action": "lot", "name": "=1+1", "product": text + CLEAR_SCREEN}
        change = {
            "who": text,
            "request": request,
            "ok": True,
            "result": {"lot": "=1+1", "product": text},
            "error": None,
        }
        shift.store(NOON, "=1+1", ("change", change), shift.verdict(limit=text))
    edit(line_folder / "line.toml", {"name": HOSTILE[1]})
    inline("report", line_folder, "-o", tmp_path / "lot.html", "-o", tmp_path / "lot.csv")

    tags, texts = [], []
    page = HTMLParser()
    page.handle_starttag, page.handle_data = lambda tag, given: tags.append((tag, dict(given))), texts.append
    page.feed((tmp_path / "lot.html").read_text("utf-8"))
    assert set(HOSTILE) <= set(texts)
    assert "script" not in dict(tags)
    assert {given["src"][:23] for tag, given in tags if tag == "img"} == {"data:image/jpeg;base64,"}
    for separator in ",;":
        with (tmp_path / "lot.csv").open(newline="", encoding="utf-8-sig") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
        assert any("'=1+1" in cell for cell in cells)
    shown = inline("report", line_folder, env=os.environ | {"COLUMNS": "300"}).stdout
    assert all(text in shown for text in HOSTILE)
    assert CLEAR_SCREEN not in shown


def test_borderline_and_sampled_passes_keep_their_pictures_however_many_are_ejected(shift):
    shift.store(NOON, "A", *[shift.verdict()] * 30, shift.verdict(spot_mm2=1.0), shift.verdict(spot_mm2=3.0))
    for second in range(1, 30):
        shift.store(NOON + second, "A", *[shift.verdict(limit="blemish")] * 5)
    with open_records(shift.file.path) as records:
        (borderline,) = records.pictures("borderline")
        assert borderline["verdict"]["piece"]["spots"][0]["spot_mm2"] == 3
        assert records.pictures("sampled")
        ejected = records.pictures("ejected", most=1000)
        assert ejected[0]["time"] == NOON + 29
        assert 10_000 < sum(len(b"".join(records.images(one["id"]))) for one in ejected) < 20_000


def test_old_records_go_but_a_lot_stays_whole(shift, line_folder, monkeypatch):
    stale = line_folder / "line.state/archive/0123456789abcdef.toml"
    stale.parent.mkdir()
    stale.touch()
    for day, lot in ((0, "old"), (1, "long"), (20, "long")):
        shift.store(NOON + day * 86_400, lot, shift.verdict(), ("escape", Escape(1, "reject", 500.0, "late")))
    monkeypatch.setattr("inline.records.keeper.PRUNE_EVERY_S", -1)
    shift.store(NOON + 21 * 86_400, "long")
    with open_records(shift.file.path) as records:
        assert [lot["name"] for lot in records.lots()] == ["long"]
        assert records.counts()["pieces"] == len(records.log("escapes")) == 2
    assert not stale.exists()


def test_records_that_are_newer_or_damaged_are_refused(line_folder, inline):
    assert json.loads(inline("report", line_folder, "--json").stdout)["pieces"] == 0
    (line_folder / "line.state").mkdir()
    with closing(sqlite3.connect(path := line_folder / "line.state/records.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    assert "upgrade inline" in inline("report", line_folder, refused=True).stderr
    path.write_bytes(b"not a database" * 100)
    assert "cannot be read" in inline("report", line_folder, refused=True).stderr


def test_a_journal_that_cannot_be_stored_stays_bounded_and_gives_up_detail_first():
    journal = Journal("run", "")
    for _ in range(100):
        journal.add("verdict", bytes(1 << 20))
    journal.add("escape", b"{}")
    topics = [entry.topic for batch in (*(one for one, _ in journal._closed), journal._open) for entry in batch.entries]
    assert (topics.count("verdict"), topics[-1]) == (48, "escape")

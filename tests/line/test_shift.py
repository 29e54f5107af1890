"""One running line, through a shift's changes, lots, recordings and troubles."""

import contextlib
import json
import os
import pwd
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import zmq

from inline.errors import InputError
from inline.line.control import LARGEST_REQUEST_BYTES, Request, decode_request
from inline.line.sockets import CONTROL, address_in
from inline.records.reading import Span
from inline.settings.bundles import digest_of
from tests.rigs.commands import inline
from tests.rigs.daemon import edit, running
from tests.rigs.shifts import all_up, eventually, in_records, names, pid_of, unhurried

pytestmark = pytest.mark.lengthy
MANUAL = (Path(__file__).parents[2] / "docs/telemetry.md").read_text()
USER = pwd.getpwuid(os.getuid()).pw_name
REQUESTS = [
    b'{"action": "lot", "name": "A", "product": "B", "by": "C"}',
    b'{"action": "fire", "valve": 3, "outlet": "reject", "on_ms": 20.5}',
    b'{"action": "record", "ejections": 0}',
    b'{"action": "reference", "kind": "dark", "camera": "none"}',
]
ODDITIES = [
    b"\xff",
    b"\0",
    b"\\ud800",
    b"1e999",
    b"-1",
    b"null",
    b"[" * 5000,
    b'{"a":' * 5000,
    b"9" * 5000,
    b'"',
    b"NaN",
]


def mangled(count):
    generator = random.Random(5)
    for _ in range(count):
        content = bytearray(generator.choice(REQUESTS))
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(len(content) + 1)
            content[at : at + generator.randrange(4)] = generator.choice([*ODDITIES, generator.randbytes(2), b""])
        yield bytes(content)


@pytest.fixture(scope="module")
def folder(starter, tmp_path_factory):
    return unhurried(shutil.copytree(starter, tmp_path_factory.mktemp("shift") / "line"))


@pytest.fixture(scope="module")
def daemon(folder):
    with running(folder) as daemon:
        daemon.wait_for(all_up, 240)
        yield daemon
        assert daemon.stop() == 0
        assert "Traceback" not in daemon.log


def test_the_control_decoder_gives_a_request_or_a_refusal():
    accepted = 0
    for content in mangled(20_000):
        with contextlib.suppress(InputError):
            accepted += isinstance(decode_request(content), Request)
    assert 0 < accepted < 10_000


def test_nonsense_on_the_control_socket_is_answered_and_sorting_goes_on(daemon, folder):
    before = daemon.ask("status")
    with zmq.Context() as context, address_in(folder / "line.state", CONTROL) as address:
        with context.socket(zmq.REQ) as socket:
            socket.linger, socket.rcvtimeo = 0, 30_000
            socket.connect(address)
            for content in (one for one in mangled(400) if b'"lot"' not in one):
                socket.send(content)
                assert (reply := socket.recv_json())["ok"] or reply["error"]
            socket.send(b" " * (LARGEST_REQUEST_BYTES + 1))
            assert "65,536 bytes at most" in socket.recv_json()["error"]
            socket.send(bytes(2 << 20))
        with context.socket(zmq.DEALER) as flood:
            flood.linger = 0
            flood.connect(address)
            for _ in range(500):
                flood.send(b'{"action": "status"}')
            assert flood.poll(30_000)
    after = daemon.wait_until_ready()
    assert (after["stages"], after["lines_lost"]) == (before["stages"], before["lines_lost"])


def test_the_manuals_program_reads_verdicts(daemon, folder):
    program = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]
    assert len(program.splitlines()) <= 10
    assert "import inline" not in program
    command = [sys.executable, "-c", program, "ipc://line.state/telemetry"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        rows = [process.stdout.readline().split() for _ in range(3)]
        process.kill()
    assert [int(row[0]) - int(rows[0][0]) for row in rows] == [0, 1, 2]
    assert all(verdict in ("pass", "eject") and float(length_mm) > 0 for _, verdict, length_mm in rows)


def test_watch_shows_the_line(daemon, folder):
    with subprocess.Popen(
        [sys.executable, "-m", "inline", "watch", folder], stdout=subprocess.PIPE, text=True
    ) as watch:
        assert "Fry line: sorting" in eventually(lambda: "Pieces" in (row := watch.stdout.readline()) and row)
        watch.terminate()


def test_a_recipe_changes_at_a_belt_position_with_no_line_lost_and_is_archived(daemon, folder):
    before = daemon.ask("status")
    strict = edit(Path(shutil.copy(folder / "recipe.toml", folder / "strict.toml")), {"grades.0.length_mm.min": 60.0})
    result = json.loads(inline("ctl", folder, "recipe", "strict.toml", "--json").stdout)
    old, new = before["recipe"]["digest"], digest_of(strict.read_bytes())
    eventually(lambda: daemon.heard("verdict")[-1]["piece"]["along_mm"] > result["from_mm"] + 200)
    for verdict in daemon.heard("verdict"):
        beyond_mm, piece = verdict["piece"]["along_mm"] - result["from_mm"], verdict["piece"]
        if not 0 < beyond_mm < piece["length_mm"]:
            assert verdict["made_by"]["recipe"] == (new if beyond_mm > 0 else old)

    edit(strict, {"name": "Reloaded"})
    daemon.process.send_signal(signal.SIGHUP)
    after = daemon.wait_for(lambda now: now["recipe"]["name"] == "Reloaded")
    assert after["lines_lost"] == before["lines_lost"]
    changes = in_records(daemon, lambda records: (log := records.log("changes"))[0]["who"] == "SIGHUP" and log)
    assert USER in changes[1]["who"]
    archive, made_by = folder / "line.state/archive", daemon.heard("verdict")[-1]["made_by"]
    for name in (f"{old}.toml", f"{new}.toml", f"{made_by['models']['spectrograph']}.model"):
        assert digest_of((archive / name).read_bytes()) == name[:16]
    stored = (archive / f"{made_by['references']['spectrograph']}.{kind}" for kind in ("references", "belt"))
    assert digest_of(b"".join(path.read_bytes() for path in stored)) == made_by["references"]["spectrograph"]
    daemon.ask("recipe", path="recipe.toml")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: edit(path, {"grades.0.defects.0.classes": ["mould"]}), "'mould', which no model knows"),
        (lambda path: edit(path, {"models.spectrograph": "line.toml"}), "not a model"),
        (lambda path: path.write_text("#" * (2 << 20)), "larger than 1,048,576 bytes"),
        (lambda path: (path.unlink(), os.mkfifo(path)), "is not a file"),
    ],
)
def test_a_bad_recipe_is_refused_whole_under_an_alarm(daemon, folder, spoil, cause):
    before, path = daemon.ask("status")["recipe"], Path(shutil.copy(folder / "recipe.toml", folder / "bad.toml"))
    spoil(path)
    with pytest.raises(InputError, match=cause):
        daemon.ask("recipe", path="bad.toml")
    path.unlink()
    status = daemon.ask("status")
    assert (status["state"], status["recipe"]) == ("sorting", before)
    assert "change_refused" in names(status["alarms"])
    daemon.ask("ack")
    assert "change_refused" not in names(daemon.ask("status")["alarms"])


def test_only_the_lot_in_which_product_passed_with_ready_low_is_marked(daemon, folder):
    def sort_some():
        pieces = daemon.wait_until_ready()["pieces"]
        daemon.wait_for(lambda now: now["pieces"] > pieces + 20)

    sort_some()
    inline("ctl", folder, "lot", " sound\u200b\n")
    sort_some()
    assert daemon.ask("lot", name="stopped", by="Kim")["closed"] == "sound"
    sort_some()
    daemon.ask("stop")
    daemon.ask("start")
    sort_some()
    inline("ctl", folder, "lot", "--close")
    assert "no lot is open" in inline("ctl", folder, "lot", "--close", refused=True).stderr

    lots = in_records(daemon, lambda records: records.lots()[0]["closed"] and records.lots())
    assert [(lot["name"], lot["marked"]) for lot in lots] == [("stopped", True), ("sound", False)]
    assert lots[0]["who"] == f"Kim (as {USER})"
    report = json.loads(inline("report", folder, "--json").stdout)
    (low,) = report["tables"]["Passed with ready low"]
    assert (report["lot"], low["name"]) == ("stopped", "standby")
    assert 0 < low["value"] < report["pieces"]
    assert in_records(daemon, lambda records: records.pictures("ejected", Span("stopped")))
    assert in_records(daemon, lambda records: records.pictures("sampled"))


def test_a_disk_that_takes_nothing_more_raises_an_alarm_and_costs_no_record(daemon):
    before = daemon.wait_until_ready()
    keeper, usual = pid_of(before, "records"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(keeper, resource.RLIMIT_FSIZE, (1, usual[1]))
    daemon.wait_for(lambda now: "disk" in names(now["alarms"]))
    during = daemon.wait_for(lambda now: now["pieces"] > before["pieces"] + 40)
    assert (during["ready"], during["lines_lost"]) == (True, before["lines_lost"])
    resource.prlimit(keeper, resource.RLIMIT_FSIZE, usual)
    daemon.wait_for(lambda now: "disk" not in names(now["alarms"]))
    os.kill(keeper, signal.SIGKILL)
    pieces = daemon.wait_for(lambda now: pid_of(now, "records") != keeper and all_up(now))["pieces"]

    stored = in_records(daemon, lambda records: len(verdicts := records.verdicts()) >= pieces and verdicts)
    heard = [verdict["piece"]["id"] for verdict in daemon.heard("verdict")]
    assert [verdict.piece.id for verdict in stored] == heard[: len(stored)]


def test_a_recording_gives_the_lines_verdicts_when_it_is_sorted_or_played(daemon, folder, tmp_path):
    assert "recordings_mb is 20,000" in inline("ctl", folder, "record", "--seconds", 3000, refused=True).stderr
    made = json.loads(inline("ctl", folder, "record", "--seconds", 3, "--json").stdout)
    recording = Path(shutil.move(made["folder"], tmp_path / "kept"))
    pieces = json.loads(inline("sort", recording, "--json").stdout)["pieces"]
    given = {one["piece"]["id"]: one for one in daemon.heard("verdict")}
    assert len(pieces) > 10
    for piece in pieces:
        then = given[piece["on_the_line"]["piece"]]
        assert (piece["reason"], piece["area_mm2"]) == (then["reason"], then["piece"]["area_mm2"])

    with running(recording) as replay:
        assert replay.process.wait(240) == 0, replay.log
        played = [(one["reason"], one["piece"]["area_mm2"]) for one in replay.heard("verdict")]
    assert all((piece["reason"], piece["area_mm2"]) in played for piece in pieces)

    edit(recording / "recipe.toml", {"grades.0.length_mm.min": 500.0})
    assert "was good on the line, and is reject" in inline("sort", recording / "spectrograph.hdr").stdout

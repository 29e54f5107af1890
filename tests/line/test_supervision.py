"""The daemon's life: its start, its stages' deaths, its own, and what outlasts it."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from inline.errors import InputError
from inline.line.control import FireValves, ask
from inline.line.cores import pin, workers_of
from inline.line.priority import dependent_command
from inline.line.telemetry import subscribe
from inline.records.reading import Span, open_records
from inline.settings.line import LineFile
from inline.stages.table import posts_of
from tests.rigs.daemon import edit, running
from tests.rigs.shifts import all_up, eventually, in_records, names, pid_of, unhurried

pytestmark = pytest.mark.lengthy
ROOT = Path(__file__).parents[2]


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.real_time
def test_a_short_fault_campaign(line_folder):
    edit(line_folder / "line.toml", {"cameras.spectrograph.device.rows": 4})  # which halves the CPU that it takes
    upsets = "kill classify", "freeze grade", "kill reject", "pull the camera", "freeze the encoder", "wet the window"
    only = [word for name in (*upsets, "cut the air", "kill the records") for word in ("--only", name)]
    command = [
        sys.executable,
        "-m",
        "tools.shift",
        "campaign",
        "--rounds",
        "1",
        "--starter",
        line_folder,
        "--untimed",
        *only,
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    figures = json.loads(done.stdout)
    assert figures["faults"] == 8
    assert figures["times_ready_was_low"] >= 7
    assert figures["defective_with_ready_high"] > 50


def test_sigkill_leaves_nothing_but_the_choices_and_the_records(line_folder, inline):
    shutil.copy(unhurried(line_folder) / "recipe.toml", line_folder / "other.toml")
    edit(line_folder / "other.toml", {"name": "Other"})
    with running(line_folder) as daemon:
        daemon.wait_for(all_up, 240)
        assert "running already" in inline("run", line_folder, refused=True).stderr
        daemon.ask("recipe", path="other.toml")
        daemon.ask("lot", name="A")
        daemon.world.state["permit"] = False
        daemon.wait_for(lambda now: "permit_open" in names(now["faults"]))
        eventually(lambda: '"permit_opened":true' in (line_folder / "line.state/choices.json").read_text())
        in_records(daemon, lambda records: records.log("faults", Span("A")))

        children = psutil.Process(daemon.process.pid).children(recursive=True)
        shared = {one.path for child in children for one in child.memory_maps() if "inline-" in one.path}
        assert shared
        assert all(path.startswith("/memfd:") for path in shared)  # which ends with the last process that has it
        daemon.process.kill()
        eventually(lambda: all(map(is_gone, children)))
    assert "not running" in inline("status", line_folder, refused=True).stderr

    with running(line_folder) as daemon:  # the permit is closed, and the controller is new
        status = daemon.wait_for(lambda now: now["lines"] > 400, 240)
        assert (status["state"], status["ready"], names(status["faults"])) == ("fault", False, {"permit_open"})
        assert (status["recipe"]["name"], status["lot"]["name"]) == ("Other", "A")
        assert daemon.ask("ack")["state"] == "fault"
        daemon.ask("start")
        daemon.wait_until_ready()
        assert daemon.stop() == 0
    with open_records(daemon.file.path) as records:
        assert records.lots()[0]["marked"]
        assert "the daemon was not running" in [row["cause"] for row in records.log("unready", Span("A"))]


def test_two_lines_run_side_by_side_and_sigterm_finishes_the_pieces_in_flight(line_folder, tmp_path, monkeypatch):
    other = shutil.copytree(unhurried(line_folder, {"simulation.defective_share": 0.9}), tmp_path / "other")
    with ExitStack() as stack:
        second = stack.enter_context(running(other))
        systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        systemd.bind(name := f"\0inline-test-{os.getpid()}")
        systemd.settimeout(240)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{name[1:]}")
        first = stack.enter_context(running(line_folder))
        while "READY=1" not in (told := systemd.recv(4096).decode().split("\n")):
            assert "STATUS=Starting." in told
        assert "WATCHDOG=1" in told
        first.wait_for(lambda now: now["ready"] and now["ejected"] > 5, 240)
        assert first.stop() == 0

        ejected = {one["piece"]["id"] for one in first.heard("verdict") if one["verdict"] == "eject"}
        assert ejected <= {shot["piece"] for shot in first.heard("shot")}
        assert {shot["outcome"] for shot in first.heard("shot")} <= {"fired", "valve limit"}
        assert [one["ready"] for one in first.heard("ready")][-1] is False
        assert first.heard("status")[-1]["state"] == "stopped"
        with open_records(first.file.path) as records:
            assert records.counts()["pieces"] == len(first.heard("verdict")) == len(records.verdicts())
        second.wait_until_ready()


def test_a_log_that_nobody_reads_does_not_stop_the_line(line_folder):
    (line_folder / "line.state").mkdir()
    command = dependent_command("run", unhurried(line_folder))
    with subscribe(line_folder / "line.state", "ready") as telemetry, ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, pipesize=4096))
        stack.callback(process.kill)
        assert next(telemetry.take(240))[1].data["ready"]
        for _ in range(5):
            with pytest.raises(InputError, match="no outlet"):
                ask(line_folder / "line.toml", FireValves(outlet="x" * 4000))
        process.terminate()
        assert process.wait(60) == 0


def test_stages_get_cores_of_their_own_where_there_are_enough(line_folder):
    line, many = LineFile.read(line_folder).line, range(900, 920)
    posts = list(posts_of(line))
    with ExitStack() as resources:
        first, second, third = (pin(line, posts, many, resources) for _ in range(3))
        taken, others = ({core for cores in one.cores.values() for core in cores} for one in (first, second))
        assert (len(taken), len(taken | others)) == (8, 16)
        assert [len(first.cores_of(post.name)) for post in posts] == [1, 1, 4, 4, 1, 1]
        assert set(first.cores_of("records")) == set(many) - taken
        assert [workers_of(line, cores) for cores in (1, 2, 4, 8, 9, 64)] == [[1], [1], [3], [2], [3], [4]]
        assert third.told == "not pinned: the stages need 8 free cores, and 2 can be spared"
        assert not third.cores_of("grade")
        assert pin(line.model_copy(update={"cores": (3,)}), posts, many, resources).refused


def test_named_cores_are_used(line_folder):
    core = max(os.sched_getaffinity(0))
    with running(unhurried(line_folder, {"cores": [core]})) as daemon:
        status = daemon.wait_for(all_up, 240)
        assert (status["cores"], status["real_time"]) == (f"the stages share cores {core}", False)
        assert all(os.sched_getaffinity(stage["pid"]) == {core} for stage in status["stages"])
        assert os.sched_getaffinity(pid_of(status, "records")) == (os.sched_getaffinity(0) - {core} or {core})


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    unit = (ROOT / "config/inline@.service").read_text()
    (tmp_path / "inline@.service").write_text(unit.replace("/opt/inline/bin/inline", sys.executable))
    done = subprocess.run(["systemd-analyze", "verify", tmp_path / "inline@.service"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "inline@" not in done.stderr

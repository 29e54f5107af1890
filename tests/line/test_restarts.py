"""One daemon whose stages die, and which is stopped at the end."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from inline.records.reading import open_records
from tests.rigs.daemon import running
from tests.rigs.shifts import names, pid_of, unhurried

pytestmark = pytest.mark.lengthy


@pytest.fixture(scope="module")
def daemon(starter, tmp_path_factory):
    folder = shutil.copytree(starter, tmp_path_factory.mktemp("restarts") / "line")
    with running(unhurried(folder, {"belt.encoder_counts_per_mm": 10.0})) as started:
        yield started


def test_repeated_failure_latches_until_it_is_acknowledged(daemon):
    status = daemon.wait_until_ready()
    for restarts in range(5):
        status = daemon.wait_for(lambda now, n=restarts: now["stages"][1]["up"] and now["stages"][1]["restarts"] == n)
        os.kill(pid_of(status, "assemble"), signal.SIGKILL)
    daemon.wait_for(lambda now: "stage_failing" in names(now["faults"]) and not now["ready"])
    assert "stage_failing" in names(daemon.ask("start")["faults"])
    assert pid_of(daemon.ask("status"), "assemble") is None
    daemon.ask("ack")
    daemon.wait_until_ready()


def test_a_stage_restarts_after_many_changes_of_recipe_on_a_standing_belt(daemon):
    daemon.wait_until_ready()
    daemon.world.change_speed(time.monotonic(), 0.0)
    daemon.wait_for(lambda status: status["gauges"].get("reject", {}).get("speed_m_per_s") == 0)
    for _ in range(5):
        daemon.ask("recipe")
    status = daemon.ask("status")
    os.kill(pid_of(status, "classify"), signal.SIGKILL)
    back = daemon.wait_for(lambda now: pid_of(now, "classify") != pid_of(status, "classify") and not now["faults"])
    later = daemon.wait_for(lambda now: now["uptime_s"] > back["uptime_s"] + 1)
    assert pid_of(later, "classify") == pid_of(back, "classify")
    daemon.world.change_speed(time.monotonic(), daemon.file.line.belt.speed_m_per_s)


def test_a_reopened_lot_keeps_its_product_and_a_second_start_is_no_refusal(daemon):
    with ThreadPoolExecutor(2) as operators:
        daemon.wait_until_ready()
        for lot in ({"name": "A", "product": "Straight cut"}, {"name": "B"}, {"name": "A"}):
            daemon.ask("lot", **lot)
        daemon.ask("clean")
        assert len(list(operators.map(daemon.ask, ["start", "start"]))) == 2
        daemon.wait_until_ready()
        assert daemon.stop() == 0
    with open_records(daemon.file.path) as records:
        assert {lot["name"]: lot["product"] for lot in records.lots()}["A"] == "Straight cut"

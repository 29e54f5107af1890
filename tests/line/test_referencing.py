"""One daemon, commissioned from nothing: references, test shots, a wash-down, and a Modbus gate beside the valves."""

import shutil
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from inline.errors import InputError
from inline.settings.line import LineFile
from inline.settings.loading import load_calibration
from inline.simulation.scene import Scene
from tests.rigs.commands import inline
from tests.rigs.daemon import edit, running
from tests.rigs.modbus_device import ModbusDevice
from tests.rigs.two_cameras import write_line

pytestmark = pytest.mark.real_time
GATE_MM, GATE_RESPONSE_S, SPEED_M_PER_S = 600.0, 0.02, 0.8
STRIP = {"samples": 340, "white_strip": [326, 340], "rows": 6}  # whole frames wake the stages less often


@pytest.fixture(scope="module")
def gate():
    device = ModbusDevice("tcp", time.monotonic)
    yield device
    device.close()


@pytest.fixture(scope="module")
def commissioned(tmp_path_factory, gate):
    """The infrared camera starts with no references, and the colour camera with those of another exposure."""
    modbus = {"driver": "modbus", **gate.connection, "one_shot": {}, "timeout_ms": 2000.0, "late_ms": 500.0}
    flaps = {"controller": "gates", "distance_mm": GATE_MM, "valves": 4, "pitch_mm": 80.0, "least_on_ms": 30.0}
    changes = {"controllers.gates": modbus, "outlets.flaps": flaps | {"response_ms": 1000 * GATE_RESPONSE_S}}
    changes |= {"belt.encoder_counts_per_mm": 4.0, "simulation.speed_m_per_s": SPEED_M_PER_S}
    changes |= {"simulation.defect_kinds": ["greening"], "simulation.coverage": 0.04}
    folder = tmp_path_factory.mktemp("commissioned")
    file = write_line(folder, {"infrared": STRIP, "colour": {}}, changes)
    shutil.rmtree(folder / "references" / "infrared")
    edit(file.path, {"cameras.colour.device.exposure_us": 400.0})
    edit(folder / "recipe.toml", {"reject_outlet": "flaps"})
    with running(folder, "--standby") as daemon:
        lacking = daemon.wait_for(lambda status: status["state"] == "standby" and status["lines"], within_s=240)
        with pytest.raises(InputError) as too_early:
            daemon.ask("reference", kind="white", camera="infrared")
        answers = [daemon.ask("reference", kind=kind) for kind in ("dark", "white")]
        answers.append(daemon.ask("reference", kind="belt", camera="infrared"))
        yield daemon, lacking, str(too_early.value), answers


@pytest.fixture
def daemon(commissioned):
    commissioned[0].ask("stop")
    return commissioned[0]


def test_references_are_taken_from_nothing_and_after_a_change_of_exposure(commissioned):
    daemon, lacking, too_early, (dark, white, belt) = commissioned
    assert [fault["name"] for fault in lacking["faults"]] == ["no_references"]
    assert "the dark reference" in too_early
    assert "500 µs" in dark["colour"]["why_not"]
    assert "take the belt reference next" in white["infrared"]["why_not"]
    assert white["colour"]["in_use"]
    assert belt["infrared"]["in_use"]

    stored = daemon.wait_for(lambda status: not status["faults"])["references"]
    assert (stored["infrared"]["exposure_us"], stored["colour"]["exposure_us"]) == (500, 400)
    ages = [datetime.now(UTC) - datetime.fromisoformat(taken) for taken in stored["infrared"]["taken"].values()]
    assert len(ages) == 3
    assert max(ages) < timedelta(minutes=5)
    assert "400 µs" in inline("status", daemon.file.path).stdout


def test_a_wrong_reference_is_refused_and_the_old_one_is_kept(daemon):
    before = {path: path.read_bytes() for path in daemon.file.path.parent.glob("references/*/*")}
    for lamp, cause in ((0.2, "is the white tile under the camera"), (2.0, "shorten the exposure")):
        daemon.world.state["lamp"] = lamp
        with pytest.raises(InputError, match=f"infrared: the white reference is refused: .*{cause}"):
            daemon.ask("reference", kind="white")
    daemon.world.state["lamp"] = 1
    assert {path: path.read_bytes() for path in daemon.file.path.parent.glob("references/*/*")} == before


def test_a_new_belt_reference_does_not_hide_the_lamps_drift(daemon):
    daemon.world.state["lamp"] = 0.85
    digest = daemon.ask("status")["references"]["infrared"]["digest"]
    assert daemon.ask("reference", kind="belt", camera="infrared")["infrared"]["in_use"]
    status = daemon.wait_for(lambda now: now["gauges"]["calibrate:infrared"]["lamp"] and not now["faults"])
    daemon.world.state["lamp"] = 1
    assert status["references"]["infrared"]["digest"] != digest
    assert status["gauges"]["calibrate:infrared"]["lamp"] == pytest.approx(0.85, abs=0.02)


def test_valves_fire_only_in_standby_with_the_maintenance_input_on(daemon):
    def fired():
        return [shot[0] / 5 for seen in daemon.heard("simulation")[known:] for shot in seen["air"].get("reject", [])]

    known = len(daemon.heard("simulation"))
    for action in ("fire", "mark"):
        with pytest.raises(InputError, match="maintenance input"):
            daemon.ask(action)
    daemon.world.state["maintenance"] = True
    daemon.ask("clean")
    with pytest.raises(InputError, match="only in standby"):
        daemon.ask("fire", valve=3)
    daemon.ask("stop")
    with pytest.raises(InputError, match="has valves 0 to 63"):
        daemon.ask("fire", valve=64)
    assert "Fired valve 7" in inline("ctl", daemon.file.path, "fire", 7).stdout
    daemon.world.state["maintenance"] = False
    daemon.wait_for(lambda _: fired())
    assert fired() == [7]


def test_sorting_resumes_after_a_wash_down_only_when_dry_and_a_modbus_gate_follows_the_belt(daemon, gate):
    daemon.ask("clean")
    world = daemon.world
    world.state["wet_mm"] = 100, 130
    with pytest.raises(InputError, match=r"infrared is not fit to sort: .* at 100 to 130 mm across"):
        daemon.ask("start")
    assert daemon.ask("status")["state"] == "cleaning"
    world.state["wet_mm"] = 0, 0
    daemon.ask("start")
    daemon.wait_until_ready()
    daemon.wait_for(lambda _: world.state["feed_mm"] < np.inf and world.scene_mm(time.monotonic()) > GATE_MM + 1900)

    def is_open(piece):
        at_gate = [
            write for write in gate.writes if world.scene_mm(write[0] + GATE_RESPONSE_S) - GATE_MM < piece.along_mm
        ]
        written_s, _, _, on_ms = at_gate[-1]
        until_s = written_s + on_ms[int(piece.across_mm // 80)] / 1000
        return world.scene_mm(until_s + GATE_RESPONSE_S) - GATE_MM > piece.along_mm

    pieces = Scene(daemon.file.line.simulation).pieces(0, 1700)
    defective, good = ([is_open(piece) for piece in pieces if piece.defective == bad] for bad in (True, False))
    assert len(defective) >= 4
    assert np.mean(defective) > 0.7  # the host keeps a gate's time, so a busy one is sometimes late
    assert np.mean(good) < 0.3


def test_references_from_before_a_flip_are_refused(tmp_path):
    file = write_line(tmp_path, ["colour"])
    device = {"kind": "3ccd", "scan": "line", "samples": 464, "rows": 8, "rate_hz": 1400.0}
    assert load_calibration(LineFile.read(edit(file.path, {"cameras.colour.device": device})), "colour", 1)
    with pytest.raises(InputError, match="before the picture was flipped"):
        load_calibration(LineFile.read(edit(file.path, {"cameras.colour.device.flip_across": True})), "colour", 1)

"""One daemon on the real drivers: harvesters with our GenTL producer, and the firmware under simavr."""

import time

import pytest

from tests.rigs.daemon import running
from tests.rigs.hardware import hardware_line

pytestmark = pytest.mark.real_time
LOOP_MM, SPEED_M_PER_S = 3000, 0.6
FRAMES_BEFORE_WRAP = 1500


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with hardware_line(tmp_path_factory.mktemp("hardware"), LOOP_MM, SPEED_M_PER_S) as hardware:
        hardware.cameras["spectral"].set(first_id=65535 - FRAMES_BEFORE_WRAP, ids_wrap=1)
        hardware.cameras["colour"].set(padding_bytes=5)
        with running(hardware.file.path) as daemon:
            yield hardware, daemon


@pytest.fixture
def line(shared):
    """Afterwards, sorting has resumed by itself, and no bad piece has passed with ready high."""
    hardware, daemon = shared
    daemon.wait_until_ready()
    yield shared
    daemon.wait_until_ready()
    sorted_mm = hardware.ready_mm()
    daemon.wait_for(lambda _: hardware.ready_mm() > sorted_mm + 250)
    score = hardware.score()
    assert score.defective_ejected == score.defective, daemon.log


def notice(daemon, name, words):
    def told(status):
        return any(one["name"] == name and words in one["detail"] for one in status["faults"] + status["alarms"])

    return daemon.wait_for(told)


def gap(daemon, known, cause, handled):
    def found():
        return [one for one in daemon.heard("gap")[known:] if (one["cause"], one["handled"]) == (cause, handled)]

    daemon.wait_for(lambda _: found())
    return found()[0]


def test_fries_are_sorted_from_padded_frames_and_across_an_id_wrap(line):
    hardware, daemon = line
    status = daemon.wait_for(lambda _: hardware.ready_mm() > LOOP_MM, within_s=120)
    score = hardware.score(most_mm=LOOP_MM)
    assert score.defective_ejected == score.defective > 20
    assert score.good_ejected <= 0.01 * score.good or status["lines_lost"]  # a busy machine's gaps are blown clear
    assert not status["counters"].get("lost/damaged")
    overrun = hardware.cameras["spectral"]["overruns"] + 8 * hardware.cameras["colour"]["overruns"]
    assert status["counters"].get("lost/dropped by the camera", 0) <= overrun


def test_a_short_run_of_dropped_frames_is_bridged(line):
    hardware, daemon = line
    known = len(daemon.heard("gap"))
    hardware.cameras["spectral"].fault("drop", frames=2)
    assert gap(daemon, known, "dropped by the camera", "bridged")["lines"] == 2
    assert notice(daemon, "lines_lost", "spectral: dropped by the camera")


def test_incomplete_frames_are_blown_clear(line):
    hardware, daemon = line
    known, from_mm = len(daemon.heard("gap")), hardware.at_nozzles_mm()
    hardware.cameras["colour"].fault("incomplete", frames=3)
    assert gap(daemon, known, "damaged", "ejected")["camera"] == "colour"
    assert notice(daemon, "frames_damaged", "colour: a frame arrived incomplete")
    daemon.wait_for(lambda _: len({across for across, _, _, to_mm in hardware.air() if to_mm > from_mm}) == 64)


def test_a_camera_that_changes_its_format_is_a_fault_until_it_is_set_up_again(line):
    hardware, daemon = line
    hardware.cameras["spectral"].reformat(31, 31, "Mono8")
    assert not notice(daemon, "camera_lost", "31 × 31 Mono8")["ready"]


def test_an_unplugged_camera_is_a_fault_until_it_is_back(line):
    hardware, daemon = line
    hardware.cameras["colour"].unplug()
    daemon.wait_for(lambda status: status["state"] == "fault" and not hardware.chip.ready)
    assert notice(daemon, "camera_lost", "colour")
    hardware.cameras["colour"].replug()


def test_an_unplugged_serial_cable_shuts_every_valve_until_it_is_back(line):
    hardware, daemon = line
    hardware.chip.cable.plugged, pulled_s = False, time.monotonic()
    assert notice(daemon, "controller_lost", "valves")["state"] == "fault"
    daemon.wait_for(lambda _: hardware.chip.now_s > pulled_s + 1.1)
    assert not hardware.chip.ready
    assert not hardware.chip.open_valves()
    known, hardware.chip.cable.plugged = len(daemon.heard("fault")), True
    daemon.wait_until_ready()
    assert "belt_too_fast" not in {one["name"] for one in daemon.heard("fault")[known:]}

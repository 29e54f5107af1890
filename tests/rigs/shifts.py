"""For tests of a running line that are not about its speed."""

import socket
import time
from contextlib import ExitStack

from inline.records.reading import open_records
from tests.rigs.daemon import edit

# A slow belt leaves every stage more than a second, however busy the machine is. Real-time priority is left to the
# tests that need it.
UNHURRIED = {
    "real_time": False,
    "cameras.spectrograph.device.rows": 5,
    "belt.speed_m_per_s": 0.25,
    "belt.longest_piece_mm": 150.0,
    "cameras.spectrograph.device.rate_hz": 250.0,
    "controllers.valves.longest_on_ms": 1000.0,
    "controllers.valves.silence_ms": 1000.0,
    "simulation.coverage": 0.15,
    "simulation.defective_share": 0.4,
}
# For a test that waits for many pieces: twice the speed, with the nozzles twice as far.
BRISK = {
    "belt.speed_m_per_s": 0.5,
    "cameras.spectrograph.device.rate_hz": 500.0,
    "outlets.reject.distance_mm": 600.0,
    "simulation.outlets.reject.distance_mm": 600.0,
}


def unhurried(folder, changes=None):
    edit(folder / "line.toml", UNHURRIED | (changes or {}))
    return folder


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in sockets]


def eventually(look, within_s=60):
    """Returns the first thing that `look` gives which is true."""
    until_s = time.monotonic() + within_s
    while not (found := look()):
        assert time.monotonic() < until_s, f"nothing within {within_s} s"
        time.sleep(0.05)
    return found


def in_records(daemon, look):
    def read():
        with open_records(daemon.file.path) as records:
            return look(records)

    return eventually(read)


def all_up(status):
    return status["ready"] and all(one["up"] for one in status["readers"])


def names(notices):
    return {notice["name"] for notice in notices}


def pid_of(status, name):
    return next(one["pid"] for one in status["stages"] + status["readers"] if one["name"] == name)

"""Everything that the campaign does to a running line. Each upset lasts as long as its `with` block."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from random import Random
from typing import Any, NamedTuple

import zmq

from inline.line.sockets import TELEMETRY, address_in
from inline.settings.places import state_folder
from inline.stages.table import STAGES, SUPERVISOR_PRIORITY
from tests.rigs.daemon import Daemon

HOG = """
import os, sys, time
priority = int(sys.argv[2])
try: os.sched_setscheduler(0, os.SCHED_FIFO if priority else os.SCHED_OTHER, os.sched_param(priority))
except PermissionError: pass
time.sleep(0.1)  # for the others to start
until_s = time.monotonic() + float(sys.argv[1])
while time.monotonic() < until_s: pass
"""


class Upset(NamedTuple):
    apply: Callable[[Daemon, Random, float], AbstractContextManager[Any]]  # is also told how long it will last
    lasts_s: tuple[float, float] = (0.4, 1.2)
    says: tuple[str, ...] = ()  # the line must raise one of these
    blinds: bool = False  # the belt that passes the camera meanwhile cannot have been inspected
    harmless: bool = False  # ready must stay high, and no line be lost
    noticed_s: float | None = None  # at the latest


def _pid(daemon: Daemon, name: str) -> int:
    def processes(status: dict[str, Any]) -> list[int]:
        return [one["pid"] for one in status["stages"] + status["readers"] if one["name"] == name and one["up"]]

    return (processes(daemon.ask("status")) or processes(daemon.wait_for(processes)))[0]


@contextmanager
def signalled(name: str, first: int, last: int | None, daemon: Daemon, *_: Any) -> Iterator[None]:
    os.kill(pid := _pid(daemon, name), first)
    yield
    if last:
        with suppress(ProcessLookupError):
            os.kill(pid, last)


@contextmanager
def stalled(daemon: Daemon, random: Random, _: float) -> Iterator[None]:
    """For less than it takes to count as stuck."""
    with signalled(random.choice(STAGES).name, signal.SIGSTOP, signal.SIGCONT, daemon):
        yield


@contextmanager
def in_world(field: str, value: Any, daemon: Daemon, *_: Any) -> Iterator[None]:
    state = daemon.world.state
    usual, state[field] = state[field].copy(), value
    yield
    state[field] = usual


@contextmanager
def dimmed(daemon: Daemon, random: Random, _: float) -> Iterator[None]:
    with in_world("lamp", random.choice([0, 0.3, 0.6]), daemon):
        yield


@contextmanager
def wet(daemon: Daemon, random: Random, _: float) -> Iterator[None]:
    from_mm = random.uniform(20, 240)
    with in_world("wet_mm", (from_mm, from_mm + random.uniform(10, 60)), daemon):
        yield


@contextmanager
def permit_opened(daemon: Daemon, *_: Any) -> Iterator[None]:
    with in_world("permit", False, daemon):
        yield
    daemon.wait_for(lambda status: status["state"] == "fault")
    daemon.ask("start")


@contextmanager
def hogged(each_core: int, priority: int, _: Daemon, __: Random, seconds: float) -> Iterator[None]:
    command = [sys.executable, "-S", "-c", HOG, str(seconds), str(priority)]
    with ExitStack() as hogs:
        for _hog in range(each_core * len(os.sched_getaffinity(0))):
            hogs.enter_context(subprocess.Popen(command))
        yield


@contextmanager
def disk_filled(daemon: Daemon, *_: Any) -> Iterator[None]:
    folder = state_folder(daemon.file.path)
    assert folder.is_mount(), "only the campaign's own disk is filled"
    with (folder / "filler").open("wb", buffering=0) as filler, suppress(OSError):
        while filler.write(bytes(1 << 18)):
            pass
    yield
    (folder / "filler").unlink()


@contextmanager
def subscriber_stalled(daemon: Daemon, *_: Any) -> Iterator[None]:
    with ExitStack() as stack:
        socket = stack.enter_context(stack.enter_context(zmq.Context()).socket(zmq.SUB))
        socket.linger, socket.rcvhwm, socket.rcvbuf = 0, 1, 1024
        socket.subscribe("")
        socket.connect(stack.enter_context(address_in(state_folder(daemon.file.path), TELEMETRY)))
        yield


_DOWN = {"says": ("stage_down",), "blinds": True, "noticed_s": 1.0}
UPSETS = {
    **{
        f"kill {stage.name}": Upset(partial(signalled, stage.name, signal.SIGKILL, None), (0.1, 0.1), **_DOWN)
        for stage in STAGES
    },
    **{
        f"freeze {stage.name}": Upset(partial(signalled, stage.name, signal.SIGSTOP, None), (0.7, 0.7), **_DOWN)
        for stage in STAGES
    },
    "stall a stage": Upset(stalled, (0.05, 0.5)),
    "kill the records": Upset(
        partial(signalled, "records", signal.SIGKILL, None), says=("reader_down",), harmless=True
    ),
    "freeze the pictures": Upset(partial(signalled, "pictures", signal.SIGSTOP, signal.SIGCONT), harmless=True),
    "pull the camera": Upset(partial(in_world, "camera_pulled", True), says=("camera_lost",), blinds=True),
    "freeze the picture": Upset(partial(in_world, "camera_frozen", True), says=("picture_frozen",), blinds=True),
    "pull the controller": Upset(partial(in_world, "cable_pulled", True), says=("controller_lost",)),
    "freeze the encoder": Upset(partial(in_world, "encoder_stuck", True), says=("encoder_dead",), blinds=True),
    "cut the air": Upset(partial(in_world, "air", False), says=("no_air",)),
    "open the permit": Upset(permit_opened, says=("permit_open",)),
    "wet the window": Upset(wet, (0.8, 1.6), says=("streak",)),
    "dim the lamp": Upset(dimmed, says=("lamp",), blinds=True),
    "overload the CPU": Upset(partial(hogged, 3, 0)),
    "overload the CPU in real time": Upset(partial(hogged, 1, SUPERVISOR_PRIORITY + 1), (0.3, 0.8)),
    "fill the disk": Upset(disk_filled, (2.5, 3.0), says=("disk",), harmless=True),
    "stall a subscriber": Upset(subscriber_stalled, harmless=True),
}

"""Sets a process up to be on time, and to go when its supervisor does."""

import ctypes
import gc
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1


def die_with(parent: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        sys.exit(1)


def be_punctual(priority: int) -> bool:
    """For when start-up is over. Returns whether real-time priority was allowed; 0 asks for none."""
    gc.freeze()
    gc.set_threshold(50_000)
    sys.setswitchinterval(0.001)
    if not priority:
        return True
    try:
        for thread in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setscheduler(int(thread.name), os.SCHED_FIFO, os.sched_param(priority))
    except PermissionError:
        return False
    return True


def step_aside() -> None:
    """Gives the calling thread ordinary priority, for work that can wait."""
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))

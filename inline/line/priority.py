"""Sets a process up to be on time, and to go when its supervisor does."""

import ctypes
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES = 16 << 20
READER_NICENESS = 5


def die_with(parent: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        sys.exit(1)


def dependent_command(*arguments: object) -> list[str]:
    """`inline` with these arguments, as a child that ends when this process does, however soon that is."""
    return [sys.executable, "-P", "-m", "inline.cli.dependent", str(os.getpid()), *map(str, arguments)]


def be_punctual(priority: int, cores: Sequence[int] = (), hand_down: bool = True) -> bool:
    """For when start-up is over. Returns whether real-time priority was allowed; 0 asks for none.

    Without `hand_down`, threads and processes that are started later get ordinary priority.
    """
    keep_freed_memory()
    gc.freeze()
    sys.setswitchinterval(0.001)
    allowed, policy = True, os.SCHED_FIFO | (0 if hand_down else os.SCHED_RESET_ON_FORK)
    for thread in _threads():
        try:
            if cores:
                os.sched_setaffinity(thread, cores)
            if priority:
                # ZeroMQ's thread comes first, or on a shared core a message would wait for what its sender does next.
                carries = Path(f"/proc/self/task/{thread}/comm").read_bytes().startswith(b"ZMQbg")
                os.sched_setscheduler(thread, policy, os.sched_param(priority + carries))
        except (ProcessLookupError, FileNotFoundError):
            continue
        except PermissionError:
            allowed = False
    return allowed


def keep_freed_memory() -> None:
    """glibc would hand a strip's arrays back to the kernel, and the next strip's page faults can double its work."""
    libc = ctypes.CDLL(None)
    libc.malloc_trim(0)
    libc.mallopt(_M_MMAP_THRESHOLD, KEPT_BYTES)
    libc.mallopt(_M_TRIM_THRESHOLD, 2 * KEPT_BYTES)


def hurry(pid: int) -> None:
    """A stage that is being restarted comes after those that run, but before other programs."""
    with suppress(PermissionError, ProcessLookupError):
        os.sched_setscheduler(pid, os.SCHED_FIFO, os.sched_param(1))


def step_aside(thread: int = 0) -> None:
    """Gives a thread ordinary priority, for work that can wait."""
    kept = os.sched_getscheduler(thread) & os.SCHED_RESET_ON_FORK  # an ordinary user may not clear it
    os.sched_setscheduler(thread, os.SCHED_OTHER | kept, os.sched_param(0))


def stand_back() -> None:
    """For a reader that has started, in case the daemon itself was given real-time priority."""
    for thread in _threads():
        with suppress(ProcessLookupError):
            step_aside(thread)


def _threads() -> list[int]:
    return [int(path.name) for path in Path("/proc/self/task").iterdir()]


def make_way(pid: int) -> None:
    """For a reader, from its very start, so that the stages start first."""
    with suppress(ProcessLookupError):
        os.setpriority(os.PRIO_PROCESS, pid, max(READER_NICENESS, os.getpriority(os.PRIO_PROCESS, pid)))

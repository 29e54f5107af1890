"""Serves a simulated controller on a pseudo-terminal, in real time, so that the real driver can open it."""

import os
import select
import time
import tty
from contextlib import suppress
from pathlib import Path

from drivers.errors import DeviceError
from inline.simulation.controller_cable import Cable

LONGEST_WAIT_S = 0.001  # the controller's frames come to light only as it runs


class PtyServer:
    """`path` is a link to the terminal, which goes and comes back with `cable.plugged` as a USB adapter's does."""

    def __init__(self, cable: Cable, path: Path) -> None:
        self.cable, self.path = cable, path
        self._ends: tuple[int, int] | None = None
        self._plug()

    def serve(self, until_s: float) -> None:
        """Returns at that time.monotonic(), with the controller brought up to date."""
        while True:
            now_s = time.monotonic()
            if self.cable.plugged:
                self._exchange(self._ends[0] if self._ends else self._plug(), now_s)
            else:
                self.close()
                self.cable.advance(now_s)
            if now_s >= until_s:
                return
            wake_s = min(until_s, now_s + LONGEST_WAIT_S, self.cable.next_arrival_s() if self._ends else until_s)
            select.select(self._ends[:1] if self._ends else [], [], [], max(wake_s - time.monotonic(), 0))

    def close(self) -> None:
        if self._ends:
            self.path.unlink(missing_ok=True)
            for end in self._ends:
                os.close(end)
            self._ends = None

    def _plug(self) -> int:
        ours, theirs = self._ends = os.openpty()
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        self.path.unlink(missing_ok=True)
        self.path.symlink_to(os.ttyname(theirs))
        return ours

    def _exchange(self, terminal: int, now_s: float) -> None:
        with suppress(BlockingIOError):
            # Stamped after the read, so that nothing reaches the controller before the host wrote it.
            self.cable.write(os.read(terminal, 4096), time.monotonic())
        with suppress(BlockingIOError, DeviceError):  # another thread may just have pulled the plug
            if data := self.cable.read(now_s)[0]:
                os.write(terminal, data)

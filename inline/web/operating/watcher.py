"""Listens to the line's telemetry once, for every page that is open."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from inline.line.control import is_running
from inline.line.telemetry import Message, subscribe
from inline.web.folder import LineFolder

LISTEN_EVERY_S = 0.04  # many messages to a wake-up
RATE_S = 10.0
SILENT_S = 3.0
KEPT_SHOTS = 1000

Status = dict[str, Any]


class Watcher:
    def __init__(self, folder: LineFolder):
        self._folder, self._lock = folder, threading.Lock()
        self._statuses: deque[tuple[float, Status]] = deque()
        self._shots: deque[tuple[int, dict[str, Any]]] = deque(maxlen=KEPT_SHOTS)
        self.run = ""

    @contextmanager
    def listening(self) -> Iterator[None]:
        finished = threading.Event()

        def listen() -> None:
            with subscribe(self._folder.state, "status", "shot") as telemetry:
                while not finished.wait(LISTEN_EVERY_S):
                    for topic, message in telemetry.take():
                        self._hear(topic, message)

        thread = threading.Thread(target=listen, daemon=True)
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join()

    def _hear(self, topic: str, message: Message) -> None:
        with self._lock:
            if message.run != self.run:
                self.run = message.run
                self._statuses.clear()
                self._shots.clear()
            if topic == "shot":
                self._shots.append((message.sequence, message.data))
            elif topic == "status":
                self._statuses.append((time.monotonic(), message.data))
                while message.data["uptime_s"] - self._statuses[0][1]["uptime_s"] > RATE_S:
                    self._statuses.popleft()

    def _recent(self) -> list[Status]:
        """Nothing, if the line has fallen silent: an old status must not pass for a healthy line."""
        with self._lock:
            fresh = self._statuses and time.monotonic() - self._statuses[-1][0] < SILENT_S
            return [status for _, status in self._statuses] if fresh else []

    def status(self) -> Status | None:
        return recent[-1] if (recent := self._recent()) else None

    def shots_after(self, sequence: int) -> list[tuple[int, dict[str, Any]]]:
        with self._lock:
            return [shot for shot in self._shots if shot[0] > sequence]

    def now(self) -> dict[str, Any]:
        running = is_running(self._folder.file.path)
        if not running or not (recent := self._recent()):
            return {"state": "silent" if running else "off", "line": self._folder.file.line.name, "status": None}
        first, last = recent[0], recent[-1]
        seconds, pieces = last["uptime_s"] - first["uptime_s"], last["pieces"] - first["pieces"]
        return {
            "state": last["state"],
            "line": last["line"],
            "status": last,
            "pieces_per_minute": 60 * pieces / seconds if seconds else None,
            "ejected_share": (last["ejected"] - first["ejected"]) / pieces if pieces else None,
            "spare_ms": min(_spare_ms(recent), default=None),
        }


def _spare_ms(statuses: list[Status]) -> Iterator[float]:
    """How long the belt that has been decided takes to reach the nozzles."""
    for status in statuses:
        gauges = status["gauges"].get("reject", {})
        if status["ready"] and gauges.get("spare_mm") is not None and gauges["speed_m_per_s"] > 0.01:
            yield gauges["spare_mm"] / gauges["speed_m_per_s"]

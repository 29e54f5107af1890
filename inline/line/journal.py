"""What is yet to be written to the records. The supervisor holds it until their keeper says that it is on the disk."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Mapping

from inline.errors import InputError
from inline.line.child import Child
from inline.records.orders import Entry, Store
from inline.records.reading import MINUTE_S
from inline.settings.bundles import Bundle

STORE_EVERY_S, SLOW_S = 1.0, 3.0
BATCH_BYTES, DETAIL_BYTES, MOST_BYTES = 1 << 20, 48 << 20, 64 << 20
DETAIL = {"verdict", "shot"}  # the first to go, while nothing can be stored
KEPT = DETAIL | {"escape", "gap", "ready", "fault", "change", "state"}
ENTRY_BYTES = 120  # beside its content


class Journal:
    def __init__(self, run: str, lot: str):
        self._open = Store(run, 1, time.time(), lot)
        self._open_bytes = self._held_bytes = 0
        self._closed: deque[tuple[Store, int]] = deque()
        self._wake = asyncio.Event()
        self._sent_s = math.inf
        self._refusal: str | None = None

    @property
    def trouble(self) -> str | None:
        if slow := self._refusal or (time.monotonic() - self._sent_s > SLOW_S and "the disk or the computer is slow"):
            return f"{slow}; the records wait in memory" + ", but not all" * (self._held_bytes > DETAIL_BYTES)
        return None

    def add(self, topic: str, content: bytes, at: float | None = None) -> None:
        if topic not in KEPT:
            return None
        if self._held_bytes > (DETAIL_BYTES if topic in DETAIL else MOST_BYTES):
            return self.count({f"unrecorded/{topic}": 1})
        self._open.entries.append(Entry(at or time.time(), topic, content))
        self._open_bytes += len(content) + ENTRY_BYTES
        self._held_bytes += len(content) + ENTRY_BYTES
        return None

    def count(self, counts: Mapping[str, int]) -> None:
        if self._open_bytes > BATCH_BYTES or time.time() // MINUTE_S != self._open.time // MINUTE_S:
            self._cut()
        for name, count in counts.items():
            self._open.counts[name] += count

    def archive(self, bundle: Bundle) -> None:
        self._open.bundles.append(bundle)

    def change_lot(self, lot: str) -> None:
        self._cut()
        self._open.lot = lot

    def _cut(self) -> None:
        batch = self._open
        self._closed.append((batch, self._open_bytes))
        self._open, self._open_bytes = Store(batch.run, batch.number + 1, time.time(), batch.lot), 0

    async def deliver(self, keeper: Child) -> None:
        while True:
            self._wake.clear()
            if keeper.report:
                await self._deliver_all(keeper)
            try:
                await asyncio.wait_for(self._wake.wait(), STORE_EVERY_S if keeper.report else 0.05)
            except TimeoutError:
                continue

    async def _deliver_all(self, keeper: Child) -> None:
        if not self._closed:
            self._cut()
        try:
            while self._closed:
                self._sent_s = time.monotonic()
                await keeper.order(self._closed[0][0], within_s=None)
                self._held_bytes -= self._closed.popleft()[1]
                self._refusal = None
        except InputError as error:
            self._refusal = str(error) if keeper.report else None
        finally:
            self._sent_s = math.inf

    async def flush(self, within_s: float) -> bool:
        """Returns whether everything so far is on the disk."""
        self._cut()
        self._wake.set()
        number, until_s = self._open.number, time.monotonic() + within_s
        while self._closed and self._closed[0][0].number < number:
            if time.monotonic() > until_s:
                return False
            await asyncio.sleep(0.01)
        return True

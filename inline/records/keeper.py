"""The process that keeps the records. Only its second thread touches the disk, so that a slow one shows as an alarm."""

import sqlite3
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from inline.errors import InputError
from inline.records.archive import Archive
from inline.records.database import FILE, close_written, open_to_write
from inline.records.gallery import Gallery
from inline.records.ledger import Ledger
from inline.records.orders import Reader, Record, Store
from inline.records.previews import PreviewRing
from inline.records.recordings import lack_of_room
from inline.settings.bundles import Bundle, Setup
from inline.settings.places import state_folder
from inline.stages.base import Context
from inline.stages.faults import Fault
from inline.stages.messages import Commit

PRUNE_EVERY_S, DAY_S = 3600, 86_400


class KeeperStage(Reader):
    def __init__(self, context: Context, previews: Sequence[PreviewRing]):
        super().__init__(context)
        self._folder = state_folder(context.file.path)
        self._archive, self._gallery = Archive(self._folder), Gallery(self.line, previews)
        self._disk = ThreadPoolExecutor(1)
        self._database: sqlite3.Connection | None = None
        self._in_use: dict[int | None, Bundle] = {}  # by camera, or None for the recipe
        self._pruned_s = time.monotonic()  # not at once: a computer that has just started may have the wrong date
        self._no_room: str | None = None

    def prepare(self, bundle: Bundle) -> None:
        self._in_use[Commit.of(bundle).camera] = bundle
        if isinstance(bundle, Setup):
            self._gallery.prepare(bundle)

    def carry_out(self, order: Store | Record) -> Future[None]:
        assert isinstance(order, Store)
        self.set_fault(Fault.DISK, self._no_room)
        return self._disk.submit(self._store, order)

    def _store(self, batch: Store) -> None:
        try:
            self._no_room = lack_of_room(self._folder, self.line)
            for bundle in batch.bundles:
                self._archive.add(bundle)
            database = self._database = self._database or open_to_write(self._folder)
            with database:
                verdicts = Ledger(database).enter(batch)
                self._prune(database, batch.time)
                for at, verdict, text in verdicts:
                    self._gallery.consider(at, batch.lot, verdict, text)
                self._gallery.store(database, batch.time, room=not self._no_room)
        except sqlite3.Error as error:
            self._let_go()
            raise InputError(f"{self._folder / FILE}: {error}") from error

    def _prune(self, database: sqlite3.Connection, now: float) -> None:
        if time.monotonic() > self._pruned_s + PRUNE_EVERY_S:
            self._pruned_s, before = time.monotonic(), now - self.line.records.keep_days * DAY_S
            Ledger(database).prune(before)
            self._gallery.recount()
            (oldest,) = database.execute("SELECT min(time) FROM counts").fetchone()
            # A file in use is touched only at each pruning, so it may look that much older than its lot.
            self._archive.prune(min(before, oldest or before) - 2 * PRUNE_EVERY_S, list(self._in_use.values()))

    def _let_go(self) -> None:
        if self._database:
            close_written(self._database, self._folder)
        self._database = None
        self._gallery.recount()

    def close(self) -> None:
        self._disk.submit(self._let_go)
        self._disk.shutdown()

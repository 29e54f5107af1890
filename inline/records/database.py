"""The SQLite file of a line's records. Times are UTC seconds since 1970, and a lot of '' is none."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from inline.errors import InputError

FILE = "records.sqlite"
VERSION = 1
SCHEMA = f"""
BEGIN;
CREATE TABLE progress (run TEXT NOT NULL, batch INTEGER NOT NULL, time REAL, lot TEXT NOT NULL);
INSERT INTO progress VALUES ('', 0, NULL, '');
CREATE TABLE lots (name TEXT PRIMARY KEY, product TEXT NOT NULL, opened REAL NOT NULL, closed REAL, who TEXT NOT NULL);
CREATE TABLE counts (time REAL, lot TEXT, counts TEXT NOT NULL, PRIMARY KEY (time, lot));
CREATE INDEX counts_by_lot ON counts (lot);
CREATE TABLE faults (
    id INTEGER PRIMARY KEY, time REAL, until REAL, lot TEXT, code INTEGER, consequence TEXT, text TEXT, detail TEXT
);
CREATE INDEX faults_standing ON faults (code) WHERE until IS NULL;
CREATE TABLE escapes (
    id INTEGER PRIMARY KEY, time REAL, lot TEXT, piece INTEGER, outlet TEXT, along_mm REAL, cause TEXT
);
CREATE TABLE gaps (
    id INTEGER PRIMARY KEY, time REAL, lot TEXT,
    camera TEXT, from_mm REAL, to_mm REAL, lines INTEGER, cause TEXT, handled TEXT
);
CREATE TABLE unready (
    id INTEGER PRIMARY KEY, time REAL, until REAL, lot TEXT,
    from_mm REAL, to_mm REAL, pieces INTEGER, blind INTEGER, cause TEXT
);
CREATE TABLE changes (
    id INTEGER PRIMARY KEY, time REAL, lot TEXT, who TEXT, action TEXT, request TEXT, result TEXT, error TEXT
);
CREATE TABLE verdicts (id INTEGER PRIMARY KEY, time REAL, lot TEXT, run TEXT, along_mm REAL, verdict TEXT);
CREATE TABLE pictures (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL, lot TEXT, kind TEXT, camera TEXT, bytes INTEGER,
    mm_per_pixel REAL, classes TEXT, verdict TEXT, colours BLOB, labels BLOB
);
CREATE INDEX pictures_by_kind ON pictures (kind, id, bytes);
CREATE INDEX pictures_by_lot ON pictures (lot, kind);
CREATE INDEX pictures_by_time ON pictures (time);
CREATE INDEX escapes_by_time ON escapes (time);
CREATE INDEX gaps_by_time ON gaps (time);
CREATE INDEX unready_by_lot ON unready (lot);
PRAGMA user_version = {VERSION};
COMMIT;
"""


def open_to_write(folder: Path) -> sqlite3.Connection:
    database = sqlite3.connect(folder / FILE)
    try:
        if not _version(database, folder):
            database.execute("PRAGMA journal_mode = WAL")
            database.executescript(SCHEMA)
        database.execute("PRAGMA synchronous = FULL")
        database.execute(f"PRAGMA journal_size_limit = {16 << 20}")
    except BaseException:
        database.close()
        raise
    return database


def close_written(database: sqlite3.Connection, folder: Path) -> None:
    """Leaves SQLite's two side files in place, as it does when the last to close is a reader.

    Otherwise another user's report would make them anew, as files that the daemon may not write.
    """
    with closing(database), suppress(sqlite3.Error), closing(open_to_read(folder)):
        database.execute("PRAGMA busy_timeout = 200")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        database.close()


def open_to_read(folder: Path) -> sqlite3.Connection:
    """A line that has never run has empty records."""
    if (folder / FILE).exists():
        database = sqlite3.connect(f"{(folder / FILE).absolute().as_uri()}?mode=ro", uri=True)
        try:
            if _version(database, folder):
                return database
        except BaseException:
            database.close()
            raise
        database.close()
    database = sqlite3.connect(":memory:")
    database.executescript(SCHEMA)
    return database


def _version(database: sqlite3.Connection, folder: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise InputError(f"{folder / FILE} has format {version}, newer than this release's {VERSION}: upgrade inline")
    return version

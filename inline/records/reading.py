"""Reads a line's records, whether or not it is running. Times are UTC seconds since 1970."""

import math
import sqlite3
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from inline.errors import InputError
from inline.records.database import FILE, open_to_read
from inline.settings.places import state_folder
from inline.stages.events import VerdictGiven

Row = dict[str, Any]
Log = Literal["faults", "escapes", "gaps", "unready", "changes"]
PictureKind = Literal["ejected", "borderline", "sampled"]
MINUTE_S = 60
LENGTH_BIN_MM = 5
NOT_RUNNING = "the daemon was not running"
_MARKS = "(pieces > 0 OR blind)"
# Stands in for the table, with the row that the daemon will add when it next starts.
_UNREADY_STILL = f"""
CREATE TEMP VIEW unready AS SELECT * FROM main.unready UNION ALL
SELECT 1 << 62, time, NULL, lot, NULL, NULL, 0, 1, '{NOT_RUNNING}' FROM progress WHERE time IS NOT NULL
"""


class Span(NamedTuple):
    """Which records are meant: those of a lot, of a time, or of both."""

    lot: str | None = None
    since: float = -math.inf
    until: float = math.inf


EVERYTHING = Span()


def tidy(name: str) -> str:
    """As the records hold it. A scanner or a keyboard may add what cannot be seen."""
    visible = (letter for letter in unicodedata.normalize("NFC", name) if letter.isprintable() or letter.isspace())
    return " ".join("".join(visible).split())


def under(prefix: str, counts: Counter[str]) -> dict[str, int]:
    """The counts whose names begin so, by the rest of their names, the largest first."""
    return {name.removeprefix(prefix): count for name, count in counts.most_common() if name.startswith(prefix)}


class Records:
    def __init__(self, database: sqlite3.Connection):
        self._database = database
        database.row_factory = sqlite3.Row

    def _rows(self, query: str, *values: object) -> list[Row]:
        return [dict(row) for row in self._database.execute(query, values)]

    def lots(self, most: int = -1) -> list[Row]:
        """The last to be open first. One is `marked` if product passed, or may have, while ready was low."""
        marked = f"EXISTS (SELECT 1 FROM unready WHERE lot = name AND {_MARKS})"
        order = "closed IS NOT NULL, closed DESC, opened DESC"  # an old lot may have been continued
        rows = self._rows(f"SELECT *, {marked} AS marked FROM lots ORDER BY {order} LIMIT ?", most)
        return [row | {"marked": bool(row["marked"])} for row in rows]

    def counts_over_time(self, span: Span = EVERYTHING, every_s: int = MINUTE_S) -> list[tuple[float, Counter[str]]]:
        """The start and the counts of each period that has any. Counts are kept by the minute."""
        periods: defaultdict[float, Counter[str]] = defaultdict(Counter)
        where, values = _within(span)
        for time, counts in self._database.execute(f"SELECT time, counts FROM counts WHERE {where}", values):
            periods[time // every_s * every_s].update(msgspec.json.decode(counts))
        return sorted(periods.items())

    def counts(self, span: Span = EVERYTHING) -> Counter[str]:
        return next((counts for _, counts in self.counts_over_time(span, 2**62)), Counter())

    def log(self, table: Log, span: Span = EVERYTHING, most: int = -1) -> list[Row]:
        """Newest first. A fault, or a time with ready low, counts if any of it lies in the span."""
        where, values = _within(span, lasting=table in ("faults", "unready"))
        return self._rows(f"SELECT * FROM {table} WHERE {where} ORDER BY id DESC LIMIT ?", *values, most)

    def verdicts(self, most: int = 5000) -> list[VerdictGiven]:
        """The latest, oldest first, with all that `grading.verdicts.decide` needs to judge them again."""
        decode = msgspec.json.Decoder(VerdictGiven).decode
        rows = self._database.execute("SELECT verdict FROM verdicts ORDER BY id DESC LIMIT ?", [most])
        return [decode(verdict) for (verdict,) in rows][::-1]

    def pictures(self, kind: PictureKind, span: Span = EVERYTHING, most: int = 24, spread: bool = False) -> list[Row]:
        """Newest first, without their images: the latest, or with `spread`, some from all over the span.

        `classes` names each code in the image of labels.
        """
        where, values = _within(span)
        if spread:
            found = [
                row["id"] for row in self._rows(f"SELECT id FROM pictures WHERE kind = ? AND {where}", kind, *values)
            ]
            values = [*sorted(found)[:: max(1, math.ceil(len(found) / most))]]
            where = f"id IN ({', '.join('?' * len(values))})"
        columns = "id, time, lot, kind, camera, mm_per_pixel, classes, verdict"
        query = f"SELECT {columns} FROM pictures WHERE kind = ? AND {where} ORDER BY id DESC LIMIT ?"
        rows = self._rows(query, kind, *values, most)
        return [row | {key: msgspec.json.decode(row[key]) for key in ("classes", "verdict")} for row in rows]

    def images(self, picture: int) -> tuple[bytes, bytes]:
        """A JPEG of the piece, and a grey PNG of its label codes. Rows go along the belt."""
        if not (rows := self._rows("SELECT colours, labels FROM pictures WHERE id = ?", picture)):
            raise InputError(f"picture {picture} is no longer kept")
        return rows[0]["colours"], rows[0]["labels"]


def _within(span: Span, lasting: bool = False) -> tuple[str, list[object]]:
    limits = {
        "lot = ?": span.lot,
        "(until IS NULL OR until >= ?)" if lasting else "time >= ?": span.since if span.since > -math.inf else None,
        "time < ?": span.until if span.until < math.inf else None,
    }
    given = {condition: value for condition, value in limits.items() if value is not None}
    return " AND ".join(given) or "1", [*given.values()]


@contextmanager
def open_records(line_path: Path, stopped: bool = False) -> Iterator[Records]:
    """Quick, so open them for each use. All that is read within the block is of one moment.

    If the daemon has `stopped`, ready counts as low from the last that is known of it.
    """
    folder = state_folder(line_path)
    try:
        with closing(open_to_read(folder)) as database:
            if stopped:
                database.execute(_UNREADY_STILL)
            database.execute("BEGIN")
            yield Records(database)
    except sqlite3.Error as error:
        raise InputError(f"{folder / FILE} cannot be read: {error}") from error

"""Writes the journal's batches into the records."""

import sqlite3
from collections import Counter
from typing import Any

import msgspec

from inline.records.orders import Entry, Store
from inline.records.reading import LENGTH_BIN_MM, MINUTE_S, NOT_RUNNING, Row
from inline.stages.events import VerdictGiven
from inline.stages.faults import Consequence, Fault

KEPT_VERDICTS = 20_000
IN_FLIGHT = 5000  # the most pieces that can lie between the cameras and the nozzles
LONGEST_MM = 1000  # anything longer is counted with this
STARTING = "starting"
# Under any other fault, what passed was not counted.
_STILL_SEEING = {Fault.PERMIT_OPEN.code, Fault.NO_AIR.code}
_decode_verdict = msgspec.json.Decoder(VerdictGiven).decode


class Ledger:
    """Keeps nothing between batches, so that it may be ended at any moment. The caller commits."""

    def __init__(self, database: sqlite3.Connection):
        self._execute = database.execute

    def enter(self, batch: Store) -> list[tuple[float, VerdictGiven, str]]:
        """Returns its verdicts, each with its time and its JSON; none if the batch had been entered already."""
        run, number, last_time, lot = self._execute("SELECT * FROM progress").fetchone()
        if run == batch.run and number >= batch.number:
            return []
        self._run, self._lot, self._counts = batch.run, lot, Counter(batch.counts)
        self._verdicts: list[tuple[float, VerdictGiven, str]] = []
        if run != batch.run:
            self._begin_run(last_time, batch.time)
        if lot != batch.lot:
            self._change_lot(batch.lot, batch.time)
        self._low = self._execute(
            "SELECT id, from_mm FROM unready WHERE id = (SELECT max(id) FROM unready) AND until IS NULL"
        ).fetchone()
        for entry in batch.entries:
            try:
                self._enter(entry)
            except msgspec.DecodeError:  # such as a size that is not a number; it must not hold up all the rest
                self._counts[f"unrecorded/{entry.topic}"] += 1
        self._add_counts(batch.time // MINUTE_S * MINUTE_S)
        self._execute("DELETE FROM verdicts WHERE id <= (SELECT max(id) FROM verdicts) - ?", [KEPT_VERDICTS])
        latest = max([batch.time, *(entry.time for entry in batch.entries)])
        progress = batch.run, batch.number, latest, batch.lot
        self._execute("UPDATE progress SET (run, batch, time, lot) = (?, ?, ?, ?)", progress)
        return self._verdicts

    def _enter(self, entry: Entry) -> None:
        if entry.topic == "verdict":
            self._verdict(entry.time, entry.content)
        else:
            getattr(self, f"_on_{entry.topic}")(entry.time, msgspec.json.decode(entry.content))

    def _insert(self, table: str, time: float, **values: Any) -> int | None:
        row = {"time": time, "lot": self._lot, **values}
        marks = ", ".join("?" * len(row))
        return self._execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()]).lastrowid

    def _begin_run(self, last_time: float | None, time: float) -> None:
        """Ready was low from the last that is known of the run before, however that ended."""
        if last_time is not None:
            for table in ("faults", "unready"):
                self._execute(f"UPDATE {table} SET until = ? WHERE until IS NULL", [last_time])
            self._insert("unready", last_time, until=time, pieces=0, blind=True, cause=NOT_RUNNING)
        self._insert("unready", time, pieces=0, blind=False, cause=STARTING)

    def _change_lot(self, lot: str, time: float) -> None:
        """What still stands is ended for the old lot, and begun again for the new."""
        self._execute("UPDATE lots SET closed = ? WHERE name = ?", [time, self._lot])
        if lot:
            opening = "INSERT INTO lots VALUES (?, '', ?, NULL, '') ON CONFLICT DO UPDATE SET closed = NULL"
            self._execute(opening, [lot, time])
        self._lot = lot
        codes = f"({', '.join(map(str, _STILL_SEEING))})"
        blind = f"EXISTS (SELECT 1 FROM faults WHERE until IS NULL AND consequence != 'alarm' AND code NOT IN {codes})"
        carried = {
            "unready": ("pieces, blind, cause", f"0, {blind}, cause"),
            "faults": ("code, consequence, text, detail",) * 2,
        }
        for table, (columns, values) in carried.items():
            for (row,) in self._execute(f"SELECT id FROM {table} WHERE until IS NULL").fetchall():
                copy = f"INSERT INTO {table} (time, lot, {columns}) SELECT ?, ?, {values} FROM {table} WHERE id = ?"
                self._execute(copy, [time, lot, row])
                self._execute(f"UPDATE {table} SET until = ? WHERE id = ?", [time, row])

    def _verdict(self, time: float, content: bytes) -> None:
        verdict, text, counts = _decode_verdict(content), content.decode(), self._counts
        piece, made_by = verdict.piece, verdict.made_by
        self._verdicts.append((time, verdict, text))
        row = time, self._lot, self._run, piece.along_mm, text
        self._execute("INSERT INTO verdicts VALUES (NULL, ?, ?, ?, ?, ?)", row)
        counts[
            f"length/{verdict.verdict}/{int(min(piece.length_mm, LONGEST_MM) // LENGTH_BIN_MM * LENGTH_BIN_MM)}"
        ] += 1
        counts[f"area_mm2/{verdict.verdict}"] += round(piece.area_mm2)
        counts[f"outlet/{verdict.outlet}"] += 1
        defects = [name for spots in piece.spots if spots.total_mm2 for name in spots.classes]
        if defects and verdict.verdict == "eject":
            counts[f"class/{max(defects, key=lambda name: piece.classes_mm2.get(name, 0))}"] += 1
        counts[f"recipe/{made_by.recipe}"] += 1
        counts.update(f"model/{digest}" for digest in made_by.models.values())
        counts.update(f"references/{digest}" for digest in made_by.references.values())
        if self._low and (self._low[1] is None or piece.along_mm >= self._low[1]):
            self._execute("UPDATE unready SET pieces = pieces + 1 WHERE id = ?", self._low[:1])

    def _on_ready(self, time: float, change: Row) -> None:
        along_mm = change["along_mm"]
        (upstream,) = self._execute(
            "SELECT count(*) FROM verdicts WHERE id > (SELECT max(id) FROM verdicts) - ? AND run = ? AND along_mm >= ?",
            [IN_FLIGHT, self._run, along_mm],
        ).fetchone()
        if change["ready"] and self._low:
            ending = "UPDATE unready SET until = ?, to_mm = ?, pieces = max(0, pieces - ?) WHERE id = ?"
            self._execute(ending, [time, along_mm, upstream, self._low[0]])
            self._low = None
        elif not change["ready"] and not self._low:
            row = self._insert("unready", time, from_mm=along_mm, pieces=upstream, blind=False, cause="")
            self._low = row, along_mm
            for code, text in self._execute(
                "SELECT code, text FROM faults WHERE until IS NULL AND consequence != 'alarm'"
            ).fetchall():
                self._explain(text, blind=code not in _STILL_SEEING)
            self._on_state(time, change["state"])

    def _explain(self, cause: str, blind: bool = False) -> None:
        """Ready often drops before the cause is known."""
        if self._low:
            self._execute(
                "UPDATE unready SET blind = blind OR ?, cause = iif(cause IN ('', ?), ?, cause) WHERE id = ?",
                [blind, STARTING, cause, self._low[0]],
            )

    def _on_state(self, time: float, state: str) -> None:
        if state not in ("sorting", "fault"):
            self._explain(state)

    def _on_fault(self, time: float, notice: Row) -> None:
        if not notice["active"]:
            self._execute("UPDATE faults SET until = ? WHERE until IS NULL AND code = ?", [time, notice["code"]])
            return
        self._insert("faults", time, **{key: notice[key] for key in ("code", "consequence", "text", "detail")})
        if notice["consequence"] != Consequence.ALARM:
            self._explain(notice["text"], blind=notice["code"] not in _STILL_SEEING)

    def _on_shot(self, time: float, shot: Row) -> None:
        if shot["outcome"] == "fired":
            valves = {valve for first, count, *_ in shot["pulses"] for valve in range(first, first + count)}
            self._counts.update(f"valve/{shot['outlet']}/{valve}" for valve in valves)

    def _on_escape(self, time: float, escape: Row) -> None:
        self._insert("escapes", time, **{key: escape[key] for key in ("piece", "outlet", "along_mm", "cause")})
        self._explain(f"a shot was not fired: {escape['cause']}")

    def _on_gap(self, time: float, gap: Row) -> None:
        """A lasting one is told piece by piece, and kept as one."""
        if gap["handled"] == "passed":
            self._explain(gap["cause"], blind=True)
        joining = (
            "UPDATE gaps SET to_mm = :to_mm, lines = lines + :lines WHERE id > (SELECT max(id) FROM gaps) - 8 "
            "AND (lot, camera, to_mm, cause, handled) = (:lot, :camera, :from_mm, :cause, :handled)"
        )
        if not self._execute(joining, gap | {"lot": self._lot}).rowcount:
            keys = "camera", "from_mm", "to_mm", "lines", "cause", "handled"
            self._insert("gaps", time, **{key: gap[key] for key in keys})

    def _on_change(self, time: float, change: Row) -> None:
        request = {key: value for key, value in change["request"].items() if key != "by" and value is not None}
        action = request.pop("action")
        told = {"request": _json(request), "result": _json(change["result"]), "error": change["error"]}
        self._insert("changes", time, who=change["who"], action=action, **told)
        if action == "lot" and change["ok"]:
            self._execute(
                "UPDATE lots SET product = iif(? OR product = '', ?, product), "
                "who = iif(who = '', ?, who) WHERE name = ?",
                [bool(request.get("product")), change["result"]["product"], change["who"], change["result"]["lot"]],
            )

    def _add_counts(self, minute: float) -> None:
        key = minute, self._lot
        if stored := self._execute("SELECT counts FROM counts WHERE (time, lot) = (?, ?)", key).fetchone():
            self._counts.update(msgspec.json.decode(stored[0]))
        if counts := +self._counts:
            self._execute("REPLACE INTO counts VALUES (?, ?, ?)", [*key, _json(counts)])

    def prune(self, before: float) -> None:
        """A lot is kept whole for as long as any of it is."""
        self._execute("DELETE FROM lots WHERE closed < ?", [before])
        for table in ("counts", "faults", "escapes", "gaps", "unready", "changes", "verdicts", "pictures"):
            ended = "until < ?" if table in ("faults", "unready") else "time < ?"
            self._execute(f"DELETE FROM {table} WHERE {ended} AND lot NOT IN (SELECT name FROM lots)", [before])


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()

"""A lot's or a shift's figures, as tables that the terminal, the HTML page and the CSV file all show."""

import math
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from inline.errors import InputError
from inline.files.settings import did_you_mean
from inline.records.reading import LENGTH_BIN_MM, Records, Row, Span, tidy, under

HOUR_S = 3600


class Item(NamedTuple):
    """A row of any table. These are the CSV file's columns."""

    name: str
    value: int | float | str | None = None
    share: float | None = None
    time: str | None = None
    until: str | None = None
    detail: str | None = None


class Table(NamedTuple):
    title: str
    headings: dict[str, str]  # by the field of Item, for those that it uses
    items: list[Item]
    is_log: bool = False


class Report(msgspec.Struct):
    line: str
    lot: str | None
    product: str | None
    since: str | None
    until: str | None
    marked: bool  # product passed, or may have, while ready was low
    pieces: int
    ejected: int
    escaped: int
    yield_by_count: float | None
    yield_by_area: float | None
    tables: list[Table]

    @property
    def title(self) -> str:
        return f"{self.line}: " + (f"lot {self.lot}" if self.lot else f"{self.since} to {self.until or 'now'}")


def utc(time: float | None, timespec: str = "milliseconds") -> str | None:
    if time is None or not math.isfinite(time):
        return None
    return datetime.fromtimestamp(time, UTC).isoformat(timespec=timespec).replace("+00:00", "Z")


def report_of(records: Records, line: str, span: Span) -> Report:
    lots = {lot["name"]: lot for lot in records.lots()}
    if span.lot is not None and span.lot not in lots:
        raise InputError(f"the records have no lot {span.lot!r}{did_you_mean(span.lot, lots)}")
    lot: Row = lots[span.lot] if span.lot else {"product": None, "opened": -math.inf, "closed": None}
    hours = records.counts_over_time(span, HOUR_S)
    counts = Counter[str]()
    for _, hour in hours:
        counts.update(hour)
    unready = [row for row in reversed(records.log("unready", span)) if row["pieces"] or row["blind"]]
    since, until = max(span.since, lot["opened"]), min(span.until, lot["closed"] or math.inf)
    good_mm2, bad_mm2 = counts["area_mm2/pass"], counts["area_mm2/eject"]
    report = Report(
        line=line,
        lot=span.lot,
        product=lot["product"],
        since=utc(since, "seconds"),
        until=utc(until, "seconds"),
        marked=bool(unready),
        pieces=counts["pieces"],
        ejected=counts["ejected"],
        escaped=counts["escaped"],
        yield_by_count=_share(counts["pieces"] - counts["ejected"], counts["pieces"]),
        yield_by_area=_share(good_mm2, good_mm2 + bad_mm2),
        tables=[],
    )
    tables = [_summary(report, counts), *_figures(counts), _by_hour(hours), *_logs(records, span, unready)]
    report.tables = [table for table in tables if table.items]
    return report


def _share(part: float, whole: float) -> float | None:
    return round(part / whole, 5) if whole else None


def _summary(report: Report, counts: Counter[str]) -> Table:
    def of_pieces(name: str, key: str) -> Item:
        return Item(name, counts[key], _share(counts[key], report.pieces))

    named = {"Line": report.line, "Lot": report.lot, "Product": report.product, "From": report.since}
    items = [
        *(Item(name, value) for name, value in named.items() if value),
        Item("Until", report.until or "now"),
        Item("Passed with ready low", "yes" if report.marked else "nothing"),
        Item("Pieces", report.pieces),
        Item("Yield by count", report.pieces - report.ejected, report.yield_by_count),
        Item("Yield by area, mm²", counts["area_mm2/pass"], report.yield_by_area),
        of_pieces("To be ejected", "ejected"),
        of_pieces("Good, but taken along by a shot", "taken_along"),
        Item("Shots fired", counts["shots"]),
        Item("Shots not fired", report.escaped),
        Item("Lines", counts["lines"]),
        Item("Lines lost", counts["lines_lost"], _share(counts["lines_lost"], counts["lines"])),
        *(Item(f"Not recorded: {topic}", n) for topic, n in under("unrecorded/", counts).items()),
    ]
    return Table("Summary", {"name": "", "value": "", "share": ""}, items)


def _figures(counts: Counter[str]) -> Iterator[Table]:
    for title, heading, prefix, whole in (
        ("Grades", "Grade", "grade/", "pieces"),
        ("Outlets", "Outlet", "outlet/", "pieces"),
        ("Defects", "Limit broken", "limit/", "pieces"),
        ("Tolerances, in the outgoing product", "Tolerance", "outgoing/", "outgoing"),
    ):
        items = [Item(name, n, _share(n, counts[whole])) for name, n in under(prefix, counts).items()]
        yield Table(title, {"name": heading, "value": "Pieces", "share": "Share"}, items)
    for title, verdict in (("Lengths passed", "pass"), ("Lengths ejected", "eject")):
        bins = Counter({int(mm): n for mm, n in under(f"length/{verdict}/", counts).items()})
        items = [Item(f"{mm} to {mm + LENGTH_BIN_MM} mm", n, _share(n, bins.total())) for mm, n in sorted(bins.items())]
        yield Table(title, {"name": "Length", "value": "Pieces", "share": "Share"}, items)
    settings = [
        Item(kind, pieces, detail=digest)
        for kind in ("recipe", "model", "references")
        for digest, pieces in under(f"{kind}/", counts).items()
    ]
    yield Table("Settings", {"name": "Kind", "detail": "Hash in the archive", "value": "Pieces"}, settings)


def _by_hour(hours: list[tuple[float, Counter[str]]]) -> Table:
    items = [
        Item(utc(start, "minutes") or "", one["pieces"], _share(one["pieces"] - one["ejected"], one["pieces"]))
        for start, one in hours
    ]
    return Table("By the hour", {"name": "From", "value": "Pieces", "share": "Yield"}, items)


def _logs(records: Records, span: Span, unready: list[Row]) -> Iterator[Table]:
    def table(title: str, rows: list[Row], describe: Any, **headings: str) -> Table:
        items = [
            Item(name, value, None, utc(row["time"]), utc(row.get("until")), detail)
            for row, (name, value, detail) in zip(rows, map(describe, rows), strict=True)
        ]
        return Table(title, {"time": "Time", **headings}, items, is_log=True)

    def low(row: Row) -> tuple[str, int, str | None]:
        return row["cause"] or "belt that was not decided in time", row["pieces"], "some was not seen" * row["blind"]

    def escape(row: Row) -> tuple[str, int | None, str]:
        return row["cause"], row["piece"], f"outlet {row['outlet']}, at {row['along_mm']:.0f} mm"

    def gap(row: Row) -> tuple[str, float, str]:
        return row["cause"], round(row["to_mm"] - row["from_mm"], 1), f"{row['camera']}: {row['handled']}"

    def fault(row: Row) -> tuple[str, int, str]:
        return row["text"], row["code"], row["detail"]

    def change(row: Row) -> tuple[str, str, str]:
        asked = ", ".join(f"{key} {value}" for key, value in msgspec.json.decode(row["request"]).items())
        outcome = f"refused: {row['error']}" if row["error"] else ""
        if not row["error"] and row["action"] == "recipe":
            outcome = "now {name}, {digest}".format(**msgspec.json.decode(row["result"])["recipe"])
        return row["action"], tidy(row["who"]), tidy("; ".join(filter(None, (asked, outcome))))

    escapes, gaps, faults, changes = (records.log(log, span)[::-1] for log in ("escapes", "gaps", "faults", "changes"))
    yield table("Passed with ready low", unready, low, until="Until", name="Why", value="Pieces seen", detail="")
    yield table("Escapes", escapes, escape, name="Why", value="Piece", detail="Where")
    yield table("Belt not seen", gaps, gap, name="Why", value="mm", detail="Handled")
    yield table("Faults and alarms", faults, fault, until="Until", value="Code", name="What", detail="Detail")
    yield table("Changes", changes, change, value="Who", name="What", detail="Detail")

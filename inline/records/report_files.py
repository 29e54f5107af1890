"""A report as text, as one HTML page that needs nothing else, or as CSV. Users' text stays text in each."""

import base64
import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from jinja2 import Environment, PackageLoader, StrictUndefined

from inline.errors import InputError
from inline.files.writing import replacing
from inline.records.reading import PictureKind, Records, Span
from inline.records.report import Item, Report, Table, utc

PAGE_LOG_ROWS, PAGE_PICTURES = 200, 24
PIXELS_PER_MM = 1.5
# Where a cell would begin, whichever separator the spreadsheet assumes.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]{0,20}[=+\-@\uff1d\uff0b\uff0d\uff20])")


def cells(table: Table, item: Item) -> Iterator[str]:
    for field in table.headings:
        value = getattr(item, field)
        if field == "share" and value is not None:
            yield f"{value:.2%}"
        else:
            yield f"{value:,}" if isinstance(value, int) and not table.is_log else "" if value is None else str(value)


def write_report(path: Path, report: Report, records: Records, span: Span) -> None:
    if (suffix := path.suffix.lower()) not in (".html", ".htm", ".csv"):
        raise InputError(f"cannot write {path}: a report is .html or .csv")
    with replacing(path) as draft:
        if suffix == ".csv":
            _write_csv(draft, report)
        else:
            draft.write_text(page_of(report, records, span), "utf-8")


def _write_csv(path: Path, report: Report) -> None:
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        rows = csv.writer(file)
        rows.writerow(["table", *Item._fields])
        for table in report.tables:
            for item in table.items:
                rows.writerow(
                    _FORMULA.sub(r"\1'", one) if isinstance(one, str) else one for one in (table.title, *item)
                )


def page_of(report: Report, records: Records, span: Span) -> str:
    pages = Environment(loader=PackageLoader("inline.records"), autoescape=True, undefined=StrictUndefined)
    galleries = {kind: list(_pictures(records, kind, span)) for kind in get_args(PictureKind)}
    return pages.get_template("report.html").render(
        report=report, cells=cells, galleries=galleries, most_rows=PAGE_LOG_ROWS
    )


def _pictures(records: Records, kind: PictureKind, span: Span) -> Iterator[dict[str, Any]]:
    for picture in records.pictures(kind, span, PAGE_PICTURES, spread=True)[::-1]:
        verdict = picture["verdict"]
        spots = (f"{' or '.join(one['classes'])} {one['spot_mm2']:g} mm²" for one in verdict["piece"]["spots"])
        yield {
            "jpeg": base64.b64encode(records.images(picture["id"])[0]).decode(),
            "zoom": round(picture["mm_per_pixel"] * PIXELS_PER_MM, 3),
            "time": utc(picture["time"], "seconds"),
            "caption": verdict["reason"] or ", ".join([f"{verdict['piece']['length_mm']:.0f} mm", *spots]),
        }

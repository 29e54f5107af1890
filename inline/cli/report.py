from pathlib import Path
from typing import Annotated, Any

from typer import Option

from inline.cli.options import JsonOption, LineArgument
from inline.errors import InputError

SHIFT_HOURS, LOG_ROWS = 8.0, 10
TIME_HELP = "Such as 06:00, or 2031-03-09T06:00. Local time, unless it ends in Z or an offset."


def report(
    line: LineArgument,
    lot: Annotated[
        str | None, Option(help="With no lot and no time: the latest lot, or else the last 8 hours.")
    ] = None,
    since: Annotated[str | None, Option(metavar="TIME", help=TIME_HELP)] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Likewise; without it, now.")] = None,
    hours: Annotated[float | None, Option(min=0, max=1e5, help="A shift of this length, up to now.")] = None,
    lots: Annotated[bool, Option("--lots", help="List the lots instead.")] = False,
    output: Annotated[list[Path] | None, Option("--output", "-o", help="An .html or .csv file to write.")] = None,
    as_json: JsonOption = False,
) -> None:
    """A lot's or a shift's figures. The line need not be running."""
    import tomllib

    from msgspec.structs import asdict

    from inline.cli.output import console, print_json, print_table
    from inline.files.text import read_text
    from inline.line.control import is_running
    from inline.records.reading import Span, open_records, tidy
    from inline.records.report import report_of
    from inline.records.report_files import cells, write_report
    from inline.settings.places import find_line_file

    path = find_line_file(line)
    try:
        name = str(tomllib.loads(read_text(path)).get("name", path.stem))
    except tomllib.TOMLDecodeError:
        name = path.stem  # the records are still good
    with open_records(path, stopped=not is_running(path)) as records:
        if lots:
            return _list_lots(records.lots(), as_json)
        if (lot, since, until, hours) == (None,) * 4:
            lot = next((latest["name"] for latest in records.lots(1)), None)
        if lot is None and since is None and hours is None:
            hours = SHIFT_HOURS
        span = Span(lot and tidy(lot), *_times(since, until, hours))
        figures = report_of(records, name, span)
        for file in output or ():
            write_report(file, figures, records, span)
    if as_json:
        tables = {table.title: [item._asdict() for item in table.items] for table in figures.tables}
        return print_json(asdict(figures) | {"tables": tables})
    for table in figures.tables[: 1 if output else None]:
        shown = table.items[-LOG_ROWS:] if table.is_log else table.items
        console.print(table.title + f" (the last {len(shown)} of {len(table.items)})" * (shown != table.items))
        print_table(table.headings.values(), (cells(table, item) for item in shown))
        console.print()
    return console.print("".join(f"Wrote {file}.\n" for file in output or ()), end="")


def _list_lots(lots: list[dict[str, Any]], as_json: bool) -> None:
    from inline.cli.output import print_json, print_table
    from inline.records.report import utc

    lots = [lot | {key: utc(lot[key], "seconds") for key in ("opened", "closed")} for lot in lots]
    if as_json:
        return print_json({"lots": lots})
    rows = (
        [lot["name"], lot["product"], lot["opened"], lot["closed"] or "open", lot["who"], "marked" * lot["marked"]]
        for lot in lots
    )
    return print_table(["lot", "product", "opened", "closed", "by", ""], rows)


def _times(since: str | None, until: str | None, hours: float | None) -> tuple[float, float]:
    """Counts are kept by the minute, so these are too."""
    import math
    import time

    from inline.records.reading import MINUTE_S
    from inline.records.report import utc

    if since and until and hours is not None:
        raise InputError("give at most two of --since, --until and --hours")
    stop = _moment(until, time.time()) if until else math.inf
    start = _moment(since, min(stop - 1, time.time())) if since else -math.inf
    if hours is not None:
        start, stop = (start, start + 3600 * hours) if since else (min(stop, time.time()) - 3600 * hours, stop)
    if not start < stop:
        raise InputError("the report would end before it begins")
    start, stop = (at // MINUTE_S * MINUTE_S if math.isfinite(at) else at for at in (start, stop))
    try:
        utc(start), utc(stop)
    except ValueError as error:
        raise InputError(f"the report cannot reach so far: {error}") from error
    return start, stop


def _moment(text: str, latest: float) -> float:
    """A time of day is the last such, up to `latest`."""
    from datetime import datetime, time, timedelta

    try:
        if ":" not in text.strip()[:3]:
            return datetime.fromisoformat(text.strip()).timestamp()
        clock = time.fromisoformat(text.strip() if text.strip()[2:3] == ":" else f"0{text.strip()}")
        moment = datetime.combine(datetime.fromtimestamp(latest, clock.tzinfo), clock)
        return (moment - timedelta(days=moment.timestamp() > latest)).timestamp()
    except (ValueError, OverflowError) as error:
        raise InputError(f"{text!r} is not a time. {TIME_HELP}") from error

"""What alignment asks of a running line: recordings, and test shots."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

import msgspec

from inline.alignment.finding import Sighting, find_sheets
from inline.alignment.nozzles import require_true_scale
from inline.alignment.recorded import line_as_run, open_recorded
from inline.alignment.trains import Train
from inline.errors import InputError
from inline.line.control import GetStatus, MarkSheet, RecordLines, ask
from inline.settings.line import Line

BY = "inline align"
REFUSAL_S = 0.4  # in which the line says that it will not fire
SPARE_S = 120.0


class SheetPass(NamedTuple):
    line: Line  # as it ran
    sheet: Sighting  # by the first camera
    trains: tuple[Train, Train]


def require_standby(line_path: Path) -> None:
    if (state := ask(line_path, GetStatus())["state"]) != "standby":
        raise InputError(f"the line must be in standby, and its state is {state}. `inline ctl LINE stop` does that.")


def record(line_path: Path, seconds: float, begun: Callable[[], None]) -> Path:
    require_standby(line_path)
    begun()
    answer = ask(line_path, RecordLines(seconds=seconds, by=BY), seconds + SPARE_S)
    if answer["ended_early"]:
        raise InputError(f"the recording ended early: {answer['ended_early']}")
    return Path(answer["folder"])


def mark(line_path: Path, outlet: str, seconds: float, begun: Callable[[], None]) -> SheetPass:
    with ThreadPoolExecutor(1) as background:
        firing = background.submit(ask, line_path, MarkSheet(outlet=outlet, seconds=seconds, by=BY), seconds + SPARE_S)
        if wait([firing], REFUSAL_S).done:
            firing.result()
        folder = record(line_path, seconds, begun)
        line = line_as_run(folder, line_path)
        sheets = find_sheets(open_recorded(folder / f"{next(iter(line.cameras))}.hdr", line))
        trains = msgspec.convert(firing.result(), tuple[Train, Train])
    if len(sheets) > 1:
        raise InputError(f"{len(sheets)} sheets passed, and their marks cannot be told apart; pass only one")
    require_true_scale(line, sheets[0])
    return SheetPass(line, sheets[0], trains)

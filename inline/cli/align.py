"""`inline align`: guided measurements of the line's geometry."""

import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from inline.cli.options import JsonOption, LineArgument, OutputOption
from inline.errors import InputError

if TYPE_CHECKING:
    from inline.alignment.nozzles import Point, Strike
    from inline.alignment.results import Result
    from inline.cli.align_session import SheetPass

align = typer.Typer(help="Measure where the cameras and nozzles are.", no_args_is_help=True, rich_markup_mode=None)

SecondsOption = Annotated[float, Option(min=1, max=60, help="The time that you have to pass the sheet.")]
WriteOption = Annotated[
    bool | None, Option("--write/--no-write", help="Put the result in the line file. At a terminal, you are asked.")
]
TRIES = 3


@align.command()
def sheet(output: OutputOption) -> None:
    """Write the sheet to print, as .pdf, .svg or .png."""
    from inline.alignment.sheet import write_sheet
    from inline.cli.output import console

    write_sheet(output)
    console.print(f"Wrote {output}. Print it at 100%, on matt paper.")


@align.command()
def cameras(
    line: LineArgument,
    recording: Annotated[Path | None, Option(help="A recording of the sheet, in place of a new one.")] = None,
    seconds: SecondsOption = 6.0,
    write: WriteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find each camera's scale, direction and place, and the belt's scale, from the sheet passed under them."""
    from inline.alignment.cameras import align_cameras
    from inline.alignment.recorded import line_as_run, open_recorded
    from inline.cli.align_session import record
    from inline.cli.output import remarks
    from inline.settings.places import find_line_file

    path = find_line_file(line)
    advice = f"Pass the sheet under the cameras on the running belt, within {seconds:g} s."
    folder = recording or record(path, seconds, lambda: remarks.print(advice))
    ran = line_as_run(folder, path)
    result = align_cameras(ran, {name: open_recorded(folder / f"{name}.hdr", ran) for name in ran.cameras})
    _conclude(result, path, write, as_json)


@align.command()
def nozzles(
    line: LineArgument,
    outlet: Annotated[str | None, Option(help="Without one, the first.")] = None,
    passes: Annotated[int | None, Option(min=1, max=10, help="2 with an encoder, at different speeds; else 1.")] = None,
    seconds: SecondsOption = 6.0,
    write: WriteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find an outlet's distance, delay, direction and place, from the marks that test shots leave on a dusted sheet."""
    from inline.alignment.nozzles import align_nozzles
    from inline.alignment.trains import outlet_named
    from inline.cli.align_session import mark, require_standby
    from inline.cli.output import remarks
    from inline.settings.line import LineFile

    file = LineFile.read(line)
    name, encoder = outlet_named(file.line, outlet), bool(file.line.belt.encoder_counts_per_mm)
    require_standby(file.path)
    strikes: list[Strike] = []
    while len(strikes) < (passes or 1 + encoder):
        speed = "half its working speed or less" if encoder and len(strikes) % 2 else "its working speed"
        remarks.print(f"Pass {len(strikes) + 1}. Dust the sheet lightly, and run the belt at {speed}.")
        typer.prompt(f"Two valves of {name} will fire. Stand clear, and press Enter", "", show_default=False, err=True)
        advice = f"Pass the sheet down the middle of the belt, within {seconds:g} s."
        passed = mark(file.path, name, seconds, partial(remarks.print, advice))
        strikes.append(_read_marks(passed, name))
    _conclude(align_nozzles(passed.line, name, strikes), file.path, write, as_json)


def _read_marks(passed: "SheetPass", outlet: str) -> "Strike":
    from inline.alignment.nozzles import strike_of
    from inline.cli.output import remarks

    def read() -> "Strike":
        return strike_of(passed.line, outlet, passed.sheet, passed.trains, [_ask_point("dot"), _ask_point("dash")])

    for _ in range(TRIES - 1):
        try:
            return read()
        except InputError as error:
            remarks.print(f"That does not fit: {error}")
    return read()


def _ask_point(mark: str) -> "Point":
    from inline.alignment.sheet import SHEET_MM

    x_mm, y_mm = (
        typer.prompt(f"The middle of a whole {mark}: {axis}, in mm", value_proc=partial(_reading, size_mm), err=True)
        for axis, size_mm in zip("xy", SHEET_MM, strict=True)
    )
    return x_mm, y_mm


def _reading(size_mm: float, typed: str) -> float:
    with suppress(ValueError):
        if 0 <= (value := float(typed.strip().removesuffix("mm").replace(",", "."))) <= size_mm:
            return value
    raise typer.BadParameter(f"give one number from 0 to {size_mm:g}, as on the sheet's grid")


@align.command()
def labels(
    line: LineArgument,
    capture: Annotated[Path, Argument(metavar="CAPTURE", help="One camera's recording.")],
    labels: Annotated[Path, Argument(metavar="LABELS", help="The labels that were made on it.")],
    to: Annotated[Path, Option(help="Another camera's recording of the same belt.")],
    output: OutputOption,
) -> None:
    """Carry labels from one camera's recording over to another's."""
    from inline.alignment.labels import carry_labels
    from inline.alignment.recorded import open_recorded
    from inline.cli.output import console
    from inline.files.labels import check_labels_output, read_labels, write_labels
    from inline.settings.line import LineFile

    file = LineFile.read(line)
    inputs = [capture, labels, to, file.path]
    check_labels_output(output, inputs)
    source, target = open_recorded(capture, file.line), open_recorded(to, file.line)
    carried = carry_labels(read_labels(labels), source, target)
    write_labels(output, carried, inputs)
    console.print(f"Wrote {output}: {(carried.numbers > 0).sum():,} of {target.camera}'s pixels are labelled.")


def _conclude(result: "Result", path: Path, write: bool | None, as_json: bool) -> None:
    from inline.cli.output import console, print_json, print_table, remarks

    values = {".".join(key): pair for key, pair in result.values.items()}
    if not as_json:
        print_table(
            ["setting", "was", "measured"], ([key, *(str(one).lower() for one in pair)] for key, pair in values.items())
        )
        console.print("\n".join(result.remarks))
    if write is None:
        write = sys.stdin.isatty() and typer.confirm(f"Write these to {path}?", err=True)
    if write:
        result.write(path)
    remarks.print(f"Wrote {path}. Restart the line to use it." if write else "Nothing was written; --write does that.")
    if as_json:
        print_json(
            {"measured": {key: new for key, (_, new) in values.items()}, "remarks": result.remarks, "written": write}
        )

"""`inline sort`."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from inline.cli.options import Background, BackgroundOption, CapturesArgument, DarkOption, JsonOption, WhiteOption
from inline.cli.output import console, padded, progress_bar, remarks, width_of
from inline.cli.replay import compare_with_line
from inline.errors import InputError

if TYPE_CHECKING:
    from inline.cli.sort_job import Row, Sorted

PLACE = {"along_mm": " along mm", "across_mm": "across mm"}
FLAT_SIZES = {"length_mm": "length mm", "width_mm": "width mm", "area_mm2": "area mm²"}
FRUIT_SIZES = {"diameter_mm": "diameter mm", "inspected_share": "inspected"}


def sort(
    captures: CapturesArgument,
    model: Annotated[
        Path | None, Option(help="Without one, the recipe's; with neither, pieces are only measured.")
    ] = None,
    recipe: Annotated[Path | None, Option(help="Without one, only what is foreign or unreadable is ejected.")] = None,
    camera: Annotated[str | None, Option(help="Whose model to take, from a recipe that has several.")] = None,
    mm_per_pixel: Annotated[float, Option(help="Across the belt.")] = 1.0,
    mm_per_line: Annotated[float | None, Option(help="Along the belt, where that differs.")] = None,
    views: Annotated[
        str | None,
        Option(metavar="DEG,...", help="The captures show the same whole fruit, turned this far in each: 0,120,240."),
    ] = None,
    dark: DarkOption = None,
    white: WhiteOption = None,
    background: BackgroundOption = Background.BORDER,
    as_json: JsonOption = False,
) -> None:
    """Pieces, sizes and verdicts from recordings."""
    from tempfile import TemporaryDirectory

    from inline.cli.sort_job import SortJob
    from inline.grading.sorting_views import views_of
    from inline.parallel import in_processes

    for name, size in (("--mm-per-pixel", mm_per_pixel), ("--mm-per-line", mm_per_line)):
        if size is not None and not (math.isfinite(size) and 0.001 <= size <= 1000):
            raise InputError(f"{name} must be from 0.001 to 1000, not {size:g}")
    turns_deg = () if views is None else views_of(views, len(captures))
    job = SortJob(model, recipe, camera, mm_per_pixel, mm_per_line, turns_deg, dark, white, background)
    step = len(turns_deg) or 1
    with TemporaryDirectory() as scratch:
        orders = [(captures[at : at + step], Path(scratch, str(at))) for at in range(0, len(captures), step)]
        with progress_bar() as bar:
            batch = list(bar.track(in_processes(job, orders), len(orders), description="Sorting"))
        pieces, ejected = sum(one.pieces for one in batch), sum(one.ejected for one in batch)
        if not pieces:
            remarks.print(
                "No piece was found. Belt is what looks like the border; with --background none, all is product. "
                "Pieces under the recipe's ignore_below_mm2 are left out."
            )
        if as_json:
            _print_json(batch, ejected)
            return
        replayed = _print_table(batch, captures[::step])
    hint = "" if recipe else " With no --recipe, only what is foreign or unreadable is ejected."
    hint = f"\n{compare_with_line(replayed)}" if replayed else hint
    console.print(f"{pieces} pieces, of which {ejected} ejected.{hint}")


def _numbered(batch: Sequence[Sorted]) -> Iterator[Row]:
    """Through the whole batch. A recording's pieces keep the numbers that the line's stages give them."""
    for number, row in enumerate((row for one in batch for row in one.rows()), 1):
        if "on_the_line" not in row:
            row["id"] = number
        yield row


def _print_json(batch: Sequence[Sorted], ejected: int) -> None:
    from msgspec.json import encode

    sys.stdout.write('{"pieces":[')
    sys.stdout.writelines("," * bool(at) + encode(row).decode() for at, row in enumerate(_numbered(batch)))
    print(f'],"ejected":{ejected}}}')


def _print_table(batch: Sequence[Sorted], captures: Sequence[Path]) -> list[Row]:
    """Gives the pieces that came from a line's recordings."""
    sizes = PLACE | (FRUIT_SIZES if any(one.whole_fruit for one in batch) else FLAT_SIZES)
    forms = {key: f"{len(title)}{'.0%' if key == 'inspected_share' else '.1f'}" for key, title in sizes.items()}
    id_width = max(len("piece"), len(str(sum(one.pieces for one in batch))))
    name_width = width_of(["capture", *map(str, captures)])
    grade_width = width_of(["grade", *(grade for one in batch for grade in one.grades)])

    def show(number: object, capture: str, figures: Sequence[str], verdict: str, grade: str, why: str | None) -> None:
        named = [padded(capture, name_width)] * (len(captures) > 1)
        cells = f"{number:>{id_width}}", *named, *figures, verdict.ljust(7), padded(grade, grade_width), why or ""
        print("  ".join(cells).rstrip())

    show("piece", "capture", [*sizes.values()], "verdict", "grade", "why")
    replayed = []
    for row in _numbered(batch):
        figures = [format(math.nan if row.get(key) is None else row[key], form) for key, form in forms.items()]
        show(row["id"], row["capture"], figures, row["verdict"], row["grade"], row["reason"])
        if "on_the_line" in row:
            replayed.append(row)
    return replayed

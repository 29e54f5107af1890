import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from inline.cli.options import Background, BackgroundOption, CapturesArgument, DarkOption, JsonOption, WhiteOption
from inline.cli.replay import compare_with_line, recording_of, replayed_pieces
from inline.errors import InputError

if TYPE_CHECKING:
    from inline.grading.recipe import Recipe, SplitMerge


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
    from msgspec.structs import asdict

    from inline.cli.output import console, print_json, print_table, remarks
    from inline.files.settings import read_settings
    from inline.grading.geometry import Geometry
    from inline.grading.readers import reader_of
    from inline.grading.recipe import Recipe
    from inline.grading.sorting import recipe_for_pixels, sort_scan
    from inline.grading.sorting_views import sort_views, views_of
    from inline.settings.loading import naming
    from inline.spectra.scans import open_scan

    for name, size in (("--mm-per-pixel", mm_per_pixel), ("--mm-per-line", mm_per_line)):
        if size is not None and not (math.isfinite(size) and 0.001 <= size <= 1000):
            raise InputError(f"{name} must be from 0.001 to 1000, not {size:g}")
    limits = read_settings(recipe, Recipe) if recipe else None
    source = model or (_model_in(limits, camera) if limits else None)
    pieces: list[dict[str, Any]] = []
    turns_deg = () if views is None else views_of(views, len(captures))
    for first in range(0, len(captures), len(turns_deg) or 1):
        path, *other_views = captures[first : first + (len(turns_deg) or 1)]
        as_it_was = (dark, white, background, mm_per_pixel, mm_per_line) == (None, None, Background.BORDER, 1.0, None)
        if not turns_deg and (recording := recording_of(path, as_it_was)):
            pieces += replayed_pieces(recording, recipe, model, camera)
            continue
        scan = open_scan(path, dark, white, background)
        capture = scan.capture
        geometry = Geometry(capture.samples, mm_per_pixel, mm_per_line or mm_per_pixel)
        scans = [scan, *(open_scan(other, dark, white, background) for other in other_views)]
        with naming(str(path)):
            readers = [reader_of(source, one.capture.wavelengths_nm, one.capture.bands) for one in scans]
            task = limits or recipe_for_pixels(geometry), geometry
            verdicts = sort_views(scans, readers, *task, turns_deg) if turns_deg else sort_scan(scan, readers[0], *task)
            for verdict in verdicts:
                outcome = asdict(verdict)
                measures = {
                    key: value for key, value in asdict(outcome.pop("piece")).items() if key not in _OF_THE_LINE
                }
                if solid := measures.pop("solid"):
                    measures |= asdict(solid)
                pieces.append({"capture": str(path), **measures, "id": len(pieces) + 1, **outcome})

    ejected = sum(piece["verdict"] == "eject" for piece in pieces)
    if not pieces:
        remarks.print(
            "No piece was found. Belt is what looks like the border; with --background none, all is product. "
            "Pieces under the recipe's ignore_below_mm2 are left out."
        )
    if as_json:
        return print_json({"pieces": pieces, "ejected": ejected})
    sizes = {"along_mm": "along mm", "across_mm": "across mm"}
    if any("diameter_mm" in piece for piece in pieces):
        sizes |= {"diameter_mm": "diameter mm", "inspected_share": "inspected"}
    else:
        sizes |= {"length_mm": "length mm", "width_mm": "width mm", "area_mm2": "area mm²"}
    named = ["capture"] * (len(captures) > max(len(turns_deg), 1))
    print_table(
        ["piece", *named, *sizes.values(), "verdict", "grade", "why"],
        (
            [
                *(piece[key] for key in ("id", *named)),
                *(format(piece.get(key, math.nan), ".0%" if key == "inspected_share" else ".1f") for key in sizes),
                *(piece[key] or "" for key in ("verdict", "grade", "reason")),
            ]
            for piece in pieces
        ),
    )
    hint = "" if limits else " With no --recipe, only what is foreign or unreadable is ejected."
    if any("on_the_line" in piece for piece in pieces):
        hint = f"\n{compare_with_line(pieces)}"
    return console.print(f"{len(pieces)} pieces, of which {ejected} ejected.{hint}")


_OF_THE_LINE = ("whole", "in_gap")


def _model_in(recipe: "Recipe", camera: str | None) -> "Path | SplitMerge | None":
    if camera is None and len(set(recipe.models.values())) <= 1:
        return next(iter(recipe.models.values()), None)
    if camera not in recipe.models:
        raise InputError(f"give --model, or --camera with one of the recipe's: {', '.join(recipe.models)}")
    return recipe.models[camera]

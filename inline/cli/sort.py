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
    dark: DarkOption = None,
    white: WhiteOption = None,
    background: BackgroundOption = Background.BORDER,
    as_json: JsonOption = False,
) -> None:
    """Pieces, sizes and verdicts from recordings."""
    from msgspec.structs import asdict

    from inline.cli.output import console, print_json, print_table
    from inline.files.settings import read_settings
    from inline.grading.geometry import Geometry
    from inline.grading.readers import reader_of
    from inline.grading.recipe import Recipe
    from inline.grading.sorting import recipe_for_pixels, sort_scan
    from inline.settings.loading import naming
    from inline.spectra.scans import open_scan

    for name, size in (("--mm-per-pixel", mm_per_pixel), ("--mm-per-line", mm_per_line)):
        if size is not None and not (math.isfinite(size) and 0.001 <= size <= 1000):
            raise InputError(f"{name} must be from 0.001 to 1000, not {size:g}")
    limits = read_settings(recipe, Recipe) if recipe else None
    source = model or (_model_in(limits, camera) if limits else None)
    pieces: list[dict[str, Any]] = []
    for path in captures:
        as_it_was = (dark, white, background, mm_per_pixel, mm_per_line) == (None, None, Background.BORDER, 1.0, None)
        if recording := recording_of(path, as_it_was):
            pieces += replayed_pieces(recording, recipe, model, camera)
            continue
        scan = open_scan(path, dark, white, background)
        capture = scan.capture
        geometry = Geometry(capture.samples, mm_per_pixel, mm_per_line or mm_per_pixel)
        with naming(str(path)):
            reader = reader_of(source, capture.wavelengths_nm, capture.bands)
            for verdict in sort_scan(scan, reader, limits or recipe_for_pixels(geometry), geometry):
                outcome = asdict(verdict)
                measures = {
                    key: value for key, value in asdict(outcome.pop("piece")).items() if key not in _OF_THE_LINE
                }
                pieces.append({"capture": str(path), **measures, "id": len(pieces) + 1, **outcome})

    ejected = sum(piece["verdict"] == "eject" for piece in pieces)
    if as_json:
        return print_json({"pieces": pieces, "ejected": ejected})
    sizes = "along_mm", "across_mm", "length_mm", "width_mm", "area_mm2"
    named = ["capture"] * (len(captures) > 1)
    print_table(
        ["piece", *named, "along mm", "across mm", "length mm", "width mm", "area mm²", "verdict", "grade", "why"],
        (
            [
                *(piece[key] for key in ("id", *named)),
                *(f"{piece[key]:.1f}" for key in sizes),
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
    if camera is None and len(recipe.models) <= 1:
        return next(iter(recipe.models.values()), None)
    if camera not in recipe.models:
        raise InputError(f"give --model, or --camera with one of the recipe's: {', '.join(recipe.models)}")
    return recipe.models[camera]

"""The work of `inline sort` on one capture, which any process can do. Its pieces wait in a file, however many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict

from inline.cli.captures import require_same_scale
from inline.cli.replay import recording_of, replayed_pieces
from inline.errors import InputError
from inline.files.settings import read_settings
from inline.grading.geometry import Geometry
from inline.grading.readers import reader_of
from inline.grading.recipe import Recipe, SplitMerge
from inline.grading.sorting import recipe_for_pixels, sort_scan
from inline.grading.sorting_views import sort_views
from inline.models.model import Model
from inline.settings.loading import naming
from inline.spectra.scans import open_scan

Row = dict[str, Any]


@dataclass
class Sorted:
    file: Path  # a line of JSON for each piece
    pieces: int = 0
    ejected: int = 0
    grades: set[str] = field(default_factory=set)
    whole_fruit: bool = False

    def rows(self) -> Iterator[Row]:
        with self.file.open("rb") as file:
            yield from map(msgspec.json.decode, file)


@dataclass(frozen=True)
class SortJob:
    model: Path | None
    recipe: Path | None
    camera: str | None
    mm_per_pixel: float
    mm_per_line: float | None
    turns_deg: tuple[float, ...]
    dark: Path | None
    white: Path | None
    background: str

    def __call__(self, order: tuple[Sequence[Path], Path]) -> Sorted:
        """Takes a capture, or the views of the same fruit, and the file to write."""
        captures, path = order
        done = Sorted(path)
        with path.open("wb") as file:
            for row in self._rows(captures):
                file.write(msgspec.json.encode(row) + b"\n")
                done.pieces += 1
                done.ejected += row["verdict"] == "eject"
                done.grades.add(row["grade"])
                done.whole_fruit |= "diameter_mm" in row
        return done

    def _rows(self, captures: Sequence[Path]) -> Iterator[Row]:
        given = self.dark, self.white, self.background, self.mm_per_pixel, self.mm_per_line
        if not self.turns_deg and (recording := recording_of(captures[0], given == (None, None, "border", 1.0, None))):
            yield from replayed_pieces(recording, self.recipe, self.model, self.camera)
            return
        source, name = self._source, bytes(captures[0]).decode(errors="replace")
        scans = [open_scan(path, self.dark, self.white, self.background) for path in captures]
        geometry = Geometry(scans[0].capture.samples, self.mm_per_pixel, self.mm_per_line or self.mm_per_pixel)
        task = self._limits or recipe_for_pixels(geometry), geometry
        with naming(name):
            if isinstance(source, Model):
                require_same_scale(scans[0], source)
            readers = [reader_of(source, one.capture.wavelengths_nm, one.capture.bands) for one in scans]
            views = self.turns_deg
            verdicts = sort_views(scans, readers, *task, views) if views else sort_scan(scans[0], readers[0], *task)
            for verdict in verdicts:
                outcome = asdict(verdict)
                measures = asdict(outcome.pop("piece"))
                solid = measures.pop("solid")
                del measures["whole"], measures["in_gap"]  # only a line has them
                yield {"capture": name, **measures, **(asdict(solid) if solid else {}), **outcome}

    @cached_property
    def _limits(self) -> Recipe | None:
        return read_settings(self.recipe, Recipe) if self.recipe else None

    @cached_property
    def _source(self) -> Model | SplitMerge | None:
        source = self.model or (_model_in(self._limits, self.camera) if self._limits else None)
        return Model.load(source) if isinstance(source, Path) else source


def _model_in(recipe: Recipe, camera: str | None) -> Path | SplitMerge | None:
    if camera is None and len(set(recipe.models.values())) <= 1:
        return next(iter(recipe.models.values()), None)
    if camera not in recipe.models:
        raise InputError(f"give --model, or --camera with one of the recipe's: {', '.join(recipe.models)}")
    return recipe.models[camera]

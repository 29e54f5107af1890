"""Sorts a recording again, through the line's own stages in virtual time."""

import math
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from inline.files.settings import parse_settings
from inline.files.text import read_text
from inline.grading.recipe import Recipe
from inline.grading.verdicts import Piece
from inline.line.virtual import VirtualLine
from inline.records.playback import LEAD_MM
from inline.records.recordings import Recording, read_verdicts
from inline.settings.bundles import Bundle, Setup
from inline.settings.line import LineFile
from inline.settings.loading import load_calibration, load_setup
from inline.stages.events import VerdictGiven
from inline.stages.messages import Start

STEP_S = 0.004
EDGE_MM = 1.0
SAME_PLACE_MM = 2.0


@dataclass(frozen=True)
class Replayed:
    verdict: VerdictGiven
    on_the_line: VerdictGiven | None  # of the same piece, if the line saw one there


def replay(folder: Path, recipe: Path | None = None, models: dict[str, Path] | None = None) -> Iterator[Replayed]:
    """In the line's own millimetres. A piece that the recording's beginning or end cuts is left out."""
    recording, file = Recording.read(folder), LineFile.read(folder)
    bundles: list[Bundle] = [load_calibration(file, camera, n) for n, camera in enumerate(file.line.cameras, 1)]
    bundles.append(_setup(file, recipe or file.line.recipe, models or {}))
    given: dict[int, list[VerdictGiven]] = {}
    for one in read_verdicts(folder):
        given.setdefault(int(one.piece.along_mm // SAME_PLACE_MM), []).append(one)

    now_s = (recording.from_mm - LEAD_MM) / file.line.belt.speed_mm_s
    line = VirtualLine(file, bundles, lambda: now_s)
    try:
        line.tell("camera", Start(now_s))
        while not line.stages["grade"].finished:
            now_s += STEP_S
            line.step()
            for event in line.take_events():
                if isinstance(event, VerdictGiven) and _lies_within(event.piece, recording):
                    yield Replayed(event, _same_piece(event.piece, given))
    finally:
        line.close()


def _setup(file: LineFile, recipe: Path, models: dict[str, Path]) -> Setup:
    text = read_text(recipe)
    if models:
        parse_settings(text, Recipe, recipe)  # so that a mistake is told by its line in the file
        tables, given = tomllib.loads(text), {camera: str(path.absolute()) for camera, path in models.items()}
        text = tomlkit.dumps(tables | {"models": tables.get("models", {}) | given})
    return load_setup(file.line, recipe, 1, text)


def _lies_within(piece: Piece, recording: Recording) -> bool:
    reach_mm = piece.length_mm * abs(math.cos(math.radians(piece.angle_deg))) / 2 + piece.width_mm + EDGE_MM
    return recording.from_mm + reach_mm < piece.along_mm < recording.to_mm - reach_mm


def _same_piece(piece: Piece, given: dict[int, list[VerdictGiven]]) -> VerdictGiven | None:
    def distance_mm(one: VerdictGiven) -> float:
        return math.dist((one.piece.along_mm, one.piece.across_mm), (piece.along_mm, piece.across_mm))

    near = (one for step in (-1, 0, 1) for one in given.get(int(piece.along_mm // SAME_PLACE_MM) + step, ()))
    return min((one for one in near if distance_mm(one) < SAME_PLACE_MM), key=distance_mm, default=None)

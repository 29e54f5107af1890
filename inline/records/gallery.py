"""Chooses which pieces get a picture, and cuts it from the previews."""

import io
import math
import sqlite3
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, get_args

import msgspec
from msgspec.structs import replace
from numpy.typing import NDArray
from PIL import Image

from inline.grading.recipe import Recipe
from inline.grading.verdicts import Piece, decide
from inline.labels import RESERVED_NAMES
from inline.records.previews import PreviewRing
from inline.records.reading import PictureKind
from inline.settings.bundles import Setup
from inline.settings.line import Line
from inline.stages.base import KEPT_BUNDLES
from inline.stages.events import VerdictGiven

MARGIN_MM = 8.0
BURST = 10
NEAR_DEFECT, NEAR_SIZE = 2.0, 1.05  # a pass is borderline if this much more, or less, would have changed its grade
WAIT_S = 3.0  # for the previews to catch up with a verdict


def is_borderline(piece: Piece, recipe: Recipe) -> bool:
    spots = [
        replace(one, **{size: getattr(one, size) * NEAR_DEFECT for size in ("total_mm2", "spot_mm2", "length_mm")})
        for one in piece.spots
    ]
    sizes = ("area_mm2", "length_mm", "width_mm")
    nearly = [
        replace(piece, spots=spots, **{size: getattr(piece, size) * factor for size in sizes})
        for factor in (NEAR_SIZE, 1 / NEAR_SIZE)
    ]
    grade = decide(piece, recipe).grade
    return any(decide(one, recipe).grade != grade for one in nearly)


class Gallery:
    def __init__(self, line: Line, previews: Sequence[PreviewRing]):
        self._settings, self._previews = line.records, dict(zip(line.cameras, previews, strict=True))
        self._due = dict.fromkeys(get_args(PictureKind), -math.inf)
        self._setups: deque[tuple[Setup, Recipe]] = deque(maxlen=KEPT_BUNDLES + 2)
        self._waiting: deque[tuple[float, str, PictureKind, Piece, str, Setup]] = deque()
        self._bytes: dict[str, int] = {}  # by kind

    def prepare(self, setup: Setup) -> None:
        self._setups.append((setup, setup.recipe()))

    def consider(self, time: float, lot: str, verdict: VerdictGiven, text: str) -> None:
        made_by, piece = (verdict.made_by.recipe, verdict.made_by.models), verdict.piece
        for setup, recipe in list(self._setups):
            if (setup.recipe_digest, setup.model_digests) == made_by:
                if kind := self._kind(time, verdict, recipe):
                    every_s = 60 / getattr(self._settings.pictures_per_minute, kind)
                    self._due[kind] = max(self._due[kind], time - BURST * every_s) + every_s
                    self._waiting.append((time, lot, kind, piece, text, setup))
                return

    def _kind(self, time: float, verdict: VerdictGiven, recipe: Recipe) -> PictureKind | None:
        def due(kind: PictureKind) -> bool:
            if not (per_minute := getattr(self._settings.pictures_per_minute, kind)):
                return False
            return not time < self._due[kind] <= time + 60 / per_minute  # further off, the clock was set back

        if verdict.verdict == "eject":
            return "ejected" if due("ejected") else None
        if due("sampled"):
            return "sampled"
        return "borderline" if due("borderline") and is_borderline(verdict.piece, recipe) else None

    def store(self, database: sqlite3.Connection, now: float, room: bool) -> None:
        while self._waiting:
            time, lot, kind, piece, text, setup = self._waiting[0]
            end_mm = piece.along_mm + _reach_mm(piece)[0]
            if abs(now - time) < WAIT_S and any(ring.newest_mm < end_mm for ring in self._previews.values()):
                return
            self._waiting.popleft()
            for camera, mm_per_pixel, classes, images in self._cut(piece, setup) if room else ():
                size = sum(map(len, (*images, classes, text)))
                self._make_room(database, kind, size)
                row = time, lot, kind, camera, size, mm_per_pixel, classes, text, *images
                database.execute("INSERT INTO pictures VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def _cut(self, piece: Piece, setup: Setup) -> Iterator[tuple[str, float, str, tuple[bytes, bytes]]]:
        along_mm, across_mm = _reach_mm(piece)
        sides_mm = piece.across_mm - across_mm, piece.across_mm + across_mm
        for (camera, ring), names in zip(self._previews.items(), setup.class_names, strict=True):
            preview = ring.read(piece.along_mm - along_mm, piece.along_mm + along_mm, sides_mm)
            if preview.labels.any():
                images = encoded(preview.colours, "JPEG", quality=90), encoded(preview.labels, "PNG")
                yield camera, preview.mm_per_pixel, msgspec.json.encode([*RESERVED_NAMES, *names]).decode(), images

    def _make_room(self, database: sqlite3.Connection, kind: str, size: int) -> None:
        """Each kind has an equal share, so that a flood of ejections cannot push out the passes."""
        if kind not in self._bytes:
            (total,) = database.execute("SELECT total(bytes) FROM pictures WHERE kind = ?", [kind]).fetchone()
            self._bytes[kind] = int(total)
        self._bytes[kind] += size
        oldest = "SELECT id, bytes FROM pictures WHERE kind = ? ORDER BY id LIMIT 1"
        while self._bytes[kind] > self._settings.pictures_mb * 1e6 / len(self._due):
            if not (row := database.execute(oldest, [kind]).fetchone()):
                break
            database.execute("DELETE FROM pictures WHERE id = ?", row[:1])
            self._bytes[kind] -= row[1]

    def recount(self) -> None:
        """For when pictures have gone by other means."""
        self._bytes.clear()


def _reach_mm(piece: Piece) -> tuple[float, float]:
    """From its centre to the edge of its picture, along and across the belt."""
    cos, sin = (abs(turn(math.radians(piece.angle_deg))) for turn in (math.cos, math.sin))
    length_mm, width_mm = piece.length_mm / 2, piece.width_mm / 2
    return length_mm * cos + width_mm * sin + MARGIN_MM, length_mm * sin + width_mm * cos + MARGIN_MM


def encoded(pixels: NDArray[Any], form: str, **options: Any) -> bytes:
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, form, **options)
    return content.getvalue()

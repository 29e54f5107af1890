"""A recording is a folder that is also a line: raw lines as ENVI, with their positions, references and settings."""

import csv
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from inline.errors import InputError
from inline.files.text import read_text
from inline.settings.line import Line
from inline.stages.events import Provenance, VerdictGiven
from inline.stages.messages import Loss

FOLDER, DESCRIPTION, VERDICTS = "recordings", "recording.json", "verdicts.jsonl"
AS_RUN = "line-as-run.toml.txt"
VERSION = 1
UNFINISHED = ".partial-"


class Position(NamedTuple):
    """A row of a camera's CSV file: one line of its capture, or a gap."""

    line: int | None  # in the capture; None where there is no picture
    from_mm: float
    to_mm: float
    lamp: float  # what its reflectance was divided by
    lost: Loss | None  # why it was not inspected
    lines: int  # that the row stands for


class Recording(msgspec.Struct):
    version: int
    line: str  # its name
    began: str  # UTC
    why: str
    cameras: list[str]
    from_mm: float  # the belt that every camera covers
    to_mm: float
    made_by: Provenance
    ended_early: str | None = None  # and why

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / DESCRIPTION
        try:
            content: Any = msgspec.json.decode(read_text(path), type=dict)
            if isinstance(version := content.get("version"), int) and version > VERSION:
                raise InputError(f"{folder} has format {version}, newer than this release's {VERSION}: upgrade inline")
            return msgspec.convert(content, cls)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{path} is damaged: {error}") from error


def is_recording(path: Path) -> bool:
    return (path / DESCRIPTION).is_file()


def read_positions(path: Path) -> Iterator[Position]:
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        rows = csv.reader(file)
        try:
            if tuple(next(rows, ())) != Position._fields:
                raise ValueError(f"the columns must be {', '.join(Position._fields)}")
            for line, from_mm, to_mm, lamp, lost, lines in filter(None, rows):
                sizes = float(from_mm), float(to_mm), float(lamp)
                if not (-1e12 < sizes[0] <= sizes[1] < 1e12 and 0 <= sizes[2] < 100 and (line or lost)):
                    raise ValueError("that is no place on the belt")
                yield Position(int(line) if line else None, *sizes, Loss[lost.upper()] if lost else None, int(lines))
        except (ValueError, KeyError, csv.Error) as error:
            raise InputError(f"{path}:{rows.line_num}: {error}") from error


def read_verdicts(folder: Path) -> list[VerdictGiven]:
    """Those that the line gave."""
    try:
        return msgspec.json.Decoder(VerdictGiven).decode_lines((folder / VERDICTS).read_bytes())
    except msgspec.DecodeError as error:
        raise InputError(f"{folder / VERDICTS} is damaged: {error}") from error


def lack_of_room(folder: Path, line: Line) -> str | None:
    """Pictures and recordings leave the last of the disk to the lots' records."""
    free_mb, least_mb = shutil.disk_usage(folder).free / 1e6, line.records.least_free_mb
    return f"only {free_mb:.0f} MB are free, so no pictures or recordings are kept" if free_mb < least_mb else None


def make_room(newest: Path, needed_bytes: float, quota_bytes: float) -> None:
    """Deletes the oldest recordings beside that one, and any that was left unfinished. Nothing else is touched."""
    folder = newest.parent
    for path in folder.glob(f"{UNFINISHED}*"):
        shutil.rmtree(path)
    sizes = {
        path: sum(file.stat().st_size for file in path.iterdir() if file.is_file())
        for path in sorted(folder.glob("[0-9]*Z"))
        if is_recording(path) and not path.is_symlink()
    }
    excess_bytes = sum(sizes.values()) + needed_bytes - quota_bytes
    for path, size in sizes.items():
        if excess_bytes > 0 and path != newest:
            shutil.rmtree(path)
            excess_bytes -= size

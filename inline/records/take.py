"""One recording in the making: takes a stretch of belt out of the rings, for another thread to write."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from typing import Any

import msgspec
from numpy.typing import NDArray

from inline.errors import InputError
from inline.records.recording_files import RecordingWriter
from inline.records.recordings import FOLDER, VERSION, Position, Recording, lack_of_room, make_room
from inline.settings.bundles import Calibration, Setup
from inline.settings.line import Line, LineFile
from inline.settings.places import state_folder
from inline.stages.events import Provenance, VerdictGiven
from inline.stages.messages import Loss, Strip
from inline.stages.ring import Ring

WAITING_BYTES = 256 << 20  # for the disk
ROW_BYTES = 50  # of a position
PICTURED = (None, Loss.NO_REFERENCES, Loss.LAMP, Loss.FROZEN)  # strips whose lines are in the ring


def bytes_a_second(line: Line) -> float:
    return sum(mount.lines_per_s * (mount.line_bytes + ROW_BYTES) for mount in line.mounts)


class Take:
    """It ends where every camera has passed `to_mm`, or at `end`. It has one recipe and one set of references."""

    def __init__(
        self,
        file: LineFile,
        rings: Sequence[Ring],
        disk: Executor,
        settings: tuple[Setup, Sequence[Calibration]],
        stretch_mm: tuple[float, float],
        seconds: float,
        why: str,
    ):
        self._line, self._rings, self._disk, self._why = file.line, rings, disk, why
        self._setup, self._calibrations = settings
        self._from_mm, self._to_mm = stretch_mm
        self._began = datetime.now(UTC)
        self._folder = state_folder(file.path) / FOLDER / (f"{self._began:%Y-%m-%dT%H-%M-%S.%f}"[:-3] + "Z")
        self._writer = RecordingWriter(self._folder, file, *settings)
        self._first_mm, self._last_mm = [math.inf] * len(rings), [-math.inf] * len(rings)
        self._lines, self._frame_entry = [0] * len(rings), [-1] * len(rings)
        self._verdicts: list[bytes] = []
        self._copied_bytes = self._written_bytes = 0  # each is raised by one thread only
        self._ended_early: str | None = None
        self.done: Future[dict[str, Any]] = Future()
        self.ended = self.outran_the_disk = False
        self._write(partial(self._begin, seconds * bytes_a_second(file.line)))

    def _write(self, work: Callable[[], None]) -> None:
        def attempt() -> None:
            try:
                if not self.done.done():
                    work()
            except Exception as error:
                self.ended = True
                self.done.set_exception(InputError(f"the recording is lost: {error}"))
                self._writer.abandon(error)

        self._disk.submit(attempt)

    def _begin(self, expected_bytes: float) -> None:
        make_room(self._folder, expected_bytes, self._line.records.recordings_mb * 1e6)
        self._require_room()
        self._writer.begin()

    def _require_room(self) -> None:
        if lack := lack_of_room(self._folder.parents[1], self._line):
            raise InputError(lack)

    def suits(self, strip: Strip) -> bool:
        numbers = self._setup.number, self._setup.number, self._calibrations[strip.camera].number
        return (strip.setup, strip.former_setup, strip.calibration) == numbers

    def add(self, strips: Sequence[Strip], verdicts: Sequence[bytes]) -> None:
        self._verdicts += verdicts
        for camera in range(len(self._rings)):
            lines, positions = list[NDArray[Any]](), list[Position]()
            for strip in strips:
                wanted = strip.edges_mm[-1] >= self._from_mm and strip.edges_mm[0] <= self._to_mm
                if strip.camera == camera and wanted and (cause := self._copy(strip, lines, positions)):
                    self._ended_early = cause
                    break
            self._copied_bytes += sum(strip.nbytes for strip in lines)
            self._write(partial(self._append, camera, lines, positions))
        if self._copied_bytes - self._written_bytes > WAITING_BYTES:
            self._ended_early, self.outran_the_disk = "the disk is too slow", True
        if self._ended_early or min(self._last_mm) >= self._to_mm:
            self.end()

    def _copy(self, strip: Strip, lines: list[NDArray[Any]], positions: list[Position]) -> str | None:
        """Returns why the recording cannot go on, if it cannot."""
        camera, edges_mm = strip.camera, strip.edges_mm
        if not self.suits(strip):
            return "the recipe or the references were changed"
        if strip.loss not in PICTURED:
            positions.append(Position(None, edges_mm[0], edges_mm[-1], 0, strip.loss, strip.lines))
        elif (first := self._copy_lines(strip, lines)) is None:
            return "the computer was too busy to copy the lines in time" if self._lines[camera] else None
        else:
            if strip.loss:
                step_mm = (edges_mm[-1] - edges_mm[0]) / strip.lines
                edges_mm = [*(round(edges_mm[0] + n * step_mm, 3) for n in range(strip.lines)), edges_mm[-1]]
            places = enumerate(pairwise(edges_mm), first)
            positions += (Position(line, *place_mm, strip.lamp, strip.loss, 1) for line, place_mm in places)
        self._first_mm[camera], self._last_mm[camera] = min(self._first_mm[camera], edges_mm[0]), edges_mm[-1]
        return None

    def _copy_lines(self, strip: Strip, lines: list[NDArray[Any]]) -> int | None:
        """Returns the strip's first line in the capture. An area camera's frames are kept whole."""
        camera, mount = strip.camera, self._line.mounts[strip.camera]
        rows, ring = mount.area_rows, self._rings[camera]
        start, stop = strip.entry // rows * rows, math.ceil((strip.entry + strip.lines) / rows) * rows
        if start == self._frame_entry[camera] and mount.format.area:
            start += rows
        if start < stop:
            copy = ring.view(start, stop - start).copy()
            if not ring.holds(start):
                return None
            lines.append(copy)
        self._lines[camera] += stop - start
        self._frame_entry[camera] = stop - rows
        return self._lines[camera] - (stop - strip.entry)

    def _append(self, camera: int, lines: list[NDArray[Any]], positions: list[Position]) -> None:
        self._require_room()
        self._writer.add(camera, lines, positions)
        self._written_bytes += sum(strip.nbytes for strip in lines)

    def end(self, early: str | None = None) -> None:
        if not self.ended:
            self.ended, self._ended_early = True, self._ended_early or early
            self._write(self._finish)

    def _finish(self) -> None:
        cameras = list(self._line.cameras)
        if silent := [camera for camera, lines in zip(cameras, self._lines, strict=True) if not lines]:
            raise InputError(self._ended_early or f"no lines of {silent[0]} could be had in time")
        references = {camera: one.digest for camera, one in zip(cameras, self._calibrations, strict=True)}
        made_by = Provenance(self._setup.recipe_digest, self._setup.model_digests, references)
        from_mm, to_mm, began = max(self._first_mm), min(self._last_mm), self._began.isoformat(timespec="milliseconds")
        recording = Recording(
            VERSION, self._line.name, began, self._why, cameras, from_mm, to_mm, made_by, self._ended_early
        )
        decode = msgspec.json.Decoder(VerdictGiven).decode
        self._writer.finish(recording, [one for one in self._verdicts if from_mm < decode(one).piece.along_mm < to_mm])
        make_room(self._folder, 0, self._line.records.recordings_mb * 1e6)  # on a slow belt it took longer
        self.done.set_result(
            {
                "folder": str(self._folder),
                "captures": {camera: str(self._folder / f"{camera}.hdr") for camera in cameras},
                "lines": dict(zip(cameras, self._lines, strict=True)),
                "ended_early": self._ended_early,
            }
        )

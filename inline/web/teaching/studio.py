"""What the teaching page can ask for."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta
from starlette.routing import Route

from inline.errors import InputError
from inline.files.colours import hex_colour
from inline.files.writing import replacing
from inline.line.control import RecordLines, ask
from inline.models.model import Model
from inline.settings.bundles import digest_of
from inline.training.classifiers import CLASSIFIERS
from inline.training.summary import describe
from inline.web.api import changing, looking
from inline.web.folder import LineFolder
from inline.web.revisions import Revisions
from inline.web.teaching.jobs import Job, Jobs
from inline.web.teaching.library import (
    KINDS,
    Opened,
    keep,
    labels_path,
    list_captures,
    locate,
    name_of_recorded,
    open_in,
)
from inline.web.teaching.sending import Sending, send
from inline.web.teaching.sheet import Sheet
from inline.web.teaching.stretch import Levels, Stretch
from inline.web.teaching.work import DRAFT, Draft, News, Place, Proposal, Propose, Train

OPEN_STRETCHES, OPEN_SHEETS = 3, 8

Index = Annotated[int, Meta(ge=0, le=1 << 40)]
Number = Annotated[int, Meta(ge=0, le=255)]
Name = Annotated[str, Meta(max_length=60)]


class Look(Place, frozen=True):
    band: Index = 0
    line: Index = 0
    sample: Index = 0
    shape_only: bool = False


class Edit(Place, frozen=True, tag_field="edit", tag=str.lower):
    pass


class Paint(Edit, frozen=True):
    number: Number
    first: Index  # pixel of the stretch, in reading order
    bits: bytes  # one for each pixel from there on


class Add(Edit, frozen=True):
    name: Name


class Rename(Edit, frozen=True):
    number: Number
    name: Name


class Remove(Edit, frozen=True):
    number: Number | None  # None: every class


class Undo(Edit, frozen=True):
    pass


class Redo(Edit, frozen=True):
    pass


class Recording(msgspec.Struct):
    seconds: Annotated[float, Meta(gt=0, le=60)]


class Studio:
    def __init__(self, folder: LineFolder, revisions: Revisions):
        self._folder, self._revisions, self.jobs = folder, revisions, Jobs(folder.file.path)
        self._looking, self._editing = threading.RLock(), threading.RLock()
        self._opened = lru_cache(OPEN_STRETCHES)(self._open)
        self._sheets: dict[str, Sheet] = {}

    @property
    def routes(self) -> list[Route]:
        looks = (self.captures, self.capture, self.colour, self.band, self.spectrum, self.scores, self.variances)
        more = (self.labels, self.label_picture, self.model, self.model_picture)
        return [
            *(looking(f"teach/{look.__name__}", look) for look in (*looks, *more)),
            *(
                changing(f"teach/{change.__name__}", change)
                for change in (self.record, self.edit, self.propose, self.train, self.send)
            ),
            looking("teach/job", self.jobs.latest),
            changing("teach/stop", self.jobs.stop),
        ]

    def _open(self, capture: str, page: int, belt: bool, stamps: object) -> tuple[Opened, Stretch]:
        opened = open_in(self._folder, capture, belt)
        return opened, Stretch(opened.scan, page)

    def _at(self, place: Place) -> tuple[Opened, Stretch]:
        """Opened afresh when the capture or the line's references have changed."""
        file = self._folder.file
        references = (file.reference_path(camera, kind) for camera in file.line.cameras for kind in KINDS)
        paths = (locate(self._folder, place.capture), *references)
        stamps = ((path, path.stat().st_mtime_ns) for path in paths if path.exists())
        with self._looking:
            return self._opened(place.capture, place.page, place.belt, tuple(stamps))

    def _sheet(self, place: Place) -> Sheet:
        capture = self._at(place)[0].scan.capture
        path, shape = labels_path(self._folder, place.capture), (capture.lines, capture.samples)
        sheet = self._sheets.pop(str(path), None)
        if sheet is None or sheet.is_stale or sheet.numbers.shape != shape:
            sheet = Sheet(path, shape)
        self._sheets = dict([*self._sheets.items(), (str(path), sheet)][-OPEN_SHEETS:])
        return sheet

    def captures(self) -> dict[str, Any]:
        whole_fruit = any(mount.views_deg for mount in self._folder.file.line.mounts)
        return {"captures": list_captures(self._folder), "classifiers": list(CLASSIFIERS), "whole_fruit": whole_fruit}

    def record(self, wanted: Recording, by: str) -> list[str]:
        done = ask(self._folder.file.path, RecordLines(by=by, seconds=wanted.seconds), wanted.seconds + 60)
        return [name_of_recorded(Path(capture)) for capture in done["captures"].values()]

    def capture(self, place: Place) -> dict[str, Any]:
        opened, stretch = self._at(place)
        capture, nm = opened.scan.capture, opened.scan.capture.wavelengths_nm
        return {
            "lines": len(stretch.lines),
            "samples": capture.samples,
            "bands": capture.bands,
            "wavelengths_nm": None if nm is None else nm.tolist(),
            "first_line": stretch.lines.start,
            "all_lines": capture.lines,
            "pages": stretch.pages,
            "calibration": opened.calibration,
            "labels": self._folder.name_of(labels_path(self._folder, place.capture)),
        }

    def colour(self, place: Place) -> Levels:
        with self._looking:
            return self._at(place)[1].colour

    def band(self, look: Look) -> Levels:
        with self._looking:
            return self._at(look)[1].band(look.band)

    def spectrum(self, look: Look) -> dict[str, list[float]]:
        return self._at(look)[1].spectrum(look.line, look.sample)

    def scores(self, look: Look) -> Levels:
        with self._looking:
            return self._at(look)[1].scores(look.shape_only)[0]

    def variances(self, look: Look) -> list[float]:
        with self._looking:
            return self._at(look)[1].scores(look.shape_only)[1]

    def labels(self, place: Place) -> dict[str, Any]:
        with self._editing:
            return self._sheet(place).summary()

    def label_picture(self, place: Place) -> Levels:
        lines = self._at(place)[1].lines
        with self._editing:
            return self._sheet(place).numbers[lines.start : lines.stop]

    def edit(self, edit: Paint | Add | Rename | Remove | Undo | Redo) -> dict[str, Any]:
        stretch = self._at(edit)[1]
        with self._editing:
            keep(self._folder, edit.capture)
            sheet = self._sheet(edit)
            before = sheet.revision
            match edit:
                case Paint():
                    chosen = np.flatnonzero(np.unpackbits(np.frombuffer(edit.bits, np.uint8)))
                    sheet.paint(edit.number, stretch.lines.start * stretch.capture.samples + edit.first, chosen)
                case Add():
                    sheet.add(edit.name)
                case Rename():
                    sheet.rename(edit.number, edit.name)
                case Remove():
                    sheet.remove(edit.number)
                case Undo():
                    sheet.undo()
                case Redo():
                    sheet.redo()
            return sheet.summary() | {"before": before}

    def propose(self, order: Propose) -> Job:
        def adopt(found: News) -> None:
            assert isinstance(found, Proposal)
            numbers = np.frombuffer(found.numbers, np.uint8).reshape(-1, found.samples)
            with self._editing:
                self._sheet(order).adopt(numbers, found.first_line, order.within)

        with self._editing:
            keep(self._folder, order.capture)
        return self.jobs.start(order, adopt)

    def train(self, order: Train) -> Job:
        def store(draft: News) -> None:
            with replacing(self._folder.own / DRAFT) as temporary:
                temporary.write_bytes(msgspec.json.encode(draft))

        return self.jobs.start(order, store)

    def draft(self) -> Draft:
        if not (self._folder.own / DRAFT).exists():
            raise InputError("no model has been trained yet")
        return msgspec.json.decode((self._folder.own / DRAFT).read_bytes(), type=Draft)

    def model(self) -> dict[str, Any] | None:
        if not (self._folder.own / DRAFT).exists():
            return None
        draft, cameras = self.draft(), self._folder.file.line.cameras
        model = Model.from_bytes(draft.model)
        classes = zip(model.class_names, map(hex_colour, model.class_numbers), strict=True)
        return {
            "digest": digest_of(draft.model),
            "classes": [{"name": name, "colour": colour} for name, colour in classes],
            "scores": model.scores,
            "sections": [section._asdict() for section in describe(model)],
            "captures": draft.captures,
            "camera": draft.camera,
            "cameras": {name: mount.lines_per_s for name, mount in cameras.items()},
            "lines_per_s": draft.lines_per_s,
            "command": draft.command,
        }

    def model_picture(self, place: Place) -> Levels:
        return self._at(place)[1].classified(Model.from_bytes(self.draft().model))

    def send(self, sending: Sending, by: str) -> dict[str, Any]:
        return send(self._folder, self._revisions, self.draft(), sending, by)

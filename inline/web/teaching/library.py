"""The captures in a line's folder, and the references and labels that go with each."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import msgspec
import numpy as np

from inline.errors import InputError
from inline.files.captures import Capture, open_capture
from inline.files.images import PICTURE_SUFFIXES, TIFF_SUFFIXES
from inline.files.lumo import LUMO_REFERENCES
from inline.records.recordings import FOLDER as RECORDINGS
from inline.records.recordings import UNFINISHED
from inline.settings.line import ReferenceKind
from inline.settings.loading import recorded_references
from inline.settings.reference_files import belt_of, open_reference, references_of
from inline.spectra.scans import Scan, open_scan, scan_of
from inline.web.folder import LineFolder

LABELS, TEACHING = "-labels", "teaching"
KINDS: tuple[ReferenceKind, ...] = get_args(ReferenceKind)


class Listed(msgspec.Struct):
    path: str
    labelled: bool
    changed: float  # UTC seconds


@dataclass(frozen=True)
class Opened:
    scan: Scan
    camera: str | None  # the line's camera that could have taken it
    calibration: str  # in words
    references: tuple[Path, ...] = ()  # dark and white, where `inline train` must be told of them


def labels_path(folder: LineFolder, name: str) -> Path:
    capture = folder.inside(name)
    return folder.inside(capture.with_name(f"{capture.stem}{LABELS}.png"))


def name_of_recorded(capture: Path) -> str:
    """The line's own recordings go by the names that they will have once they are kept."""
    return f"{TEACHING}/{capture.parent.name}/{capture.name}"


def locate(folder: LineFolder, name: str) -> Path:
    path = folder.inside(name)
    recorded = folder.state / RECORDINGS / path.parent.name / path.name
    if not path.exists() and name == name_of_recorded(recorded):
        path = folder.inside(recorded)
    if not path.is_file():
        raise InputError(f"there is no capture {name} in the line's folder")
    return path


def keep(folder: LineFolder, name: str) -> None:
    """Links a recording to where the line's disk quota does not delete it."""
    source, target = locate(folder, name).parent, folder.inside(name).parent
    if source != target:
        draft = target.with_name(UNFINISHED + target.name)
        shutil.rmtree(draft, ignore_errors=True)
        same_disk = source.stat().st_dev == folder.root.stat().st_dev
        shutil.copytree(source, draft, symlinks=True, copy_function=os.link if same_disk else shutil.copy2)
        draft.rename(target)


def list_captures(folder: LineFolder) -> list[Listed]:
    """The newest first."""
    references = {folder.file.reference_path(camera, kind) for camera in folder.file.line.cameras for kind in KINDS}
    paths = {name_of_recorded(path): path for path in (folder.state / RECORDINGS).glob("[!.]*/*.hdr")}
    paths |= {folder.name_of(path): path for path in folder.files(".hdr", ".npy", *PICTURE_SUFFIXES, *TIFF_SUFFIXES)}
    found = [
        Listed(name, (folder.root / name).with_name(f"{path.stem}{LABELS}.png").is_file(), path.stat().st_mtime)
        for name, path in paths.items()
        if path not in references
        and not path.is_relative_to(folder.root / "references")
        and not path.stem.endswith(LABELS)
        and not path.name.startswith(LUMO_REFERENCES)
    ]
    return sorted(found, key=lambda one: -one.changed)


def open_in(folder: LineFolder, name: str, belt: bool = True) -> Opened:
    """With its own references; failing those, with the line's if it is counts from one of the line's cameras."""
    path, background = locate(folder, name), "border" if belt else "none"
    capture = open_capture(path)
    camera = _camera_of(folder, capture)
    if all(folder.inside(path.with_suffix(suffix)).exists() for suffix in (".references", ".belt")):
        references, empty_belt = recorded_references(path)
        return Opened(Scan(capture, references, empty_belt if belt else None), camera, "with its own references")
    if capture.dark or capture.white:
        dark, white = (own and folder.inside(own) for own in (capture.dark, capture.white))
        return Opened(open_scan(path, dark, white, background), camera, "with its own references")
    if camera is None or capture.scale != 1 or capture.dtype.kind != "u":
        return Opened(scan_of(capture, None, background), camera, "taken as calibrated")
    paths = [folder.inside(folder.file.reference_path(camera, kind)) for kind in KINDS]
    dark_lines, white_lines, empty = (open_reference(folder.file, camera, kind) for kind in KINDS)
    references = references_of(folder.file, camera, dark_lines, white_lines)
    scan = Scan(capture, references, belt_of(empty, references) if belt else None)
    return Opened(scan, camera, "with the line's present references", tuple(paths[:2]))


def _camera_of(folder: LineFolder, capture: Capture) -> str | None:
    cameras = folder.file.line.cameras
    for name in sorted(cameras, key=lambda name: name != capture.fields.get("camera")):
        form, nm = cameras[name].format, capture.wavelengths_nm
        if (form.samples, form.bands) == (capture.samples, capture.bands) and (
            nm is None or not form.wavelengths_nm or np.allclose(nm, form.wavelengths_nm, rtol=0, atol=1)
        ):
            return name
    return None

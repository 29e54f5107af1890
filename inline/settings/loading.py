"""Reads a recipe with its models, or a camera's references, and refuses whatever does not fit the line."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

from inline.errors import InputError
from inline.files.settings import did_you_mean, parse_settings
from inline.files.text import read_text
from inline.grading.inspection import Inspection
from inline.grading.readers import reader_of
from inline.grading.recipe import Recipe
from inline.models.model import Model
from inline.settings.bundles import Calibration, Setup, digest_of
from inline.settings.line import Line, LineFile, ReferenceKind, is_of_a_line
from inline.settings.reference_files import belt_of, open_reference, references_of, times_taken
from inline.settings.replay import ReplaySettings
from inline.spectra.background import Belt
from inline.spectra.lamp import shows_lamp
from inline.spectra.references import References
from inline.spectra.scans import open_scan


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Puts a file and key in front of any refusal."""
    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(f"{place}: {error}") from error


def load_setup(line: Line, recipe_path: Path, number: int, text: str | None = None) -> Setup:
    """`text` stands in for what the file holds."""
    text = read_text(recipe_path) if text is None else text
    if is_of_a_line(text):
        raise InputError(f"{recipe_path} is a line file, not a recipe")
    recipe = parse_settings(text, Recipe, recipe_path)
    for outlet in sorted(recipe.outlets - line.outlets.keys()):
        raise InputError(f"{recipe_path}: the line has no outlet {outlet!r}{did_you_mean(outlet, line.outlets)}")
    for camera in recipe.models:
        with naming(f"{recipe_path}: models.{camera}"):
            line.camera_named(camera)

    models, class_names = {}, []
    for camera, mount in line.cameras.items():
        with naming(f"{recipe_path}: models.{camera}"):
            if (source := recipe.models.get(camera)) is None:
                raise InputError("is missing, and each camera needs a model")
            model = Model.load(source) if isinstance(source, Path) else source
            class_names.append(reader_of(model, mount.format.wavelengths_nm, mount.format.bands).class_names)
            if isinstance(source, Path):
                models[camera] = source.read_bytes()
    with naming(str(recipe_path)):
        Inspection(recipe, line.geometries, class_names)
    digests = {camera: digest_of(content) for camera, content in models.items()}
    return Setup(number, class_names, str(recipe_path), text, digest_of(text.encode()), models, digests)


def recorded_references(capture: Path) -> tuple[References, Belt]:
    """Those that were in use when `inline ctl record` wrote a capture."""
    references, belt = _recorded_bytes(capture)
    return References.from_bytes(references, f"{capture}'s references"), Belt.from_bytes(belt, f"{capture}'s belt")


def _recorded_bytes(capture: Path) -> tuple[bytes, bytes]:
    references, belt = capture.with_suffix(".references"), capture.with_suffix(".belt")
    if not references.exists():
        raise InputError(f"{capture} was recorded with no references")
    return references.read_bytes(), belt.read_bytes()


def load_calibration(file: LineFile, camera: str, number: int) -> Calibration:
    mount, taken = file.line.cameras[camera], dict[str, str]()
    stored: tuple[bytes, bytes] | None = None
    with naming(f"{file.path}: cameras.{camera}"):
        if isinstance(mount.device, ReplaySettings) and mount.device.recorded:
            references, belt = recorded_references(mount.device.capture)
            stored = _recorded_bytes(mount.device.capture)  # so that the hash is the line's
        elif isinstance(mount.device, ReplaySettings):
            scan = open_scan(mount.device.capture, mount.dark, mount.white, "none" if mount.belt else "border")
            references = scan.references
            belt = scan.belt or belt_of(open_reference(file, camera, "belt"), references)
        else:
            captures = {kind: open_reference(file, camera, kind) for kind in get_args(ReferenceKind)}
            references = references_of(file, camera, captures["dark"], captures["white"])
            belt = belt_of(captures["belt"], references)
            if not (mount.white_strip or shows_lamp(belt)):
                raise InputError(
                    "the belt is so dark that a failed lamp would look like empty belt. "
                    "Fix a white strip beside it, and give its columns as white_strip."
                )
            taken = times_taken(captures)
    stored, index = stored or (references.to_bytes(), belt.to_bytes()), list(file.line.cameras).index(camera)
    digest = digest_of(b"".join(stored))
    return Calibration(
        number, index, stored[0], stored[1], digest, references.exposure_us, references.dead_cells, taken
    )

"""Reads a recipe with its models, or a camera's references, and refuses whatever does not fit the line."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inline.errors import InputError
from inline.files.captures import open_capture
from inline.files.settings import did_you_mean, parse_settings
from inline.files.text import read_text
from inline.grading.inspection import Inspection
from inline.grading.readers import reader_of
from inline.grading.recipe import Recipe
from inline.models.model import Model
from inline.settings.bundles import Calibration, Setup, digest_of
from inline.settings.line import Line, LineFile
from inline.settings.replay import ReplaySettings
from inline.spectra.background import Belt
from inline.spectra.references import References, mean_line, require_same_exposure
from inline.spectra.scans import open_scan


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Puts a file and key in front of any refusal."""
    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(f"{place}: {error}") from error


def load_setup(line: Line, recipe_path: Path, number: int) -> Setup:
    text = read_text(recipe_path)
    recipe = parse_settings(text, Recipe, recipe_path)
    for outlet in sorted(recipe.outlets - line.outlets.keys()):
        raise InputError(f"{recipe_path}: the line has no outlet {outlet!r}{did_you_mean(outlet, line.outlets)}")
    for camera in sorted(recipe.models.keys() - line.cameras.keys()):
        raise InputError(f"{recipe_path}: models.{camera}: the line's cameras are {', '.join(line.cameras)}")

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


def load_calibration(file: LineFile, camera: str, number: int) -> Calibration:
    mount = file.line.cameras[camera]
    with naming(f"{file.path}: cameras.{camera}"):
        if isinstance(mount.device, ReplaySettings):
            scan = open_scan(mount.device.capture, mount.dark, mount.white, "none" if mount.belt else "border")
            references = scan.references
            belt = scan.belt or Belt.of_capture(open_capture(file.reference_path(camera, "belt")), references)
        else:
            references, belt = _stored_references(file, camera)
    stored = references.to_bytes(), belt.to_bytes()
    index = list(file.line.cameras).index(camera)
    return Calibration(
        number, index, *stored, digest_of(b"".join(stored)), references.exposure_us, references.dead_cells
    )


def _stored_references(file: LineFile, camera: str) -> tuple[References, Belt]:
    mount, captures = file.line.cameras[camera], []
    form = mount.format
    for kind in ("dark", "white", "belt"):
        path = file.reference_path(camera, kind)
        if not path.exists():
            raise InputError(
                f"the {kind} reference {path} is missing. To take it, start with `inline run --standby`, "
                f"then `inline ctl LINE reference {kind}`."
            )
        captures.append(capture := open_capture(path))
        if (capture.samples, capture.bands) != (form.samples, form.bands):
            raise InputError(
                f"the {kind} reference {path} is {capture.samples} samples × {capture.bands} bands, "
                f"but the camera gives {form.samples} samples × {form.bands} bands"
            )
        exposure_us = mount.device.exposure_us or captures[0].exposure_us
        require_same_exposure(f"the {kind} reference {path}", capture.exposure_us, exposure_us)
    dark, white, belt = captures
    rows = form.rows if form.area else 1
    references = References.of(mean_line(dark, rows), mean_line(white, rows), form.full_scale, white.exposure_us)
    return references, Belt.of_capture(belt, references)

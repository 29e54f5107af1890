"""`inline init`: a folder that sorts on the simulator as it is, with its references and a model trained there."""

import math
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tomlkit
from numpy.typing import NDArray

from inline.errors import InputError
from inline.files.captures import capture_of, capture_writer
from inline.files.labels import Labels, write_labels
from inline.files.settings import read_settings
from inline.grading.recipe import Recipe
from inline.settings.line import CameraMount, LineFile
from inline.settings.reference_files import write_reference
from inline.simulation.camera import optics_of
from inline.simulation.cups import CupScene
from inline.simulation.devices import SimulatedCameraSettings
from inline.simulation.fruit_teaching import fruit_model
from inline.simulation.optics import Optics
from inline.simulation.settings import BeltSettings
from inline.simulation.teaching import TeachingSet, teaching_set
from inline.simulation.views import ViewRenderer
from inline.spectra.background import Belt
from inline.spectra.calibration import Calibrator
from inline.spectra.references import References
from inline.spectra.scans import Scan
from inline.stages.folding import fold
from inline.training.options import TrainingOptions
from inline.training.train import train

_PACKAGE = Path(__file__).parents[1]
TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "config"
TEACHING_MM2, TEACHING_VALUES = 2.4e6, 250e6  # of belt, and the most that is held in memory
SAMPLE_LINES, BELT_LINES = 800, 128
SAMPLE_FRAMES = 6  # each shows a row of cups
PIXELS_PER_CLASS = 4000  # equal shares keep the rare defects from being explained away
HEADROOM = 6.4  # a model that must be accelerated is made this many times faster than its camera


def write_starter(folder: Path, product: str, seed: int | None = None, classifier: str | None = None) -> LineFile:
    """Replaces nothing, and leaves nothing behind if it fails."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in (*(path.name for path in (TEMPLATES / product).iterdir()), "references", "teaching"):
        if (folder / name).exists():
            raise InputError(f"{folder / name} is there already; choose an empty folder")
    with TemporaryDirectory(dir=folder) as scratch:
        draft = shutil.copytree(TEMPLATES / product, Path(scratch, "line"), copy_function=shutil.copyfile)
        if seed is not None:
            document: Any = tomlkit.parse((draft / "line.toml").read_text("utf-8"))
            document["simulation"]["seed"] = seed
            (draft / "line.toml").write_text(tomlkit.dumps(document), "utf-8")
        teach(LineFile.read(draft), classifier)
        if taken := [path.name for path in draft.iterdir() if (folder / path.name).exists()]:
            raise InputError(f"{folder / taken[0]} is there already; choose an empty folder")
        for path in draft.iterdir():
            path.rename(folder / path.name)
    return LineFile.read(folder)


def teach(file: LineFile, classifier: str | None = None) -> None:
    """Writes each simulated camera's references and a labelled sample, and trains its model."""
    line = file.line
    assert line.simulation
    models = read_settings(line.recipe, Recipe).models
    belt_settings = line.simulation.model_copy(update={"seed": 0})  # taught on one belt, which no seed sorts
    if belt_settings.whole_fruit:
        _teach_fruit(file, belt_settings, models, classifier or "mlp")
        return
    for name, mount in line.cameras.items():
        camera, form = mount.device, mount.format
        assert isinstance(camera, SimulatedCameraSettings)
        lines = min(TEACHING_MM2 / camera.mm_per_pixel**2, TEACHING_VALUES / form.bands) / form.samples
        frames = math.ceil(lines / form.rows)
        taught = teaching_set(belt_settings, optics_of(camera), frames * form.rows, faint_apart=True, edges_apart=True)
        references, belt = _write_references(file, name, taught)
        _write_sample(file.path.parent / "teaching" / f"{name}.hdr", taught, camera)
        if isinstance(model := models[name], Path):
            scan = Scan(capture_of(taught.raw.swapaxes(1, 2), form.wavelengths_nm), references, belt)
            options = _options(classifier or "svc", mount.lines_per_s)
            train([(scan, Labels(taught.labels, taught.class_names))], options).save(model)


def _teach_fruit(file: LineFile, belt_settings: BeltSettings, models: Mapping[str, object], classifier: str) -> None:
    """Cameras that share a model are alike, so it is taught once."""
    taught_already = set()
    for name, mount in file.line.cameras.items():
        camera, model = mount.device, models[name]
        assert isinstance(camera, SimulatedCameraSettings)
        shown = teaching_set(belt_settings, optics_of(camera), 1)
        dark, white, belt = (_folded(lines, mount) for lines in (shown.dark, shown.white, shown.empty_belt))
        _write_references(file, name, replace(shown, dark=dark, white=white, empty_belt=belt))
        if isinstance(model, Path) and model not in taught_already:
            taught_already.add(model)
            optics = optics_of(camera).model_copy(update={"white_strip": None})
            references = _references_of(shown, optics.rows, optics.full_scale)
            empty = Belt.of_lines(shown.empty_belt, references)
            fruit_model(belt_settings, optics, references, empty, classifier).save(model)
            _write_views(file.path.parent / "teaching", belt_settings, optics, references)


def _folded(lines: NDArray[Any], mount: CameraMount) -> NDArray[Any]:
    """One view's frames, as if every view in the camera's frame showed the same."""
    form = mount.format
    folded = np.empty((len(lines), form.bands, form.samples), lines.dtype)
    for first in range(0, len(lines), form.rows):
        frame = np.concatenate([lines[first : first + form.rows]] * (form.samples // lines.shape[2]))
        fold(frame, mount.white_strip, folded[first : first + form.rows])
    return folded


def _write_views(folder: Path, belt_settings: BeltSettings, optics: Optics, references: References) -> None:
    """The same fruit in each view, as reflectance with its labels, to try the file commands on."""
    folder.mkdir(exist_ok=True)
    scene = CupScene(belt_settings.model_copy(update={"blemished_share": 1.0, "length_mm": None}), "sample")
    for view in range(belt_settings.views):
        camera, path = ViewRenderer(scene, optics, view), folder / f"view-{view + 1}.hdr"
        along_mm = np.concatenate([camera.frame_mm(cup) for cup in range(SAMPLE_FRAMES)])
        shape = optics.samples, optics.bands, "float32", optics.wavelengths_nm
        with capture_writer(path, *shape, {"description": "simulated"}) as append:
            append(Calibrator(references, None).reflectance(camera.lines(along_mm)))
        labels = Labels(camera.truth(along_mm, purity=0), scene.class_names)
        write_labels(path.with_name(f"{path.stem}-labels.png"), labels)


def _references_of(taught: TeachingSet, rows: int, full_scale: float) -> References:
    dark, white = (
        raw.reshape(-1, rows, *raw.shape[1:]).mean(axis=0, dtype=np.float32) for raw in (taught.dark, taught.white)
    )
    return References.of(dark, white, full_scale)


def _options(classifier: str, lines_per_s: float) -> TrainingOptions:
    if classifier == "lda":
        return TrainingOptions(per_class=PIXELS_PER_CLASS)
    return TrainingOptions(classifier=classifier, lines_per_s=lines_per_s * HEADROOM)


def _write_references(file: LineFile, name: str, taught: TeachingSet) -> tuple[References, Belt]:
    mount = file.line.cameras[name]
    rows = mount.format.rows if mount.format.area else 1
    references = _references_of(taught, rows, mount.format.full_scale)
    belt = Calibrator(references, None).reflectance(taught.empty_belt[: max(rows, BELT_LINES)])
    write_reference(file, name, "dark", references.dark, mount.device.exposure_us)
    write_reference(file, name, "white", references.white, mount.device.exposure_us)
    write_reference(file, name, "belt", belt, None)
    return references, Belt.of_lines(taught.empty_belt, references)


def _write_sample(path: Path, taught: TeachingSet, camera: SimulatedCameraSettings) -> None:
    """Something to try the file commands on."""
    form, lines = camera.format(), math.ceil(SAMPLE_LINES / camera.rows) * camera.rows
    path.parent.mkdir(exist_ok=True)
    fields = {"tint": camera.exposure_us / 1000, "full scale": form.full_scale, "description": "simulated"}
    with capture_writer(path, form.samples, form.bands, form.dtype, form.wavelengths_nm, fields) as append:
        append(taught.raw[:lines])
    write_labels(path.with_name(f"{path.stem}-labels.png"), Labels(taught.labels[:lines], taught.class_names))

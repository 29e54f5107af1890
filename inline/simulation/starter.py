"""`inline init`: a folder that sorts on the simulator as it is, with its references and a model trained there."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomlkit
from numpy.typing import NDArray

from inline.errors import InputError
from inline.files.captures import capture_writer
from inline.files.labels import Labels, write_labels
from inline.files.settings import read_settings
from inline.grading.recipe import Recipe
from inline.settings.line import LineFile
from inline.simulation.camera import optics_of
from inline.simulation.devices import SimulatedCameraSettings
from inline.simulation.teaching import teaching_set
from inline.spectra.scans import open_scan
from inline.training.options import TrainingOptions

_PACKAGE = Path(__file__).parents[1]
TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "config"
TEACHING_PIXELS = 1_000_000


def write_starter(
    folder: Path, product: str, seed: int | None = None, options: TrainingOptions | None = None
) -> LineFile:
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
        teach(LineFile.read(draft), options or TrainingOptions())
        if taken := [path.name for path in draft.iterdir() if (folder / path.name).exists()]:
            raise InputError(f"{folder / taken[0]} is there already; choose an empty folder")
        for path in draft.iterdir():
            path.rename(folder / path.name)
    return LineFile.read(folder)


def teach(file: LineFile, options: TrainingOptions) -> None:
    """Writes each simulated camera's references and a labelled recording, and trains its model."""
    from inline.training.train import train

    line = file.line
    assert line.simulation
    models = read_settings(line.recipe, Recipe).models
    for name, mount in line.cameras.items():
        camera = mount.device
        assert isinstance(camera, SimulatedCameraSettings)
        lines = max(1, TEACHING_PIXELS // camera.samples // camera.rows) * camera.rows
        # The teaching belt is the same for every seed, and is a belt that no seed sorts.
        taught = teaching_set(line.simulation.model_copy(update={"seed": 0}), optics_of(camera), lines)
        dark, white, belt = (file.reference_path(name, kind) for kind in ("dark", "white", "belt"))
        recording = file.path.parent / "teaching" / f"{name}.hdr"
        for path, raw in (
            (dark, taught.dark),
            (white, taught.white),
            (belt, taught.empty_belt),
            (recording, taught.raw),
        ):
            _write(path, raw, camera)
        labels = Labels(taught.labels, taught.class_names)
        write_labels(recording.with_name(f"{name}-labels.png"), labels)
        if isinstance(model := models[name], Path):
            train([(open_scan(recording, dark, white), labels)], options).save(model)


def _write(path: Path, raw: NDArray[Any], camera: SimulatedCameraSettings) -> None:
    form = camera.format()
    path.parent.mkdir(parents=True, exist_ok=True)
    fields = {"tint": camera.exposure_us / 1000, "full scale": form.full_scale, "description": "simulated"}
    with capture_writer(path, form.samples, form.bands, raw.dtype, form.wavelengths_nm, fields) as append:
        append(raw)

"""A fry line with a spectrograph and a colour camera, each blind to a defect that the other sees.

The spectrograph starts at 675 nm, where ink is clear. The colour camera cannot make out faint greening.
"""

import copy
import functools

import numpy as np
import tomlkit

from inline.files.captures import capture_of
from inline.files.labels import Labels
from inline.settings.line import LineFile
from inline.settings.reference_files import write_reference
from inline.simulation.camera import optics_of
from inline.simulation.devices import SimulatedCameraSettings
from inline.simulation.rendering import Renderer
from inline.simulation.scene import Scene
from inline.simulation.settings import BeltSettings
from inline.simulation.teaching import teaching_set
from inline.spectra.background import Belt
from inline.spectra.calibration import Calibrator
from inline.spectra.references import References
from inline.spectra.scans import Scan
from inline.training.options import TrainingOptions
from inline.training.train import train
from tests.rigs.daemon import edit

KINDS = ("greening", "green peel", "rot", "damage", "browning")
DEVICES = {
    "spectral": {"kind": "simulated", "samples": 318, "rate_hz": 1000.0},
    "infrared": {"kind": "simulated", "samples": 318, "rate_hz": 1000.0}
    | {"spectrum": {"from_nm": 675.0, "to_nm": 900.0, "bands": 24}},
    "colour": {"kind": "simulated", "samples": 464, "spectrum": "colour", "bits": 8, "rate_hz": 1400.0, "rows": 8}
    | {"mm_per_pixel": 0.7, "offset_mm": 60.0, "across_mm": -3.0},
}
# What each camera's model is shown, and the classes among those that it rejects.
TAUGHT = {
    "spectral": (KINDS, ["greening", "faint greening", "green peel", "rot", "damage", "browning"]),
    "infrared": (("greening",), ["greening", "faint greening"]),
    "colour": (("ink", "rot"), ["ink", "rot"]),
}
AREA = {"area": True, "rows": 48, "rate_hz": 50.0}  # frames of 34 mm, one each 20 mm
NOZZLES = {"distance_mm": 400.0, "valves": 64, "pitch_mm": 5.0, "response_ms": 3.0}


def write_line(folder, cameras=("spectral", "colour"), changes=None, references=True):
    """Cameras are names from DEVICES, or a dict of them with changes to each. The line is told where they truly are."""
    cameras = cameras if isinstance(cameras, dict) else {name: {} for name in cameras}
    folder.mkdir(parents=True, exist_ok=True)
    mounts = {}
    for name, differences in cameras.items():
        device = copy.deepcopy(DEVICES[name]) | differences
        known = {key: device[key] for key in ("mm_per_pixel", "offset_mm", "across_mm", "white_strip") if key in device}
        mounts[name] = {"mm_per_pixel": 1.0, **known, "device": device}
        (folder / f"{name}.model").write_bytes(_model(name))
    limits = [{"name": name, "classes": TAUGHT[name][1], "spot_mm2": 4.5} for name in cameras]
    recipe = {"models": {name: f"{name}.model" for name in cameras}, "unknown_spot_mm2": 8.0}
    (folder / "recipe.toml").write_text(tomlkit.dumps(recipe | {"grades": [{"name": "good", "defects": limits}]}))
    line = {
        "recipe": "recipe.toml",
        "belt": {"speed_m_per_s": 1.0},
        "cameras": mounts,
        "controllers": {"valves": {"port": "simulated"}},
        "outlets": {"reject": NOZZLES},
        "simulation": {"seed": 1},
    }
    (folder / "line.toml").write_text(tomlkit.dumps(line))
    file = LineFile.read(edit(folder / "line.toml", changes or {}))
    for name, mount in file.line.cameras.items() if references else ():
        write_references(file, name, renderer_of(mount.device))
    return file


def renderer_of(device, belt=None):
    return Renderer(Scene(belt or BeltSettings()), optics_of(device))


def write_references(file, name, renderer):
    mount, rows = file.line.cameras[name], renderer.optics.rows
    frames = max(4, 64 // rows)
    dark, white = (_mean_frame(lines(frames * rows), rows) for lines in (renderer.dark, renderer.white))
    calibrator = Calibrator(References.of(dark, white, mount.format.full_scale), None)
    write_reference(file, name, "dark", dark, mount.device.exposure_us)
    write_reference(file, name, "white", white, mount.device.exposure_us)
    write_reference(file, name, "belt", calibrator.reflectance(renderer.empty_belt(2 * frames * rows)), None)


def _mean_frame(lines, rows):
    return lines.reshape(-1, rows, *lines.shape[1:]).mean(axis=0, dtype=np.float32)


@functools.cache
def _model(name):
    optics, belt = optics_of(SimulatedCameraSettings(**DEVICES[name])), BeltSettings(defect_kinds=TAUGHT[name][0])
    taught = teaching_set(belt, optics, 6000, faint_apart=True, edges_apart=True)
    references = References.of(_mean_frame(taught.dark, 1), _mean_frame(taught.white, 1), optics.full_scale)
    capture = capture_of(taught.raw.swapaxes(1, 2), optics.wavelengths_nm)
    scan = Scan(capture, references, Belt.of_lines(taught.empty_belt, references))
    options = TrainingOptions(classifier="qda" if name == "colour" else "lda", per_class=4000, folds=0)
    return train([(scan, Labels(taught.labels, taught.class_names))], options).to_bytes()

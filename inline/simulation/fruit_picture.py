"""A picture of a trial's first rows of cups: each view, what the model made of it, and where each fruit went."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from inline.files.captures import capture_of
from inline.files.writing import replacing
from inline.grading.label_images import labelled_images
from inline.grading.readers import reader_of
from inline.labels import RESERVED_NAMES
from inline.line.inventory import Inventory
from inline.simulation.camera import renderer_of
from inline.simulation.devices import SimulatedCameraSettings
from inline.simulation.picture import BAD_COLOUR, code_colours
from inline.simulation.scoring import outlets_reached
from inline.simulation.trial import Trial
from inline.simulation.views import ViewRenderer
from inline.spectra.background import Belt
from inline.spectra.colour import screen_levels
from inline.spectra.references import References
from inline.spectra.scans import Scan
from inline.stages.folding import fold

CUPS = 7


class _View(NamedTuple):
    turn_deg: float
    colour: NDArray[np.uint8]
    codes: NDArray[np.uint8]
    names: tuple[str, ...]


def draw_fruit(trial: Trial, path: Path) -> None:
    settings = trial.file.line.simulation
    assert settings
    views, palette = sorted(_views(trial), key=lambda view: view.turn_deg), code_colours()
    length_mm, width_mm = CUPS * settings.cup_pitch_mm, settings.width_mm
    figure = Figure(figsize=(15, len(views) * (7.2 * width_mm / length_mm + 0.4) + 0.6), layout="constrained")
    panels = figure.subplots(len(views), 2, squeeze=False)
    for (left, right), view in zip(panels, views, strict=True):
        for axes, image, title in ((left, view.colour, "in false colour"), (right, palette[view.codes], "classes")):
            axes.imshow(image.swapaxes(0, 1), extent=(0, length_mm, width_mm, 0), interpolation="nearest")
            axes.set(title=f"Simulated, turned {view.turn_deg:g}°: {title}", xticks=[], yticks=[])

    pieces, right_outlets = [piece for piece in trial.pieces() if piece.along_mm < length_mm], trial.right_outlets()
    for piece, outlet in zip(pieces, outlets_reached(pieces, trial.air_in_order()), strict=True):
        colour = "white" if outlet == right_outlets.get(piece.grade) else BAD_COLOUR
        place = piece.along_mm, piece.across_mm + 48
        panels[0, 0].text(*place, f"{piece.grade} → {outlet}", color=colour, fontsize=7, ha="center")
    panels[0, 0].set_title(f"{panels[0, 0].get_title()}; true grade → outlet reached")
    keys = {view.names[code]: palette[code] / 255 for view in views for code in np.unique(view.codes) if code}
    handles = [Patch(facecolor=colour, edgecolor="grey", label=name) for name, colour in keys.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=10, frameon=False)
    with replacing(path) as temporary:
        figure.savefig(temporary, format="png", dpi=110)


def _views(trial: Trial) -> Iterator[_View]:
    line, inventory = trial.file.line, Inventory(trial.file)
    models = inventory.read_setup(inventory.recipe_path()).recipe().models
    for name, mount in line.cameras.items():
        assert line.simulation
        assert isinstance(mount.device, SimulatedCameraSettings)
        camera, form, count = renderer_of(line.simulation, mount.device), mount.format, len(mount.views_deg)
        assert isinstance(camera, ViewRenderer)
        frames = np.empty((CUPS, form.rows, form.bands, form.samples), form.dtype)
        for cup, frame in enumerate(frames):
            fold(camera.lines(np.tile(camera.frame_mm(cup), count)), mount.white_strip, frame)

        raw, calibration = np.concatenate(frames), inventory.read_calibration(name)
        capture = capture_of(raw.swapaxes(1, 2), form.wavelengths_nm)
        scan = Scan(capture, References.from_bytes(calibration.references), Belt.from_bytes(calibration.belt))
        reader = reader_of(models[name], form.wavelengths_nm, form.bands)
        codes = np.concatenate([strip for _, strip in labelled_images(scan, reader)])
        codes[:, slice(*mount.white_strip or (0, 0))] = 0
        shown = np.minimum([2, 1, 0], form.bands - 1) if form.wavelengths_nm else np.arange(3)
        colour = screen_levels(scan.calibrator.reflectance(raw)[:, shown].swapaxes(1, 2))
        parts = reversed(mount.views_deg), np.hsplit(colour, count), np.hsplit(codes, count)
        yield from (_View(*part, (*RESERVED_NAMES, *reader.class_names)) for part in zip(*parts, strict=True))

"""A picture of the start of a trial's belt: what lay on it, what the model made of it, and where the air went."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from numpy.typing import NDArray

from inline.files.captures import capture_of
from inline.files.colours import PALETTE
from inline.files.writing import replacing
from inline.grading.readers import reader_of
from inline.grading.sorting import labelled_strips
from inline.labels import BELT, FIRST_CLASS, GLARE, RESERVED_NAMES, UNKNOWN
from inline.line.inventory import Inventory
from inline.simulation.camera import optics_of
from inline.simulation.devices import SimulatedCameraSettings
from inline.simulation.rendering import Renderer
from inline.simulation.scene import Scene
from inline.simulation.trial import Trial
from inline.spectra.background import Belt
from inline.spectra.colour import pseudo_colour
from inline.spectra.references import References
from inline.spectra.scans import Scan

BELT_WIDTHS = 4  # the picture's length
AIR_COLOURS = ("#00e5ff", "#ffd600", "#ff6d00", "#d500f9")
BAD_COLOUR = "#ff1744"


def code_colours() -> NDArray[np.uint8]:
    palette = np.roll(PALETTE, FIRST_CLASS - 1, axis=0)
    palette[[BELT, UNKNOWN, GLARE]] = (24, 24, 28), (130, 130, 130), (255, 255, 255)
    return palette


def draw(trial: Trial, path: Path) -> None:
    line, inventory = trial.file.line, Inventory(trial.file)
    (name, mount), geometry = next(iter(line.cameras.items())), line.geometries[0]
    assert line.simulation
    assert isinstance(mount.device, SimulatedCameraSettings)
    length_mm = min(trial.length_mm, BELT_WIDTHS * line.simulation.width_mm)
    along_mm = (np.arange(round(length_mm / geometry.mm_per_line)) + 0.5) * geometry.mm_per_line
    raw = Renderer(Scene(line.simulation), optics_of(mount.device)).lines(along_mm)

    calibration, form = inventory.read_calibration(name), mount.format
    capture = capture_of(raw.swapaxes(1, 2), form.wavelengths_nm)
    scan = Scan(capture, References.from_bytes(calibration.references), Belt.from_bytes(calibration.belt))
    colour = pseudo_colour(scan.calibrator.reflectance(raw).swapaxes(1, 2), form.wavelengths_nm)
    source = inventory.read_setup(inventory.recipe_path()).recipe().models[name]
    reader = reader_of(source, form.wavelengths_nm, form.bands)
    codes = np.zeros(colour.shape[:2], np.uint8)
    for edges_mm, runs in labelled_strips(scan, reader, geometry):
        for row, start, stop, code, _ in runs.tolist():
            codes[round(edges_mm[row] / geometry.mm_per_line), start:stop] = code
    palette = code_colours()

    figure = Figure(
        figsize=(14, 2 * 13 * line.simulation.width_mm / max(length_mm, 2 * line.simulation.width_mm) + 1.6),
        layout="constrained",
    )
    extent = 0, length_mm, geometry.across_to_mm, geometry.across_mm
    top, bottom = figure.subplots(2, sharex=True)
    for axes, image, title in ((top, colour, "The simulated belt"), (bottom, palette[codes], "The model's classes")):
        axes.imshow(image.swapaxes(0, 1), extent=extent, interpolation="nearest")
        axes.set(title=f"{title}, and where the air really went", ylabel="across, mm", xlim=extent[:2], ylim=extent[2:])
        _draw_air(axes, trial, length_mm)
    bottom.set_xlabel("along the belt, mm")
    bad = [piece for piece in trial.pieces() if piece.defective or piece.foreign]
    top.plot([piece.along_mm for piece in bad], [piece.across_mm for piece in bad], "x", color=BAD_COLOUR, markersize=5)

    names = [*RESERVED_NAMES, *reader.class_names]
    keys = [
        Line2D([], [], marker="x", color=BAD_COLOUR, linestyle="", label="truly defective"),
        *(
            Patch(color=colour, alpha=0.5, label=f"air: {outlet}")
            for outlet, colour in zip(line.outlets, AIR_COLOURS, strict=False)
        ),
        *(
            Patch(facecolor=palette[code] / 255, edgecolor="grey", label=names[code])
            for code in np.unique(codes)
            if code
        ),
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=7, frameon=False)
    with replacing(path) as temporary:
        figure.savefig(temporary, format="png", dpi=110)


def _draw_air(axes: Axes, trial: Trial, length_mm: float) -> None:
    for outlet, colour in zip(trial.file.line.outlets, AIR_COLOURS, strict=False):
        shots = [
            Rectangle((from_mm, left_mm), to_mm - from_mm, right_mm - left_mm)
            for left_mm, right_mm, from_mm, to_mm in trial.air.get(outlet, ())
            if from_mm < length_mm
        ]
        axes.add_collection(PatchCollection(shots, facecolor=colour, alpha=0.22, linewidth=0), autolim=False)

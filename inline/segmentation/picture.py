"""One page that shows a capture beside its classes, with their spectra."""

import warnings
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from inline.files.colours import hex_colour, paint
from inline.segmentation.summary import Summary, second_derivatives

WIDTH_INCHES = 16
MOST_PICTURES = 6
MOST_CURVES = 32
HEADINGS = ("pseudo-colour", "classes in their own colours", "classes by number")


def draw(path: Path, titles: list[str], names: dict[int, str], summary: Summary) -> None:
    """The first few pictures are drawn, and the spectra of the largest classes."""
    shown = list(zip(titles, summary.previews, summary.preview_labels, strict=True))[:MOST_PICTURES]
    heights = [np.clip(WIDTH_INCHES / 3 * len(preview) / preview.shape[1], 1, 10) + 0.5 for _, preview, _ in shown]
    figure = Figure((WIDTH_INCHES, sum(heights) + 5), layout="constrained")
    *rows, bottom = figure.subfigures(len(shown) + 1, squeeze=False, height_ratios=[*heights, 5]).flat
    own_colours = np.zeros((summary.numbers.max(initial=0) + 1, 3), np.uint8)
    own_colours[summary.numbers] = summary.colours
    largest = np.sort((-summary.sizes).argsort(kind="stable")[:MOST_CURVES])
    for row, (title, preview, numbers) in zip(rows, shown, strict=True):
        panels = row.subplots(1, 3)
        for axes, heading, rgb in zip(panels, HEADINGS, (preview, own_colours[numbers], paint(numbers)), strict=True):
            axes.imshow(rgb, interpolation="nearest", aspect="equal" if len(rgb) < 8 * rgb.shape[1] else "auto")
            axes.set_title(f"{title}: {heading}" if axes is panels[0] else heading, parse_math=False)
            axes.set_axis_off()
        _mark(panels[2], numbers, summary.numbers[largest])
    _plot_spectra(bottom, summary, largest, names)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the font lacks
        figure.savefig(path, dpi=110)


def _mark(axes: Axes, labels: NDArray[Any], numbers: NDArray[Any]) -> None:
    """Writes each class's number beside its thickest part."""
    outline = [withStroke(linewidth=2.5, foreground="black")]
    for number in numbers.tolist():
        depth = cv2.distanceTransform(np.pad(labels == number, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
        if depth.any():
            line, sample = divmod(int(depth.argmax()), labels.shape[1])
            pointer = {"arrowstyle": "-", "color": "white", "shrinkA": 0, "shrinkB": 0}
            style: dict[str, Any] = {"color": "white", "path_effects": outline, "arrowprops": pointer}
            axes.annotate(str(number), (sample, line), (9, 9), textcoords="offset points", in_layout=False, **style)


def _plot_spectra(figure: SubFigure, summary: Summary, rows: NDArray[np.intp], names: dict[int, str]) -> None:
    left, right = figure.subplots(1, 2, sharex=True)
    nm, bands = summary.wavelengths_nm, summary.spectra.shape[1]
    places = np.arange(1, bands + 1) if nm is None else nm
    for row, derivative in zip(rows, second_derivatives(summary.spectra[rows]), strict=True):
        number = int(summary.numbers[row])
        style: dict[str, Any] = {"color": hex_colour(number), "marker": "o" if bands < 16 else None}
        name = f"{number} {names[number]}" if number in names else str(number)
        left.plot(
            places, summary.spectra[row], label=f"{name}: {summary.sizes[row] / summary.sizes.sum():.2%}", **style
        )
        right.plot(places, derivative, **style)
    for axes, title in ((left, "mean spectra"), (right, "second derivatives: an absorption line is a peak")):
        axes.set(title=title, xlabel="band" if nm is None else "wavelength, nm", facecolor="0.88")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(rows):
        legend = figure.legend(loc="outside right center", ncols=-(-len(rows) // 16), facecolor="0.88")
        for text in legend.get_texts():
            text.set_parse_math(False)

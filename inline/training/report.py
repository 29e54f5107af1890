"""One HTML file with the scores, the classes' spectra and pictures of the labels. It needs nothing beside it."""

import base64
import io
from collections.abc import Iterator, Sequence
from html import escape
from itertools import takewhile
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from inline.files.arrays import strips_of
from inline.files.colours import hex_colour, paint
from inline.grading.label_images import labelled_images
from inline.grading.readers import reader_of
from inline.labels import FIRST_CLASS
from inline.models.model import Model
from inline.parallel import in_threads
from inline.spectra.colour import SCREEN_GAMMA, pseudo_colour
from inline.spectra.scans import Scan
from inline.training.examples import Material
from inline.training.folds import Indices
from inline.training.summary import Section
from inline.training.train import Taught, steady_numerics
from inline.training.validation import NOT_TESTED

MOST_CAPTURES = 6
MOST_LINES, MOST_SAMPLES, LINES_AT_A_TIME = 640, 700, 16
MOST_THREADS = 4  # each takes some 30 MB
SPECTRA_PER_CLASS = 1000

STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; color: #1c2330; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin: 2rem 0 .5rem; font-size: 1.2rem; border-bottom: 1px solid #d5dae3 }
h3 { margin: 1.2rem 0 .3rem; font-size: 1rem; overflow-wrap: anywhere }
p { margin: .2rem 0 }
.scroll, pre { overflow-x: auto }
pre { background: #f1f3f7; padding: .7rem }
table { border-collapse: collapse; margin-top: .6rem; font-variant-numeric: tabular-nums }
td, th { padding: .2rem .7rem; text-align: right; border-bottom: 1px solid #e6e9ef }
td:first-child, th:first-child { text-align: left }
.key span { white-space: nowrap; margin-right: 1rem }
.key i { display: inline-block; width: .9em; height: .9em; margin-right: .3em; border: 1px solid #0004 }
.pictures { display: grid; grid-template-columns: repeat(auto-fit, minmax(14rem, 1fr)); gap: .6rem }
figure { margin: 0 }
img { width: 100% }
.pictures img { image-rendering: pixelated }
"""


@steady_numerics()
def report_html(title: str, sections: Sequence[Section], taught: Taught, material: Material) -> str:
    swatches = (
        f'<span><i style="background: {hex_colour(number)}"></i>{escape(name)}</span>'
        for name, number in zip(material.classes.names, material.classes.numbers, strict=True)
    )
    key = f'<p class="key">{" ".join(swatches)}</p>'
    parts = [
        f"<h2>Class spectra</h2><p>Each class's mean, and the band that holds 80% of its pixels.</p>{key}",
        _image(_spectra(taught, material), "The classes' spectra"),
        f"<h2>Labels</h2>{key}",
        *(_capture(index, taught, material) for index in range(min(len(material.examples), MOST_CAPTURES))),
    ]
    if len(material.examples) > MOST_CAPTURES:
        parts.append(f"<p>These are the first {MOST_CAPTURES} of {len(material.examples)} captures.</p>")
    return page_html(title, sections, parts)


def page_html(title: str, sections: Sequence[Section], more: Sequence[str] = ()) -> str:
    head = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f"<title>{escape(title)}</title><style>{STYLE}</style><h1>{escape(title)}</h1>",
    ]
    return "\n".join([*head, *map(_section, sections), *more]) + "\n</html>\n"


def _section(section: Section) -> str:
    parts = [f"<h2>{escape(section.title)}</h2>", *(f"<p>{escape(sentence)}</p>" for sentence in section.sentences)]
    if section.table:
        cells = ["th", *["td"] * (len(section.table) - 1)]
        rows = (
            "<tr>" + "".join(f"<{cell}>{escape(text)}</{cell}>" for text in row) + "</tr>"
            for cell, row in zip(cells, section.table, strict=True)
        )
        parts.append(f'<div class="scroll"><table>{"".join(rows)}</table></div>')
    if section.code:
        parts.append(f"<pre>{escape(section.code)}</pre>")
    return "\n".join(parts)


def _image(png: bytes, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'


def _spectra(taught: Taught, material: Material) -> bytes:
    sample, preprocessing = material.labelled.at_most(SPECTRA_PER_CLASS, seed=0), taught.model.preprocessing
    nm = material.wavelengths_nm
    bands = np.array(nm or range(material.bands))
    panels = [("reflectance", "wavelength, nm" if nm else "band", bands, sample.features)]
    if preprocessing.method != "none":
        features = preprocessing.apply(sample.features, nm)
        panels.append((f"after {preprocessing}", "feature", np.arange(features.shape[1]), features))
    figure = Figure(figsize=(11.5, 4), layout="constrained")
    for axes, (title, label, places, values) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True
    ):
        for kind, number in enumerate(material.classes.numbers):
            own, colour = values[sample.classes == kind], hex_colour(number)
            axes.fill_between(places, *np.quantile(own, (0.1, 0.9), axis=0), color=colour, alpha=0.13, linewidth=0)
            axes.plot(places, own.mean(axis=0), color=colour, marker="o" if len(places) < 16 else None)
        axes.set(title=title, xlabel=label)
        axes.grid(alpha=0.25)
    for band in preprocessing.bands or ():
        figure.axes[0].axvline(bands[band], color="grey", linestyle=":")
    figure.savefig(png := io.BytesIO(), format="png", dpi=110)
    return png.getvalue()


def _capture(index: int, taught: Taught, material: Material) -> str:
    capture, labels = material.examples[index][0].capture, material.examples[index][1]
    step = -(-capture.samples // MOST_SAMPLES)
    height = min(capture.lines, MOST_LINES * step)
    labelled = np.concatenate(
        [[0], *(np.count_nonzero(part, axis=1) for _, part in strips_of(labels.numbers))]
    ).cumsum()
    first = int(np.argmax(labelled[height:] - labelled[:-height]))
    shown = np.s_[first : first + height : step, ::step]
    figures = []
    for title, picture in _pictures(index, shown, taught, material):
        Image.fromarray(picture).save(png := io.BytesIO(), "PNG", compress_level=3)
        figures.append(f"<figure>{_image(png.getvalue(), title)}<figcaption>{title}</figcaption></figure>")
    part = f", lines {first:,} to {first + height - 1:,}" if height < capture.lines else ""
    return f'<h3>{escape(str(capture.path))}{part}</h3><div class="pictures">{"".join(figures)}</div>'


def _pictures(
    index: int, shown: tuple[slice, slice], taught: Taught, material: Material
) -> Iterator[tuple[str, NDArray[np.uint8]]]:
    scan, labels = material.examples[index]
    numbers = np.array([*material.classes.numbers, 0])  # so that the index −1 is black
    lines, samples = shown

    def look_at(start: int) -> tuple[NDArray[np.uint8], NDArray[Any]]:
        rows = range(lines.stop)[start :: lines.step][:LINES_AT_A_TIME]
        spectra = np.stack([scan.calibrated(range(row, row + 1))[0, :, samples].T for row in rows])
        flat = spectra.reshape(-1, material.bands)
        flat[~np.isfinite(flat)] = 0
        product = np.ones(len(flat), bool) if scan.belt is None else scan.belt.distances(flat) > scan.belt.threshold
        classes = np.full(len(flat), -1)
        if not taught.model.fruit:
            classes[product] = taught.model.predict(flat[product])
        colours = _colours(flat, material, scan.capture.scale)
        return colours.reshape(*spectra.shape[:2], 3), classes.reshape(spectra.shape[:2])

    starts = range(lines.start, lines.stop, LINES_AT_A_TIME * lines.step)
    colours, found = zip(*in_threads(look_at, starts, MOST_THREADS), strict=True)
    if taught.model.fruit:
        found = (_fruit_classes(scan, taught.model, lines.stop)[shown],)
    yield "The capture", np.concatenate(colours)
    yield "Labels given", paint(numbers[material.classes.lookups[index][labels.numbers[shown]]])
    yield "The model's labels", paint(numbers[np.concatenate(found)])
    if taught.held_out is not None:
        yield (
            "Held-out mistakes, coloured as what they were taken for",
            _mistakes(index, shown, taught.held_out, material),
        )


def _fruit_classes(scan: Scan, model: Model, lines: int) -> NDArray[np.int16]:
    """Of the first lines. Belt and an eroded rim are −1."""
    reader = reader_of(model, model.wavelengths_nm, model.bands, unknown=False, glare=False)
    strips = takewhile(lambda strip: strip[0] < lines, labelled_images(scan, reader))
    return np.maximum(np.concatenate([codes for _, codes in strips]).astype(np.int16) - FIRST_CLASS, -1)


def _colours(spectra: NDArray[Any], material: Material, scale: float) -> NDArray[np.uint8]:
    features = material.labelled.features
    white = float(np.quantile(features[:: len(features) // 500 + 1], 0.99))
    is_photograph = material.bands == 3 and scale == 255
    return pseudo_colour(spectra, material.wavelengths_nm, max(white, 1.0), 1 if is_photograph else SCREEN_GAMMA)


def _mistakes(index: int, shown: tuple[slice, slice], held_out: Indices, material: Material) -> NDArray[np.uint8]:
    labels, lesson = material.examples[index][1], material.labelled
    own = (lesson.groups["capture"] == index) & (held_out != NOT_TESTED)
    wrong = own & (held_out != lesson.classes)
    taken_for = np.zeros(labels.numbers.shape, np.uint16)
    taken_for.flat[material.places[wrong]] = np.array(material.classes.numbers)[held_out[wrong]]
    is_right = (labels.numbers[shown] > 0) & (taken_for[shown] == 0)
    return np.where(is_right[..., None], np.uint8(55), paint(taken_for[shown]))

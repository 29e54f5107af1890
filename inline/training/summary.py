"""Scores as sentences and tables, which the terminal and the HTML report both show."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from inline.models.forms import Table
from inline.models.model import Model
from inline.training.scores import Acceleration, Scores, Speed, Trade, Validation


class Section(NamedTuple):
    title: str
    sentences: list[str]
    table: list[list[str]] | None = None  # the first row is the headings
    code: str | None = None  # to be copied


def percent(share: float | None, decimals: int = 1) -> str:
    return "–" if share is None else f"{share:.{decimals}%}"


def parameters_text(parameters: Mapping[str, Any]) -> str:
    return " ".join(
        f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}" for key, value in parameters.items()
    )


def describe(model: Model, speed: Speed | None = None) -> list[Section]:
    scores = Scores.of(model.scores)
    sections = [_overview(model, scores, speed)]
    if scores and scores.validation:
        sections += validation_sections(scores.validation)
    if scores and scores.acceleration:
        sections.append(_acceleration(scores.acceleration))
    if model.preprocessing.bands:
        sections.append(_chosen_bands(model))
    return sections


def _overview(model: Model, scores: Scores | None, speed: Speed | None) -> Section:
    nm = model.wavelengths_nm
    sentences = [
        f"Classifier: {scores.classifier} ({parameters_text(scores.parameters)})" if scores else "",
        "It runs as a look-up table of colours." if isinstance(model.form, Table) else "",
        f"Preprocessing: {model.preprocessing}",
        f"Features, with the whole fruit in view: {model.fruit}" if model.fruit else "",
        f"Bands: {model.bands}" + (f", from {nm[0]:g} to {nm[-1]:g} nm" if nm else ", of no stated wavelength"),
        "Classes: " + ", ".join(map(_numbered, model.class_names, model.class_numbers)),
        f"Speed on this machine: {speed}" if speed else "",
        *(scores.remarks if scores else ()),
    ]
    return Section("Model", list(filter(None, sentences)))


def _numbered(name: str, number: int) -> str:
    return name if name == str(number) else f"{name} ({number})"


def validation_sections(found: Validation, whose: str = "") -> Iterator[Section]:
    sentences = [
        f"Held out by {found.held_out_by}, in {found.folds} folds.",
        f"Accuracy {percent(found.accuracy)}; mean recall of the classes {percent(found.balanced_accuracy)}.",
        "α is the share of a class that was missed, and β the share of other pixels taken for it.",
    ]
    rows = [[own.name, f"{own.pixels:,}", percent(own.alpha), percent(own.beta, 2)] for own in found.classes]
    yield Section(f"Validation{whose}", sentences, [["class", "pixels", "α", "β"], *rows])
    rows = [
        [_numbered(own.name, own.number), *map(str, row)]
        for own, row in zip(found.classes, found.confusion, strict=False)
    ]
    headings = ["", *(str(own.number) for own in found.classes)]
    yield Section(
        f"Confusion{whose}", ["A row for each true class, and a column for each label given."], [headings, *rows]
    )


def _acceleration(done: Acceleration) -> Section:
    chosen, asked = done.chosen, f"{done.asked_lines_per_s:,.0f} lines/s of {done.samples} samples"
    if done.keeps_up and len(done.tried) == 1:
        return Section("Acceleration", [f"None is needed for {asked}: the model labels {chosen.lines_per_s:,.0f}."])
    sentences = [
        f"The model keeps up with {asked}."
        if done.keeps_up
        else f"The model cannot reach {asked} and stay faithful, so it is the fastest one that does stay faithful.",
        f"It runs as: {chosen.method}. It labels {chosen.lines_per_s:,.0f} lines/s, and agrees with the exact model on "
        f"{percent(chosen.agreement, 2)} of {done.held_out_pixels:,} held-out pixels.",
    ]
    if not done.keeps_up:
        sentences.append("Use fewer bands (--bands), or accept a row below (--least-agreement, --most-recall-lost).")
    rows = [
        [
            trade.method,
            f"{trade.lines_per_s:,.0f}",
            percent(trade.agreement, 2),
            f"{100 * trade.recall_lost:.2f} ({trade.worst_class})" if trade.recall_lost else "0",
            "chosen" if trade == chosen else "faithful" if trade.faithful else "",
        ]
        for trade in sorted(done.tried, key=lambda trade: -trade.lines_per_s)
        if trade == chosen or not any(_beats(other, trade) for other in done.tried)
    ]
    return Section("Acceleration", sentences, [["way", "lines/s", "agreement", "points of recall lost", ""], *rows])


def _beats(one: Trade, other: Trade) -> bool:
    return one.lines_per_s > other.lines_per_s and one.agreement >= other.agreement and one.faithful >= other.faithful


def camera_regions_nm(model: Model) -> list[tuple[float, float]]:
    """Ranges that hold the model's chosen bands, and no others."""
    if not model.wavelengths_nm or not model.preprocessing.bands:
        return []
    nm, bands = np.array(model.wavelengths_nm), np.array(model.preprocessing.bands)
    gaps = np.diff(nm) if len(nm) > 1 else np.ones(1)
    below, above = nm - np.r_[gaps[0], gaps] / 3, nm + np.r_[gaps, gaps[-1]] / 3
    runs = np.split(bands, np.flatnonzero(np.diff(bands) > 1) + 1)
    return [(round(float(below[run[0]]), 2), round(float(above[run[-1]]), 2)) for run in runs]


def _chosen_bands(model: Model) -> Section:
    bands, nm = model.preprocessing.bands or (), model.wavelengths_nm
    sentences = [f"Counted from 0: {', '.join(map(str, bands))}."]
    if not nm:
        return Section("Chosen bands", [*sentences, "The camera's regions need a capture that states its wavelengths."])
    sentences += [
        f"In nm: {', '.join(f'{nm[band]:g}' for band in bands)}.",
        "To read out only these, put this in the camera's table of the line file, and take new references:",
    ]
    regions = [list(region) for region in camera_regions_nm(model)]
    return Section("Chosen bands", sentences, code=f'regions_nm = {regions}\nregions_in = "camera"')

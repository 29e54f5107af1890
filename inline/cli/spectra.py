"""`inline calibrate` and `inline classify`: the line's two pixel stages, on a recording."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from inline import labels
from inline.cli.options import (
    Background,
    BackgroundOption,
    CaptureArgument,
    DarkOption,
    JsonOption,
    OutputOption,
    WhiteOption,
)
from inline.cli.output import console, print_json, print_table, progress_bar, remarks
from inline.errors import InputError

if TYPE_CHECKING:
    from inline.spectra.scans import Scan


def calibrate(
    capture: CaptureArgument,
    output: OutputOption,
    dark: DarkOption = None,
    white: WhiteOption = None,
    background: Annotated[
        Background, Option("--background", help="With border, what looks like the capture's border is written as 0.")
    ] = Background.NONE,
    as_json: JsonOption = False,
) -> None:
    """Turn raw counts into reflectance: (raw − dark) / (white − dark)."""
    from inline.files.captures import capture_writer

    scan = _open(capture, dark, white, background)
    source = scan.capture
    if white is None and source.white is None:
        remarks.print(f"{capture} has no dark and white references, so it is taken as calibrated already.")
    inputs = (capture, dark, white, source.dark, source.white)
    writer = capture_writer(output, source.samples, source.bands, "float32", source.wavelengths_nm, inputs=inputs)
    with writer as append, progress_bar() as progress:
        task = progress.add_task("Calibrating", total=source.lines)
        for _, strip in scan.reflectance():
            append(strip)
            progress.advance(task, len(strip))
    if as_json:
        size = {"lines": source.lines, "samples": source.samples, "bands": source.bands}
        print_json({"output": str(output), **size, "dead_cells": scan.references.dead_cells})
    else:
        console.print(f"Wrote {output}: {source.lines} lines × {source.samples} samples × {source.bands} bands.")


def classify(
    capture: CaptureArgument,
    model_path: Annotated[Path, Option("--model", help="A model from `inline train`.")],
    output: OutputOption,
    dark: DarkOption = None,
    white: WhiteOption = None,
    background: BackgroundOption = Background.BORDER,
    unknown: Annotated[
        bool, Option("--unknown", help="Give spectra like nothing in training a number of their own.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Label every product pixel with the numbers that the model was trained on. Belt is 0."""
    import numpy as np

    from inline.files.labels import Labels, check_labels_output, write_labels
    from inline.grading.labelling import labelled_images
    from inline.grading.readers import reader_of
    from inline.models.model import Model

    inputs = (capture, model_path, dark, white)
    check_labels_output(output, inputs)
    model, scan = Model.load(model_path), _open(capture, dark, white, background)
    source = scan.capture
    reader = reader_of(model, source.wavelengths_nm, source.bands, unknown, glare=False)

    names = dict(zip(model.class_numbers, model.class_names, strict=True))
    numbers = np.zeros(256, np.min_scalar_type(max(names) + 1))
    numbers[labels.FIRST_CLASS :][: len(model.class_numbers)] = model.class_numbers
    if model.fruit:
        numbers[labels.PRODUCT] = model.class_numbers[model.fruit.sound]  # an eroded rim
    if unknown:
        if model.novelty is None:
            raise InputError(f"{model_path} has no test for unknown spectra")
        numbers[labels.UNKNOWN] = max(names) + 1
        names[max(names) + 1] = "unknown"

    picture, counts = np.zeros((source.lines, source.samples), numbers.dtype), np.zeros(256, np.int64)
    with progress_bar() as progress:
        task = progress.add_task("Classifying", total=source.lines)
        for start, codes in labelled_images(scan, reader):
            picture[start : start + len(codes)] = numbers[codes]
            counts += np.bincount(codes.ravel(), minlength=256)
            progress.advance(task, len(codes))
    write_labels(output, Labels(picture, names), (*inputs, source.dark, source.white))

    rows = [(number, name, int(counts[numbers == number].sum())) for number, name in ({0: "belt"} | names).items()]
    if as_json:
        classes = [{"number": number, "name": name, "pixels": pixels} for number, name, pixels in rows]
        print_json({"output": str(output), "classes": classes})
    else:
        print_table(("Label", "Class", "Pixels"), rows)
    if background == Background.BORDER and counts[labels.BELT] == picture.size:
        remarks.print(f"All of {capture} looks like its border. If it shows no belt, give --background none.")


def _open(capture: Path, dark: Path | None, white: Path | None, background: Background) -> Scan:
    from inline.spectra.scans import open_scan

    scan = open_scan(capture, dark, white, background)
    if scan.references.dead_cells:
        remarks.print(f"Dead cells, masked: {scan.references.dead_cells}.")
    return scan

"""`inline calibrate` and `inline classify`: the line's two pixel stages, on a recording."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from inline.cli.captures import own_references, require_same_scale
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
    """Turn raw counts into reflectance.

    That is (raw − dark) / (white − dark).
    """
    from inline.files.captures import capture_writer

    scan = _open(capture, dark, white, background)
    source = scan.capture
    if white is None and source.white is None:
        remarks.print(f"{capture} has no dark and white references, so it is taken as calibrated already.")
    inputs = (capture, dark, white, *own_references([scan]))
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
    """Label every product pixel.

    The numbers are those that the model was trained on, and belt is 0.
    """
    from inline.files.labels import check_labels_output, labels_writer
    from inline.grading.label_images import Numbering, labelled_images
    from inline.grading.readers import reader_of
    from inline.models.model import Model

    check_labels_output(output, (capture, model_path, dark, white))
    model, scan = Model.load(model_path), _open(capture, dark, white, background)
    if unknown and model.novelty is None:
        raise InputError(f"{model_path} has no test for unknown spectra")
    require_same_scale(scan, model)
    source, numbering = scan.capture, Numbering(model, unknown)
    reader = reader_of(model, source.wavelengths_nm, source.bands, unknown, glare=False)
    shape, inputs = (source.lines, source.samples), (capture, model_path, dark, white, *own_references([scan]))
    with labels_writer(output, shape, max(numbering.names), numbering.names, inputs) as append, progress_bar() as bar:
        task = bar.add_task("Classifying", total=source.lines)
        for _, codes in labelled_images(scan, reader):
            append(numbering.numbers_of(codes))
            bar.advance(task, len(codes))

    rows = [(number, name, numbering.pixels_of(number)) for number, name in ({0: "belt"} | numbering.names).items()]
    if as_json:
        classes = [{"number": number, "name": name, "pixels": pixels} for number, name, pixels in rows]
        print_json({"output": str(output), "classes": classes})
    else:
        print_table(("Label", "Class", "Pixels"), rows)
    if background == Background.BORDER and numbering.pixels_of(0) == source.lines * source.samples:
        remarks.print(f"All of {capture} looks like its border. If it shows no belt, give --background none.")


def _open(capture: Path, dark: Path | None, white: Path | None, background: Background) -> Scan:
    from inline.spectra.scans import open_scan

    scan = open_scan(capture, dark, white, background)
    if scan.references.dead_cells:
        remarks.print(f"Dead cells, masked: {scan.references.dead_cells}.")
    return scan

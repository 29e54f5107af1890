"""`inline info`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from inline.cli.options import JsonOption
from inline.cli.output import console, print_json
from inline.cli.sections import print_sections

MODEL_START = b"PK\x03\x04"
MOST_LISTED_WAVELENGTHS = 12


def info(
    path: Annotated[Path, Argument(metavar="FILE", help="A capture or a model.")],
    as_json: JsonOption = False,
) -> None:
    """Describe a capture or a model."""
    if _is_model(path):
        _describe_model(path, as_json)
    elif as_json:
        print_json(_capture_facts(path))
    else:
        _print_capture(_capture_facts(path))


def _is_model(path: Path) -> bool:
    from inline.files.envi_names import files_of

    if not path.is_file() or len(files_of(path)) > 1:
        return False
    with path.open("rb") as file:
        return path.suffix == ".model" or file.read(len(MODEL_START)) == MODEL_START


def _describe_model(path: Path, as_json: bool) -> None:
    from inline.models.model import Model
    from inline.training.summary import describe

    model = Model.load(path)
    if not as_json:
        print_sections(describe(model))
        return
    facts = ("bands", "wavelengths_nm", "class_names", "class_numbers", "preprocessing", "scope", "scores")
    print_json({"kind": "model", "lines": None, "samples": None} | {fact: getattr(model, fact) for fact in facts})


def _capture_facts(path: Path) -> dict[str, Any]:
    from inline.files.captures import open_capture

    capture = open_capture(path)
    return {
        "kind": "capture",
        "lines": capture.lines,
        "samples": capture.samples,
        "bands": capture.bands,
        "wavelengths_nm": None if capture.wavelengths_nm is None else capture.wavelengths_nm.tolist(),
        "type": capture.cube.dtype.name,
        "scale": capture.scale,
        "full_scale": capture.full_scale,
        "exposure_us": capture.exposure_us,
        "dark": capture.dark and str(capture.dark),
        "white": capture.white and str(capture.white),
        "fields": {key: value for key, value in capture.fields.items() if key != "wavelength"},
    }


def _print_capture(facts: dict[str, Any]) -> None:
    nm, wavelengths = facts["wavelengths_nm"], "not stated"
    if nm and len(nm) > MOST_LISTED_WAVELENGTHS:
        wavelengths = f"{nm[0]:g} to {nm[-1]:g} nm, {(nm[-1] - nm[0]) / (len(nm) - 1):.3g} nm apart on average"
    elif nm:
        wavelengths = ", ".join(f"{band:g}" for band in nm) + " nm"
    lines = {
        "Size": "{lines} lines × {samples} samples × {bands} bands of {type}".format_map(facts),
        "Wavelengths": wavelengths,
        "Reflectance 1 is": facts["scale"] != 1 and f"{facts['scale']:g}",
        "Saturates at": facts["full_scale"] and f"{facts['full_scale']:g}",
        "Exposure": facts["exposure_us"] and f"{facts['exposure_us']:g} µs",
        "Dark reference": facts["dark"],
        "White reference": facts["white"],
        "Sensor": facts["fields"].get("sensor type"),
        "Classes": facts["fields"].get("class names"),
    }
    for title, text in lines.items():
        if text:
            console.print(f"{title}: {' '.join(text.split())}")

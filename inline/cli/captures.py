"""Opens the captures that a command names, each with its references."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from inline.errors import InputError

if TYPE_CHECKING:
    from inline.models.model import Model
    from inline.spectra.scans import Scan

MOST_REFLECTANCE, LEAST_COUNTS = 2, 20  # as a typical value


def open_scans(
    captures: Sequence[Path], darks: Sequence[Path] | None, whites: Sequence[Path] | None, background: str
) -> list["Scan"]:
    """A reference is given once for all the captures, or once for each."""
    from inline.parallel import in_threads
    from inline.spectra.scans import open_scan

    columns = []
    for flag, given in (("--dark", darks), ("--white", whites)):
        paths: list[Path | None] = [*given] if given else [None]
        if len(paths) not in (1, len(captures)):
            raise InputError(f"give {flag} once, or once for each of the {len(captures)} captures")
        columns.append(paths * (len(captures) // len(paths)))
    triples = list(zip(captures, *columns, strict=True))
    return list(in_threads(lambda paths: open_scan(paths[0], paths[1], paths[2], background), triples))


def own_references(scans: Iterable["Scan"]) -> list[Path]:
    """Those that the captures bring with them, as a Lumo folder does. No output may replace them."""
    return [path for scan in scans for path in (scan.capture.dark, scan.capture.white) if path]


def require_same_scale(scan: "Scan", model: "Model") -> None:
    """A model of reflectance gives nonsense for raw counts, and the other way round."""
    import numpy as np

    if model.novelty is None:
        return
    taught, middle = float(np.abs(model.novelty.centre).mean()), scan.capture.lines // 2
    if scan.references.dark.any():
        if taught > LEAST_COUNTS:
            raise InputError(f"the model was taught on raw counts, around {taught:.0f}; teach it with the references")
    elif taught < MOST_REFLECTANCE:
        seen = float(np.median(np.nan_to_num(scan.calibrated(range(middle, middle + 1)))))
        if seen > LEAST_COUNTS:
            raise InputError(
                f"the capture's values are around {seen:.0f}, and the model was taught on reflectance: "
                "give --dark and --white"
            )

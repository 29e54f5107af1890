"""Opens the captures that a command names, each with its references."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from inline.errors import InputError

if TYPE_CHECKING:
    from inline.spectra.scans import Scan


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

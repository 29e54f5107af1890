"""Reads a spectrograph's wavelength calibration."""

import math
from pathlib import Path

from drivers.envi_header import read_header
from drivers.text import read_text


def read_wavelengths_nm(path: Path) -> tuple[float, ...]:
    """The wavelengths in an ENVI header or a .wls file, in the file's order. Raises ValueError with the cause."""
    wavelengths_nm = read_header(path).wavelengths_nm() if path.suffix.lower() == ".hdr" else _read_wls(path)
    if not wavelengths_nm:
        raise ValueError(f"{path} lists no wavelengths")
    return wavelengths_nm


def _read_wls(path: Path) -> tuple[float, ...]:
    wavelengths_nm = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        words = line.partition("#")[0].split()
        if not words:
            continue
        try:
            # Alone on a line, 400,5 could be one number or two.
            values = [float(word.replace(",", ".") if len(words) == 2 else word) for word in words]
        except ValueError:
            values = []
        # A line that starts with a band number would otherwise pass for a wavelength and its width.
        if not (1 <= len(values) <= 2 and math.isfinite(values[0]) and values[0] == max(values)):
            raise ValueError(f"{path}: line {number} should be a wavelength, a space and its width, not {line[:60]!r}")
        wavelengths_nm.append(values[0])
    return tuple(wavelengths_nm)

"""Made-up captures on disk, of any size and format, with their references and labels."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from inline.files.captures import capture_writer
from inline.files.labels import Labels, write_labels
from tools.benchmarks.workloads import Workload

PATTERN_LINES = 160  # a capture is this stretch of belt, over and over
GAP = 4  # pixels of belt around each piece
SPOT_PIXELS = 4


@dataclass
class Belt(Workload):
    """Rectangular pieces of the first class in a grid. Every third has a spot of one of the others."""

    coverage: float = 0.3
    piece: tuple[int, int] | None = (70, 10)  # lines and samples. None is one piece that never ends

    @cached_property
    def truth(self):
        """Label numbers, for the pattern's lines."""
        truth = np.zeros((PATTERN_LINES, self.samples), np.uint8)
        if self.piece is None:
            truth[:, self.samples // 4 : -(self.samples // 4)] = 1
            places, (length, width) = [(line, self.samples // 2) for line in range(0, PATTERN_LINES, 8)], (8, 0)
        else:
            length, width = self.piece
            pitch = max(width + GAP, round(width * length / (length + GAP) / self.coverage))
            lines = range(GAP, PATTERN_LINES - length, length + GAP)
            places = [(line, sample) for line in lines for sample in range(GAP, self.samples - width - GAP, pitch)]
        for number, (line, sample) in enumerate(places):
            truth[line : line + length, sample : sample + width] = 1
            if number % 3 == 0:
                spot = truth[line : line + length, sample : sample + (width or SPOT_PIXELS)][: 2 * SPOT_PIXELS]
                spot[:] = 2 + number // 3 % (self.classes - 1)
        return truth

    @cached_property
    def pattern(self):
        """Raw lines × bands × samples."""
        rng, dark, white = np.random.default_rng(2), self.references.dark[0], self.references.white[0]
        lines = np.empty((PATTERN_LINES, self.bands, self.samples), self.dtype)
        for line, numbers in zip(lines, self.truth, strict=True):
            pixels = self._belt(rng, self.samples)
            pixels[numbers > 0] = self._product(rng, numbers[numbers > 0].astype(int) - 1)
            line[:] = (dark + pixels.T * (white - dark)).round().clip(0, self.references.full_scale or 255)
        return lines

    def write(self, path: Path, lines: int) -> Path:
        if path.suffix == ".bsq":
            return self._write_by_band(path, lines)
        with capture_writer(path, self.samples, self.bands, self.dtype, self.wavelengths_nm, self._fields) as append:
            for first in range(0, lines, PATTERN_LINES):
                append(self.pattern[: lines - first])
        return path

    def write_references(self, folder: Path) -> list[str | Path]:
        """Gives the options that name them. Eight-bit colour counts as calibrated."""
        options: list[str | Path] = []
        for name in ("dark", "white") if self.dtype == "uint16" else ():
            with capture_writer(path := folder / f"{name}.npy", self.samples, self.bands, self.dtype) as append:
                append(getattr(self.references, name).round())
            options += [f"--{name}", path]
        return options

    def write_labels(self, path: Path, lines: int, stretches: int = 3) -> Path:
        """Only some stretches of the capture are labelled, as a person would do it."""
        numbers, repeats = np.zeros((lines, self.samples), np.uint8), -(-lines // PATTERN_LINES)
        for first in np.linspace(0, repeats - 1, stretches).astype(int) * PATTERN_LINES:
            numbers[first : first + PATTERN_LINES] = self.truth[: lines - first]
        write_labels(path, Labels(numbers))
        return path

    @property
    def wavelengths_nm(self):
        return np.linspace(400, 1000, self.bands).round(2) if self.bands > 3 else None

    @property
    def _fields(self):
        return {"full scale": 4095} if self.dtype == "uint16" else {"reflectance scale factor": 255}

    def _write_by_band(self, path: Path, lines: int) -> Path:
        header = self.write(path.with_suffix(".hdr"), 1)
        header.write_text(header.read_text().replace("lines = 1\n", f"lines = {lines}\n").replace("= bil", "= bsq"))
        header.with_suffix(".raw").unlink()
        with path.open("wb") as file:
            for band in range(self.bands):
                file.write(np.resize(self.pattern[:, band], (lines, self.samples)).data)
        return path

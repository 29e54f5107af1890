"""Draws one camera's previews from its raw lines and its runs of labels."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from inline.grading.runs import RUN
from inline.lanes import Floats
from inline.records.previews import PreviewRing
from inline.settings.bundles import Calibration
from inline.settings.line import CameraMount
from inline.spectra.colour import colour_weights, screen_levels
from inline.spectra.references import References
from inline.stages.base import Prepared
from inline.stages.messages import Labelled
from inline.stages.ring import Ring

SHADES = 1023
BLOCK_ROWS = 32  # drawn together, which keeps each step's result in the cache


class Previewer:
    """Reads only the middle band of each colour, so that its cost does not grow with the spectrum."""

    def __init__(self, mount: CameraMount, raw: Ring, previews: PreviewRing):
        self._raw, self._previews, form = raw, previews, mount.format
        shares = colour_weights(form.bands, form.wavelengths_nm).cumsum(axis=0)
        self._bands = (shares >= 0.5).argmax(axis=0)
        self._samples, self._step = form.samples, round(previews.layout.mm_per_pixel / mount.mm_per_pixel)
        self._levels = screen_levels(np.linspace(0, 1, SHADES + 1))
        self._references: Prepared[tuple[Floats, Floats]] = Prepared()

    def prepare(self, calibration: Calibration) -> None:
        references = References.from_bytes(calibration.references)
        dark, gain = (cells[:, self._bands, :: self._step] for cells in (references.dark, references.gain()))
        self._references[calibration.number] = dark, gain * SHADES

    def draw(self, heard: Sequence[Labelled]) -> None:
        if not (heard := [one for one in heard if not one.strip.loss and self._raw.holds(one.strip.entry)]):
            return
        strips = [one.strip for one in heard]
        starts_mm = np.fromiter(chain.from_iterable(strip.edges_mm[:-1] for strip in strips), np.float64)
        ends_mm = np.fromiter(chain.from_iterable(strip.edges_mm[1:] for strip in strips), np.float64)
        entries = np.fromiter(chain.from_iterable(range(one.entry, one.entry + one.lines) for one in strips), np.int64)

        # Each row shows the line that its middle lies in.
        rows, _, pixel_mm, _ = self._previews.layout
        last = int(ends_mm[-1] // pixel_mm)
        numbers = np.arange(max(int(starts_mm[0] // pixel_mm), last + 1 - rows), last + 1)
        middles_mm = (numbers + 0.5) * pixel_mm
        lines = ends_mm.searchsorted(middles_mm, "right").clip(max=len(ends_mm) - 1)
        shown = (starts_mm[lines] <= middles_mm) & (middles_mm < ends_mm[lines])
        try:
            references = self._references[strips[-1].calibration]
        except KeyError:  # the line does not wait for us to prepare new references
            return
        numbers, lines, labels = numbers[shown], lines[shown], self._labels(heard, len(entries))
        for first in range(0, len(lines), BLOCK_ROWS):
            own = lines[first : first + BLOCK_ROWS]
            colours = self._colours(entries[own], *references)
            if self._raw.holds(int(entries[own[0]])):
                self._previews.write(numbers[first : first + BLOCK_ROWS], colours, labels[own])

    def _colours(self, entries: NDArray[np.int64], dark: Floats, gain: Floats) -> NDArray[np.uint8]:
        counts = self._raw.view(0, self._raw.size)[entries[:, None] % self._raw.size, self._bands, :: self._step]
        rows = entries % len(dark) if len(dark) > 1 else 0
        shades = np.fmin(np.fmax((counts - dark[rows]) * gain[rows], 0), SHADES).astype(np.intp)
        colours: NDArray[np.uint8] = self._levels.take(shades).transpose(0, 2, 1)
        return colours

    def _labels(self, heard: Sequence[Labelled], lines: int) -> NDArray[np.uint8]:
        runs = np.frombuffer(b"".join(one.runs for one in heard), RUN)
        firsts = np.cumsum([0, *(one.strip.lines for one in heard[:-1])])
        line = runs["line"] + firsts.repeat([len(one.runs) // RUN.itemsize for one in heard])
        steps = np.zeros((lines, self._samples + 1), np.uint8)
        steps[line, runs["start"]] = runs["label"]
        steps[line, runs["stop"]] -= runs["label"]
        return steps.cumsum(axis=1, dtype=np.uint8)[:, : self._samples : self._step]

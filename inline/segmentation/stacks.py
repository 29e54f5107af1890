"""The pixels that a method learns from: all of the sources' product, or as much as is to be held in memory."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inline.files.arrays import strips_of
from inline.parallel import in_threads
from inline.segmentation.pixels import Mask, Pixels
from inline.segmentation.sources import Source, Spans

Counts = NDArray[np.intp]

EXCERPT_LINES = 64  # an excerpt is made of stretches this long, so that pixels keep their neighbours
WORK_VALUES = 16  # what a method holds for each pixel besides its spectrum
TAUGHT_SHARE = 0.25  # an excerpt may grow by this much, to take in labelled lines


def values_for(product_pixels: Any, pixels: int, spans: Spans) -> Any:
    """What it takes to hold so many pixels."""
    return product_pixels * (len(spans) + WORK_VALUES) + pixels


class Stack:
    """The sources one under another, with a line of belt between them.

    `belt_values` is what the method holds for every pixel, be it product or belt.
    """

    def __init__(
        self, sources: Sequence[Source], spans: Spans, taught: Sequence[NDArray[Any]] | None, belt_values: int
    ) -> None:
        self._sources, self._spans, self._taught = sources, spans, taught
        self._tops = np.cumsum([0] + [source.lines + 1 for source in sources])[:-1]
        self._samples = max(source.samples for source in sources)
        self._counts = np.concatenate([np.append(source.line_counts, 0) for source in sources])[:-1]
        self._costs: Counts = values_for(self._counts, self._samples * belt_values, spans)
        self.values = int(self._costs.sum())

    def whole(self) -> Pixels:
        return self._pixels(np.ones(len(self._counts), np.bool_))

    def parted(self, picture: NDArray[Any]) -> list[NDArray[Any]]:
        """Each source's part of a picture of the whole."""
        places = zip(self._tops, self._sources, strict=True)
        return [picture[top : top + source.lines, : source.samples] for top, source in places]

    def excerpt(self, most_values: int) -> Pixels:
        """Stretches spread evenly over the product. Each is taken if those so far are within their share."""
        firsts = np.arange(0, len(self._costs), EXCERPT_LINES)
        costs = np.add.reduceat(self._costs, firsts) * (np.add.reduceat(self._counts, firsts) > 0)
        held, total, seen, taken = np.zeros(len(self._costs), np.bool_), int(costs.sum()), 0, 0
        for first, cost in zip(firsts.tolist(), costs.tolist(), strict=True):
            if cost and taken * total <= seen * most_values:
                held[first : first + EXCERPT_LINES] = True
                taken += cost
            seen += cost
        classes = self._taught_lines()
        for lines in classes:
            held[lines[:: int(self._costs[lines].sum() * len(classes) / (TAUGHT_SHARE * most_values)) + 1]] = True
        return self._pixels(held)

    def _taught_lines(self) -> list[Counts]:
        """For each label number, the lines in which it lies on product."""
        count, codes = len(self._counts), []
        for top, source, numbers in zip(self._tops, self._sources, self._taught or (), strict=False):
            for first, strip in strips_of(numbers):
                if strip.any():
                    labelled = (strip > 0) & source.mask[first : first + len(strip)]
                    codes.append(np.unique(strip[labelled].astype(int) * count + top + first + labelled.nonzero()[0]))
        if not codes:
            return []
        classes, lines = np.divmod(np.sort(np.concatenate(codes)), count)
        return np.split(lines, np.flatnonzero(np.diff(classes)) + 1)

    def _pixels(self, held: Mask) -> Pixels:
        """A line of belt stands for the lines that are skipped."""
        rows = np.cumsum(held | np.roll(held, 1)) - 1
        mask, done = np.zeros((rows[-1] + 1, self._samples), np.bool_), 0
        spectra = np.empty((self._counts[held].sum(), len(self._spans)), np.float32)
        taught = np.zeros(len(spectra), np.result_type(*self._taught)) if self._taught else None
        for place, (top, source) in enumerate(zip(self._tops.tolist(), self._sources, strict=True)):
            cuts = [cut for run in _runs(held[top : top + source.lines]) for cut in source.cuts(run)]
            take = partial(source.pixels, spans=self._spans, taught=self._taught[place] if self._taught else None)
            for cut, part in zip(cuts, in_threads(take, cuts), strict=True):
                mask[rows[top + cut.start : top + cut.stop], : source.samples] = part.mask
                spectra[done : done + len(part)] = part.spectra
                if taught is not None:
                    taught[done : done + len(part)] = part.taught
                done += len(part)
        return Pixels(mask, spectra[:done], None if taught is None else taught[:done])


def _runs(held: Mask) -> list[slice]:
    ends = np.flatnonzero(np.diff(held, prepend=False, append=False))
    return [slice(first, stop) for first, stop in ends.reshape(-1, 2).tolist()]

"""A source's labels, a block of lines at a time, so that a capture of any length can be labelled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from inline.parallel import Result, in_threads
from inline.segmentation.pixels import Classifier
from inline.segmentation.sources import Source, Spans
from inline.segmentation.stacks import values_for

BLOCK_VALUES = 1 << 26  # for all the blocks that are worked on at once
BLOCK_MARGINS = 8  # a block is this many times as long as its margin, where there is room


@dataclass(frozen=True)
class LabelBlocks:
    source: Source
    label: Callable[[slice], NDArray[Any]]  # gives the label numbers of some lines
    block_lines: int
    most_at_once: int = 1024

    @classmethod
    def of_array(cls, source: Source, labels: NDArray[Any]) -> Self:
        return cls(source, labels.__getitem__, source.strip_lines)

    @classmethod
    def by_classifier(
        cls, source: Source, spans: Spans, classifier: Classifier, numbers: NDArray[Any], taught: NDArray[Any] | None
    ) -> Self:
        """`numbers` gives each class its label number."""
        margin = classifier.margin_lines

        def label(lines: slice) -> NDArray[Any]:
            top = max(lines.start - margin, 0)
            pixels = source.pixels(slice(top, min(lines.stop + margin, source.lines)), spans, taught)
            picture = pixels.picture(numbers.take(classifier.classify(pixels)) if len(pixels) else numbers[:0])
            return picture[lines.start - top : lines.stop - top]

        room = BLOCK_VALUES // values_for(source.samples, source.samples, spans)
        lines = max(source.strip_lines, margin, min(BLOCK_MARGINS * margin, room - 2 * margin))
        return cls(source, label, lines, room // (lines + 2 * margin))

    def each_block(self, work: Callable[[slice, NDArray[Any]], Result]) -> Iterator[Result]:
        """What `work` makes of each block's lines and labels, on all cores."""
        cuts = self.source.cuts(step=self.block_lines)
        return in_threads(lambda lines: work(lines, self.label(lines)), cuts, self.most_at_once)

    def whole(self) -> NDArray[Any]:
        return np.concatenate(list(self.each_block(lambda _, labels: labels)))
